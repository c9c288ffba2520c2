"""However a table was saved, `fit` learns from the same cells."""

import csv
import gzip
import io
from functools import cache

import pandas as pd
import pyarrow as pa
import pytest

from samples import orders
from splitwood.evaluation.preparation import read_training_table
from splitwood.io.read_options import ReadOptions
from splitwood.io.roles import ColumnRoles
from splitwood.io.sources import TableSource


def text(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def binary(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def amounts(table, spell):
    return table.assign(amount=table.amount.map(spell))


def every_line(table, change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(text(table).splitlines()))


FORMS = {
    "tabs": lambda t: text(t, sep="\t"),
    "pipes": lambda t: text(t, sep="|"),
    "european excel": lambda t: text(t, sep=";", decimal=",", date_format="%d.%m.%Y").encode("cp1252"),
    "utf-16": lambda t: text(t, sep="\t").encode("utf-16"),
    "bom": lambda t: text(t).encode("utf-8-sig"),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "crlf": lambda t: text(t).replace("\n", "\r\n"),
    "cr": lambda t: text(t).replace("\n", "\r"),
    "mixed line ends": lambda t: text(t).replace("\n", "\r\n", 40).rstrip(),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "spaces around cells": lambda t: text(t, sep="|").replace("|", " | "),
    "spaces around quotes": lambda t: text(t, sep="|", quoting=csv.QUOTE_ALL).replace("|", " , "),
    "declared separator": lambda t: "sep=;\n" + text(t, sep=";"),
    "title": lambda t: "Orders, 2024\nTarget:,late\n\n" + text(t),
    "padded title": lambda t: "Orders,,,,,\n,,,,,\n" + text(t),
    "empty rows": lambda t: every_line(
        t, lambda n, line: line + ["", "\n", "\n,,,,,", "\n  ", "\n,,"][n % 5]
    ),
    "blank lines": lambda t: text(t).replace("\n", "\n\n"),
    "trailing separators": lambda t: every_line(t, lambda n, line: line + ",,"),
    "trailing separators in some rows": lambda t: every_line(t, lambda n, line: line + "," * (n % 2)),
    "saved index": lambda t: t.set_axis(t.index[::-1] * 7 % 1009).to_csv(),
    "words for missing": lambda t: text(t, na_rep="#N/A"),
    "money": lambda t: text(amounts(t, "${:,.2f}".format)),
    "thousands points": lambda t: text(
        amounts(t, lambda v: f"{v:_.2f} €".replace(".", ",").replace("_", ".")), sep=";", decimal=","
    ),
    "percent": lambda t: text(amounts(t, "{}%".format)),
    "american dates": lambda t: text(t, date_format="%m/%d/%Y"),
    "named months": lambda t: text(t, date_format="%d %b %Y"),
    "careless categories": lambda t: text(
        t.assign(
            city=t.city.where(t.index % 9 > 0, t.city.str.upper() + " "),
            late=t.late.where(t.index % 7 > 0, t.late.str.title()),
        )
    ),
    "careless header": lambda t: text(t.rename(columns=lambda name: f" {name.upper()} ")),
    "parquet": lambda t: binary(t.to_parquet),
    "parquet of text": lambda t: binary(t.astype(str).to_parquet),
    "workbook": lambda t: binary(lambda stream: t.to_excel(stream, index=False, startrow=2, startcol=1)),
    "json lines": lambda t: t.to_json(orient="records", lines=True, date_format="iso"),
}


@cache
def expected(rows):
    return pa.table(orders(rows).astype({"day": "M8[us]"})).to_pydict()


# Short files and long ones are parsed by different code.
@pytest.mark.parametrize("rows", [40, 150])
@pytest.mark.parametrize("form", FORMS)
def test_every_form(form, rows, tmp_path):
    content = FORMS[form](orders(rows))
    (tmp_path / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
    data = read_training_table(TableSource(tmp_path / "t"), ReadOptions(), ColumnRoles("late"))
    found = {name.lower(): cells for name, cells in data.sample.table.to_pydict().items()} | {
        "late": data.sample.y.tolist()
    }
    pd.testing.assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected(rows)), check_exact=True)


def test_sheets(cli):
    with pd.ExcelWriter("t.xlsx") as writer:
        pd.DataFrame({"note": ["hello"]}).to_excel(writer, sheet_name="Notes", index=False)
        orders(30).to_excel(writer, sheet_name="Data", index=False)
    assert "--sheet picks another: 'Data'" in cli("fit", "t.xlsx", "--target", "late", ok=False).err
    assert "Did you mean 'Data'" in cli("fit", "t.xlsx", "--target", "late", "--sheet", "dta", ok=False).err
    for sheet in "data", "2":
        assert (
            "over 30 rows"
            in cli("fit", "t.xlsx", "--target", "late", "--sheet", sheet, "--set", "max_depth=1").out
        )
