"""The options that give a text, picture or report its title and names."""

from collections.abc import Callable
from functools import cache
from typing import Any

from splitwood.model.decision import find_class
from splitwood.model.file import load
from splitwood.model.fitted import Model
from splitwood.wording import quoted


def naming_in(given: dict[str, Any]) -> dict[str, Any]:
    """Return the library's `title`, `feature_names` and `class_names`, from a command's arguments."""
    model = cache(lambda: load(given["model"]))  # read only if a pair has several equals signs
    columns = [
        _pair(text, "--feature-name takes COLUMN=NAME", lambda name: name in model().schema.names)
        for text in given["feature_names"]
    ]
    classes = [
        _pair(text, "--class-name takes CLASS=NAME", lambda name: _has_class(model(), name))
        for text in given["class_names"]
    ]
    return {
        "title": given["title"],
        "feature_names": dict(columns) or None,
        "class_names": dict(classes) or None,
    }


def _pair(text: str, form: str, is_known: Callable[[str], bool]) -> tuple[str, str]:
    """Split OLD=NEW after the longest OLD that the model has, since either side may be such as <=50K."""
    pairs = [(text[:at].strip(), text[at + 1 :].strip()) for at, sign in enumerate(text) if sign == "="]
    if len(pairs) > 1 and not (pairs := [pair for pair in pairs if is_known(pair[0])]):
        raise ValueError(f"{form}, and {quoted(text)} starts with none that the model has.")
    if not pairs or not pairs[-1][1]:
        raise ValueError(f"{form}, not {quoted(text)}.")
    return pairs[-1]


def _has_class(model: Model, name: str) -> bool:
    classes = model.targets[0].classes
    try:
        find_class([] if classes is None else classes.tolist(), name, "The class")
    except ValueError:
        return False
    return True
