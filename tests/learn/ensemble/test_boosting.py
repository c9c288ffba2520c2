import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit

import splitwood as sw
from samples import mixed, numbers, orders
from splitwood import _core, progress

Classifier, Regressor = sw.GradientBoostingClassifier, sw.GradientBoostingRegressor
LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson"]
FIXED = {"early_stopping": False, "learning_rate": 0.1}


@pytest.mark.parametrize("target", [2, 5, 12, *LOSSES])
def test_neither_threads_nor_vectors_change_the_model(target):
    X, y = mixed(40_000, classes=12 if target in LOSSES else target)
    weights, answers = np.random.default_rng(0).random(len(y)), []
    for jobs, bits in (1, 512), (4, 256), (3, 0):
        model = Regressor(loss=target) if target in LOSSES else Classifier()
        model.set_params(n_estimators=4, n_jobs=jobs, categorical_features=[2], early_stopping=jobs < 0)
        _core.limit_vector_bits(bits)
        answers.append(model.fit(X, y, weights).model_.predict_values(X).tobytes())
    _core.limit_vector_bits(512)
    assert len(set(answers)) == 1


def test_threads_do_not_change_where_it_stops():
    X, y = numbers()
    assert len({Regressor(n_jobs=jobs).fit(X, y).predict(X).tobytes() for jobs in (1, 3, 8)}) == 1


def test_it_stops_early_on_noise_and_goes_on_while_it_learns():
    X, y = numbers(1000)
    noise = Regressor().fit(X, np.random.default_rng(1).normal(size=1000))
    assert noise.predict(numbers(seed=2)[0]).std() < 0.1
    model = Regressor().fit(X, y)
    assert model.n_iter_ == len(model.train_loss_) == model.validation_loss_.argmin() + 1 > 2 * noise.n_iter_
    assert model.score(*numbers(seed=2)) > 0.8


def test_a_given_number_of_rounds_is_enough_to_learn():
    assert Regressor(n_estimators=30).fit(*numbers(2000)).score(*numbers(seed=2)) > 0.6


def test_stages_and_the_loss_on_ones_own_validation_rows():
    X = orders(600)
    y = X.pop("late")
    model = Classifier(n_estimators=30).fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    stages = list(model.staged_predict_proba(X[400:]))
    losses = [log_loss(y[400:], shares) for shares in stages]
    np.testing.assert_allclose(losses, model.validation_loss_, atol=0.003)  # the totals are balanced last
    np.testing.assert_allclose(stages[-1], model.predict_proba(X[400:]))
    with pytest.raises(ValueError, match="go together"):
        model.fit(X, y, X_val=X)
    with pytest.raises(ValueError, match="'maybe'"):
        model.fit(X, y, X_val=X[:2], y_val=["no", "maybe"])


def test_folds_in_time_order_end_with_a_refit_on_every_row():
    X, y = numbers()
    model = Regressor(cv=TimeSeriesSplit(3), subsample=1.0).fit(X, y)
    assert [tree.n_node_samples[0] for tree in model.model_.trees] == [500] * model.n_iter_


def test_groups_keep_it_from_memorising_them():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), 10)
    X, y = rng.normal(size=(150, 4))[groups] + rng.normal(0, 1e-3, (1500, 4)), rng.normal(size=150)[groups]
    assert Regressor().fit(X, y, groups=groups).score(X, y) < 0.4 < 0.9 < Regressor().fit(X, y).score(X, y)


def test_a_warm_start_equals_one_fit():
    X, y = mixed(500)
    model = Classifier(n_estimators=5, warm_start=True, categorical_features=[2], **FIXED).fit(X, y)
    once = Classifier(n_estimators=12, categorical_features=[2], **FIXED).fit(X, y)
    np.testing.assert_allclose(
        model.set_params(n_estimators=12).fit(X, y).predict_proba(X), once.predict_proba(X)
    )
    with pytest.raises(ValueError, match="keeps the 12 rounds"):
        model.set_params(n_estimators=3).fit(X, y)


@pytest.mark.parametrize("loss", LOSSES)
def test_monotonic_by_name(loss):
    X, y = numbers(800)
    X = pd.DataFrame(X, columns=list("abcd"))
    model = Regressor(loss=loss, monotonic_cst={"a": 1, "c": -1}, n_estimators=40).fit(X, y - y.min())
    assert (model.predict(X.assign(a=X.a + 0.3)) >= model.predict(X) - 1e-12).all()
    assert (model.predict(X.assign(c=X.c + 0.3)) <= model.predict(X) + 1e-12).all()


@pytest.mark.parametrize("rate", [0.1, 1.0])
def test_rare_classes_do_not_diverge(rate):
    X, y = mixed(3000, missing=0)
    y[:12] = np.arange(3, 15)
    model = Classifier(n_estimators=100, learning_rate=rate, l2_regularization=0, early_stopping=False).fit(
        X, y
    )
    assert model.train_loss_.max() < 1.2
    assert model.train_loss_[-1] < 0.7 * model.train_loss_[0]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("unit", [2.0**-70, 2.0**70])
def test_the_targets_units_change_nothing(loss, unit):
    X, y = numbers()
    model, y = Regressor(loss=loss, n_estimators=20), y - y.min()
    np.testing.assert_allclose(
        model.fit(X, y * unit).predict(X) / unit, model.fit(X, y).predict(X), rtol=1e-7
    )


def test_rounding_decides_no_tie_between_columns():
    X, y = numbers(200)
    X = np.c_[X, -X]
    one, other = (Regressor(n_estimators=30).fit(X, y * unit).feature_importances_ for unit in (1, 3e-9))
    np.testing.assert_allclose(one, other)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_a_wild_outlier_costs_a_robust_loss_nothing(loss):
    X, y = numbers(2000)
    y[0] = 1e40
    assert Regressor(loss=loss).fit(X, y).score(*numbers(seed=1)) > 0.8


def test_quantiles_cover_their_share():
    new, truth = numbers(4000, seed=1)
    model = Regressor(loss="quantile", quantile=0.9).fit(*numbers(3000))
    assert (truth <= model.predict(new)).mean() == pytest.approx(0.9, abs=0.05)


def test_many_categories_are_learned_and_do_not_leak():
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(0, 600, 12_000), rng.normal(size=600)
    X = pd.DataFrame({"shop": shop.astype(str), "id": np.arange(12_000).astype(str)})
    y = effects[shop] + 0.5 * rng.normal(size=12_000)
    model = Regressor().fit(X[:9000], y[:9000])
    assert model.score(X[9000:], y[9000:]) > 0.72
    assert model.feature_importances_[1] < 0.02
    coin = rng.integers(0, 2, 12_000)
    shares = Classifier().fit(X[:9000], coin[:9000]).predict_proba(X[9000:])[:, 1]
    assert shares.std() < 0.03
    assert abs(roc_auc_score(coin[9000:], shares) - 0.5) < 0.04


def test_class_weights_move_the_probabilities():
    X, y = numbers(2000)
    plain, balanced = (
        Classifier(class_weight=how).fit(X, y > 2).predict_proba(X)[:, 1] for how in (None, "balanced")
    )
    assert balanced.mean() > 1.3 * plain.mean()


def test_a_sparse_table_gives_the_dense_ones_model():
    X = sparse.random(800, 30, density=0.08, random_state=0, format="csr")
    y, model = X @ np.arange(30.0), Regressor(n_estimators=20)
    np.testing.assert_allclose(model.fit(X, y).predict(X), model.fit(X.toarray(), y).predict(X))


@pytest.mark.parametrize("classes", [1, 2, 4])
def test_a_saved_model_and_a_single_row_predict_the_same(classes, tmp_path):
    X, y = mixed(classes=classes)
    model = Classifier(n_estimators=20, categorical_features=[2]).fit(X, y)
    sw.save(model, tmp_path / "m")
    expected = model.predict_proba(X)
    assert sw.load(tmp_path / "m").predict_proba(X).tolist() == expected.tolist()
    assert [model.predict_proba(row[None])[0].tolist() for row in X] == expected.tolist()


def test_progress_is_reported():
    shares = []
    with progress.reported_to(shares.append):
        Regressor(n_estimators=100, **FIXED).fit(*numbers())
    assert shares == sorted(shares)
    assert len(shares) > 2


def categories_table(categories):
    return pd.DataFrame(
        {"shop": categories.astype(str), "noise": np.random.default_rng(9).random(len(categories))}
    )


def test_many_categories_that_decide_the_target():
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 260, 8000)
    X, y = categories_table(shop), rng.lognormal(size=260)[shop] + 0.1 * rng.normal(size=8000)
    assert Regressor().fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.97
    assert (
        Classifier(n_estimators=40).fit(X[:6000], shop[:6000] % 10).score(X[6000:], shop[6000:] % 10) > 0.97
    )


def test_a_new_category_is_taken_for_a_rare_one(tmp_path):
    rng = np.random.default_rng(0)
    is_rare = rng.random(4000) < 0.3
    X = categories_table(np.where(is_rare, 100 + np.arange(4000), rng.integers(0, 20, 4000)))
    y = 10 * ~is_rare + rng.normal(size=4000)
    for model in Regressor(), sw.StackingRegressor([("boosting", Regressor())]):
        sw.save(model.fit(X[:3000], y[:3000]), tmp_path / "model")
        assert sw.load(tmp_path / "model").predict(X[3000:][is_rare[3000:]]).mean() < 1


def test_later_rows_do_not_target_encode_each_other():
    rng = np.random.default_rng(0)
    shop = np.arange(4000) // 10
    model = Regressor(cv=TimeSeriesSplit(3)).fit(categories_table(shop), rng.normal(size=400)[shop])
    assert model.validation_loss_[-1] > 0.8


def test_a_warm_start_keeps_its_folds_whatever_the_seed():
    X, y = numbers()
    model = Regressor(n_estimators=30, warm_start=True, random_state=0).fit(X, y)
    model.set_params(n_estimators=31, random_state=1).fit(X, y)
    assert model.validation_loss_[-1] > 0.95 * model.validation_loss_[-2]
