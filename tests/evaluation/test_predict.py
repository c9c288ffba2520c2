"""`predict` in the library gives what the command gives."""

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

import splitwood as sw
from samples import PENGUINS
from splitwood.io import chunks
from splitwood.notices import InputError, NoticeWarning


@pytest.fixture
def model(cli):
    cli("fit", PENGUINS, "--target", "sex", "-o", "model")
    return sw.load("model")


@pytest.mark.filterwarnings("ignore::splitwood.notices.NoticeWarning")
def test_it_is_the_command(model, cli, tmp_path):
    options = {"carry": "year", "leaf": True, "reasons": 2, "threshold": 0.8}
    flags = "--with", "year", "--leaf", "--reasons", "2", "--threshold", "0.8"
    assert sw.predict(model, PENGUINS, tmp_path / "out.csv", **options) is None
    assert (tmp_path / "out.csv").read_text() == cli("predict", "model", PENGUINS, *flags).out
    cli("predict", "model", PENGUINS, *flags, "-o", "out.parquet")
    for data in PENGUINS, pd.read_csv(PENGUINS):
        assert (
            sw.predict(model, data, **options).to_pylist()
            == pyarrow.parquet.read_table("out.parquet").to_pylist()
        )


def test_a_large_file_is_read_in_chunks(model, monkeypatch):
    whole = sw.predict(model, PENGUINS)
    monkeypatch.setattr(chunks, "LARGE_BYTES", 1000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    chunked = sw.predict(model, PENGUINS)
    assert chunked["prediction"].num_chunks > 1
    assert chunked.equals(whole)


def test_notices_are_warnings(model):
    with pytest.warns(NoticeWarning, match="Each effect"):
        sw.predict(model, PENGUINS, reasons=1)


def test_its_input_is_not_overwritten(model, tmp_path):
    (path := tmp_path / "new.csv").write_bytes(PENGUINS.read_bytes())
    with pytest.raises(InputError, match=r"won't be overwritten\. Give output="):
        sw.predict(model, path, path)
    assert path.read_bytes() == PENGUINS.read_bytes()


def test_small_percentages_that_were_read_by_the_schema_are_not_taken_for_fractions(tmp_path):
    model = sw.fit(
        pd.DataFrame({"rate": [f"{n % 50}%" for n in range(200)], "y": [n % 50 > 9 for n in range(200)]}), "y"
    ).model
    (tmp_path / "new.csv").write_text("rate,other\n0.5%,1\n0.7%,2\n")
    table = sw.read_table(tmp_path / "new.csv", like=model)
    assert table["rate"].to_pylist() == [0.5, 0.7]
    assert (
        model.predict(table).tolist()
        == sw.predict(model, tmp_path / "new.csv")["prediction"].to_pylist()
        == [False] * 2
    )
    with pytest.raises(ValueError, match="only fractions"):
        model.predict(pd.DataFrame({"rate": [0.5, 0.7]}))


@pytest.mark.filterwarnings("ignore::splitwood.notices.NoticeWarning")
@pytest.mark.parametrize("is_large", [False, True])
def test_carried_columns_are_typed_as_read_table_types_them(model, monkeypatch, is_large):
    ids = (2**60 + np.arange(344)).tolist()
    table = pd.read_csv(PENGUINS).assign(id=ids, code="007", tag=["Tea", "tea "] * 172, day="01/02/2024")
    table.to_csv("t.csv", index=False, na_rep="NA")
    typed = sw.read_table("t.csv", drop="day").select(["year", "body_mass_g", "id", "code", "sex"])
    if is_large:
        monkeypatch.setattr(chunks, "LARGE_BYTES", 1000)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    found = sw.predict(model, "t.csv", carry=[*typed.column_names, "tag", "day"])
    assert found.select(typed.column_names).schema == typed.schema
    assert found.select(typed.column_names).to_pylist() == typed.to_pylist()
    assert found["body_mass_g"][2:4].to_pylist() == [3250, None]
    assert found.select(["id", "code", "tag", "day"]).to_pydict() == table[
        ["id", "code", "tag", "day"]
    ].to_dict("list")


@pytest.mark.filterwarnings("ignore::splitwood.notices.NoticeWarning")
def test_records_have_reasons(model):
    frame = pd.read_csv(PENGUINS).head(5)
    options = {"carry": "island", "reasons": 3, "leaf": True}
    wanted, records = sw.predict(model, frame, **options).to_pylist(), frame.to_dict("records")
    assert sw.predict(model, records, **options).to_pylist() == wanted
    assert sw.predict(model, frame.to_dict("list"), **options).to_pylist() == wanted
    assert sw.predict(model, records[0] | {"other": []}, **options).to_pylist() == wanted[:1]
    assert len(sw.predict(model, [], carry="island")) == 0
    with pytest.raises(ValueError, match="The record lacks"):
        sw.predict(model, {"island": "Dream"})
    with pytest.raises(InputError, match="Did you mean 'island'"):
        sw.predict(model, records, carry="iland")
    with pytest.raises(InputError, match="is for a file or a frame"):
        sw.predict(model, records, decimal=",")


def test_a_missing_column_is_not_mistaken_for_another_feature(model):
    frame = pd.read_csv(PENGUINS)
    with pytest.raises(InputError, match=r"no column 'bill_depth_mm' which the model needs\. The choices"):
        sw.predict(model, frame.drop(columns="bill_depth_mm"))
    with pytest.raises(InputError, match="Did you mean 'bill_depth'"):
        sw.predict(model, frame.rename(columns={"bill_depth_mm": "bill_depth"}))


def test_a_series_is_not_a_row(model):
    row = pd.read_csv(PENGUINS).iloc[0]
    for predict in model.predict, lambda data: sw.predict(model, data):
        with pytest.raises(ValueError, match=r"\.to_dict\(\) if it is one row"):
            predict(row)


def test_a_carried_number_that_could_be_read_two_ways_stays_text(tmp_path):
    model = sw.DecisionTreeRegressor().fit(pd.DataFrame({"x": [1, 2]}), [1, 2])
    (tmp_path / "new.csv").write_text('x,doubtful,sure\n1,"1,234","1,5"\n2,"2,500",NA\n')
    table = sw.predict(model, tmp_path / "new.csv", carry=["doubtful", "sure"])
    assert table["doubtful"].to_pylist() == ["1,234", "2,500"]
    assert table["sure"].to_pylist() == [1.5, None]


@pytest.mark.filterwarnings("ignore::splitwood.notices.NoticeWarning")
def test_reasons_against_a_class_are_the_commands_in_chunks_too(model, cli, tmp_path, monkeypatch):
    printed = cli("predict", "model", PENGUINS, "--reasons", 9, "--against", "MALE").out
    assert printed.splitlines()[0].replace('"', "").endswith("reason_9,effect_9")
    monkeypatch.setattr(chunks, "LARGE_BYTES", 1000)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    sw.predict(model, PENGUINS, tmp_path / "out.csv", reasons=9, against="male")
    assert (tmp_path / "out.csv").read_text() == printed


@pytest.mark.parametrize("against", [0, 0.0, "0", "0.0", False, "False"])
def test_the_class_is_matched_as_a_positive_one_is(against):
    tree = sw.DecisionTreeClassifier(prune=None).fit({"x": [1, 3]}, [0, 1])
    with pytest.warns(NoticeWarning, match="on the probability of '?0"):
        table = sw.predict(tree, {"x": [1, 3]}, reasons=1, against=against)
    assert table["reason_1"].to_pylist() == [None, "x = 3 (x > 2)"]
