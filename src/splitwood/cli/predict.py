"""`splitwood predict`. It must not import scikit-learn, which would take longer than all the rest."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import chain, starmap
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from splitwood.cli.decisions import Deciding
from splitwood.cli.paths import check_table_output
from splitwood.cli.tables import is_parquet, write_tables
from splitwood.cli.terminal import progress_bar, remark
from splitwood.data.cells import is_text
from splitwood.explain.reasons import Reasons, find_reasons
from splitwood.io import chunks
from splitwood.io.apply_schema import apply_schema, as_table
from splitwood.io.grid import Grid, refuse
from splitwood.io.read_options import ReadOptions
from splitwood.model.file import load
from splitwood.model.fitted import Model, require_leaves
from splitwood.wording import quoted


def run(
    model_path: str,
    path: str,
    reading: ReadOptions,
    carried: Sequence[str],
    deciding: Deciding,
    leaf: bool,
    reasons: int,
    output: str | None,
) -> None:
    check_table_output(output, model_path, path)
    model = deciding.applied_to(load(model_path))
    if leaf:
        require_leaves(model)
    # Each chunk must give a column the same type.
    types_text = is_parquet(output) and not chunks.is_large(path)

    def answers(grid: Grid, reading: ReadOptions) -> Any:
        refuse(grid.faults_in(names := grid.require_all(carried, "for --with")))
        columns = {name: grid[name] for name in names}
        named, table = features_for(model, grid, reading)
        predictions = _predictions(named, table) | ({"leaf": pa.array(named.apply(table))} if leaf else {})
        predictions |= _reasons(named, table, reasons, tell) if reasons else {}
        if clash := set(columns) & set(predictions):
            raise ValueError(
                f"--with {quoted(min(clash))} would clash with the output's own column of that name."
            )
        if types_text:
            columns = {name: _typed_if_lossless(cells) for name, cells in columns.items()}
        return pa.table(columns | predictions)

    tell = cache(remark)
    reading = replace(reading_for(model, reading, *carried), keeps_empty_rows=True)
    tables = starmap(answers, chunks.read_grids(path, reading))
    with ExitStack() as bar:
        bar.enter_context(progress_bar("Predicting"))
        first = next(tables)
        if output in (None, "-") and sys.stdout.isatty():
            bar.close()
        write_tables(chain([first], tables), output)


def reading_for(model: Model, reading: ReadOptions, *other_names: str) -> ReadOptions:
    """With what the model knows of its files."""
    return replace(reading, expected=[*model.schema.names, *other_names], usual_encoding=model.encoding)


def features_for(
    model: Model, grid: Grid, reading: ReadOptions, besides: Sequence[str] = (), whole: bool = False
) -> tuple[Model, Any]:
    """The model, matching by name, and a table of the columns that it tests, or of all of them."""
    if not model.schema.named:
        names = [name for name in grid.names if name not in besides]
        if len(names) != model.n_features_in_:
            raise ValueError(
                f"The model was fitted on {model.n_features_in_} columns without names, "
                "so it reads by position, "
                f"but {grid.origin} has {len(names)}."
            )
        columns = tuple(
            replace(column, name=name) for column, name in zip(model.schema.columns, names, strict=True)
        )
        model = replace(model, schema=replace(model.schema, columns=columns, named=True))
    reading = grid.with_missing_columns(reading, model.schema.names)
    needed = [
        model.schema.columns[feature]
        for feature in (range(model.n_features_in_) if whole else model.used_features)
    ]
    table = as_table(apply_schema(grid, needed, reading, "which the model needs"), grid.rows)
    if any(column.text_format.unit == "%" for column in needed):  # the file has settled what they mean
        columns = tuple(
            replace(column, text_format=replace(column.text_format, unit=""))
            if column.text_format.unit == "%"
            else column
            for column in model.schema.columns
        )
        model = replace(model, schema=replace(model.schema, columns=columns))
    return model, table


def _predictions(model: Model, table: Any) -> dict[str, Any]:
    all_values = model.predict_values(table)
    columns = {}
    for output, target in enumerate(model.targets):
        suffix = model.suffix(output)
        values = all_values[:, output]
        if target.classes is None:
            columns[f"prediction{suffix}"] = pa.array(values[:, 0])
            continue
        labels = target.classes.tolist()
        columns[f"prediction{suffix}"] = pa.array(labels).take(model.choose(all_values)[:, output])
        for code, label in enumerate(labels):
            columns[f"probability{suffix}_{label}"] = pa.array(values[:, code])
    return columns


def _reasons(model: Model, table: Any, count: int, tell: Callable[[str], None]) -> dict[str, Any]:
    reasons, columns = find_reasons(model, table, count), {}
    remark_on_speaker(reasons, tell)
    event = model.decision.positive
    whose = (
        " of the predicted class" * model.is_classifier
        if event is None
        else f" of {quoted(model.classes_[event])}"
    )
    tell(f"Each effect is on the {reasons.units}{whose}.")
    for place, (texts, effects) in enumerate(zip(reasons.texts.T, reasons.effects.T, strict=True), 1):
        columns[f"reason_{place}"] = pa.array(texts, pa.string())
        columns[f"effect_{place}"] = pa.array(effects, mask=effects == 0)
    return columns


def remark_on_speaker(reasons: Reasons, tell: Callable[[str], None] = remark) -> None:
    if reasons.member:
        tell(
            f"This stack's members add up in different units, "
            f"so these are the reasons of its {reasons.member}."
        )


def _typed_if_lossless(cells: Any) -> Any:
    """An id such as 17 becomes a number in Parquet; 007 stays text."""
    for number in (pa.int64(), pa.float64()) if is_text(cells) else ():
        try:
            numbers = cells.cast(number)
        except pa.ArrowInvalid:
            continue
        if pc.all(pc.equal(numbers.cast(cells.type), cells)).as_py():
            return numbers
    return cells
