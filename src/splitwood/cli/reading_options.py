"""The options for reading a file, which every subcommand that takes one shares."""

import csv
import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from click import IntRange

from splitwood.cli.options import choice, repeated, together, value
from splitwood.cli.terminal import tell

_OPTIONS = {
    "sheet": value("--sheet", "NAME", "The workbook's sheet, by name or number."),
    "encoding": value("--encoding", "NAME", "If not UTF-8, UTF-16 or Windows-1252."),
    "separator": value("--separator", "CHARACTER", "If it isn't detected; 'tab' for a tab."),
    "quoting": choice(
        "--quoting",
        ["none", "strict", "backslash"],
        "Quotes are plain characters, always enclose cells, or are escaped.",
    ),
    "names": value("--names", "A,B,C", "The columns of a file with no header."),
    "header_rows": value("--header-rows", "N", "How many rows the header takes.", type=IntRange(1, 20)),
    "decimal": value("--decimal", ".|,", "Settles numbers such as 1.234."),
    "date_order": choice("--date-order", ["dmy", "mdy", "ymd"], "Settles dates such as 01/02/2024."),
    "first_year": value(
        "--first-year", "YEAR", "The earliest that two digits can mean.", type=IntRange(1000, 9900)
    ),
    "clock": choice("--clock", ["h:mm", "m:ss"], "Settles times such as 59:30."),
    "percent": choice("--percent", ["fraction", "points"], "Whether 20% without its sign is 0.2 or 20."),
    "gap": repeated(
        "--gap",
        "[COLUMN=]VALUE",
        "A value that means missing in that column, or in every predictor for *. "
        "A word alone does so among any numbers or dates.",
    ),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add those options to a command. It gets them as `reading`, a dict of the library's keywords."""

    @wraps(command)
    def run(**given: Any) -> None:
        reading = {name: given.pop(name) for name in _OPTIONS}
        reading["missing_words"], reading["missing_values"] = _read_missing(reading.pop("gap"))
        if (names := reading["names"]) is not None:
            reading["names"] = next(csv.reader([",".join(names.splitlines())], skipinitialspace=True), [])
        command(**given, reading=reading)

    return together(*_OPTIONS.values())(run)


def read_options(reading: dict[str, Any]) -> Any:
    """Return the ReadOptions for those keywords. The import waits until now, so that help is quick."""
    from splitwood.io.keywords import make_read_options

    return make_read_options(reading, tell)


def _read_missing(given: Sequence[str]) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """Split the values of --gap into the words for any numbers or dates, and the values by column."""
    words, by_column = [], dict[str, tuple[str, ...]]()
    for text in given:
        # The = of <= or >= is part of a name or a value.
        found = re.fullmatch("(.*[^<>=])=(.*)", text, re.DOTALL)
        column, value = map(str.strip, found.groups()) if found else ("", "")
        if column and not value:
            raise ValueError(f"--gap takes COLUMN=VALUE, such as income=-9, but {text!r} has no value.")
        if column:
            by_column[column] = (*by_column.get(column, ()), value)
        elif text.strip().lstrip("-+−").replace(".", "", 1).isdigit():
            raise ValueError(
                f"{text} is a number, which may be a true value in some columns. Say where it means missing: "
                f"--gap COLUMN={text}, or --gap '*={text}' for every predictor."
            )
        else:
            words.append(text)
    return tuple(words), by_column
