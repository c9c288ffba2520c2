"""How probabilities become a class: the likeliest, the positive one above a threshold, or the cheapest."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers
from splitwood.data.categories import category_text
from splitwood.wording import listed, quoted

LARGEST_COST = 1e100
# Probabilities this close are equal, so that the order of a sum can't settle a tie, here or in an export.
TIE = 1e-12
_YES_AND_NO = [("1", "0"), ("1", "-1"), ("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n")]
_YES_AND_NO += [("positive", "negative"), ("pos", "neg")]


def first_best(shares: Floats) -> Integers:
    """Return the argmax along the last axis. Values within TIE are tied, and the first wins."""
    if shares.shape[-1] == 2:
        return (shares[..., 0] < shares[..., 1] - TIE).astype(np.intp)
    return (shares >= shares.max(axis=-1, keepdims=True) - TIE).argmax(axis=-1)


@dataclass(frozen=True, eq=False)
class Decision:
    """The rule that picks a class from its probabilities."""

    positive: int | None = None  # the positive class's index; always known for two
    threshold: float | None = None  # the least probability at which the positive class is predicted
    costs: Floats | None = None  # (n_classes, n_classes), with the actual classes as rows

    def choose(self, shares: Floats, decided: Floats | None = None) -> Integers:
        """Return each row's class index, from (n_rows, n_classes). A tie goes to the first.

        `decided` has the class that each row's leaf was told to predict, or NaN. That overrules the shares.
        """
        if self.threshold is not None and (event := self.positive) is not None:
            chosen = np.where(shares[:, event] >= self.threshold - TIE, event, 1 - event)
        else:
            chosen = first_best(shares if self.utilities is None else shares @ self.utilities)
        return chosen if decided is None else np.where(np.isnan(decided), chosen, decided).astype(np.intp)

    @property
    def utilities(self) -> Floats | None:
        """The costs, negated and scaled to at most 1, so that the best class is an argmax."""
        return None if self.costs is None else (0 - self.costs) / (np.abs(self.costs).max() or 1)

    def cost_by_prediction(self, actual: Integers) -> Floats:
        """Return the cost of each prediction, (n_rows, n_classes). An unseen class costs the maximum."""
        assert self.costs is not None
        count = len(self.costs)
        return np.r_[self.costs, np.full((1, count), self.costs.max())][np.minimum(actual, count)]


def make_decision(
    classes: Array, usual_event: int | None, positive: Any, threshold: Any, costs: Any
) -> Decision:
    """Check the user's settings and make a Decision. `usual_event` is the default positive class."""
    labels = classes.tolist()
    if threshold is not None and costs is not None:
        raise ValueError("Give a threshold or costs, not both: costs imply a threshold of their own.")
    if threshold is not None:
        if (
            isinstance(threshold, bool)
            or not isinstance(threshold, numbers.Real)
            or not 0 <= float(threshold) <= 1
        ):
            raise ValueError(f"The threshold is a probability from 0 to 1, not {threshold!r}.")
        if len(labels) != 2:
            raise ValueError(
                f"A threshold is for two classes, and there are {len(labels)}. Give costs instead."
            )
    return Decision(
        usual_event if positive is None else find_class(labels, positive, "The positive class"),
        None if threshold is None else float(threshold),
        None if costs is None else _cost_matrix(labels, costs),
    )


def usual_event(classes: Array, totals: Array) -> int | None:
    """Return the default positive class of two: the one that means yes, or else the rarer."""
    if len(classes) != 2:
        return None
    first, second = (str(category_text(label)).casefold() for label in classes.tolist())
    if (first, second) in _YES_AND_NO or (second, first) in _YES_AND_NO:
        return int((second, first) in _YES_AND_NO)
    return int(totals[1] <= totals[0])


def find_class(labels: list[Any], wanted: Any, called: str) -> int:
    """Return the index of a class, given by value or as it would be typed."""
    texts, text = [category_text(label) or "" for label in labels], category_text(wanted) or ""
    for matches in (
        [place for place, own in enumerate(texts) if own == text],
        [place for place, own in enumerate(texts) if _loosely(own) == _loosely(text)],
    ):
        if len(matches) == 1:
            return matches[0]
    raise ValueError(
        f"{called} is {quoted(wanted)}, but the classes are {listed([*map(quoted, labels)], 20)}."
    )


def _loosely(text: str) -> str:
    text = text.strip().casefold().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text, text)


def _cost_matrix(labels: list[Any], costs: Any) -> Floats:
    count = len(labels)
    if hasattr(costs, "columns") and hasattr(costs, "index"):  # a pandas frame, whose labels are the classes
        costs = costs.to_dict("index")
    if isinstance(costs, Mapping):
        matrix = 1 - np.eye(count)
        for actual, predicted, cost in _listed_costs(costs):
            row = find_class(labels, actual, "A class in the costs")
            columns = (
                np.arange(count) != row
                if predicted is None
                else find_class(labels, predicted, "A class in the costs")
            )
            matrix[row, columns] = _cost(cost)
    else:
        cells = np.asarray(costs, dtype=object)
        if cells.shape != (count, count):
            raise ValueError(
                f"costs must be a dict by class, or {count} rows (actual) of {count} (predicted), "
                f"not shape {cells.shape}."
            )
        matrix = np.array([[*map(_cost, row)] for row in cells])
    for label, least, right in zip(labels, matrix.min(axis=1), matrix.diagonal(), strict=True):
        if least < right:
            raise ValueError(
                f"In the costs, getting {quoted(label)} right costs more than getting it wrong. "
                "Rows are the actual classes, and a gain is a negative cost."
            )
    if (matrix == matrix.diagonal()[:, None]).all() and count > 1:
        raise ValueError("In the costs, no mistake costs more than the right answer.")
    return matrix


def _listed_costs(costs: Mapping[Any, Any]) -> list[tuple[Any, Any, Any]]:
    """List (actual, predicted, cost), with general costs first. None predicts any other class."""
    items = []
    for key, value in costs.items():
        if isinstance(value, Mapping):
            items += [(key, predicted, cost) for predicted, cost in value.items()]
        else:
            items.append((*key, value) if isinstance(key, tuple) and len(key) == 2 else (key, None, value))
    return sorted(items, key=lambda item: item[1] is not None)


def _cost(value: Any) -> float:
    if not isinstance(value, numbers.Real) or not abs(float(value)) <= LARGEST_COST:
        raise ValueError(f"A cost must be a finite number, not {value!r}.")
    return float(value)
