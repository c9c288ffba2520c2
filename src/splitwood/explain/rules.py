"""Each leaf's rule, with the conditions on one column merged."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitwood.data.schema import Column
from splitwood.explain.conditions import category_list, category_name, threshold_text
from splitwood.explain.layout import number_texts, percent_text
from splitwood.model.fitted import Model, tree_of
from splitwood.model.regions import Fork, Region, read_fork
from splitwood.wording import counted, printable

# By column, or for a split with surrogates, which can't be merged, by minus one less its node.
Path = dict[int, Region | str]


@dataclass(frozen=True)
class Rule:
    conditions: tuple[str, ...]  # all of which a row meets; none for a tree of one leaf
    prediction: Any
    support: float  # training weight
    confidence: float | None  # for classes, the share of that weight that has the predicted one
    node: int  # as `apply` gives it

    def __str__(self) -> str:
        return conditions_text(self.conditions)


def conditions_text(conditions: tuple[str, ...]) -> str:
    if len(conditions) < 2:
        return conditions[0] if conditions else "all"
    return " and ".join(f"({text})" if " or " in text else text for text in conditions)


def rules(model: Any, *, tree: int | None = None, fallbacks: bool = False) -> list[Rule]:
    """One rule per leaf, from left to right. A row meets the rule of the leaf that `apply` gives it.

    In ID3 and C4.5 a row stops at a split that has no branch for it. `fallbacks` adds a rule for each such
    split, with a support of 0. `tree` picks one of an ensemble's, from 0.
    """
    fitted = tree_of(model, tree)
    nodes = fitted.tree_
    predictions, chosen = fitted.decide(nodes.value).tolist(), fitted.choose(nodes.value)
    weights, observed = fitted.training_figures()
    shares = np.take_along_axis(observed, chosen[:, :, None], 2)[:, :, 0].min(axis=1)
    return [
        Rule(
            conditions,
            predictions[node],
            0.0 if nodes.child_count[node] else float(weights[node]),
            float(shares[node]) if fitted.is_classifier else None,
            node,
        )
        for node, conditions in endings(fitted)
        if fallbacks or not nodes.child_count[node]
    ]


def export_rules(model: Any, *, tree: int | None = None) -> str:
    """The rules as text, fallbacks included."""
    fitted, lines = tree_of(model, tree), []
    found = rules(fitted, fallbacks=True)
    name = ", ".join(printable(target.name or "prediction") for target in fitted.targets)
    supports = number_texts(np.array([rule.support for rule in found]))
    if not fitted.is_classifier and len(fitted.targets) > 1:
        answers = [", ".join(f"{value:.4g}" for value in rule.prediction) for rule in found]
    elif fitted.is_classifier:
        answers = [printable(str(rule.prediction)) for rule in found]
    else:
        answers = number_texts(np.array([rule.prediction for rule in found]))
    for rule, support, answer in zip(found, supports, answers, strict=True):
        notes = [f"support {support}"] if rule.support else ["no branch fits, so the split's own answer"]
        notes += [] if rule.confidence is None else [f"confidence {percent_text(rule.confidence)}"]
        lines += [f"Node {rule.node}: {name} = {answer} ({', '.join(notes)})"]
        lines += [f"  {'and' if place else 'if '} {text}" for place, text in enumerate(rule.conditions)]
    if fitted.tree_.shares_missing:
        lines += [
            "",
            "A row with a gap is listed under its heaviest branch, but its prediction blends them all.",
        ]
    return "\n".join([*lines, "", f"{counted(len(found), 'rule')}. Every row meets exactly one."]) + "\n"


def endings(model: Model, max_levels: int | None = None) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each node at which a row can end, and its conditions."""
    return (
        (node, path_conditions(model, path, max_levels))
        for node, path, ends in paths(model, max_levels)
        if ends
    )


def paths(model: Model, max_levels: int | None = None) -> Iterator[tuple[int, Path, bool]]:
    """Depth first: each node and the way to it, and whether a row ends there. A split at which rows may
    stop comes again after its subtree, as such an end.
    """
    tree = model.tree_
    stack: list[tuple[int, Path, bool]] = [(0, {}, tree.node_count == 1)]
    while stack:
        yield (top := stack.pop())
        node, path, ends = top
        if ends:
            continue
        fork = read_fork(tree, node, model.schema)
        feature, branches, unanswered = fork.tests[0]
        if len(fork.tests) == 1 and not _narrowed(path, feature, unanswered).is_empty:
            stack.append((node, path | {feature: _narrowed(path, feature, unanswered)}, True))
        for branch, child in reversed(list(enumerate(tree.children(node)))):
            step: Path = (
                {feature: _narrowed(path, feature, branches[branch])}
                if len(fork.tests) == 1
                else {-1 - node: _with_surrogates(model, fork, branch, max_levels)}
            )
            stack.append((child, path | step, not tree.child_count[child]))


def _narrowed(path: Path, feature: int, region: Region) -> Region:
    return so_far & region if isinstance(so_far := path.get(feature), Region) else region


def path_conditions(model: Model, path: Path, max_levels: int | None = None) -> tuple[str, ...]:
    return tuple(
        step if isinstance(step, str) else region_text(step, model.schema.columns[feature], max_levels)
        for feature, step in path.items()
    )


def _with_surrogates(model: Model, fork: Fork, branch: int, max_levels: int | None) -> str:
    text = ""
    for feature, branches, unanswered in reversed(fork.tests):
        column = model.schema.columns[feature]
        own = [] if branches[branch].is_empty else [region_text(branches[branch], column, max_levels)]
        if text and not unanswered.is_empty:
            own.append(f"({conditions_text((region_text(unanswered, column, max_levels), text))})")
        text = " or ".join(own)
    return text


def region_text(region: Region, column: Column, max_levels: int | None = None) -> str:
    """ "new" stands for any level that training never saw; != and "not in" take those in too."""
    name = printable(column.name)
    if column.kind == "category":
        test, names_new = _levels_text(region, column, max_levels)
    else:
        test, names_new = _interval_text(region, column), region.new
    if test is None:  # every known value
        if column.has_categories and column.unseen_category is None and not region.new:
            return f"{name} is not new" + " and not missing" * (not region.missing)
        return f"{name} is anything" if region.missing else f"{name} is not missing"
    extras = ["new"] * names_new + ["missing"] * region.missing
    return " or ".join([test, *extras]) if test else f"{name} is {' or '.join(extras) or 'impossible'}"


def _interval_text(region: Region, column: Column) -> str | None:
    name = printable(column.name)
    if not region.has_interval:
        return ""
    low, high = (
        threshold_text(end, column) if math.isfinite(end) else None for end in (region.low, region.high)
    )
    if high is None:
        return low and f"{name} > {low}"
    return f"{name} <= {high}" if low is None else f"{low} < {name} <= {high}"


def _levels_text(region: Region, column: Column, max_levels: int | None) -> tuple[str | None, bool]:
    """The test, and whether it must go on to name the new levels."""
    codes, excludes = region.categories, region.new
    if excludes and not codes:
        return None, False
    if excludes and len(column.categories) <= 2 * len(codes):
        codes, excludes = frozenset(range(len(column.categories))) - codes, False
    names = [column.categories[code] for code in sorted(codes)]
    if len(names) > 1:
        test = f"{'not in' if excludes else 'in'} {{{category_list(names, max_levels)}}}"
    else:
        test = f"{'!=' if excludes else '='} {category_name(names[0])}" if names else ""
    return test and f"{printable(column.name)} {test}", region.new and not excludes
