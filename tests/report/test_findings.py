"""The sentences that a report opens with, and the scores behind them."""

import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS
from splitwood.report.findings import _CLEAR_GAIN, _gain
from splitwood.report.scored import saved_scores


def found(*arguments, **options):
    section = re.search(r'id="findings">(.*?)</section>', sw.export_html(*arguments, **options))[1]
    return [*map(unescape, re.findall("<li>(.*?)</li>", re.sub("</?time>", "", section)))]


def visits(low=0.06, high=0.42):
    """A tenth of the rows have the high rate."""
    rows = np.arange(2000)
    back = np.where(rows < 200, rows % 100 < 100 * high, rows % 100 < 100 * low)
    return pd.DataFrame({"visits": np.where(rows < 200, 3, 0), "back": back.astype(int)})


def stump(table, **options):
    return sw.fit(table, "back", max_depth=1, prune=None, **options).model


def test_a_rare_event_leads_with_its_top_tenth():
    model = stump(visits())
    first, area, how, columns, highest, lowest = found(model)
    captured = model.held_out_scores["event"]["deciles"][0]["captured"]
    assert captured == pytest.approx(84 / 192, abs=0.03)
    assert f"holds {captured:.0%} of the cases of “back”" in first
    assert "against 9.6% overall" in first
    assert f"ROC AUC is {model.held_out_scores['event']['roc_auc']:.3f}" in area
    assert "2,000 rows that it wasn't trained on (5-fold cross-validation" in how
    assert columns == "It relies only on visits."
    assert re.search(r"highest .* 42\.0% in training\. It has 10% of the training rows and 44% of", highest)
    assert re.search(r"lowest .* 6\.0% in training\. It has 90% of the training rows, and", lowest)


def test_a_common_event_leads_with_accuracy_unless_it_has_a_threshold_or_costs():
    table = visits(0.3, 0.9)
    assert found(stump(table))[0].startswith("The model is right for 72.0% of the rows, against 64.0%")
    text = " ".join(found(stump(table, threshold=0.8)))
    assert "flags 25% of the cases, and is right about 90%" in text
    assert "is right for" not in text
    assert "Its decisions cost" in " ".join(found(stump(table, costs={1: 3})))


def test_training_scores_never_pass_for_held_out_ones():
    table = visits()
    model = stump(table)
    assert found(model, table, table.back) == found(model)
    page = sw.export_html(model, table, table.back)
    assert page.index("Scores, held out") < page.index("Scores, training rows")
    assert "In this table" not in page
    unscored = replace(model, held_out_scores=None)
    for sentences in found(unscored, table, table.back), found(stump(table, test=table)):
        assert sentences[0].startswith("On its training rows, ")
        assert "They flatter the model" in sentences[2]
        assert "unvalidated" in sentences[3]
    assert found(unscored)[0].startswith("The model has no scores on held-out rows")


def test_new_rows_are_shown_beside_the_held_out_ones():
    new = visits(0.1, 0.3)[:400]
    text = " ".join(found(stump(visits()), new, new.back))
    assert "On this table's 400 rows" in text
    assert "42.0% in training, and 30.0% in this table" in text
    assert f"(PSI {0.4 * np.log(5) + 0.4 * np.log(1.8):.2f})" in text


def test_a_shift_is_told_from_chance():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 1))
    model = sw.DecisionTreeRegressor(max_depth=4, prune=None).fit(X, X[:, 0])
    samples = [rng.random((60, 1)) for _ in range(30)]
    pages = [sw.export_html(model, new, new[:, 0]) for new in samples]
    assert sum("chance alone could" in page for page in pages) > 20
    assert sum("far from those in training" in page for page in pages) <= 2
    assert "far from those in training" in sw.export_html(model, samples[0] ** 4, samples[0][:, 0])


def test_scores_forward_in_time_lead(tmp_path):
    rng = np.random.default_rng(1)
    days = rng.integers(0, 720, 3000)
    late = rng.random(3000) < np.where(days // 60 % 2, 0.85, 0.15)
    result = sw.fit(
        pd.DataFrame({"day": pd.Timestamp("2022") + pd.to_timedelta(days, "D"), "late": late}), "late"
    )
    sw.save(result.model, tmp_path / "m")
    first, *rest, shuffled, last = found(model := sw.load(tmp_path / "m"))
    assert model.forward_scores == result.forward_scores
    assert re.match("On later dates, the model does (no|not do clearly) better", first)
    assert f"ROC AUC is {result.forward_scores['event']['roc_auc']:.3f}" in " ".join(rest)
    assert f"ROC AUC is {result.scores['event']['roc_auc']:.3f}. That holds only for dates" in shuffled
    assert last == "The patterns on this page may not last."
    assert "Scores, later rows" in sw.export_html(model)


def test_a_tiny_segment_with_many_of_the_events_is_named():
    sizes = [70, 330, 19_600]
    X = pd.DataFrame({"x": np.repeat([2, 1, 0], sizes)})
    y = pd.Series(np.concatenate([*map(np.arange, sizes)]) < np.repeat([21, 0, 6], sizes), name="fraud")
    *_, highest, lowest = found(sw.DecisionTreeClassifier(max_depth=1, prune=None).fit(X, y))
    assert "rate of “fraud” is 30.0% in training" in highest
    assert "of the training rows and 78% of the cases" in highest
    assert "is 0.030% in training" in lowest


def test_a_share_of_weight_is_not_called_one_of_rows():
    table = visits().assign(w=lambda X: np.where(X.back, 1.5, 15))
    text = " ".join(found(stump(table, weight="w")))
    assert "of the training weight" in text
    assert not re.search("of the (training )?rows", text)


def test_uneven_weights_don_t_make_noise_a_clear_gain():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 1))
    model = sw.DecisionTreeClassifier(max_depth=2).fit(X, X[:, 0] > 0)
    tables = ((X, rng.random(2000) < 0.5, rng.lognormal(0, 1.5, 2000)) for _ in range(40))
    assert sum("baseline." not in found(model, *table)[0] for table in tables) <= 3


def test_the_page_says_when_predictions_are_smoothed():
    assert "are smoothed" in sw.export_html(sw.fit(visits(), "back").model)
    assert "are smoothed" not in sw.export_html(sw.ID3Classifier().fit(visits()[["visits"]], visits().back))


def test_a_table_needs_no_target(cli):
    sw.save(stump(visits()), "m")
    visits()[:400].assign(other=1).drop(columns="back").to_csv("new.csv", index=False)
    assert "no column 'back'" in cli("report", "m", "new.csv", "-o", "page.html", "--segments", "s.xlsx").err
    assert f"(PSI {0.4 * np.log(5) + 0.4 * np.log(1.8):.2f})" in Path("page.html").read_text("utf-8")
    sheet = pd.read_excel("s.xlsx", engine="openpyxl")
    assert sheet.filter(like="this table").to_numpy().tolist() == [[200, 0.5], [200, 0.5]]
    assert "true values" in cli("report", "m", "new.csv", "-o", "page.html", "--target", "back", ok=False).err


def test_classes_and_numbers():
    model = sw.fit(PENGUINS, "species", max_depth=2).model
    text = " ".join(found(model))
    assert f"right for {model.held_out_scores['accuracy']:.1%} of the rows, against 44.2%" in text
    assert "surest segment" in text
    model = sw.fit(PENGUINS, "body_mass_g", max_depth=2).model
    assert f"(R² {model.held_out_scores['r2']:.3f})" in found(model)[0]


def test_several_targets():
    X = pd.DataFrame({"x": np.arange(40.0)})
    model = sw.DecisionTreeRegressor(max_depth=1).fit(X, pd.DataFrame({"a": X.x // 20, "b": 5 - X.x // 20}))
    assert found(model) == [
        "It predicts 2 targets at once. Scores are for one, so it has none.",
        "The patterns on this page are unvalidated: without held-out rows, they may be chance.",
        "It relies only on x.",
    ]
    assert ">1, 4</td>" in sw.export_html(model)


def test_one_leaf():
    sentences = found(sw.fit(visits(0.1, 0.1), "back").model)
    assert sentences[0] == "The model does no better than the baseline."
    assert sentences[-1] == "It has no split, so it gives every row the same answer: 0."


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_noise_is_seldom_said_to_beat_the_baseline_and_signal_is(classes):
    def beats(seed, strength):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(300, 3)), columns=[*"abc"])
        y = strength * table.a + rng.normal(size=300)
        table["y"] = pd.qcut(y, classes, labels=[*"pqrs"][:classes]).astype(str) if classes else y
        model = sw.fit(table, "y", max_depth=2, prune=None, min_samples_leaf=20).model
        is_clear = _gain(saved_scores(model, 5)[0]) >= _CLEAR_GAIN
        assert seed or is_clear == ("may be chance" not in found(model)[-1])
        return is_clear

    assert sum(beats(seed, 0) for seed in range(40)) <= 5
    assert all(beats(seed, 1) for seed in range(5))


def test_an_ensemble_has_a_tree_only_if_asked_and_then_last():
    model = sw.fit(visits(), "back", "boosting", n_estimators=5).model
    page = sw.export_html(model)
    assert re.findall('<section id="(.*?)"', page) == ["findings", "scores", "columns"]
    assert "Lift by decile, held out" in page
    page = sw.export_html(model, tree=0)
    assert re.findall('<section id="(.*?)"', page) == ["findings", "scores", "columns", "explore"]


def test_names_and_a_title(cli):
    table = pd.read_csv(PENGUINS)
    table[::2].to_csv("half.csv", index=False)
    sw.save(sw.fit(table, "species", max_depth=2).model, "m")
    names = ["--feature-name", "flipper_length_mm=Flipper <mm>", "--class-name", "Gentoo=Papua"]
    cli("report", "m", "half.csv", "-o", "page.html", "--title", "Birds & <i>", *names)
    page = Path("page.html").read_text("utf-8")
    assert "<h1>Birds &amp; &lt;i&gt;</h1>" in page
    assert "Flipper &lt;mm&gt; " in page
    assert "Papua" in page
    assert "Gentoo" not in page
    assert "flipper_length_mm" not in page[: page.index('id="columns"')]
    with pytest.raises(ValueError, match="Did you mean 'island'"):
        sw.export_html(sw.load("m"), feature_names={"iland": "Isle"})
