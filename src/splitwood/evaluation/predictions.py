"""Predictions as the command gives them: a table with a row for each input row."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product, starmap
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from splitwood.arrays import Floats, is_whole
from splitwood.data.cells import is_text
from splitwood.data.source import open_source
from splitwood.evaluation.decisions import DecisionOptions, make_decision_options
from splitwood.io.frames import read_frame
from splitwood.io.grid import Grid, joined, refuse
from splitwood.io.keywords import READING_KEYWORDS, as_list, make_read_options, refuse_unknown
from splitwood.io.lossless import passthrough_cells
from splitwood.io.model_tables import FeatureReader, interval_columns, reading_for
from splitwood.io.output_paths import check_table_output
from splitwood.io.read_options import ReadOptions
from splitwood.io.role_columns import role_columns
from splitwood.io.sources import TableSource
from splitwood.io.write_table import is_parquet_name, write_file
from splitwood.model.decision import find_class
from splitwood.model.exposure import exposure_for, offset_for
from splitwood.model.fitted import Model
from splitwood.model.selecting import check_coverage, model_of, require_leaves
from splitwood.notices import InputError, Notice, Notify, Option, ignore, warn_of
from splitwood.wording import counted, quoted, suggestion


def predict(
    model: Any,
    data: Any,
    output: Any = None,
    *,
    carry: Any = (),
    leaf: bool = False,
    reasons: int = 0,
    against: Any = None,
    exposure: str | None = None,
    offset: str | None = None,
    interval: float | None = None,
    **options: Any,
) -> Any:
    """Predict every row of a file or a frame, as `splitwood predict` does.

    The table is read by the model's schema, and large files in chunks. What you should know, such as unseen
    categories, is reported as a `splitwood.notices.NoticeWarning`.

    Parameters
    ----------
    model : Model or fitted estimator
        The model.
    data : str, path, frame, dict or list of dicts
        A table, as for `read_table`; or records or a dict of columns, which are read as by `model.predict`.
    output : str, path or None, default=None
        A CSV or Parquet file to write, a chunk at a time, so that the table needn't fit in memory.
    carry : str or list of str, default=()
        Columns to copy to the result, such as an id. A returned table types them as `read_table` does,
        but merges no spellings.
    leaf : bool, default=False
        Whether to add the leaf that each row reaches, for a single tree.
    reasons : int, default=0
        How many of each row's leading reasons to add.
    against : class label, default=None
        Give only the reasons that lower this class's probability, strongest first. A single tree's are
        conditions on the row's own path.
    exposure : str, default=None
        For a model that was fitted with one: the column to multiply its rates by. None gives the rates.
    offset : str, default=None
        For a model that was fitted with one: its column, if it isn't named as in training.
    interval : float, default=None
        A coverage, such as 0.9, for which to add the columns `lower` and `upper` to a regression's.
    **options : dict
        `positive`, `threshold` and `costs`, as for `fit`, and the options of `read_table` that say how the
        file is written.

    Returns
    -------
    table : pyarrow.Table or None
        A row for each of the table's, with its prediction and any probabilities. None if it is written.

    Examples
    --------
    >>> import splitwood as sw
    >>> model = sw.fit("examples/penguins.csv", "species").model
    >>> table = sw.predict(model, "examples/penguins.csv", carry="island")
    >>> table.select(["island", "prediction"]).to_pylist()[0]
    {'island': 'Torgersen', 'prediction': 'Adelie'}
    """
    refuse_unknown("predict", options, [*READING_KEYWORDS, *DecisionOptions._fields])
    if not is_whole(reasons) or reasons < 0:
        raise ValueError(f"reasons must be a whole number from 0, not {reasons!r}.")
    output = None if output is None else os.fsdecode(output)
    notices = list[Notice]()
    check_table_output(output, *[os.fsdecode(data)] if isinstance(data, str | os.PathLike) else [])
    reading = make_read_options(options, notices.append)
    carried = [*map(str, as_list(carry))]
    fitted = make_decision_options(options, reading).applied_to(model_of(model))
    wanted = Wanted(carried, leaf, reasons, against, exposure, offset, interval).checked_for(fitted)
    source = TableSource(data)
    if isinstance(data, Mapping | list | tuple):
        for name in READING_KEYWORDS:
            if options.get(name) is not None:
                raise InputError("conflicting_options", Option(name), " is for a file or a frame, not dicts.")
        chunks = _chunks_of_dicts(fitted, data, reading, wanted)
    else:
        chunks = _chunks_of_table(fitted, source, reading, wanted)
    predicted = _predict_chunks(chunks, wanted, reading.notify)
    result = _as_one_table(predicted) if output is None else None
    if output is not None:
        write_file(_as_tables(predicted, is_parquet_name(output) and not source.is_large), output)
    warn_of(notices)
    return result


class Wanted(NamedTuple):
    """The options of `predict` that say which columns to give."""

    carried: Sequence[str] = ()
    leaf: bool = False
    reasons: int = 0
    against: Any = None
    exposure: str | None = None
    offset: str | None = None
    interval: float | None = None

    def checked_for(self, model: Model) -> "Wanted":
        """Refuse what the model can't give before any table is read. `against` becomes a class's index."""
        for role, name in ("exposure", self.exposure), ("offset", self.offset):
            if not isinstance(name, str | None):
                fault = (
                    f" takes a column's name, not this {type(name).__name__}. For numbers, use model.predict."
                )
                raise InputError("bad_option", Option(role), fault)
        if self.interval is not None:
            check_coverage(model, self.interval)
        return self._replace(against=_class_against(model, self.reasons, self.against))


def predict_tables(
    model: Model, source: TableSource, reading: ReadOptions, wanted: Wanted, types_carried: bool = False
) -> Iterator[Any]:
    """Return an iterator with an Arrow table of predictions for each chunk of the source.

    Each starts with the `carried` columns of the input. `types_carried` turns their text into numbers where
    that loses nothing, unless the source is in chunks, which must all give a column the same type.
    """
    wanted = wanted.checked_for(model)
    predicted = _predict_chunks(_chunks_of_table(model, source, reading, wanted), wanted, reading.notify)
    return _as_tables(predicted, types_carried and not source.is_large)


def _class_against(model: Model, reasons: int, against: Any) -> int | None:
    """Return the index of the class that the reasons must count against, if there is one."""
    if against is None:
        return None
    if not reasons:
        fault = " chooses among reasons, so say how many to give, such as ", Option("reasons", 4)
        raise InputError("bad_option", Option("against"), fault, ".")
    if not model.is_classifier or len(model.targets) > 1:
        has = "has several targets" if len(model.targets) > 1 else "predicts a number"
        raise InputError(
            "bad_option", Option("against"), f" is for one target with classes. This model {has}."
        )
    return find_class(model.classes_.tolist(), against, "The class to give reasons against")


class _Chunk(NamedTuple):
    model: Model
    table: Any  # what it predicts
    carried: Grid
    reading: ReadOptions  # for typing the carried columns
    exposure: Floats | None
    offset: Floats | None


_Predicted = Iterator[tuple[_Chunk, dict[str, Any]]]


def _chunks_of_table(
    model: Model, source: TableSource, reading: ReadOptions, wanted: Wanted
) -> Iterator[_Chunk]:
    features = FeatureReader(model, False, None if wanted.interval is None else interval_columns(model))
    carried = wanted.carried
    roles = role_columns(model.targets[0], wanted.exposure, wanted.offset, has_totals=False)

    def read(grid: Grid, own: ReadOptions) -> _Chunk:
        names = [*dict.fromkeys(grid.require_all(carried, ("for ", Option("carry"))))]
        refuse(grid.faults_in(names))
        kept = replace(grid, names=names, columns=[*map(grid.tagged, names)])
        named, table = features.read(grid, own, roles.names)
        return _Chunk(
            named, table, kept, grid.with_missing_columns(own, model.schema.names), *roles.read(grid, own)
        )

    # A loop's variables would hold each chunk in memory while the next is read.
    return starmap(
        read, source.read_grids(replace(reading_for(model, reading, *carried), keeps_empty_rows=True))
    )


def _chunks_of_dicts(model: Model, dicts: Any, reading: ReadOptions, wanted: Wanted) -> Iterator[_Chunk]:
    source, carried, target = open_source(dicts), wanted.carried, model.targets[0]
    if (names := source.names) is None:
        raise TypeError("A list must hold dicts. For rows without column names, use model.predict.")
    if source.rows and (absent := [name for name in carried if name not in names]):
        fault = f"There is no key {quoted(absent[0])} for ", Option("carry")
        raise InputError("no_such_column", fault, f". {suggestion(absent[0], names)}")
    cells = {name: source.column(names.index(name)) if source.rows else pa.nulls(0) for name in carried}
    # An empty list has no keys to find the columns by.
    roles = role_columns(target, wanted.exposure, wanted.offset, has_totals=False)
    named = [column and (column.name if source.rows else 0) for column in roles]
    exposure = exposure_for(target, source, named[0], source.rows)
    offset = offset_for(target, source, named[1], source.rows)
    yield _Chunk(model, source, read_frame(pa.table(cells), reading), reading, exposure, offset)


def _predict_chunks(chunks: Iterator[_Chunk], wanted: Wanted, notify: Notify) -> _Predicted:
    leaf, reasons, against = wanted.leaf, wanted.reasons, wanted.against
    notify_once = notify
    unexplained = 0
    for chunk in chunks:
        model = chunk.model
        table = chunk.table
        if leaf:
            require_leaves(model)
        predictions = _classes(chunk) if model.is_classifier else _numbers(chunk, wanted.interval)
        predictions |= {"leaf": pa.array(model.apply(table))} if leaf else {}
        if against is not None:
            from splitwood.evaluation.reason_columns import adverse_columns
            from splitwood.explain.adverse import find_reasons_against

            found = find_reasons_against(model, table, reasons, against, chunk.offset)
            predictions |= adverse_columns(found, reasons, model.classes_[against], notify_once)
            unexplained += found.unexplained
        elif reasons:
            from splitwood.evaluation.reason_columns import leading_columns  # slow to import

            predictions |= leading_columns(model, table, reasons, notify_once, chunk.offset)
        if clash := predictions.keys() & chunk.carried.names:
            fault = " would clash with the output's own column of that name."
            raise InputError("bad_option", Option("carry", [min(clash)]), fault)
        chunk, table = chunk._replace(table=None), None  # which frees the features before the next are read
        yield chunk, predictions
        notify_once = ignore  # what the reasons are of is said only once
    if unexplained:
        label = quoted(model.classes_[against])
        text = f"There is no reason for {counted(unexplained, 'row')} that didn't get {label}"
        notify(Notice("no_reason", f"{text}: no change to a column was found that makes it likelier."))


def _as_tables(predicted: _Predicted, types_carried: bool) -> Iterator[Any]:
    """Yield the tables to write to a file, in which the carried cells read as they did in the input."""
    for chunk, predictions in predicted:
        grid = chunk.carried
        columns = {
            name: _typed_if_lossless(grid[name]) if types_carried else grid[name] for name in grid.names
        }
        yield pa.table(columns | predictions)


def _as_one_table(predicted: _Predicted) -> Any:
    """Return all the predictions. The carried columns are typed once, so that no chunk decides for itself."""
    grids = []
    tables = []
    for chunk, predictions in predicted:
        grids.append(chunk.carried)
        tables.append(pa.table(predictions))
    table = pa.concat_tables(tables, promote_options="permissive")
    grid = joined(grids[0].origin, grids) if grids[0].names else grids[0]
    for place, name in enumerate(grid.names):
        table = table.add_column(place, name, passthrough_cells(grid, name, chunk.reading))
    return table


def _numbers(chunk: _Chunk, coverage: float | None) -> dict[str, Any]:
    model, suffixes = chunk.model, chunk.model.number_suffixes
    roles: dict[str, Any] = {"offset": chunk.offset, "exposure": chunk.exposure}
    values = model.predict(chunk.table, **roles).reshape(-1, len(suffixes))
    columns = {f"prediction{suffix}": pa.array(values[:, at]) for at, suffix in enumerate(suffixes)}
    if coverage is not None:
        bounds = model.predict_interval(chunk.table, coverage, **roles).reshape(-1, len(model.targets), 2)
        for output, (side, end) in product(range(len(model.targets)), enumerate(("lower", "upper"))):
            columns[f"{end}{model.suffix(output)}"] = pa.array(bounds[:, output, side])
    return columns


def _classes(chunk: _Chunk) -> dict[str, Any]:
    model = chunk.model
    all_values = model.predict_values(chunk.table, offset=chunk.offset)
    chosen = model.classes_for(chunk.table, all_values)
    columns = {}
    for output, target in enumerate(model.targets):
        suffix = model.suffix(output)
        values = all_values[:, output]
        assert target.classes is not None
        labels = target.classes.tolist()
        columns[f"prediction{suffix}"] = pa.array(labels).take(chosen[:, output])
        for code, label in enumerate(labels):
            columns[f"probability{suffix}_{label}"] = pa.array(values[:, code])
    if scale := model.points_scale:
        columns["points"] = pa.array(scale.of_scores(model.decision_function(chunk.table)).astype(int))
    return columns


def _typed_if_lossless(cells: Any) -> Any:
    """Return text as numbers if they spell the same. An id such as 17 does, but 007 stays text."""
    for number in (pa.int64(), pa.float64()) if is_text(cells) else ():
        try:
            numbers = cells.cast(number)
        except pa.ArrowInvalid:
            continue
        if pc.all(pc.equal(numbers.cast(cells.type), cells)).as_py():
            return numbers
    return cells
