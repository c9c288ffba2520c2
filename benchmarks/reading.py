"""Reading files, and starting the command."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.measure import THREADS, Rows, make_table, median_times, seconds
from splitwood.io.formats import read_grid
from splitwood.io.inference import infer_columns
from splitwood.io.read_options import ReadOptions

PENGUINS = str(Path(__file__).parent.parent / "examples/penguins.csv")
# The least that a user of scikit-learn would run. It scores nothing, and takes only the columns of numbers.
_SCRIPT = f"""
import pandas, sklearn.tree
table = pandas.read_csv({PENGUINS!r})
sklearn.tree.DecisionTreeClassifier().fit(table.select_dtypes("number"), table.species)
"""


def _read_and_type(path: str) -> None:
    grid = read_grid(path, ReadOptions())
    infer_columns(grid, grid.names, ReadOptions())


def _read_with_duckdb(path: str) -> None:
    with duckdb.connect(config={"threads": THREADS}) as connection:
        connection.execute("CREATE TABLE loaded AS SELECT * FROM read_csv(?)", [path])


def read_csv() -> Rows:
    X = make_table(1_000_000)[0]
    numbers = {f"x{column}": X[:, column] for column in range(28)}
    mixed = {name: (100 * values).astype(int) for name, values in list(numbers.items())[:10]}
    mixed |= {
        f"region{n}": pa.array(["north", "south", "Zürich"]).take(abs(mixed[f"x{n}"]) % 3) for n in range(6)
    }
    mixed |= {f"day{n}": pa.array(19_000 + mixed[f"x{n}"], pa.int32()).cast(pa.date32()) for n in range(2)}
    mixed |= {name: pa.array(values.round(2), mask=values > 2) for name, values in list(numbers.items())[18:]}
    prices = pa.array([f"€{price:,.2f}" for price in np.exp(6 + X[:, 0])])
    days = pc.strftime(mixed["day0"], "%d/%m/%Y")
    written = {name: mixed[name] for name in list(mixed)[:16]} | {"price": prices, "day": days}
    pa.set_cpu_count(THREADS)
    tables = [
        ("28 columns of decimals", numbers, "none"),
        ("28 of integers, text, dates and decimals with missing values", mixed, "none"),
        ("18, with quoted text, prices like €1,204.50 and dates like 31/01/2024", written, "needed"),
    ]
    yield ["1,000,000 rows", "Size", "Splitwood", "DuckDB", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for title, columns, quoting in tables:
            pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style=quoting))
            ours, theirs = median_times(
                *(partial(read, str(path)) for read in (_read_and_type, _read_with_duckdb)), rounds=5
            )
            yield [
                title,
                f"{path.stat().st_size / 1e6:.0f} MB",
                seconds(ours),
                seconds(theirs),
                f"{ours / theirs:.2f}×",
            ]


def start_up() -> Rows:
    commands = {
        "`fit`": ["fit", PENGUINS, "--target", "species", "-o", "model"],
        "`evaluate`": ["evaluate", "model", PENGUINS],
        "`predict`": ["predict", "model", PENGUINS],
        "`explain`": ["explain", "model", PENGUINS, "--row", "0"],
        "`show`": ["show", "model"],
        "`export --to sql`": ["export", "model", "--to", "sql"],
        "`--help`": ["--help"],
    }
    yield ["On the penguins", "Time", "Speed-up"]
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        jobs = [["-c", _SCRIPT], *(["-m", "splitwood", *words] for words in commands.values())]
        script, *times = median_times(*(partial(run, [sys.executable, *job]) for job in jobs), rounds=5)
    yield ["A script that fits scikit-learn's tree", seconds(script), ""]
    for title, time in zip(commands, times, strict=True):
        yield [title, seconds(time), f"{script / time:.1f}×"]
