"""Takes a pandas, Polars or Arrow frame as a grid, so that it is typed and screened like a Parquet file."""

from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.data.lazy import is_lazy
from splitwood.data.source import open_source
from splitwood.io.formats import refuse_header_options, refuse_sheet
from splitwood.io.grid import Grid, check_width
from splitwood.io.read_options import ReadOptions

_ORIGIN = "The frame"


def read_frame(frame: Any, reading: ReadOptions) -> Grid:
    """Return the frame's cells. Its names stay exactly as they are, so that its model can predict it."""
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
    columns = [
        pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells
        for cells in map(source.column, range(source.width))
    ]
    unnamed = frozenset(name for name in names if not name.strip())
    return Grid(_ORIGIN, names, columns, np.arange(source.rows), "frame", unnamed)
