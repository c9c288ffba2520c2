"""The options that give a text, picture or report its title and names."""

from typing import Any

from splitwood.wording import quoted


def naming_in(given: dict[str, Any]) -> dict[str, Any]:
    """Return the library's `title`, `feature_names` and `class_names`, from a command's arguments."""
    return {
        "title": given["title"],
        "feature_names": _pairs(given["feature_names"], "--feature-name takes COLUMN=NAME"),
        "class_names": _pairs(given["class_names"], "--class-name takes CLASS=NAME"),
    }


def _pairs(texts: list[str] | None, form: str) -> dict[str, str] | None:
    names = {}
    for text in texts or ():
        old, equals, new = text.rpartition("=")  # a class such as <=50K has an equals sign of its own
        if not equals:
            raise ValueError(f"{form}, not {quoted(text)}.")
        names[old.strip()] = new.strip()
    return names or None
