import csv
import sqlite3
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS


def test_a_csv_that_sqlite_holds_as_text(penguins):
    header, *rows = csv.reader(PENGUINS.read_text().splitlines())
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE data ({' TEXT, '.join(header)} TEXT)")
    connection.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(header))})", rows)
    model = sw.DecisionTreeClassifier().fit(*penguins)
    assert [row[-1] for row in connection.execute(sw.export_sql(model, dialect="sqlite"))] == model.apply(
        penguins[0]
    ).tolist()
    connection.execute("ALTER TABLE data DROP COLUMN bill_depth_mm")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        connection.execute(sw.export_sql(model, dialect="sqlite"))
    connection.close()


def test_single_precision_in_duckdb():
    model = sw.DecisionTreeClassifier(prune=None).fit(pd.DataFrame({"x": [0.0, 0.2]}), [0, 1])
    data = pd.DataFrame({"x": np.float32([0.1])})
    assert (
        duckdb.connect().register("data", data).sql(sw.export_sql(model)).df().prediction[0]
        == model.predict(data)[0]
        == 1
    )


def test_the_module_runs_on_the_standard_library_alone(cli, penguins):
    cli("fit", PENGUINS, "--target", "species", "--model", "c45", "-o", "model")
    cli("export", "model", "-o", "birds.py")
    code = f"import birds, csv; print(*map(birds.predict, csv.DictReader(open({str(PENGUINS)!r}))))"
    printed = subprocess.run(
        [sys.executable, "-S", "-E", "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert printed.split() == cli("predict", "model", PENGUINS).table.prediction.tolist()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "a.onnx"], "SQL and Python exports can"),
        (["-o", "a.sql", "--dialect", "sqllite"], "Did you mean 'sqlite'"),
        (["-o", "a.py", "--table", "t"], "are for SQL"),
        (["-o", "a.py", "--tree", "0"], "are for pictures"),
    ],
)
def test_slips(cli, words, message):
    cli("fit", PENGUINS, "--target", "species", "--model", "c45", "-o", "model")
    assert message in cli("export", "model", *words, ok=False).err
    assert not Path(words[1]).exists()
