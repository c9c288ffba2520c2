"""Results are lists, and tables too."""

import pickle

import pandas as pd

import splitwood as sw
from samples import PLAY, awkward
from splitwood.records import Records


def test_rules_have_a_row_each_with_their_conditions_as_text():
    found = sw.rules(sw.DecisionTreeClassifier(max_depth=2, prune=None).fit(*awkward()))
    frame = found.to_pandas()
    assert isinstance(found, list)
    assert pickle.loads(pickle.dumps(found)) == found
    assert list(frame) == ["node", "conditions", "prediction", "support", "confidence"]
    assert frame.conditions.tolist() == [*map(str, found)]
    assert found[:2].to_pandas().equals(frame[:2])


def test_a_split_table_has_only_the_columns_that_apply():
    X = pd.read_csv(PLAY).drop(columns="hours")
    y = X.pop("play")
    frame = sw.split_table(sw.ID3Classifier().fit(X, y), X, y).to_pandas()
    assert list(frame) == ["feature", "split", "score", "weights"]
    assert (frame.feature[0], frame.weights[0]) == ("outlook", (4, 5, 5))


def test_a_notebook_shows_users_text_as_text():
    page = Records(
        [{"<i>": "<script>\u202e", "list": ["<b>", 0.123456], "in": {"<u>": 12345.6}}]
    )._repr_html_()
    assert not any(markup in page for markup in ("<i>", "<script>", "<b>", "<u>", "\u202e"))
    assert all(text in page for text in ("&lt;b&gt;, 0.1235", "in.&lt;u&gt;", "12,346", "mathjax_ignore"))


def test_a_notebook_shows_the_start_of_a_long_table():
    page = Records({"n": n} for n in range(1000))._repr_html_()
    assert page.count("<td") == 60
    assert "of 1,000 rows" in page
