"""`fit` on a table that is read a chunk at a time. On a cluster, the rows are scored where they are read."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from sklearn.base import clone

from splitwood import progress
from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.cli.chunk_jobs import ChunkJobs
from splitwood.cli.chunk_scan import Scan, scan_chunks
from splitwood.cli.dataset import Census, Dataset, labels_in, remark_on_dropped, remember_file
from splitwood.cli.decisions import Deciding
from splitwood.cli.forward import date_leaned_on
from splitwood.cli.held_out import grouping
from splitwood.cli.labelled import overlap_caveat, predict_labelled
from splitwood.cli.roles import Roles
from splitwood.cli.sample import Sample
from splitwood.cli.terminal import progress_bar
from splitwood.data import groups
from splitwood.data.cells import read_numbers
from splitwood.data.schema import Column
from splitwood.data.source import cells_of
from splitwood.distributed.holdout import is_held_out
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.evaluation.scores import Scores, score
from splitwood.io.apply_schema import apply_schema
from splitwood.io.categories import holds_text
from splitwood.io.chunks import Chunk, cut_into_chunks
from splitwood.io.entities import group_keys
from splitwood.io.grid import Grid, is_blank
from splitwood.io.inference import without_declared_missing
from splitwood.io.keys import NO_KEY, key_hashes
from splitwood.io.read_options import ReadOptions
from splitwood.model.decision import Decision
from splitwood.model.fitted import Model
from splitwood.wording import printable

_FEWEST_ROWS_TO_HOLD_OUT = 50


class _Place(NamedTuple):
    chunk: Chunk
    first_row: int
    held_out: Mask | None = None  # if the table has copies, which a row's number would part


class _Judged(NamedTuple):
    """What one chunk holds, and how a trial model does on its held-out rows."""

    census: Census
    held_out: Sample  # without its table
    values: Floats | None
    shared_keys: Integers | None  # the places of the test file's groups that it has too


@dataclass(frozen=True, eq=False)
class _Reader:
    """Turns a chunk into the arguments of `fit`, as the excerpt was."""

    reading: ReadOptions
    features: list[Column]
    with_categories: set[str]
    target: Column
    label_type: Any  # None for a number
    weight: Column | None
    group: str | None
    held_out_share: float
    cutoff: tuple[Column, float] | None = None  # a date column, and the time from which it is held out

    def read(self, place: _Place) -> tuple[Partition, Mask, Mask]:
        """And which of its rows a trial trains on, and which it is scored on."""
        grid, first_row = place.chunk.read(self.reading), place.first_row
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
        is_held = is_held_out(keys, self.held_out_share) if place.held_out is None else place.held_out
        cells = self._typed(grid, self.features)
        part = Partition(pa.table(cells), y, weights, names)
        if self.cutoff is None:
            return part, ~is_held, is_held
        date, start = self.cutoff
        times = read_numbers(cells[date.name], date)
        if self.group:
            return part, (times < start) & ~is_held, (times >= start) & is_held
        return part, times < start, times >= start

    def _typed(self, grid: Grid, columns: list[Column]) -> dict[str, Any]:
        cells = {
            column.name: grid[grid.require(column.name, "as the other parts have")] for column in columns
        }
        texts = [column for column in columns if holds_text(cells[column.name])]
        cells |= apply_schema(grid, texts, self.reading, "")
        for column in set(columns) - set(texts):
            cells[column.name] = without_declared_missing(cells[column.name], column)
        return {name: cells_of(own) for name, own in cells.items()}

    def training(self, is_trial: bool, place: _Place) -> Partition:
        part, is_trained, _ = self.read(place)
        return _within(part, is_trained) if is_trial else part

    def judge(
        self, trial: Model | None, classes: Array | None, test_keys: Integers | None, place: _Place
    ) -> _Judged:
        part, _, is_scored = self.read(place)
        held_out = Sample(*_within(part, is_scored & (trial is not None))[:3])
        return _Judged(
            Census.of(part.X, self.with_categories),
            replace(held_out, table=None),
            held_out.predict(trial, classes) if trial is not None and len(held_out) else None,
            None if test_keys is None else _places_among(test_keys, part.groups),
        )


def _within(part: Partition, rows: Mask) -> Partition:
    return Partition(part.X.filter(rows), *(None if values is None else values[rows] for values in part[1:]))


def _places_among(ascending: Integers, names: Array) -> Integers:
    keys = np.unique(key_hashes(pa.array(names, pa.large_string())))
    places = ascending.searchsorted(keys).clip(max=len(ascending) - 1)
    return places[(ascending[places] == keys) & (keys != NO_KEY)]


def _sum_up(
    classes: Array | None, decision: Decision, key_rows: Integers | None, chunks: Iterable[_Judged]
) -> tuple[Census, Scores | None, float]:
    """The table's census, the trial's scores, and the share of the test's rows whose group it has."""
    census, tests, values = Census(0, {}, {}), [], []
    is_shared = np.zeros(0 if key_rows is None else len(key_rows), dtype=bool)
    for chunk in chunks:
        census = census.plus(chunk.census)
        if chunk.shared_keys is not None:
            is_shared[chunk.shared_keys] = True
        if chunk.values is not None:
            tests.append(chunk.held_out)
            values.append(chunk.values)
    overlap = 0.0 if key_rows is None else float(key_rows[is_shared].sum() / key_rows.sum())
    if not tests:
        return census, None, overlap
    weights = [one.weights for one in tests if one.weights is not None]
    scored = Sample(
        None, np.concatenate([one.y for one in tests]), np.concatenate(weights) if weights else None
    )
    return census, score(np.concatenate(values), scored.truth(classes), decision), overlap


class ChunkedTable:
    def __init__(self, path: str, reading: ReadOptions, roles: Roles, cluster: Any) -> None:
        self._reading, self._jobs = reading, ChunkJobs(cluster)
        reading = replace(reading, expected=roles.expected)
        chunks, quiet = cut_into_chunks(path, reading), replace(reading, remark=ReadOptions.remark)
        if not chunks:
            raise ValueError(f"{printable(path)} has no rows.")
        scan = scan_chunks(printable(path), chunks, quiet, roles, self._jobs)
        for text in scan.remarks:
            reading.remark(text)
        self.data, self.rows, self._cutoffs = scan.data, sum(scan.sizes), scan.cutoffs
        self._places = [*map(_Place, chunks, np.cumsum([0, *scan.sizes]).tolist())]
        self._reader = _reader_for(scan, replace(quiet, expected=scan.names, column_missing={}))

    def fit_and_score(
        self, estimator: Any, deciding: Deciding, test: str | None
    ) -> tuple[Model, Dataset, Scores | None]:
        """The model of all the rows, the table's description, and the scores: on the test file, or else
        another model's on rows that it didn't see.
        """
        data, reader = self.data, self._reader
        fits = 1 + (holds_out := test is None and self.rows >= _FEWEST_ROWS_TO_HOLD_OUT)
        with progress.step(0, fits):
            fitted = self._fit(reader, estimator, False, reader.held_out_share * holds_out)
            model = remember_file(deciding.applied_to(fitted.model_), data)
        if has_copies := holds_out and fitted.held_out_ is not None:
            pairs = zip(self._places, fitted.held_out_, strict=True)
            self._places = [place._replace(held_out=held_out) for place, held_out in pairs]
        with progress.step(1, fits):
            trial = self._fit(reader, estimator, True).model_ if holds_out else None
        with progress.unreported():
            tested = None if test is None else predict_labelled(model, test, self._reading, group=data.group)
            census, scores, overlap = self._judge(reader, model, trial, tested and tested.group_keys)
        remark_on_dropped(self.rows, census.rows, data.target.name, self._reading)
        how = f"a held-out 1/{1 / reader.held_out_share:.0f} of the table{grouping(data, has_copies)}"
        if tested is not None:
            how = "the test file" + overlap_caveat(data.group or "", overlap)
            scores = score(tested.values, tested.truth, model.decision)
        data = replace(data, census=census, classes=model.targets[0].classes)
        return model, data, scores and {"method": how} | scores

    def score_forward(self, estimator: Any, model: Model) -> Scores | None:
        """If the model leans on a date, score a refit on the latest rows, from the rows before."""
        if (date := date_leaned_on(model)) is None or date not in self._cutoffs:
            return None
        reader = replace(self._reader, cutoff=(self.data.features[date].column, self._cutoffs[date]))
        scores = None
        # The earlier rows may be too few, which is no reason to lose the fit.
        with progress_bar("Scoring later rows"), suppress(ValueError):
            trial = self._fit(reader, estimator, True).model_
            with progress.unreported():
                scores = self._judge(reader, model, trial, None)[1]
        how = f"the last period of {printable(date)}, from the rows before{grouping(self.data)}"
        return scores and {"time": date, "method": how} | scores

    def _fit(self, reader: _Reader, estimator: Any, is_trial: bool, held_out_share: float = 0) -> Any:
        readers = [partial(reader.training, is_trial, place) for place in self._places]
        estimator = clone(estimator)
        if is_trial and self.data.classes is not None and len(self.data.classes) > 2:
            estimator.set_params(positive=None)  # its rows may lack a rare class
        return estimator.fit(Partitions(readers, self._jobs.cluster, is_trial, held_out_share), None)

    def _judge(
        self, reader: _Reader, model: Model, trial: Model | None, test_keys: Integers | None
    ) -> tuple[Census, Scores | None, float]:
        classes, jobs = model.targets[0].classes, self._jobs
        keys, key_rows = (None, None) if test_keys is None else np.unique(test_keys, return_counts=True)
        judged = jobs.map(partial(reader.judge, trial, classes, keys), self._places)
        return jobs.fetch(jobs.call(partial(_sum_up, classes, model.decision, key_rows), judged))


def _reader_for(scan: Scan, reading: ReadOptions) -> _Reader:
    def known(column: Column) -> Column:
        return replace(column, categories=scan.categories.get(column.name) or column.categories)

    data = scan.data
    return _Reader(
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
        data.group,
        scan.held_out_share,
    )
