"""Fits and scores a table a chunk at a time. On a cluster, the rows are scored where they are read."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from splitwood import progress
from splitwood.arrays import Integers
from splitwood.distributed.fitting import train_on_partitions
from splitwood.distributed.partitions import Partitions
from splitwood.evaluation.amounts import TargetTally
from splitwood.evaluation.chunk_glm import draw_for_glm, fit_glms
from splitwood.evaluation.chunk_jobs import ChunkJobs
from splitwood.evaluation.chunk_reader import ChunkReader, PlacedChunk, reader_for
from splitwood.evaluation.chunk_scan import scan_chunks
from splitwood.evaluation.chunk_scores import (
    ChunkScorer,
    TableScores,
    shuffle_chunks,
    sum_up,
)
from splitwood.evaluation.decisions import DecisionOptions
from splitwood.evaluation.file_details import with_file_details
from splitwood.evaluation.forward import influential_date
from splitwood.evaluation.held_out import grouping
from splitwood.evaluation.importances import (
    draws_for,
    lacks_importances,
    prediction_budget,
    with_importances,
)
from splitwood.evaluation.labelled import overlap_caveat, predict_labelled
from splitwood.evaluation.preparation import report_dropped
from splitwood.evaluation.scores import Scores, score
from splitwood.evaluation.spool import Spool
from splitwood.evaluation.training_table import TrainingTable
from splitwood.io.chunks import RowGroups
from splitwood.io.read_options import ReadOptions
from splitwood.io.roles import ColumnRoles
from splitwood.io.sources import TableSource
from splitwood.learn.held_out import calibration_rows
from splitwood.learn.learner import Learner, Trained
from splitwood.model.fitted import Model
from splitwood.model.linear import LinearModel
from splitwood.notices import ignore
from splitwood.wording import printable

_FEWEST_ROWS_TO_HOLD_OUT = 50


class _Refit(NamedTuple):
    """A model and its baseline GLM, fitted without the held-out rows."""

    model: Model | None = None
    glm: LinearModel | None = None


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
        self._places = [*map(PlacedChunk, chunks, range(len(chunks)), firsts)]
        self._spool = None
        # Parquet comes typed, and a cluster's workers read for themselves.
        if cluster is None and not all(isinstance(chunk, RowGroups) for chunk in chunks):
            self._spool = Spool(source.size)
            self._places = [place._replace(spool=self._spool) for place in self._places]
        self._reader = reader_for(scan, replace(quiet, expected=scan.names, column_missing={}))

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def tally_target(self) -> None:
        """Read every chunk for the kinds of number in the target, since the excerpt may lack its one zero."""
        jobs = self._jobs
        with progress.unreported():
            tally = jobs.call(partial(reduce, TargetTally.plus), jobs.map(self._reader.tally, self._places))
            self.data = replace(self.data, chunks_tally=jobs.fetch(tally))

    def fit_and_score(
        self,
        learner: Learner,
        decision_options: DecisionOptions,
        test: TableSource | None,
        with_intervals: bool,
    ) -> tuple[Model, TrainingTable, Scores | None]:
        """Return the model of all the rows, the table's description, and the scores.

        Those are on the test table, or else are a second model's on the rows that it held out. Any intervals
        come from those rows in either case.
        """
        data, reader = self.data, self._reader
        fits = 1 + (holds_out := (test is None or with_intervals) and self.rows >= _FEWEST_ROWS_TO_HOLD_OUT)
        with progress.step(0, fits):
            fitted = self._fit(reader, learner, False, reader.held_out_share * holds_out)
        if has_duplicates := holds_out and fitted.details.get("held_out") is not None:
            pairs = zip(self._places, fitted.details["held_out"], strict=True)
            self._places = [place._replace(held_out=held_out) for place, held_out in pairs]
        with progress.step(1, fits):
            held_out_model = self._fit(reader, learner, True).model if holds_out else None
        model = decision_options.applied_to(fitted.model)
        data = self.data = replace(data, classes=model.targets[0].classes)
        with progress.unreported():
            glm, held_out_glm = self._fit_glms(reader)
            if test is None or holds_out:
                shuffles = test is None and lacks_importances(model)
                found = self._score(
                    reader, learner, model, _Refit(held_out_model, held_out_glm), with_intervals, shuffles
                )
                model = with_importances(replace(model, intervals=found.intervals), found.rises)
            model = with_file_details(replace(model, glm=glm), data)
            if test is None:
                how, scores = f"a held-out 1/{1 / reader.held_out_share:.0f} of the table", found.scores
                how += grouping(data, has_duplicates)
            else:
                tested = predict_labelled(model, test, self._reading, group=data.group)
                found = self._score(reader, learner, model, _Refit(), test_keys=tested.group_keys)
                how = "the test file" + overlap_caveat(data.group or "", found.overlap)
                scores = score(tested.values, tested.truth._replace(measure=data.measure), model.decision)
        report_dropped(self.rows, found.counts.rows, data.target.name, self._reading)
        return model, replace(data, counts=found.counts), scores and {"method": how} | scores

    def score_forward(self, learner: Learner, model: Model) -> tuple[Model, Scores | None]:
        """If the model relies on a date, score the latest rows with a refit on the rows before.

        The model is returned with any intervals made anew from those rows.
        """
        if (date := influential_date(model)) is None or date not in self._cutoffs:
            return model, None
        reader = replace(self._reader, cutoff=(self.data.features[date].column, self._cutoffs[date]))
        scores = None
        # The earlier rows may be too few, which is no reason to lose the fit.
        with progress.stage("Scoring later rows"), suppress(ValueError):
            held_out_model = self._fit(reader, learner, True).model
            with progress.unreported():
                refit = _Refit(held_out_model, self._fit_glms(reader)[1])
                found = self._score(reader, learner, model, refit, bool(model.intervals))
            model = with_file_details(replace(model, intervals=found.intervals or model.intervals), self.data)
            scores = found.scores
        how = f"the last period of {printable(date)}, from the rows before{grouping(self.data)}"
        return model, scores and {"time": date, "method": how} | scores

    def _fit(
        self, reader: ChunkReader, learner: Learner, holds_out: bool, held_out_share: float = 0
    ) -> Trained:
        readers = [partial(reader.training, holds_out, place) for place in self._places]
        learner = deepcopy(learner)  # so that each fit starts from the same random state
        if holds_out and self.data.classes is not None and len(self.data.classes) > 2:
            learner = replace(learner, positive=None)  # its rows may lack a rare class
        return train_on_partitions(
            learner, Partitions(readers, self._jobs.cluster, holds_out, held_out_share)
        )

    def _fit_glms(self, reader: ChunkReader) -> tuple[LinearModel | None, LinearModel | None]:
        """Return the baseline GLM of all the rows, and that of those that the reader doesn't hold out."""
        if not self.data.has_glm:
            return None, None
        drawn = self._jobs.map(partial(draw_for_glm, reader, self.data), self._places)
        return self._jobs.fetch(self._jobs.call(partial(fit_glms, self.data), drawn))

    def _score(
        self,
        reader: ChunkReader,
        learner: Learner,
        model: Model,
        refit: _Refit,
        with_intervals: bool = False,
        shuffles: bool = False,
        test_keys: Integers | None = None,
    ) -> TableScores:
        data, jobs, held_out_rows = self.data, self._jobs, self.rows * reader.held_out_share
        keys, key_rows = (None, None) if test_keys is None else np.unique(test_keys, return_counts=True)
        budget = prediction_budget(refit.model, self.rows) if refit.model and shuffles else 0
        calibrating = len(calibration_rows(self.rows, len(data.features))) if with_intervals else 0
        shares = budget and draws_for(budget) / held_out_rows, calibrating / held_out_rows
        scored = jobs.map(
            ChunkScorer(reader, refit.model, data.classes, refit.glm, keys, *shares), self._places
        )
        shuffle = partial(shuffle_chunks, refit.model if budget else None, budget)
        return jobs.fetch(
            jobs.call(partial(sum_up, data, model.decision, learner, key_rows, shuffle), scored)
        )
