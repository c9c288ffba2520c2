"""`read_table` loses no digit of a whole number."""

import pandas as pd
import pytest

import splitwood as sw
from splitwood.notices import NoticeWarning


@pytest.mark.parametrize("first", [2**53 - 50, 2**60, -(2**60), 2**63, 123456789012345678])
def test_long_whole_numbers_are_integers(tmp_path, first):
    ids = [*range(first, first + 100), None]
    (path := tmp_path / "t.csv").write_text(
        "id,y\n" + "".join(f"{one or 'NA'},{at // 50}\n" for at, one in enumerate(ids))
    )
    assert sw.read_table(path)["id"].to_pylist() == ids
    assert sw.read_table(path, numeric="id")["id"].to_pylist() == ids
    model = sw.DecisionTreeRegressor().fit(pd.DataFrame({"id": [0.0, 1.0] * 20}), [0, 1] * 20)
    assert sw.read_table(path, like=model)["id"].to_pylist() == ids


@pytest.mark.parametrize("spell", ["{}000001".format, "{:,}".format, "{}.0".format])
def test_those_that_are_no_integer_stay_text(spell):
    ids = [spell(2**60 + one) for one in range(100)]
    with pytest.warns(NoticeWarning, match="too long to hold exactly"):
        assert sw.read_table(pd.DataFrame({"id": ids}))["id"].to_pylist() == ids


def test_large_measurements_stay_floats():
    assert sw.read_table(pd.DataFrame({"x": ["6.02e23", "1.5"]}))["x"].to_pylist() == [6.02e23, 1.5]
