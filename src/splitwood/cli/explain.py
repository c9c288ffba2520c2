"""`splitwood explain`."""

import json
from typing import Any

import numpy as np

from splitwood.evaluation.explained_row import explain_row
from splitwood.explain.layout import left, number_texts, percent_text, right, side_by_side
from splitwood.explain.reasons import Reasons
from splitwood.explain.text import labelled_lines
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource
from splitwood.model.file import load
from splitwood.model.fitted import Model
from splitwood.wording import counted, printable

_MOST_REASONS = 15
_MOST_CLASSES = 5
_BAR_WIDTH = 20


def run(model_path: str, path: str, reading: ReadOptions, row: int, as_json: bool) -> None:
    model = load(model_path)
    found, reasons, place, has_missing = explain_row(model, TableSource(path), reading, row)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    lines = [f"Row {row} ({place}): {_answer(model, found)}", *_path_lines(model, found, has_missing)]
    print("\n".join([*lines, "", *_contribution_lines(found, reasons)]))


def _answer(model: Model, found: dict[str, Any]) -> str:
    name = printable(model.targets[0].name or "prediction")
    if not model.is_classifier:
        return f"{name} = {number_texts(np.array([found['prediction']]))[0]}"
    likeliest = sorted(found["probabilities"].items(), key=lambda item: -item[1])[:_MOST_CLASSES]
    shares = ", ".join(f"{printable(label)} {percent_text(share)}" for label, share in likeliest)
    return f"{name} = {printable(str(found['prediction']))} ({shares})"


def _path_lines(model: Model, found: dict[str, Any], has_missing: bool) -> list[str]:
    if (steps := found["path"]) is None:
        return []
    if model.is_classifier:
        place = model.classes_.tolist().index(found["explained_class"])
        values = [
            printable(str(found["explained_class"])),
            *(percent_text(step["value"][place]) for step in steps),
        ]
    else:
        values = ["value", *number_texts(np.array([step["value"][0] for step in steps]))]
    lines = labelled_lines(
        ["node", *(str(step["node"]) for step in steps)],
        ["path", *(step["condition"] for step in steps)],
        [
            left(["this row", *(step["because"] for step in steps)]),
            right(["rows", *(f"{step['rows']:,}" for step in steps)]),
            right(values),
        ],
    )
    tree = model.tree_
    notes = ["It stops here, since this split has no branch for it."] * bool(
        tree.child_count[steps[-1]["node"]]
    )
    notes += ["A row with a missing value is shared among all branches; this is the heaviest path."] * (
        has_missing and tree.shares_missing
    )
    notes += ["At a missing value, the split's surrogates chose the branch."] * (
        has_missing and tree.surrogates is not None
    )
    return ["", *lines, *notes]


def _contribution_lines(found: dict[str, Any], reasons: Reasons) -> list[str]:
    items = list(found["contributions"].items())
    if rest := items[_MOST_REASONS:]:
        items = [
            *items[:_MOST_REASONS],
            (f"{counted(len(rest), 'other column')}", sum(effect for _, effect in rest)),
        ]
    effects = np.array([effect for _, effect in items])
    base, total, *sizes = number_texts(np.r_[reasons.bases[0], reasons.totals[0], np.abs(effects)])
    if reasons.units == "probability":
        base, total, *sizes = (
            f"{value:.1%}" for value in (reasons.bases[0], reasons.totals[0], *np.abs(effects))
        )
    signs = ["+" if effect > 0 else "-" for effect in effects]
    bars = [
        sign * round(_BAR_WIDTH * abs(effect) / np.abs(effects).max())
        for sign, effect in zip(signs, effects, strict=True)
    ]
    whose = "" if found["explained_class"] is None else f" of {printable(str(found['explained_class']))}"
    return [
        f"Contributions to the {reasons.units}{whose} (SHAP values)",
        *side_by_side(
            left(["an average row", *(text for text, _ in items), "this row"]),
            right([base, *map(str.__add__, signs, sizes), total]),
            ["", *bars, ""],
        ),
    ]
