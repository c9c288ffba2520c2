"""Reads each chunk of a large table as its excerpt was typed, and says which rows are held out."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood.arrays import Integers, Mask
from splitwood.data import groups
from splitwood.data.cells import read_numbers
from splitwood.data.schema import Column
from splitwood.data.source import cells_of
from splitwood.distributed.holdout import is_held_out
from splitwood.distributed.partitions import Partition
from splitwood.evaluation.amounts import TargetTally
from splitwood.evaluation.chunk_scan import TableScan
from splitwood.evaluation.preparation import with_exposure_and_offset
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.spool import Spool
from splitwood.evaluation.task import labels_in
from splitwood.io.apply_schema import apply_schema
from splitwood.io.categories import holds_text
from splitwood.io.chunks import Chunk
from splitwood.io.grid import Grid, is_blank
from splitwood.io.inference import without_declared_missing
from splitwood.io.keys import group_keys
from splitwood.io.read_options import ReadOptions

_DRAW_SALT = 2**62  # which keeps a draw independent of the hash that holds rows out


class PlacedChunk(NamedTuple):
    chunk: Chunk
    number: int
    first_row: int
    # It is set if the table has duplicates, which a hash of the row numbers would separate.
    held_out: Mask | None = None
    spool: Spool | None = None


class ChunkRows(NamedTuple):
    sample: Sample  # its groups are names, which mean the same in every chunk
    numbers: Integers  # each row's place in the whole table
    is_trained: Mask
    is_scored: Mask

    def drawn(self, share: Any) -> Mask:
        """Return a random share of the rows, which is the same however the table is cut into chunks."""
        return is_held_out(self.numbers + _DRAW_SALT, share)


@dataclass(frozen=True, eq=False)
class ChunkReader:
    """Turns a chunk into the arguments of a learner's fit, typed as the excerpt was."""

    reading: ReadOptions
    features: list[Column]
    with_categories: set[str]
    target: Column
    label_type: Any  # None for a number
    weight: Column | None
    exposure: Column | None
    offset: Column | None
    group: str | None
    held_out_share: float
    cutoff: tuple[Column, float] | None = None  # a date column, and the time from which it is held out

    def read(self, place: PlacedChunk) -> ChunkRows:
        """Return the chunk's rows, with the train and validation masks."""
        parse = partial(self._parse, place.chunk, place.first_row)
        sample, numbers, is_held = place.spool.get(place.number, parse) if place.spool else parse()
        is_held = is_held if place.held_out is None else place.held_out
        if self.cutoff is None:
            return ChunkRows(sample, numbers, ~is_held, is_held)
        date, start = self.cutoff
        times = read_numbers(cells_of(sample.table[date.name]), date)
        if self.group:
            return ChunkRows(sample, numbers, (times < start) & ~is_held, (times >= start) & is_held)
        return ChunkRows(sample, numbers, times < start, times >= start)

    def _parse(self, chunk: Chunk, first_row: int) -> tuple[Sample, Integers, Mask]:
        """Return the chunk's rows, their numbers, and which of them a hash holds out."""
        grid = chunk.read(self.reading)
        (y,) = self._typed(grid, [self.target]).values()
        keys = numbers = first_row + np.flatnonzero(has_target := ~is_blank(y))
        grid, y = grid.filtered(has_target), y.filter(has_target)
        in_role = {"weight": self.weight, "exposure": self.exposure, "offset": self.offset}
        values = {
            role: read_numbers(self._typed(grid, [own])[own.name], own)
            for role, own in in_role.items()
            if own
        }
        names = None
        if self.group:
            names = group_keys(grid[grid.require(self.group, "for the groups")]).to_numpy(
                zero_copy_only=False
            )
            keys = groups.group_keys(names, grid.rows, first_row)
        if self.label_type is None:
            y = read_numbers(y, self.target).astype(float)
        elif (y := labels_in(y)).dtype != object and self.label_type == np.dtype(object):
            y = y.astype(str).astype(object)
        sample = Sample(pa.table(self._typed(grid, self.features)), y, values.get("weight"), names)
        sample = with_exposure_and_offset(
            sample, values, *(own.name if own else None for own in (self.exposure, self.offset))
        )
        return sample, numbers, is_held_out(keys, self.held_out_share)

    def _typed(self, grid: Grid, columns: list[Column]) -> dict[str, Any]:
        cells = {
            column.name: grid[grid.require(column.name, "as the other chunks have")] for column in columns
        }
        texts = [column for column in columns if holds_text(cells[column.name])]
        cells |= apply_schema(grid, texts, self.reading, "")
        for column in set(columns) - set(texts):
            cells[column.name] = without_declared_missing(cells[column.name], column)
        return {name: cells_of(own) for name, own in cells.items()}

    def training(self, holds_out: bool, place: PlacedChunk) -> Partition:
        rows = self.read(place)
        own = rows.sample.within(rows.is_trained) if holds_out else rows.sample
        return Partition(own.table, own.y, own.weights, own.groups, own.offset, own.exposure)

    def tally(self, place: PlacedChunk) -> TargetTally:
        return self.read(place).sample.tally


def reader_for(scan: TableScan, reading: ReadOptions) -> ChunkReader:
    def known(column: Column) -> Column:
        return replace(column, categories=scan.categories.get(column.name) or column.categories)

    data = scan.data
    return ChunkReader(
        reading,
        [known(typed.column) for typed in data.features.values()],
        {
            name
            for name, typed in data.features.items()
            if typed.column.has_categories or name in data.categorical
        },
        known(data.target),
        None if data.classes is None else data.classes.dtype,
        scan.weight,
        data.exposure,
        data.offset,
        data.group,
        scan.held_out_share,
    )
