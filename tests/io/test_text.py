"""Bytes, quotes, rows and headers of delimited files."""

import csv
import io
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from splitwood.io import chunks, quotes
from splitwood.io.delimited import read_delimited
from splitwood.io.formats import read_grid
from splitwood.io.read_options import ReadOptions

# Short files and long ones are parsed by different code.
SHORT_AND_LONG = pytest.mark.parametrize("rows", [40, 400])


@pytest.mark.parametrize("text", ["€", "≥65", "✓", "−", "α", "نعم", "A→B", "é", "日本", "🙂", "Ã©"])
@pytest.mark.parametrize("before", [0, 100_000])
def test_utf8_is_utf8_however_little_and_late(text, before, write):
    write("t.csv", "x,y", *["plain,a"] * before, f"{text},b")
    assert read_grid("t.csv", ReadOptions())["x"][-1].as_py() == text


@pytest.mark.parametrize("text", ["café", "5 €", "Αθήνα", "東京"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_file_in_two_encodings_is_refused(text, order, cli):
    rows = [f"{text},a\n".encode(), "Zürich,b\n".encode("cp1252")][::order]
    Path("t.csv").write_bytes(b"x,y\n" + b"".join(rows))
    with pytest.raises(ValueError, match="partly UTF-8"):
        read_grid("t.csv", ReadOptions())


def test_western_punctuation_is_no_utf8(write):
    text = "«\u00a0café\u00a0» „Spaß“ SÃO PAULO"
    assert (
        read_grid(write("t.csv", "x,y", f"{text},a", encoding="cp1252"), ReadOptions())["x"][0].as_py()
        == text
    )


def test_a_last_byte_of_windows_1252(cli):
    Path("t.csv").write_bytes("x,y\n1,tea\n2,café".encode("cp1252"))
    assert read_grid("t.csv", ReadOptions())["y"].to_pylist() == ["tea", "café"]


@pytest.mark.parametrize("later", ["cp1251", "utf-8", "utf-16"])
def test_the_encoding_is_remembered_but_unicode_wins(later, cli, write):
    write("t.csv", "город,y", *["Омск,a", "Тула,b"] * 5, encoding="cp1251")
    cli("fit", "t.csv", "--target", "y", "--encoding", "cp1251", "-o", "m")
    write("new.csv", "город", "Тула", "Омск", encoding=later)
    assert cli("predict", "m", "new.csv").table.prediction.tolist() == ["b", "a"]


@SHORT_AND_LONG
@pytest.mark.parametrize(("opening", "closing"), [('"', '"'), ('"big', '12"')])
@pytest.mark.parametrize("apart", [1, 20])
def test_stray_quotes_swallow_no_rows(rows, opening, closing, apart, write):
    notes = {rows - 2: '"real\nlines"', rows - 25: opening, rows - 25 + apart: closing}
    write("t.csv", "x,note,y", *(f"{row},{notes.get(row, 'boxed')},a" for row in range(rows)))
    with pytest.raises(ValueError, match=f"line {rows - 23}: a quote .* quoting='none'"):
        read_grid("t.csv", ReadOptions())
    assert read_grid("t.csv", ReadOptions(quoting="strict")).rows == rows - apart
    Path("t.csv").write_text(Path("t.csv").read_text().replace("real\n", ""))
    assert read_grid("t.csv", ReadOptions(quoting="none"))["note"][rows - 25].as_py() == opening


@pytest.mark.parametrize(
    "text", ["Flat 2, High St\nLondon, UK", "1 High St\nTown, County, UK", "Good, cheap, fast.\nYes"]
)
@pytest.mark.parametrize("layout", ["{row},{cell},a", "{cell},{row},a", "{row},a,{cell}"])
def test_prose_with_a_row_s_commas_is_one_cell(text, layout, write):
    write("t.csv", "p,q,r", *(layout.format(row=row, cell=f'"{text}"') for row in range(30)))
    assert read_grid("t.csv", ReadOptions()).rows == 30


def test_quotes_within_cells(write):
    write("t.tsv", "x\ty", 'she wrote "NA" here\ta')
    assert read_grid("t.tsv", ReadOptions())["x"].to_pylist() == ['she wrote "NA" here']
    write("t.csv", "x,y", r'"say \"hi\", ok",a')
    with pytest.raises(ValueError, match="quoting='backslash'"):
        read_grid("t.csv", ReadOptions())
    assert read_grid("t.csv", ReadOptions(quoting="backslash"))["x"].to_pylist() == ['say "hi", ok']


@SHORT_AND_LONG
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_cells_of_several_lines(rows, end, cli):
    texts = ["Dear all,\nthanks", "one\n\ntwo, three, four\n", 'a "b"', "c"] * (rows // 4)
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator=end, quoting=csv.QUOTE_ALL).writerows(
            [["x", "y"], *zip(texts, texts, strict=True)]
        )
    grid = read_grid("t.csv", ReadOptions())
    assert grid["x"].to_pylist() == texts
    assert grid.lines[:6].tolist() == [2, 5, 12, 13, 14, 17]


@pytest.mark.parametrize("cell", ['"a"b', '"a" b"', '"a"b"c"'])
def test_a_bad_quote_is_refused_wherever_it_is(cell, write):
    with pytest.raises(ValueError, match="line 302: a quote"):
        read_grid(write("t.csv", "x,y", *["a,b"] * 300, f"{cell},b", "a,b"), ReadOptions())


@given(st.text('a,"\n', max_size=12))
def test_quotes_are_judged_as_the_csv_module_does(text):
    def rows_of(part):
        try:
            return list(csv.reader(io.StringIO(part), strict=True))
        except csv.Error:
            return None

    assert quotes.is_well_quoted(memoryview(text.encode()), ",") == (rows_of(text) is not None)
    if rows_of(text) is not None or rows_of(text + '"') is not None:
        ends = [end for end in range(len(text) + 1) if text[end - 1 : end] == "\n" and rows_of(text[:end])]
        assert quotes.end_of_whole_rows(text.encode(), ",") == max(ends, default=0)


@SHORT_AND_LONG
@pytest.mark.parametrize("separator", [",", "\t"])
def test_each_row_gets_a_prediction_but_a_blank_line_doesn_t(rows, separator, cli, write):
    cli("fit", write("t.csv", "a,b,y", *["1,1,low", "2,2,high", ",3,none"] * 5), "--target", "y", "-o", "m")
    lines = ["a,b", ",", *["1,1"] * rows, "", ",", "2,2", ",", ""]
    write("new.csv", *(line.replace(",", separator) for line in lines))
    found = cli("predict", "m", "new.csv").table.prediction.tolist()
    assert found == [found[0], *["low"] * rows, found[0], "high", found[0]]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("x,y\na|b|c,p\nd|e|f,q", "a|b|c"),
        ("x\ty\na,b;c\tp\nd,e;f\tq", "a,b;c"),
        ("x;y\n1,5;2,5\n3,5;4,5", "1,5"),
        ("x,y\na;b;c,p\nd;e;f,q", "a;b;c"),
        ("x\na|b\nc|d", "a|b"),
        ("x\n1,5\n2,5", "1,5"),
        ("Prices, in euros\nx|y\n1|2\n3|4", "1"),
    ],
)
@pytest.mark.parametrize("expected", [["x"], ["x", "y"]])
def test_the_separator(text, first, expected):
    assert read_delimited("t", text.encode(), ReadOptions(expected))["x"][0].as_py() == first


ANSWERS = [
    f"{row},{'Yes' if row % 2 else 'No'},{'Go' * (row % 3 > 0)},{'ab'[row % 5 > 1]}" for row in range(30)
]


@pytest.mark.parametrize(
    "second",
    [
        ",Response,Go,Response",
        "Your id,Do you cycle?,Which?,Why?",
        "id,x,z,Response",
        ",Response,2023,Response",
    ],
)
def test_a_second_header_row(second, cli, write, cells):
    write("t.csv", "id,x,z,y", second, *ANSWERS)
    assert re.search("line 2: .*--header-rows 2", cli("fit", "t.csv", "--target", "y", ok=False).err)
    assert cells("t.csv", header_rows=2) == cells(write("clean.csv", "id,x,z,y", *ANSWERS))


def test_a_third_header_row(cli, write):
    write("t.csv", "id,x,z,y", "Your id,Do you cycle?,Which?,Why?", "{a},{b},{c},{d}", *ANSWERS)
    for options in [], ["--header-rows", 2]:
        assert "--header-rows 3" in cli("fit", "t.csv", "--target", "y", *options, ok=False).err


@pytest.mark.parametrize("first", ["99,Maybe,Rust,c", ",Maybe,Rust,c", ",,,Other"])
def test_a_first_row_of_rare_values_is_data(first, write, cells):
    assert len(cells(write("t.csv", "id,x,z,y", first, *ANSWERS))["y"]) == 31


def test_lower_header_rows_name_what_the_first_leaves_open(write):
    write("t.csv", "id,Sports,,,y", ",Cycle,Swim,Run,Response", "1,a,b,c,d")
    assert read_grid("t.csv", ReadOptions(["y"], header_rows=2)).names == ["id", "Sports", "Swim", "Run", "y"]


@SHORT_AND_LONG
def test_a_file_without_a_header(rows, cli, write, cells, monkeypatch):
    write("t.data", *["red;keep", "blue;toss"] * rows)
    assert "--names" in cli("fit", "t.data", "--target", "y", ok=False).err
    assert cells("t.data", names=["x", "y"]) == {"x": ["red", "blue"] * rows, "y": ["keep", "toss"] * rows}
    assert "but --names has 3" in cli("fit", "t.data", "--target", "y", "--names", "a,b,y", ok=False).err
    cli("fit", "t.data", "--target", "y", "--names", "x, y", "-o", "m")
    monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 40 * rows // 10)
    assert (
        cli("predict", "m", "t.data", "--names", "x,y").table.prediction.tolist() == ["keep", "toss"] * rows
    )
