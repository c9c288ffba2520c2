"""Fits the baseline GLM of a large table to a sample from all its chunks."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from splitwood.arrays import Mask
from splitwood.evaluation.chunk_reader import ChunkReader, PlacedChunk
from splitwood.evaluation.glm import MOST_CELLS, MOST_ROWS
from splitwood.evaluation.sample import Sample
from splitwood.evaluation.training_table import TrainingTable
from splitwood.model.linear import LinearModel


def draw_for_glm(reader: ChunkReader, data: TrainingTable, place: PlacedChunk) -> tuple[Sample, Mask]:
    """Return some of a chunk's rows, weighted to stand for them all, and which of those are trained on.

    It draws as many zeros, and as many other values, as `fit_glm` could want of either.
    """
    rows, tally = reader.read(place), data.tally
    alike = np.where(rows.sample.y == 0, tally.zero, tally.negative + tally.positive)
    shares = np.minimum(min(MOST_ROWS, MOST_CELLS / len(data.features)) / np.maximum(alike, 1), 1)
    weights = 1 / shares if rows.sample.weights is None else rows.sample.weights / shares
    is_drawn = rows.drawn(shares)
    return replace(rows.sample, weights=weights, groups=None).within(is_drawn), rows.is_trained[is_drawn]


def fit_glms(
    data: TrainingTable, drawn: Iterable[tuple[Sample, Mask]]
) -> tuple[LinearModel | None, LinearModel | None]:
    """Return the GLM of all the drawn rows, and that of those that aren't held out."""
    samples, are_trained = zip(*(pair for pair in drawn if len(pair[0])), strict=True)
    sample = Sample.joined(samples)
    return data.fit_glm(sample), data.fit_glm(sample.within(np.concatenate(are_trained)))
