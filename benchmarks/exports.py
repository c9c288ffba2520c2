"""How long the exports take to write, and how fast they then predict."""

import os
import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Any

import duckdb
import onnxruntime
import pandas as pd

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, seconds

ROWS = 50_000
WRITERS: dict[str, Callable[[Any], Any]] = {
    "SQL": sw.export_sql,
    "Python": sw.export_python,
    "ONNX": sw.export_onnx,
}


def _table() -> tuple[pd.DataFrame, Any]:
    X, _, y = make_table(ROWS)
    return pd.DataFrame(X.astype(float)).add_prefix("x"), y


def _booster(trees: int) -> Any:
    return sw.GradientBoostingClassifier(n_estimators=trees, max_leaf_nodes=31, early_stopping=False).fit(
        *_table()
    )


def writing() -> Rows:
    few, many = _booster(100), _booster(1000)
    yield ["Export", "100 trees", "1,000 trees", "The tenfold step"]
    for name, write in WRITERS.items():
        times = median_times(partial(write, few), partial(write, many))
        yield [name, *map(seconds, times), f"{times[1] / times[0]:.1f}×"]


def _jobs(model: Any, X: pd.DataFrame) -> dict[str, Callable[[], object]]:
    duck, lite = duckdb.connect(config={"threads": THREADS}), sqlite3.connect(":memory:")
    duck.register("frame", X).execute("CREATE TABLE data AS SELECT * FROM frame")
    X.to_sql("data", lite, index=False)
    connections = {"DuckDB": duck, "SQLite": lite}
    if server := os.environ.get("SPLITWOOD_POSTGRES"):
        import psycopg

        connections["PostgreSQL"] = postgres = psycopg.connect(server)
        postgres.execute(f"CREATE TEMPORARY TABLE data ({', '.join(f'{name} float8' for name in X)})")
        with postgres.cursor().copy("COPY data FROM STDIN") as copy:
            copy.write(X.to_csv(sep="\t", header=False, index=False))
    jobs: dict[str, Callable[[], object]] = {"The library": partial(model.predict_proba, X)}
    for name, connection in connections.items():
        query = f"SELECT sum(probability_1) FROM ({sw.export_sql(model, dialect=name)}) AS scored"
        jobs[name] = lambda connection=connection, query=query: connection.execute(query).fetchall()
    exec(sw.export_python(model), module := {})
    rows, session = (
        X.to_dict("records"),
        onnxruntime.InferenceSession(sw.export_onnx(model).SerializeToString()),
    )
    feed = {one.name: X[one.name].to_numpy() for one in session.get_inputs()}
    return jobs | {
        "Python": lambda: [*map(module["predict_proba"], rows)],
        "ONNX Runtime": partial(session.run, None, feed),
    }


def _forest_query(model: Any, X: pd.DataFrame, dialect: str) -> Callable[[], object]:
    if dialect == "duckdb":
        connection = duckdb.connect(config={"threads": THREADS})
        connection.register("frame", X).execute("CREATE TABLE data AS SELECT * FROM frame")
    else:
        X.to_sql("data", connection := sqlite3.connect(":memory:", cached_statements=0), index=False)
    query = f"SELECT sum(probability_1) FROM ({sw.export_sql(model, dialect=dialect)}) AS scored"
    return lambda: connection.execute(query).fetchall()


def forest() -> Rows:
    X, y = _table()
    model = sw.RandomForestClassifier(random_state=0).fit(X[:5000], y[:5000])
    yield [f"A forest of {model.model_.get_n_leaves():,} leaves", "DuckDB", "SQLite"]
    for rows in 100, ROWS:
        jobs = (_forest_query(model, X[:rows], dialect) for dialect in ("duckdb", "sqlite"))
        yield [f"{rows:,} rows", *map(seconds, median_times(*jobs))]


def running() -> Rows:
    X, y = _table()
    by_model = [
        _jobs(model, X) for model in (sw.DecisionTreeClassifier(max_leaf_nodes=100).fit(X, y), _booster(100))
    ]
    yield ["Rows a second", "A tree of 100 leaves", "100 boosted trees"]
    for name in by_model[0]:
        yield [
            name,
            *(
                f"{float(f'{ROWS / time:.2g}'):,.0f}"
                for time in median_times(*(jobs[name] for jobs in by_model))
            ),
        ]
