"""`splitwood fit`."""

import json
from typing import Any

from splitwood.cli.scores import forward_lines, score_lines, title_lines
from splitwood.cli.show import model_lines
from splitwood.cli.terminal import as_flag, tell
from splitwood.evaluation.fitting import fit
from splitwood.evaluation.results import LEAVES_SHOWN, FitResult
from splitwood.explain.layout import left, side_by_side
from splitwood.model.file import save
from splitwood.notices import Notice
from splitwood.wording import counted, listed, printable

_MOST_COLUMNS_ONE_BY_ONE = 40
# These notices concern the result, so they follow it rather than scroll away above it.
_CLOSING_NOTICES = ("sampling_weights", "no_split", "size")


def run(
    path: str, target: str, method: str, options: dict[str, Any], output: str | None, as_json: bool
) -> None:
    def notify(notice: Notice) -> None:
        if notice.kind not in (*_CLOSING_NOTICES, "task"):  # the report gives the task
            tell(notice)

    result = fit(path, target, method, notify=notify, **options)
    if output is not None:
        save(result.model, output)
    print(json.dumps(result.to_dict(), indent=2) if as_json else "\n".join(_report(result)))
    for notice in result.notes:
        if notice.kind == "size" and not as_json:
            print(f"\n{notice.spelled(as_flag)}")
        elif notice.kind in _CLOSING_NOTICES:
            tell(notice)
    rows, table = result.trained_rows, result.data
    trained_on = f"trained on {'all' if rows == table.rows else f'{rows:,} of the'} {table.size}"
    tell(f"Saved the model, {trained_on}, to {output}." if output else "To keep the model, add -o MODEL.")


def _report(result: FitResult) -> list[str]:
    model, table, scores = result.model, result.data, result.scores
    classes = f" ({counted(len(model.classes_), 'class')})" if model.is_classifier else ""
    lines = [
        f"Task: {table.task} of {printable(table.target)}{classes}, {table.task_reason.spelled(as_flag)}",
        "",
    ]
    lines += [f"Columns, over {table.size}", *_column_lines(result.columns), ""]
    lines += [*model_lines(model, LEAVES_SHOWN, "`splitwood show` has more"), ""]
    if scores is None:
        lines += ["No scores: there are too few rows to hold any out."]
    else:
        lines += [*title_lines(scores), *score_lines(scores)]
    return [*lines, *forward_lines(result.forward_scores)]


def _column_lines(columns: list[dict[str, Any]]) -> list[str]:
    if len(columns) > _MOST_COLUMNS_ONE_BY_ONE:
        groups: dict[str, list[str]] = {}
        for column in columns:
            groups.setdefault(column.get("reason", column["kind"]), []).append(printable(column["name"]))
        return side_by_side(left(list(groups)), [listed(names, 12) for names in groups.values()])

    def details(column: dict[str, Any]) -> str:
        nouns = {"levels": "category", "gaps": "missing value"}
        counts = [counted(column[key], noun) for key, noun in nouns.items() if column.get(key)]
        return ", ".join([column.get("reason", column["kind"]), *counts])

    return side_by_side(left([printable(column["name"]) for column in columns]), [*map(details, columns)])
