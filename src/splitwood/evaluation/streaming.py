"""Decides whether `fit` reads its table in chunks."""

from collections.abc import Mapping
from typing import Any

from splitwood.data.bins import BYTE_BINS
from splitwood.distributed.memory_budget import free_memory, size_text
from splitwood.evaluation.settings import make_learner
from splitwood.evaluation.suited_losses import asked_loss
from splitwood.io.roles import ColumnRoles
from splitwood.io.sources import TableSource
from splitwood.learn.requirements import NeedsWholeTable
from splitwood.methods import METHODS, Task
from splitwood.notices import InputError, Option, Part, Setting

# Past this size, a method that would look at every value uses bins instead.
HUGE_BYTES = 1_000_000_000
# Reading a table whole and growing on it takes about this many times its size.
_COPIES = 4
# For the methods that can switch to bins: the prefix of their trees' settings.
_TREE_PREFIXES = {"cart": "", "forest": "", "extra-trees": "", "bagging": "estimator__"}
_SIZE_LIMITS = ("max_depth", "max_leaf_nodes", "min_samples_leaf", "min_samples_split")
_MOST_LEAVES = 10_000


def settings_for_chunks(
    source: TableSource, method: str, settings: dict[str, Any], roles: ColumnRoles, has_cluster: bool
) -> dict[str, Any] | None:
    """Return what to add to the user's settings to fit in chunks, or None to read the table whole."""
    if has_cluster and not source.files:
        raise ValueError("Workers read their own chunks of the table, so it must be in files.")
    if not has_cluster and not source.is_large:
        return None
    fits = _COPIES * source.size <= free_memory()
    added: dict[str, Any] = {}
    if method in _TREE_PREFIXES and (
        source.size > HUGE_BYTES or not fits or (has_cluster and method == "cart")
    ):
        added = {name: BYTE_BINS for name in [_TREE_PREFIXES[method] + "max_bins"] if name not in settings}
    if (obstacle := _find_obstacle(method, settings | added, roles, has_cluster)) is None:
        return added
    if fits and not has_cluster:
        return None
    ending: Part = (
        ("or leave out ", Option("workers"), " and ", Option("scheduler"))
        if fits
        else f"it would take about {size_text(_COPIES * source.size)}, and {size_text(free_memory())} is free"
    )
    what, remedy = obstacle
    raise InputError(
        "needs_whole_table", what, " needs all the rows in one place. ", remedy, "; ", ending, "."
    )


def _find_obstacle(
    method: str, settings: dict[str, Any], roles: ColumnRoles, has_cluster: bool
) -> tuple[Part, Part] | None:
    """Return what keeps the table from being fitted in chunks, and its remedy."""
    if roles.time:
        return Option("time"), ("Put the latest rows in a file for ", Option("test"))
    if roles.frequency:
        return Option("frequency"), ("Use ", Option("weight"))
    try:
        if _needs_only_bins(method, settings, roles.task) or has_cluster:
            return None
    except NeedsWholeTable as need:
        return need.what, need.remedy
    return f"{method} without max_bins", ("Use ", Setting("max_bins", BYTE_BINS))


def _needs_only_bins(method: str, settings: dict[str, Any], asked: Task | None) -> bool:
    """Ask the learner of the first task that takes these settings, unless the task is known already."""
    faults = []
    if (loss := asked_loss(settings)) is not None:
        settings = settings | {"loss": loss}
    for task in [asked] if asked else METHODS[method].tasks:
        try:
            return make_learner(method, task, settings).requirements().max_bins is not None
        except NeedsWholeTable:
            raise
        except ValueError as fault:
            faults.append(fault)
    # A setting that is only for the other task is a lesser fault than one with a wrong value.
    raise min(faults, key=lambda fault: isinstance(fault, InputError) and fault.kind == "bad_setting")


def with_size_limit(
    added: dict[str, Any], settings: Mapping[str, Any], method: str, rows: int
) -> dict[str, Any]:
    """Limit the size of trees that were switched to bins, since at full size they would fill the memory."""
    is_limited = settings.get("size") == "readable" or any(name.endswith(_SIZE_LIMITS) for name in settings)
    if added and rows >= 100 * _MOST_LEAVES and not is_limited:
        return added | {_TREE_PREFIXES[method] + "min_samples_leaf": rows // _MOST_LEAVES}
    return added
