"""`splitwood explain`."""

import json
from typing import Any

import numpy as np

from splitwood.arrays import Floats
from splitwood.evaluation.explained_row import explain_row
from splitwood.explain.layout import left, number_texts, percent_text, right, side_by_side
from splitwood.explain.notes import SET_BY_HAND
from splitwood.explain.outputs import has_exposure, offset_name, per_unit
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


def run(
    model_path: str, path: str, reading: ReadOptions, row: int, as_json: bool, offset: str | None
) -> None:
    model = load(model_path)
    found, reasons, place, has_missing = explain_row(model, TableSource(path), reading, row, offset)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    lines = [f"Row {row} ({place}): {_answer(model, found)}", *_path_lines(model, found, has_missing)]
    print("\n".join([*lines, "", *_contribution_lines(model, found, reasons)]))


def _answer(model: Model, found: dict[str, Any]) -> str:
    name = printable(model.targets[0].name or "prediction")
    if not model.is_classifier:
        numbers = np.reshape(found["prediction"], (-1, 1))
        names = [*map(printable, found["outputs"])] if "outputs" in found else [name]
        text = ", ".join(f"{one} = {number_texts(own)[0]}" for one, own in zip(names, numbers, strict=True))
        return f"{name}{per_unit(model)}, {text}" if model.targets[0].quantiles else text + per_unit(model)
    likeliest = sorted(found["probabilities"].items(), key=lambda item: -item[1])[:_MOST_CLASSES]
    shares = ", ".join(f"{printable(label)} {percent_text(share)}" for label, share in likeliest)
    return f"{name} = {printable(str(found['prediction']))} ({shares})"


def _path_lines(model: Model, found: dict[str, Any], has_missing: bool) -> list[str]:
    if (steps := found["path"]) is None:
        return []
    if model.is_classifier:
        place = model.classes_.tolist().index(found["explained_class"])
        shares = [percent_text(step["value"][place]) for step in steps]
        values = [[printable(str(found["explained_class"])), *shares]]
    else:
        titles = found.get("outputs") or ["rate" if has_exposure(model) else "value"]
        by_output = np.array([step["value"] for step in steps]).T
        values = [[printable(one), *number_texts(own)] for one, own in zip(titles, by_output, strict=True)]
    lines = labelled_lines(
        ["node", *(str(step["node"]) for step in steps)],
        ["path", *(step["condition"] for step in steps)],
        [
            left(["this row", *(step["because"] for step in steps)]),
            right(["rows", *(f"{step['rows']:,}" for step in steps)]),
            *map(right, values),
        ],
    )
    tree = model.tree
    notes = ["It stops here, since this split has no branch for it."] * bool(
        tree.child_count[steps[-1]["node"]]
    )
    notes += [f"This leaf's prediction is {SET_BY_HAND}, so the path is its whole reason."] * bool(
        tree.is_decided[steps[-1]["node"]]
    )
    notes += ["A row with a missing value is shared among all branches; this is the heaviest path."] * (
        has_missing and tree.shares_missing
    )
    notes += ["At a missing value, the split's surrogates chose the branch."] * (
        has_missing and tree.surrogates is not None
    )
    return ["", *lines, *notes]


def _contribution_lines(model: Model, found: dict[str, Any], reasons: list[Reasons]) -> list[str]:
    """Return the SHAP values, in a column for each of several targets or quantiles."""
    items = list(found["contributions"].items())
    offsets = [items.pop()] if (has_offset := model.targets[0].offset is not None) else []
    if rest := items[_MOST_REASONS:]:
        others = (
            counted(len(rest), "other term" if model.term_details else "other column"),
            np.sum([effect for _, effect in rest], axis=0),
        )
        items = [*items[:_MOST_REASONS], others]
    effects = np.reshape([effect for _, effect in items + offsets], (-1, len(reasons)))
    texts = [text for text, _ in items] + ([printable(offset_name(model))] if has_offset else [])
    columns = [
        ["an average row" + ", before its offset" * has_offset, *texts, "this row"],
        *(_effect_texts(one, own) for one, own in zip(reasons, effects.T, strict=True)),
    ]
    units = reasons[0].units
    whose = "" if found["explained_class"] is None else f" of {printable(str(found['explained_class']))}"
    heading = f"Contributions to the {units}{whose}{per_unit(model)}"
    heading += " (the model's own terms)" if model.term_details else " (SHAP values)"
    if "outputs" in found:
        titles = ["", *map(printable, found["outputs"])]
        first, *figures = ([title, *column] for title, column in zip(titles, columns, strict=True))
        return [heading, *side_by_side(left(first), *map(right, figures))]
    ends = reasons[0].bases[0], reasons[0].totals[0]
    factors = [right(_factor_texts(ends, effects[:, 0]))] if units == "log of the prediction" else []
    bars = ["", *_bars(effects[: len(items), 0]), *[""] * (1 + has_offset)]
    return [heading, *side_by_side(left(columns[0]), right(columns[1]), *factors, bars)]


def _effect_texts(reasons: Reasons, effects: Floats) -> list[str]:
    """Spell the base value, the effects with their signs, and the total."""
    numbers = np.r_[reasons.bases[0], reasons.totals[0], np.abs(effects)]
    is_share = reasons.units == "probability"
    base, total, *sizes = [f"{value:.1%}" for value in numbers] if is_share else number_texts(numbers)
    return [
        base,
        *("-+"[int(effect >= 0)] + size for effect, size in zip(effects, sizes, strict=True)),
        total,
    ]


@np.errstate(over="ignore")
def _factor_texts(ends: tuple[float, float], effects: Floats) -> list[str]:
    """Spell effects on a logarithm as the factors that lead from the base value to the prediction."""
    base, total = (number_texts(np.exp([end]))[0] for end in ends)
    return [
        base,
        *(f"x {factor:.3f}" if 0.01 <= factor < 1000 else f"x {factor:.3g}" for factor in np.exp(effects)),
        total,
    ]


def _bars(effects: Floats) -> list[str]:
    return [
        "-+"[int(effect > 0)] * round(_BAR_WIDTH * abs(effect) / np.abs(effects).max()) for effect in effects
    ]
