"""`splitwood report`."""

from typing import Any

from splitwood import progress
from splitwood.cli.terminal import tell
from splitwood.evaluation.labelled import read_labelled
from splitwood.io.output_paths import check_output
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource
from splitwood.model.file import load
from splitwood.output import atomic_file
from splitwood.report.page import make_page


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
    check_output(output, model_path, *filter(None, [path]))
    model = load(model_path)
    with progress.stage("Reporting"):
        if path is None:
            page = make_page(model, None, None, tree, min_rows)
        else:
            data = read_labelled(model, TableSource(path), reading, target, weight, frequency, whole=None)
            page = make_page(data.model, data.table, data.truth, tree, min_rows)
    with atomic_file(output) as stream:
        stream.write(page.encode())
    tell(
        f"Wrote {output}."
        + " Name a table after the model, and it gets scores and curves too." * (path is None)
    )
