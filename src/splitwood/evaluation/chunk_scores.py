"""Scores the held-out rows of each chunk where it is read, and sums up what the chunks found."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from splitwood.arrays import Array, Floats, Integers
from splitwood.evaluation.chunk_reader import ChunkReader, PlacedChunk
from splitwood.evaluation.held_out import stacked
from splitwood.evaluation.importances import (
    loss_increase,
    take_rows,
)
from splitwood.evaluation.intervals import intervals_from
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.scores import Scores, score
from splitwood.evaluation.training_table import ColumnCounts, TrainingTable
from splitwood.io.keys import NO_KEY, key_hashes
from splitwood.learn.ensemble.permutation import LossIncrease
from splitwood.learn.learner import Learner
from splitwood.model.decision import Decision
from splitwood.model.fitted import Model
from splitwood.model.intervals import Intervals
from splitwood.model.linear import LinearModel
from splitwood.model.tree_predictor import Rows


class _ChunkScores(NamedTuple):
    """A chunk's column counts, and the predictions for its held-out rows."""

    counts: ColumnCounts
    shared_keys: Integers | None  # the indices of the test table's groups that the chunk has too
    held_out: Sample | None = None  # without its table
    values: Floats | None = None
    glm_values: Floats | None = None
    # These are a few of those rows: with their columns encoded, and with their predictions.
    to_shuffle: tuple[list[Array], Sample] | None = None
    to_calibrate: tuple[Sample, Floats] | None = None


class TableScores(NamedTuple):
    counts: ColumnCounts
    overlap: float  # the share of the test table's rows whose group this table has
    scores: Scores | None = None
    rises: Sequence[LossIncrease] = ()
    intervals: tuple[Intervals, ...] = ()


@dataclass(frozen=True, eq=False)
class ChunkScorer:
    """Predicts the held-out rows of each chunk by a `model` and a `glm` that didn't see them."""

    reader: ChunkReader
    model: Model | None  # None if no rows are held out
    classes: Array | None
    glm: LinearModel | None
    test_keys: Integers | None  # the test table's groups, in ascending order
    # The shares of those rows to keep for the importances, and for the intervals.
    shuffled_share: float
    calibrating_share: float

    def __call__(self, place: PlacedChunk) -> _ChunkScores:
        rows, model = self.reader.read(place), self.model
        found = _ChunkScores(
            ColumnCounts.of(rows.sample.table, self.reader.with_categories),
            None if self.test_keys is None else _places_among(self.test_keys, rows.sample.groups),
        )
        if model is None or not rows.is_scored.any():
            return found
        held_out = rows.sample.within(rows.is_scored)
        values = held_out.predict(model, self.classes)
        if count := math.ceil(self.shuffled_share * len(held_out)):
            few = held_out.take(np.random.default_rng(place.first_row).permutation(len(held_out))[:count])
            encoded = take_rows(model, model.encode(few.table, None), np.arange(len(few)))
            found = found._replace(to_shuffle=(encoded, replace(few, table=None, groups=None)))
        if self.calibrating_share:
            counted = held_out.counted_rows
            if len(drawn := counted[rows.drawn(self.calibrating_share)[rows.is_scored][counted]]):
                found = found._replace(to_calibrate=(held_out.take(drawn), values[drawn]))
        bare = replace(held_out, table=None, groups=None)
        return found._replace(held_out=bare, values=values, glm_values=held_out.predict_glm(self.glm))


def _places_among(ascending: Integers, names: Any) -> Integers:
    keys = np.unique(key_hashes(pa.array(names, pa.large_string())))
    places = ascending.searchsorted(keys).clip(max=len(ascending) - 1)
    return places[(ascending[places] == keys) & (keys != NO_KEY)]


def sum_up(
    data: TrainingTable,
    decision: Decision,
    learner: Learner,
    key_rows: Integers | None,
    shuffle: Callable[[list[tuple[list[Array], Sample]]], list[LossIncrease]],
    chunks: Iterable[_ChunkScores],
) -> TableScores:
    """Return the scores, importances and intervals that the held-out rows give."""
    counts, scored = ColumnCounts(0, {}, {}), list[_ChunkScores]()
    is_shared = np.zeros(0 if key_rows is None else len(key_rows), dtype=bool)
    for chunk in chunks:
        counts = counts.plus(chunk.counts)
        if chunk.shared_keys is not None:
            is_shared[chunk.shared_keys] = True
        if chunk.held_out is not None:
            scored.append(chunk._replace(counts=counts, shared_keys=None))
    overlap = 0.0 if key_rows is None else float(key_rows[is_shared].sum() / key_rows.sum())
    if not scored:
        return TableScores(counts, overlap)
    _, _, tests, values, glm_values, to_shuffle, to_calibrate = zip(*scored, strict=True)
    truth = data.truth_of(Sample.joined(tests))._replace(glm_values=stacked(glm_values))
    scores = score(np.concatenate(values), truth, decision)
    intervals = _calibrate(learner, [*filter(None, to_calibrate)])
    return TableScores(counts, overlap, scores, shuffle([*filter(None, to_shuffle)]), intervals)


def _calibrate(learner: Learner, parts: list[tuple[Sample, Floats]]) -> tuple[Intervals, ...]:
    if not parts:
        return ()
    samples, values = zip(*parts, strict=True)
    sample = Sample.joined(samples)
    return intervals_from(learner, sample, np.arange(len(sample)), np.concatenate(values))


def shuffle_chunks(
    model: Model | None, budget: int, parts: list[tuple[list[Array], Sample]]
) -> list[LossIncrease]:
    """Shuffle rows from all the chunks together, since in a sorted file a column varies little within one."""
    if (
        model is None
        or not parts
        or not len((sample := Sample.joined([few for _, few in parts])).counted_rows)
    ):
        return []
    columns = [np.concatenate(pieces) for pieces in zip(*(own for own, _ in parts), strict=True)]
    truth = sample.truth(model.targets[0].classes)
    return [
        loss_increase(
            model, Rows([*columns], len(sample), 1), truth.values, truth.weights, budget, truth.offset
        )
    ]
