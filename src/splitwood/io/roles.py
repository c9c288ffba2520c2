"""What the user says each column is for: the target, a weight, a group, and so on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations, product
from numbers import Integral
from typing import Any, get_args

from splitwood.io.grid import Grid
from splitwood.io.keywords import as_list, bad_value
from splitwood.methods import Task
from splitwood.notices import InputError, Option
from splitwood.wording import quoted

_SINGLE = ("weight", "frequency", "exposure", "offset", "group", "time")
_REPEATED = ("drop", "keep", "categorical", "numeric", "keep_case")
_EXCLUSIVE = [
    ("keep", "drop"),
    ("numeric", "categorical"),
    ("target", "drop"),
    *product(("weight", "frequency", "exposure", "offset"), ("keep", "categorical")),
    *combinations(("target", *_SINGLE), 2),
]


@dataclass(frozen=True)
class ColumnRoles:
    target: str
    task: Task | None = None
    weight: str | None = None
    frequency: str | None = None
    exposure: str | None = None
    offset: str | None = None
    group: str | None = None
    time: str | None = None
    no_group: bool = False
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    keep_case: Sequence[str] = ()

    @property
    def expected(self) -> list[str]:
        """The names that tell the header from a title above it."""
        return [self.target, *self.drop, *self.keep, *self.categorical]

    def spelled_as_in(self, grid: Grid) -> "ColumnRoles":
        """Return the roles with the grid's spelling of each name, and refuse any that conflict."""
        found = {"target": [grid.require(self.target, "to predict")]} | {
            role: [grid.require(name, ("for ", Option(role))) for name in as_list(getattr(self, role))]
            for role in (*_SINGLE, *_REPEATED)
        }
        for one, other in _EXCLUSIVE:
            if both := set(found[one]) & set(found[other]):
                roles = Option(one), " and ", Option(other)
                raise InputError("conflicting_options", f"{quoted(min(both))} is given to both ", roles, ".")
        spelled: dict[str, Any] = {
            role: names if role in _REPEATED else next(iter(names), None) for role, names in found.items()
        }
        return replace(self, **spelled)


ROLE_KEYWORDS = tuple(one.name for one in fields(ColumnRoles) if one.name != "target")


def make_roles(target: Any, options: Mapping[str, Any]) -> ColumnRoles:
    """Check the target and those of the `options` that are ROLE_KEYWORDS, and return them as ColumnRoles."""
    given = {name: options[name] for name in ROLE_KEYWORDS if options.get(name) is not None}
    given["target"] = target
    for role in given.keys() & {"target", *_SINGLE, *_REPEATED}:
        names = as_list(given[role]) if role in _REPEATED else [given[role]]
        # A frame's labels may be integers.
        if not all(isinstance(name, str | Integral) for name in names):
            expected = "names of columns" if role in _REPEATED else "a column's name"
            raise InputError(
                "bad_option", Option(role), f" takes {expected}, not this {type(given[role]).__name__}."
            )
        given[role] = [*map(str, names)] if role in _REPEATED else str(names[0])
    roles = ColumnRoles(**given)
    if roles.task not in (None, *get_args(Task)):
        raise bad_value("task", " or ".join(map(repr, get_args(Task))), roles.task)
    check_one_weight(roles.weight, roles.frequency)
    if roles.exposure and (roles.task == "classification" or roles.target in roles.categorical):
        fault = " is for a count or an amount, so the target can't be taken for classes."
        raise InputError("conflicting_options", Option("exposure"), fault)
    if roles.group and roles.no_group:
        raise InputError(
            "conflicting_options", "Give ", Option("group"), " or ", Option("no_group", True), ", not both."
        )
    return roles


def check_one_weight(weight: str | None, frequency: str | None) -> None:
    if weight and frequency:
        advice = "Give ", Option("weight"), " for sampling weights or ", Option("frequency")
        raise InputError("conflicting_options", advice, " for counts of cases, not both.")
