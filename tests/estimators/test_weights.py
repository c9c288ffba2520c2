import numpy as np
import pytest
from scipy import sparse

import splitwood as sw
from samples import ESTIMATORS, mixed, numbers
from splitwood.data.frequency import as_cases

CLASSIFIERS = [tasks["classification"] for tasks in ESTIMATORS.values()]


def small(kind, **settings):
    few = {"n_estimators": 6} if "n_estimators" in kind().get_params() else {}
    return kind(categorical_features=[2, 3], **few, **settings)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_the_scale_of_sampling_weights_changes_nothing(kind):
    X, y = mixed(400)
    weights = np.random.default_rng(0).integers(1, 9, 400).astype(float)
    first, second = (small(kind).fit(X, y, weights * scale).predict_proba(X) for scale in (1, 2000))
    np.testing.assert_allclose(first, second, atol=1e-9)


@pytest.mark.parametrize("kind", [kind for kind in CLASSIFIERS if kind is not sw.StackingClassifier])
def test_counts_are_repeated_rows(kind):
    X, y = mixed(120)
    counts = np.random.default_rng(0).integers(0, 6, 120)
    counted = small(kind, weight_type="frequency").fit(X, y, counts)
    repeated = small(kind).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_array_equal(counted.predict_proba(X), repeated.predict_proba(X))


def test_counts_in_a_stack_a_sparse_table_and_out_of_bag():
    X, y = numbers(200)
    counts = np.arange(200) % 4
    assert sw.StackingRegressor(weight_type="frequency").fit(X, y, counts).score(X, y) > 0.8
    forest = sw.RandomForestRegressor(30, weight_type="frequency", oob_score=True)
    found = forest.fit(sparse.csr_array(X), y, counts).oob_prediction_
    np.testing.assert_array_equal(np.isnan(found), counts == 0)


def test_a_census_is_not_expanded_but_counts_in_full():
    X, y, counts = (
        [[0], [0], [1], [1]],
        [0, 1, 0, 1],
        np.array([50_020_000, 49_980_000, 49_980_000, 50_020_000.0]),
    )
    cases = as_cases(counts, 1)
    assert len(cases.origins) <= 1_000_004
    np.testing.assert_array_equal(np.bincount(cases.origins, cases.counts), counts)
    model = sw.CHAIDClassifier(weight_type="frequency").fit(X, y, counts)
    assert model.get_n_leaves() == 2
    assert sw.split_table(model, X, y, sample_weight=counts)[0].score == pytest.approx(32)
    assert sw.CHAIDClassifier().fit(X, y, counts).get_n_leaves() == 1


def test_a_fraction_is_no_count():
    with pytest.raises(ValueError, match="whole numbers of cases"):
        sw.CHAIDClassifier(weight_type="frequency").fit([[0], [1]], [0, 1], [1.5, 2])


@pytest.mark.parametrize("design", ["near 2,000", "skewed", "a heavy stratum"])
@pytest.mark.parametrize("kind", [sw.CHAIDClassifier, sw.CHAIDRegressor])
def test_chaid_seldom_splits_weighted_noise(design, kind):
    splits = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        categories, y = rng.integers(0, 4, 600), rng.integers(0, 2, 600)
        weights = {
            "near 2,000": rng.uniform(1500, 2500, 600),
            "skewed": rng.lognormal(7, 1, 600),
            "a heavy stratum": np.where(categories < 2, 50.0, 1),
        }[design]
        splits += kind(categorical_features=[0]).fit(categories[:, None], y, weights).get_n_leaves() > 1
    assert splits <= 20


def test_chaid_sees_a_difference_within_an_oversampled_stratum():
    rng = np.random.default_rng(0)
    categories = rng.integers(0, 3, 1500)
    y = rng.random(1500) < np.array([0.5, 0.35, 0.65])[categories]
    model = sw.CHAIDClassifier(categorical_features=[0]).fit(
        categories[:, None], y, np.where(categories == 0, 200, 1)
    )
    assert model.get_n_leaves() == 3


def test_chaid_on_a_sample_of_all_events_and_few_others():
    def splits(difference):
        y, count = np.arange(1000) % 2, 0
        for seed in range(100):
            category = np.random.default_rng(seed).random(1000) < 0.4 + difference * y
            count += sw.CHAIDClassifier().fit(category[:, None], y, np.where(y, 1, 50)).get_n_leaves() > 1
        return count

    assert splits(0) <= 10
    assert splits(0.2) >= 95
