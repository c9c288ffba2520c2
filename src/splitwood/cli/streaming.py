"""Decides whether `fit` reads its table in chunks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from splitwood.cli.roles import Roles
from splitwood.cli.settings import make_estimator
from splitwood.cli.terminal import remark
from splitwood.cli.workers import Workers
from splitwood.data.bins import BYTE_BINS
from splitwood.distributed.memory_budget import free_memory, size_text
from splitwood.io import chunks
from splitwood.learn.requirements import NeedsWholeTable
from splitwood.methods import METHODS

# Past this size, a method that would look at every value keeps to bins.
HUGE_BYTES = 1_000_000_000
# Reading a table whole and growing on it takes about so many times its size.
_COPIES = 4
# The start of each method's names for its trees' parameters.
_TREE_PARAMETERS = {"cart": "", "forest": "", "extra-trees": "", "bagging": "estimator__"}
_SIZE_LIMITS = ("max_depth", "max_leaf_nodes", "min_samples_leaf", "min_samples_split")
_MOST_LEAVES = 10_000


def settings_for_chunks(
    path: str, method: str, values: dict[str, Any], roles: Roles, workers: Workers
) -> dict[str, Any] | None:
    """What to add to the user's settings, or None if the table is to be read whole."""
    if workers.processes and workers.scheduler:
        raise ValueError("Give --workers to start a cluster here or --scheduler to join one, not both.")
    size, is_asked = chunks.table_size(path), any(workers)
    if is_asked and size == 0 and not Path(path).is_file():
        raise ValueError("Workers read their own parts of the table, so it must be in files.")
    if not is_asked and not chunks.is_large(path):
        return None
    fits = _COPIES * size <= free_memory()
    added: dict[str, Any] = {}
    if method in _TREE_PARAMETERS and (size > HUGE_BYTES or not fits or (is_asked and method == "cart")):
        added = {name: BYTE_BINS for name in [_TREE_PARAMETERS[method] + "max_bins"] if name not in values}
    try:
        _check_roles(roles)
        if _keeps_to_bins(method, values | added) or is_asked:
            return added
        raise NeedsWholeTable(f"{method} without max_bins", f"Set max_bins={BYTE_BINS}")
    except NeedsWholeTable as need:
        if fits and not is_asked:
            return None
        remedy = (
            "or leave out --workers and --scheduler"
            if fits
            else f"it would take about {size_text(_COPIES * size)}, and {size_text(free_memory())} is free"
        )
        raise ValueError(f"{need.what} needs all the rows in one place. {need.remedy}; {remedy}.") from None


def _check_roles(roles: Roles) -> None:
    if roles.time:
        raise NeedsWholeTable("--time", "Put the latest rows in a file for --test")
    if roles.frequency:
        raise NeedsWholeTable("--frequency", "Use --weight")


def _keeps_to_bins(method: str, values: dict[str, Any]) -> bool:
    """The task isn't known yet, so it asks the first estimator that takes these settings."""
    faults = []
    for task in METHODS[method].tasks:
        try:
            return make_estimator(method, task, values, {})._learner().requirements().max_bins is not None
        except NeedsWholeTable:
            raise
        except ValueError as fault:
            faults.append(fault)
    raise faults[0]


def with_added(values: Mapping[str, Any], added: Mapping[str, Any], method: str, rows: int) -> dict[str, Any]:
    """Trees that weren't asked to keep to bins get a limit on their size too, since they would fill the
    memory.
    """
    added = dict(added)
    if added and rows >= 100 * _MOST_LEAVES and not any(name.endswith(_SIZE_LIMITS) for name in values):
        added[_TREE_PARAMETERS[method] + "min_samples_leaf"] = rows // _MOST_LEAVES
    if added:
        words = " ".join(f"--set {name.replace('__', '.')}={value}" for name, value in added.items())
        remark(f"The table is read in parts, so it is fitted with {words}.")
    return {**values, **added}
