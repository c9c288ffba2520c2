"""--positive, --threshold, --cost and --costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from splitwood.data.categories import category_text
from splitwood.data.cells import read_numbers
from splitwood.io.formats import read_grid
from splitwood.io.inference import Declared, infer_columns
from splitwood.io.read_options import ReadOptions
from splitwood.model.fitted import Model, with_decision
from splitwood.wording import quoted


@dataclass(frozen=True)
class Deciding:
    positive: str | None = None
    threshold: float | None = None
    costs: dict[Any, float] | None = None

    @property
    def is_given(self) -> bool:
        return self != Deciding()

    def applied_to(self, model: Model) -> Model:
        if not self.is_given:
            return model
        return with_decision(model, positive=self.positive, threshold=self.threshold, costs=self.costs)


def read_deciding(
    positive: str | None, threshold: str | None, costs: Sequence[str], table: str | None, reading: ReadOptions
) -> Deciding:
    listed = (_read_table(table, reading) if table else {}) | dict(map(_read_cost, costs))
    if threshold is None:
        return Deciding(positive, None, listed or None)
    share = _number(
        threshold.strip().removesuffix("%"), f"--threshold takes a probability, not {quoted(threshold)}."
    )
    return Deciding(positive, share / 100 if "%" in threshold else share, listed or None)


def _number(text: str, fault: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(fault) from None


def _read_cost(text: str) -> tuple[Any, float]:
    classes, equals, cost = text.rpartition("=")
    fault = f"--cost takes ACTUAL=COST or ACTUAL:PREDICTED=COST, such as yes=20, not {quoted(text)}."
    if not equals or classes.count(":") > 1:
        raise ValueError(fault)
    return tuple(classes.split(":")) if ":" in classes else classes, _number(cost, fault)


def _read_table(path: str, reading: ReadOptions) -> dict[Any, float]:
    """A row for each actual class, and a column for each predicted one."""
    reading = ReadOptions(usual_encoding=reading.encoding, decimal=reading.decimal, header_rows=1)
    grid = read_grid(path, reading)
    first, *predicted = grid.names
    actual = [(category_text(label) or "").strip() for label in grid[first].to_pylist()]
    layout = (
        "It needs a row for each actual class, named in its first column, "
        "and a column for each predicted one."
    )
    if len(actual) != len(predicted) or len(set(actual)) < len(actual) or len(actual) < 2:
        raise ValueError(f"The cost table {grid.origin} isn't square, or names a class twice. {layout}")
    costs = {}
    for name, typed in infer_columns(grid, predicted, reading, Declared(numeric=predicted)).items():
        for label, cost in zip(actual, read_numbers(typed.cells, typed.column).tolist(), strict=True):
            if np.isnan(cost) and label.casefold() != name.casefold():
                raise ValueError(f"The cost table has no cost of taking {quoted(label)} for {quoted(name)}.")
            costs[label, name] = 0.0 if np.isnan(cost) else cost
    return costs
