"""How often the positive class occurs at each node of a tree."""

import math
import re
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.explain.layout import percent_decimals, percent_text
from splitwood.model.fitted import Model
from splitwood.wording import printable

_MEANS_YES = re.compile(r"1|1\.0|true|t|yes|y", re.IGNORECASE)
_MEANS_NO = re.compile(r"0|0\.0|-1|false|f|no|n", re.IGNORECASE)
_MEANS_LITTLE = re.compile(r"false|no|.|[-+<>=\d. ]+", re.IGNORECASE)


class EventRates(NamedTuple):
    """The event in the training rows, without class weights. Arrays are (n_nodes,)."""

    name: str
    totals: Floats
    counts: Floats
    rates: Floats
    probabilities: Floats  # what the model predicts
    adjustment: str  # how the probabilities differ from the rates, if they do
    decimals: int

    def texts(self, rates: Floats) -> list[str]:
        """Spell rates alike, as percentages that are 0% or 100% only if they are exactly that."""
        return [percent_text(rate, self.decimals) for rate in rates.tolist()]


def event_rates(model: Model) -> EventRates | None:
    """Return the rates of a tree's positive class, if it has one."""
    if (event := model.decision.positive) is None:
        return None
    tree = model.tree
    totals, observed = model.training_statistics()
    rates = observed[:, 0, event]
    adjustments = ["smoothed"] * is_smoothed(model)
    adjustments += ["reweighted by class"] * (model.class_factors is not None)
    # Enough decimals for two digits of the overall rate, and of the differences from it.
    decimals = percent_decimals([rates[0], min(np.ptp(rates), 0.5)])
    probabilities = tree.value[:, 0, event]
    adjustment = " and ".join(adjustments)
    return EventRates(
        class_text(model, event), totals, totals * rates, rates, probabilities, adjustment, decimals
    )


def class_text(model: Model, code: int) -> str:
    """Name a class so that it makes sense alone: a class such as 1 or "yes" takes the target's name."""
    label = str(model.classes_[code])
    target = model.targets[0].name
    other_is_no = len(model.classes_) == 2 and _MEANS_NO.fullmatch(str(model.classes_[1 - code]))
    if target and other_is_no and _MEANS_YES.fullmatch(label):
        return printable(target)
    if _MEANS_YES.fullmatch(label) or _MEANS_LITTLE.fullmatch(label):
        label = f"{target} = {label}" if target else f"class {label}" if label[-1].isdigit() else label
    return printable(label)


def is_smoothed(model: Model) -> bool:
    tree = model.tree
    learned = slice(None) if model.is_classifier else ~tree.is_decided
    return not np.allclose(tree.value[learned], tree.observed[learned], rtol=1e-12, atol=0)


def is_weighted(model: Model) -> bool:
    """Whether a tree's rows had weights, other than those of their classes."""
    if not model.counts_rows:
        return False
    tree = model.tree
    weights = model.training_statistics()[0]
    if tree.shares_missing:  # below the root, a shared row counts in part
        return not math.isclose(weights[0], tree.n_node_samples[0])
    return not np.allclose(weights, tree.n_node_samples, rtol=1e-9)
