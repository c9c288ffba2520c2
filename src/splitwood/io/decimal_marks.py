"""Decides which decimal mark a cell like 1.250 has in a file to predict, or that it is too doubtful."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from splitwood.data.notation import holds
from splitwood.data.schema import TextFormat
from splitwood.data.text_values import TextValues, proves_mark
from splitwood.io.grid import Grid
from splitwood.notices import Notice
from splitwood.wording import quoted


def _is_like_training(text_format: TextFormat, grid: Grid) -> bool:
    return text_format.notation is not None and text_format.separator in (None, grid.separator)


def mark_for(text: Any, text_format: TextFormat, grid: Grid) -> str:
    """Return training's decimal mark, unless the file has another separator that implies the other."""
    if _is_like_training(text_format, grid) or grid.usual_mark is None:
        return text_format.notation or "."
    # Some files with semicolons have decimal points all the same.
    return (text_format.notation or ".") if grid.usual_mark == "," and holds(text, ".") else grid.usual_mark


def note_doubts(
    grid: Grid, texts: Mapping[str, TextValues], trained: Mapping[str, TextFormat], faults: dict[str, Notice]
) -> None:
    """Add a fault for each column in which a cell depends on a mark that the file puts in doubt."""
    numbers = {name: found for name, found in texts.items() if found.column.kind == "number"}
    is_proven = cache(lambda mark: any(proves_mark(found.text, mark) for found in numbers.values()))
    contrary = {
        found.mark: f"{quoted(found.text[row].as_py())} in {grid.line_word} {grid.lines[row]} has the other"
        for found in numbers.values()
        if (row := found.other_mark_row) is not None
    }
    for name, found in numbers.items():
        reason, other_mark = contrary.get(found.mark, ""), "." if found.mark == "," else ","
        if not reason and _needs_proof(found.mark, trained[name], grid):
            # Against the separator, only the column's own cells count.
            is_shown = (
                proves_mark(found.text, found.mark)
                if grid.usual_mark == other_mark
                else is_proven(found.mark)
            )
            is_clear = is_shown and not is_proven(other_mark)
            reason = "" if is_clear else "the file isn't written like training's and doesn't show that"
        with grid.noting(name, faults):
            found.refuse_doubt(reason)


def _needs_proof(mark: str, text_format: TextFormat, grid: Grid) -> bool:
    if text_format.notation is None:  # as for a model of a frame
        return grid.separator not in (None, ",")
    return not _is_like_training(text_format, grid) and (
        mark != text_format.notation or grid.usual_mark not in (None, mark)
    )
