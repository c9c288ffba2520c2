"""The notes that a tree's text, rules and pictures share: how it decides, and how its splits were tested."""

import numpy as np

from splitwood.explain.conditions import is_ranked
from splitwood.explain.layout import p_value_text
from splitwood.explain.outputs import weight_noun
from splitwood.explain.rates import class_text, is_weighted
from splitwood.model.fitted import Model
from splitwood.wording import listed, printable

SET_BY_HAND = "set by hand"
_MOST_COSTS = 6
_TESTS = {
    "chi_square": ("χ²", "Pearson's chi-square test"),
    "likelihood_ratio": ("G²", "the likelihood-ratio test"),
    "f_test": ("F", "the F test"),
}


def unseen_note(model: Model) -> str:
    """Say where the values go that a split has no branch for."""
    tree = model.tree
    if tree.shares_missing:
        return "A missing value is shared among a split's branches, and an unlisted category stops there."
    is_by_weight = is_weighted(model) or model.class_factors is not None
    usual = "rows" if model.counts_rows else "cover"
    heaviest = (
        f"{'most' if tree.child_count.max() > 2 else 'more'} {weight_noun(model) if is_by_weight else usual}"
    )
    surrogates = "its surrogates, then " * bool(tree.surrogates)
    ending = "stops there" if tree.stops else f"follows {surrogates}the branch with {heaviest}"
    unseen = "has no branch for" if tree.surrogates else "didn't see in training"
    note = f"A missing value or a category that a split {unseen} {ending}."
    if model.origin:
        note = f"A missing value or a category that a split doesn't name {ending}."
    if not model.counts_rows:
        note += " Cover is the sum of the rows' hessians, which XGBoost keeps in place of their number."
    columns = [model.schema.columns[feature] for feature in tree.tested_features()]
    if model.is_edited and any(column.unseen_category for column in columns):
        note += " But a branch that was made for any other category, with != or not in, takes new ones too."
    if any(map(is_ranked, columns)):
        note += " Where categories were ranked, a new one goes with those of average effect."
    return note


def probability_threshold(model: Model) -> float | None:
    """Return the probability from which the positive one of two classes is predicted."""
    event = model.decision.positive
    costs = model.decision.costs
    if event is None or len(model.classes_) != 2:
        return None
    if costs is None:
        return 0.5 if model.decision.threshold is None else model.decision.threshold
    regrets = costs[[0, 1], [1, 0]] - costs.diagonal()
    return float(regrets[1 - event] / regrets.sum()) if regrets.sum() > 0 else None


def rate_threshold(model: Model) -> float | None:
    """Return that threshold as a rate among the rows, which class weights move."""
    threshold = probability_threshold(model)
    event = model.decision.positive
    factors = model.class_factors
    if threshold is None or event is None or factors is None:
        return threshold
    below, above = threshold * factors[1 - event], (1 - threshold) * factors[event]
    return float(below / (below + above)) if below else 0.0


def decision_notes(model: Model, always: bool = False) -> list[str]:
    """Say how a prediction is chosen. Unless `always`, say nothing if it is simply the likeliest class."""
    notes = _rule_notes(model, always)
    if not model.is_ensemble and model.tree.is_decided.any():
        notes.append(f"Where a prediction is {SET_BY_HAND}, it holds whatever the leaf's rows say.")
    return notes


def _rule_notes(model: Model, always: bool) -> list[str]:
    decision = model.decision
    notes = []
    if (costs := decision.costs) is not None:
        labels = [printable(str(label)) for label in model.classes_]
        usual = 1 - np.eye(len(costs)) if len(costs) > 2 else 0
        named = [
            f"{costs[actual, guess]:,.10g} for predicting {labels[guess]} when it is {labels[actual]}"
            for actual, guess in np.argwhere(costs != usual).tolist()
        ]
        rest = ["1 for other mistakes"] * bool(len(costs) > 2 and (costs[usual == 1] == 1).any())
        notes.append(
            f"The model predicts the class with the least expected cost: {listed(named + rest, _MOST_COSTS)}."
        )
    threshold = probability_threshold(model)
    rate = rate_threshold(model)
    if threshold is None or rate is None or decision.positive is None:
        return notes
    if always or notes or decision.threshold is not None or rate != threshold:
        name = class_text(model, decision.positive)
        moved = f", which class weights make a rate of {100 * rate:.3g}%" * (rate != threshold)
        digits = 3 if notes else 10
        opening = "So it" if notes else "The model"
        notes.append(f"{opening} predicts {name} from a probability of {100 * threshold:.{digits}g}%{moved}.")
    return notes


def significance_text(model: Model, node: int) -> str:
    """Return the test that made a CHAID split, or nothing for any other split."""
    tree = model.tree
    if tree.significance is None or np.isnan(tree.significance[node, 0]):
        return ""
    statistic, log_p = tree.significance[node].tolist()
    symbol, _ = _test_of(model)
    if model.is_classifier:
        symbol += f"({(tree.child_count[node] - 1) * (np.count_nonzero(tree.observed[node]) - 1)})"
    size = f"{statistic:,.1f}" if statistic < 1e9 else f"{statistic:.2g}"
    return f"{symbol} = {size}, p = {p_value_text(log_p, 2)}"


def significance_notes(model: Model) -> list[str]:
    if model.tree.significance is None or model.tree.node_count == 1:
        return []
    return [f"Splits are by {_test_of(model)[1]}, and p-values have Bonferroni's adjustment."]


def _test_of(model: Model) -> tuple[str, str]:
    return _TESTS.get(model.criterion) or _TESTS["chi_square" if model.is_classifier else "f_test"]
