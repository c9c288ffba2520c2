"""Each leaf's rule, with the conditions on one column merged."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitwood.data.schema import Column
from splitwood.explain.conditions import Condition, region_condition
from splitwood.explain.layout import number_texts, percent_text
from splitwood.explain.naming import Names, title_lines, with_names
from splitwood.explain.notes import SET_BY_HAND, decision_notes
from splitwood.explain.outputs import has_exposure, per_unit
from splitwood.explain.rates import event_rates
from splitwood.model.fitted import Model
from splitwood.model.regions import NodeRouting, Region, read_routing
from splitwood.model.selecting import model_of, tree_of
from splitwood.records import Records
from splitwood.wording import counted, printable

# The conditions on the way to a node, by feature. A split with surrogates can't be merged, and is at ~node.
Path = dict[int, Region | str]
_MARKS = {"missing": ("*", "a missing value"), "new": ("†", "a new category")}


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
        The leaf's training weight, without class weights; or its exposure, if the tree predicts a rate.
    confidence : float or None
        For classes, the share of that weight that has the predicted class.
    node : int
        The leaf's number, as `apply` gives it.
    also_met_by : tuple of tuple of str
        For each condition, which of "missing" and "new" meet it though it doesn't say so, because training
        had no such value there.
    """

    conditions: tuple[str, ...]
    prediction: Any
    support: float
    confidence: float | None
    node: int
    also_met_by: tuple[tuple[str, ...], ...]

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

    A row meets the rule of the node that `apply` gives it, and no other. A missing value or a new
    category that no condition names meets those that `also_met_by` says.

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
       node conditions prediction  support  confidence
    0     1  age <= 45         no      2.0         1.0
    1     2   age > 45        yes      1.0         1.0
    """
    fitted = tree_of(model, tree)
    nodes = fitted.tree
    predictions = fitted.node_predictions.tolist()
    chosen = fitted.node_classes
    weights, observed = fitted.training_statistics()
    shares = np.take_along_axis(observed, chosen[:, :, None], 2)[:, :, 0].min(axis=1)
    return Records(
        Rule(
            path_conditions(fitted, path),
            predictions[node],
            0.0 if nodes.child_count[node] else float(weights[node]),
            float(shares[node]) if fitted.is_classifier else None,
            node,
            tuple(
                () if isinstance(step, str) else feature_condition(fitted, feature, step, None).unsaid
                for feature, step in path.items()
            ),
        )
        for node, path, ends in paths(fitted)
        if ends and (fallbacks or not nodes.child_count[node])
    )


def export_rules(
    model: Any,
    *,
    tree: int | None = None,
    feature_names: Names = None,
    class_names: Names = None,
    title: str | None = None,
) -> str:
    """Return the rules as text, fallbacks included.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to read.
    tree : int, default=None
        Which tree of an ensemble, from 0.
    feature_names : list or dict, default=None
        Names to show for the columns: one for each in order, or a dict from some of their own.
    class_names : list or dict, default=None
        Names to show for the classes: one for each of `classes_`, or a dict from some of them.
    title : str, default=None
        A heading.

    Returns
    -------
    str
        Each rule's prediction, and below it a line for each condition.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> print(sw.export_rules(tree), end="")
    Node 1: prediction = no (support 2, confidence 100%), yes 0%
      if  age <= 45 *
    Node 2: prediction = yes (support 1, confidence 100%), yes 100%
      if  age > 45
    <BLANKLINE>
    2 rules. Every row meets exactly one.
    * also holds for a missing value, which training didn't have there.
    """
    fitted = tree_of(with_names(model_of(model), feature_names, class_names), tree)
    lines = title_lines(title)
    event = event_rates(fitted)
    rates = event.texts(event.rates) if event else []
    found = rules(fitted, fallbacks=True)
    name = ", ".join(printable(target.name or "prediction") for target in fitted.targets)
    supports = number_texts(np.array([rule.support for rule in found]))
    if not fitted.is_classifier and len(fitted.targets) > 1:
        answers = [", ".join(f"{value:.4g}" for value in rule.prediction) for rule in found]
    elif fitted.is_classifier:
        answers = [printable(str(rule.prediction)) for rule in found]
    else:
        answers = number_texts(np.array([rule.prediction for rule in found]))
    size = "exposure" if has_exposure(fitted) else "support"
    is_decided = fitted.tree.is_decided
    for rule, support, answer in zip(found, supports, answers, strict=True):
        notes = [f"{size} {support}"] if rule.support else ["no branch fits, so the split's own answer"]
        notes += [] if rule.confidence is None else [f"confidence {percent_text(rule.confidence)}"]
        notes += [SET_BY_HAND] * bool(is_decided[rule.node])
        rate = f", {event.name} {rates[rule.node]}" if event else ""
        lines += [f"Node {rule.node}: {name} = {answer}{per_unit(fitted)} ({', '.join(notes)}){rate}"]
        for place, (text, unsaid) in enumerate(zip(rule.conditions, rule.also_met_by, strict=True)):
            marks = "".join(mark for one, (mark, _) in _MARKS.items() if one in unsaid)
            lines += [f"  {'and' if place else 'if '} {text}{f' {marks}' if marks else ''}"]
    lines += ["", f"{counted(len(found), 'rule')}. Every row meets exactly one."]
    return "\n".join([*lines, *_footnotes(fitted, found)]) + "\n"


def _footnotes(model: Model, found: list[Rule]) -> Iterator[str]:
    unsaid = {one for rule in found for condition in rule.also_met_by for one in condition}
    if marks := [pair for one, pair in _MARKS.items() if one in unsaid]:
        meanings = ", and ".join(
            f"{mark} {'also holds ' * (not place)}for {what}" for place, (mark, what) in enumerate(marks)
        )
        yield f"{meanings}, which training didn't have there."
    if model.tree.shares_missing:
        yield "A row with a missing value is listed under the heaviest branch, but its prediction blends all."
    yield from decision_notes(model)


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
    tree = model.tree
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
        step
        if isinstance(step, str)
        else feature_condition(model, feature, step, max_levels).text(max_levels)
        for feature, step in path.items()
    )


def feature_condition(model: Model, feature: int, region: Region, max_levels: int | None) -> Condition:
    column = model.schema.columns[feature]
    rows = model.category_rows.get(feature)
    return region_condition(region, column, max_levels, rows)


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
    """Spell all of a region. "new" is a category that training never saw; != and "not in" include those."""
    return region_condition(region, column, max_levels, in_full=True).text(max_levels)
