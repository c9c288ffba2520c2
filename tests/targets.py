"""Runs each export on a frame, and gives its columns by name."""

import os
import sqlite3
from contextlib import closing
from unittest import mock

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest

import splitwood as sw
from splitwood.export import sql_walk

TABLE = 'new "rows"'
QUOTED = '"new ""rows"""'


def records(X):
    """Return the rows, with None for half the missing numbers, and NaN for the rest."""
    rows = X.astype(object).where(X.notna(), None).to_dict("records")
    for row in rows[::2]:
        row.update({name: np.nan for name in X.select_dtypes(float) if row[name] is None})
    return [
        {name: cell.to_pydatetime() if isinstance(cell, pd.Timestamp) else cell for name, cell in row.items()}
        for row in rows
    ]


def in_order(cursor, X):
    frame = pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])
    assert list(frame)[: X.shape[1] + 1] == [*X, "place"]
    return dict(frame.sort_values("place").iloc[:, X.shape[1] + 1 :].items())


def fill(connection, X, types, mark):
    X = X.assign(place=range(len(X)))
    kinds = [types["z" if getattr(dtype, "tz", None) else dtype.kind] for dtype in X.dtypes]
    columns = ", ".join(
        f'"{name.replace(chr(34), 2 * chr(34))}" {kind}' for name, kind in zip(X, kinds, strict=True)
    )
    connection.execute(f"CREATE TEMPORARY TABLE {QUOTED} ({columns})")
    rows = [list(row.values()) for row in records(X)]
    if mark == "?":
        rows = [
            [
                cell.isoformat("T" if row[-1] % 2 else " ") if hasattr(cell, "isoformat") else cell
                for cell in row
            ]
            for row in rows
        ]
    connection.cursor().executemany(f"INSERT INTO {QUOTED} VALUES ({', '.join([mark] * X.shape[1])})", rows)


def run_duckdb(model, X, **options):
    rows = X.assign(place=range(len(X)))
    table = pa.table(
        {
            name: pa.array(cells, from_pandas=cells.dtype.kind != "f" or len(name) % 2 == 0)
            for name, cells in rows.items()
        }
    )
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        found = connection.register(TABLE, table).sql(sw.export_sql(model, TABLE, "duckdb", **options)).df()
    assert list(found)[: rows.shape[1]] == list(rows)
    return dict(found.sort_values("place").iloc[:, rows.shape[1] :].items())


def run_duckdb_walk(model, X, **options):
    """Run the query that DuckDB would get if the model were large."""
    with mock.patch.object(sql_walk, "_NEVER_CASES", 0):
        return run_duckdb(model, X, **options)


def run_sqlite(model, X, **options):
    connection = sqlite3.connect(":memory:")
    fill(
        connection,
        X,
        {"f": "REAL", "i": "INTEGER", "b": "INTEGER", "O": "TEXT", "M": "TEXT", "z": "TEXT"},
        "?",
    )
    with closing(connection):
        return in_order(connection.execute(sw.export_sql(model, TABLE, "sqlite", **options)), X)


def run_postgresql(model, X, **options):
    if "SPLITWOOD_POSTGRES" not in os.environ:
        pytest.skip("SPLITWOOD_POSTGRES names no server")
    import psycopg

    with psycopg.connect(os.environ["SPLITWOOD_POSTGRES"]) as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        fill(
            connection,
            X,
            {"f": "float8", "i": "bigint", "b": "boolean", "O": "text", "M": "timestamp", "z": "timestamptz"},
            "%s",
        )
        return in_order(connection.execute(sw.export_sql(model, TABLE, "postgresql", **options)), X)


def by_name(model, predictions, shares):
    """Name the output columns, given each target's predictions and probabilities."""
    if not model.is_classifier:
        return dict(
            zip([f"prediction{suffix}" for suffix in model.number_suffixes], predictions, strict=True)
        )
    found = {}
    for output, target in enumerate(model.targets):
        found[f"prediction{model.suffix(output)}"] = predictions[output]
        for place, label in enumerate(target.classes.tolist()):
            found[f"probability{model.suffix(output)}_{label}"] = np.asarray(shares[output])[:, place]
    return found


def bounds_by_name(model, bounds):
    """Name the ends of the intervals, given in the shape of `predict_interval`."""
    names = [end + model.suffix(output) for output in range(len(model.targets)) for end in ("lower", "upper")]
    return dict(zip(names, np.reshape(bounds, (len(bounds), -1)).T, strict=True))


def run_python(model, X, **options):
    exec(sw.export_python(model, **options), module := {})

    def each(name):
        answers = [module[name](row) for row in records(X)]
        is_list = len(model.targets) > 1 or model.targets[0].quantiles
        return list(zip(*answers, strict=True)) if is_list else [answers]

    found = by_name(model, each("predict"), model.is_classifier and each("predict_proba"))
    if "interval" in options:
        found |= bounds_by_name(model, [*map(module["predict_interval"], records(X))])
    if model.points_scale:
        found["points"] = each("points")[0]
    return found


def run_onnx(model, X, **options):
    onnx.checker.check_model(proto := sw.export_onnx(model, **options), full_check=True)
    session, feed = onnxruntime.InferenceSession(proto.SerializeToString()), {}
    for one in session.get_inputs():
        cells = X[one.name]
        if "string" in one.type:
            feed[one.name] = np.array(["" if pd.isna(cell) else str(cell) for cell in cells], dtype=object)
        elif cells.dtype.kind == "M":
            feed[one.name] = np.array(
                [np.nan if pd.isna(cell) else cell.value // 10**9 + cell.microsecond / 1e6 for cell in cells]
            )
        else:
            feed[one.name] = cells.to_numpy(float)
    found = session.run(None, feed)
    if model.is_classifier:
        points = {"points": found.pop()} if session.get_outputs()[-1].name == "points" else {}
        return by_name(model, found[::2], found[1::2]) | points
    return {one.name: column for one, column in zip(session.get_outputs(), found, strict=True)}


RUNNERS = {
    "duckdb": run_duckdb,
    "duckdb walk": run_duckdb_walk,
    "sqlite": run_sqlite,
    "postgresql": run_postgresql,
    "python": run_python,
    "onnx": run_onnx,
}


def check(target, estimator, X, **options):
    """Check that the export gives the library's answers."""
    model = getattr(estimator, "model_", estimator)
    is_beyond_onnx = any(
        getattr(member.structure, "combine", "") == "median"
        for member in getattr(model.structure, "members", [model])
    ) or any(tree.shares_missing or (tree.surrogates and tree.surrogates.count.any()) for tree in model.trees)
    if target == "onnx" and is_beyond_onnx:
        with pytest.raises(ValueError, match="SQL and Python exports can"):
            sw.export_onnx(model)
        return
    found, values = (
        RUNNERS[target](model, X, **options),
        model.predict_values(X, offset=options.get("offset")),
    )
    roles = {role: options.get(role) for role in ("offset", "exposure")}
    expected = by_name(model, model.predict(X, **roles).reshape(len(X), -1).T, values.transpose(1, 0, 2))
    if "interval" in options:
        expected |= bounds_by_name(model, model.predict_interval(X, options["interval"], **roles))
    if target not in ("python", "onnx") and not model.is_ensemble:
        expected["leaf"] = model.apply(X)
    if model.points_scale:
        expected["points"] = sw.scorecard(model).points(X)
    assert list(found) == list(expected)
    for name, column in expected.items():
        if column.dtype.kind == "f":
            np.testing.assert_allclose(
                np.asarray(found[name], float), column, rtol=1e-11, atol=1e-13, err_msg=name
            )
        else:
            assert list(found[name]) == column.tolist(), name
