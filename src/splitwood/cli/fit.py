"""`splitwood fit`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from splitwood.cli.chunked import ChunkedTable
from splitwood.cli.dataset import Census, Dataset, load_dataset, remember_file
from splitwood.cli.decisions import Deciding
from splitwood.cli.forward import date_leaned_on, score_forward
from splitwood.cli.held_out import fit_and_score, fixed_settings
from splitwood.cli.labelled import with_test_file
from splitwood.cli.paths import check_output
from splitwood.cli.roles import Roles
from splitwood.cli.scores import forward_lines, score_lines, title_lines
from splitwood.cli.settings import make_estimator, parse_settings
from splitwood.cli.show import importances, model_lines
from splitwood.cli.streaming import settings_for_chunks, with_added
from splitwood.cli.terminal import progress_bar, remark
from splitwood.cli.workers import Workers, cluster_of
from splitwood.evaluation.scores import Scores
from splitwood.explain.layout import left, side_by_side
from splitwood.explain.text import export_text
from splitwood.io.paths import STANDARD_INPUT, find_files
from splitwood.io.read_options import ReadOptions
from splitwood.model.file import save
from splitwood.model.fitted import Model
from splitwood.wording import counted, listed, printable, quoted

_LEAVES_SHOWN = 20
_MOST_COLUMNS_ONE_BY_ONE = 40


def run(
    path: str,
    reading: ReadOptions,
    roles: Roles,
    test: str | None,
    deciding: Deciding,
    method: str,
    settings: Sequence[str],
    output: str | None,
    as_json: bool,
    workers: Workers,
) -> None:
    values = parse_settings(settings, method)
    check_output(output, path, *filter(None, [test]))
    if (added := settings_for_chunks(path, method, values, roles, workers)) is not None:
        for name in find_files(test) if test and test != STANDARD_INPUT else ():
            Path(name).stat()  # so that a slip in its name doesn't cost a long fit
        with cluster_of(workers) as cluster:
            with progress_bar("Reading"):
                table = ChunkedTable(path, reading, roles, cluster)
            data = table.data
            values_added = with_added(values, added, method, table.rows)
            estimator = make_estimator(method, data.task, values_added, fixed_settings(data, deciding))
            with progress_bar("Growing"):
                model, data, scores = table.fit_and_score(estimator, deciding, test)
            forward = None if test else table.score_forward(estimator, model)
    else:
        with progress_bar("Reading"):
            data = with_test_file(load_dataset(path, reading, roles), test, reading)
        estimator = make_estimator(method, data.task, values, fixed_settings(data, deciding))
        with progress_bar("Growing"):
            model, scores = fit_and_score(estimator, data, values, deciding)
        model = remember_file(model, data)
        forward = score_forward(estimator, data, date_leaned_on(model), model.decision)
    if output is not None:
        save(model, output)
    print(
        json.dumps(_summary(model, data, scores) | {"forward_scores": forward}, indent=2)
        if as_json
        else "\n".join([*_report(model, data, scores), *forward_lines(forward)])
    )
    if data.weight is not None and not data.are_counts:
        remark(
            f"{quoted(data.weight)} is taken for sampling weights, worth {model.effective_rows:,.0f} rows. "
            "If it counts cases, use --frequency."
        )
    if method == "cart" and model.get_n_leaves() == 1 and model.tree_.impurity[0] > 0 and not values:
        remark(
            "No split did better than guessing on held-out rows. --set prune=None grows the tree regardless."
        )
    rows = data.rows if data.census else len(data.sample.counted_rows)
    rows = rows if model.is_ensemble else int(model.tree_.n_node_samples[0])
    trained_on = f"trained on {'all' if rows == data.rows else f'{rows:,} of the'} {data.size}"
    remark(f"Saved the model, {trained_on}, to {output}." if output else "To keep the model, add -o MODEL.")


def _describe_columns(model: Model, data: Dataset) -> list[dict[str, Any]]:
    kinds = {column.name: column for column in model.schema.columns}
    census = data.census or Census.of(
        pa.table({name: typed.cells for name, typed in data.features.items()}),
        [name for name, column in kinds.items() if column.has_categories],
    )
    described: list[dict[str, Any]] = []
    for name in data.order:
        if name in data.unused:
            described.append({"name": name, "kind": "unused", "reason": data.unused[name]})
            continue
        kind = "category" if kinds[name].unseen_category else kinds[name].kind  # boosting ranks some
        categories = {"levels": len(census.categories[name])} if name in census.categories else {}
        described.append({"name": name, "kind": kind, "gaps": census.missing[name]} | categories)
    return described


def _summary(model: Model, data: Dataset, scores: Scores | None) -> dict[str, Any]:
    return {
        "model": model.method,
        "task": data.task,
        "target": data.target.name,
        "rows": data.rows,
        "group": data.group,
        "time": data.time,
        "columns": _describe_columns(model, data),
        "leaves": model.get_n_leaves(),
        "depth": model.get_depth(),
        "trees": len(model.trees),
        "tree": None if model.is_ensemble else export_text(model, max_leaves=_LEAVES_SHOWN),
        "importances": importances(model),
        "oob_importances": None if model.oob_importances is None else importances(model, out_of_bag=True),
        "scores": scores,
    }


def _report(model: Model, data: Dataset, scores: Scores | None) -> list[str]:
    classes = f" ({counted(len(model.classes_), 'class')})" if model.is_classifier else ""
    lines = [f"Task: {data.task} of {printable(data.target.name)}{classes}, {data.task_reason}", ""]
    lines += [
        f"Columns, over {data.size}",
        *_column_lines(_describe_columns(model, data)),
        "",
    ]
    lines += [*model_lines(model, _LEAVES_SHOWN, "`splitwood show` has more"), ""]
    if scores is None:
        return [*lines, "No scores: there are too few rows to hold any out."]
    return [*lines, *title_lines(scores), *score_lines(scores)]


def _column_lines(columns: list[dict[str, Any]]) -> list[str]:
    if len(columns) > _MOST_COLUMNS_ONE_BY_ONE:
        groups: dict[str, list[str]] = {}
        for column in columns:
            groups.setdefault(column.get("reason", column["kind"]), []).append(printable(column["name"]))
        return side_by_side(left(list(groups)), [listed(names, 12) for names in groups.values()])

    def details(column: dict[str, Any]) -> str:
        counts = [counted(column[f"{noun}s"], noun) for noun in ("level", "gap") if column.get(f"{noun}s")]
        return ", ".join([column.get("reason", column["kind"]), *counts])

    return side_by_side(left([printable(column["name"]) for column in columns]), [*map(details, columns)])
