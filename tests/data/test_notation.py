import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splitwood.data import numbers
from splitwood.data.dates import parse_dates
from splitwood.data.notation import CellError
from splitwood.data.numbers import first_padded_code, parse_numbers
from splitwood.data.schema import TextFormat
from splitwood.data.shapes import Shapes
from splitwood.data.spelled_numbers import spelled_number


def values(parse, cells, *preferences):
    parsed = parse(pa.array(cells, pa.string()))
    parsed.refuse_unparsed("x")
    return parsed.settle("x", preferences)[0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", " 2.5 ", "-.5", "+3.", "1e3", "2E-2"], [1, 2.5, -0.5, 3, 1000, 0.02]),
        (["1,234.5", "12,345,678", "1,23,456"], [1234.5, 12345678, 123456]),
        (["1.234,5", "7,25", "1.000"], [1234.5, 7.25, 1000]),
        (["1 234,5", "1\u00a0234", "1\u202f234"], [1234.5, 1234, 1234]),
        (["1'234.5"], [1234.5]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["$1,200.50", "-$3", "$-4", "($5)", "$ 6", "7"], [1200.5, -3, -4, -5, 6, 7]),
        (["12,50 €", "-1 €"], [12.5, -1]),
        (["12.5%", "3 %", "0"], [12.5, 3, 0]),
        (["−1", "(2)", "3-"], [-1, -2, -3]),
        (["1 month", "60 months"], [1, 60]),
        ([" $ 3.50 ", " $ -   "], [3.5, 0]),
        (["14:35", "2:35:10 PM", "30:00:00", "2:35 pm"], [52500, 52510, 108000, 52500]),
        (["1", None, "NA", "n/a", "NaN", "null", "?", "-", "#DIV/0!", "#N/A", " "], [1] + [np.nan] * 10),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(values(parse_numbers, cells), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", stray]
        for stray in ("1,2,3", "1.2.3", "0x1F", "--1", "(1", "5%", "3k", "1 2", "1_000", "<5", "2-3")
    ]
    + [["$1", "$2", "€3"], ["1 kg", "2 kg", "3 lb"], ["1.5", "2.5", "3,5"], ["4G", "5G"]],
    ids=str,
)
def test_unparsed_among_numbers(cells):
    assert parse_numbers(pa.array(cells)).unparsed[-1]


@given(st.lists(st.text("0123456789" * 3 + ".,$€-() e:%", max_size=18), max_size=5), st.sampled_from([0, 1]))
def test_reading_by_shapes_is_reading_each_cell(cells, mark):
    def value(cell):
        return number.values[mark] if (number := spelled_number(cell)) else np.nan

    cells += ["$1,204.57", "(0.07)", "9" * 15, "0." + "9" * 14, "1.5e3", "0", "59:30", ""]
    shapes = Shapes(pa.array(["sliced off", *cells])[1:])
    found = shapes.values(np.array([*map(value, shapes.texts.to_pylist())]))
    np.testing.assert_array_equal(found, [*map(value, cells)])


def test_a_doubtful_number_needs_a_preference():
    with pytest.raises(CellError, match=r"'1\.234'.*decimal='\.'"):
        values(parse_numbers, ["7", "1.234"])
    assert [values(parse_numbers, ["1.234"], mark)[0] for mark in ".,"] == [1.234, 1234]


CELLS = [
    "1",
    "20",
    "-3",
    "1.5",
    "2,5",
    "1.234",
    "1,234",
    "1e3",
    "1.234e3",
    "1,234e3",
    " 4",
    "NA",
    "x",
    "inf",
    "0x10",
    "+5",
    ".5",
    None,
]


@given(st.lists(st.sampled_from(CELLS), min_size=1, max_size=2), st.lists(st.sampled_from(CELLS), max_size=2))
def test_the_quick_path_agrees_with_the_careful_one(first, last):
    text = pa.array(first * 300 + last, pa.string())
    quick, careful = parse_numbers(text), numbers._parse_decorated(text, TextFormat())
    np.testing.assert_array_equal(quick.unparsed, careful.unparsed)
    np.testing.assert_equal(dict(quick.readings), dict(careful.readings))


@given(
    st.lists(st.none() | st.text("01. a", max_size=3), max_size=6),
    st.sampled_from([pa.string(), pa.large_string()]),
)
def test_leading_zeros(cells, held):
    codes = [
        cell.strip() for cell in cells if cell and cell.strip().isdigit() and cell.strip()[:2] in ("00", "01")
    ]
    assert first_padded_code(pa.array(["007", *cells], held)[1:]) == next(iter(codes), None)


@pytest.mark.parametrize(
    ("expected", "cells"),
    [
        (
            "2024-01-31",
            ["2024-01-31", "2024/1/31", "2024.01.31", "31/01/2024", "31.1.2024", "31 Jan 2024"],
        ),
        (
            "2024-01-31",
            [
                "1/31/2024",
                "1/31/24",
                "Jan 31, 2024",
                "January 31st 2024",
                "Wed, 31 Jan 2024",
                "31-JAN-24",
                "31jan2024",
            ],
        ),
        (
            "2024-01-31 14:05",
            [
                "2024-01-31T14:05:00Z",
                "2024-01-31 15:05+01:00",
                "1/31/2024 2:05 PM GMT",
                "2024-01-31 14:05 UTC",
            ],
        ),
        ("2024-01-31 00:05:01.25", ["2024-01-31 00:05:01.25", "31.01.2024 12:05:01,250 am"]),
        ("2024-01-31 15:00", ["Wed Jan 31 15:00:00 2024", "31JAN2024:15:00:00", "1/31/2024 3:00 PM"]),
        ("2024-01-31 15:00", ["2024-01-31 10:00:00 EST"]),
        ("1969-03-01", ["Mar-69", "1969-03", "Mar 1969", "03/1969", "1 March 69"]),
    ],
)
def test_dates(expected, cells):
    seconds = pd.Timestamp(expected).timestamp()
    assert values(parse_dates, cells).tolist() == [seconds] * len(cells)
    assert [values(parse_dates, [cell])[0] for cell in cells] == [seconds] * len(cells)


@pytest.mark.parametrize("stray", ["2023-02-29", "1.2.10", "31/01/2024 25:00", "01/13/2024", "Mayo 5, 2024"])
def test_unparsed_among_dates(stray):
    assert parse_dates(pa.array(["13/01/2024", "14/01/2024", stray])).unparsed.tolist() == [
        False,
        False,
        True,
    ]


def test_a_doubtful_date_needs_a_preference():
    with pytest.raises(CellError, match=r"'01/02/2024'.*date_order='dmy'"):
        values(parse_dates, ["01/01/2024", "01/02/2024"])
    expected = [pd.Timestamp(day).timestamp() for day in ("2024-02-01", "2024-01-02")]
    assert [values(parse_dates, ["01/02/2024"], order)[0] for order in ("dmy", "mdy")] == expected
