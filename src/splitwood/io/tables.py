"""`read_table`: from a file or a frame to a typed Arrow table."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from splitwood.data.cells import read_categories
from splitwood.data.targets import Target, target_column
from splitwood.io.apply_schema import apply_schema, as_table
from splitwood.io.grid import Grid, refuse
from splitwood.io.inference import Declared, infer_columns
from splitwood.io.keywords import READING_KEYWORDS, as_list, make_read_options, refuse_unknown
from splitwood.io.lossless import exact_cells
from splitwood.io.model_tables import FeatureReader, interval_columns, reading_for, target_cells
from splitwood.io.read_options import ReadOptions
from splitwood.io.role_columns import role_columns
from splitwood.io.sources import TableSource
from splitwood.model.fitted import Model
from splitwood.model.selecting import model_of
from splitwood.notices import InputError, Notice, Option, ignore, warn_of

_TYPE_KEYWORDS = ("categorical", "numeric", "keep_case")


def read_table(source: Any, like: Any = None, **options: Any) -> Any:
    """Read a table, and type its columns as `fit` and the command do.

    No column is set aside. Each decision that you should know of, such as a skipped title or merged
    spellings, is reported as a `splitwood.notices.NoticeWarning`.

    Parameters
    ----------
    source : str, path or frame
        A CSV, TSV, Parquet, workbook, JSON Lines or ARFF file; a folder or a pattern of such files; or a
        pandas, Polars or Arrow frame.
    like : Model or fitted estimator, default=None
        Read by this model's schema instead of inferring types, so that it can predict the result. The table
        needs the columns that the model tests. Its other features, its target, and its weight, exposure and
        offset are typed if present, and any other column stays as the file has it.
    **options : dict
        Each of these is None by default.

        - `drop`: a column or a list of columns to leave out.
        - `categorical`, `numeric`, `keep_case`: columns to take as categories, to take as numbers even if
          written like 007, or whose categories differ by letter case. Not with `like`.
        - `target`: with `like`, the column of true values, if the model knows it by another name or none.
        - `missing_values`: values that mean missing, as a dict by column. A list, or the key "*", is for
          every column that is read; but with `like`, and in `fit` and `compare`, only for the predictors.
        - `missing_words`: words that mean missing among any numbers or dates, but not among text.
        - `sheet`: a workbook's sheet, by name or by number from 1.
        - `encoding`, `separator`: those of a text file, if they aren't detected.
        - `quoting`: "none", "strict" or "backslash".
        - `names`: the columns of a file with no header. `header_rows`: how many rows the header takes.
        - `decimal`: "." or ",". `date_order`: "dmy", "mdy" or "ymd". `clock`: "h:mm" or "m:ss".
        - `first_year`: the earliest year that two digits can mean.
        - `percent`: "fraction" if 20% without its sign is 0.2, or "points" if it is 20.

    Returns
    -------
    table : pyarrow.Table
        Numbers in text become floats, dates timestamps, and other text dictionary arrays. A missing value is
        null. Whole numbers too long for a float become 64-bit integers, or stay text if they don't fit those.

    Examples
    --------
    >>> import splitwood as sw
    >>> table = sw.read_table("examples/penguins.csv", drop="year")
    >>> table.shape
    (344, 7)
    >>> table["body_mass_g"][:4].to_pylist()
    [3750.0, 3800.0, 3250.0, None]
    """
    refuse_unknown("read_table", options, [*READING_KEYWORDS, *_TYPE_KEYWORDS, "drop", "target"])
    named = {name: [*map(str, as_list(options.get(name)))] for name in (*_TYPE_KEYWORDS, "drop", "target")}
    for name in ("target",) if like is None else _TYPE_KEYWORDS:
        if named[name]:
            relation = " needs " if like is None else " can't go with "
            raise InputError("conflicting_options", Option(name), relation, Option("like"), ".")
    model, notices = None if like is None else model_of(like), list[Notice]()
    expected = [name for names in named.values() for name in names]
    reading = replace(make_read_options(options, notices.append), expected=expected)
    if model is not None:
        expected += [target.name for target in model.targets if target.name]
        reading = replace(reading_for(model, reading, *expected), keeps_empty_rows=True)
    grid = TableSource(source).read(reading)
    found = {role: grid.require_all(names, ("for ", Option(role))) for role, names in named.items()}
    if model is None:
        cells = _inferred(grid, reading, found)
    else:
        cells = _by_schema(grid, reading, model, found["drop"], found["target"])
    warn_of(notices)
    return as_table(cells, grid.rows, () if model is None else model.schema.given)


def _inferred(grid: Grid, reading: ReadOptions, found: dict[str, list[str]]) -> dict[str, Any]:
    names = [name for name in grid.names if name not in found["drop"]]
    declared = Declared(found["categorical"], found["numeric"], found["keep_case"])
    typed = infer_columns(grid, names, grid.with_missing_columns(reading, names), declared)
    cells = {name: exact_cells(one.cells, grid, name, reading.notify) for name, one in typed.items()}
    for name in cells.keys() & found["categorical"]:
        if not pa.types.is_dictionary(cells[name].type):
            cells[name] = cells[name].dictionary_encode()
    return cells


def _by_schema(
    grid: Grid, reading: ReadOptions, model: Model, dropped: list[str], target_names: list[str]
) -> dict[str, Any]:
    """Return the columns in the file's order, with the model's features under the model's names."""
    names = target_names or [grid.find(target.name or "") or "" for target in model.targets]
    targets = {name: target for name, target in zip(names, model.targets, strict=False) if name}
    roles = role_columns(model.targets[0], None, None, has_totals=True)
    named, tested = FeatureReader(model).read(grid, reading, [*dropped, *targets, *roles.names])
    features = {grid.find(column.name): column for column in named.schema.given}
    weight = model.weight_name and grid.find(model.weight_name)
    # These are typed like the features that the model doesn't test.
    others = [*interval_columns(named).values(), *filter(None, roles)]
    features |= {
        grid.find(column.name): column for column in others if column.name not in tested.column_names
    }
    quiet = grid.with_missing_columns(replace(reading, notify=ignore), named.schema.names)
    cells = {}
    for name in (name for name in grid.names if name not in dropped):
        if (column := features.get(name)) and column.name in tested.column_names:
            cells[column.name] = tested[column.name]
        elif column:
            cells[column.name] = grid[name]
            with suppress(ValueError):  # no prediction reads it, so a bad cell in it is no error
                cells |= apply_schema(grid, [column], quiet, "")
        elif name in targets:
            cells[name] = _true_values(grid, targets[name], name, reading)
        elif name == weight:
            cells[name] = infer_columns(grid, [name], quiet)[name].cells
        else:
            refuse(grid.faults_in([name]))
            cells[name] = grid[name]
    return {
        name: exact_cells(own, grid, grid.find(name) or name, reading.notify) for name, own in cells.items()
    }


def _true_values(grid: Grid, target: Target, name: str, reading: ReadOptions) -> Any:
    """Return a target's cells. Classes get the type that the model predicts, unless one is new to it."""
    cells = target_cells(grid, target, name, reading)
    if target.classes is None:
        return cells
    labels = dict(zip(target_column(target, name).categories, target.classes.tolist(), strict=True))
    places, texts = read_categories(cells)
    if not labels.keys() >= set(texts):
        return cells.dictionary_decode()
    values = pa.array([labels[text] for text in texts], pa.array(target.classes.tolist()).type)
    return values.take(pa.array(places, mask=places < 0))
