"""`splitwood report`."""

from pathlib import Path
from typing import Any

from splitwood import progress
from splitwood.arrays import Floats
from splitwood.cli.terminal import tell
from splitwood.evaluation.labelled import read_labelled
from splitwood.evaluation.truth import TrueLabels
from splitwood.io.grid import Grid
from splitwood.io.model_tables import FeatureReader, reading_for
from splitwood.io.output_paths import check_output, check_workbook_output
from splitwood.io.read_options import ReadOptions
from splitwood.io.role_columns import role_columns
from splitwood.io.sources import TableSource
from splitwood.model.file import load
from splitwood.model.fitted import Model
from splitwood.model.selecting import require_leaves
from splitwood.output import atomic_file
from splitwood.report.page import make_page
from splitwood.report.subject import make_subject
from splitwood.report.workbook import write_workbook
from splitwood.wording import quoted

_OTHER_FORMATS = {
    "pdf",
    "png",
    "jpg",
    "jpeg",
    "svg",
    "doc",
    "docx",
    "pptx",
    "xls",
    "xlsx",
    "csv",
    "json",
    "md",
}


def run(
    model_path: str,
    path: str | None,
    reading: ReadOptions,
    target: str | None,
    weight: str | None,
    frequency: str | None,
    tree: int | None,
    min_rows: int,
    naming: dict[str, Any],
    segments: str | None,
    output: str,
    exposure: str | None,
    offset: str | None,
) -> None:
    inputs = [model_path, *filter(None, [path])]
    check_output(output, *inputs)
    _check_page_name(output)
    if path is None and (exposure or offset):
        raise ValueError(
            f"--{'exposure' if exposure else 'offset'} names a column, so name a table after the model."
        )
    model = load(model_path)
    rows = None
    truth = offsets = None
    if segments is not None:
        require_leaves(model)
        check_workbook_output(segments, *inputs, option="segments")
    with progress.stage("Reporting"):
        if path is not None:
            model, rows, truth, offsets = _read(
                model, path, reading, target, weight, frequency, exposure, offset
            )
        names = naming["feature_names"], naming["class_names"]
        subject = make_subject(model, rows, truth, min_rows, *names, offset=offsets)
        page, table = make_page(subject, tree, naming["title"])
    with atomic_file(output) as stream:
        stream.write(page.encode())
        if segments is not None and table is not None:  # inside, so that if it fails there is no page either
            write_workbook(table, naming["title"], segments)
    hint = ""
    if path is None:
        hint = " Name a table after the model, and it gets that table's scores and curves too."
    elif truth is None:
        hint = f" The table has no column {quoted(model.targets[0].name)}, so it has no scores of its own."
    tell(f"Wrote {' and '.join(filter(None, [output, segments]))}.{hint}")


def _check_page_name(output: str) -> None:
    if Path(output).suffix.lower().lstrip(".") in _OTHER_FORMATS:
        raise ValueError(
            f"The report is HTML, so {output} would be misnamed. End its name in .html. For a PDF, open that "
            "in a browser and print it; for a workbook, add --segments OUT.xlsx."
        )


def _read(
    model: Model,
    path: str,
    reading: ReadOptions,
    target: str | None,
    weight: str | None,
    frequency: str | None,
    exposure: str | None,
    offset: str | None,
) -> tuple[Model, Any, TrueLabels | None, Floats | None]:
    """Read the table and its offsets. It needn't have the true values, unless an option is about them."""
    name = target or model.targets[0].name
    source = _AlreadyRead(path, reading_for(model, reading, *filter(None, [name])))
    if name and not (target or weight or frequency or exposure or source.grid.find(name)):
        roles = role_columns(model.targets[0], None, offset, has_totals=False)
        _, offsets = roles.read(source.grid, reading)
        return *FeatureReader(model).read(source.grid, reading, roles.names), None, offsets
    data = read_labelled(
        model, source, reading, target, weight, frequency, whole=None, exposure=exposure, offset=offset
    )
    return data.model, data.table, data.truth, data.truth.offset


class _AlreadyRead(TableSource):
    """A table that is read only once, as a pipe must be."""

    def __init__(self, path: str, reading: ReadOptions) -> None:
        super().__init__(path)
        self.grid = super().read(reading)

    def read(self, reading: ReadOptions) -> Grid:
        return self.grid
