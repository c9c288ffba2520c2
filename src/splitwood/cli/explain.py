"""`splitwood explain`."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from splitwood.cli.predict import features_for, reading_for, remark_on_speaker
from splitwood.explain.layout import left, number_texts, percent_text, right, side_by_side
from splitwood.explain.reasons import Reasons, cell_facts, find_reasons
from splitwood.explain.rules import region_text
from splitwood.io.formats import read_grid
from splitwood.io.read_options import ReadOptions
from splitwood.model.file import load
from splitwood.model.fitted import Model
from splitwood.model.regions import read_fork
from splitwood.wording import counted, printable

_MOST_REASONS, _MOST_CLASSES, _MOST_LEVELS, _BAR_WIDTH = 15, 5, 6, 20


def run(model_path: str, path: str, reading: ReadOptions, row: int, as_json: bool) -> None:
    model = load(model_path)
    grid = read_grid(path, replace(reading_for(model, reading), keeps_empty_rows=True))
    if not 0 <= row < grid.rows:
        numbers = f"Its rows are 0 to {grid.rows - 1}." if grid.rows else "It has none."
        raise ValueError(f"{grid.origin} has no row {row}. {numbers}")
    model, table = features_for(model, grid, reading)
    table = table.slice(row, 1)
    reasons = find_reasons(model, table, model.n_features_in_)
    remark_on_speaker(reasons)
    values = model.predict_values(table)
    found = {
        "row": row,
        "prediction": model.decide(values).tolist()[0],
        "probabilities": dict(zip(map(str, model.classes_), values[0, 0].tolist(), strict=True))
        if model.is_classifier
        else None,
        "path": None if model.is_ensemble else _path(model, table),
        "explained_class": None if reasons.classes is None else model.classes_.tolist()[reasons.classes[0]],
        "units": reasons.units,
        "base_value": float(reasons.bases[0]),
        "contributions": {
            text: float(effect)
            for text, effect in zip(reasons.texts[0], reasons.effects[0], strict=True)
            if text
        },
    }
    if as_json:
        print(json.dumps(found, indent=2))
        return
    lines = [f"Row {row} ({grid.place(row)}): {_answer(model, found)}", *_path_lines(model, found)]
    print("\n".join([*lines, "", *_contribution_lines(found, reasons)]))


def _path(model: Model, table: Any) -> list[dict[str, Any]]:
    tree = model.tree_
    nodes = tree.paths(model.apply(table))[0].tolist()
    steps = [{"node": 0, "condition": "all", "because": ""}]
    facts = {
        feature: cell_facts(model, table, feature)[0] for feature in set(tree.feature[nodes[:-1]].tolist())
    }
    for parent, node in pairwise(nodes):
        feature, branches, _ = read_fork(tree, parent, model.schema).tests[0]
        condition = region_text(
            branches[node - tree.first_child[parent]], model.schema.columns[feature], _MOST_LEVELS
        )
        steps.append({"node": node, "condition": condition, "because": facts[feature]})
    return [
        step | {"rows": int(tree.n_node_samples[node]), "value": tree.value[node, 0].tolist()}
        for step, node in zip(steps, nodes, strict=True)
    ]


def _answer(model: Model, found: dict[str, Any]) -> str:
    name = printable(model.targets[0].name or "prediction")
    if not model.is_classifier:
        return f"{name} = {number_texts(np.array([found['prediction']]))[0]}"
    likeliest = sorted(found["probabilities"].items(), key=lambda item: -item[1])[:_MOST_CLASSES]
    shares = ", ".join(f"{printable(label)} {percent_text(share)}" for label, share in likeliest)
    return f"{name} = {printable(str(found['prediction']))} ({shares})"


def _path_lines(model: Model, found: dict[str, Any]) -> list[str]:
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
    lines = side_by_side(
        right(["node", *(str(step["node"]) for step in steps)]),
        left(["path", *(step["condition"] for step in steps)]),
        left(["this row", *(step["because"] for step in steps)]),
        right(["rows", *(f"{step['rows']:,}" for step in steps)]),
        right(values),
    )
    tree, has_gap = model.tree_, any(step["because"].endswith(" is missing") for step in steps)
    notes = ["It stops here, since this split has no branch for it."] * bool(
        tree.child_count[steps[-1]["node"]]
    )
    notes += ["A gap is shared among all branches; this is the heaviest path."] * (
        has_gap and tree.shares_missing
    )
    notes += ["At a gap, the split's surrogates chose the branch."] * (
        has_gap and tree.surrogates is not None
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
