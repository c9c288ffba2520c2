import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import splitwood as sw
from samples import mixed
from splitwood.learn.tree.chaid_merging import Merging
from splitwood.learn.tree.significance import ChiSquare, FTest, log_bonferroni, log_chi_square_p, log_f_p


def pair_p(table):
    table = table[:, table.any(axis=0)]
    return stats.chi2_contingency(table, correction=False).pvalue if table.shape[1] > 1 else 1


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (1, 2), (2, 3), (3, 4)])
def test_merging_against_a_plain_loop(seed, classes, ordered, exhaustive):
    table = np.random.default_rng(seed).integers(5, 60, (8, classes)).astype(float)
    groups, stages = [[category] for category in range(8)], []
    while True:
        sums = np.array([table[group].sum(axis=0) for group in groups])
        stages.append((pair_p(sums), [list(group) for group in groups]))
        pairs = [
            pair
            for pair in itertools.combinations(range(len(groups)), 2)
            if not ordered or pair[1] == pair[0] + 1
        ]
        first, second = max(pairs, key=lambda pair: pair_p(sums[list(pair)]))
        if len(groups) == 2 or (not exhaustive and pair_p(sums[[first, second]]) <= 0.05):
            break
        groups[first] += groups.pop(second)
    labels = Merging(ChiSquare(), 0.05, 1, exhaustive).group(table, table.sum(axis=1), ordered, False)
    expected = min(stages)[1] if exhaustive else groups
    assert [np.flatnonzero(labels == label).tolist() for label in range(labels.max() + 1)] == list(
        map(sorted, expected)
    )


def test_the_tests_agree_with_scipy():
    rng = np.random.default_rng(0)
    table = rng.integers(1, 30, (4, 3)).astype(float)
    for test, form in (ChiSquare(), "pearson"), (ChiSquare(True), "log-likelihood"):
        whole, pair = (
            stats.chi2_contingency(part, correction=False, lambda_=form) for part in (table, table[:2])
        )
        assert test.whole(table) == pytest.approx((whole.statistic, math.log(whole.pvalue)))
        assert test.pairs(table[0], table[1]) == pytest.approx((pair.statistic, pair.pvalue))
    samples = [rng.normal(shift, size=9 + shift) for shift in (0, 1, 2)]
    table = np.array([[len(sample), sample.sum(), sample @ sample] for sample in samples])
    whole = stats.f_oneway(*samples)
    assert FTest().whole(table) == pytest.approx((whole.statistic, math.log(whole.pvalue)))
    assert FTest().pairs(table[0], table[1]) == pytest.approx(tuple(stats.f_oneway(*samples[:2])))


def log_tail(distribution, start, reach):
    top = distribution.logpdf(start)
    return top + math.log(
        integrate.quad(lambda x: math.exp(distribution.logpdf(x) - top), start, start + reach)[0]
    )


def test_p_values_far_past_underflow():
    assert log_chi_square_p(5000, 1) == pytest.approx(math.log(2) + special.log_ndtr(-math.sqrt(5000)))
    assert log_chi_square_p(1e6, 2) == pytest.approx(-5e5)
    assert log_chi_square_p(9000, 3000) == pytest.approx(log_tail(stats.chi2(3000), 9000, 200))
    for statistic, above, below in (4000, 1, 1e5), (900, 6, 2000), (3, 3000, 1e5):
        assert log_f_p(statistic, above, below) == pytest.approx(
            log_tail(stats.f(above, below), statistic, statistic / 5)
        )


@pytest.mark.parametrize(
    ("arguments", "ways"),
    [
        ((6, 3, False, False, False), 90),
        ((6, 3, True, False, False), 10),
        ((6, 3, True, True, False), 22),
        ((6, 6, False, False, False), 1),
        ((200, 2, False, False, False), 2**199 - 1),
        ((6, 3, True, False, True), 15),
        ((6, 3, False, False, True), 105),
    ],
)
def test_bonferroni_multipliers(arguments, ways):
    assert log_bonferroni(*arguments) == pytest.approx(math.log(ways), abs=1e-9)


def conditions(X, y, **options):
    model = sw.CHAIDClassifier(max_depth=1, **options).fit(X, y)
    assert np.bincount(model.apply(X))[1:].tolist() == model.tree_.n_node_samples[1:].tolist()
    return sw.split_table(model, X, y)[0].split


@pytest.mark.parametrize(
    ("missing_rate", "expected"),
    [
        (20, "x <= 1.5 or missing | 1.5 < x <= 3.5 | x > 3.5"),
        (100, "x <= 1.5 | 1.5 < x <= 3.5 or missing | x > 3.5"),
        (199, "x <= 1.5 | 1.5 < x <= 3.5 | x > 3.5 | x is missing"),
    ],
)
def test_missing_values_float_among_intervals(missing_rate, expected):
    X = pd.DataFrame({"x": np.repeat([0, 1, 2, 3, 4, np.nan], 200)})
    y = np.concatenate([np.arange(200) < hits for hits in (20, 21, 100, 101, 60, missing_rate)])
    assert conditions(X, y) == expected


def test_numbers_are_cut_at_quantiles():
    X = pd.DataFrame({"x": np.arange(1000.0)})
    assert (
        conditions(X, X.x % 500 < 250, n_intervals=4)
        == "x <= 249.5 | 249.5 < x <= 499.5 | 499.5 < x <= 749.5 | x > 749.5"
    )


@pytest.mark.parametrize(("rows", "smallest"), [(2000, 50), (400, 14)])
def test_small_groups_are_merged(rows, smallest):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.zipf(1.5, rows).clip(0, 40).astype(str), "z": rng.normal(size=rows)})
    X.loc[:4, "z"] = np.nan
    model = sw.CHAIDRegressor().fit(X, X.x.astype(int) + X.z.fillna(50))
    assert smallest <= model.tree_.n_node_samples.min() < 3 * smallest


@pytest.mark.parametrize("exhaustive", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_thousands_of_categories(classes, exhaustive):
    rng = np.random.default_rng(0)
    codes = np.arange(12_000) % 3000
    X = pd.DataFrame(
        {
            "noise": (rng.permutation(12_000) % 3000).astype(str),
            "id": np.arange(12_000).astype(str),
            "weak": rng.normal(size=12_000),
        }
    )
    z = X.weak + 5 * rng.normal(size=12_000)
    model = (sw.CHAIDClassifier if classes else sw.CHAIDRegressor)(max_depth=1, exhaustive=exhaustive)
    assert (
        model.fit(
            X, np.digitize(z, np.quantile(z, np.arange(1, classes) / classes)) if classes else z
        ).tree_.feature[0]
        == 2
    )
    X, y = X.assign(shop=codes.astype(str)), codes % (classes or 3)
    assert model.fit(X, y).score(X, y) > 0.95


def test_large_weights_are_no_evidence():
    rng = np.random.default_rng(0)
    fits = (
        sw.CHAIDClassifier().fit(
            rng.integers(0, 4, (400, 1)), rng.random(400) < 0.5, rng.uniform(1000, 3000, 400)
        )
        for _ in range(40)
    )
    assert sum(model.get_n_leaves() > 1 for model in fits) <= 5


def test_each_split_keeps_its_test(tmp_path):
    X, y = mixed(1500)
    model = sw.CHAIDClassifier().fit(X, y)
    sw.save(model, tmp_path / "m")
    for one in (
        model.model_,
        sw.load(tmp_path / "m"),
        sw.prune(model.model_, "cost_complexity", max_leaf_nodes=9),
    ):
        tree, paths = one.tree_, one.decision_path(X).toarray().astype(bool)
        assert tree.max_depth > 1
        assert np.isnan(tree.significance[tree.is_leaf]).all()
        for node in np.flatnonzero(~tree.is_leaf).tolist():
            table = np.array(
                [np.bincount(y[paths[:, child]], minlength=y.max() + 1) for child in tree.children(node)]
            )
            expected = stats.chi2_contingency(table[:, table.any(axis=0)], correction=False)
            log_p = sw.split_table(one, X, y, node=node)[0].log_p_value
            assert tree.significance[node] == pytest.approx((expected.statistic, log_p))
            for export in sw.export_text, sw.export_svg, sw.export_dot:
                assert f"χ²({expected.dof}) = {expected.statistic:,.1f}" in export(one)


def test_a_p_value_too_small_for_a_float_is_printed():
    x = np.arange(4000) % 2
    assert "χ²(1) = 4,000.0, p = 3.2e-871" in sw.export_text(sw.CHAIDClassifier().fit(x[:, None], x))
