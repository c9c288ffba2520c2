"""`splitwood report`."""

from pathlib import Path
from typing import Any

from splitwood import progress
from splitwood.cli.terminal import tell
from splitwood.evaluation.labelled import read_labelled
from splitwood.io.output_paths import check_output, check_workbook_output
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource
from splitwood.model.file import load
from splitwood.model.selecting import require_leaves
from splitwood.output import atomic_file
from splitwood.report.page import make_page
from splitwood.report.subject import make_subject
from splitwood.report.workbook import write_workbook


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
) -> None:
    inputs = [model_path, *filter(None, [path])]
    check_output(output, *inputs)
    model, rows, truth = load(model_path), None, None
    if segments is not None:
        require_leaves(model)
        check_workbook_output(segments, *inputs, option="segments")
        if Path(segments).resolve() == Path(output).resolve():
            raise ValueError(f"The page and the workbook can't both be {output}.")
    with progress.stage("Reporting"):
        if path is not None:
            data = read_labelled(model, TableSource(path), reading, target, weight, frequency, whole=None)
            model, rows, truth = data.model, data.table, data.truth
        subject = make_subject(model, rows, truth, min_rows, naming["feature_names"], naming["class_names"])
        page, table = make_page(subject, tree, naming["title"])
    with atomic_file(output) as stream:
        stream.write(page.encode())
        if segments is not None and table is not None:  # inside, so that if it fails there is no page either
            write_workbook(table, naming["title"], segments)
    tell(
        f"Wrote {' and '.join(filter(None, [output, segments]))}."
        + " Name a table after the model, and it gets that table's scores and curves too." * (path is None)
    )
