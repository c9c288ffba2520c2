"""`fit`: from a file or a frame to a model, with scores on rows that it didn't see."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from splitwood import progress
from splitwood.distributed.cluster.connect import (
    CLUSTER_KEYWORDS,
    ClusterOptions,
    connect,
    make_cluster_options,
)
from splitwood.evaluation.arguments import Arguments, make_arguments, method_named
from splitwood.evaluation.best_size import compare_with_best_size, unmeasured_size_notice
from splitwood.evaluation.forward import influential_date, validate_forward
from splitwood.evaluation.held_out import completed, fit_and_score, fixed_settings
from splitwood.evaluation.intervals import wants_intervals, with_own_intervals
from splitwood.evaluation.results import FitResult
from splitwood.evaluation.scores import Scores
from splitwood.evaluation.settings import SIZE_LIMITS, make_learner, setting_names, with_default_size
from splitwood.evaluation.streaming import settings_for_chunks, with_size_limit
from splitwood.evaluation.suited_losses import (
    check_takes_offset,
    default_method,
    depends_on_target,
    loss_notice,
    settings_for,
    with_measure,
)
from splitwood.evaluation.training_table import TrainingTable, describe_columns
from splitwood.explain.term_text import constraint_notices
from splitwood.learn.learner import Learner
from splitwood.model.fitted import Model
from splitwood.notices import Notice, Option, Setting
from splitwood.wording import quoted

# The model, its table, its held-out scores, and its scores forward in time.
_Fitted = tuple[Model, TrainingTable, Scores | None, Scores | None]


def fit(data: Any, target: str, model: str | None = None, **options: Any) -> FitResult:
    """Fit a model to a table, and score it on rows that it didn't see, as `splitwood fit` does.

    It types the columns, sets aside ids and the like, infers the task, and chooses which rows to hold out.
    Large files are read in chunks. It prints nothing: what you should know is in the result's `notes`.

    Parameters
    ----------
    data : str, path or frame
        A file, a folder or a pattern of files, or a pandas, Polars or Arrow frame.
    target : str
        The column to predict. Rows without it are dropped.
    model : str, default=None
        The method's name in `splitwood.methods.METHODS`, such as "cart", "forest" or "boosting". None is
        "cart", or "boosting" given an `offset`, `loss`, `power` or `quantile`. CART has `size="readable"`,
        unless `size`, `max_depth`, `max_leaf_nodes`, `prune` or `ccp_alpha` is given.
    **options : dict
        Any setting of the method, such as `max_depth=3`; any option of `read_table` for reading a file, such
        as `missing_values={"age": [-9]}`; and these, which are None by default.

        - `missing_values`: a list, or the key "*", is for the predictors only. Name the target to cover it.
        - `task`: "classification" or "regression", if not as inferred.
        - `drop`, `keep`: a column or a list of columns to ignore, or to learn from even if set aside.
        - `categorical`, `numeric`, `keep_case`: as for `read_table`.
        - `weight`, `frequency`: the column of sampling weights, or of counts of cases.
        - `exposure`: the column of time or size at risk. The target is then a total, whose rate is predicted,
          by a loss that suits counts or amounts unless one is set.
        - `offset`: a column to add to gradient boosting's raw score.
        - `group`: a column whose values' rows are held out together. `no_group=True` doesn't look for one.
        - `time`: a column by which to score on later rows than those trained on.
        - `test`: a path or a frame to score on, instead of folds.
        - `positive`, `threshold`, `costs`: as for `with_decision`. The costs may also be a table's path.
        - `workers`: how many Dask processes to start here. `scheduler`: the address of a cluster to join,
          with `tls_ca_file`, `tls_cert` and `tls_key` for TLS. Either needs `data` to be in files.
        - `notify`: a function that is called with each notice as it arises.

        For bagging and AdaBoost, `estimator="c45"` picks the tree and `estimator__max_depth=3` sets it up.
        For stacking, `estimators=["cart", "boosting"]` and `boosting__max_depth=3` do the same.

    Returns
    -------
    result : FitResult
        Its `model` is fitted on all the rows. Its `scores` come from repeating the fit without some of them.
        A regression has prediction intervals from the same refits, unless `intervals=False`.

    Examples
    --------
    >>> import splitwood as sw
    >>> result = sw.fit("examples/penguins.csv", "species", drop="year", max_depth=2)
    >>> result.model
    <splitwood.Model: cart, classification, 4 leaves>
    >>> result.scores["method"], result.scores["accuracy"] > 0.9
    ('5-fold cross-validation', True)
    """
    model = default_method(options.get("offset"), options) if model is None else method_named(model, "model")
    check_takes_offset(model, options.get("offset"))
    arguments = make_arguments(
        "fit", data, target, options, setting_names(model), ["model", *CLUSTER_KEYWORDS]
    )
    if model == "cart":
        arguments = _with_size(arguments)
    cluster = make_cluster_options(options)
    added = settings_for_chunks(
        arguments.source, model, arguments.settings, arguments.roles, cluster.is_given
    )
    fitted, table, scores, forward = (
        _fit_whole(arguments, model) if added is None else _fit_in_chunks(arguments, model, added, cluster)
    )
    _report_on_fit(arguments, fitted, table)
    counted_rows = table.rows if table.counts else len(table.sample.counted_rows)
    return FitResult(
        model=replace(fitted, held_out_scores=scores, forward_scores=forward),
        scores=scores,
        forward_scores=forward,
        notes=arguments.notes,
        columns=describe_columns(fitted, table),
        data=table.summary,
        trained_rows=counted_rows if fitted.is_ensemble else int(fitted.trees[0].n_node_samples[0]),
    )


def _with_size(arguments: Arguments) -> Arguments:
    given = arguments.settings
    limits = [Setting(name, given[name]) for name in SIZE_LIMITS if given.get(name) is not None]
    if limits and not given.keys() & {"size", "prune", "ccp_alpha"}:
        advice = " the tree is the greedy one, unpruned. Add ", Option("size", "readable")
        arguments.reading.notify(Notice("greedy", "With ", limits[0], advice, " to validate and round it."))
    return replace(arguments, settings=with_default_size(given))


def _learner_for(arguments: Arguments, method: str, data: TrainingTable, added: dict[str, Any]) -> Learner:
    settings = settings_for(method, data, arguments.settings) | added
    learner = make_learner(method, data.task, settings | fixed_settings(data, arguments.decision_options))
    if notice := loss_notice(method, data, arguments.settings):
        arguments.reading.notify(notice)
    return learner


def _fit_whole(arguments: Arguments, method: str) -> _Fitted:
    data = arguments.read_whole()
    learner = _learner_for(arguments, method, data, {})
    data = with_measure(data, arguments.settings)
    with progress.stage("Growing"):
        model, score, plan, values, held_out = fit_and_score(
            learner, data, arguments.settings, arguments.decision_options
        )
    if (
        learner.setting("size") == "readable"
        and plan
        and not data.test_is_training
        and model.get_n_leaves() > 1
    ):
        with progress.stage("Comparing sizes"):
            arguments.reading.notify(compare_with_best_size(learner, data, plan, values, model.decision))
    forward = validate_forward(learner, data, influential_date(model), model.decision)
    # Shuffled folds would make the intervals of a model that relies on a date too narrow for later rows.
    held_out = forward.held_out if forward else held_out
    model = completed(
        model, learner, data, held_out if wants_intervals(learner, arguments.settings) else None
    )
    # Scoring comes last, which gives the command's subprocess the most time to import the metrics.
    return model, data, score(), None if forward is None else forward.scores


def _fit_in_chunks(
    arguments: Arguments, method: str, added: dict[str, Any], options: ClusterOptions
) -> _Fitted:
    from splitwood.evaluation.chunked import ChunkedTable  # slow to import

    notify = arguments.reading.notify
    if arguments.test is not None:
        arguments.test.check_exists()  # so that a typo in its name doesn't cost a long fit
    with connect(options, notify) as cluster, ExitStack() as stack:
        with progress.stage("Reading"):
            table = ChunkedTable(arguments.source, arguments.reading, arguments.roles, cluster)
        stack.callback(table.close)
        if added := with_size_limit(added, arguments.settings, method, table.rows):
            named = [part for setting in added.items() for part in (" ", Setting(*setting))][1:]
            notify(
                Notice("added_settings", "The table is read in chunks, so it is fitted with ", *named, ".")
            )
        if depends_on_target(table.data, arguments.settings):
            table.tally_target()
        learner = _learner_for(arguments, method, table.data, added)
        table.data = with_measure(table.data, arguments.settings)
        with progress.stage("Growing"):
            intervals = wants_intervals(learner, arguments.settings)
            learner = with_own_intervals(learner, False)
            model, data, scores = table.fit_and_score(
                learner, arguments.decision_options, arguments.test, intervals
            )
        if learner.setting("size") == "readable":
            notify(unmeasured_size_notice())
        model, forward = (model, None) if arguments.test else table.score_forward(learner, model)
        return model, data, scores, forward


def _report_on_fit(arguments: Arguments, model: Model, data: TrainingTable) -> None:
    notify = arguments.reading.notify
    if data.weight is not None and not data.are_counts:
        text = (
            f"{quoted(data.weight)} is taken for sampling weights, worth {model.effective_rows:,.0f} rows. "
        )
        notify(Notice("sampling_weights", text, "If it counts cases, use ", Option("frequency"), "."))
    for notice in constraint_notices(model):
        notify(notice)
    is_default_cart = model.method == "cart" and arguments.settings.keys() <= {"size"}
    if is_default_cart and model.get_n_leaves() == 1 and model.trees[0].impurity[0] > 0:
        text = "No split did better than the baseline on held-out rows. "
        advice = Option("model", "boosting"), " may find a weaker signal, and ", Setting("prune", None)
        notify(Notice("no_split", text, advice, " grows the tree regardless."))
