"""Cells that can mean two things: what settles each in training, and that the model alone does afterwards."""

import datetime
import json
import re

import pandas as pd
import pytest

import splitwood as sw
from splitwood.io import chunks


@pytest.fixture
def fit(cli, write):
    def run(lines, *options, ok=True):
        write("t.csv", *lines)
        return cli(
            "fit", "t.csv", "--target", "y", "--keep", "x", "--set", "prune=None", "-o", "m", *options, ok=ok
        )

    return run


@pytest.fixture
def predict(cli, write):
    def run(lines, *options, ok=True):
        done = cli("predict", "m", write("new.csv", *lines), *options, ok=ok)
        return done.table.prediction.tolist() if ok else done.err

    return run


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("male female NA N/A null NaN ?", ["male", "female", *[None] * 5]),
        ("YES NO NA", ["YES", "NO", None]),
        ("M F NA", ["M", "F", None]),
        ("None Mild Na", ["None", "Mild", "Na"]),
        ("EU NA N/A", ["EU", "NA", None]),
        ("EMEA APAC NA", ["EMEA", "APAC", "NA"]),
        ('"Chad" "NA" NA NULL', ["Chad", "NA", None, None]),
        ("good good good. bad bad Bad.", ["good"] * 3 + ["bad"] * 3),
        ("Jr. Jr. Jr Sr.", ["Jr.", "Jr.", "Jr.", "Sr."]),
        ("0.5 inf -Inf ∞", [0.5, float("inf"), -float("inf"), float("inf")]),
        ("7100200300400500001 7100200300400500002", ["7100200300400500001", "7100200300400500002"]),
        ("14:35 9:00", [52_500, 32_400]),
        ("1:02.5 59:30", [62.5, 3570]),
    ],
)
@pytest.mark.parametrize("times", [3, 60])
def test_a_column(written, read, times, write, cells):
    rows = [f"{cell},{'ab'[row % 2]}" for row, cell in enumerate(written.split() * times)]
    assert cells(write("t.csv", "x,y", *rows))["x"] == read * times


def test_na_means_the_same_to_the_command_and_to_pandas(fit, predict):
    lines = ["x,y", *["no,low"] * 6, *["yes,high", "NA,odd"] * 3, "yes,NA"]
    assert "NA is taken as missing in 'x', 'y'" in fit(lines).err
    frame = pd.read_csv("t.csv")
    expected = [*frame.y[:-1], "high"]
    assert sw.load("m").predict(frame).tolist() == predict(lines) == expected
    sw.save(sw.DecisionTreeClassifier(prune=None).fit(frame[["x"]], expected), "m")
    assert predict(lines) == expected


def test_a_quoted_and_a_bare_na_stay_apart_even_alone(fit, predict):
    fit(["x,y", *['"NA",namibia', "NA,unknown", '"TD",chad'] * 3])
    assert predict(["x", '"NA"']) + predict(["x", "NA"]) == ["namibia", "unknown"]
    fit(["x,y", *["NA,america", "EU,europe", ",unknown"] * 3])
    assert predict(["x", "NA", '"NA"']) == ["america"] * 2


def test_the_two_spellings_in_different_chunks(fit, predict, monkeypatch):
    monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200)
    fit(["x,y", *['"NA",namibia'] * 40, *['"TD",chad'] * 40, *["NA,unknown"] * 40], "--set", "max_bins=9")
    assert predict(["x", '"NA"', *["NA", ""] * 99, "TD"]) == ["namibia", *["unknown"] * 198, "chad"]


def test_a_bare_na_among_quoted_codes_is_missing(write, cells):
    assert cells(write("t.csv", '"x","y"', '"CA","a"', '"NY","b"', 'NA,"a"'))["x"] == ["CA", "NY", None]


def test_classes_with_a_final_stop_are_the_model_s(fit, cli, write):
    fit(["x,y", *["1,<=50K", "2,>50K"] * 3])
    done = cli("evaluate", "m", write("new.csv", "x,y", "1,<=50K.", "2,>50K."))
    assert "Accuracy 100.0%" in done.out
    assert "read '<=50K.' as '<=50K'" in done.err


def day(text):
    return datetime.datetime.fromisoformat(text)


@pytest.mark.parametrize(
    ("lines", "option", "given", "read"),
    [
        (["x,y", "59:30,a", "1:02:10,b"], "clock", "m:ss", [3570, 3730]),
        (["x,y", "37:30,a", "40:00,b"], "clock", "h:mm", [135_000, 144_000]),
        (["x,y", "3/25/60,a", "3/25/80,b"], "first_year", 1930, [day("1960-03-25"), day("1980-03-25")]),
        (["x,y", "3/25/60,a", "3/25/21,b"], "first_year", 2000, [day("2060-03-25"), day("2021-03-25")]),
        (["x,y", "24/03/05,a", "23/11/28,b"], "date_order", "ymd", [day("2024-03-05"), day("2023-11-28")]),
        (["x\ty", "1.234\ta", "7\tb"], "decimal", ",", [1234, 7]),
        (["x|y", "1.234|a", "7|b"], "decimal", ".", [1.234, 7]),
    ],
)
def test_a_doubt_stops_the_run_until_an_option_settles_it(lines, option, given, read, fit, predict, cells):
    flag = "--" + option.replace("_", "-")
    assert re.search(f"line 2: .* in column 'x' .*{flag}", fit(lines, ok=False).err)
    assert cells("t.csv", **{option: given})["x"] == read
    fit(lines, flag, given)
    assert predict(lines) == ["a", "b"]


@pytest.mark.parametrize(
    ("pattern", "is_read"), [("%d/%m/%y", True), ("%d.%m.%y", True), ("%y/%m/%d", False)]
)
def test_short_years_over_many_days(pattern, is_read, write, cells, monkeypatch):
    monkeypatch.setattr("splitwood.data.dates.start_of_future", lambda: day("2029-01-01").timestamp())
    days = pd.date_range("2022-01-01", periods=60, freq="11D")
    days = days if is_read else pd.date_range("2013-03-15", "2030-12-31", freq=pd.DateOffset(months=6))
    write("t.csv", "x,y", *(f"{one:{pattern}},{'ab'[one.day % 2]}" for one in days))
    if is_read:
        assert cells("t.csv")["x"] == days.tolist()
    else:
        with pytest.raises(ValueError, match="date_order="):
            cells("t.csv")


def test_all_the_columns_in_doubt_are_named_at_once(fit, predict):
    err = fit(["x;born;run;y", "1.234;3/25/60;59:30;a", "7;3/25/80;1:02:10;b"], ok=False).err
    assert re.findall(r"column '(\w+)'.*?(--[a-z-]+)", err) == [
        ("x", "--decimal"),
        ("born", "--first-year"),
        ("run", "--clock"),
    ]
    fit(["x,z,y", "1,1,a", "1,2,b", "2,1,c", "2,2,d"])
    assert re.findall(r"line (\d)", predict(["x,z", "one,1", "1,two"], ok=False)) == ["2", "3"]
    assert "no column 'x', 'z'" in predict(["p,q", "1,1"], ok=False)


def test_the_decimal_mark_is_the_model_s(fit, predict):
    fit(["x\tz\ty", "1.5\t1\tlow", "900.5\t1\thigh", "1.5\t9\thigh", "900.5\t9\thigh"])
    assert predict(["x\tz", "1.250\t1"]) == predict(["x;z", "2,5;1"]) == ["low"]
    for lines in ["x\tz", "1.250\t1", "2\t2,5"], ["x\tz", "1.250\t1", "2,5\t2"], ["x;z", "1.250;1"]:
        assert "--decimal" in predict(lines, ok=False)
        assert predict(lines, "--decimal", ",")[0] == "high"


def test_a_file_in_the_other_dialect(fit, predict):
    fit(["x;z;y", "1,5;0;low", "900,5;0;high"])
    assert predict(["x,z", "1.250,0", "1.5,0"]) == ["low", "low"]
    assert predict(["x;z", "1.250;0"]) == ["high"]
    for lines in ["x,z", "1.250,0"], ["x,z", "1.250,0", '"1,5",0'], ["x;z", "1.250;0", "1.5;0"]:
        assert "--decimal" in predict(lines, ok=False)
    fit(["x,z,w,y", "1.5,0,0,a", "900.5,0,0,b", "1.5,9,0,c", "1.5,0,9,d"])
    assert predict(["x;z;w", "1,250;0,5;0"]) == predict(["x;z;w", "1.250;0;0", "1.5;0;0"])[:1] == ["a"]
    for lines in ["x;z;w", "1.250;0.5;0"], ["x;z;w", "1.250;0;0", "2,5;0;0"]:
        assert "--decimal" in predict(lines, ok=False)


def test_a_model_reads_its_own_file_though_an_unused_column_settled_it(fit, predict):
    fit(lines := ["x;z;y", "1.250;0.5;low", "7.125;0.5;high"])
    assert predict(lines) == ["low", "high"]


def test_times_for_a_model_of_seconds(fit, predict):
    fit(["x,y", "62.5,fast", "4000.5,slow"])
    assert predict(["x", "1:02", "59:30"], "--clock", "m:ss") == ["fast", "slow"]


def test_the_library_refuses_a_workbook_s_fractions(fit, predict):
    fit(["x,y", "20%,low", "90%,high"])
    with pytest.raises(ValueError, match="only fractions"):
        sw.load("m").predict(pd.DataFrame({"x": [0.2, 0.9]}))
    assert sw.load("m").predict(pd.DataFrame({"x": [0.2, 90]})).tolist() == ["low", "high"]
    small = ["0.2%", "0.9%"]
    assert sw.load("m").predict(pd.DataFrame({"x": small})).tolist() == predict(["x", *small]) == ["low"] * 2


def test_a_missing_value_that_matches_nothing_is_pointed_out(fit):
    assert "No cell holds '-9,-8'" in fit(["x,y", "-9,a", "1,b"], "--gap", "x=-9,-8").err
    assert "No cell" not in fit(["x,y", "<=5,a", "1,b", "2,a"], "--gap", "x=<=5").err


def test_a_column_of_whole_numbers_takes_its_file_s_mark(fit, predict):
    fit(["x;z;y", "5;0,5;low", "900;0,5;high"])
    assert predict(["x", "1.250"]) == ["high"]


def test_other_rows_don_t_settle_a_date(fit, predict):
    fit(["x,y", "2024-01-02,early", "2024-02-01,late"])
    assert "--date-order" in predict(["x", "01/02/2024", "13/02/2024"], ok=False)
    assert predict(["x", "01/02/2024"], "--date-order", "dmy") == ["late"]


def test_times_of_day_meet_a_longer_time(fit, predict):
    fit(["x,y", "19:30,fast", "23:50,slow"])
    assert predict(["x", "19:30:00"]) == ["fast"]
    assert "--clock m:ss" in predict(["x", "1:02:10"], ok=False)


@pytest.mark.parametrize(("low", "high", "meaning"), [(0.2, 0.9, "fraction"), (20, 90, "points")])
def test_percentages_meet_bare_numbers(low, high, meaning, fit, predict, cli):
    fit(["x,y", f"{low},low", f"{high},high"])
    assert "--percent" in predict(["x", "20%"], ok=False)
    assert predict(["x", "20%", "90%"], "--percent", meaning) == ["low", "high"]

    fit(["x,y", "20%,low", "90%,high"])
    assert predict(["x", "20", "90", "0"]) == ["low", "high", "low"]
    assert "--percent" in predict(["x", "0.9"], ok=False)
    pd.DataFrame({"x": [1.2]}).to_excel("new.xlsx", index=False)
    assert "--percent" in cli("predict", "m", "new.xlsx", ok=False).err
    pd.DataFrame({"x": [low, high]}).to_parquet("new.parquet")
    assert cli("predict", "m", "new.parquet", "--percent", meaning).table.prediction.tolist() == [
        "low",
        "high",
    ]


CODED = pd.DataFrame(
    {
        "x": [-9, 1, 2, 3] * 30,
        "z": [-9, -9, 5, 5] * 30,
        "kind": ["a", "Unknown", "unknown", "b"] * 30,
        "y": [0, 1, 1, -1] * 30,
    }
)


@pytest.mark.parametrize("write_table", [lambda t, p: t.to_csv(p, index=False), pd.DataFrame.to_parquet])
@pytest.mark.parametrize("is_large", [False, True])
def test_codes_that_mean_missing(write_table, is_large, cli, monkeypatch):
    monkeypatch.setattr(chunks, "LARGE_BYTES", 0 if is_large else chunks.LARGE_BYTES)
    write_table(CODED, "t")

    def missing(*declared):
        options = [word for one in declared for word in ("--gap", one)]
        found = json.loads(
            cli("fit", "t", "--target", "y", "--set", "max_bins=9", "--json", "-o", "m", *options).out
        )
        return found["rows"], {column["name"]: column.get("gaps") for column in found["columns"]}

    assert missing("*=-9", "KIND=unknown") == (120, {"x": 30, "z": 60, "kind": 60})
    assert missing("x=-9.0", "y=-1") == (90, {"x": 30, "z": 0, "kind": 0})
    assert sw.load("m").schema.columns[0].missing_numbers == (-9,)
    assert json.loads(cli("evaluate", "m", "t", "--json").out)["rows"] == 90
    assert "Did you mean 'kind'" in cli("fit", "t", "--target", "y", "--gap", "knd=a", ok=False).err
    assert "COLUMN=-9" in cli("fit", "t", "--target", "y", "--gap", "-9", ok=False).err


def test_a_code_declared_only_when_predicting(fit, predict):
    fit(["x,y", *["1,low", "2,high", ",none"] * 3])
    assert predict(["x", "-9"]) + predict(["x", "-9"], "--gap", "x=-9") == ["low", "none"]
