"""`read_table` types a table as the command does."""

import datetime
import json
import pickle

import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS
from splitwood.notices import InputError, NoticeWarning


def test_types_and_notices(write):
    path = write("t.csv", "Prices", "", "item;price;sold", "tea;1.234,50 €;31.01.2024", "milk;n/a;01.02.2024")
    with pytest.warns(NoticeWarning) as caught:
        table = sw.read_table(path)
    assert table.to_pydict() == {
        "item": ["tea", "milk"],
        "price": [1234.5, None],
        "sold": [datetime.datetime(2024, 1, 31), datetime.datetime(2024, 2, 1)],
    }
    assert [one.message.notice.kind for one in caught] == ["skipped_title", "text_format"]
    assert {one.filename for one in caught} == {__file__}


def test_options(write):
    path = write("t.csv", "007|-9|3|x|tbd", "008|2|4|y|5")
    options = {"names": [*"abcde"], "numeric": "a", "categorical": "c", "drop": ["d"], "missing_words": "tbd"}
    table = sw.read_table(path, missing_values={"b": -9}, **options)
    assert table.to_pydict() == {"a": [7, 8], "b": [None, 2], "c": [3, 4], "e": [None, 5]}
    assert table.to_pandas().c.dtype == "category"
    with pytest.raises(TypeError, match="Did you mean 'separator'"):
        sw.read_table(path, seperator="|")


def test_errors_name_keywords_and_survive_pickling(write):
    with pytest.raises(InputError) as caught:
        sw.read_table(write("t.csv", "day;amount", "01/02/2024;1.234", "03/04/2024;5.678"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.options) == ("bad_columns", ("date_order", "decimal"))
    assert str(error).startswith("2 columns need attention.\nt.csv, line 2")
    assert str(error).endswith("Say which with decimal='.' or decimal=','.")


@pytest.mark.filterwarnings("ignore::splitwood.notices.NoticeWarning")
@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), ("false", "true")])
def test_like_a_model_predicts_and_scores_as_the_command_does(cli, write, labels):
    rows = [f"{day}/01/2024;{day % 3};{labels[day > 6]};1,{day}" for day in range(1, 29)]
    cli("fit", write("t.csv", "the day;noise;y;w", *rows), "--target", "y", "--weight", "w", "-o", "m")
    # Alone, these dates could be read in either order. No prediction reads the noise.
    rows = f"007;02/01/2024;junk;{labels[0]};2,5", f"008;09/01/2024;1;{labels[0]};1"
    model, path = sw.load("m"), write("new.csv", "id;The Day;noise;y;w", *rows)
    table = sw.read_table(path, like=model)
    assert table["id"].to_pylist() == ["007", "008"]
    assert model.predict(table).tolist() == list(labels)
    printed = json.loads(cli("evaluate", "m", path, "--json").out)
    assert {"target": "y"} | sw.evaluate(model, table, table["y"], table["w"]) == printed


def test_like_needs_the_tested_columns_and_takes_no_types(write):
    model = sw.fit(PENGUINS, "species", max_depth=1).model
    with pytest.raises(InputError, match="no column 'flipper_length_mm' which the model needs"):
        sw.read_table(write("t.csv", "a,b", "x,1"), like=model)
    with pytest.raises(InputError, match=r"categorical=... can't go with like="):
        sw.read_table(PENGUINS, like=model, categorical="year")


def test_like_a_model_without_column_names(write):
    tree = sw.DecisionTreeClassifier().fit([[0, 5], [1, 5]], ["low", "high"])
    table = sw.read_table(write("t.csv", "id,a,b", "p,1,5", "q,0,5"), like=tree, drop="id")
    assert tree.predict(table).tolist() == ["high", "low"]


def test_a_frame_is_typed_too():
    assert sw.read_table(pd.DataFrame({"x": ["1.5", "n/a"]}))["x"].to_pylist() == [1.5, None]
