"""Workbooks and JSON Lines, whose cells come typed. They are spelled out, to be typed like any others."""

import datetime
import io
import json
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from splitwood.files.grid import Grid, check_width, grid_from_rows, make_grid
from splitwood.files.reading import MOST_SHEET_CELLS, MOST_UNPACKED_BYTES, Reading
from splitwood.table.levels import level_text
from splitwood.wording import listed, quoted, suggestion

_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>')


def _spell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    return level_text(value) or ""


def read_workbook(origin: str, content: bytes, reading: Reading) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        _check_workbook_size(origin, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = workbook.sheet_names
        visible = [
            sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
        ]
        chosen = visible if reading.sheet is None else [_find(reading.sheet, names)]
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in chosen)
        sheet = next((sheet for sheet in sheets if sheet.start is not None), None)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{origin} is not a workbook that can be read: {error}") from None
    if sheet is None or sheet.start is None:
        raise ValueError(
            f"{origin} is empty." if reading.sheet is None else f"That sheet of {origin} is empty."
        )
    if reading.sheet is None and len(names) > 1:
        others = listed([quoted(name) for name in names if name != sheet.name])
        reading.remark(f"Read the sheet {quoted(sheet.name)}. --sheet picks another: {others}.")
    rows = ((line, [*map(_spell, cells)]) for line, cells in enumerate(sheet.to_python(), sheet.start[0] + 1))
    return grid_from_rows(origin, rows, reading, "row")


def _find(sheet: str, names: list[str]) -> str:
    choices = {str(number): name for number, name in enumerate(names, 1)}
    choices |= {name.strip().casefold(): name for name in names} | {name: name for name in names}
    if found := choices.get(sheet) or choices.get(sheet.strip().casefold()):
        return found
    raise ValueError(f"The workbook has no sheet {quoted(sheet)}. {suggestion(sheet, names)}")


def _check_workbook_size(origin: str, content: bytes) -> None:
    """Calamine lays a sheet out in full, and aborts the process if one far-off cell makes that too large."""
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
                    columns = max(
                        columns, sum((letter - 64) * 26**at for at, letter in enumerate(cell[1][:-9:-1]))
                    )
            if rows * max(columns, 26) > MOST_SHEET_CELLS:
                raise ValueError(
                    f"{origin} has a sheet that spans {rows:,} rows and {columns:,} columns, "
                    "past the limit of "
                    f"{MOST_SHEET_CELLS:,} cells. Clear any stray cell far from the table."
                )


def read_json_lines(origin: str, text: bytes, first_line: int = 1) -> Grid:
    columns: dict[str, list[str | None]] = {}
    lines: list[int] = []
    for line, record in _records(origin, text, first_line):
        if not lines and record and all(isinstance(value, dict | list) for value in record.values()):
            raise ValueError(
                f"{origin} holds whole columns. Save one row a line: orient='records', lines=True in pandas."
            )
        for name, value in record.items():
            cells = columns.setdefault(name, [])
            cells += [None] * (len(lines) - len(cells)) + [_spell(value) or None]
        lines.append(line)
        check_width(origin, len(columns))
        if len(columns) * len(lines) > max(MOST_SHEET_CELLS, len(text)):
            raise ValueError(
                f"{origin} has so many different keys that it is past {MOST_SHEET_CELLS:,} cells."
            )
    arrays = [pa.array(cells + [None] * (len(lines) - len(cells)), pa.string()) for cells in columns.values()]
    return make_grid(origin, list(columns), arrays, np.array(lines, dtype=np.int64), "line")


def _records(origin: str, text: bytes, first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, content in enumerate(text.splitlines(), first_line):
        if not content.strip():
            continue
        try:
            record = json.loads(content, object_pairs_hook=_distinct_keys)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise ValueError(
                f"{origin}, line {line}: JSON Lines needs one whole object a line ({reason})."
            ) from None
        if not isinstance(record, dict):
            raise ValueError(
                f"{origin}, line {line}: JSON Lines needs one object a line, not a list or a value."
            )
        yield line, record


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record
