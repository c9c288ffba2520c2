"""`splitwood predict`. It must not import scikit-learn, which would take longer than all the rest."""

import sys
from contextlib import ExitStack
from itertools import chain

from splitwood import progress
from splitwood.cli.tables import write_tables
from splitwood.evaluation.decisions import DecisionOptions
from splitwood.evaluation.predictions import Wanted, predict_tables
from splitwood.io.output_paths import check_table_output
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource
from splitwood.io.write_table import is_parquet_name
from splitwood.model.file import load


def run(
    model_path: str,
    path: str,
    reading: ReadOptions,
    decision_options: DecisionOptions,
    wanted: Wanted,
    output: str | None,
) -> None:
    check_table_output(output, model_path, path)
    model = decision_options.applied_to(load(model_path))
    tables = predict_tables(model, TableSource(path), reading, wanted, is_parquet_name(output))
    with ExitStack() as bar:
        bar.enter_context(progress.stage("Predicting"))
        first = next(tables)
        if output in (None, "-") and sys.stdout.isatty():
            bar.close()
        write_tables(chain([first], tables), output)
