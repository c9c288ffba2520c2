"""Each leaf's rule, with the conditions on one column merged."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitwood.data.schema import Column
from splitwood.explain.conditions import category_list, category_name, threshold_text
from splitwood.explain.layout import number_texts, percent_text
from splitwood.model.fitted import Model
from splitwood.model.regions import NodeRouting, Region, read_routing
from splitwood.model.selecting import tree_of
from splitwood.records import Records
from splitwood.wording import counted, printable

# The conditions on the way to a node, by feature. A split with surrogates can't be merged, and is at ~node.
Path = dict[int, Region | str]


@dataclass(frozen=True)
class Rule:
    """The conditions that lead to one leaf, and what it predicts.

    Attributes
    ----------
    conditions : tuple of str
        A row meets all of them. A tree of one leaf has none.
    prediction : class label, float or list
        What the leaf predicts; a list if there are several targets.
    support : float
        The leaf's training weight, without class weights.
    confidence : float or None
        For classes, the share of that weight that has the predicted class.
    node : int
        The leaf's number, as `apply` gives it.
    """

    conditions: tuple[str, ...]
    prediction: Any
    support: float
    confidence: float | None
    node: int

    def as_row(self) -> dict[str, Any]:
        """Return the rule as a row of a table, with its conditions as one text."""
        row = {
            "node": self.node,
            "conditions": str(self),
            "prediction": self.prediction,
            "support": self.support,
        }
        return row if self.confidence is None else row | {"confidence": self.confidence}

    def __str__(self) -> str:
        return conditions_text(self.conditions)


def conditions_text(conditions: tuple[str, ...]) -> str:
    """Join conditions with "and"."""
    if len(conditions) < 2:
        return conditions[0] if conditions else "all"
    return " and ".join(f"({text})" if " or " in text else text for text in conditions)


def rules(model: Any, *, tree: int | None = None, fallbacks: bool = False) -> Records[Rule]:
    """Return a rule for each leaf, from left to right.

    A row meets the rule of the node that `apply` gives it, and no other.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to read.
    tree : int, default=None
        Which tree of an ensemble, from 0.
    fallbacks : bool, default=False
        In ID3 and C4.5 a row stops at a split that has no branch for it. If true, each such split gets a
        rule too, with a support of 0.

    Returns
    -------
    Records of Rule
        A list, which also has `to_pandas()` and shows as a table in a notebook.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> sw.rules(tree).to_pandas()
       node            conditions prediction  support  confidence
    0     1  age <= 45 or missing         no      2.0         1.0
    1     2              age > 45        yes      1.0         1.0
    """
    fitted = tree_of(model, tree)
    nodes = fitted.tree_
    predictions, chosen = fitted.decide(nodes.value).tolist(), fitted.choose(nodes.value)
    weights, observed = fitted.training_statistics()
    shares = np.take_along_axis(observed, chosen[:, :, None], 2)[:, :, 0].min(axis=1)
    return Records(
        Rule(
            conditions,
            predictions[node],
            0.0 if nodes.child_count[node] else float(weights[node]),
            float(shares[node]) if fitted.is_classifier else None,
            node,
        )
        for node, conditions in endings(fitted)
        if fallbacks or not nodes.child_count[node]
    )


def export_rules(model: Any, *, tree: int | None = None) -> str:
    """Return the rules as text, fallbacks included.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to read.
    tree : int, default=None
        Which tree of an ensemble, from 0.

    Returns
    -------
    str
        Each rule's prediction, and below it a line for each condition.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> print(sw.export_rules(tree), end="")
    Node 1: prediction = no (support 2, confidence 100%)
      if  age <= 45 or missing
    Node 2: prediction = yes (support 1, confidence 100%)
      if  age > 45
    <BLANKLINE>
    2 rules. Every row meets exactly one.
    """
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
            "A row with a missing value is listed under the heaviest branch, but its prediction blends all.",
        ]
    return "\n".join([*lines, "", f"{counted(len(found), 'rule')}. Every row meets exactly one."]) + "\n"


def endings(model: Model, max_levels: int | None = None) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each node at which a row can end, and its conditions."""
    return (
        (node, path_conditions(model, path, max_levels))
        for node, path, ends in paths(model, max_levels)
        if ends
    )


def paths(model: Model, max_levels: int | None = None) -> Iterator[tuple[int, Path, bool]]:
    """Yield each node, the path to it, and whether a row ends there, depth first.

    A split at which rows may stop comes again after its subtree, as such an end.
    """
    tree = model.tree_
    stack: list[tuple[int, Path, bool]] = [(0, {}, tree.node_count == 1)]
    while stack:
        yield (top := stack.pop())
        node, path, ends = top
        if ends:
            continue
        routing = read_routing(tree, node, model.schema)
        feature, branches, unrouted = routing.tests[0]
        if len(routing.tests) == 1 and not _narrowed(path, feature, unrouted).is_empty:
            stack.append((node, path | {feature: _narrowed(path, feature, unrouted)}, True))
        for branch, child in reversed(list(enumerate(tree.children(node)))):
            step: Path = (
                {feature: _narrowed(path, feature, branches[branch])}
                if len(routing.tests) == 1
                else {-1 - node: _with_surrogates(model, routing, branch, max_levels)}
            )
            stack.append((child, path | step, not tree.child_count[child]))


def _narrowed(path: Path, feature: int, region: Region) -> Region:
    return so_far & region if isinstance(so_far := path.get(feature), Region) else region


def path_conditions(model: Model, path: Path, max_levels: int | None = None) -> tuple[str, ...]:
    return tuple(
        step if isinstance(step, str) else region_text(step, model.schema.columns[feature], max_levels)
        for feature, step in path.items()
    )


def _with_surrogates(model: Model, routing: NodeRouting, branch: int, max_levels: int | None) -> str:
    text = ""
    for feature, branches, unrouted in reversed(routing.tests):
        column = model.schema.columns[feature]
        own = [] if branches[branch].is_empty else [region_text(branches[branch], column, max_levels)]
        if text and not unrouted.is_empty:
            own.append(f"({conditions_text((region_text(unrouted, column, max_levels), text))})")
        text = " or ".join(own)
    return text


def region_text(region: Region, column: Column, max_levels: int | None = None) -> str:
    """Spell a region. "new" means any category that training never saw; != and "not in" include those."""
    name = printable(column.name)
    if column.kind == "category":
        test, names_new = _categories_text(region, column, max_levels)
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


def _categories_text(region: Region, column: Column, max_levels: int | None) -> tuple[str | None, bool]:
    """Return the condition, and whether it must go on to name the new categories."""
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
