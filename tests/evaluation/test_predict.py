"""`predict` in the library gives what the command gives."""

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
        assert sw.predict(model, data, **options).equals(pyarrow.parquet.read_table("out.parquet"))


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
