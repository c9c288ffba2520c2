"""Reads workbooks. Their typed values are turned into text, and then typed like any other cells."""

import io
import re
import zipfile
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from splitwood.io.grid import Grid
from splitwood.io.header import Row, find_header, first_rows, grid_from_rows
from splitwood.io.read_options import MOST_SHEET_CELLS, MOST_UNPACKED_BYTES, ReadOptions
from splitwood.io.table_checks import checked_rows
from splitwood.io.tags import spell
from splitwood.notices import Notice, Option, ignore
from splitwood.wording import listed, quoted, suggestion

_CELL = rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>'
_CELL_WITH_VALUE = re.compile(_CELL)
_FORMULA = re.compile(
    _CELL
    + rb"\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</(?:\w+:)?f>)\s*(?:<(?:\w+:)?v>(?P<result>[^<]*)|(?P<text><is>))?"
)
# Stands for a formula whose result the file lacks.
_NO_RESULT = "=?"


def read_workbook(origin: str, content: bytes, reading: ReadOptions) -> Grid:
    from python_calamine import CalamineError

    try:
        _check_workbook_size(origin, content)
        sheet, merged = _open_sheet(origin, content, reading)
        unsaved = _formulas_without_results(content, sheet.name)
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"{origin} is not a workbook that can be read: {error}") from None
    top, left = sheet.start
    cells = [[*map(spell, row)] for row in sheet.to_python()]
    for row, column in unsaved:
        cells += [[""] * len(cells[0]) for _ in range(row - top + 1 - len(cells))]
        if row >= top and 0 <= column - left < len(cells[0]):
            cells[row - top][column - left] = _NO_RESULT
    rows: list[Row] = list(enumerate(cells, top + 1))
    if merged:
        head = first_rows(iter(rows), reading)
        _, start, stop = find_header(origin, head, replace(reading, notify=ignore))
        # A heading over several columns names them only together with a row below.
        is_tall = stop - start != 1
        _fill_merged(cells, merged, (top, left), head[start][0] - 1 - top + (not is_tall))
    grid = grid_from_rows(origin, rows, reading, "workbook")
    return checked_rows(_with_unsaved_formulas(grid) if unsaved else grid, reading)


def _open_sheet(origin: str, content: bytes, reading: ReadOptions) -> tuple[Any, list[Any]]:
    """Return the sheet to read, and its ranges of merged cells."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names, has_merged = workbook.sheet_names, _lists_merged_cells(origin, content)
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    chosen = visible if reading.sheet is None else [_find(reading.sheet, names)]
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=has_merged) for name in chosen)
    if (sheet := next((sheet for sheet in sheets if sheet.start is not None), None)) is None:
        raise ValueError(
            f"{origin} is empty." if reading.sheet is None else f"That sheet of {origin} is empty."
        )
    if reading.sheet is None and len(names) > 1:
        others = listed([quoted(name) for name in names if name != sheet.name])
        advice = Option("sheet"), f" picks another: {others}."
        reading.notify(Notice("sheet", f"Read the sheet {quoted(sheet.name)}. ", advice))
    return sheet, sheet.merged_cell_ranges if has_merged else []


def _lists_merged_cells(origin: str, content: bytes) -> bool:
    """Return whether Calamine can list merged cells. It can't in .ods, so merged rows there are refused."""
    if not content.startswith(b"PK"):
        return True
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "content.xml" not in archive.namelist():
            return True
        if re.search(rb'number-rows-spanned="(?!1")', archive.read("content.xml")):
            raise ValueError(f"{origin} has cells that are merged over several rows. Save it as .xlsx.")
    return False


def _fill_merged(cells: list[list[str]], merged: list[Any], corner: tuple[int, int], first_row: int) -> None:
    """Give each cell of a merged range its value. Above `first_row`, or right across, it is a title."""
    top, left = corner
    for (start, first), (end, last) in merged:
        start, end, first, last = start - top, end - top, first - left, min(last - left, len(cells[0]) - 1)
        if not (0 <= start < len(cells) and 0 <= first <= last):
            continue
        if start < first_row or (first == 0 < last == len(cells[0]) - 1):
            continue
        for row in cells[start : end + 1]:
            row[first : last + 1] = [cells[start][first]] * (last + 1 - first)


def _formulas_without_results(content: bytes, name: str) -> list[tuple[int, int]]:
    """Return the row and column, from 0, of each formula with no saved result. Calamine gives 0 or empty."""
    if not content.startswith(b"PK"):
        return []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        (sheet,) = (sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        part = next(one.attrib["Target"] for one in links if one.get("Id") == link)
        xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
    if not re.search(rb"[<:]f[ >/]", xml):
        return []
    formulas = list(_FORMULA.finditer(xml))
    # XlsxWriter stores 0 for every result, and asks the spreadsheet to work them out.
    is_pending = any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr"))
    are_zeros = is_pending and all(one["result"] in (None, b"", b"0") for one in formulas)
    return [
        (int(one[2]) - 1, _column_number(one[1]) - 1)
        for one in formulas
        if not (one["text"] or b't="str"' in one[0]) and (are_zeros or not one["result"])
    ]


def _with_unsaved_formulas(grid: Grid) -> Grid:
    faults = {}
    for name, cells in zip(grid.names, grid.columns, strict=True):
        if (row := cells.index(_NO_RESULT).as_py()) >= 0:
            faults[name] = Notice(
                "unsaved_formula",
                f"{grid.place(row)}: column {quoted(name)} has a formula whose result wasn't saved. "
                "Open the workbook in a spreadsheet and save it, or write values instead of formulas.",
            )
    return replace(grid, unreadable=faults)


def _column_number(letters: bytes) -> int:
    """Return the number of a column's letters, where A is 1."""
    return sum((letter - 64) * 26**at for at, letter in enumerate(letters[:-9:-1]))


def _find(sheet: str, names: list[str]) -> str:
    choices = {str(number): name for number, name in enumerate(names, 1)}
    choices |= {name.strip().casefold(): name for name in names} | {name: name for name in names}
    if found := choices.get(sheet) or choices.get(sheet.strip().casefold()):
        return found
    raise ValueError(f"The workbook has no sheet {quoted(sheet)}. {suggestion(sheet, names)}")


def _check_workbook_size(origin: str, content: bytes) -> None:
    """Refuse a huge sheet. Calamine lays it out in full, so one far-off cell could abort the process."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise ValueError(f"{origin} unpacks to more than the limit of {MOST_UNPACKED_BYTES >> 30} GiB.")
        for part in (name for name in archive.namelist() if "worksheets/" in name and name.endswith(".xml")):
            rows = columns = 0
            for cell in _CELL_WITH_VALUE.finditer(archive.read(part)):
                rows = max(rows, int(cell[2][:12]))
                if len(cell[1]) > 1:
                    columns = max(columns, _column_number(cell[1]))
            if rows * max(columns, 26) > MOST_SHEET_CELLS:
                raise ValueError(
                    f"{origin} has a sheet that spans {rows:,} rows and {columns:,} columns, "
                    "past the limit of "
                    f"{MOST_SHEET_CELLS:,} cells. Clear any stray cell far from the table."
                )
