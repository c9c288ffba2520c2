"""`splitwood compare`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from splitwood.cli.contest import SMALL_LEAVES, Entrant, loss_name, run_contest
from splitwood.cli.dataset import Dataset, Roles, load_dataset, remember_file
from splitwood.cli.held_out import describe_folds, scoring_folds
from splitwood.cli.paths import check_output
from splitwood.cli.terminal import progress_bar, remark
from splitwood.explain.layout import left, number_texts, right, side_by_side
from splitwood.files.reading import Reading
from splitwood.model.file import save
from splitwood.wording import counted, printable

_MOST_READABLE_LEAVES = 50
_TITLES = {"brier": "Brier score", "accuracy": "accuracy", "rmse": "RMSE", "mae": "MAE"}


def run(
    path: str, reading: Reading, roles: Roles, methods: Sequence[str], output: str | None, as_json: bool
) -> None:
    check_output(output, path)
    with progress_bar("Reading"):
        data = load_dataset(path, reading, roles)
    if not (folds := scoring_folds(data)):
        raise ValueError("Comparing methods needs rows to hold out, and the table has only one.")
    with progress_bar("Comparing"):
        entrants = run_contest(data, folds, methods)
    finished = [entrant for entrant in entrants if not entrant.failure]
    if not (winner := next((entrant for entrant in finished if entrant.estimator), None)):
        raise ValueError(entrants[-1].failure)
    readable = next(
        (one for one in finished if one.kind == "tree" and _size(one)[1] <= _MOST_READABLE_LEAVES), None
    )
    ensemble = next((one for one in finished if one.kind == "ensemble"), None)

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
            "rows": len(data.y),
            "scored_by": describe_folds(folds),
            "ranked_by": loss_name(data),
        }
        print(json.dumps(about | names | {"methods": [*map(_record, entrants)]}, indent=2))
    else:
        weighted = "Weighted scores" if data.weights is not None else "Scores"
        lines = [
            f"Task: {data.task} of {printable(data.target.name)}, {data.task_reason}",
            "",
            f"{weighted} from {describe_folds(folds)}, over {counted(len(data.y), 'row')}. "
            f"± is the standard deviation between {'folds' if len(folds) > 1 else 'fifths of it'}.",
            *_table(finished),
            *(f"{one.name} failed: {printable(one.failure)}" for one in entrants if one.failure),
            "",
            *_verdict(data, finished[0], winner, readable, ensemble),
        ]
        print("\n".join(lines), flush=True)
    if output is None:
        remark(f"To keep the {winner.name} model, add -o MODEL.")
        return
    with progress_bar("Growing"):
        save(remember_file(winner.estimator.fit(data.table, data.y, data.weights).model_, data), output)
    remark(
        f"Saved the {winner.name} model, trained on all {counted(len(data.counted_rows), 'row')}, "
        f"to {output}."
    )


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


def _texts(score: str, values: Sequence[float]) -> list[str]:
    if score in ("accuracy", "brier"):
        return [f"{value:.1%}" if score == "accuracy" else f"{value:.4f}" for value in values]
    return number_texts(np.array(values))


def _table(entrants: list[Entrant]) -> list[str]:
    columns = [left(["", *(one.name for one in entrants)])]
    for score in entrants[0].scores[0]:
        texts = _texts(score, [figure for one in entrants for figure in (one.mean(score), one.spread(score))])
        pairs = zip(texts[::2], right(texts[1::2]), strict=True)
        columns.append(right([_TITLES[score], *(f"{mean} ± {spread}" for mean, spread in pairs)]))
    for place, title in enumerate(("trees", "leaves")):
        columns.append(right([title, *(f"{_size(one)[place]:,}" if one.sizes else "" for one in entrants)]))
    return side_by_side(
        *columns, right(["seconds a fold", *(f"{np.mean(one.seconds):.2f}" for one in entrants)])
    )


def _verdict(
    data: Dataset, leader: Entrant, winner: Entrant, readable: Entrant | None, ensemble: Entrant | None
) -> Iterator[str]:
    loss = loss_name(data)
    yield f"Best by {_TITLES[loss]}, where lower is better: {leader.name}." + (
        f" The best that can be saved is {winner.name}." * (leader is not winner)
    )
    if readable is None or ensemble is None:
        return
    ours, theirs = readable.mean(loss), ensemble.mean(loss)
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
