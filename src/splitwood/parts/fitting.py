"""Fits an estimator to a table in parts, on this machine or on a cluster."""

import copy
import numbers
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import clone, is_classifier

from splitwood import progress
from splitwood.estimators.base import Estimator
from splitwood.growth.peers import ALONE
from splitwood.model.provenance import Provenance, checksum
from splitwood.parts.coding import Coding, choose_coding
from splitwood.parts.holding_out import held_out_with_copies
from splitwood.parts.needs import Needs, NeedsWholeTable
from splitwood.parts.parts import Part, Parts
from splitwood.parts.room import Room, check_machine, free_memory
from splitwood.parts.shard import Job, Shard
from splitwood.parts.survey import Span, Survey, survey_parts
from splitwood.threads import count_threads

AnyEstimator = TypeVar("AnyEstimator", bound=Estimator)
# Of the progress bar. Each pass over the parts takes one, and growing takes the rest.
_STEPS = 20


class ThisMachine(NamedTuple):
    """It does what splitwood.cluster.crew.Cluster does, as a peer alone."""

    threads: int

    def check(self, survey: Survey, needs: Needs) -> None:
        check_machine(survey, needs, Room(free_memory(), self.threads))

    def run(
        self, job: Job, parts: Parts, spans: Sequence[Span], coding: Coding, needs: Needs
    ) -> dict[str, Any]:
        with progress.step(0, _STEPS):
            blocks = parts.map(partial(coding.encode, threads=self.threads), spans)
            shard = coding.shard(coding.pack(filter(None, blocks), coding.survey.rows), ALONE, ALONE)
        with progress.step(1, _STEPS, _STEPS - 1):
            return job(shard, self.threads)


def needs_of(estimator: Estimator) -> Needs:
    """Raises NeedsWholeTable if it can't learn from parts."""
    estimator._check_parameters()
    given = estimator.get_params(deep=False)
    if given.get("warm_start"):
        raise NeedsWholeTable("warm_start", "Leave it out")
    if given["weight_type"] == "frequency":
        raise NeedsWholeTable("weight_type='frequency'", "Repeat the rows instead")
    if not isinstance(given.get("cv"), numbers.Integral | None):
        raise NeedsWholeTable(
            "A splitter as cv", "Pass a number of folds, and groups if some rows belong together"
        )
    return estimator._needs()


def fit_in_parts(estimator: AnyEstimator, X: Any, y: Any, sample_weight: Any, groups: Any) -> AnyEstimator:
    needs, parts = needs_of(estimator), X
    if not isinstance(parts, Parts):
        from splitwood.cluster.collections import as_parts

        parts = as_parts(Part(X, y, sample_weight, groups))
    needs = needs._replace(finds_copies=True) if parts.held_out_share else needs
    twin = clone(estimator)
    if twin.random_state is None:  # every peer must draw the same
        twin.random_state = np.random.RandomState()
    if is_shown := bool(getattr(twin, "verbose", False)):
        twin.verbose = 0
    with progress.bar("Growing", is_shown):
        with progress.step(0, _STEPS):
            survey, spans = survey_parts(
                parts,
                twin._categorical_features(),
                twin._missing_values(),
                is_classifier(twin),
                twin._class_weight(),
            )
        host = parts.cluster or ThisMachine(count_threads(twin.n_jobs))
        host.check(survey, needs)
        with progress.step(1, _STEPS):
            coding = choose_coding(parts, survey, spans, needs)
        with progress.step(2, _STEPS, _STEPS - 3):
            fitted = host.run(partial(_fit_shard, twin, parts.held_out_share), parts, spans, coding, needs)
        with progress.step(_STEPS - 1, _STEPS):
            model = fitted["model_"]
            provenance = None
            if not parts.is_trial:
                provenance = _provenance(
                    parts, replace(survey, schema=model.schema), spans, model.provenance.features
                )
    fitted["model_"] = replace(model, provenance=provenance)
    if fitted.get("held_out_") is not None:
        fitted["held_out_"] = np.split(fitted["held_out_"], [span.first_row for span in spans[1:]])
    for name in vars(estimator).keys() - vars(twin).keys():
        if name.endswith("_"):
            delattr(estimator, name)
    estimator.__dict__.update(fitted)
    return estimator


def _fit_shard(estimator: Any, held_out_share: float, shard: Shard, threads: int) -> dict[str, Any]:
    own = copy.deepcopy(estimator)
    own.n_jobs = own.n_jobs or threads
    own.fit(shard, None, shard.weights)
    if held_out_share:
        own.held_out_ = held_out_with_copies(shard, held_out_share)
    return {name: value for name, value in vars(own).items() if name not in vars(estimator)}


def _provenance(parts: Parts, survey: Survey, spans: Sequence[Span], features: tuple[int, ...]) -> Provenance:
    return Provenance(features, sum(parts.map(partial(_checksum, survey, features), spans)) % 2**32)


def _checksum(survey: Survey, features: tuple[int, ...], part: Part, span: Span) -> int:
    if span.rows == 0:
        return 0
    cells = survey.read(part, span, features)
    return checksum([cells.targets[:, 0], *cells.columns], None)
