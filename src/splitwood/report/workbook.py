"""The segments table as an Excel workbook."""

import os
from typing import Any

from splitwood.evaluation.gains import find_visits, tabulate
from splitwood.explain.naming import Names, with_names
from splitwood.explain.rules import endings
from splitwood.io.output_paths import check_workbook_output
from splitwood.io.sheets import MOST_ROWS, Sheet, SheetColumn, write_sheets
from splitwood.model.selecting import model_of, require_leaves
from splitwood.report.privacy import MIN_ROWS
from splitwood.report.segment_columns import decimals_of, segment_columns
from splitwood.report.segment_rules import rule_text
from splitwood.report.segments import SegmentTable, public_table, whole_table
from splitwood.report.subject import make_subject, show_tree, title_text, values_and_truth

_OF_THE_TABLE_ALONE = {"cumulative_share", "cumulative_gain", "psi"}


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
    if len(table.segments) > MOST_ROWS:
        raise ValueError(f"A sheet holds {MOST_ROWS:,} rows, and the tree has more leaves. Prune it.")
    title = title_text(table.model, title)
    sheets = [
        Sheet("Segments", _columns(table), has_filter=True),
        Sheet("Notes", [SheetColumn(title, table.notes())]),
    ]
    write_sheets(sheets, title, path)


def _columns(table: SegmentTable) -> list[SheetColumn]:
    segments = table.segments
    columns = [
        SheetColumn("Leaf", [one.leaf for one in segments], "0"),
        SheetColumn("Rule", [rule_text(table.rules[one.leaf]) for one in segments]),
    ]
    if table.model.is_classifier or len(table.model.targets) > 1:
        columns.append(SheetColumn("Predicts", table.prediction_texts(segments)))
    else:
        answers = [one.prediction for one in segments]
        columns.append(SheetColumn("Predicts", answers, _number_format(decimals_of(answers))))
    for where, figures in segment_columns(table, segments).items():
        for name, (title, values, decimals, are_shares) in figures.items():
            heading = title if name in _OF_THE_TABLE_ALONE else f"{title} {where}"
            columns.append(SheetColumn(heading, values, _number_format(decimals, are_shares)))
    return columns


def _number_format(decimals: int | None, is_share: bool = False) -> str:
    if decimals is None:
        return "General"
    fraction = f".{'0' * decimals}" * (decimals > 0)
    return f"0{fraction}%" if is_share else f"#,##0{fraction}"
