"""How the library that a model was imported from reads a table, where that differs from our own way."""

from dataclasses import replace

import numpy as np

from splitwood.data.source import Cells, Source, as_floats

LIGHTGBM, XGBOOST, SKLEARN = "LightGBM", "XGBoost", "scikit-learn"


def as_read_by(origin: str | None, source: Source, columns_read: int) -> Source:
    """Return the table with the values that the library would see."""
    if origin == XGBOOST and (stored := source.stored):
        source.check_size(columns_read)

        def with_unstored_missing(at: int) -> Cells:
            values = as_floats((own := stored(at)).values)
            cells = np.full(source.rows, np.nan, values.dtype)
            cells[own.rows] = values
            return cells

        return Source(source.rows, source.width, with_unstored_missing)
    if origin == LIGHTGBM and source.labels is None and not (source.stored or source.numbers):

        def with_rounded_integers(at: int) -> Cells:
            cells = source.column(at)
            is_integer = isinstance(cells, np.ndarray) and cells.dtype.kind in "iu"
            return cells.astype(np.float32).astype(float) if is_integer else cells

        return replace(source, column=with_rounded_integers)
    return source


def as_named_by(origin: str | None, name: str) -> str:
    """Return a column's name as the library's model has it."""
    return name.replace(" ", "_") if origin == LIGHTGBM else name
