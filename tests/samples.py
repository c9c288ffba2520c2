"""Tables that several tests share."""

from pathlib import Path

import numpy as np
import pandas as pd

from splitwood.methods import METHODS

ROOT = Path(__file__).parent.parent
PLAY, STUDENTS = ROOT / "examples/play.csv", ROOT / "examples/students.csv"
PENGUINS = ROOT / "examples/penguins.csv"


def numbers(rows=500, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)).astype(np.float32)
    return X, X[:, 0] * X[:, 1] + X[:, 2] + 0.5 * rng.normal(size=rows)


def orders(rows=150):
    """Every kind of column, each of which bears on `late`."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "city": rng.choice(["Zürich", "São Paulo", "Oslo, Norway"], rows),
            "zip": rng.choice(["02134", "10001", "00501"], rows),
            "amount": rng.lognormal(7, 1, rows).round(2),
            "change": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(0, 50, rows).round(1)),
        }
    )
    signs = [
        table.day > "2024",
        table.city == "Zürich",
        table.zip == "02134",
        table.amount > 1200,
        table.change < 0,
    ]
    return table.assign(late=np.where(sum(sign * 1 for sign in signs) > 2, "yes", "no"))


def mixed(rows=300, seed=0, missing=0.1, classes=3):
    """Two number columns and two of category codes, with missing values; and classes that depend on them."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(rows, 2)).round(1), rng.integers(0, [6, 3], (rows, 2))]
    score = X[:, 0] + (X[:, 2] % 2) * X[:, 1] + (X[:, 3] == 1) + 0.6 * rng.normal(size=rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))


def panel(customers=1000):
    """Twelve months of each customer, whose label is a coin toss."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(customers, 3)).round(3), columns=["age", "income", "tenure"])
    table = table.assign(
        customer_id=range(1000, 1000 + customers), churn=rng.choice(["no", "yes"], customers)
    )
    return table.merge(pd.DataFrame({"month": pd.date_range("2024", periods=12, freq="MS")}), how="cross")


def random_walk(days=1000):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "day": pd.date_range("2000", periods=days),
            "x": rng.normal(size=days).round(2),
            "y": rng.normal(size=days).cumsum().round(2),
        }
    )


def loans(rows=20_000, seed=0):
    """About 2% default."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"late": rng.poisson(0.4, rows), "debt": rng.random(rows).round(2)})
    X["home"] = rng.choice(["own", "rent", "other"], rows)
    odds = np.exp(-6.35 + 1.1 * X.late + 2.5 * X.debt + 0.8 * (X.home == "rent"))
    return X, np.where(rng.random(rows) < odds / (1 + odds), "yes", "no")


AWKWARD = ["R&D &lt;", '5" pipe', "it's; --", "back\\n", "$x_1$ {a}", "</script><b>", "naïve 数"]


def awkward(rows=600, seed=0):
    """Odd names and categories, missing values, and numbers that rounding would merge."""
    rng = np.random.default_rng(seed)
    category, tiny = rng.integers(0, 7, rows), rng.integers(0, 9, rows)
    X = pd.DataFrame({'a "b"': np.array(AWKWARD)[category], "select": 0.1 + tiny * 1e-13})
    y = np.where(category % 2 + (tiny > 3) + rng.normal(0, 0.5, rows) > 1, "it's", "<b>")
    return X.mask(rng.random(X.shape) < 0.1), y


ESTIMATORS = {name: {task: one.estimator_class(task) for task in one.tasks} for name, one in METHODS.items()}
