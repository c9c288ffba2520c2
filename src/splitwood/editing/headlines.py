"""The few scores to watch while editing, and how they and their changes are spelled."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from splitwood.evaluation.number_scores import main_loss
from splitwood.explain.layout import number_decimals, number_text, percent_decimals
from splitwood.wording import printable

_HIGHER, _LOWER, _NEITHER = 1, -1, 0
_NO_CHANGE = "no change"


class Headline(NamedTuple):
    """One score. Its value is None if the rows don't define it."""

    name: str
    value: float | None
    better: int  # the sign of an improvement
    decimals: int | None  # None for a number that needs an exponent
    is_percentage: bool = False

    @property
    def text(self) -> str:
        return "" if self.value is None else self._spelled(self.value, "%")

    def change_text(self, before: "Headline | None") -> str:
        """Spell the change since an earlier step, as precisely as the score itself."""
        if before is None or self.value is None or before.value is None:
            return ""
        size = self._spelled(abs(self.value - before.value), " points")
        return _NO_CHANGE if size == self._spelled(0, " points") else "+−"[self.value < before.value] + size

    def improves_on(self, before: "Headline | None") -> bool | None:
        """Return whether it is better or worse than before, or None if it is neither."""
        if not self.better or self.change_text(before) in ("", _NO_CHANGE):
            return None
        return self.change_text(before).startswith("+") == (self.better == _HIGHER)

    def _spelled(self, value: float, unit: str) -> str:
        if self.is_percentage:
            return number_text(100 * value, self.decimals) + unit
        # Adding 0 turns the -0.0 of a tiny negative number into 0.0.
        return number_text(value if self.decimals is None else round(value, self.decimals) + 0, self.decimals)


def headlines(scores: Mapping[str, Any]) -> list[Headline]:
    """Return the scores to watch, the main one first."""
    if "accuracy" not in scores:
        loss = main_loss(scores)
        found = [_amount(loss.name, loss.model)]
        return found if "deviance" in scores else [*found, Headline("R²", scores["r2"], _HIGHER, 3)]
    found = [_amount("Cost", scores["cost"]["mean"])] if "cost" in scores else []
    accuracy = Headline("Accuracy", scores["accuracy"], _HIGHER, 1, True)
    if not (event := scores.get("event")):
        return [*found, accuracy, Headline("Log loss", scores["log_loss"], _LOWER, 3)]
    return [*found, Headline("ROC AUC", event["roc_auc"], _HIGHER, 3), accuracy, *_decision_headlines(scores)]


def _amount(name: str, value: float) -> Headline:
    # The second number keeps a whole score from losing its decimals.
    return Headline(name, value, _LOWER, number_decimals(np.array([1, 1.1]) * value) if value else 0)


def _decision_headlines(scores: Mapping[str, Any]) -> list[Headline]:
    """Return the share of the rows that get the event's class, and the event's rate among the others.

    To a lender those are the share declined and the bad rate of the accepted.
    """
    matrix, label = np.array(scores["confusion_matrix"]), scores["event"]["class"]
    event = [one["class"] for one in scores["classes"]].index(label)
    passed = np.delete(matrix, event, axis=1)
    rate = float(passed[event].sum() / passed.sum()) if passed.any() else None
    decimals = max(percent_decimals([scores["event"]["rate"]]), 1)
    return [
        Headline(
            f"Predicted {printable(str(label))}",
            float(1 - passed.sum() / matrix.sum()),
            _NEITHER,
            decimals,
            True,
        ),
        Headline("Its rate in the rest", rate, _NEITHER, decimals, True),
    ]
