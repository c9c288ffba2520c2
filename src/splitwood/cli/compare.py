"""`splitwood compare`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from splitwood.cli.contest import SMALL_LEAVES, Entrant, run_contest
from splitwood.cli.dataset import load_dataset, remember_file
from splitwood.cli.decisions import Deciding
from splitwood.cli.forward import score_forward
from splitwood.cli.held_out import decision_for, fixed_settings, plan_trials
from splitwood.cli.labelled import with_test_file
from splitwood.cli.paths import check_output
from splitwood.cli.roles import Roles
from splitwood.cli.scores import event_lines, forward_lines, training_lines
from splitwood.cli.terminal import progress_bar, remark
from splitwood.evaluation.scores import score as score_rows
from splitwood.explain.layout import left, number_texts, right, side_by_side
from splitwood.io.read_options import ReadOptions
from splitwood.model.file import save
from splitwood.wording import counted, printable

_MOST_READABLE_LEAVES = 50
_TITLES = {
    "brier": "Brier score",
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "avg. precision",
    "ks": "KS",
    "log_loss": "log loss",
    "cost": "cost",
    "rmse": "RMSE",
    "mae": "MAE",
}
_SCORES_WITH_SPREAD = 2


def run(
    path: str,
    reading: ReadOptions,
    roles: Roles,
    test: str | None,
    deciding: Deciding,
    methods: Sequence[str],
    output: str | None,
    as_json: bool,
) -> None:
    check_output(output, path, *filter(None, [test]))
    with progress_bar("Reading"):
        data = with_test_file(load_dataset(path, reading, roles), test, reading)
    decision = decision_for(data, deciding)
    if not (trials := plan_trials(data)):
        raise ValueError("Comparing methods needs rows to hold out, and the table has only one.")
    with progress_bar("Comparing"):
        entrants = run_contest(data, trials, methods, decision, fixed_settings(data, deciding))
    finished = [entrant for entrant in entrants if not entrant.failure]
    if not (winner := next((entrant for entrant in finished if entrant.estimator), None)):
        raise ValueError(entrants[-1].failure)
    readable = next(
        (one for one in finished if one.kind == "tree" and _size(one)[1] <= _MOST_READABLE_LEAVES), None
    )
    ensemble = next((one for one in finished if one.kind == "ensemble"), None)

    truth = trials.scored().truth(data.classes)._replace(is_training=data.test_is_training)
    pooled = score_rows(np.concatenate(winner.values), truth, decision, trials.fold_by_row)
    forward = score_forward(winner.estimator, data, winner.date, decision)

    if as_json:
        names = {
            role: one and one.name
            for role, one in (
                ("winner", winner),
                ("best_readable_tree", readable),
                ("best_ensemble", ensemble),
            )
        }
        about = {
            "task": data.task,
            "target": data.target.name,
            "rows": len(data.sample),
            "scored_by": trials.description,
            "ranked_by": next(iter(winner.scores[0])),
            "winner_scores": pooled,
            "forward_scores": forward,
        }
        print(json.dumps(about | names | {"methods": [*map(_record, entrants)]}, indent=2))
    else:
        weighted = "Weighted scores" if truth.weights is not None else "Scores"
        lines = [
            f"Task: {data.task} of {printable(data.target.name)}, {data.task_reason}",
            "",
            f"{weighted} from {trials.description}, over {counted(pooled['rows'], 'row')}. "
            f"± is the standard deviation between {'folds' if len(trials) > 1 else 'fifths of it'}.",
            *training_lines(pooled),
            *_table(finished),
            *(f"{one.name} failed: {printable(one.failure)}" for one in entrants if one.failure),
            "",
            *([f"For {winner.name}:", *event_lines(pooled), ""] if "event" in pooled else []),
            *_verdict(finished[0], winner, readable, ensemble),
            *forward_lines(forward, f"The {winner.name} model"),
        ]
        print("\n".join(lines), flush=True)
    if output is None:
        remark(f"To keep the {winner.name} model, add -o MODEL.")
        return
    with progress_bar("Growing"):
        save(remember_file(deciding.applied_to(data.sample.fit(winner.estimator).model_), data), output)
    remark(f"Saved the {winner.name} model, trained on all {data.size}, to {output}.")


def _size(entrant: Entrant) -> list[int]:
    return [round(size) for size in np.mean(entrant.sizes, axis=0)] if entrant.sizes else [0, 0]


def _record(entrant: Entrant) -> dict[str, Any]:
    record: dict[str, Any] = {"name": entrant.name, "kind": entrant.kind}
    if entrant.failure:
        return record | {"failure": entrant.failure}
    trees, leaves = _size(entrant)
    scores = {
        name: {"mean": entrant.mean(name), "spread": entrant.spread(name)} for name in entrant.scores[0]
    }
    return record | scores | {"trees": trees, "leaves": leaves, "seconds": float(np.mean(entrant.seconds))}


def _texts(score: str, values: Sequence[float | None]) -> list[str]:
    known = np.array([value for value in values if value is not None])
    form = {"accuracy": ".1%", "brier": ".4f"}.get(score, ".3f")
    texts = iter(
        number_texts(known) if score in ("rmse", "mae", "cost") else [format(one, form) for one in known]
    )
    return ["n/a" if value is None else next(texts) for value in values]


def _table(entrants: list[Entrant]) -> list[str]:
    columns = [left(["", *(one.name for one in entrants)])]
    for place, score in enumerate(entrants[0].scores[0]):
        texts = _texts(score, [figure for one in entrants for figure in (one.mean(score), one.spread(score))])
        pairs = zip(texts[::2], right(texts[1::2]), strict=True)
        cells = (
            [f"{mean} ± {spread}" for mean, spread in pairs] if place < _SCORES_WITH_SPREAD else texts[::2]
        )
        columns.append(right([_TITLES[score], *cells]))
    for place, title in enumerate(("trees", "leaves")):
        columns.append(right([title, *(f"{_size(one)[place]:,}" if one.sizes else "" for one in entrants)]))
    return side_by_side(
        *columns, right(["seconds a fold", *(f"{np.mean(one.seconds):.2f}" for one in entrants)])
    )


def _verdict(
    leader: Entrant, winner: Entrant, readable: Entrant | None, ensemble: Entrant | None
) -> Iterator[str]:
    loss = next(iter(leader.scores[0]))
    yield f"Best by {_TITLES[loss]}, where lower is better: {leader.name}." + (
        f" The best that can be saved is {winner.name}." * (leader is not winner)
    )
    if readable is None or ensemble is None:
        return
    ours, theirs = readable.loss, ensemble.loss
    both = _texts(loss, [ours, theirs])
    cost = f"{_TITLES[loss]} {both[0]} against {both[1]}"
    if loss == "brier":
        cost += f", accuracy {readable.mean('accuracy'):.1%} against {ensemble.mean('accuracy'):.1%}"
    gives_up = (
        "gives up nothing to"
        if ours <= theirs
        else f"has {ours / theirs - 1:.0%} more error than"
        if theirs
        else "has more error than"
    )
    tree = f"{readable.name}, {counted(_size(readable)[1], 'leaf')}"
    yield f"The best readable tree ({tree}) {gives_up} the best ensemble ({ensemble.name}):"
    yield f"{cost}."
    if readable.name == "small cart":
        yield f"To grow it, fit with --set max_leaf_nodes={SMALL_LEAVES} --set prune=cost_complexity"
