import csv
import io
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from samples import orders
from splitwood.io.formats import read_grid
from splitwood.io.read_options import ReadOptions
from splitwood.io.write_table import write_csv

RISKY = [
    "=1+1",
    "+x",
    "-x",
    "@SUM(A1)",
    "\t=1",
    " =1",
    "'=already",
    "''-twice",
    "a;=1",
    "it's",
    "-5",
    'say "hi"',
    "two\nlines",
]


@pytest.fixture
def fitted(cli):
    table = orders().assign(id=range(100, 250))
    table.to_csv("t.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    cli("fit", "t.csv", "--target", "late", "--set", "max_depth=5", "-o", "m")
    return table


def test_a_row_alone_gives_what_it_gave_in_the_file(cli, fitted):
    header, *lines = Path("t.csv").read_text().splitlines()
    whole = cli("predict", "m", "t.csv").out.splitlines()
    for row in range(0, 150, 4):
        Path("one.csv").write_text(f"{header}\n{lines[row]}\n")
        assert cli("predict", "m", "one.csv").out.splitlines() == [whole[0], whole[row + 1]]


@pytest.mark.parametrize("output", ["out.csv", "out.csv.gz", "out.parquet"])
def test_carried_columns(output, cli, fitted):
    cli("predict", "m", "t.csv", "--with", "ID", "--with", "zip", "-o", output)
    written = pd.read_parquet(output) if "parquet" in output else pd.read_csv(output, dtype={"zip": str})
    assert list(written)[:3] == ["id", "zip", "prediction"]
    assert (written.id.tolist(), written.zip.tolist()) == (fitted.id.tolist(), fitted.zip.tolist())


def test_unseen_categories_are_reported(cli, fitted):
    fitted.assign(city=["Lima", "Lima", "ZÜRICH", *fitted.city[3:]]).to_csv("new.csv", index=False)
    for command in "predict", "evaluate":
        notices = cli(command, "m", "new.csv").err
        assert "'city' has categories rare or unseen in training, in 2 rows: 'Lima'." in notices
        assert "read 'ZÜRICH' as 'Zürich'" in notices


def test_codes_that_lost_their_zeros_are_refused(cli, fitted):
    fitted.astype({"zip": int}).to_csv("new.csv", index=False)
    assert "leading zeros" in cli("predict", "m", "new.csv", ok=False).err


def test_formulas_stay_text_and_are_read_back_unchanged(tmp_path):
    with (tmp_path / "t.csv").open("wb") as stream:
        write_csv(iter([pa.table({"=name": RISKY, "n": range(len(RISKY))})]), stream)
    with (tmp_path / "t.csv").open(newline="") as stream:
        starts = [row[0] for row in csv.reader(stream) if row[0].lstrip()[0] in "=+-@"]
    assert starts == ["-5"]
    assert read_grid(str(tmp_path / "t.csv"), ReadOptions(separator=","))["=name"].to_pylist() == RISKY


def test_control_codes_never_reach_a_terminal(cli):
    Path("t.csv").write_text("a\x1b[2J,y\n" + "\x1b]0;x\x07,\x9b1m\nb,c\n" * 10)
    fitted = cli("fit", "t.csv", "--target", "y", "-o", "m")
    failed = cli("fit", "t.csv", "--target", "z", ok=False)

    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    write_csv(iter([pa.table({"a\x1b": ["\x07"]})]), terminal := Terminal())
    shown = (
        fitted.out
        + fitted.err
        + failed.err
        + cli("evaluate", "m", "t.csv").out
        + terminal.getvalue().decode()
    )
    assert "a\\x1b[2J" in fitted.out
    assert not set(shown) & set("\x1b\x07\x9b")


def test_dates_in_another_order_than_trainings_need_a_word(cli, fitted):
    fitted.to_csv("new.csv", index=False, date_format="%m/%d/%Y")
    assert "--date-order mdy" in cli("predict", "m", "new.csv", ok=False).err
    assert cli("predict", "m", "new.csv", "--date-order", "mdy").out == cli("predict", "m", "t.csv").out


def test_units_must_be_trainings(cli):
    def table(unit, values=range(1, 30)):
        return pd.DataFrame(
            {"x": [f"{value}{unit}" for value in values], "y": [value > 9 for value in values]}
        )

    table("g").to_csv("t.csv", index=False)
    cli("fit", "t.csv", "--target", "y", "--keep", "x", "-o", "m")
    table("g", [20]).to_csv("new.csv", index=False)
    assert cli("predict", "m", "new.csv").table.prediction.tolist() == [True]
    table(" kg").to_csv("new.csv", index=False)
    assert "training had 'g'" in cli("predict", "m", "new.csv", ok=False).err


def test_empty_rows(cli):
    Path("t.csv").write_text("x,y\n1,a\n\n,\n9,b\n,\n")
    assert (
        "Skipped 2 empty rows" in cli("fit", "t.csv", "--target", "y", "--set", "prune=None", "-o", "m").err
    )
    Path("one.csv").write_text("x\n9\n\n9\n\n")
    assert cli("predict", "m", "one.csv").table.prediction.tolist() == ["b", "a", "b"]
