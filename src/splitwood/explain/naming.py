"""Gives a model's columns and classes the names that readers should see."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splitwood.model.fitted import Model
from splitwood.wording import quoted, suggestion

# A name for each column or class in order, or a dict from some of their own names.
Names = Iterable[Any] | Mapping[Any, Any] | None


def with_names(model: Model, feature_names: Names = None, class_names: Names = None) -> Model:
    """Return a copy of the model to show. It can't read a table, whose columns have the old names."""
    if feature_names is not None:
        names = _renamed(model.schema.names, feature_names, "feature_names", "column")
        columns = (replace(one, name=name) for one, name in zip(model.schema.columns, names, strict=True))
        model = replace(model, schema=replace(model.schema, columns=tuple(columns)))
    if class_names is not None:
        if not model.is_classifier or len(model.targets) > 1:
            raise ValueError("class_names is for one target that has classes.")
        names = _renamed([*map(str, model.classes_)], class_names, "class_names", "class")
        model = replace(model, targets=(replace(model.targets[0], classes=np.array(names, dtype=object)),))
    return model


def _renamed(old: Sequence[str], given: Any, keyword: str, noun: str) -> list[str]:
    if not isinstance(given, Mapping):
        if isinstance(given, str) or len(names := [*map(str, given)]) != len(old):
            raise ValueError(f"{keyword} needs {len(old):,} names, one for each {noun}, or a dict.")
        return names
    changes = {str(key): str(name) for key, name in given.items()}
    for unknown in sorted(changes.keys() - set(old)):
        raise ValueError(f"The model has no {noun} {quoted(unknown)}. {suggestion(unknown, old)}")
    return [changes.get(name, name) for name in old]
