"""Each row's largest effects and their text, held to a plain sort and to rounding one value at a time."""

import numpy as np
import pytest

import splitwood as sw
from samples import mixed
from splitwood.explain import reasons


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("fewest_rows", [1, 1000], ids=["by class", "at once"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "estimator", [sw.RandomForestClassifier(3), sw.GradientBoostingClassifier(n_estimators=5)], ids=repr
)
def test_they_are_the_largest_shap_values(estimator, classes, fewest_rows, count, monkeypatch):
    X, y = mixed(classes=classes)
    model = estimator.fit(X, y).model_
    monkeypatch.setattr(reasons, "_FEWEST_ROWS_BY_CLASS", fewest_rows)
    monkeypatch.setattr(reasons, "_VALUES_PER_BATCH", 600)
    found, whole = reasons.find_reasons(model, X, count), sw.shap_values(model, X)
    for row, own in enumerate(found.classes):
        values = whole.values[row, :, own]
        order = np.argsort(-np.abs(values), kind="stable")[:count]
        np.testing.assert_allclose(found.effects[row], values[order], atol=1e-12)
        named = [text.split()[0] for text in found.texts[row] if text]
        assert named == [whole.feature_names[feature] for feature in order if abs(values[feature]) > 1e-13]
        assert found.totals[row] == pytest.approx(whole.base_values[row, own] + values.sum())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_are_rounded_together_as_one_by_one(dtype):
    rng = np.random.default_rng(0)
    spread = rng.normal(size=3000) * 10.0 ** rng.integers(-25, 25, 3000)
    powers = np.array([float(f"1e{power}") for power in range(-12, 12)], dtype)
    halves = (rng.integers(10**5, 10**6, 500) * 10 + 5) / 10.0 ** rng.integers(3, 9, 500)
    odd = [0, -0.0, np.nan, np.inf, -np.inf]
    cells = np.concatenate([spread, powers, np.nextafter(powers, dtype(0)), halves, odd]).astype(dtype)
    cuts = np.sort(spread[::5] * (1 + 1e-7)).tolist()
    expected = [reasons._rounded(cell, cuts) for cell in cells]
    np.testing.assert_array_equal(reasons._all_rounded(cells, cuts), expected)


@pytest.mark.parametrize("count", [2, 4])
def test_tied_reasons_don_t_depend_on_the_other_rows(count):
    corners = np.array(np.meshgrid(*[[0, 1.0]] * 4)).reshape(4, -1).T
    X = np.tile(corners, (125, 1))
    model = sw.DecisionTreeRegressor(prune=None).fit(X, X.prod(axis=1) * 0.7).model_
    among_many, among_few = (reasons.find_reasons(model, rows, count).texts[:16] for rows in (X, corners))
    assert among_many.tolist() == among_few.tolist()
    assert [text[:2] for text in among_many[0]] == ["x0", "x1", "x2", "x3"][:count]
