"""Gives a model's columns and classes the names that readers should see."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.arrays import is_whole
from splitwood.data.targets import step_target
from splitwood.model.decision import find_class
from splitwood.model.fitted import Model
from splitwood.model.stack import Stack
from splitwood.wording import counted, printable, quoted, suggestion

# A name for each column or class in order, or a dict from some of their own names.
Names = Iterable[Any] | Mapping[Any, Any] | None


def with_names(model: Model, feature_names: Names = None, class_names: Names = None) -> Model:
    """Return a copy of the model to show. It can't read a table, whose columns have the old names."""
    if feature_names is not None:
        model = _with_columns(model, _distinct(_column_names(model, feature_names), "columns"))
    if class_names is None:
        return model
    if model.targets[0].step_for is not None:
        return _with_steps(model, class_names)
    if not model.is_classifier or len(model.targets) > 1:
        raise ValueError("Class names are for one target that has classes.")
    return _with_classes(model, _distinct(_class_names(model.classes_.tolist(), class_names), "classes"))


def title_lines(title: str | None) -> list[str]:
    """Return the lines that a text opens with."""
    return [printable(str(title)), ""] if title else []


def _with_columns(model: Model, names: list[str]) -> Model:
    columns = (replace(one, name=name) for one, name in zip(model.schema.given, names, strict=True))
    model = _with_members(model, _with_columns, names)
    return replace(model, schema=model.schema.with_given([*columns]))


def _with_classes(model: Model, names: list[str]) -> Model:
    target = replace(model.targets[0], classes=np.array(names, dtype=object))
    return replace(_with_members(model, _with_classes, names), targets=(target,))


def _with_members(model: Model, rename: Callable[[Model, list[str]], Model], names: list[str]) -> Model:
    if not isinstance(stack := model.structure, Stack):
        return model
    return replace(
        model, structure=replace(stack, members=tuple(rename(one, names) for one in stack.members))
    )


def _with_steps(model: Model, given: Any) -> Model:
    """Rename the classes in one tree of a booster. Of two classes, it knows only the second."""
    labels = [str(target.step_for) for target in model.targets]
    if len(labels) > 1:
        names = _class_names(labels, given)
    elif isinstance(given, Mapping):
        names = labels
        for key, name in given.items():
            with suppress(ValueError):  # the first class
                names = _class_names(labels, {key: name})
    else:
        names = _in_order(given, 2, "class_names", "class")[1:]
    return replace(model, targets=tuple(map(step_target, _distinct(names, "classes"))))


def _column_names(model: Model, given: Any) -> list[str]:
    old = model.schema.names
    if not isinstance(given, Mapping):
        return _in_order(given, len(old), "feature_names", "column")
    names = list(old)
    for key, name in given.items():
        if str(key) in old:
            names[old.index(str(key))] = str(name)
        elif is_whole(key) and 0 <= key < len(old):
            names[key] = str(name)
        else:
            raise ValueError(f"The model has no column {quoted(key)}. {suggestion(str(key), old)}")
    return names


def _class_names(labels: Sequence[Any], given: Any) -> list[str]:
    if not isinstance(given, Mapping):
        return _in_order(given, len(labels), "class_names", "class")
    names = [*map(str, labels)]
    for key, name in given.items():
        names[find_class([*labels], key, "A class to rename")] = str(name)
    return names


def _distinct(names: list[str], nouns: str) -> list[str]:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count:,} {nouns} would be named {quoted(name)}. Give each a name of its own.")
    return names


def _in_order(given: Any, count: int, keyword: str, noun: str) -> list[str]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | set | frozenset)
    if not is_list or len(names := [*map(str, given)]) != count:
        raise ValueError(
            f"{keyword} needs a list of {counted(count, 'name')}, one for each {noun}, or a dict."
        )
    return names
