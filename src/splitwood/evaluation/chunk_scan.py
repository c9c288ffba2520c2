"""Infers a chunked table's column types from an excerpt, which stays where the chunks are read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from splitwood.data.cells import read_numbers
from splitwood.data.schema import Column
from splitwood.evaluation.chunk_jobs import ChunkJobs
from splitwood.evaluation.forward import time_columns
from splitwood.evaluation.preparation import make_training_table
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.training_table import TrainingTable
from splitwood.io.categories import count_spellings, holds_text
from splitwood.io.chunks import Chunk
from splitwood.io.entities import GroupSample, groups_in, repeats
from splitwood.io.excerpt import excerpt, sample_of_groups
from splitwood.io.grid import Grid, is_blank, joined
from splitwood.io.inference import infer_columns
from splitwood.io.read_options import ReadOptions
from splitwood.io.roles import ColumnRoles
from splitwood.io.tags import untagged
from splitwood.notices import Notice

_HELD_OUT_SHARE, _MOST_ROWS_HELD_OUT = 0.2, 1_000_000
_ROWS_IN_GROUP_SAMPLE = 20_000


class TableScan(NamedTuple):
    """What is known of the table before any fit. It holds none of its rows."""

    data: TrainingTable
    names: list[str]
    sizes: list[int]  # each chunk's number of rows
    categories: dict[str, tuple[str, ...]]  # of the predictors and the target that hold text
    weight: Column | None
    held_out_share: float
    cutoffs: dict[str, float]  # by date column: where the latest such share of the rows starts
    notices: list[Notice]


class _Excerpt(NamedTuple):
    grid: Grid
    sizes: list[int]
    notices: list[Notice]

    @property
    def share(self) -> float:
        return self.grid.rows / sum(self.sizes) if self.grid.rows else 1


class _TypedExcerpt(NamedTuple):
    data: TrainingTable
    notices: list[Notice]


class _ScanRequest(NamedTuple):
    """What the excerpt can't settle, so that every chunk must be scanned for it."""

    names: list[str]
    target: str
    texts: list[str]  # the columns whose spellings are to be counted
    ids: list[str]  # those that look like ids, and may repeat outside the excerpt
    sample_share: float


class _ChunkScan(NamedTuple):
    spellings: dict[str, dict[str, int]]
    samples: dict[str, Grid]


def scan_chunks(
    origin: str, chunks: Sequence[Chunk], reading: ReadOptions, roles: ColumnRoles, jobs: ChunkJobs
) -> TableScan:
    """Type and screen a table's columns. `reading` may go to the workers, so it must notify no one."""
    look = partial(_take_excerpt, reading, [roles.target], sum(chunk.size for chunk in chunks))
    seen = jobs.call(partial(_join, origin), jobs.map(look, chunks))
    typed = jobs.call(partial(_type_excerpt, reading, roles), seen)
    arguments = jobs.call(_request_scan, seen, typed)
    scans = jobs.map(partial(_scan_chunk, reading), chunks, arguments)
    return jobs.fetch(jobs.call(partial(_combine, reading, roles), seen, typed, arguments, scans))


def _take_excerpt(reading: ReadOptions, varied: list[str], table_size: int, chunk: Chunk) -> _Excerpt:
    notices: list[Notice] = []
    grid = chunk.read(replace(reading, notify=notices.append))
    return _Excerpt(excerpt(grid, chunk.size / max(table_size, 1), varied), [grid.rows], notices)


def _join(origin: str, excerpts: Iterable[_Excerpt]) -> _Excerpt:
    grids, sizes, notices = zip(*excerpts, strict=True)
    once = {str(notice): notice for some in notices for notice in some}
    return _Excerpt(joined(origin, grids), [size for (size,) in sizes], list(once.values()))


def _type_excerpt(
    reading: ReadOptions,
    roles: ColumnRoles,
    seen: _Excerpt,
    spellings: Mapping[str, Mapping[str, int]] | None = None,
    samples: Mapping[str, GroupSample] | None = None,
) -> _TypedExcerpt:
    notices: list[Notice] = []
    reading = replace(reading, notify=notices.append)
    data = make_training_table(seen.grid, reading, roles, seen.share, spellings or {}, samples)
    # Such a notice may quote a cell, and the cells of unused columns must not leave the workers.
    return _TypedExcerpt(data, [notice for notice in notices if notice.column not in data.unused])


def _request_scan(seen: _Excerpt, first: _TypedExcerpt) -> _ScanRequest:
    grid, data = seen.grid, first.data
    typed = [data.target, *(one.column for one in data.features.values())]
    unsure = data.candidates if seen.share < 1 else ()
    return _ScanRequest(
        grid.names,
        data.target.name,
        [column.name for column in typed if column.has_categories and holds_text(grid[column.name])],
        [one.name for one in unsure if not repeats(one, groups_in(grid, one.name))],
        min(seen.share, _ROWS_IN_GROUP_SAMPLE / sum(seen.sizes)),
    )


def _scan_chunk(reading: ReadOptions, chunk: Chunk, arguments: _ScanRequest) -> _ChunkScan:
    if not arguments.texts and not arguments.ids:
        return _ChunkScan({}, {})
    grid = chunk.read(replace(reading, expected=arguments.names))
    found = partial(grid.require, purpose="as the other chunks have")
    texts = {name: grid.tagged(found(name)) for name in arguments.texts}
    samples = {name: sample_of_groups(grid, found(name), arguments.sample_share) for name in arguments.ids}
    return _ChunkScan(
        {name: count_spellings(cells) for name, cells in texts.items() if holds_text(cells)},
        {name: rows.filtered(~is_blank(rows[found(arguments.target)])) for name, rows in samples.items()},
    )


def _combine(
    reading: ReadOptions,
    roles: ColumnRoles,
    seen: _Excerpt,
    first: _TypedExcerpt,
    arguments: _ScanRequest,
    scans: Iterable[_ChunkScan],
) -> TableScan:
    grid, spellings, pieces = seen.grid, dict[str, Counter[str]](), []
    for scan in scans:
        pieces.append(scan.samples)
        for name, counts in scan.spellings.items():
            spellings.setdefault(name, Counter()).update(counts)
    samples = {
        name: GroupSample(joined(grid.origin, [own[name] for own in pieces]), arguments.sample_share)
        for name in arguments.ids
    }
    data, notices = _type_excerpt(reading, roles, seen, spellings, samples) if spellings or samples else first
    share = min(_HELD_OUT_SHARE, _MOST_ROWS_HELD_OUT / sum(seen.sizes))
    columns = [data.target, *(one.column for one in data.features.values())]
    return TableScan(
        _without_rows(data),
        grid.names,
        seen.sizes,
        {one.name: _categories(one, spellings[one.name]) for one in columns if one.name in spellings},
        infer_columns(grid, [data.weight], grid.with_missing_columns(reading, ()))[data.weight].column
        if data.weight
        else None,
        share,
        _cutoffs(data, share),
        [*seen.notices, *notices],
    )


def _categories(column: Column, spellings: Iterable[str]) -> tuple[str, ...]:
    aliases = dict(column.text_format.aliases)
    return tuple({aliases.get(text, text) for text in map(untagged, spellings)} - {""})


def _cutoffs(data: TrainingTable, share: float) -> dict[str, float]:
    cutoffs, features = {}, list(data.features.values())
    for feature in set(time_columns([typed.column for typed in features]).values()):
        typed = features[feature]
        times = np.sort(read_numbers(typed.cells, typed.column))
        times = times[~np.isnan(times)]
        if len(later := times[times > times[:1]]):
            cutoffs[typed.column.name] = float(later[-min(int(share * len(times)) + 1, len(later))])
    return cutoffs


def _without_rows(data: TrainingTable) -> TrainingTable:
    features = {name: replace(typed, cells=None) for name, typed in data.features.items()}
    return replace(data, sample=Sample(None, data.sample.y[:0].copy()), features=features, group_names=None)
