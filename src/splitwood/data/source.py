"""Opens arrays, sparse matrices, records and every kind of frame as one thing: named columns of cells."""

import datetime
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array
from splitwood.data.categories import category_text
from splitwood.data.dicts import column_array, count_rows, holds_columns, record_keys, record_values
from splitwood.data.lazy import is_lazy
from splitwood.data.periods import PERIOD, arrow_interval_durations, period_starts
from splitwood.data.sparse import Encoded, SparseColumn, columns_of
from splitwood.wording import quoted

# Plain numbers and booleans stay NumPy views, uncopied. Everything else is an Arrow array.
Cells: TypeAlias = Any

MOST_SPARSE_CELLS = 500_000_000
# It marks an Arrow column whose numbers are known to be percentages, however small they are.
PERCENT_METADATA = {b"unit": b"%"}
# Beside numbers of another type, Arrow would truncate these or change their sign.
_AS_PYTHON: dict[type, type] = {
    np.float16: float,
    np.longdouble: float,
    np.uint64: int,
    np.ulonglong: int,
    np.bool_: bool,
}


@dataclass(frozen=True)
class Source:
    """A table whose columns are converted only when they are asked for."""

    rows: int
    width: int
    column: Callable[[int], Cells]
    labels: Sequence[Any] | None = None  # a frame's column names, as the user gave them
    all_text: bool = False  # a NumPy string array, which can't say which of its columns hold numbers
    stored: Callable[[int], SparseColumn] | None = None  # a sparse matrix's columns, without their zeros
    # All the columns at once as floats, sparse if the table is, for a matrix that can hold only numbers.
    numbers: Callable[[], list[Encoded]] | None = None
    from_records: bool = False  # dicts, whose keys come in no set order
    is_percent: Callable[[int], bool] = lambda at: False  # whether a column has PERCENT_METADATA

    @property
    def names(self) -> list[str] | None:
        return None if self.labels is None else [str(label) for label in self.labels]

    def check_size(self, columns_read: int) -> None:
        """Refuse to make too many of a sparse matrix's columns dense."""
        if self.stored:
            check_dense_size(self.rows, columns_read)


def check_dense_size(rows: int, columns: int) -> None:
    """Refuse to make a huge sparse table dense."""
    if rows * columns > MOST_SPARSE_CELLS:
        raise ValueError(
            f"This makes a sparse table dense, and {rows:,} x {columns:,} is past the limit of "
            f"{MOST_SPARSE_CELLS:,} cells. With its default settings, every method keeps numbers sparse. "
            "If it is one-hot encoded, pass the original columns instead."
        )


def open_source(table: Any) -> Source:
    """Open any table that `fit` or `predict` accepts."""
    if isinstance(table, Source):
        return table
    if isinstance(table, np.ndarray):
        return _open_array(table)
    if is_sparse_matrix(table):  # first, since SciPy's DOK matrices are dicts too
        return _open_sparse(table)
    if isinstance(table, Mapping):
        return _open_columns(table) if holds_columns(table) else _open_records([table])
    if isinstance(table, list | tuple) and (not table or isinstance(table[0], Mapping)):
        return _open_records(table)
    if is_lazy(table):
        raise ValueError(
            "X is a Dask table, and this needs all the rows in one place. Pass a few of them, as with "
            "X.head(), or if they fit in memory X.compute()."
        )
    if isinstance(table, pa.RecordBatch):
        table = pa.Table.from_batches([table])
    if isinstance(table, pa.Table):
        source = _open_frame(table.column_names, len(table), lambda at: cells_of(table.column(at)))
        return replace(source, is_percent=lambda at: table.field(at).metadata == PERCENT_METADATA)
    import narwhals.stable.v2 as narwhals  # only now, since the command never needs it

    if narwhals.dependencies.is_pandas_dataframe(table):
        return _open_pandas(table)
    refuse_series(table)
    frame = narwhals.from_native(table, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    if isinstance(frame, narwhals.DataFrame):
        names = frame.columns
        return _open_frame(names, len(frame), lambda at: _series_cells(frame.get_column(names[at])))
    return _open_array(as_array(table))


def is_sparse_matrix(table: Any) -> bool:
    """Return whether it is one of SciPy's, without importing that."""
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and scipy_sparse.issparse(table)


def refuse_series(table: Any) -> None:
    """Refuse a pandas Series, which could be either a row or a column."""
    import narwhals.stable.v2 as narwhals

    if narwhals.dependencies.is_pandas_series(table):
        raise ValueError(
            "A pandas Series isn't a table. Reshape your data with .to_dict() if it is one row, "
            "or .to_frame() if it is one column."
        )


def _series_cells(series: Any) -> Cells:
    import narwhals.stable.v2 as narwhals

    if series.dtype not in (narwhals.Int128, narwhals.UInt128):
        return cells_of(series.to_arrow())
    digits = cells_of(series.cast(narwhals.String).to_arrow())  # Arrow has no such integers
    for number in pa.int64(), pa.decimal256(39):
        with suppress(pa.ArrowInvalid):
            return digits.cast(number)


def as_array(values: Any) -> Array:
    """Convert as `np.asarray` does, except that numbers listed beside text stay numbers.

    A masked or null value becomes None or NaN, rather than whatever lies under it.
    """
    if isinstance(values, np.ma.MaskedArray):
        return _unmasked(values)
    if isinstance(values, pa.Table | pa.RecordBatch) and any(
        column.null_count or pa.types.is_dictionary(column.type) for column in values.columns
    ):
        return np.column_stack([as_array(column).astype(object) for column in values.columns])
    if isinstance(values, pa.Array | pa.ChunkedArray) and pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if isinstance(values, list | tuple) and _holds_masks(values):
        return np.array([as_array(one).tolist() if np.ma.isMA(one) else one for one in values], dtype=object)
    array = np.asarray(values)
    if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)
    return array


def _holds_masks(items: Any) -> bool:
    return any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, items)))


def _unmasked(values: Any) -> Array:
    if not np.ma.is_masked(values):
        return np.asarray(values)
    missing = {"f": np.nan, "M": "NaT", "m": "NaT"}.get(values.dtype.kind)
    return np.where(values.mask, np.array(missing, values.dtype if missing else object), values.data)


def _check_two_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but its shape is {shape}. Reshape your data with "
            "array.reshape(-1, 1) if it is one column, or array.reshape(1, -1) if it is one row."
        )


def _check_distinct(labels: list[Any]) -> None:
    if len(set(map(str, labels))) < len(labels):
        ((name, _),) = Counter(map(str, labels)).most_common(1)
        raise ValueError(f"More than one column is named {quoted(name)}. Rename or drop one.")


def _open_frame(labels: list[Any], rows: int, column: Callable[[int], Cells]) -> Source:
    _check_distinct(labels)
    return Source(rows, len(labels), column, labels)


def _open_records(records: Sequence[Any]) -> Source:
    keys = record_keys(records)
    _check_distinct(keys)

    def column(at: int) -> Cells:
        return cells_of(record_values(records, keys[at]) if records else np.empty(0))

    return Source(len(records), len(keys), column, keys, from_records=True)


def _open_columns(table: Mapping[Any, Any]) -> Source:
    keys = list(table)

    def column(at: int) -> Cells:
        values = table[keys[at]]
        if getattr(values, "ndim", 1) > 1:
            raise ValueError(f"Column {quoted(keys[at])} must have one dimension, not shape {values.shape}.")
        if isinstance(values, np.ndarray | pa.Array | pa.ChunkedArray) or hasattr(values, "iloc"):
            return cells_of(values)
        import narwhals.stable.v2 as narwhals

        if narwhals.dependencies.is_into_series(values):
            return _series_cells(narwhals.from_native(values, series_only=True))
        return cells_of(column_array(values, keys[at]))

    return _open_frame(keys, count_rows(table), column)


def _open_pandas(table: Any) -> Source:
    labels = list(table.columns)

    def column(at: int) -> Cells:
        # A name is twice as quick as a position, but other labels can be taken for a mask or a slice.
        return cells_of(table[labels[at]] if isinstance(labels[at], str) else table.iloc[:, at])

    return _open_frame(labels, len(table), column)


def _open_array(array: Array) -> Source:
    if array.dtype.names and array.ndim == 1:
        fields = list(array.dtype.names)
        return _open_frame(fields, len(array), lambda at: cells_of(array[fields[at]]))
    _check_two_dimensions(array.shape)
    table = array if np.ma.isMaskedArray(array) else np.asarray(array)
    rows, width = table.shape
    is_encoded = type(table) is np.ndarray and table.dtype in (np.float32, np.float64)
    return Source(
        rows,
        width,
        lambda at: cells_of(table[:, at]),
        all_text=table.dtype.kind in "UST",
        numbers=(lambda: [*table.T]) if is_encoded else None,
    )


def _open_sparse(matrix: Any) -> Source:
    _check_two_dimensions(matrix.shape)
    by_column = matrix.tocsc(copy=True)
    by_column.sum_duplicates()

    rows, width = matrix.shape
    row_numbers, values = by_column.indices.astype(np.int32, copy=False), cells_of(by_column.data)

    def stored(at: int) -> SparseColumn:
        return SparseColumn(row_numbers, values, rows, *by_column.indptr[at : at + 2].tolist())

    def numbers() -> list[Encoded]:
        return columns_of(by_column.indptr, row_numbers, as_floats(values), rows)

    return Source(rows, width, lambda at: stored(at).dense(), stored=stored, numbers=numbers)


def as_floats(values: Array) -> Array:
    """Return numbers as float32 if that holds their type exactly, and else as float64."""
    return values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64, copy=False)


def cells_of(values: Any) -> Cells:
    """Convert one column of NumPy, pandas or Arrow values to cells."""
    if isinstance(values, np.ndarray):
        return _numpy_cells(values)
    if isinstance(values, pa.ChunkedArray):
        if pa.types.is_dictionary(values.type) and any(one.dictionary.null_count for one in values.chunks):
            values = pa.chunked_array(map(_with_nulls_as_indices, values.chunks))
        if pa.types.is_string(values.type):
            values = values.cast(pa.large_string())  # a plain string array ends at 2 GB
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if not isinstance(values, pa.Array):
        return _pandas_cells(values)
    if pa.types.is_interval(values.type):
        return arrow_interval_durations(values)
    if getattr(values.type, "extension_name", None) == PERIOD:
        return period_starts(values.storage, values.type.__arrow_ext_serialize__())
    if isinstance(values.type, pa.BaseExtensionType):  # such as UUIDs, which no kernel takes
        return _numpy_cells(np.array([category_text(value) for value in values.to_pylist()], dtype=object))
    return values.cast(pa.large_string()) if values.type == pa.string_view() else values


def _with_nulls_as_indices(cells: Any) -> Any:
    """Move a dictionary's null to its indices, since Arrow can't join dictionaries that list one."""
    is_known = cells.dictionary.is_valid().to_numpy(zero_copy_only=False)
    places = pa.array(is_known.cumsum() - 1, mask=~is_known).take(cells.indices).cast(cells.indices.type)
    return pa.DictionaryArray.from_arrays(places, cells.dictionary.drop_null(), ordered=cells.type.ordered)


def _numpy_cells(values: Array) -> Cells:
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if isinstance(values, np.ma.MaskedArray):
        values = _unmasked(values)
    if values.dtype.kind in "biuf":
        return values
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] in ("Y", "M", "W", "D", "h", "m"):
        values = values.astype(f"{values.dtype.kind}8[s]")
    elif values.dtype.kind not in "Mm":
        values = values.astype(object, copy=False)
    try:
        cells = pa.array(values, from_pandas=True)
        if values.dtype == object and pa.types.is_temporal(cells.type) and _mixes_dates(values):
            return as_text(values)
        if values.dtype == object and _mixes_numpy_numbers(values, cells.type):
            return _numpy_cells(
                np.array(
                    [_AS_PYTHON[type(one)](one) if type(one) in _AS_PYTHON else one for one in values], object
                )
            )
        return cells_of(cells)
    except (pa.ArrowException, TypeError, OverflowError):  # cells of several types
        if _holds_masks(values):
            return _numpy_cells(np.where([one is np.ma.masked for one in values], np.array(None), values))
        return as_text(values)


def as_text(values: Iterable[Any]) -> Cells:
    """Return each value as a category would spell it."""
    return pa.array([category_text(value) for value in values], pa.large_string())


def _mixes_numpy_numbers(values: Array, found: Any) -> bool:
    """Return whether Arrow may have misread some of NumPy's scalars, to give the values one type."""
    if not pa.types.is_integer(found) and not pa.types.is_floating(found):
        return False
    types = set(map(type, values)) - {type(None)}
    return len(types) > 1 and not types.isdisjoint(_AS_PYTHON)


def _mixes_dates(values: Array) -> bool:
    """Return whether Arrow would drop some values' time of day or zone, to give all the first one's type."""
    if not any(issubclass(kind, datetime.datetime) for kind in set(map(type, values))):
        return False
    dates = (one for one in values if isinstance(one, datetime.date) and one == one)
    return len({(isinstance(one, datetime.datetime), not getattr(one, "tzinfo", None)) for one in dates}) > 1


def _pandas_cells(series: Any) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):  # first, since NumPy is slow to name a type
        return _numpy_cells(series.to_numpy())
    if dtype.name == "category":
        codes = series.cat.codes.to_numpy()
        categories = pa.array(_pandas_cells(dtype.categories.to_series()))
        return pa.DictionaryArray.from_arrays(codes, categories, mask=codes < 0, ordered=bool(dtype.ordered))
    if dtype.name.startswith("period"):
        return _pandas_cells(series.dt.to_timestamp())
    if dtype.name.startswith(("interval", "Sparse")):
        return _numpy_cells(series.to_numpy())
    return cells_of(pa.array(series))
