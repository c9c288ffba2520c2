"""Writes the Python that repeats an editor's edits on another table."""

import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from splitwood.data.schema import Schema
from splitwood.editing.draft import Draft, NodePath
from splitwood.editing.hand_splits import SplitArguments
from splitwood.editing.history import Call, Edit
from splitwood.editing.literals import is_literal, keyword_texts, literal, wrapped_call
from splitwood.editing.table import EditingTable
from splitwood.model.fitted import Model

FIRST_WORDS = '"""Repeats a tree\'s edits'
_REPLACING = "split", "collapse", "grow"
_PROGRAM = """{first_words} on another table.\"\"\"

import argparse
{imports}
import splitwood as sw

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="the table")
parser.add_argument("model", help="where to save the tree")
parser.add_argument("--test", help="a table to validate on")
{options}parser.add_argument("--edit", action="store_true", help="go on editing in a browser, and save here")
given = parser.parse_args()

{calls}

if given.edit:
    editor.serve(given.model, script=__file__)
else:
    print(editor)
    editor.save(given.model, script=False)
"""
_ALL_ROWS = 'parser.add_argument("--all-rows", action="store_true", help="hold no rows out")\n'
_START = 'parser.add_argument("--start", required=True, help="the saved tree that the edits start from")\n'


class Opening(NamedTuple):
    """How an editor was made, as its script makes it again."""

    keywords: Mapping[str, Any]
    variables: Sequence[str]  # the arguments that the script's user has to supply, such as `start`
    # These are for an editor that `from_table` made.
    target: str | None = None
    start_file: Path | None = None
    holds_out: bool = False


def write_script(
    opening: Opening, edits: Sequence[Edit], table: EditingTable, folder: Path | None = None
) -> str:
    """Return the script. Given the `folder` that it will be in, it finds a starting tree from there."""
    calls = list(_calls(edits, table.data.schema))
    lines = _expectations(calls, table) + [line for call in calls for line in _call_lines(call, table)]
    passed = [f"{name}={name}" for name in opening.variables]
    passed += keyword_texts(_settled(opening.keywords, table))
    if opening.target is None:
        return _snippet(opening, passed, lines)
    return _program(opening, passed, lines, table.start is not None, folder)


def _snippet(opening: Opening, passed: list[str], lines: list[str]) -> str:
    """Return the script of an editor that was given its rows in variables."""
    *names, last = "X", "y", *opening.variables
    summary = f'{FIRST_WORDS}. It needs {", ".join(names)} and {last}, and makes `editor` and `model`."""'
    first = wrapped_call("editor = sw.TreeEditor", ["X", "y", *passed])
    return "\n".join([summary, "", "import splitwood as sw", "", *first, *lines, "model = editor.model", ""])


def _program(
    opening: Opening, passed: list[str], lines: list[str], has_start: bool, folder: Path | None
) -> str:
    """Return the script of an editor that read a table itself."""
    start, options = opening.start_file, _ALL_ROWS * opening.holds_out
    passed = ["given.data", literal(opening.target), *passed]
    if start and folder:
        passed.append(f"start=Path(__file__).parent / {literal(os.path.relpath(start, folder))}")
    elif start:
        passed.append(f"start=Path({literal(start)})")
    elif has_start:
        passed.append("start=given.start")
        options += _START
    hold_out = "not given.all_rows" if opening.holds_out else "False"
    passed += [f"hold_out={hold_out}", "test=given.test", "notify=print"]
    return _PROGRAM.format(
        first_words=FIRST_WORDS,
        imports="from pathlib import Path\n" * bool(start),
        options=options,
        calls="\n".join(wrapped_call("editor = sw.TreeEditor.from_table", passed) + lines),
    )


def checksum_of(start: Model) -> str:
    """Return a checksum of a tree's splits, which survives saving it."""
    tree, columns = start.tree, start.schema.columns
    splits = [
        (columns[feature].name, SplitArguments.of(tree, node, columns[feature]))
        for node, feature in enumerate(tree.feature.tolist())
        if feature >= 0
    ]
    return f"{zlib.crc32(literal([tree.child_count, splits]).encode()):08x}"


def _settled(keywords: Mapping[str, Any], table: EditingTable) -> dict[str, Any]:
    """Return the keywords with what this table settled, and another might settle otherwise."""
    if table.start is not None:
        return dict(keywords)
    settled = {**keywords, "task": table.learner.task}
    event, classes = table.decision.positive, table.dataset.targets[0].classes
    if event is not None and classes is not None:
        settled["positive"] = classes[event]
        # The table's signs are about the last class, and the keyword's are about the positive one.
        if table.monotonic_cst:
            signs = zip(table.names, table.monotonic_cst, strict=True)
            settled["monotonic_cst"] = {name: sign if event else -sign for name, sign in signs if sign}
    return settled


def _expectations(calls: Sequence[Call], table: EditingTable) -> list[str]:
    """Return the check that a threshold won't be taken for a category, nor a path for another tree's."""
    kinds = {column.name: column.kind for column in table.data.schema.columns}
    named = [call.arguments[0] for call in calls if call.method == "split" and "at" in call.keywords]
    expected = {
        "kinds": {name: kinds[name] for name in named},
        "start": table.start and checksum_of(table.start),
    }
    keywords = keyword_texts({name: value for name, value in expected.items() if value})
    return wrapped_call("editor.expect", keywords) if keywords else []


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
        if edit.chosen is not None and (is_built_on or not is_literal(edit.call.keywords)):
            yield from _written_out(edit.chosen, schema)
        else:
            yield edit.call


def _outside(edits: list[Edit], top: NodePath) -> list[Edit]:
    """Drop the edits of a subtree that is replaced, back to the last move above it.

    That move removed the branches that it left empty, which depends on what was there before.
    """
    first = 0
    for place, (method, path, *_) in enumerate((one.call for one in edits), 1):
        if method == "move" and path != top and _is_within(top, path):
            first = place
    return edits[:first] + [one for one in edits[first:] if not _is_within(one.call.path, top)]


def _is_within(path: NodePath, top: NodePath) -> bool:
    return path[: len(top)] == top


def _written_out(subtree: Draft, schema: Schema) -> Iterator[Call]:
    tree = subtree.tree
    if tree.node_count == 1:
        yield Call("collapse", subtree.paths[0])
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        column, shrinkage = schema.columns[tree.feature[node]], float(subtree.shrinkage[node])
        keywords = SplitArguments.of(tree, node, column).keywords | (
            {"shrinkage": shrinkage} if shrinkage else {}
        )
        yield Call("split", subtree.paths[node], (column.name,), keywords)


def _call_lines(call: Call, table: EditingTable) -> list[str]:
    # A starting tree's own root goes if this table leaves it one branch, so it has to be looked up too.
    node = f"editor.node_at({', '.join(map(str, call.path))})" if call.path or table.start else "0"
    return wrapped_call(
        f"editor.{call.method}", [node, *map(literal, call.arguments), *keyword_texts(call.keywords)]
    )
