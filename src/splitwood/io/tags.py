"""Marks the cells whose type the file states, so that the parsers don't guess it from their text.

Two kinds of cell get the mark, or tag: a quoted word like "NA" in a text file, which is text and not missing;
and a number like 1.234 in a workbook or JSON, whose point can't be a thousands separator.
"""

import datetime
import json
from typing import Any

from splitwood.data.categories import category_text

# It follows such a cell's text. Unicode reserves this code for a program's own use, so no file holds it.
TAG = "\ufdd0"


def untagged(text: str) -> str:
    return text.replace(TAG, "")


def spell(value: Any) -> str:
    """Return a typed cell as text. A float like 1.234 is tagged, so that it is never read as 1234."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    text = category_text(value) or ""
    return text + TAG if isinstance(value, float) and text[-4:-3] == "." else text
