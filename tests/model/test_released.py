"""Models that a release saved give the same answers for ever. Never write the files in format-1/ again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import splitwood as sw

FOLDER = Path(__file__).parent / "format-1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_answers_as_it_did_and_after_saving_again(name, tmp_path):
    released, rows = sw.load(FOLDER / f"{name}.splitwood"), pd.read_parquet(FOLDER / "rows.parquet")
    sw.save(released, tmp_path / "again")
    for model in released, sw.load(tmp_path / "again"):
        for method, expected in ANSWERS[name].items():
            found = getattr(model, method)(rows)
            if np.array(expected).dtype.kind == "f":
                np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
            else:
                assert found.tolist() == expected


def test_a_forest_gives_the_quantiles_that_it_did():
    forest, rows = sw.load(FOLDER / "forest.splitwood"), pd.read_parquet(FOLDER / "rows.parquet")
    expected = json.loads((FOLDER / "forest-quantiles.json").read_text())
    np.testing.assert_allclose(forest.predict_quantiles(rows[:20]), expected, rtol=1e-12)


def test_a_model_reads_its_file_as_it_did(cli):
    found = cli("predict", FOLDER / "typed.splitwood", FOLDER / "typed.csv").table
    pd.testing.assert_frame_equal(found, pd.read_csv(FOLDER / "typed-answers.csv"))


def test_a_model_of_every_kind_of_column():
    table = pd.read_csv(FOLDER / "orders.csv", dtype={"zip": str})
    model = sw.load(FOLDER / "orders.splitwood")
    assert model.predict(table).tolist() == table.prediction.tolist()
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], table.probability_yes, rtol=1e-14)


def test_a_model_that_took_utf8_for_windows_1252(cli):
    assert "â‚¬" in sw.load(FOLDER / "garbled.splitwood").schema.columns[0].categories
    Path("t.csv").write_text("c\n€\n$\n", "utf-8")
    assert cli("predict", FOLDER / "garbled.splitwood", "t.csv").table.prediction.tolist() == ["yes", "no"]
