"""The options that say how probabilities become a class: positive, threshold and costs."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from splitwood.io.cost_table import read_cost_table
from splitwood.io.read_options import ReadOptions
from splitwood.model.fitted import Model
from splitwood.model.selecting import with_decision


class DecisionOptions(NamedTuple):
    positive: Any = None
    threshold: float | None = None
    costs: Any = None

    @property
    def is_given(self) -> bool:
        return any(value is not None for value in self)

    def applied_to(self, model: Model) -> Model:
        return with_decision(model, **self._asdict()) if self.is_given else model


def make_decision_options(options: Mapping[str, Any], reading: ReadOptions) -> DecisionOptions:
    """Pick these options out of a call's keywords. The costs may be the path of a table."""
    given = DecisionOptions(*map(options.get, DecisionOptions._fields))
    if isinstance(given.costs, str | os.PathLike):
        return given._replace(costs=read_cost_table(os.fsdecode(given.costs), reading))
    return given
