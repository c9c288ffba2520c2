"""The options for reading a file, which every subcommand that takes one shares."""

import csv
import inspect
import re
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

from typer import Option

from splitwood.cli.options import Texts, repeated
from splitwood.cli.terminal import tell


class Quoting(StrEnum):
    none = "none"
    strict = "strict"
    backslash = "backslash"


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


class Clock(StrEnum):
    hours = "h:mm"
    minutes = "m:ss"


class Percent(StrEnum):
    fraction = "fraction"
    points = "points"


def _choice(help_text: str) -> Any:
    return Option(case_sensitive=False, help=help_text)


def _reading(
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The workbook's sheet, by name or number.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
    separator: Annotated[
        str | None, Option(metavar="CHARACTER", help="If it isn't detected; 'tab' for a tab.")
    ] = None,
    quoting: Annotated[
        Quoting | None, _choice("Quotes are plain characters, always enclose cells, or are escaped.")
    ] = None,
    names: Annotated[
        str | None, Option(metavar="A,B,C", help="The columns of a file with no header.")
    ] = None,
    header_rows: Annotated[
        int | None, Option(min=1, max=20, metavar="N", help="How many rows the header takes.")
    ] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="Settles numbers such as 1.234.")] = None,
    date_order: Annotated[DateOrder | None, _choice("Settles dates such as 01/02/2024.")] = None,
    first_year: Annotated[
        int | None, Option(min=1000, max=9900, metavar="YEAR", help="The earliest that two digits can mean.")
    ] = None,
    clock: Annotated[Clock | None, _choice("Settles times such as 59:30.")] = None,
    percent: Annotated[Percent | None, _choice("Whether 20% without its sign is 0.2 or 20.")] = None,
    gap: Annotated[
        Texts,
        repeated(
            "--gap",
            "[COLUMN=]VALUE",
            "A value that means missing in that column, or in every predictor for *. "
            "A word alone does so among any numbers or dates.",
        ),
    ] = None,
) -> dict[str, Any]:
    """Return the options as the library's keywords."""
    given: dict[str, Any] = {
        name: value.value if isinstance(value, StrEnum) else value for name, value in locals().items()
    }
    given["missing_words"], given["missing_values"] = _read_missing(gap or [])
    del given["gap"]
    if names is not None:
        given["names"] = next(csv.reader([",".join(names.splitlines())], skipinitialspace=True), [])
    return given


def read_options(reading: dict[str, Any]) -> Any:
    """Return the ReadOptions for those keywords. The import waits until now, so that help is quick."""
    from splitwood.io.keywords import make_read_options

    return make_read_options(reading, tell)


def _read_missing(given: list[str]) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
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


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer those options in place of the command's `reading` parameter."""
    own, shared = inspect.signature(command), inspect.signature(_reading).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(**given, reading=reading)

    parameters = [
        one
        for name, given in own.parameters.items()
        for one in (shared.values() if name == "reading" else [given])
    ]
    run.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run
