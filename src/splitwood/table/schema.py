"""What a model remembers of its table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from splitwood import _core

Kind = Literal["number", "date", "ordered", "category"]
LevelType = Literal["text", "number", "boolean"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    # As `levels.level_text` spells them. A level's code is its place here.
    levels: tuple[str, ...] = ()
    level_type: LevelType = "text"

    @property
    def has_levels(self) -> bool:
        return self.kind in ("ordered", "category")

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    # Whether the names are the user's own. If not, later tables match by position.
    named: bool

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def kinds(self) -> list[_core.Kind]:
        return [_core.Kind[column.kind] for column in self.columns]

    def with_levels_of(self, features: set[int]) -> "Schema":
        """Forget the other columns' levels, so that a model doesn't carry names and ids that it never uses."""
        columns = (
            column if feature in features else replace(column, levels=())
            for feature, column in enumerate(self.columns)
        )
        return replace(self, columns=tuple(columns))
