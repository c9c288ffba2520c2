"""One tree as the data that report.js draws and walks."""

import math
from typing import Any

import numpy as np

from splitwood.draw.cards import make_cards
from splitwood.explain.layout import number_texts, percent_text
from splitwood.explain.rules import path_conditions, paths
from splitwood.explain.text import shown_splits
from splitwood.explain.working import split_tables
from splitwood.model.decision import TIE
from splitwood.model.fitted import SINGLE_TREES, Model
from splitwood.model.regions import Region, read_fork
from splitwood.report.privacy import digest, is_id_like, names_with_rare_levels, without_ids
from splitwood.scoring.gains import segments
from splitwood.scoring.truth import Truth
from splitwood.table.source import open_source
from splitwood.wording import printable

MOST_LEAVES = 20_000
_LEAVES_OPEN, _RIVALS, _MOST_CLASSES_LISTED, _MOST_LEVELS = 10, 4, 10, 40
# Each node's runners-up take a pass over the table.
_MOST_NODES_WITH_RIVALS, _MOST_CELLS_FOR_RIVALS = 100, 100_000_000


def describe_tree(model: Model, X: Any, truth: Truth | None) -> dict[str, Any]:
    tree = model.tree_
    if tree.n_leaves > MOST_LEAVES:
        raise ValueError(
            f"A report holds up to {MOST_LEAVES:,} leaves, and this tree has {tree.n_leaves:,}. Prune it."
        )
    public = without_ids(model)
    cards, legend = make_cards(public, None, None)
    is_open, weights = shown_splits(tree, None, _LEAVES_OPEN), tree.weighted_n_node_samples.tolist()
    nodes: list[dict[str, Any]] = [
        {
            "parent": card.parent,
            "condition": card.condition,
            "heading": card.heading,
            "figure": card.figure,
            "lines": card.lines,
            "bar": [[round(start, 4), round(end, 4), colour] for start, end, colour in card.bar],
            "colour": card.colour,
            "weight": weights[card.node],
            "value": tree.value[card.node, 0].tolist(),
        }
        for card in cards
    ]
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        fork = read_fork(tree, node, model.schema, sharing=True)
        tests = [[test.feature, [*map(_region, test.branches)]] for test in fork.tests]
        nodes[node] |= {"tests": tests, "shared": fork.shared, "open": bool(is_open[node])}
    for node, path, _ in paths(public, _MOST_LEVELS):
        if node and "rule" not in nodes[node]:  # only its own step; the script gathers the rest
            parent = int(tree.parent[node])
            key = -1 - parent if -1 - parent in path else int(tree.feature[parent])
            nodes[node]["rule"] = [key, *path_conditions(public, {key: path[key]}, _MOST_LEVELS)]
    rate_title = None
    if truth is not None:
        rate_title = _add_segments(nodes, model, X, truth)
        _add_rivals(nodes, model, X, truth)
    decision, is_plain = model.decision, model.is_classifier and len(model.targets) == 1
    return {
        "nodes": nodes,
        "legend": legend._asdict(),
        "columns": {feature: _column(model, feature) for feature in model.used_features},
        "classes": [printable(str(label)) for label in model.classes_] if is_plain else None,
        "decision": [
            decision.positive,
            decision.threshold,
            None if decision.merits is None else decision.merits.tolist(),
        ],
        "tie": TIE,
        "isStep": model.method == "boosting",
        "rateTitle": rate_title,
        "classesListed": _MOST_CLASSES_LISTED,
    }


def _region(region: Region) -> dict[str, Any]:
    ends = [end if math.isfinite(end) else None for end in (region.low, region.high)]
    fields = {
        "ends": region.has_interval and ends,
        "levels": sorted(region.levels),
        "others": region.new,
        "gaps": region.gaps,
    }
    return {name: value for name, value in fields.items() if value}


def _column(model: Model, feature: int) -> dict[str, Any]:
    column = model.schema.columns[feature]
    is_hidden = is_id_like(column, model)
    codes = {text: None if math.isnan(code) else code for text, code in column.codes.items()}
    return {
        "name": printable(column.name) + " (UTC)" * (column.kind == "date" and column.writing.unit == "UTC"),
        "kind": column.kind,
        "holdsNumbers": column.level_type == "number",
        "keepsCase": column.writing.keep_case,
        "hidden": is_hidden,
        "choices": [] if is_hidden else column.levels,
        "codes": [[digest(text) if is_hidden else text, code] for text, code in codes.items()],
        "newCode": column.new_code,
    }


def _add_segments(nodes: list[dict[str, Any]], model: Model, X: Any, truth: Truth) -> str:
    """Gives the title of the rates."""
    found = [one for one in segments(model, X, truth, 1) if one.rate is not None]
    rates = np.array([one.rate for one in found])
    texts = [*map(percent_text, rates)] if model.is_classifier else number_texts(rates)
    for one, text in zip(found, texts, strict=True):
        nodes[one.leaf]["here"] = [one.size, one.rate, text]
    if (event := model.decision.positive) is not None:
        return f"{printable(str(model.classes_[event]))} here"
    return "Right here" if model.is_classifier else "Mean here"


def _add_rivals(nodes: list[dict[str, Any]], model: Model, X: Any, truth: Truth) -> None:
    """For the splits that most rows reach, if the table has every column and no new class."""
    source, tree = open_source(X), model.tree_
    has_all = source.names is None or not model.schema.named or set(model.schema.names) <= set(source.names)
    if (
        model.method not in SINGLE_TREES
        or not has_all
        or (truth.labels and len(truth.labels) > len(model.classes_))
    ):
        return
    leaves = model.apply(source)[slice(None) if truth.weights is None else truth.weights > 0]
    reached = tree.sum_upward(np.bincount(leaves, minlength=tree.node_count)) * ~tree.is_leaf
    count = min(
        max(_MOST_CELLS_FOR_RIVALS // (source.rows * model.n_features_in_), 1), _MOST_NODES_WITH_RIVALS
    )
    chosen = [node for node in np.argsort(-reached, kind="stable")[:count].tolist() if reached[node] > 1]
    unquoted = names_with_rare_levels(model, source)
    y = model.classes_[truth.values] if model.is_classifier else truth.values
    for node, table in zip(chosen, split_tables(model, source, y, truth.weights, chosen), strict=True):
        nodes[node]["rivals"] = [
            [
                printable(one.feature),
                one.split if one.feature not in unquoted else "by its levels",
                f"{one.score:.4g}",
            ]
            for one in table[: _RIVALS + 1]
            if one.split
        ]
