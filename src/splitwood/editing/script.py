"""Writes the Python that repeats an editor's edits on another table."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from splitwood.data.schema import Schema
from splitwood.editing.draft import Draft, Path
from splitwood.editing.edits import Call, Edit
from splitwood.editing.hand_splits import split_arguments

_WIDTH = 110
_REPLACING = "split", "collapse", "grow"


class Opening(NamedTuple):
    """How an editor was made, as its script makes it again."""

    target: str | None  # the target's column, if `from_table` made it
    variables: Sequence[str]  # the arguments that the script's user has to supply, such as `start`
    keywords: Mapping[str, Any]


def write_script(opening: Opening, edits: Sequence[Edit], schema: Schema) -> str:
    calls = [line for call in _calls(edits, schema) for line in _call_lines(call)]
    passed = [f"{name}={name}" for name in opening.variables] + _keyword_texts(opening.keywords)
    if opening.target is None:
        *names, last = "X", "y", *opening.variables
        summary = (
            f"Repeats a tree's edits. It needs {', '.join(names)} and {last}, and makes `editor` and `model`."
        )
        start = ["import splitwood as sw", "", *_wrapped("editor = sw.TreeEditor", ["X", "y", *passed])]
        return "\n".join([f'"""{summary}"""', "", *start, *calls, "model = editor.model", ""])
    lines = [
        '"""Repeats a tree\'s edits on another table. Run it with two arguments: DATA MODEL."""',
        "",
        "import sys",
        "",
        "import splitwood as sw",
        "",
        "if len(sys.argv) != 3:",
        "    sys.exit(__doc__)",
        *_wrapped("editor = sw.TreeEditor.from_table", ["sys.argv[1]", literal(opening.target), *passed]),
        *calls,
        "print(editor)",
        "sw.save(editor.model, sys.argv[2])",
    ]
    return "\n".join([*lines, ""])


def _calls(edits: Sequence[Edit], schema: Schema) -> Iterator[Call]:
    """Yield the calls that the tree still owes something to.

    Another table would choose other splits than these rows did. So where a later edit refers to one of
    those, they are written out, or that edit would land on a different segment.
    """
    kept: list[Edit] = []
    for edit in edits:
        if edit.call.method in _REPLACING:
            kept = _outside(kept, edit.call.path)
        kept.append(edit)
    for place, edit in enumerate(kept):
        is_built_on = any(_is_within(later.call.path, edit.call.path) for later in kept[place + 1 :])
        if edit.chosen is not None and (is_built_on or not _is_literal(edit.call.keywords)):
            yield from _written_out(edit.chosen, schema)
        else:
            yield edit.call


def _outside(edits: list[Edit], top: Path) -> list[Edit]:
    """Drop the edits of a subtree that is replaced, back to the last move above it.

    That move removed the branches that it left empty, which depends on what was there before.
    """
    is_move_above = [
        one.call.method == "move" and _is_within(top[:-1], one.call.path) and bool(top) for one in edits
    ]
    first = max((place + 1 for place, is_one in enumerate(is_move_above) if is_one), default=0)
    return edits[:first] + [one for one in edits[first:] if not _is_within(one.call.path, top)]


def _is_within(path: Path, top: Path) -> bool:
    return path[: len(top)] == top


def _written_out(subtree: Draft, schema: Schema) -> Iterator[Call]:
    tree = subtree.tree
    if tree.node_count == 1:
        yield Call("collapse", subtree.paths[0])
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        column, shrinkage = schema.columns[tree.feature[node]], float(subtree.shrinkage[node])
        keywords = split_arguments(tree, node, column) | ({"shrinkage": shrinkage} if shrinkage else {})
        yield Call("split", subtree.paths[node], (column.name,), keywords)


def _call_lines(call: Call) -> list[str]:
    node = f"editor.node_at({', '.join(map(str, call.path))})" if call.path else "0"
    return _wrapped(
        f"editor.{call.method}", [node, *map(literal, call.arguments), *_keyword_texts(call.keywords)]
    )


def _keyword_texts(keywords: Mapping[str, Any]) -> list[str]:
    return [f"{name}={literal(value)}" for name, value in keywords.items()]


def _wrapped(function: str, arguments: list[str]) -> list[str]:
    if len(line := f"{function}({', '.join(arguments)})") <= _WIDTH:
        return [line]
    return [f"{function}(", *(f"    {argument}," for argument in arguments), ")"]


def _is_literal(value: Any) -> bool:
    try:
        literal(value)
    except TypeError:
        return False
    return True


def literal(value: Any) -> str:
    """Spell a value in Python. Only built-in types are spelled, so users' text can't become code."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(value, "columns") and hasattr(value, "to_dict"):  # a frame of costs
        value = value.to_dict("index")
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, list | set | frozenset | range):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, str):
        return str.__repr__(value)
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    raise TypeError(f"A script can't spell a {type(value).__name__}. Give the editor plain numbers and text.")
