"""Fits and scores a table a chunk at a time. On a cluster, the rows are scored where they are read."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood import progress
from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data import groups
from splitwood.data.cells import read_numbers
from splitwood.data.schema import Column
from splitwood.data.source import cells_of
from splitwood.distributed.fitting import train_on_partitions
from splitwood.distributed.holdout import is_held_out
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.evaluation.chunk_jobs import ChunkJobs
from splitwood.evaluation.chunk_scan import TableScan, scan_chunks
from splitwood.evaluation.decisions import DecisionOptions
from splitwood.evaluation.file_details import with_file_details
from splitwood.evaluation.forward import influential_date
from splitwood.evaluation.held_out import grouping
from splitwood.evaluation.importances import (
    draws_for,
    lacks_importances,
    loss_increase,
    prediction_budget,
    take_rows,
    with_importances,
)
from splitwood.evaluation.labelled import overlap_caveat, predict_labelled
from splitwood.evaluation.preparation import report_dropped
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.scores import Scores, score
from splitwood.evaluation.spool import Spool
from splitwood.evaluation.task import labels_in
from splitwood.evaluation.training_table import ColumnCounts, TrainingTable
from splitwood.io.apply_schema import apply_schema
from splitwood.io.categories import holds_text
from splitwood.io.chunks import Chunk, RowGroups
from splitwood.io.grid import Grid, is_blank
from splitwood.io.inference import without_declared_missing
from splitwood.io.keys import NO_KEY, group_keys, key_hashes
from splitwood.io.read_options import ReadOptions
from splitwood.io.roles import ColumnRoles
from splitwood.io.sources import TableSource
from splitwood.learn.ensemble.permutation import LossIncrease
from splitwood.learn.learner import Learner, Trained
from splitwood.model.decision import Decision
from splitwood.model.fitted import Model
from splitwood.model.tree_predictor import Rows
from splitwood.notices import ignore
from splitwood.wording import printable

_FEWEST_ROWS_TO_HOLD_OUT = 50


class _PlacedChunk(NamedTuple):
    chunk: Chunk
    number: int
    first_row: int
    # It is set if the table has duplicates, which a hash of the row numbers would separate.
    held_out: Mask | None = None
    spool: Spool | None = None


class _ChunkScores(NamedTuple):
    """A chunk's column counts, and the predictions for its held-out rows."""

    counts: ColumnCounts
    held_out: Sample  # without its table
    values: Floats | None
    to_shuffle: tuple[list[Array], Sample] | None  # a few of those rows, with their columns encoded
    shared_keys: Integers | None  # the indices of the test table's groups that the chunk has too


class _TableScores(NamedTuple):
    counts: ColumnCounts
    scores: Scores | None
    overlap: float  # the share of the test table's rows whose group this table has
    rises: list[LossIncrease]


@dataclass(frozen=True, eq=False)
class _ChunkReader:
    """Turns a chunk into the arguments of a learner's fit, typed as the excerpt was."""

    reading: ReadOptions
    features: list[Column]
    with_categories: set[str]
    target: Column
    label_type: Any  # None for a number
    weight: Column | None
    group: str | None
    held_out_share: float
    cutoff: tuple[Column, float] | None = None  # a date column, and the time from which it is held out

    def read(self, place: _PlacedChunk) -> tuple[Partition, Mask, Mask]:
        """Return the chunk's rows, with the train and validation masks."""
        parse = partial(self._parse, place.chunk, place.first_row)
        partition, is_held = place.spool.get(place.number, parse) if place.spool else parse()
        is_held = is_held if place.held_out is None else place.held_out
        if self.cutoff is None:
            return partition, ~is_held, is_held
        date, start = self.cutoff
        times = read_numbers(cells_of(partition.X[date.name]), date)
        if self.group:
            return partition, (times < start) & ~is_held, (times >= start) & is_held
        return partition, times < start, times >= start

    def _parse(self, chunk: Chunk, first_row: int) -> tuple[Partition, Mask]:
        """Return the chunk's rows, and which of them a hash holds out."""
        grid = chunk.read(self.reading)
        (y,) = self._typed(grid, [self.target]).values()
        keys = first_row + np.flatnonzero(has_target := ~is_blank(y))
        grid, y = grid.filtered(has_target), y.filter(has_target)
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
        table = pa.table(self._typed(grid, self.features))
        return Partition(table, y, weights, names), is_held_out(keys, self.held_out_share)

    def _typed(self, grid: Grid, columns: list[Column]) -> dict[str, Any]:
        cells = {
            column.name: grid[grid.require(column.name, "as the other chunks have")] for column in columns
        }
        texts = [column for column in columns if holds_text(cells[column.name])]
        cells |= apply_schema(grid, texts, self.reading, "")
        for column in set(columns) - set(texts):
            cells[column.name] = without_declared_missing(cells[column.name], column)
        return {name: cells_of(own) for name, own in cells.items()}

    def training(self, holds_out: bool, place: _PlacedChunk) -> Partition:
        partition, is_trained, _ = self.read(place)
        return _within(partition, is_trained) if holds_out else partition

    def score_chunk(
        self,
        held_out_model: Model | None,
        classes: Array | None,
        test_keys: Integers | None,
        shuffled_share: float,
        place: _PlacedChunk,
    ) -> _ChunkScores:
        partition, _, is_scored = self.read(place)
        held_out = Sample(*_within(partition, is_scored & (held_out_model is not None))[:3])
        values = to_shuffle = None
        if held_out_model is not None and len(held_out):
            values = held_out.predict(held_out_model, classes)
            if count := math.ceil(shuffled_share * len(held_out)):
                few = held_out.take(np.random.default_rng(place.first_row).permutation(len(held_out))[:count])
                encoded = held_out_model.encode(few.table, None)
                to_shuffle = take_rows(held_out_model, encoded, np.arange(len(few))), replace(few, table=None)
        return _ChunkScores(
            ColumnCounts.of(partition.X, self.with_categories),
            replace(held_out, table=None),
            values,
            to_shuffle,
            None if test_keys is None else _places_among(test_keys, partition.groups),
        )


def _within(partition: Partition, rows: Mask) -> Partition:
    return Partition(
        partition.X.filter(rows), *(None if values is None else values[rows] for values in partition[1:])
    )


def _places_among(ascending: Integers, names: Array) -> Integers:
    keys = np.unique(key_hashes(pa.array(names, pa.large_string())))
    places = ascending.searchsorted(keys).clip(max=len(ascending) - 1)
    return places[(ascending[places] == keys) & (keys != NO_KEY)]


def _sum_up(
    classes: Array | None,
    decision: Decision,
    key_rows: Integers | None,
    shuffle: Callable[[list[tuple[list[Array], Sample]]], list[LossIncrease]],
    chunks: Iterable[_ChunkScores],
) -> _TableScores:
    counts, tests, values, to_shuffle = ColumnCounts(0, {}, {}), [], [], []
    is_shared = np.zeros(0 if key_rows is None else len(key_rows), dtype=bool)
    for chunk in chunks:
        counts = counts.plus(chunk.counts)
        if chunk.shared_keys is not None:
            is_shared[chunk.shared_keys] = True
        if chunk.values is not None:
            tests.append(chunk.held_out)
            values.append(chunk.values)
        if chunk.to_shuffle is not None:
            to_shuffle.append(chunk.to_shuffle)
    overlap = 0.0 if key_rows is None else float(key_rows[is_shared].sum() / key_rows.sum())
    if not tests:
        return _TableScores(counts, None, overlap, [])
    scores = score(np.concatenate(values), _joined(tests).truth(classes), decision)
    return _TableScores(counts, scores, overlap, shuffle(to_shuffle))


def _joined(samples: Sequence[Sample]) -> Sample:
    weights = [one.weights for one in samples if one.weights is not None]
    y = np.concatenate([one.y for one in samples])
    return Sample(None, y, np.concatenate(weights) if weights else None)


def _shuffle(model: Model | None, budget: int, parts: list[tuple[list[Array], Sample]]) -> list[LossIncrease]:
    """Shuffle rows from all the chunks together, since in a sorted file a column varies little within one."""
    if model is None or not parts or not len((sample := _joined([few for _, few in parts])).counted_rows):
        return []
    columns = [np.concatenate(pieces) for pieces in zip(*(own for own, _ in parts), strict=True)]
    y = sample.truth(model.targets[0].classes).values
    return [loss_increase(model, Rows([*columns], len(y), 1), y, sample.weights, budget)]


class ChunkedTable:
    """A table that is fitted and scored a chunk at a time, here or on a cluster."""

    def __init__(self, source: TableSource, reading: ReadOptions, roles: ColumnRoles, cluster: Any) -> None:
        self._reading, self._jobs, origin = reading, ChunkJobs(cluster), printable(str(source.path))
        reading = replace(reading, expected=roles.expected)
        chunks, quiet = source.cut_into_chunks(reading), replace(reading, notify=ignore)
        if not chunks:
            raise ValueError(f"{origin} has no rows.")
        scan = scan_chunks(origin, chunks, quiet, roles, self._jobs)
        for notice in scan.notices:
            reading.notify(notice)
        self.data, self.rows, self._cutoffs = scan.data, sum(scan.sizes), scan.cutoffs
        firsts = np.cumsum([0, *scan.sizes]).tolist()
        self._places = [*map(_PlacedChunk, chunks, range(len(chunks)), firsts)]
        self._spool = None
        # Parquet comes typed, and a cluster's workers read for themselves.
        if cluster is None and not all(isinstance(chunk, RowGroups) for chunk in chunks):
            self._spool = Spool(source.size)
            self._places = [place._replace(spool=self._spool) for place in self._places]
        self._reader = _reader_for(scan, replace(quiet, expected=scan.names, column_missing={}))

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def fit_and_score(
        self, learner: Learner, decision_options: DecisionOptions, test: TableSource | None
    ) -> tuple[Model, TrainingTable, Scores | None]:
        """Return the model of all the rows, the table's description, and the scores.

        Those are on the test table, or else are a second model's on the rows that it held out.
        """
        data, reader = self.data, self._reader
        fits = 1 + (holds_out := test is None and self.rows >= _FEWEST_ROWS_TO_HOLD_OUT)
        with progress.step(0, fits):
            fitted = self._fit(reader, learner, False, reader.held_out_share * holds_out)
            model = with_file_details(decision_options.applied_to(fitted.model), data)
        if has_duplicates := holds_out and fitted.details.get("held_out") is not None:
            pairs = zip(self._places, fitted.details["held_out"], strict=True)
            self._places = [place._replace(held_out=held_out) for place, held_out in pairs]
        with progress.step(1, fits):
            held_out_model = self._fit(reader, learner, True).model if holds_out else None
        with progress.unreported():
            tested = None if test is None else predict_labelled(model, test, self._reading, group=data.group)
            counts, scores, overlap, rises = self._score(
                reader, model, held_out_model, tested and tested.group_keys, lacks_importances(model)
            )
        report_dropped(self.rows, counts.rows, data.target.name, self._reading)
        how = f"a held-out 1/{1 / reader.held_out_share:.0f} of the table{grouping(data, has_duplicates)}"
        if tested is not None:
            how = "the test file" + overlap_caveat(data.group or "", overlap)
            scores = score(tested.values, tested.truth, model.decision)
        data = replace(data, counts=counts, classes=model.targets[0].classes)
        return with_importances(model, rises), data, scores and {"method": how} | scores

    def score_forward(self, learner: Learner, model: Model) -> Scores | None:
        """If the model relies on a date, score the latest rows with a refit on the rows before."""
        if (date := influential_date(model)) is None or date not in self._cutoffs:
            return None
        reader = replace(self._reader, cutoff=(self.data.features[date].column, self._cutoffs[date]))
        scores = None
        # The earlier rows may be too few, which is no reason to lose the fit.
        with progress.stage("Scoring later rows"), suppress(ValueError):
            held_out_model = self._fit(reader, learner, True).model
            with progress.unreported():
                scores = self._score(reader, model, held_out_model, None, False).scores
        how = f"the last period of {printable(date)}, from the rows before{grouping(self.data)}"
        return scores and {"time": date, "method": how} | scores

    def _fit(
        self, reader: _ChunkReader, learner: Learner, holds_out: bool, held_out_share: float = 0
    ) -> Trained:
        readers = [partial(reader.training, holds_out, place) for place in self._places]
        learner = deepcopy(learner)  # so that each fit starts from the same random state
        if holds_out and self.data.classes is not None and len(self.data.classes) > 2:
            learner = replace(learner, positive=None)  # its rows may lack a rare class
        return train_on_partitions(
            learner, Partitions(readers, self._jobs.cluster, holds_out, held_out_share)
        )

    def _score(
        self,
        reader: _ChunkReader,
        model: Model,
        held_out_model: Model | None,
        test_keys: Integers | None,
        shuffles: bool,
    ) -> _TableScores:
        classes, jobs = model.targets[0].classes, self._jobs
        keys, key_rows = (None, None) if test_keys is None else np.unique(test_keys, return_counts=True)
        budget = prediction_budget(held_out_model, self.rows) if held_out_model and shuffles else 0
        share = budget and draws_for(budget) / (self.rows * reader.held_out_share)
        scored = jobs.map(partial(reader.score_chunk, held_out_model, classes, keys, share), self._places)
        shuffle = partial(_shuffle, held_out_model if budget else None, budget)
        return jobs.fetch(jobs.call(partial(_sum_up, classes, model.decision, key_rows, shuffle), scored))


def _reader_for(scan: TableScan, reading: ReadOptions) -> _ChunkReader:
    def known(column: Column) -> Column:
        return replace(column, categories=scan.categories.get(column.name) or column.categories)

    data = scan.data
    return _ChunkReader(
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
