"""Writes tables as the sheets of an Excel workbook, in which text stays text."""

import io
import os
from typing import Any, NamedTuple

from splitwood.output import atomic_file

# Excel's own limits.
_LONGEST_TEXT = 32_000
MOST_ROWS = 1_048_575
_WIDEST_COLUMN = 70


class SheetColumn(NamedTuple):
    title: str
    values: list[Any]
    form: str | None = None  # a number format; None for text


class Sheet(NamedTuple):
    name: str
    columns: list[SheetColumn]
    has_filter: bool = False


def write_sheets(sheets: list[Sheet], title: str, path: str | os.PathLike[str]) -> None:
    """Write the workbook, whole or not at all."""
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"title": title})
        for name, whole, has_filter in sheets:
            columns = _with_long_text_continued(whole)
            sheet = _add_sheet(book, name, columns)
            if has_filter:
                sheet.autofilter(0, 0, len(columns[0].values), len(columns) - 1)
    with atomic_file(path) as stream:
        stream.write(content.getvalue())


def _with_long_text_continued(columns: list[SheetColumn]) -> list[SheetColumn]:
    """Cut the text that is too long for a cell, and put the rest in more columns at the end."""
    kept, added = [], []
    for title, values, form in columns:
        longest = 0 if form else max((len(text) for text in values if text), default=0)
        if longest > _LONGEST_TEXT:
            values, *rest = (
                [text and text[start : start + _LONGEST_TEXT] for text in values]
                for start in range(0, longest, _LONGEST_TEXT)
            )
            added += [SheetColumn(f"{title}, continued", part) for part in rest]
        kept.append(SheetColumn(title, values, form))
    return kept + added


def _add_sheet(book: Any, name: str, columns: list[SheetColumn]) -> Any:
    sheet = book.add_worksheet(name)
    heading = {"bold": True, "text_wrap": True, "valign": "top", "bg_color": "#E6E9EE", "bottom": 1}
    for place, (title, values, form) in enumerate(columns):
        look = {"text_wrap": True} if form is None else {"num_format": form}
        style = book.add_format(look | {"valign": "top"})
        lengths = (len(one if form is None else f"{one:,.2f}") for one in values if one is not None)
        sheet.set_column(place, place, min(max([12, *lengths]) + 2, _WIDEST_COLUMN))
        sheet.write_string(0, place, _as_text(title), book.add_format(heading))
        for row, value in enumerate(values, 1):
            if value is not None:
                write = sheet.write_string if form is None else sheet.write_number
                write(row, place, _as_text(value) if form is None else value, style)
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    return sheet


def _as_text(text: str) -> str:
    """Return text that XlsxWriter will escape. It takes any between <r> and </r> for its own markup."""
    return f"{text} " if text.endswith("</r>") else text
