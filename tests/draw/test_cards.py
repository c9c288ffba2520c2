"""What a picture says about each node."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import mixed
from splitwood.draw.cards import make_cards


def segments(events=(54, 42), rows=(900, 100)):
    X = pd.DataFrame({"visits": np.repeat([0, 3], rows)})
    y = np.concatenate([np.arange(size) < count for count, size in zip(events, rows, strict=True)])
    return X, pd.Series(y.astype(int), name="returned")


def leaves(model):
    cards, legend = make_cards(getattr(model, "model_", model), None, None)
    return [(card.heading, card.count_text, *card.details) for card in cards if card.is_end], legend.note


def smoothed(model, rates):
    value = np.c_[1 - np.array(rates), rates][:, None]
    return replace(model.model_, structure=replace(model.tree_, value=value))


def test_nodes_show_the_event_and_darken_with_its_rate():
    model = sw.DecisionTreeClassifier(max_depth=1).fit(*segments())
    assert leaves(model)[0] == [("6.0%", "54 of 900", "predicts 0"), ("42.0%", "42 of 100", "predicts 0")]
    cards, legend = make_cards(model.model_, None, None)
    root, low, high = (sum(bytes.fromhex(card.colour[1:])) for card in cards)
    assert low - 100 > root > high + 100
    assert legend.title == "Rate of returned"


def test_smoothing_shows_only_where_it_changes_the_prediction():
    model = smoothed(sw.DecisionTreeClassifier(max_depth=1).fit(*segments((54, 52))), [0.106, 0.07, 0.48])
    assert leaves(model)[0] == [
        ("6%", "54 of 900", "predicts 0"),
        ("52%", "52 of 100", "predicts 0", "smoothed 48%"),
    ]
    assert sw.export_text(model).splitlines()[3].split()[-6:] == ["100", "52%", "52", "48%", "0", "*"]


def test_rare_rates_are_told_apart():
    model = sw.DecisionTreeClassifier(max_depth=1).fit(*segments((30, 40), (10_000, 5000)))
    assert [leaf[0] for leaf in leaves(model)[0]] == ["0.30%", "0.80%"]
    assert "Bars run to 1%." in leaves(model)[1]


def test_class_weights_move_the_threshold_and_not_the_rates():
    found, note = leaves(sw.DecisionTreeClassifier(max_depth=1, class_weight={1: 4}).fit(*segments()))
    assert found == [("6.0%", "54 of 900", "predicts 0"), ("42.0%", "42 of 100", "predicts 1")]
    assert "a rate of 20%" in note


def test_weighted_counts_are_shown_beside_the_rows():
    X, y = segments()
    found, note = leaves(sw.DecisionTreeClassifier(max_depth=1).fit(X, y, sample_weight=1.5 + 1.5 * y))
    assert found[1] == ("59%", "126 of 213", "100 rows", "predicts 1")
    assert "by weight" in note


@pytest.mark.parametrize("export", [sw.export_text, sw.export_rules, sw.export_svg, sw.export_dot])
@pytest.mark.parametrize(
    ("decision", "shown"), [({"threshold": 0.305}, "30.5%"), ({"costs": {1: 7}}, "12.5%")]
)
def test_the_threshold_is_stated(export, decision, shown):
    assert shown in export(sw.DecisionTreeClassifier(max_depth=1, **decision).fit(*segments()))


def test_an_event_among_several_classes():
    X, y = mixed(classes=3)
    model = sw.DecisionTreeClassifier(max_depth=1, positive=2).fit(X, y)
    counts = [f"{(y[own] == 2).sum()} of {own.sum()}" for own in (model.apply(X) == 1, model.apply(X) == 2)]
    assert [leaf[1] for leaf in leaves(model)[0]] == counts


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("x" * 70 + "_2024", "x" * 37 + "…" + "x" * 13 + "_2024"),
        (
            "How satisfied were you with the service that you received in March?",
            "How satisfied were you with the…received in March?",
        ),
    ],
)
def test_a_long_name_loses_its_middle(name, shown):
    model = sw.DecisionTreeClassifier(max_depth=1).fit({name: [1, 2]}, [0, 1])
    assert make_cards(model.model_, None, None)[0][0].column == shown
