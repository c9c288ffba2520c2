"""`compare`: scores several methods on the same folds."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.evaluation import baselines
from splitwood.evaluation.arguments import Arguments, make_arguments, method_named
from splitwood.evaluation.comparison_scores import Figures, score_fold
from splitwood.evaluation.forward import influential_date, validate_forward
from splitwood.evaluation.held_out import (
    HeldOutPredictions,
    ValidationPlan,
    completed,
    decision_for,
    fixed_settings,
    plan_validation,
    refit,
)
from splitwood.evaluation.intervals import wants_intervals, with_own_intervals
from splitwood.evaluation.measure import Measure
from splitwood.evaluation.results import Comparison
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.scores import score
from splitwood.evaluation.settings import make_learner, setting_names, with_default_size
from splitwood.evaluation.suited_losses import has_choice_of_loss, settings_for, with_measure
from splitwood.evaluation.training_table import TrainingTable
from splitwood.io.keywords import as_list
from splitwood.learn.learner import Learner
from splitwood.methods import METHODS, method_names
from splitwood.model.decision import Decision
from splitwood.model.fitted import Model
from splitwood.notices import Notice
from splitwood.records import Records
from splitwood.wording import listed

# `compare` tries CART a second time under this name, with the size that `fit` would give it.
SMALL_CART = "small cart"
_MOST_READABLE_LEAVES = 50
# A lone fold is cut into this many subsets, whose scores' spread is reported in place of the folds'.
_SUBSETS = 5


@dataclass(eq=False)
class _MethodRun:
    """One method or baseline, and what each fold found for it."""

    name: str
    kind: str  # "tree", "ensemble" or "baseline"
    learner: Learner | None = None  # None for a baseline
    # These lists have an item for each fold.
    seconds: list[float] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)  # trees and leaves
    values: list[Floats] = field(default_factory=list)
    scores: list[Figures] = field(default_factory=list)
    subset_scores: list[Figures] = field(default_factory=list)  # if there is one fold
    failure: str | None = None
    date: str | None = None  # a date column that some fold's model relied on

    def mean(self, score: str) -> float | None:
        """Return a score's mean over the folds, or None if no fold could give it for want of an event."""
        known = _known(self.scores, score)
        return float(np.mean(known)) if known else None

    def spread(self, score: str) -> float:
        known = _known(self.subset_scores or self.scores, score)
        return float(np.std(known, ddof=1)) if len(known) > 1 else 0.0

    @property
    def loss(self) -> float:
        """The first score. For classes it is Brier's, as accuracy can't tell a sure answer from luck."""
        return np.inf if self.failure else float(np.mean(_known(self.scores, next(iter(self.scores[0])))))

    @property
    def size(self) -> list[int]:
        """The mean numbers of trees and leaves."""
        return [round(size) for size in np.mean(self.sizes, axis=0)] if self.sizes else [0, 0]

    def as_record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"model": self.name, "kind": self.kind}
        if self.failure:
            return record | {"failure": self.failure}
        for name in self.scores[0]:
            record |= {name: self.mean(name), f"{name}_std": self.spread(name)}
        trees, leaves = self.size
        return record | {"trees": trees, "leaves": leaves, "seconds": float(np.mean(self.seconds))}


def compare(data: Any, target: str, models: str | Sequence[str] | None = None, **options: Any) -> Comparison:
    """Score several methods on the same held-out rows, as `splitwood compare` does.

    A constant prediction and a linear model are scored too, as baselines. Methods are ranked by the RMSE or
    the Brier score. With an `exposure`, or a `loss` for counts, amounts or quantiles, they are ranked by the
    deviance or the pinball loss, and the linear model is a GLM or a quantile regression. Methods that can't
    take an `offset` or an `exposure`, or predict quantiles are then skipped. The table is read into memory,
    and nothing is printed.

    Parameters
    ----------
    data : str, path or frame
        A file, a folder or a pattern of files, or a pandas, Polars or Arrow frame.
    target : str
        The column to predict. Rows without it are dropped.
    models : str or list of str, default=None
        The methods to try; by default all that suit the task. "cart" is the best-sized tree. "small cart",
        the readable one that `fit` grows, is tried with it, unless a setting fixes the size.
    **options : dict
        The options of `fit`, apart from those for a cluster. A setting, such as `max_depth=3`, goes to each
        method that has it.

    Returns
    -------
    comparison : Comparison
        Its `table` has a row for each method, best first. Its `best` is the winner, fitted on all the rows.

    Examples
    --------
    >>> import splitwood as sw
    >>> found = sw.compare("examples/penguins.csv", "species", models=["cart", "forest"])
    >>> sorted(row["model"] for row in found.table)
    ['always guess', 'cart', 'forest', 'logistic', 'small cart']
    >>> found.best.method
    'forest'
    """
    methods = [*dict.fromkeys(method_named(one, "models") for one in as_list(models))]
    known = {name for method in methods or METHODS for name in setting_names(method)}
    arguments = make_arguments("compare", data, target, options, known, ["models"])
    table = arguments.read_whole()
    decision = decision_for(table, arguments.decision_options)
    if not (plan := plan_validation(table)):
        raise ValueError("Comparing methods needs rows to hold out, and the table has only one.")
    methods = methods or [method.name for method in METHODS.values() if table.task in method.tasks]
    table = with_measure(table, arguments.settings)
    methods = _able_methods(methods, table, arguments.reading.notify)
    fixed = fixed_settings(table, arguments.decision_options)
    runs = _runs_of(table, methods, arguments.settings, fixed)
    with progress.stage("Comparing"):
        runs = _run_all(table, plan, runs, decision)

    finished = [run for run in runs if not run.failure]
    winner = next((run for run in finished if run.learner), None)
    if winner is None or winner.learner is None:
        raise ValueError(runs[-1].failure)
    for run in runs:
        if run.failure:
            arguments.reading.notify(Notice("method_failed", f"{run.name} failed: {run.failure}"))
    readable = (run.name for run in finished if run.kind == "tree" and run.size[1] <= _MOST_READABLE_LEAVES)
    linear = next((run for run in finished if run.name in (baselines.GLM, baselines.LINEAR)), None)
    values, learner = np.concatenate(winner.values), winner.learner
    glm_values = None if linear is None else np.concatenate(linear.values)
    truth = table.truth_of(plan.scored())._replace(is_training=table.test_is_training, glm_values=glm_values)
    scores = score(values, truth, decision, plan.fold_by_row)
    saved: dict[str, Any] = {}
    held_out = None
    if _uses_predict_quantiles(learner, table):
        table = replace(table, measure=Measure())  # its own prediction is a mean, which these don't score
    else:
        forward = validate_forward(learner, table, winner.date, decision)
        saved = {
            "held_out_scores": {"method": plan.description} | scores,
            "forward_scores": forward and forward.scores,
        }
        held_out = (
            forward.held_out
            if forward
            else HeldOutPredictions(plan.scored_rows, values)
            if plan.folds
            else None
        )
    return Comparison(
        table=Records(run.as_record() for run in runs),
        winner=winner.name,
        best_readable_tree=next(readable, None),
        best_ensemble=next((run.name for run in finished if run.kind == "ensemble"), None),
        scores=scores,
        forward_scores=saved.get("forward_scores"),
        score_names=list(winner.scores[0]),
        scored_by=plan.description,
        folds=len(plan),
        data=table.summary,
        notes=arguments.notes,
        _fit_winner=partial(_fit_on_all_rows, learner, table, arguments, held_out, saved),
    )


def _fit_on_all_rows(
    learner: Learner,
    data: TrainingTable,
    arguments: Arguments,
    held_out: HeldOutPredictions | None,
    scores: dict[str, Any],
) -> Model:
    has_intervals = wants_intervals(learner, arguments.settings)
    learner = with_own_intervals(learner, has_intervals and held_out is None)
    with progress.stage("Growing"):
        model = arguments.decision_options.applied_to(data.sample.train(learner).model)
        model = replace(model, glm=data.fit_glm(data.sample), **scores)
        return completed(model, learner, data, held_out if has_intervals else None)


def _uses_predict_quantiles(learner: Learner, data: TrainingTable) -> bool:
    """Return whether the method is scored by `predict_quantiles`, as a forest is by the pinball loss."""
    return bool(data.measure.quantiles) and METHODS[learner.method].family == "bagged"


def _known(scores: list[Figures], name: str) -> list[float]:
    return [figure for one in scores if (figure := one[name]) is not None]


def _able_methods(methods: list[str], data: TrainingTable, notify: Callable[[Notice], None]) -> list[str]:
    """Return the methods that can do what is asked, and say which can't."""
    if data.offset:
        able, fault = (
            [name for name in methods if METHODS[name].learner_class.takes_offset],
            "can't take an offset",
        )
    elif data.measure.quantiles:
        able, fault = (
            [*method_names("bagged"), *filter(has_choice_of_loss, METHODS)],
            "can't predict quantiles",
        )
    elif data.exposure:
        able, fault = (
            [name for name in methods if METHODS[name].learner_class.takes_exposure],
            "can't take an exposure",
        )
    else:
        return methods
    skipped = [method for method in methods if method not in able]
    if skipped == methods:
        raise ValueError(f"There is nothing to compare, since {listed(skipped)} {fault}. Try boosting.")
    if skipped:
        notify(Notice("methods_skipped", f"Skipped {listed(skipped)}, which {fault}."))
    return [method for method in methods if method in able]


def _run_all(
    data: TrainingTable, plan: ValidationPlan, runs: list[_MethodRun], decision: Decision
) -> list[_MethodRun]:
    """Score the baselines and the methods, and return them best first. Any that failed come last."""
    # This is settled once, since one fold might have a negative value and another none.
    by_deviance = all(data.truth_of(rows).deviance_power for rows in (data.sample, plan.scored()))
    jobs: list[tuple[_MethodRun, Callable[[Sample, Sample], Floats]]] = [
        (_MethodRun(name, "baseline"), predict)
        for name, predict in baselines.for_table(data, by_deviance).items()
    ]
    jobs += [(run, partial(_fit_and_predict, run, data)) for run in runs]
    for place, (train, test) in enumerate(plan):
        truth = data.truth_of(test)
        parts = [test.counted_rows, *(_subsets(test) if len(plan) == 1 else ())]
        for number, (run, predict) in enumerate(jobs):
            if run.failure:
                continue
            start = time.perf_counter()
            try:
                with progress.step(place * len(jobs) + number, len(jobs) * len(plan)):
                    run.values.append(values := predict(train, test))
            except ValueError as error:
                run.failure = str(error)
                continue
            run.seconds.append(time.perf_counter() - start)
            whole, *run.subset_scores = (
                score_fold(values[rows], truth.take(rows), decision, by_deviance) for rows in parts
            )
            run.scores.append(whole)
    return sorted((run for run, _ in jobs), key=lambda one: one.loss)


def _subsets(test: Sample) -> list[Any]:
    rows = test.counted_rows
    cv_groups = rows if test.fold_groups is None else test.fold_groups[rows]
    assigned = np.random.default_rng(0).permutation(cv_groups.max() + 1)[cv_groups] % _SUBSETS
    return [rows[assigned == subset] for subset in np.unique(assigned)]


def _runs_of(
    data: TrainingTable, methods: Sequence[str], settings: Mapping[str, Any], fixed: Mapping[str, Any]
) -> list[_MethodRun]:
    runs = []
    for method in methods:
        known = setting_names(method)
        own = {name: value for name, value in settings.items() if name in known}
        if method == "adaboost" and data.measure != Measure():
            own.pop("loss", None)  # it is gradient boosting's, and AdaBoost's setting means something else
        own = settings_for(method, data, own) | {name: fixed[name] for name in known & fixed.keys()}
        if method == "cart" and "size" not in own and (small := with_default_size(own))["size"] == "readable":
            runs.append(_MethodRun(SMALL_CART, "tree", make_learner(method, data.task, small)))
        kind = "tree" if METHODS[method].family == "tree" else "ensemble"
        runs.append(_MethodRun(method, kind, make_learner(method, data.task, own)))
    return runs


def _fit_and_predict(run: _MethodRun, data: TrainingTable, train: Sample, test: Sample) -> Floats:
    assert run.learner is not None
    model = refit(run.learner, train)
    run.sizes.append((len(model.trees), model.get_n_leaves()))
    run.date = run.date or influential_date(model)
    if _uses_predict_quantiles(run.learner, data):
        return model.predict_quantiles(test.table, data.measure.quantiles)
    return test.predict(model, data.classes)
