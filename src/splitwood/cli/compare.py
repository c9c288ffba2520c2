"""`splitwood compare`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from splitwood.cli.number_scores import decile_lines, figure_texts
from splitwood.cli.scores import event_lines, forward_lines, heading, training_lines
from splitwood.cli.terminal import as_flag, tell
from splitwood.evaluation.comparison import SMALL_CART, compare
from splitwood.evaluation.deviance import deviance_name
from splitwood.evaluation.results import SCORE_TITLES, Comparison
from splitwood.explain.layout import left, right, side_by_side
from splitwood.model.file import save
from splitwood.notices import Notice
from splitwood.wording import counted, printable

_SCORES_WITH_SPREAD = 2
_NOTICES_IN_REPORT = ("task", "method_failed")
# An empty format has as many decimals as the figures need.
_FORMATS = {"accuracy": ".1%", "brier": ".4f", "explained": ".2%", "coverage_error": ".1%"}
_FORMATS |= dict.fromkeys(("rmse", "mae", "cost", "deviance", "pinball"), "")


def run(
    path: str, target: str, methods: Sequence[str], options: dict[str, Any], output: str | None, as_json: bool
) -> None:
    def notify(notice: Notice) -> None:
        if notice.kind not in _NOTICES_IN_REPORT:
            tell(notice)

    found = compare(path, target, methods, notify=notify, **options)
    print(json.dumps(found.to_dict(), indent=2) if as_json else "\n".join(_report(found)), flush=True)
    if output is None:
        tell(f"To keep the {found.winner} model, add -o MODEL.")
        return
    save(found.best, output)
    tell(f"Saved the {found.winner} model, trained on all {found.data.size}, to {output}.")


def _report(found: Comparison) -> list[str]:
    data, scores = found.data, found.scores
    return [
        f"Task: {data.task} of {printable(data.target)}, {data.task_reason.spelled(as_flag)}",
        "",
        f"{heading(scores)} from {found.scored_by}, "
        f"over {counted(scores['rows'], 'row')}. "
        f"± is the standard deviation between {'folds' if found.folds > 1 else 'fifths of it'}.",
        *training_lines(scores),
        *_table([row for row in found.table if "failure" not in row], _shown_scores(found)),
        *(f"{row['model']} failed: {printable(row['failure'])}" for row in found.table if "failure" in row),
        "",
        *([f"For {found.winner}:", *event_lines(scores), ""] if "event" in scores else []),
        *([f"For {found.winner}:", *decile_lines(scores), ""] if "deviance" in scores else []),
        *_verdict(found),
        *forward_lines(found.forward_scores, f"The {found.winner} model"),
    ]


def _texts(score: str, values: Sequence[float | None]) -> list[str]:
    return figure_texts(values, _FORMATS.get(score, ".3f"))


def _shown_scores(found: Comparison) -> list[str]:
    """Return the scores to print. Squared errors say little of a model that has another loss."""
    names = found.score_names
    return [name for name in names if names[0] == "rmse" or name not in ("rmse", "mae")]


def _table(rows: list[dict[str, Any]], score_names: list[str]) -> list[str]:
    columns = [left(["", *(row["model"] for row in rows)])]
    for place, score in enumerate(score_names):
        texts = _texts(score, [row[name] for row in rows for name in (score, f"{score}_std")])
        pairs = zip(texts[::2], right(texts[1::2]), strict=True)
        cells = (
            [f"{mean} ± {spread}" for mean, spread in pairs] if place < _SCORES_WITH_SPREAD else texts[::2]
        )
        columns.append(right([SCORE_TITLES[score], *cells]))
    for name in "trees", "leaves":
        columns.append(right([name, *(f"{row[name]:,}" if row[name] else "" for row in rows)]))
    return side_by_side(*columns, right(["seconds a fold", *(f"{row['seconds']:.2f}" for row in rows)]))


def _verdict(found: Comparison) -> Iterator[str]:
    loss, leader = found.score_names[0], found.table[0]["model"]
    title = deviance_name(found.scores["deviance"]["power"]) if loss == "deviance" else SCORE_TITLES[loss]
    yield f"Best by {title}, where lower is better: {leader}." + (
        f" The best that can be saved is {found.winner}." * (leader != found.winner)
    )
    by_name = {row["model"]: row for row in found.table if "failure" not in row}
    if (additive := by_name.get("additive")) and found.winner != "additive":
        both = _texts(loss, [additive[loss], by_name[found.winner][loss]])
        yield (
            f"The additive model can be read whole, in {counted(additive['trees'], 'term')}: "
            f"{SCORE_TITLES[loss]} {both[0]} against {both[1]} for {found.winner}."
        )
    if found.best_readable_tree is None or found.best_ensemble is None:
        return
    readable, ensemble = by_name[found.best_readable_tree], by_name[found.best_ensemble]
    ours, theirs = readable[loss], ensemble[loss]
    both = _texts(loss, [ours, theirs])
    cost = f"{SCORE_TITLES[loss]} {both[0]} against {both[1]}"
    if loss == "brier":
        cost += f", accuracy {readable['accuracy']:.1%} against {ensemble['accuracy']:.1%}"
    excess = f"{ours / theirs - 1:.0%} " if theirs else ""
    gives_up = "gives up nothing to" if ours <= theirs else f"has {excess}more error than"
    if loss == "deviance" and ours > theirs and readable["explained"] is not None:
        # Most of a count's deviance is chance, so a ratio of deviances would hide the difference.
        gives_up = "explains less of the deviance than"
        cost = " against ".join(_texts("explained", [readable["explained"], ensemble["explained"]]))
    tree = f"{readable['model']}, {counted(readable['leaves'], 'leaf')}"
    yield f"The best readable tree ({tree}) {gives_up} the best ensemble ({ensemble['model']}):"
    yield f"{cost}."
    if readable["model"] == SMALL_CART:
        yield "`splitwood fit` grows it by default."
    elif readable["model"] == "cart":
        yield "To grow it, fit with --size best."
