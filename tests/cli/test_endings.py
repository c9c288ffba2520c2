"""How the command ends when it is stopped, and what it never overwrites or rounds."""

import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def model(cli):
    Path("t.csv").write_text("x,y\n" + "0,+\n1,-\n" * 5)
    cli("fit", "t.csv", "--target", "y", "-o", "m")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_draft(stop, model):
    code = (
        "import os, signal; from splitwood.cli import main; "
        f"signal.signal({stop:d}, signal.SIG_DFL); "
        f"os.fsync = lambda file: signal.raise_signal({stop:d}); main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "predict", "m", "t.csv", "-o", "out.csv"], check=False)
    assert (done.returncode, sorted(path.name for path in Path().iterdir())) == (128 + stop, ["m", "t.csv"])


@pytest.mark.parametrize("words", [["predict", "m", "t.csv"], ["show", "m"], ["--help"]])
def test_a_closed_pipe_is_no_error(words, model):
    command = [sys.executable, "-m", "splitwood", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("words", [["fit", "t.csv", "--target", "y"], ["predict", "m", "t.csv"]])
def test_the_cost_table_is_an_input(words, model, cli):
    Path("c.csv").write_text(costs := "actual,+,-\n+,0,1\n-,5,0\n")
    assert "is an input" in cli(*words, "--costs", "c.csv", "-o", "c.csv", ok=False).err
    assert Path("c.csv").read_text() == costs


def test_signs_and_decimals_are_written_as_they_are(model, cli):
    amounts = ["1234567890.123456789012", "-0.000000000010"]
    pq.write_table(pa.table({"x": [0, 1], "amount": [*map(Decimal, amounts)]}), "new.parquet")
    Path("new.jsonl").write_text(f'{{"x": 0, "amount": {amounts[0]}}}')
    for path, expected in (
        ("new.parquet", [f"{amounts[0]},+", f"{amounts[1]},-"]),
        ("new.jsonl", [f"{amounts[0]},+"]),
    ):
        lines = cli("predict", "m", path, "--with", "amount").out.splitlines()[1:]
        assert [line.rsplit(",", 2)[0] for line in lines] == expected


def test_an_unknown_dialect_is_not_announced(model, cli):
    assert cli("export", "m", "--to", "sql", "--dialect", "oracle", ok=False).err.startswith("Error: ")
