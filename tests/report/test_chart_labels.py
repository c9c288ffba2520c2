"""In Chromium, no chart's text overlaps, is clipped or breaks within a word."""

from importlib.resources import files

import numpy as np
import pandas as pd

import splitwood as sw
from page_layout import screen_faults
from splitwood.draw.text_metrics import shortened
from splitwood.draw.ticks import date_ticks, plain
from splitwood.evaluation.truth import read_truth
from splitwood.report.charts import Axis, Series, bars, chart
from splitwood.report.columns import column_figures
from splitwood.report.curves import size_curve
from splitwood.report.ranking import rank_columns
from splitwood.report.subject import make_subject

LONG = "NumberOfRevolvingTradesWithHighUtilizationInTheLastTwelveMonths"


def awkward_figures():
    rng, rows = np.random.default_rng(0), 900
    kinds = [
        "a product whose description runs on and on, past any sensible width",
        "W" * 70,
        "数" * 40,
        "tea",
    ]
    X = pd.DataFrame(
        {
            LONG: rng.uniform(1e11, 9e11, rows),
            "the kind of product": (kind := pd.Series(rng.choice(kinds, rows))),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), "D"),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 86_400, rows), "s"),
            "m" * 60: np.where(rng.random(rows) < 0.1, np.nan, 1234.5 + rng.random(rows) / 1000),
        }
    )
    score = X.drop(columns="the kind of product").rank(pct=True).sum(axis=1) + kind.map(kinds.index) / 3
    classes = pd.qcut(
        score, 3, ["referred_to_the_underwriting_department_for_review", "Q" * 50, "ok"]
    ).astype(str)
    for estimator, y in (
        (sw.GradientBoostingRegressor(n_estimators=40), (-1e12 * score).rename(LONG)),
        (sw.RandomForestClassifier(10), classes),
        (sw.DecisionTreeClassifier(max_depth=5), classes.where(classes != "ok", "Q" * 50)),
    ):
        model, _, truth = read_truth(estimator.fit(X, y), X, y, None)
        rows = model.encode(X, None)
        yield from column_figures(make_subject(model, X, truth, 5, None, None), rank_columns(model, X, truth))
        yield from size_curve(model, rows, truth)
    for size in 1e-9, 1, 123_456, 1e13, 1e200:
        line = Series(size * np.array([1, 1.00001]), size * np.array([-1, 1]), LONG)
        yield chart(LONG, Axis(LONG), Axis(LONG), [line])
        yield f"<figure>{bars([LONG[:30], 'b'], size * np.array([-1, 2]))}</figure>"


def test_text_fits_on_a_phone_a_desktop_and_paper(browser):
    style, figures = files("splitwood.report").joinpath("report.css").read_text(), [*awkward_figures()]
    assert len(figures) > 30
    page = browser.new_page()
    page.set_content(f'<style>{style}</style><div class="figures">{"".join(figures)}</div>')
    for width, media in (390, "screen"), (1400, "screen"), (700, "print"):  # A4 less its margins
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(media=media)
        assert screen_faults(page) == []


def test_a_shortened_name_keeps_both_ends():
    start, end = shortened(LONG, 200).split("…")
    assert LONG.startswith(start)
    assert LONG.endswith(end)
    assert end.endswith("Months")
    assert shortened("age", 200) == "age"


def test_ticks():
    assert plain([2000, 2010]) == ["2000", "2010"]
    assert plain([0, 50_000]) == ["0", "50,000"]
    assert plain([1.2e9, 1.25e9]) == ["1.2 billion", "1.25 billion"]
    assert [*date_ticks(86_400 * 10, 86_400 * 100).values()] == ["1970-02", "1970-03", "1970-04"]
