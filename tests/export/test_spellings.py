"""One table of spellings for every reader. The library, the command and the Python export give the value or
refuse as it says. A database gives that value or refuses.
"""

import csv
import sqlite3
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

import splitwood as sw
from splitwood.data.schema import TextFormat
from targets import RUNNERS

REFUSED, MISSING = "refused", None
POINT, COMMA, PLAIN = TextFormat("."), TextFormat(","), TextFormat()
NUMBERS = [
    *((PLAIN, text, 1234) for text in ("1234", " 1234 ", "1 234", "1\u00a0234", "1'234", "1,234", "1.234e3")),
    *((POINT, text, -1200) for text in ("(1,200)", "-1,200", "−1200", "1200-", "-$1,200.00", "($1,200)")),
    *(
        (POINT, text, REFUSED)
        for text in ("1_000", "0x10", "1.2.3", "soon", "<5", "20%", "5k", "5 kg", "59:30")
    ),
    *((POINT, text, MISSING) for text in ("", "NA", "n/a", "NULL", "?", "-", "#DIV/0!", "None")),
    (POINT, "−5", -5),
    (POINT, "1.250", 1.25),
    (POINT, "2,5", 2.5),
    (POINT, "1:02:10", 3730),
    (COMMA, "1.250", 1250),
    (COMMA, "1,250", 1.25),
    (COMMA, "1.234,5 €", 1234.5),
    (COMMA, "2.5", 2.5),
    (TextFormat(".", "%"), "20 %", 20),
    (TextFormat(".", "kg"), "5kg", 5),
    (TextFormat(".", "kg"), "5", 5),
    (TextFormat(".", "kg"), "5 lb", REFUSED),
    (TextFormat(".", "$"), "€5", REFUSED),
    (TextFormat(unit="h:mm", clock="m:ss"), "59:30", 3570),
    (TextFormat(unit="h:mm", clock="m:ss"), "1:02:10", 3730),
    (TextFormat(unit="h:mm", clock="h:mm"), "59:30", 214_200),
    (TextFormat(unit="h:mm", clock="hh:mm"), "2:35 pm", 52_500),
    (TextFormat(None, "h:mm"), "59:30", REFUSED),
    (TextFormat(None, "h:mm"), "59:30.5", 3570.5),
    *((TextFormat(missing=("-9", "TBD")), text, MISSING) for text in ("-9", "-9.0", "−9", "tbd")),
    (TextFormat(missing=("-9",)), "-8", -8),
]
DMY = TextFormat("dmy")
DATES = [
    *((PLAIN, text, "2024-01-31") for text in ("2024-01-31", "31 Jan 2024", "1/31/24", "31.01.2024")),
    *((PLAIN, text, REFUSED) for text in ("01/02/2024", "24/03/05", "20240131", "45000", "soon", "3/25/60")),
    (PLAIN, "2024-01", "2024-01-01"),
    (PLAIN, "2024-01-31T14:05:01.25", "2024-01-31 14:05:01.25"),
    (PLAIN, "2024-01-31 14:05 EST", REFUSED),
    (PLAIN, "NaT", MISSING),
    (DMY, "01/02/2024", "2024-02-01"),
    (DMY, "05/03/24", "2024-03-05"),
    (DMY, "2024-01-02", "2024-01-02"),
    (DMY, "01/13/2024", REFUSED),
    (TextFormat("ymd"), "24/03/05", "2024-03-05"),
    (TextFormat("mdy", first_year=1930), "3/25/60", "1960-03-25"),
    (TextFormat(missing=("9999-12-31",)), "9999-12-31 00:00", MISSING),
    (TextFormat(missing=("0000-00-00",)), "0000-00-00", MISSING),
]
CASES = [("number", *case) for case in NUMBERS] + [("date", *case) for case in DATES]


def detector(kind, text_format, value):
    """Return a model that says whether a cell is missing, has just that value, or has another."""
    known = value not in (REFUSED, MISSING)
    if kind == "date":
        cells = pd.Timestamp(value if known else "2000") + pd.to_timedelta([-2, 0, 2, None], "us")
    else:
        cells = (value if known else 0.5) + np.array([-1e-6, 0, 1e-6, np.nan])
    labels = ["other", "right" if known else "other", "other", "missing"]
    model = sw.DecisionTreeClassifier(prune=None).fit(pd.DataFrame({"x": cells}), labels).model_
    column = replace(model.schema.columns[0], text_format=text_format)
    return replace(model, schema=replace(model.schema, columns=(column,)))


def outcome(read):
    try:
        return read()
    except (ValueError, duckdb.Error, sqlite3.Error, psycopg.Error):
        return REFUSED


def expected_of(value):
    return {REFUSED: REFUSED, MISSING: "missing"}.get(value, "right")


@pytest.mark.parametrize(("kind", "text_format", "text", "value"), CASES)
def test_the_library_the_command_and_python(kind, text_format, text, value, cli):
    model, X, expected = detector(kind, text_format, value), pd.DataFrame({"x": [text]}), expected_of(value)
    assert outcome(lambda: model.predict(X)[0]) == expected
    assert outcome(lambda: RUNNERS["python"](model, X)["prediction"][0]) == expected
    sw.save(model, "model")
    with Path("new.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([["x", "id"], [text, "a"]])
    done = cli("predict", "model", "new.csv", ok=value != REFUSED)
    assert "'x'" in done.err if value == REFUSED else done.table.prediction[0] == expected


@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgresql"])
@pytest.mark.parametrize(("kind", "text_format", "text", "value"), CASES)
def test_a_database(engine, kind, text_format, text, value):
    model, X = detector(kind, text_format, value), pd.DataFrame({"x": [text]})
    # ISO dates are the text that every engine must read. SQLite, where any cell may be text, reads more.
    must_answer = kind == "date" and (text[4:5] == "-" or value is MISSING)
    must_answer |= engine == "sqlite" and (
        text in ("1234", " 1234 ", "-9", "2.5") or (value is MISSING and text != "−9")
    )
    found = outcome(lambda: RUNNERS[engine](model, X)["prediction"].iloc[0])
    assert found in (expected_of(value), *[REFUSED] * (not must_answer))


@pytest.mark.parametrize(
    ("kind", "text_format", "text", "value"), [case for case in CASES if case[3] != REFUSED]
)
def test_no_other_cell_changes_it(kind, text_format, text, value):
    model = detector(kind, text_format, value)
    for other in {case[2] for case in CASES if case[0] == kind}:
        X = pd.DataFrame({"x": [text, other, other]})
        assert outcome(lambda X=X: model.predict(X)[0]) in (expected_of(value), REFUSED), other
