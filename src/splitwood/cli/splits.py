"""`splitwood splits`."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.cli.terminal import tell
from splitwood.evaluation.labelled import read_labelled
from splitwood.explain.conditions import branch_conditions
from splitwood.explain.layout import left, number_texts, p_value_text, right, side_by_side
from splitwood.explain.outputs import has_exposure
from splitwood.explain.split_diagnostics import ColumnSplit, own_criterion, split_table
from splitwood.explain.text import conditions_at
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource
from splitwood.model.file import load
from splitwood.model.fitted import Model
from splitwood.model.selecting import single_tree_of
from splitwood.wording import printable

_TITLES = {
    "gini": "drop in Gini",
    "entropy": "gain (bits)",
    "gain_ratio": "gain ratio",
    "chi_square": "chi-square",
    "likelihood_ratio": "likelihood ratio",
    "f_test": "F",
}
_MOST_BRANCHES = 12


def run(
    model_path: str,
    path: str,
    reading: ReadOptions,
    target: str | None,
    weight: str | None,
    node: int,
    criterion: str | None,
    as_json: bool,
) -> None:
    with progress.stage("Scoring splits"):
        data = read_labelled(
            single_tree_of(load(model_path), "`splitwood splits`"),
            TableSource(path),
            reading,
            target,
            weight,
            whole=True,
        )
        model, labels = data.model, np.array(data.truth.labels, dtype=object)
        if model.is_classifier and len(labels) > len(model.classes_):
            raise ValueError(f"{data.name} holds a class that the model never saw: {labels[-1]}.")
        y = model.classes_[data.truth.values] if model.is_classifier else data.truth.values
        unit = 1 if has_exposure(model) else None  # the truth already has rates, weighted by their exposure
        records = split_table(model, data.table, y, node, criterion, data.truth.weights, exposure=unit)
    total, trained = (
        len(y) if data.truth.weights is None else data.truth.weights.sum(),
        model.tree.weighted_n_node_samples[0],
    )
    if not math.isclose(total, trained, rel_tol=1e-9):
        tell(
            f"This table weighs {total:,.6g}, and the tree's training {trained:,.6g}, "
            "so its splits may differ."
        )
    if as_json:
        print(json.dumps([asdict(record) for record in records], indent=2))
        return
    print(
        "\n".join(
            [
                *_heading(model, node),
                "",
                *_table(records, criterion or own_criterion(model), has_exposure(model)),
                *_surrogates(model, node),
            ]
        )
    )


def _heading(model: Model, node: int) -> list[str]:
    tree = model.tree
    path = tree.paths(np.array([node]))[0]
    steps = [conditions_at(model, up, 6)[down - tree.first_child[up]] for up, down in pairwise(path)]
    lines = [f"Node {node}: {' and '.join(steps) or 'all rows'}"]
    if not (children := tree.children(node)):
        return [*lines, "The tree has a leaf here."]
    name = printable(model.schema.columns[tree.feature[node]].name)
    return [*lines, f"The tree splits it on {name}, into nodes {children[0]} to {children[-1]}."]


def _table(records: list[ColumnSplit], criterion: str, are_rates: bool) -> list[str]:
    figures: dict[str, Any] = {
        _TITLES.get(criterion, f"drop in {criterion.replace('_', ' ')}"): lambda record: (
            f"{record.score:.4f}" if 1e-4 <= record.score < 1e9 else f"{record.score:.4g}"
        ),
    }
    if any(record.purity is not None for record in records):
        figures["purity"] = lambda record: f"{record.purity:.4f}"
    if any(record.gain is not None for record in records):
        figures["gain"] = lambda record: f"{record.gain:.4f}"
    if any(record.log_p_value is not None for record in records):
        figures["adjusted p"] = lambda record: p_value_text(record.log_p_value, 4)

    rows = [row for record in records for row in _rows(record)]
    branches = [branch for _, _, branch in rows if branch]
    columns = [left(["", *(label for label, _, _ in rows)])]
    for title, text in figures.items():
        columns.append(
            right([title, *(text(record) if record and record.split else "" for _, record, _ in rows)])
        )
    amounts = (
        [("exposure" if are_rates else "rows", [branch.weight for branch in branches])] if branches else []
    )
    if branches and branches[0].counts is None:
        amounts.append(("rate" if are_rates else "mean", [branch.mean for branch in branches]))
    elif branches:
        amounts += [
            (printable(str(label)), [branch.counts[label] for branch in branches])
            for label in branches[0].counts
        ]
    for title, values in amounts:
        texts = iter(number_texts(np.array(values)))
        columns.append(right([title, *(next(texts) if branch else "" for _, _, branch in rows)]))
    notes = [(record.note if record.split else "no split") if record else "" for _, record, _ in rows]
    return side_by_side(*columns, ["", *notes])


def _rows(record: ColumnSplit) -> Iterator[tuple[str, Any, Any]]:
    yield printable(record.feature), record, None
    for branch in record.branches[:_MOST_BRANCHES]:
        yield f"  {branch.condition}", None, branch
    if len(record.branches) > _MOST_BRANCHES:
        yield f"  and {len(record.branches) - _MOST_BRANCHES:,} more branches", None, None


def _surrogates(model: Model, node: int) -> list[str]:
    surrogates = model.tree.surrogates
    if surrogates is None or not (places := surrogates.at(node)):
        return []
    columns = [model.schema.columns[surrogates.splits.feature[place]] for place in places]
    tests = [
        branch_conditions(surrogates.splits, place, column, 6)[0]
        for place, column in zip(places, columns, strict=True)
    ]
    agreements = [f"{surrogates.agreement[place]:.1%}" for place in places]
    return [
        "",
        *side_by_side(
            left([f"Surrogates for {conditions_at(model, node, 6)[0]}", *tests]),
            right(["agreement", *agreements]),
        ),
    ]
