"""Settles what each column of a chunked table holds, from an excerpt that stays where the chunks are read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from splitwood.cli.chunk_jobs import ChunkJobs
from splitwood.cli.dataset import Dataset, make_dataset
from splitwood.cli.forward import time_columns
from splitwood.cli.roles import Roles
from splitwood.cli.sample import Sample
from splitwood.data.cells import read_numbers
from splitwood.data.schema import Column
from splitwood.io.categories import count_spellings, holds_text
from splitwood.io.chunks import Chunk
from splitwood.io.entities import GroupSample, groups_in, repeats
from splitwood.io.excerpt import excerpt, sample_of_groups
from splitwood.io.grid import Grid, is_blank, joined
from splitwood.io.inference import infer_columns
from splitwood.io.read_options import ReadOptions
from splitwood.io.tags import untagged

_HELD_OUT_SHARE, _MOST_ROWS_HELD_OUT = 0.2, 1_000_000
_ROWS_IN_GROUP_SAMPLE = 20_000


class Scan(NamedTuple):
    """What is known of the table before any fit. It holds none of its rows."""

    data: Dataset
    names: list[str]
    sizes: list[int]  # rows, by chunk
    categories: dict[str, tuple[str, ...]]  # of the predictors and the target that hold text
    weight: Column | None
    held_out_share: float
    cutoffs: dict[str, float]  # by date column: where the latest such share of the rows starts
    remarks: list[str]


class _Excerpt(NamedTuple):
    grid: Grid
    sizes: list[int]
    remarks: list[str]

    @property
    def share(self) -> float:
        return self.grid.rows / sum(self.sizes) if self.grid.rows else 1


class _Questions(NamedTuple):
    """What the excerpt can't settle."""

    names: list[str]
    target: str
    texts: list[str]  # the columns whose spellings are to be counted
    ids: list[str]  # those that look like ids, and may repeat outside the excerpt
    sample_share: float
    unused: list[str]


class _Answers(NamedTuple):
    spellings: dict[str, dict[str, int]]
    samples: dict[str, Grid]


def scan_chunks(
    origin: str, chunks: Sequence[Chunk], reading: ReadOptions, roles: Roles, jobs: ChunkJobs
) -> Scan:
    """`reading` must make no remarks, since it may go to the workers."""
    look = partial(_look_at, reading, [roles.target], sum(chunk.size for chunk in chunks))
    seen = jobs.call(partial(_join, origin), jobs.map(look, chunks))
    questions = jobs.call(partial(_ask, reading, roles), seen)
    answers = jobs.map(partial(_answer, reading), chunks, questions)
    return jobs.fetch(jobs.call(partial(_settle, reading, roles), seen, questions, answers))


def _look_at(reading: ReadOptions, varied: list[str], table_size: int, chunk: Chunk) -> _Excerpt:
    remarks: list[str] = []
    grid = chunk.read(replace(reading, remark=remarks.append))
    return _Excerpt(excerpt(grid, chunk.size / max(table_size, 1), varied), [grid.rows], remarks)


def _join(origin: str, excerpts: Iterable[_Excerpt]) -> _Excerpt:
    grids, sizes, remarks = zip(*excerpts, strict=True)
    once = dict.fromkeys(text for some in remarks for text in some)
    return _Excerpt(joined(origin, grids), [size for (size,) in sizes], list(once))


def _ask(reading: ReadOptions, roles: Roles, seen: _Excerpt) -> _Questions:
    grid = seen.grid
    data = make_dataset(grid, reading, roles, seen.share, {})
    typed = [data.target, *(one.column for one in data.features.values())]
    unsure = data.candidates if seen.share < 1 else ()
    return _Questions(
        grid.names,
        data.target.name,
        [column.name for column in typed if column.has_categories and holds_text(grid[column.name])],
        [one.name for one in unsure if not repeats(one, groups_in(grid, one.name))],
        min(seen.share, _ROWS_IN_GROUP_SAMPLE / sum(seen.sizes)),
        list(data.unused),
    )


def _answer(reading: ReadOptions, chunk: Chunk, questions: _Questions) -> _Answers:
    if not questions.texts and not questions.ids:
        return _Answers({}, {})
    grid = chunk.read(replace(reading, expected=questions.names))
    found = partial(grid.require, purpose="as the other parts have")
    texts = {name: grid.tagged(found(name)) for name in questions.texts}
    samples = {name: sample_of_groups(grid, found(name), questions.sample_share) for name in questions.ids}
    return _Answers(
        {name: count_spellings(cells) for name, cells in texts.items() if holds_text(cells)},
        {name: rows.keeping(~is_blank(rows[found(questions.target)])) for name, rows in samples.items()},
    )


def _settle(
    reading: ReadOptions, roles: Roles, seen: _Excerpt, questions: _Questions, answers: Iterable[_Answers]
) -> Scan:
    grid, spellings, pieces = seen.grid, dict[str, Counter[str]](), []
    for answer in answers:
        pieces.append(answer.samples)
        for name, counts in answer.spellings.items():
            spellings.setdefault(name, Counter()).update(counts)
    samples = {
        name: GroupSample(joined(grid.origin, [own[name] for own in pieces]), questions.sample_share)
        for name in questions.ids
    }
    remarks: list[str] = []
    remarking = replace(reading, remark=remarks.append, unquoted=questions.unused)
    data = make_dataset(grid, remarking, roles, seen.share, spellings, samples)
    share = min(_HELD_OUT_SHARE, _MOST_ROWS_HELD_OUT / sum(seen.sizes))
    columns = [data.target, *(one.column for one in data.features.values())]
    return Scan(
        _without_rows(data),
        grid.names,
        seen.sizes,
        {one.name: _levels(one, spellings[one.name]) for one in columns if one.name in spellings},
        infer_columns(grid, [data.weight], grid.with_missing_columns(reading, ()))[data.weight].column
        if data.weight
        else None,
        share,
        _cutoffs(data, share),
        [*seen.remarks, *remarks],
    )


def _levels(column: Column, spellings: Iterable[str]) -> tuple[str, ...]:
    aliases = dict(column.text_format.aliases)
    return tuple({aliases.get(text, text) for text in map(untagged, spellings)} - {""})


def _cutoffs(data: Dataset, share: float) -> dict[str, float]:
    cutoffs, features = {}, list(data.features.values())
    for feature in set(time_columns([typed.column for typed in features]).values()):
        typed = features[feature]
        times = np.sort(read_numbers(typed.cells, typed.column))
        times = times[~np.isnan(times)]
        if len(later := times[times > times[:1]]):
            cutoffs[typed.column.name] = float(later[-min(int(share * len(times)) + 1, len(later))])
    return cutoffs


def _without_rows(data: Dataset) -> Dataset:
    features = {name: replace(typed, cells=None) for name, typed in data.features.items()}
    return replace(data, sample=Sample(None, data.sample.y[:0].copy()), features=features, group_names=None)
