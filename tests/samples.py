"""Tables that several tests share."""

from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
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
