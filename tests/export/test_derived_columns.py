"""Every export against the library, for each way of deriving a column."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from splitwood.data.derivation import ARITHMETIC, DATE_PARTS, Derivation
from splitwood.learn.learner import Learner
from targets import RUNNERS, check

pytestmark = pytest.mark.parametrize("target", RUNNERS)

KINDS = ["it's", "b", "c", "d"]
PAIRS = [(kind, flag) for kind in [*KINDS[:3], None] for flag in ("True", "False", None)]
DERIVATIONS = [
    *(Derivation(part, (date,)) for part in DATE_PARTS for date in (0, 1)),
    *(Derivation(operation, (2, 3)) for operation in ARITHMETIC),
    Derivation("days", (0, 6)),
    Derivation("count", (4,), (("it's",), ("c",), (None,)), (40.0, 7.0, 19.0)),
    Derivation("pair", (4, 5), tuple(PAIRS), tuple(map(float, range(len(PAIRS)))), float(len(PAIRS))),
]


def table(rows, seed):
    rng = np.random.default_rng(seed)
    # Half the moments are within a second of a new day, around the ends of years and of February.
    ends = pd.to_datetime(
        [f"{year}-{month}-01" for year in (1900, 1969, 2000, 2023, 2024, 2100) for month in (1, 3)]
    )
    near = rng.choice(ends, rows) + pd.to_timedelta(rng.integers(-4, 4, rows) * 250, "ms")
    anywhere = pd.Timestamp("1960") + pd.to_timedelta(rng.integers(0, 2 * 10**9, rows), "s")
    moments = pd.Series(np.where(rng.random(rows) < 0.5, near, anywhere))
    odd = [0, 0.1, 0.3, -2, 1e-200, 1e200, np.inf, 1e149]
    X = pd.DataFrame(
        {
            "when": moments,
            "zoned": moments.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT+5"),
            "a": np.where(rng.random(rows) < 0.3, rng.choice(odd, rows), rng.normal(size=rows)),
            "b": np.where(rng.random(rows) < 0.3, rng.choice(odd, rows), rng.normal(size=rows)),
            "kind": rng.choice(KINDS + ["never seen"] * seed, rows),
            "flag": pd.array(rng.random(rows) < 0.5, "boolean"),
            "since": anywhere[::-1],
        }
    )
    return X.mask(rng.random(X.shape) < 0.08)


def fitted(estimator, derivations):
    """Fit to a target that only these columns predict, and which the model is made to derive."""
    X = table(500, 0)

    def forced(self, dataset):
        return dataset.with_derivations(derivations)

    dataset = forced(None, sw.DecisionTreeRegressor()._learner().read(X, np.zeros(len(X))))
    y = sum(
        np.sin(9 * pd.Series(values).rank(pct=True).fillna(0.3)) for values in dataset.columns[X.shape[1] :]
    )
    with mock.patch.object(Learner, "with_derived_columns", forced):
        return estimator.fit(X, y).model_


@pytest.mark.parametrize("derivation", DERIVATIONS, ids=lambda one: f"{one.operation}{one.sources}")
def test_a_booster_s_export_derives_as_the_library_does(target, derivation):
    model = fitted(
        sw.GradientBoostingRegressor(n_estimators=6, early_stopping=False, max_features=2), [derivation]
    )
    assert any(model.n_features_in_ in tree.feature for tree in model.trees)
    check(target, model, X := table(200, 1))
    np.testing.assert_array_equal(
        [*map(model.predict, X[:20].to_dict("records"))], model.predict(X)[:20, None]
    )


@pytest.mark.parametrize(
    "estimator",
    [
        sw.DecisionTreeRegressor(prune=None, max_depth=6),
        sw.DecisionTreeRegressor(max_depth=4, missing="surrogate"),
        sw.RandomForestRegressor(n_estimators=3, max_depth=5),
        sw.StackingRegressor(
            [
                ("a", sw.DecisionTreeRegressor(max_depth=6)),
                ("b", sw.GradientBoostingRegressor(n_estimators=9, effort=0)),
            ]
        ),
    ],
    ids=["tree", "surrogates", "forest", "stack"],
)
def test_other_methods_export_the_parts_of_dates(target, estimator):
    model = fitted(estimator, [Derivation(part, (0,)) for part in DATE_PARTS])
    assert max(tree.feature.max() for tree in model.trees) >= model.n_features_in_
    check(target, model, table(200, 1))
