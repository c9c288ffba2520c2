import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import splitwood as sw
from samples import loans, numbers
from splitwood.evaluation import events


@pytest.fixture(scope="module")
def tree():
    return sw.DecisionTreeClassifier(max_depth=3, min_samples_leaf=200).fit(*loans())


def test_figures_agree_with_scikit_learn_and_scipy(tree):
    X, y = loans(seed=1)
    scores, chances, happened = sw.evaluate(tree, X, y), tree.predict_proba(X)[:, 1], y == "yes"
    event = scores["event"]
    assert event["roc_auc"] == pytest.approx(metrics.roc_auc_score(happened, chances))
    assert event["ks"] == pytest.approx(stats.ks_2samp(chances[happened], chances[~happened]).statistic)
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(happened, chances))
    assert np.mean([decile["lift"] for decile in event["deciles"]]) == pytest.approx(1)


def test_deciles_of_distinct_probabilities_are_plain_tenths():
    X, z = numbers(1000)
    model = sw.GradientBoostingClassifier(n_estimators=20).fit(X, z > 1)
    order = np.argsort(-model.predict_proba(X)[:, 1])
    found = [decile["observed"] for decile in sw.evaluate(model, X, z > 1)["event"]["deciles"]]
    np.testing.assert_allclose(found, (z > 1)[order].reshape(10, -1).mean(axis=1), atol=1e-9)


def test_weights_score_as_repeats_and_order_does_not_matter(tree):
    X, y = loans(3000, seed=1)
    counts = np.arange(3000) % 3
    rows = np.argsort(y.repeat(counts), kind="stable")
    weighted = sw.evaluate(tree, X, y, counts)["event"]
    repeated = sw.evaluate(tree, X.loc[X.index.repeat(counts)].iloc[rows], y.repeat(counts)[rows])["event"]
    for ours, theirs in zip(weighted.pop("deciles"), repeated.pop("deciles"), strict=True):
        assert ours == pytest.approx(theirs)
    assert weighted == pytest.approx(repeated)


def test_rows_without_the_event(tree):
    X, y = loans(500)
    assert sw.evaluate(tree, X[y == "no"], y[y == "no"])["event"]["roc_auc"] is None


def test_gains_by_hand(tree):
    X, y = loans(5000, seed=1)
    table, leaves = sw.gains_table(tree, X, y), tree.apply(X)
    assert [one.training_rate for one in table] == sorted((one.training_rate for one in table), reverse=True)
    for one in table:
        events, rows = int((y[leaves == one.leaf] == "yes").sum()), int((leaves == one.leaf).sum())
        interval = stats.binomtest(events, rows).proportion_ci(method="wilson")
        assert (one.size, one.rate, one.low, one.high) == pytest.approx((rows, events / rows, *interval))
        assert one.psi == pytest.approx(
            (one.share - one.training_share) * np.log(one.share / one.training_share)
        )
    assert table[-1].cumulative_gain == pytest.approx(1)
    assert sum(one.psi for one in sw.gains_table(tree, X[X.late > 1], y[X.late > 1])) > 0.25


@pytest.mark.parametrize(
    "model",
    [
        sw.DecisionTreeClassifier(max_depth=3, class_weight="balanced"),
        sw.CHAIDClassifier(),
        sw.C45Classifier(),
    ],
)
def test_on_its_training_rows_both_sides_agree(model):
    X, y = loans(4000)
    for one in sw.gains_table(model.fit(X, y), X, y):
        assert (one.training_share, one.training_rate, one.psi) == pytest.approx((one.share, one.rate, 0))


def test_means_get_students_interval():
    X, y = numbers()
    model = sw.DecisionTreeRegressor(max_depth=2).fit(X, y)
    for one in sw.gains_table(model, X, y):
        interval = stats.ttest_1samp(y[model.apply(X) == one.leaf], 0).confidence_interval()
        assert (one.low, one.high, one.training_low, one.training_high) == pytest.approx(
            (*interval, *interval)
        )


@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_table_s_pooled_ranking(weighted, monkeypatch):
    rng = np.random.default_rng(0)
    chances, weights = rng.beta(1, 9, 20_000), rng.random(20_000) if weighted else None
    happened = rng.random(20_000) < chances
    exact = events.score_event(happened, chances, weights)
    monkeypatch.setattr(events, "MOST_ROWS_RANKED", 0)
    pooled = events.score_event(happened, chances, weights)
    assert pooled.pop("deciles")[0] == pytest.approx(exact.pop("deciles")[0], rel=1e-3)
    assert pooled == pytest.approx(exact, abs=1e-4)
