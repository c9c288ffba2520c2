"""`splitwood evaluate`."""

import json
from dataclasses import asdict
from typing import Any

import pyarrow as pa

from splitwood import progress
from splitwood.cli.leaves import segment_lines
from splitwood.cli.scores import score_lines, title_lines
from splitwood.cli.tables import write_tables
from splitwood.evaluation.decisions import DecisionOptions
from splitwood.evaluation.gains import Segment, segments
from splitwood.evaluation.labelled import predict_labelled, read_labelled
from splitwood.evaluation.scores import score
from splitwood.io.output_paths import check_output, check_table_output, is_workbook_name
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource
from splitwood.model.file import load
from splitwood.model.selecting import require_leaves

_CATEGORIES_PRINTED = 6


def run(
    model_path: str,
    path: str,
    reading: ReadOptions,
    name: str | None,
    weight: str | None,
    frequency: str | None,
    decision_options: DecisionOptions,
    leaves: bool,
    output: str | None,
    as_json: bool,
    exposure: str | None,
    offset: str | None,
    coverage: float | None,
) -> None:
    if output is not None and not leaves:
        raise ValueError("-o writes the table of leaves, so it needs --leaves. For the scores, use --json.")
    (check_output if is_workbook_name(output) else check_table_output)(output, model_path, path)
    model = decision_options.applied_to(load(model_path))
    if leaves:
        require_leaves(model)
    with progress.stage("Evaluating"):
        found: list[Segment] = []
        named: dict[str, Any] = {"exposure": exposure, "offset": offset, "coverage": coverage}
        if leaves:
            data = read_labelled(model, TableSource(path), reading, name, weight, frequency, **named)
            name = data.name
            values = data.predict()
            truth = data.truth
            is_whole = as_json or output is not None
            found = segments(data.model, data.table, truth, None if is_whole else _CATEGORIES_PRINTED)
        else:
            name, values, truth, _ = predict_labelled(
                model, TableSource(path), reading, name, weight, frequency, **named
            )
        scores = score(values, truth, model.decision)
    records = [*map(asdict, found)]
    if output is not None and is_workbook_name(output):
        from splitwood.report.segments import whole_table
        from splitwood.report.workbook import write_workbook

        write_workbook(whole_table(model, found, truth), None, output)
    elif output is not None:
        write_tables(iter([pa.Table.from_pylist(records)]), output)
    if output == "-":
        return
    if as_json:
        table = {"psi": sum(segment.psi for segment in found), "leaves": records} if leaves else {}
        print(json.dumps({"target": name} | scores | table, indent=2))
        return
    lines = [*title_lines(scores), *score_lines(scores)]
    print("\n".join([*lines, *(["", *segment_lines(model, found)] if leaves else [])]))
