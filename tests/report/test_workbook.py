"""The segments table, as a workbook."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import splitwood as sw
from samples import PENGUINS, orders
from splitwood.io import sheets
from splitwood.report import workbook

FIELDS = {
    "Leaf": "leaf",
    "Rows in training": "training_size",
    "Rate in training": "training_rate",
    "95% low in training": "training_low",
    "Rows in this table": "size",
    "Rate in this table": "rate",
    "95% high in this table": "high",
    "Lift in this table": "lift",
    "Cumulative share": "cumulative_share",
    "Cumulative gain": "cumulative_gain",
    "PSI": "psi",
}


@pytest.mark.parametrize("method", ["cart", "c45", "chaid"])
def test_every_way_writes_the_gains_table(cli, method):
    table = orders(2000).drop(columns="day")
    new = table[1000:]
    sw.save(model := sw.fit(table[:1000], "late", method, max_depth=2).model, "m")
    new.to_parquet("new.parquet")
    cli("report", "m", "new.parquet", "-o", "page.html", "--segments", "a.xlsx")
    cli("evaluate", "m", "new.parquet", "--leaves", "-o", "b.xlsx")
    sw.export_segments(model, "c.xlsx", new, new.late)
    sw.export_segments(model, "d.xlsx", new, new.late, min_rows=None)
    gains = sw.gains_table(model, new, new.late).to_pandas()
    for name in "abcd":
        sheet = pd.read_excel(f"{name}.xlsx", engine="openpyxl")
        assert sheet.Rule.tolist() == gains.rule.tolist()
        np.testing.assert_allclose(sheet[[*FIELDS]], gains[[*FIELDS.values()]].astype(float), atol=1e-12)


def test_figures_and_formats(tmp_path):
    X, y = (
        pd.DataFrame({"visits": np.repeat([0, 3], [900, 100])}),
        np.r_[0:900, 0:100] < np.repeat([54, 42], [900, 100]),
    )
    model = sw.DecisionTreeClassifier().fit(X, y)
    sw.export_segments(
        model, tmp_path / "s.xlsx", feature_names=["Stays"], class_names=["home", "back"], title="Q3"
    )
    book = openpyxl.load_workbook(tmp_path / "s.xlsx")
    top = {heading.value: cell for heading, cell in zip(*book["Segments"][1:2], strict=True)}
    assert top["Rule"].value.startswith("Stays > ")
    assert (top["Rate in training"].value, top["Rate in training"].number_format) == (
        pytest.approx(0.42),
        "0.0%",
    )
    assert top["95% low in training"].value == pytest.approx(0.328, abs=1e-3)
    assert top["Lift in training"].value == pytest.approx(0.42 / 0.096)
    assert book["Segments"].freeze_panes == "A2"
    assert [cell.value for cell in book["Notes"]["A"]][:3:2] == [
        "Q3",
        "The rate is that of “back”, with its 95% interval.",
    ]


def test_text_stays_text(tmp_path):
    labels = ["=1+1", "{=A1}", "http://example.org", "<r><t>x</t></r>", "007"]
    model = sw.DecisionTreeClassifier().fit({"=cmd": np.arange(50)}, np.repeat(labels, 10))
    sw.export_segments(model, tmp_path / "s.xlsx", title="=2+2")
    book = openpyxl.load_workbook(tmp_path / "s.xlsx")
    assert {cell.value.strip() for cell in book["Segments"]["C"][1:]} == set(labels)
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None), ("n", None)}


def test_a_rule_too_long_for_a_cell_goes_on_in_another(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_LONGEST_TEXT", 30)
    model = sw.fit(PENGUINS, "species", max_depth=2).model
    sw.export_segments(model, tmp_path / "s.xlsx", min_rows=None)
    rules = (
        pd.read_excel(tmp_path / "s.xlsx", engine="openpyxl", dtype=str)
        .filter(like="Rule")
        .fillna("")
        .sum(axis=1)
    )
    assert sorted(rules) == sorted(map(str, sw.rules(model)))


def test_a_failure_writes_nothing(cli, monkeypatch):
    sw.save(sw.fit(PENGUINS, "species", max_depth=2).model, "tree")
    sw.save(sw.fit(PENGUINS, "species", "forest", n_estimators=3).model, "forest")
    monkeypatch.setattr(workbook, "MOST_ROWS", 2)
    for model, page, book, fault in (
        ("forest", "page.html", "s.xlsx", "single tree"),
        ("tree", "page.html", "s.csv", "misnamed"),
        ("tree", "page.html", "absent/s.xlsx", "no folder"),
        ("tree", "s.xlsx", "s.xlsx", "is HTML"),
        ("tree", "page.PDF", "s.xlsx", "For a PDF"),
        ("tree", "page.html", "s.xlsx", "A sheet holds"),
    ):
        assert fault in cli("report", model, "-o", page, "--segments", book, ok=False).err
        assert sorted(path.name for path in Path().iterdir()) == ["forest", "tree"]
