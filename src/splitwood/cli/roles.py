"""What the user says each column is for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

from splitwood.io.grid import Grid
from splitwood.wording import quoted

_SINGLE = ("weight", "frequency", "group", "time")
_REPEATED = ("drop", "keep", "categorical", "numeric", "keep_case")
_EXCLUSIVE = [
    ("keep", "drop"),
    ("numeric", "categorical"),
    ("target", "drop"),
    *product(("weight", "frequency"), ("keep", "categorical")),
    *combinations(("target", *_SINGLE), 2),
]


@dataclass(frozen=True)
class Roles:
    target: str
    task: str | None = None
    weight: str | None = None
    frequency: str | None = None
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
        """Names that tell the header from a title."""
        return [self.target, *self.drop, *self.keep, *self.categorical]

    def spelled_as_in(self, grid: Grid) -> "Roles":
        check_one_weight(self.weight, self.frequency)
        if self.group and self.no_group:
            raise ValueError("Give --group or --no-group, not both.")
        found = {"target": [grid.require(self.target, "to predict")]} | {
            role: [grid.require(name, f"for --{role.replace('_', '-')}") for name in self._names(role)]
            for role in (*_SINGLE, *_REPEATED)
        }
        for one, other in _EXCLUSIVE:
            if both := set(found[one]) & set(found[other]):
                raise ValueError(f"{quoted(min(both))} is given to both --{one} and --{other}.")
        spelled: dict[str, Any] = {
            role: names if role in _REPEATED else next(iter(names), None) for role, names in found.items()
        }
        return replace(self, **spelled)

    def _names(self, role: str) -> Sequence[str]:
        given = getattr(self, role)
        return [given] if isinstance(given, str) else given or ()


def check_one_weight(weight: str | None, frequency: str | None) -> None:
    if weight and frequency:
        raise ValueError("Give --weight for sampling weights or --frequency for counts of cases, not both.")
