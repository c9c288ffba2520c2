"""Workbooks, Parquet, folders and ARFF."""

import datetime
import subprocess
import sys
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from splitwood.io.formats import read_grid
from splitwood.io.paths import find_files
from splitwood.io.read_options import ReadOptions


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merged:
        book.active.merge_cells(span)
    book.save("t.xlsx")
    return "t.xlsx"


def test_merged_cells_fill_their_rows_but_titles_and_notes_don_t(cli, cells):
    rows = [
        ["Sales"],
        ["x", "z", "y"],
        ["north", "p", "a"],
        [None, "q", "b"],
        ["south", None, "a"],
        ["Source: us"],
    ]
    found = cells(workbook(rows, "A1:C1", "A3:A4", "A5:B5", "A6:C6"))
    assert found == {"x": ["north", "north", "south"], "z": ["p", "q", "south"], "y": ["a", "b", "a"]}


def test_a_header_of_two_rows_with_merged_cells(cli):
    rows = [["id", "Price", None, "y"], [None, "old", "new", None], [1, 2, 3, "a"], [2, 4, 5, "b"]]
    grid = read_grid(workbook(rows, "A1:A2", "B1:C1", "D1:D2"), ReadOptions(["y"], header_rows=2))
    assert (grid.names, grid.rows) == (["id", "Price old", "Price new", "y"], 2)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_without_its_result_stops_only_a_run_that_needs_it(engine, cli):
    table = pd.DataFrame({"x": [4, 9, 4], "twice": [8, "=A3*2", "=A4*2"], "y": ["a", "b", "a"]})
    with pd.ExcelWriter("t.xlsx", engine=engine) as writer:
        pd.DataFrame({"note": ["=1+1"]}).to_excel(writer, sheet_name="Notes")
        table.to_excel(writer, sheet_name="Data", index=False)
    words = "fit", "t.xlsx", "--sheet", "Data", "--target", "y"
    assert "row 3: column 'twice' has a formula" in cli(*words, ok=False).err
    cli(*words, "--drop", "twice", "-o", "m")
    assert "formula" in cli("predict", "m", "t.xlsx", "--sheet", "Data", "--with", "twice", ok=False).err


def test_a_formula_with_its_result(cli, cells):
    import xlsxwriter

    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["y", "a", "b"])
        sheet.write(0, 1, "x")
        sheet.write_formula(1, 1, "=1-1", value=0)
        sheet.write_formula(2, 1, "=1+1", value=2)
    assert cells("t.xlsx")["x"] == [0, 2]


def test_a_workbook_s_true_number_has_a_point_whatever_the_model_expects(cli, write):
    cli("fit", write("t.csv", "x;y", "1,5;low", "900,5;high"), "--target", "y", "-o", "m")
    for cell, expected in (1.234, "low"), ("1.234", "high"):
        done = cli("predict", "m", workbook([["x"], [cell]]), "--with", "x").table
        assert done[["x", "prediction"]].to_numpy().tolist() == [[1.234, expected]]


def parquet(x, **options):
    pq.write_table(pa.table({"x": x, "y": ["a", "b"] * (len(x) // 2)}), "t.parquet", **options)
    return "t.parquet"


def test_spark_s_timestamps(cli, cells):
    moments = [datetime.datetime(1, 1, 1), datetime.datetime(9999, 12, 31)]
    assert cells(parquet(moments, use_deprecated_int96_timestamps=True, store_schema=False))["x"] == moments


@pytest.mark.parametrize("length", ["M", "Q-NOV", "W", "D"])
def test_periods_are_dates(length, cli, cells):
    periods = pd.period_range("2024-01-01", periods=2, freq=length)
    pd.DataFrame({"x": periods, "y": ["a", "b"]}).to_parquet("t.parquet")
    assert cells("t.parquet")["x"] == periods.to_timestamp().tolist()


def test_periods_where_pandas_has_not_registered_them(cli):
    pd.DataFrame({"x": pd.period_range("2024-01", periods=2, freq="M"), "y": ["a", "b"]}).to_parquet(
        "t.parquet"
    )
    command = [sys.executable, "-m", "splitwood", "fit", "t.parquet", "--target", "y"]
    assert "x <= 2024-01-16" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_intervals_are_durations(cli, cells):
    rows = "(INTERVAL '1 day 2 seconds', 'a'), (INTERVAL 14 MONTH, 'b'), (NULL, 'a')"
    duckdb.connect().sql(f"COPY (FROM (VALUES {rows}) AS t(x, y)) TO 't.parquet'")
    assert cells("t.parquet")["x"] == [datetime.timedelta(1, 2), datetime.timedelta(425.25), None]


def test_parquet_s_text_may_be_mostly_digits_or_na(cli, cells):
    codes = [str(100 + row % 20) for row in range(98)] + ["17B", "NA"]
    assert cells(parquet(codes))["x"] == codes


@pytest.mark.parametrize("path", ["out", "out/", "out/**/*", "out/**/*.parquet"])
def test_a_folder_as_spark_leaves_it(path, cli):
    for name in "year=1/part-10", "year=1/part-2", "_day=2/part-0", "_temporary/0/part-0", ".hidden/part-0":
        Path("out", name).parent.mkdir(parents=True, exist_ok=True)
        Path(parquet([1, 2])).rename(f"out/{name}.parquet")
    for name in "_SUCCESS", "_committed_1", ".part-2.parquet.crc":
        Path("out", name).write_text("{}")
    Path("out/empty.parquet").touch()
    assert find_files(path) == [
        f"out/{name}.parquet" for name in ("_day=2/part-0", "year=1/part-2", "year=1/part-10")
    ]
    assert find_files("out/_temporary/*/*") == ["out/_temporary/0/part-0.parquet"]
    Path("out/_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta table"):
        find_files(path)


def test_a_pattern_keeps_the_user_s_own_underscores(cli):
    for name in "2023", "_2024":
        Path(name).mkdir()
        Path(name, "a.csv").write_text("x\n1\n")
    assert sorted(find_files("*/a.csv")) == ["2023/a.csv", "_2024/a.csv"]


ARFF = [
    "% Made up",
    "@RELATION two words",
    "@attribute 'wind\\'s speed'\tINTEGER",
    "@ATTRIBUTE x { 1 , '2' } % a code",
    "@attribute 'the sky' { 'très gris' , NA }",
    '@attribute day date "yyyy-MM-dd HH:mm"',
    "@attribute y {yes,no}",
    "@data",
]


def test_arff(write, cells):
    write(
        "t", *ARFF, "1.5,1,'très gris','2024-01-31 14:05',yes", "% skipped", "?, 2, NA, ?, no", "{0 3, 3 ?}"
    )
    assert cells("t") == {
        "wind's speed": [1.5, None, 3],
        "x": ["1", "2", "1"],
        "the sky": ["très gris", "NA", "très gris"],
        "day": [datetime.datetime(2024, 1, 31, 14, 5), None, None],
        "y": ["yes", "no", "yes"],
    }


@pytest.mark.parametrize("row", ["1,1,NA", "50%,1,NA,?,no", "1,3%,NA,?,no", "1,1,'NA,?,no"])
def test_a_fault_in_arff_has_its_line(row, write, cells):
    with pytest.raises(ValueError, match=r"not ARFF .* line 9"):
        cells(write("t", *ARFF, row))


def test_parquet_that_python_or_arrow_can_t_hold(cli):
    rows = "(DATE 'infinity', 'a'), (DATE '2024-01-01', 'b')"
    duckdb.connect().sql(f"COPY (FROM (VALUES {rows}) AS t(x, y)) TO 't.parquet'")
    assert "Tree: 2 leaves" in cli("fit", "t.parquet", "--target", "y").out
    pl.DataFrame({"y": pl.Series([1], dtype=pl.Int128)}).write_parquet("t.parquet")
    assert "Int128 as Int64" in cli("fit", "t.parquet", "--target", "y", ok=False).err
