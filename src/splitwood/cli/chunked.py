"""`fit` on a table that is read a chunk at a time. An excerpt settles what each column holds."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone

from splitwood import progress
from splitwood.arrays import Floats, Mask
from splitwood.cli.dataset import Census, Dataset, labels_in, make_dataset, remark_on_dropped
from splitwood.cli.held_out import grouping
from splitwood.cli.roles import Roles
from splitwood.cli.sample import Sample
from splitwood.estimators import groups
from splitwood.files.chunks import Chunk, cut_into_chunks
from splitwood.files.conforming import conform_columns
from splitwood.files.entities import group_keys
from splitwood.files.excerpt import excerpt
from splitwood.files.grid import Grid, is_blank, joined
from splitwood.files.inference import count_spellings, holds_text, infer_columns
from splitwood.files.reading import Reading
from splitwood.growth.bins import scrambled
from splitwood.model.fitted import Model
from splitwood.parts.parts import Part, Parts
from splitwood.scoring.truth import Truth
from splitwood.table.cells import read_numbers
from splitwood.table.schema import Column
from splitwood.table.source import cells_of
from splitwood.wording import printable

_HELD_OUT_SHARE, _MOST_ROWS_HELD_OUT = 0.2, 1_000_000
_FEWEST_ROWS_TO_HOLD_OUT = 50


@dataclass(frozen=True, eq=False)
class _Reader:
    """Turns a chunk into the arguments of `fit`, as the excerpt was."""

    reading: Reading
    features: list[Column]
    with_levels: set[str]
    target: Column
    label_type: Any  # None for a number
    weight: Column | None
    group: str | None
    held_out_share: float

    def read(self, chunk: Chunk, first_row: int) -> tuple[Part, Mask]:
        """And which of its rows are held out."""
        grid = chunk.read(self.reading)
        (y,) = self._typed(grid, [self.target]).values()
        keys = first_row + np.flatnonzero(has_target := ~is_blank(y))
        grid, y = grid.keeping(has_target), y.filter(has_target)
        weights = names = None
        if self.weight:
            weights = read_numbers(self._typed(grid, [self.weight])[self.weight.name], self.weight)
        if self.group:
            names = group_keys(grid[grid.require(self.group, "for the groups")]).to_numpy(
                zero_copy_only=False
            )
            keys = groups.group_keys(names, grid.rows, first_row)
        if self.label_type is None:
            y = read_numbers(y, self.target).astype(float)
        elif (y := labels_in(y)).dtype != object and self.label_type == np.dtype(object):
            y = y.astype(str).astype(object)
        # Not the hash that samples the rows for their bins.
        is_held_out = scrambled(~keys) < self.held_out_share * 2.0**63
        return Part(pa.table(self._typed(grid, self.features)), y, weights, names), is_held_out

    def _typed(self, grid: Grid, columns: list[Column]) -> dict[str, Any]:
        cells = {
            column.name: grid[grid.require(column.name, "as the other parts have")] for column in columns
        }
        texts = [column for column in columns if holds_text(cells[column.name])]
        cells |= conform_columns(grid, texts, self.reading, "")
        return {name: cells_of(own) for name, own in cells.items()}

    def training(self, is_trial: bool, chunk: Chunk, first_row: int) -> Part:
        part, is_held_out = self.read(chunk, first_row)
        return _within(part, ~is_held_out) if is_trial else part

    def judge(
        self, model: Model | None, classes: Any, place: tuple[Chunk, int]
    ) -> tuple[Census, Sample, Floats | None]:
        """What the chunk holds, and its held-out rows' truth and predictions."""
        part, is_held_out = self.read(*place)
        census = Census.of(part.X, self.with_levels)
        held_out = Sample(*_within(part, is_held_out)[:3])
        return (
            census,
            replace(held_out, table=None),
            None if model is None else held_out.predict(model, classes),
        )


def _within(part: Part, rows: Mask) -> Part:
    return Part(part.X.filter(rows), *(None if values is None else values[rows] for values in part[1:]))


def _look_at(
    reading: Reading, varied: list[str], table_size: int, chunk: Chunk
) -> tuple[int, Grid, list[str]]:
    remarks: list[str] = []
    grid = chunk.read(replace(reading, remark=remarks.append))
    return grid.rows, excerpt(grid, chunk.size / max(table_size, 1), varied), remarks


def _count_spellings(reading: Reading, names: list[str], chunk: Chunk) -> dict[str, dict[str, int]]:
    grid = chunk.read(reading)
    columns = {name: grid[grid.require(name, "as the other parts have")] for name in names}
    return {name: count_spellings(cells) for name, cells in columns.items() if holds_text(cells)}


def _itself(value: Any) -> Any:
    return value


class ChunkedTable:
    def __init__(self, path: str, reading: Reading, roles: Roles, cluster: Any) -> None:
        reading = replace(reading, expected=roles.expected)
        chunks, quiet = cut_into_chunks(path, reading), replace(reading, remark=Reading.remark)
        if not chunks:
            raise ValueError(f"{printable(path)} has no rows.")
        look = partial(_look_at, quiet, [roles.target], sum(chunk.size for chunk in chunks))
        as_parts = Parts([partial(_itself, chunk) for chunk in chunks], cluster)
        sizes, grids, remarks = zip(*as_parts.map(look), strict=True)
        for text in dict.fromkeys(text for some in remarks for text in some):
            reading.remark(text)
        grid = joined(printable(path), grids)
        self.rows, spellings = sum(sizes), dict[str, Counter[str]]()
        share = grid.rows / self.rows if self.rows else 1
        first = make_dataset(grid, quiet, roles, share, {})
        typed = [first.target, *(one.column for one in first.features.values())]
        if texts := [column.name for column in typed if column.has_levels and holds_text(grid[column.name])]:
            for found in as_parts.map(partial(_count_spellings, replace(quiet, expected=grid.names), texts)):
                for name, counts in found.items():
                    spellings.setdefault(name, Counter()).update(counts)
        self.excerpt = make_dataset(grid, reading, roles, share, spellings)
        self._places = list(zip(chunks, np.cumsum([0, *sizes]).tolist(), strict=False))
        self._cluster, self._reading = cluster, reading
        self._reader = _reader_for(
            self.excerpt, grid, replace(quiet, expected=grid.names), self.rows, spellings
        )

    def _fit(self, estimator: Any, is_trial: bool) -> Model:
        readers = [partial(self._reader.training, is_trial, *place) for place in self._places]
        return clone(estimator).fit(Parts(readers, self._cluster, is_trial), None).model_

    def fit(self, estimator: Any, holds_out: bool) -> tuple[Model, Dataset, tuple[str, Floats, Truth] | None]:
        """The model of all the rows, the table's description, and another model's test on rows that it
        didn't see.
        """
        fits = 1 + (holds_out := holds_out and self.rows >= _FEWEST_ROWS_TO_HOLD_OUT)
        with progress.step(0, fits):
            model = self._fit(estimator, False)
        with progress.step(1, fits):
            trial = self._fit(estimator, True) if holds_out else None
        classes = model.classes_ if model.is_classifier else None
        census, tests = Census(0, {}, {}), []
        with progress.unreported():
            places = Parts([partial(_itself, place) for place in self._places], self._cluster)
            for own, held_out, values in places.map(partial(self._reader.judge, trial, classes)):
                census = census.plus(own)
                tests += [(held_out, values)] * (values is not None and len(held_out) > 0)
        remark_on_dropped(self.rows, census.rows, self.excerpt.target.name, self._reading)
        data = replace(self.excerpt, census=census, classes=classes)
        if not tests:
            return model, data, None
        y, weights = (
            None if fields[0] is None else np.concatenate(fields)
            for fields in zip(*((one.y, one.weights) for one, _ in tests), strict=True)
        )
        how = f"a held-out 1/{1 / self._reader.held_out_share:.0f} of the table{grouping(data)}"
        assert y is not None
        return (
            model,
            data,
            (how, np.concatenate([values for _, values in tests]), Sample(None, y, weights).truth(classes)),
        )


def _reader_for(
    data: Dataset, grid: Grid, reading: Reading, rows: int, spellings: dict[str, Counter[str]]
) -> _Reader:
    def known(column: Column) -> Column:
        aliases = dict(column.writing.aliases)
        levels = {aliases.get(text, text) for text in spellings.get(column.name, ())} - {""}
        return replace(column, levels=tuple(levels)) if levels else column

    weight = infer_columns(grid, [data.weight], reading)[data.weight].column if data.weight else None
    return _Reader(
        reading,
        [known(typed.column) for typed in data.features.values()],
        {
            name
            for name, typed in data.features.items()
            if typed.column.has_levels or name in data.categorical
        },
        known(data.target),
        None if data.classes is None else data.classes.dtype,
        weight,
        data.group,
        min(_HELD_OUT_SHARE, _MOST_ROWS_HELD_OUT / rows),
    )
