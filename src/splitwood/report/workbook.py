"""The segments table as an Excel workbook."""

import io
import os
from typing import Any, NamedTuple

from splitwood.evaluation.gains import find_visits, tabulate
from splitwood.explain.naming import Names, with_names
from splitwood.explain.rules import endings
from splitwood.io.output_paths import check_workbook_output
from splitwood.model.selecting import model_of, require_leaves
from splitwood.output import atomic_file
from splitwood.report.privacy import MIN_ROWS
from splitwood.report.segment_columns import decimals_of, segment_columns
from splitwood.report.segment_rules import rule_text
from splitwood.report.segments import SegmentTable, public_table, whole_table
from splitwood.report.subject import make_subject, show_tree, title_text, values_and_truth

# Excel's own limits.
_LONGEST_TEXT = 32_000
_MOST_ROWS = 1_048_575
_WIDEST_COLUMN = 70
_OF_THE_TABLE_ALONE = {"cumulative_share", "cumulative_gain", "psi"}


class _Column(NamedTuple):
    title: str
    values: list[Any]
    form: str | None = None  # a number format; None for text


def export_segments(
    model: Any,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    exposure: Any = None,
    min_rows: int | None = MIN_ROWS,
    feature_names: Names = None,
    class_names: Names = None,
    title: str | None = None,
) -> None:
    """Write the report's segments table as an Excel workbook.

    Parameters
    ----------
    model : fitted estimator or Model
        A single tree.
    path : str or path
        The file to write, whose name ends in .xlsx. It appears whole or not at all.
    X : table of shape (n_rows, n_features), default=None
        New rows, to compare with those of training.
    y : array-like of shape (n_rows,), default=None
        Their true values.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights.
    exposure : array-like, float or str, default=None
        For a model that was fitted with one: each row's exposure, or the name of its column in `X`. None
        takes the column that the model names. `y` holds the totals.
    min_rows : int or None, default=5
        The fewest rows that a figure may rest on. None withholds nothing, not even names and ids.
    feature_names : list or dict, default=None
        The names to show for the columns: one for each, or a dict from some of their own names.
    class_names : list or dict, default=None
        The same for the classes.
    title : str, default=None
        The workbook's title. None names the target.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import splitwood as sw
    >>> model = sw.fit("examples/penguins.csv", "species", max_depth=2).model
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sw.export_segments(model, path := pathlib.Path(folder, "segments.xlsx"))
    ...     len(sw.read_table(path, sheet="Segments"))
    4
    """
    fitted = model_of(model)
    require_leaves(fitted)
    check_workbook_output(os.fsdecode(path), option="path")
    values, truth = values_and_truth(fitted, X, y, sample_weight, exposure)
    if min_rows is None:
        named = with_names(fitted, feature_names, class_names)
        found = tabulate(named, dict(endings(named)), truth and find_visits(fitted, X, truth))
        table = whole_table(named, found, truth)
    else:
        subject = make_subject(fitted, X, truth, min_rows, feature_names, class_names, values)
        table = public_table(subject, show_tree(subject, None))
    write_workbook(table, title, path)


def write_workbook(table: SegmentTable, title: str | None, path: str | os.PathLike[str]) -> None:
    import xlsxwriter

    if len(table.segments) > _MOST_ROWS:
        raise ValueError(f"A sheet holds {_MOST_ROWS:,} rows, and the tree has more leaves. Prune it.")
    title = title_text(table.model, title)
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"title": title})
        columns = _columns(table)
        _add_sheet(book, "Segments", columns).autofilter(0, 0, len(table.segments), len(columns) - 1)
        _add_sheet(book, "Notes", [_Column(title, table.notes())])
    with atomic_file(path) as stream:
        stream.write(content.getvalue())


def _columns(table: SegmentTable) -> list[_Column]:
    segments = table.segments
    rules = [rule_text(table.rules[one.leaf]) for one in segments]
    columns = [
        _Column("Leaf", [one.leaf for one in segments], "0"),
        _Column("Rule", [rule[:_LONGEST_TEXT] for rule in rules]),
    ]
    if table.model.is_classifier or len(table.model.targets) > 1:
        columns.append(_Column("Predicts", table.prediction_texts(segments)))
    else:
        answers = [one.prediction for one in segments]
        columns.append(_Column("Predicts", answers, _number_format(decimals_of(answers))))
    for where, figures in segment_columns(table, segments).items():
        for name, (title, values, decimals, are_shares) in figures.items():
            heading = title if name in _OF_THE_TABLE_ALONE else f"{title} {where}"
            columns.append(_Column(heading, values, _number_format(decimals, are_shares)))
    for start in range(_LONGEST_TEXT, max(map(len, rules), default=0), _LONGEST_TEXT):
        columns.append(_Column("Rule, continued", [rule[start : start + _LONGEST_TEXT] for rule in rules]))
    return columns


def _number_format(decimals: int | None, is_share: bool = False) -> str:
    if decimals is None:
        return "General"
    fraction = f".{'0' * decimals}" * (decimals > 0)
    return f"0{fraction}%" if is_share else f"#,##0{fraction}"


def _add_sheet(book: Any, name: str, columns: list[_Column]) -> Any:
    sheet = book.add_worksheet(name)
    heading = {"bold": True, "text_wrap": True, "valign": "top", "bg_color": "#E6E9EE", "bottom": 1}
    for place, (title, values, form) in enumerate(columns):
        look = {"text_wrap": True} if form is None else {"num_format": form}
        style = book.add_format(look | {"valign": "top"})
        lengths = (len(one if form is None else f"{one:,.2f}") for one in values if one is not None)
        sheet.set_column(place, place, min(max([12, *lengths]) + 2, _WIDEST_COLUMN))
        sheet.write_string(0, place, _as_text(title), book.add_format(heading))
        for row, value in enumerate(values, 1):
            if value is not None:
                write = sheet.write_string if form is None else sheet.write_number
                write(row, place, _as_text(value) if form is None else value, style)
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    return sheet


def _as_text(text: str) -> str:
    """Return text that XlsxWriter will escape. It takes any between <r> and </r> for its own markup."""
    return f"{text} " if text.endswith("</r>") else text
