"""A learner's settings: dataclass fields that know which task they are for, and are checked when made."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar

import numpy as np

from splitwood.learn.constraints import ALLOWED, Allowed, check_parameters, word
from splitwood.methods import Task

_TASK_DEFAULT: Any = object()


def choice(*, classification: tuple[str, ...] = (), regression: tuple[str, ...] = ()) -> Any:
    """Declare a setting whose value is one of a few strings for each task. The first is the default."""
    words = {"classification": classification, "regression": regression}
    tasks = [task for task in words if words[task]]
    return field(default=_TASK_DEFAULT, metadata={"tasks": tasks, "words": words})


def only_for(task: Task, default: Any = None) -> Any:
    """Declare a setting that only one task has."""
    return field(default=default, metadata={"tasks": [task]})


def internal(default: Any) -> Any:
    """Declare a field that other learners or the estimators set, but users don't."""
    return field(default=default, metadata={"tasks": []})


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The part of a learner that holds and checks its settings."""

    # What a setting may be, where that differs from `splitwood.learn.constraints.ALLOWED`.
    allowed: ClassVar[Allowed] = {}

    task: Task

    def __post_init__(self) -> None:
        changed = {}
        for one in fields(self):
            if (value := getattr(self, one.name)) is _TASK_DEFAULT:
                object.__setattr__(self, one.name, next(iter(one.metadata["words"][self.task]), None))
            elif value is one.default:  # which needs no check, and most settings are left at it
                continue
            elif self.task in (tasks := one.metadata.get("tasks", [self.task])):
                changed[one.name] = value
            elif tasks and value is not None:
                raise ValueError(f"{one.name} doesn't apply to {self.task}.")
        check_parameters(changed, self.constraints_for(self.task))

    @classmethod
    @cache
    def setting_names(cls, task: Task) -> tuple[str, ...]:
        """Return the names of the settings that users have for this task."""
        names = (one.name for one in fields(cls) if task in one.metadata.get("tasks", [task]))
        return tuple(sorted(name for name in names if name != "task"))

    @classmethod
    @cache
    def constraints_for(cls, task: Task) -> Allowed:
        """Return what each setting may be, by name."""
        words = {
            one.name: (word(*one.metadata["words"][task]), *cls.allowed.get(one.name, ()))
            for one in fields(cls)
            if "words" in one.metadata
        }
        return ALLOWED | cls.allowed | words

    def settings(self) -> dict[str, Any]:
        """Return the settings by name."""
        return {name: getattr(self, name) for name in self.setting_names(self.task)}


def plain(value: Any) -> Any:
    """Convert parameters to values that JSON can hold.

    A dict whose keys aren't text, such as `class_weight`, becomes a list of pairs.
    """
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        pairs = [[plain(key), plain(item)] for key, item in value.items()]
        return (
            dict(pairs) if all(isinstance(key, str) and key != "pairs" for key in value) else {"pairs": pairs}
        )
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else None


def restored(value: Any) -> Any:
    """Convert parameters back from the form that `plain` gives."""
    if isinstance(value, Mapping):
        return (
            dict(value["pairs"]) if "pairs" in value else {key: restored(item) for key, item in value.items()}
        )
    return [restored(item) for item in value] if isinstance(value, list) else value
