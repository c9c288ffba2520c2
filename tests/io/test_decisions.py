"""What `fit` decides about a file's columns, and what it refuses to decide."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import splitwood as sw
from samples import orders
from splitwood.data.spellings import merge_spellings
from splitwood.io import formats

ROWS = [f"{row % 37}.5,{'ab'[row % 2]},{row % 11},{'yes' if row % 3 else 'no'}" for row in range(200)]
HEADER = "size,kind,count,y"


@pytest.fixture
def fit(cli):
    def run(content, *options, ok=True, target="y"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        content = "\n".join(content) if isinstance(content, list) else content
        Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli(
            "fit", "t.csv", "--target", target, "--set", "max_depth=3", "-o", "m", "--json", *options, ok=ok
        )

    return run


def kinds(outcome):
    return {
        column["name"]: column.get("reason", column["kind"]) for column in json.loads(outcome.out)["columns"]
    }


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ([HEADER, *ROWS, "about 3,a,1,no"], "line 202: 'about 3' in column 'size' is not a number"),
        ([HEADER, "", *ROWS[:150], "", "", "3,a,n.d.,no"], "line 155: 'n.d.' in column 'count'"),
        ([HEADER, '1,"two\nlines",1,no', *ROWS, "x,a,1,no"], "line 204: 'x'"),
        ([HEADER, *ROWS, *["unknown,a,1,no"] * 300], "line 202: 'unknown'"),
        ([HEADER, *ROWS, *[f'"{row},5",a,1,no' for row in range(90)]], "line 202: '0,5'"),
        ([HEADER, *ROWS[:150], "1,a,no", *ROWS], "line 152: the row has 3 cells, but the header has 4"),
        ([HEADER, *ROWS[:5], "1,a,2,no,extra", *ROWS], "line 7: the row has 5 cells"),
        ([HEADER, *ROWS, '1,a,2,"no', *ROWS], "line 202: a quote"),
        (["size,kind,size ,y", *ROWS], "columns 1 and 3 both 'size'"),
        (
            [HEADER, "cm,,pieces,", *ROWS],
            "line 2: the row, with 'cm', .* --header-rows 2",
        ),
        ([HEADER, "-,,-,", *ROWS], "line 2: the row holds only dashes"),
        ([HEADER, *ROWS, "Total,,991,"], "line 202: the row holds totals"),
        ([HEADER, *ROWS, "3535,,991,"], "line 202: the row holds totals"),
        ([HEADER, ",Total (all),991,", *ROWS], "line 2: the row holds totals"),
        ([HEADER, *ROWS, "3535,All,4.955,no", ",Source: us,,"], "line 202: the row holds totals"),
        (["kind,y", "a,1", "Subtotal,1", *["b,2"] * 9], "line 3: the row holds totals"),
        ([HEADER + ",", *(row + "," for row in ROWS), "1,500,a,2,no"], "line 202: 'no' lies past the header"),
        ([HEADER, *ROWS, '1,a,2,"n'], "line 202: a quote"),
        (["day,y", "21-03-05,a", "22-11-25,b"], "'21-03-05' in column 'day'.*--date-order"),
        (['{"x": {"0": 1}, "y": {"0": 2}}'], "whole columns"),
        (["x y", "1 2"], "--separator"),
        (["a,b,c", "1,y,2", "2,n,3"], "no column 'y'"),
        ([HEADER, *ROWS, HEADER, *ROWS], "line 202: the header is repeated"),
        (["7.5,a,3,y", *ROWS], "no header"),
        ([HEADER], "no rows"),
        ([HEADER, "1,a,1,", "2,b,1,"], "'y' has no values"),
        ([HEADER, *ROWS, f"1,{'x' * 1_000_001},1,no"], "line 202.* past the limit of 1,000,000 bytes"),
        ([",".join(f"c{n}" for n in range(100_001)), "1"], "past the limit of 100,000"),
        (["x,y", *(f"{row % 5},id{row}" for row in range(5000))], "Is it an id"),
        (['{"y": 1}', '{"y": '], "line 2: JSON Lines"),
        (['{"y": ' + "[" * 100_000], "line 1: JSON Lines"),
        (["day,y", "01/02/2024,a", "03/04/2024,b"], "line 2: '01/02/2024' in column 'day'.*--date-order"),
        (["x;y", "1.234;a", "7;b"], "line 2: '1.234' in column 'x'.*--decimal"),
        (["x\ty", "1,234\ta", "7\tb"], "line 2: '1,234' in column 'x'.*--decimal"),
        (gzip.compress(b"x,y\n" * 99)[:-9], "damaged gzip"),
        (b"PAR1\0\0\0 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (bytes(range(32)) * 50, "not a table|not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(lines, fault, fit):
    assert re.search(fault, fit(lines, ok=False).err)
    assert not Path("m").exists()


def test_size_limits(fit, monkeypatch):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "y"
    workbook.save("far.xlsx")
    assert "stray cell" in fit(Path("far.xlsx").read_bytes(), ok=False).err
    monkeypatch.setattr(formats, "MOST_UNPACKED_BYTES", 1000)
    assert "unpacks to more" in fit(gzip.compress(b"x,y\n" * 999), ok=False).err


@pytest.mark.parametrize(
    ("lines", "options", "condition"),
    [
        (["day,y", "01/02/2024,a", "01/04/2024,b"], ["--date-order", "dmy"], "day <= 2024-03-02"),
        (["day,y", "01/02/2024,a", "01/04/2024,b"], ["--date-order", "MDY"], "day <= 2024-01-03"),
        (["day,y", "24-01-02,a", "24-01-04,b"], ["--date-order", "ymd"], "day <= 2024-01-03"),
        (["day,other,y", "01/02/2024,1/31/2024,a", "01/04/2024,1/31/2024,b"], [], "day <= 2024-01-03"),
        (["x;y", "1.000;a", "3.000;b"], ["--decimal", ","], "x <= 2000"),
        (["x;other;y", "1.000;0,5;a", "3.000;0,5;b"], [], "x <= 2000"),
        (["x,y", "1.000,a", "3.000,b"], [], "x <= 2"),
        (["x,y", '"1,000",a', '"3,000",b'], [], "x <= 2000"),
        (["x,y", "1,a", "3,b", "tbd,b"], ["--gap", "TBD"], "x > 2 or missing"),
        (["x,y", "1,a", "3.0,b", "3,b", "NA,a"], ["--categorical", "x"], "x = 3 "),
        (["x,y", "1.1,a", "1.10,b"], ["--categorical", "x"], "x = 1.10 "),
        (["x,y", "1,a", '"2,000",b'], ["--categorical", "x"], "x = 2000 "),
        (["x,y", "1,$5", '3,"$1,000"', "4,tbd"], ["--gap", "tbd"], "x <= 2"),
        (["x,y", "05,a", "7,b"], ["--numeric", "x"], "x <= 6"),
        (["x,y", "05.5,a", "06.5,b"], [], "x <= 6"),
        (["x,y", "p,a", "#N/A,b"], [], "x is missing"),
        (["400.5,401.0,401.5,y", "1,1,1,a", "3,1,1,b"], [], "400.5 <= 2"),
        (["x,y", "007,a", "7,b"], [], "x = 007"),
        (["x,y", "NA,a", "None,b", ",b", "EU,b"], [], "x = NA"),
        (["x,y", "yes,a", "YES,b"], ["--keep-case", "x"], "x = YES"),
        (["x:y", "1:a", "3:b"], ["--separator", ":"], "x <= 2"),
        ("x,y\nда,a\nнет,b".encode("cp1251"), ["--encoding", "windows-1251"], "x = да"),
    ],
)
def test_what_settles_a_column(lines, options, condition, fit, cli):
    assert condition in json.loads(fit(lines, *options).out)["tree"]
    remembered = options if options[:1] in (["--separator"],) else []
    assert "Accuracy 100.0%" in cli("evaluate", "m", "t.csv", *remembered).out


def test_columns_that_are_set_aside(fit):
    rng, rows = np.random.default_rng(0), np.arange(120)
    table = pd.DataFrame(
        {
            "n": rows + 5001,
            "with_holes": np.cumsum(rng.choice([1, 1, 1, 2, 9], 120)),
            "shuffled": rng.permutation(120),
            "customerID": rng.integers(0, 10**9, 120),
            "email": [f"user{row}@example.com" for row in rows],
            "comment": [f"this is remark number {row} of many" for row in rows],
            "visit_id": rows // 2,
            "restarted": rows % 70 + 3000,
            "year": rows + 1901,
            "price": np.sort(rng.choice(10**6, 120, replace=False)),
            "same": "x",
            "nothing": None,
            "salary": rng.choice(10**5, 120, replace=False),
            "flag": np.where(rows % 2, "x", None),
            "doors": rng.choice(["2", "3", "4", "5more"], 120),
            "y": rows >= 60,
        }
    )
    outcome = fit(table)
    assert {name: kind.removeprefix("set aside: ") for name, kind in kinds(outcome).items()} == {
        **dict.fromkeys(["n", "with_holes", "restarted"], "a row counter"),
        **dict.fromkeys(["shuffled", "customerID", "visit_id"], "an id"),
        **{"email": "an id or a name", "comment": "free text", "same": "constant", "nothing": "empty"},
        **dict.fromkeys(["salary", "year", "price"], "number"),
        **{"flag": "category", "doors": "category"},
    }
    assert "'n' (a row counter)" in outcome.err
    assert "'doors' is text" in outcome.err
    assert "n <= 5060.5" in json.loads(fit(table, "--keep", "n").out)["tree"]
    assert "looks like an id" in fit(table, target="customerID", ok=False).err


def test_measures_are_kept_whatever_their_name_or_order(fit):
    rng, rows = np.random.default_rng(0), np.arange(400)
    measures = {
        "mileage": np.sort(rng.choice(8000, 400, replace=False)),
        "depth": rows * 5,
        "air_quality_index": rng.integers(0, 300, 400),
        "price index": np.sort(rng.integers(0, 300, 400)),
        "ReynoldsNumber": rng.integers(500, 90_000, 400),
        "loan": rng.integers(10, 300, 400) * 100,
        "district_no": np.sort(rng.integers(0, 40, 400)),
    }
    ids = {
        "index": rng.choice(10**5, 400, replace=False),
        "source_index": rng.choice(1500, 400, replace=False),
        "invoice_number": rng.integers(10**7, 10**8, 400),
        "order_number": rows // 2,
        "patient_number": rng.choice(10**5, 400, replace=False),
    }
    found = kinds(fit(pd.DataFrame(measures | ids | {"y": rng.random(400) < 0.5})))
    assert {name for name, kind in found.items() if kind == "number"} == set(measures)


def test_a_lone_counter_is_learned_from_unless_it_is_named_as_one(fit):
    table = pd.DataFrame({"x": range(60), "y": np.arange(60) > 30})
    assert kinds(fit(table)) == {"x": "number"}
    assert "--keep" in fit(table.rename(columns={"x": "id"}), ok=False).err


def test_rows_without_a_target_are_dropped_and_counted(fit, cli):
    outcome = fit([HEADER, *ROWS, "1,a,1,", "2,b,2, "])
    assert (json.loads(outcome.out)["rows"], len(cli("predict", "m", "t.csv").table)) == (200, 202)
    for notices in outcome.err, cli("evaluate", "m", "t.csv").err:
        assert "Dropped 2 rows with no 'y'" in notices


@pytest.mark.parametrize(
    ("counts", "merged"),
    [
        (
            {"male": 9, "Male ": 9, "MALE": 1, " ": 1},
            {"male": "Male", "Male ": "Male", "MALE": "Male", " ": ""},
        ),
        ({"M": 50, "m": 2, "F": 50}, {"m": "M"}),
        ({"a": 9, "A": 9, "b": 9, "B ": 9}, {"B ": "B"}),
        ({"mAh": 9, "MAh": 9, "x7Q": 1, "X7q": 1}, {}),
        ({"AA": 90, "Aa": 9, "aa": 1}, {}),
        ({"no": 9, "NO": 8}, {"NO": "no"}),
        (
            {"caf\u00e9": 2, "cafe\u0301": 1, "New\u00a0York": 1},
            {"cafe\u0301": "caf\u00e9", "New\u00a0York": "New York"},
        ),
    ],
)
def test_which_spellings_merge(counts, merged):
    assert merge_spellings(counts) == merged


def test_the_library_reads_as_the_training_file_was_written(fit, cli):
    table = orders()
    table.loc[table.index[table.city == "Zürich"][::5], "city"] = "ZÜRICH "
    outcome = fit(table.to_csv(index=False, date_format="%d/%m/%Y"), "--set", "max_depth=5", target="late")
    assert "merged 'ZÜRICH ' into 'Zürich'" in outcome.err
    frame, expected = (
        pd.read_csv("t.csv", dtype={"zip": str}),
        cli("predict", "m", "t.csv").table.probability_yes,
    )
    model = sw.load("m")
    np.testing.assert_allclose(
        [model.predict_proba(frame[row : row + 1])[0, 1] for row in range(150)], expected
    )
