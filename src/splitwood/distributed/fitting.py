"""Fits a learner to a table in partitions, on this machine or on a cluster."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from splitwood import progress
from splitwood.data.communicator import SINGLE_PROCESS
from splitwood.data.dataset import Dataset
from splitwood.distributed.bin_mapper import BinMapper, make_bin_mapper
from splitwood.distributed.deriving import with_derived_columns
from splitwood.distributed.holdout import held_out_with_duplicates
from splitwood.distributed.memory_budget import MemoryBudget, check_machine, free_memory
from splitwood.distributed.partitions import Job, Partition, Partitions
from splitwood.distributed.samples import InPartitions
from splitwood.distributed.schema_scan import SchemaScan, Span, scan_schema
from splitwood.learn.finishing import finished
from splitwood.learn.learner import Learner, Trained
from splitwood.learn.requirements import Requirements
from splitwood.model.provenance import Provenance, checksum
from splitwood.threads import count_threads

# The steps of the progress bar. Each pass over the partitions takes one, and growing takes the rest.
_STEPS = 20


class ThisMachine(NamedTuple):
    """Runs a fit in this process. It has the same `check` and `run` as `Cluster`."""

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
    ) -> Trained:
        with progress.step(0, _STEPS):
            blocks = partitions.map(partial(bin_mapper.encode, threads=self.threads), spans)
            shard = bin_mapper.shard(
                bin_mapper.pack(filter(None, blocks), bin_mapper.scan.rows), SINGLE_PROCESS, SINGLE_PROCESS
            )
        with progress.step(1, _STEPS, _STEPS - 1):
            return job(shard, self.threads)


def train_on_partitions(learner: Learner, partitions: Partitions) -> Trained:
    """Scan the schema, choose the bins, pack the rows into shards, and train on those in step."""
    requirements, progress_bar = learner.requirements(), learner.progress_bar()
    if partitions.cluster and learner.setting("callback"):
        raise ValueError(
            "callbacks can't be used on a cluster, whose workers run the rounds. Leave them out, or fit "
            "without a Dask client."
        )
    if partitions.held_out_share:
        requirements = requirements._replace(finds_duplicates=True)
    changes: dict[str, Any] = {"verbose": 0} if learner.setting("verbose") else {}
    if learner.random_state is None:  # every worker must draw the same numbers
        changes["random_state"] = np.random.RandomState()
    learner = replace(learner, **changes)
    job = partial(_train_on_shard, learner, partitions.held_out_share)
    with progress_bar:
        with progress.step(0, _STEPS):
            scan, spans = scan_schema(
                partitions,
                learner.setting("categorical_features"),
                learner.setting("missing_values"),
                learner.task == "classification",
                learner.setting("class_weight"),
            )
        learner.check_roles(scan.targets[0])
        table = InPartitions(partitions, scan, spans, learner)  # without the derived columns
        host = partitions.cluster or ThisMachine(count_threads(learner.n_jobs))
        host.check(scan, requirements)
        with progress.unreported():
            scan = with_derived_columns(learner, partitions, scan, spans)
        host.check(scan, requirements)  # again, since derived columns take memory too
        with progress.step(1, _STEPS):
            bin_mapper = make_bin_mapper(partitions, scan, spans, requirements)
        with progress.step(2, _STEPS, _STEPS - 3):
            trained = host.run(job, partitions, spans, bin_mapper, requirements)
        with progress.unreported():
            model = finished(trained.model, trained.held_out, table)
        details, provenance = dict(trained.details), None
        if model.provenance and not partitions.is_trial:
            with progress.step(_STEPS - 1, _STEPS):
                scan = replace(scan, schema=model.schema)
                provenance = _provenance(partitions, scan, spans, model.provenance.features)
    if details.get("held_out") is not None:
        details["held_out"] = np.split(details["held_out"], [span.first_row for span in spans[1:]])
    return replace(trained, model=replace(model, provenance=provenance), details=details, held_out=None)


def _train_on_shard(learner: Learner, held_out_share: float, shard: Dataset, threads: int) -> Trained:
    # The copy gives each worker in one process a random state of its own.
    trained = replace(copy.deepcopy(learner), n_jobs=learner.n_jobs or threads).train(shard)
    if not held_out_share:
        return trained
    return replace(
        trained, details={**trained.details, "held_out": held_out_with_duplicates(shard, held_out_share)}
    )


def _provenance(
    partitions: Partitions, scan: SchemaScan, spans: Sequence[Span], features: tuple[int, ...]
) -> Provenance:
    return Provenance(features, sum(partitions.map(partial(_checksum, scan, features), spans)) % 2**32)


def _checksum(scan: SchemaScan, features: tuple[int, ...], partition: Partition, span: Span) -> int:
    if span.rows == 0:
        return 0
    values = scan.read(partition, span, features)
    return checksum([values.targets[:, 0], *values.columns], None)
