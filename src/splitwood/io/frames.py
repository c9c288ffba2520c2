"""Takes a pandas, Polars or Arrow frame as a grid, so that it is typed and screened like a Parquet file."""

from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.data.cells import is_text
from splitwood.data.lazy import is_lazy
from splitwood.data.source import Cells, open_source, refuse_series
from splitwood.io.formats import refuse_header_options, refuse_sheet
from splitwood.io.grid import Grid, check_width
from splitwood.io.read_options import ReadOptions

_ORIGIN = "The frame"


def read_frame(frame: Any, reading: ReadOptions) -> Grid:
    """Return a copy of the frame's cells. Its names stay as they are, so that its model can predict it."""
    refuse_series(frame)
    if is_lazy(frame):
        raise TypeError("This takes no Dask table. Give the path of its files, or fit an estimator to it.")
    is_frame = hasattr(frame, "columns") or getattr(getattr(frame, "dtype", None), "names", None)
    if not is_frame or (names := (source := open_source(frame)).names) is None:
        raise TypeError(
            f"The table must be a path, or a pandas, Polars or Arrow frame, not {type(frame).__name__}."
        )
    refuse_sheet(_ORIGIN, reading)
    refuse_header_options(_ORIGIN, reading)
    check_width(_ORIGIN, source.width)
    columns = [_copied(source.column(at)) for at in range(source.width)]
    unnamed = frozenset(name for name in names if not name.strip())
    return Grid(_ORIGIN, names, columns, np.arange(source.rows), "frame", unnamed)


def _copied(cells: Cells) -> Any:
    """Return an Arrow array that no later edit of the frame can change.

    pandas and NumPy lend Arrow their numbers, dates and category codes without copying, but never text.
    """
    cells = pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells
    return cells if is_text(cells) else pa.concat_arrays([cells])
