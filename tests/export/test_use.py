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
from targets import RUNNERS, check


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
def test_mistakes(cli, words, message):
    cli("fit", PENGUINS, "--target", "species", "--model", "c45", "-o", "model")
    assert message in cli("export", "model", *words, ok=False).err
    assert not Path(words[1]).exists()


@pytest.mark.parametrize("target", RUNNERS)
@pytest.mark.parametrize("words", [("true", "false"), ("TRUE", "FALSE"), ("True", "False")])
def test_a_file_s_true_and_false_come_back_as_booleans(target, words):
    model = sw.DecisionTreeClassifier(prune=None).fit(pd.DataFrame({"x": [*words, words[1]]}), [*"abb"])
    check(target, model, pd.DataFrame({"x": [True, False]}))


def test_python_reads_its_own_training_file(cli):
    lines = [
        f"{day + 10}/01/2024;{amount};{label}"
        for day in range(12)
        for amount, label in (
            ("950,5 €", "low"),
            ("1.200 €", "high" if day > 5 else "late"),
            ("unknown", "gap"),
        )
    ]
    Path("sales.csv").write_text("\n".join(["day;amount;y", *lines, "NA;950,5 €;low"]), "utf-8")
    cli("fit", "sales.csv", "--target", "y", "--gap", "unknown", "--set", "prune=None", "-o", "model")
    exec(cli("export", "model", "--to", "python").out, module := {})
    rows = list(csv.DictReader(Path("sales.csv").read_text("utf-8").splitlines(), delimiter=";"))
    assert [*map(module["predict"], rows)] == [row["y"] for row in rows]
    assert module["predict"]({"day": pd.NA, "amount": "950.5"}) == "low"


@pytest.mark.parametrize(
    ("values", "cell"), [([900, 1200], "1,200"), (pd.to_datetime(["2024-01-01", "2024-02-01"]), "13/01/2024")]
)
def test_sqlite_stops_at_text_that_it_would_misread(values, cell):
    model = sw.DecisionTreeClassifier(prune=None).fit(pd.DataFrame({"x": values}), [0, 1])
    with pytest.raises(sqlite3.OperationalError, match=f"Column x must hold .*, not {cell}"):
        RUNNERS["sqlite"](model, pd.DataFrame({"x": [cell]}))


@pytest.mark.parametrize("target", ["duckdb", "sqlite", "postgresql", "python"])
@pytest.mark.parametrize("categories", [[2**60 + 1, 2**60 + 2, 5], [np.inf, -np.inf, 0.5]])
def test_extreme_categories(target, categories):
    X = pd.DataFrame({"x": categories})
    check(target, sw.DecisionTreeClassifier(prune=None, categorical_features=["x"]).fit(X, [0, 1, 2]), X)


def test_many_classes_in_sqlite():
    X = pd.DataFrame({"x": np.arange(600.0)})
    check("sqlite", sw.RandomForestClassifier(2, max_depth=1).fit(X, np.arange(600) // 2), X[::100])
