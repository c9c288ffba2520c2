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
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.distributed.bin_mapper import BinMapper, make_bin_mapper
from splitwood.distributed.holdout import held_out_with_copies
from splitwood.distributed.memory_budget import MemoryBudget, check_machine, free_memory
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.distributed.schema_scan import SchemaScan, Span, scan_schema
from splitwood.distributed.shard import Job, Shard
from splitwood.estimators.base import Estimator
from splitwood.learn.requirements import NeedsWholeTable, Requirements
from splitwood.model.provenance import Provenance, checksum
from splitwood.threads import count_threads

AnyEstimator = TypeVar("AnyEstimator", bound=Estimator)
# Of the progress bar. Each pass over the parts takes one, and growing takes the rest.
_STEPS = 20


class ThisMachine(NamedTuple):
    """It does what splitwood.distributed.cluster.worker_group.Cluster does, as a peer alone."""

    threads: int

    def check(self, scan: SchemaScan, requirements: Requirements) -> None:
        check_machine(scan, requirements, MemoryBudget(free_memory(), self.threads))

    def run(
        self,
        job: Job,
        partitions: Partitions,
        spans: Sequence[Span],
        bin_mapper: BinMapper,
        requirements: Requirements,
    ) -> dict[str, Any]:
        with progress.step(0, _STEPS):
            blocks = partitions.map(partial(bin_mapper.encode, threads=self.threads), spans)
            shard = bin_mapper.shard(
                bin_mapper.pack(filter(None, blocks), bin_mapper.scan.rows), SINGLE_PROCESS, SINGLE_PROCESS
            )
        with progress.step(1, _STEPS, _STEPS - 1):
            return job(shard, self.threads)


def requirements_of(estimator: Estimator) -> Requirements:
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


def fit_partitions(estimator: AnyEstimator, X: Any, y: Any, sample_weight: Any, groups: Any) -> AnyEstimator:
    requirements, partitions = requirements_of(estimator), X
    if not isinstance(partitions, Partitions):
        from splitwood.distributed.cluster.collections import as_partitions

        partitions = as_partitions(Partition(X, y, sample_weight, groups))
    requirements = requirements._replace(finds_copies=True) if partitions.held_out_share else requirements
    twin = clone(estimator)
    if twin.random_state is None:  # every peer must draw the same
        twin.random_state = np.random.RandomState()
    if is_shown := bool(getattr(twin, "verbose", False)):
        twin.verbose = 0
    with progress.bar("Growing", is_shown):
        with progress.step(0, _STEPS):
            scan, spans = scan_schema(
                partitions,
                twin._categorical_features(),
                twin._missing_values(),
                is_classifier(twin),
                twin._class_weight(),
            )
        host = partitions.cluster or ThisMachine(count_threads(twin.n_jobs))
        host.check(scan, requirements)
        with progress.step(1, _STEPS):
            bin_mapper = make_bin_mapper(partitions, scan, spans, requirements)
        with progress.step(2, _STEPS, _STEPS - 3):
            fitted = host.run(
                partial(_fit_shard, twin, partitions.held_out_share),
                partitions,
                spans,
                bin_mapper,
                requirements,
            )
        with progress.step(_STEPS - 1, _STEPS):
            model = fitted["model_"]
            provenance = None
            if not partitions.is_trial:
                provenance = _provenance(
                    partitions, replace(scan, schema=model.schema), spans, model.provenance.features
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


def _provenance(
    partitions: Partitions, scan: SchemaScan, spans: Sequence[Span], features: tuple[int, ...]
) -> Provenance:
    return Provenance(features, sum(partitions.map(partial(_checksum, scan, features), spans)) % 2**32)


def _checksum(scan: SchemaScan, features: tuple[int, ...], partition: Partition, span: Span) -> int:
    if span.rows == 0:
        return 0
    cells = scan.read(partition, span, features)
    return checksum([cells.targets[:, 0], *cells.columns], None)
