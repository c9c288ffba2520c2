"""One tree as the data that the report draws, and that tree.js walks with a typed row."""

import math
from typing import Any

import numpy as np

from splitwood.data.categories import MISSING_TEXTS
from splitwood.data.encoding import encode_extending
from splitwood.data.schema import Column
from splitwood.data.source import open_source
from splitwood.draw import palette
from splitwood.draw.summaries import Legend
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.conditions import UNNAMED
from splitwood.explain.naming import with_names
from splitwood.explain.outputs import per_unit
from splitwood.explain.split_diagnostics import ColumnSplit, has_split_tables, split_tables
from splitwood.model.decision import TIE
from splitwood.model.regions import Region, read_routing
from splitwood.report.privacy import Privacy, count_codes, identifies
from splitwood.report.subject import ShownTree, Subject
from splitwood.report.suppression import Folded
from splitwood.report.tree_view import Nodes, view_nodes
from splitwood.wording import printable

_COMPETITORS = 4
_MOST_CLASSES_LISTED = 10
# Each node's competing splits take a pass over the table.
_MOST_NODES_WITH_COMPETITORS = 100
_MOST_CELLS_FOR_COMPETITORS = 100_000_000


def describe_tree(subject: Subject, shown: ShownTree) -> dict[str, Any]:
    """Return the JSON for tree.js, without anything that the subject's privacy withholds."""
    folded = shown.folded
    model = shown.routes
    privacy = subject.privacy
    has_rows = bool(folded.is_shown[0])
    nodes, legend = _describe_nodes(shown, privacy) if has_rows else _blank_root()
    if has_rows and not subject.model.is_ensemble:
        _add_competitors(nodes, folded, subject)
    decision = model.decision
    is_plain = model.is_classifier and len(model.targets) == 1
    tested = sorted(model.tree.tested_features() - privacy.id_features)
    return {
        "nodes": [node for place, node in enumerate(nodes) if folded.is_shown[place] or not place],
        "legend": legend._asdict(),
        "columns": {feature: _column(model.schema.columns[feature]) for feature in tested},
        "classes": [printable(str(label)) for label in model.classes_] if is_plain and has_rows else None,
        "decision": [
            decision.positive,
            decision.threshold,
            None if decision.utilities is None else decision.utilities.tolist(),
        ],
        "tie": TIE,
        "isStep": model.has_raw_score_leaves,
        "perUnit": per_unit(model),
        "classesListed": _MOST_CLASSES_LISTED,
        "withheld": withheld_note(shown, privacy.min_rows),
    }


def withheld_note(shown: ShownTree, min_rows: int) -> str:
    folded = shown.folded
    public = shown.routes
    notes = []
    if folded.is_cut.any() or not folded.is_shown.all():
        notes.append(
            f"Branches with fewer than {min_rows:,} training rows are left out, so the counts needn't add up."
            if min_rows > 1
            else "A split with a branch for each name or id is left out."
        )
    if any(UNNAMED in public.schema.columns[feature].categories for feature in public.tree.tested_features()):
        notes.append("Names, ids and rare categories are unnamed.")
    return " ".join(notes)


def _blank_root() -> tuple[Nodes, Legend]:
    texts = {"condition": "", "heading": "Too few rows", "figure": "", "lines": [""]}
    figures = {"bar": [], "colour": palette.MUTED, "weight": 0, "value": []}
    return [{"id": 0, "parent": 0} | texts | figures], Legend("", [], "")


def _describe_nodes(shown: ShownTree, privacy: Privacy) -> tuple[Nodes, Legend]:
    folded = shown.folded
    public = shown.routes
    tree = public.tree
    nodes, legend = view_nodes(public, shown.figures, folded.numbers.tolist())
    for described, values in zip(nodes, folded.figures.value[:, 0].tolist(), strict=True):
        # Shares are blended and decided on. A number is only sorted by.
        described["value"] = values if public.is_classifier else [float(f"{one:.5g}") for one in values]
    for node in np.flatnonzero(folded.is_cut).tolist():
        nodes[node]["isCut"] = True
    for node in np.flatnonzero(tree.is_decided & public.is_classifier).tolist():
        nodes[node]["decision"] = int(public.node_classes[node, 0])
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        children = tree.children(node)
        routing = read_routing(tree, node, public.schema, sharing=True)
        tests = list[Any]()
        for feature, branches, _ in routing.tests:
            column = public.schema.columns[feature]
            regions = [
                _region(one, column) for at, one in enumerate(branches) if folded.is_shown[children[at]]
            ]
            tests.append([feature, [] if feature in privacy.id_features else regions])
        nodes[node] |= {"tests": tests, "shared": routing.shared}
    return nodes, legend


def _region(region: Region, column: Column) -> dict[str, Any]:
    ends = [end if math.isfinite(end) else None for end in (region.low, region.high)]
    fields = {
        "ends": region.has_interval and ends,
        # A code is an index in a sorted list, so an unnamed category's would say which one it is.
        "categories": sorted(code for code in region.categories if column.categories[code] != UNNAMED),
        "others": region.new,
        "missing": region.missing,
    }
    return {name: value for name, value in fields.items() if value}


def _column(column: Column) -> dict[str, Any]:
    codes = {
        text: None if math.isnan(code) else code
        for text, code in (
            dict.fromkeys(MISSING_TEXTS if column.has_categories else (), math.nan) | column.codes
        ).items()
    }
    return {
        "name": printable(column.name)
        + " (UTC)" * (column.kind == "date" and column.text_format.unit == "UTC"),
        "kind": column.kind,
        "holdsNumbers": column.category_type == "number",
        "keepsCase": column.text_format.keep_case,
        "missing": [number for number in column.missing_numbers if math.isfinite(number)],
        "hasUnnamed": UNNAMED in column.categories,
        "choices": [
            category for category in column.categories if category not in (UNNAMED, column.unseen_category)
        ],
        "codes": [[text, code] for text, code in codes.items() if text != UNNAMED],
        "newCode": column.new_code,
    }


def _has_counts(truth: TrueLabels) -> bool:
    return truth.values.min() >= 0 and np.average(truth.values, weights=truth.weights) > 0


def _add_competitors(nodes: Nodes, folded: Folded, subject: Subject) -> None:
    """Add the competing splits at the busiest nodes, if the table has every column and no new class."""
    model = subject.model
    truth = subject.truth
    cases = subject.privacy.cases
    min_rows = subject.privacy.min_rows
    if truth is None or cases is None or subject.rows is None:
        return
    source = open_source(subject.X)
    tree = model.tree
    has_all = source.names is None or not model.schema.named or set(model.schema.names) <= set(source.names)
    has_new_class = bool(truth.labels) and len(truth.labels) > len(model.classes_)
    if not has_split_tables(model) or not has_all or has_new_class:
        return
    if (criterion := model.node_criterion) and criterion.needs_counts and not _has_counts(truth):
        return
    leaves = model.predictor.find_leaves(subject.rows)
    reached = tree.sum_upward(np.bincount(leaves, cases, tree.node_count))[folded.split_nodes]
    reached *= ~folded.routes.is_leaf
    count = min(
        max(_MOST_CELLS_FOR_COMPETITORS // (source.rows * model.n_features_in_), 1),
        _MOST_NODES_WITH_COMPETITORS,
    )
    chosen = [
        at for at in np.argsort(-reached, kind="stable")[:count].tolist() if reached[at] >= 2 * min_rows
    ]
    schema, encoded = encode_extending(model.schema, source)
    unquoted, named = set(), with_names(model, subject.names).schema.columns
    for feature, (column, codes) in enumerate(zip(schema.columns, encoded, strict=True)):
        counts = count_codes(codes, cases) if column.has_categories else np.empty(0)
        if identifies(model, feature, column) or ((counts > 0) & (counts < min_rows)).any():
            unquoted.add(named[feature].name)
    # A branch's weight is known, but not its rows. The heaviest rows can't reach this with too few.
    least = min_rows - 1.0
    if truth.weights is not None and not truth.are_counts:
        least = np.sort(truth.weights)[::-1][: min_rows - 1].sum()

    def describe(one: ColumnSplit) -> list[str]:
        name = printable(one.feature)
        if min(branch.weight for branch in one.branches) <= least * (1 + 1e-9):
            return [name, "not shown", "a branch has too few rows"]
        if one.feature in unquoted:
            return [name, f"{one.score:.4g}", "by values that aren't shown"]
        return [name, f"{one.score:.4g}", str(one.split)]

    y = model.classes_[truth.values] if model.is_classifier else truth.values
    found = split_tables(
        model, source, y, truth.weights, folded.split_nodes[chosen].tolist(), subject.names, _COMPETITORS + 1
    )
    for node, splits in zip(chosen, found, strict=True):
        nodes[node]["competitors"] = [describe(one) for one in splits if one.split]
