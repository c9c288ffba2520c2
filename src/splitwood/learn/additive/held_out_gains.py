"""Measures what each of some boosted terms adds on held-out rows."""

from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.learn.additive.bags import BAGS, Bags
from splitwood.learn.additive.binned_terms import TermTable
from splitwood.learn.additive.rounds import BoostedTerms

_MOST_MEASURED = 10
_LARGE = 1.0  # a term's root mean square in log odds or log rate, past which the expansion can mislead


class HeldOutGains(NamedTuple):
    by_term: Floats  # twice the rise in the loss if the term were left out
    chance: float  # what one parameter of pure noise gains in training


def held_out_gains(bags: Bags, boosted: BoostedTerms) -> HeldOutGains:
    """Measure the terms, which must be in the bags' scores, by a quadratic expansion of the loss.

    Where classes all but separate the hessians vanish, so the largest terms are really left out instead.
    """
    table, values = boosted.table, boosted.values
    bags.evaluate(on_held_out=True)
    gradients, hessians = np.split(table.histograms(bags.derivatives), 2)
    hessians *= boosted.hessian_scale
    gains = table.by_term(values * (2 * gradients + hessians * values)).sum(axis=(0, 2))
    chance = bags.chance_gain(table.total(hessians).sum()) * BAGS / bags.folds
    if bags.objective.link in ("logistic", "softmax", "exp"):
        rows = table.plain_histograms(np.ones(len(bags.data.targets))).T
        squares = table.by_term(rows * values * values).mean(axis=2).max(axis=0) / len(bags.data.targets)
        largest = np.argsort(-squares, kind="stable")[:_MOST_MEASURED]
        for at in largest[squares[largest] > _LARGE**2]:
            gains[at] = max(gains[at], 2 * _rise_without(bags, boosted, at))
    return HeldOutGains(gains, chance)


def _rise_without(bags: Bags, boosted: BoostedTerms, at: int) -> float:
    alone = TermTable([boosted.table.terms[at]], bags.data.threads)
    values = np.ascontiguousarray(boosted.values[:, boosted.table.spans[at]])
    alone.add(-values, bags.scores)
    loss = bags.evaluate()
    alone.add(values, bags.scores)
    return np.inf if loss is None else loss - boosted.losses[-1]  # a loss that can't tell keeps the term
