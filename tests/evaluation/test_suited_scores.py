"""Deviances, Lorenz curves, pinball losses and intervals, against scikit-learn's and naive versions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from sklearn import metrics

import splitwood as sw
from splitwood.cli.scores import score_lines
from splitwood.evaluation.measure import Measure
from splitwood.evaluation.scores import score
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.decision import Decision
from splitwood.model.saved_scores import check_scores

QUICK = {"n_estimators": 30, "learning_rate": 0.2, "max_depth": 2}


def policies(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"age": random.uniform(20, 80, rows), "area": random.choice(["a", "b", "c"], rows)})
    table["years"] = random.uniform(0.05, 1, rows)
    rates = np.exp(1.5 - table.age / 30 + (table.area == "b"))
    return table.assign(claims=random.poisson(rates * table.years))


def scores_of(predicted, y, measure, weights=None, folds=None, **rest):
    truth = TrueLabels(np.asarray(y, dtype=float), [], weights, measure=measure, **rest)
    return score(np.asarray(predicted, dtype=float).reshape(len(y), -1), truth, Decision(), folds)


def amounts(rows=300):
    """Return predictions with many ties, true values and weights."""
    random = np.random.default_rng(0)
    predicted = random.integers(1, 8, rows).astype(float)
    return predicted, random.gamma(2, predicted / 2), random.integers(0, 4, rows).astype(float)


@pytest.mark.parametrize("power", [1.0, 1.3, 2.0])
def test_deviance_agrees_with_scikit_learn(power):
    predicted, y, weights = amounts()
    y = y if power == 2 else y * (y > 1)
    found = scores_of(predicted, y, Measure(power), weights, glm_values=predicted[:, None] + 1)["deviance"]
    options = {"sample_weight": weights, "power": power}
    assert found["mean"] == pytest.approx(metrics.mean_tweedie_deviance(y, predicted, **options))
    assert found["explained"] == pytest.approx(metrics.d2_tweedie_score(y, predicted, **options))
    assert found["glm"]["explained"] == pytest.approx(metrics.d2_tweedie_score(y, predicted + 1, **options))
    assert (found["actual"], found["expected"]) == pytest.approx((y @ weights, predicted @ weights))


def test_gini_is_the_mean_over_pairs_whatever_the_ties():
    predicted, y, weights = amounts()
    pairs = np.sign(predicted[:, None] - predicted) * np.outer(weights * y, weights)
    found = scores_of(predicted, y, Measure(1.0), weights)["deviance"]
    assert found["gini"] == pytest.approx(pairs.sum() / (weights @ y) / weights.sum())
    flat = scores_of(np.ones(len(y)), np.sort(y), Measure(1.0), weights)["deviance"]
    assert flat["gini"] == pytest.approx(0, abs=1e-12)
    assert flat["lorenz"] == pytest.approx(np.linspace(0, 1, 21))


def test_deciles_are_tenths_of_the_exposure():
    _, y, weights = amounts()
    weights[0] += -weights.sum() % 10
    predicted = np.random.default_rng(1).random(len(y))
    rows = np.argsort(predicted).repeat(weights[np.argsort(predicted)].astype(int)).reshape(10, -1)
    deciles = scores_of(predicted, y, Measure(), weights, exposure=weights)["deviance"]["deciles"]
    assert [one["observed"] for one in deciles] == pytest.approx(y[rows].mean(axis=1))
    assert [one["predicted"] for one in deciles] == pytest.approx(predicted[rows].mean(axis=1))


def test_differences_between_folds_are_no_skill():
    folds = np.arange(100) % 2
    assert scores_of(1 + folds, folds, Measure(1.0), folds=folds)["deviance"]["gini"] == pytest.approx(0)


@pytest.mark.parametrize("power", [1.0, 1.5, 2.0])
def test_the_baseline_includes_the_offset(power):
    predicted, y, weights = amounts()
    found = scores_of(predicted, y, Measure(power), weights, offset=np.log(predicted)[:, None] + 5)
    best = minimize_scalar(
        lambda factor: metrics.mean_tweedie_deviance(
            y, factor * predicted, sample_weight=weights, power=power
        ),
        bounds=(0.5, 2),
    )
    assert found["deviance"]["baseline"] == pytest.approx(best.fun)
    assert found["deviance"]["baseline_gini"] == pytest.approx(found["deviance"]["gini"])
    assert "offset alone" in score_lines(found)[0]
    plain = scores_of(predicted, y, Measure(), offset=predicted[:, None] + 5)
    assert plain["baseline"]["rmse"] == pytest.approx(np.std(y - predicted))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifiers_baseline_includes_the_offset(classes):
    random = np.random.default_rng(0)
    raw = 2 * random.normal(size=(3000, classes))
    shares = np.exp(raw) / np.exp(raw).sum(axis=1, keepdims=True)
    y, offset = (raw + random.gumbel(size=raw.shape)).argmax(axis=1), raw + np.arange(classes)
    truth = TrueLabels(y, [*range(classes)], None, offset=np.diff(offset) if classes == 2 else offset)
    found = score(shares, truth, Decision(positive=1))
    assert found["log_loss"] - 0.002 < found["baseline"]["log_loss"] <= found["log_loss"]
    assert found["baseline"]["roc_auc"] == pytest.approx(found["event"]["roc_auc"], abs=0.001)
    assert "(offset alone)" in score_lines(found)[0]


def test_awkward_targets_and_predictions():
    none = scores_of([1, 2], [0, 0], Measure(1.5))
    assert [none["deviance"][name] for name in ("explained", "gini", "lorenz")] == [None] * 3
    assert "n/a" in score_lines(none)[2]
    assert np.isfinite(scores_of([0, -1], [1, 2], Measure(1.5))["deviance"]["mean"])
    assert "deviance" not in scores_of([1, 2], [-1, 2], Measure(), np.ones(2), exposure=np.ones(2))
    assert scores_of([1, 2], [0, 2], Measure(2.0))["deviance"]["power"] == 1.5


def test_pinball_losses_agree_with_scikit_learn():
    predicted, y, weights = amounts()
    values = predicted[:, None] * [0.3, 0.9, 2]
    found = scores_of(values, y, Measure(quantiles=(0.1, 0.6, 0.9)), weights)
    for own, one in zip(values.T, found["quantiles"], strict=True):
        options = {"alpha": one["quantile"], "sample_weight": weights}
        assert one["pinball"] == pytest.approx(metrics.mean_pinball_loss(y, own, **options))
        assert 1 - one["pinball"] / one["baseline"] == pytest.approx(
            metrics.d2_pinball_score(y, own, **options)
        )
        assert one["coverage"] == pytest.approx(weights[y <= own].sum() / weights.sum())
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(y, values[:, 1], sample_weight=weights))


def test_intervals_are_for_totals_and_count_each_row_once():
    exposure, totals = np.array([49.0, 0.1, 3, 0]), np.array([1, 5, 0, 0])
    rates = np.divide(totals, exposure, out=np.zeros(4), where=exposure > 0)
    bounds = np.array([[1.0, 2], [0, 1], [0, 4], [0, 9]])
    found = scores_of(np.ones(4), rates, Measure(), exposure, exposure=exposure, bounds=bounds)
    assert found["interval"] == pytest.approx({"level": 0.9, "coverage": 2 / 3, "width": 2})


def test_evaluate_takes_the_exposure_as_numbers_or_a_name():
    table, new = policies(), policies(seed=1)
    tree = sw.DecisionTreeRegressor(max_depth=2, intervals=True)
    tree.fit(table[["age", "area"]], table.claims, exposure=table.years)
    found = sw.evaluate(tree, new, new.claims, exposure="years", interval=0.8)
    assert found == sw.evaluate(tree, new.assign(exposure=new.years), new.claims, interval=0.8)
    assert found["deviance"]["actual"] == pytest.approx(new.claims.sum())
    assert found["deviance"]["expected"] == pytest.approx(tree.predict(new, exposure=new.years).sum())
    low, high = tree.predict_interval(new, 0.8, exposure=new.years).T
    assert found["interval"]["coverage"] == pytest.approx(new.claims.between(low, high).mean())
    assert sw.evaluate(tree, table, table.claims, exposure=table.years)["training_rows"]
    with pytest.raises(ValueError, match="fitted with an exposure, so its true values need one"):
        sw.evaluate(tree, new, new.claims)
    with pytest.raises(ValueError, match="wasn't fitted with an offset"):
        sw.evaluate(tree, new, new.claims, exposure="years", offset=1)


def test_a_leafs_rate_has_the_interval_of_a_poisson_total():
    table, new = policies(), policies(20_000, seed=1)
    new["claims"] = np.random.default_rng(0).poisson(new.years / 5)
    tree = sw.DecisionTreeRegressor(max_depth=1).fit(table[["age"]], table.claims, exposure=table.years)
    for one in sw.gains_table(tree, new, new.claims, exposure="years"):
        claims, years = new[tree.apply(new) == one.leaf][["claims", "years"]].sum()
        assert (one.size, one.rate) == pytest.approx((years, claims / years))
        assert one.high - one.rate == pytest.approx(1.96 * np.sqrt(claims) / years, rel=0.05)


def test_compare_ranks_by_deviance_and_saves_the_glm(tmp_path):
    table = policies()
    found = sw.compare(table, "claims", ["cart", "boosting"], exposure="years", **QUICK)
    assert found.score_names[0] == "deviance"
    assert (found.table[0]["model"], found.table[-1]["model"]) == ("GLM", "always guess")  # it is the truth
    assert found.scores["deviance"]["glm"]["gini"] == pytest.approx(found.table[0]["gini"], abs=0.01)
    sw.save(found.best, tmp_path / "model")
    loaded = sw.load(tmp_path / "model")
    assert loaded.held_out_scores["deviance"] == found.scores["deviance"]
    assert sw.evaluate(loaded, table, table.claims)["deviance"]["glm"]["explained"] > 0.2
    for damage in {"gini": "high"}, {"lorenz": [0, 1]}, {"glm": {}}, {"power": 3}:
        damaged = loaded.held_out_scores | {"deviance": found.scores["deviance"] | damage}
        with pytest.raises(ValueError, match="held-out scores are wrong"):
            check_scores(replace(loaded, held_out_scores=damaged))


def test_compare_skips_the_methods_that_cannot_take_an_offset():
    table = policies(600).assign(years=lambda own: np.log(own.years))
    found = sw.compare(table, "claims", offset="years", loss="poisson", **QUICK)
    assert {row["model"] for row in found.table} == {"boosting", "additive", "GLM", "offset alone"}
    assert any("Skipped cart" in str(note) and "offset" in str(note) for note in found.notes)
    with pytest.raises(ValueError, match="cart can't take an offset"):
        sw.compare(table, "claims", "cart", offset="years")


def test_compare_ranks_quantiles_by_pinball_loss(tmp_path):
    table = policies(600).assign(claims=lambda own: own.age * np.random.default_rng(0).random(600))
    options = {"loss": "quantile", "quantile": [0.1, 0.9], **QUICK}
    found = sw.compare(table, "claims", ["cart", "forest", "boosting"], **options)
    assert {row["model"] for row in found.table[:-1]} == {"linear", "boosting", "forest"}
    assert all(row["coverage_error"] < 0.06 for row in found.table)
    sw.save(found.best, tmp_path / "model")
    assert "The best model by pinball loss" in repr(found)


def test_the_commands_lead_with_the_same_deviance(cli):
    policies(600).assign(claims=lambda own: own.claims * own.age).to_csv("policies.csv", index=False)
    roles = "policies.csv", "--target", "claims", "--exposure", "years"
    for words in (
        ("fit", *roles, "-o", "model"),
        ("evaluate", "model", "policies.csv"),
        ("compare", *roles, "--model", "cart"),
    ):
        printed = cli(*words).out
        assert all(text in printed for text in ("Tweedie deviance", "GLM", "Gini", "actual / expected"))
        assert "R²" not in printed
        assert "RMSE" not in printed
