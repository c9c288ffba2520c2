"""`splitwood scorecard`."""

from pathlib import Path
from typing import Any

import numpy as np

from splitwood.cli.terminal import tell
from splitwood.evaluation.labelled import read_labelled
from splitwood.io.output_paths import check_output
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource
from splitwood.model.file import load, save
from splitwood.model.selecting import additive_model_of
from splitwood.scorecards.card import scorecard

_TABLE_ENDINGS = (".csv", ".xlsx", ".parquet")


def run(
    model_path: str,
    path: str | None,
    reading: ReadOptions,
    target: str | None,
    weight: str | None,
    output: str | None,
    table: str | None,
    settings: dict[str, Any],
) -> None:
    inputs = [model_path, *filter(None, [path])]
    check_output(output, *inputs)
    check_output(table, *inputs, option="table")
    if output and output.lower().endswith(_TABLE_ENDINGS):
        raise ValueError(f"-o saves a model, so {output} would be misnamed. For the table, use --table.")
    if output and table and Path(output).resolve() == Path(table).resolve():
        raise ValueError("-o and --table name the same file.")
    if path is None and (target or weight):
        raise ValueError("--target and --weight name columns, so name a table after the model.")
    model, rows = additive_model_of(load(model_path)), []
    if path is not None:
        data = read_labelled(model, TableSource(path), reading, target, weight, whole=None)
        truth = data.truth
        y = np.array(truth.labels, dtype=object)[truth.values] if truth.labels else truth.values
        model, rows = data.model, [data.table, y, truth.weights]
    card = scorecard(model, *rows, **settings)
    if table is not None:
        card.write(table)
    if output is not None:
        save(card, output)
    print(card)
    written = " and ".join(filter(None, [output, table]))
    tell(f"Wrote {written}." if written else "To keep it, add -o MODEL, or --table OUT.xlsx for its table.")
