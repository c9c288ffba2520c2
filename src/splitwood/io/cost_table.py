"""Reads a file of misclassification costs."""

from typing import Any

import numpy as np

from splitwood.data.categories import category_text
from splitwood.data.cells import read_numbers
from splitwood.io.formats import read_grid
from splitwood.io.inference import Declared, infer_columns
from splitwood.io.read_options import ReadOptions
from splitwood.wording import quoted


def read_cost_table(path: str, reading: ReadOptions) -> dict[Any, float]:
    """Return the costs by (actual, predicted), from a file with a row for each actual class."""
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
