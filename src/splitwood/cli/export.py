"""`splitwood export`."""

import sys
from pathlib import Path
from typing import Any

from splitwood.cli.options import Format
from splitwood.cli.terminal import tell
from splitwood.explain.naming import with_names
from splitwood.io.output_paths import check_output
from splitwood.model.file import load
from splitwood.model.fitted import Model
from splitwood.model.selecting import tree_of
from splitwood.output import atomic_file
from splitwood.wording import listed, printable, quoted

_ENDINGS = {f".{form}": form for form in Format} | {".gv": Format.dot, ".py": Format.python}
_BINARY = (Format.png, Format.pdf, Format.onnx)
_PROGRAMS = (Format.sql, Format.python, Format.onnx)


def run(
    model_path: str,
    form: Format | None,
    output: str | None,
    tree: int | None,
    leaves: int | None,
    table: list[str],
    dialect: str | None,
    prefix: str | None,
    naming: dict[str, Any],
    interval: float | None = None,
    exposure: str | None = None,
    offset: str | None = None,
) -> None:
    output = None if output == "-" else output
    check_output(output, model_path)
    by_name = _ENDINGS.get(Path(output or "").suffix.lower())
    if (form := form or by_name) is None:
        raise ValueError(f"Say what to export with --to: {', '.join(Format)}.")
    if by_name not in (None, form):
        raise ValueError(f"--to {form} would be misnamed as {output}.")
    if output is None and form in _BINARY and sys.stdout.isatty():
        raise ValueError(f"{form.upper()} isn't text. Name a file for it with -o.")
    if form != Format.sql and (table or dialect or prefix):
        raise ValueError("--table, --schema, --dialect and --prefix are for SQL.")
    wanted = {"offset": offset, "exposure": exposure, "interval": interval}
    if form not in _PROGRAMS and (given := [name for name, value in wanted.items() if value is not None]):
        raise ValueError(f"--{given[0]} is for SQL, Python and ONNX.")
    if form in _PROGRAMS and (leaves or tree is not None):
        raise ValueError("--tree and --leaves are for pictures. The other exports hold the whole model.")
    if form in _PROGRAMS and any(value is not None for value in naming.values()):
        raise ValueError(
            "--title, --feature-name and --class-name are for pictures. Code needs the table's own names."
        )
    model = with_names(load(model_path), naming["feature_names"], naming["class_names"])
    if form in _PROGRAMS:
        content = _program(model, form, table, dialect, prefix, wanted)
        _tell_of_columns(model, form, wanted)
    else:
        content = _picture(model, tree, form, leaves, naming["title"])
    if output is None:
        if sys.stdout.isatty():
            content = "\n".join(map(printable, content.decode().split("\n"))).encode()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    with atomic_file(output) as stream:
        stream.write(content)


def _program(
    model: Model,
    form: Format,
    table: list[str],
    dialect: str | None,
    prefix: str | None,
    wanted: dict[str, Any],
) -> bytes:
    from splitwood.export import onnx, python, sql

    if form == Format.onnx:
        return onnx.export_onnx(model, **wanted).SerializeToString()
    if form == Format.python:
        return python.export_python(model, **wanted).encode()
    query = sql.export_sql(model, table or "data", dialect or "duckdb", prefix=prefix or "", **wanted)
    if not (table and dialect):
        tell(
            f"The query is for {dialect or 'duckdb'}, and reads {'.'.join(table) or 'data'}. "
            f"--dialect and --table change that."
        )
    return query.encode()


def _tell_of_columns(model: Model, form: Format, wanted: dict[str, Any]) -> None:
    """Say what the export expects of the table, and what it gives, where a user might assume otherwise."""
    has_intervals = wanted["interval"] is not None or form == Format.python
    parts = [model, *(one.spread for one in model.intervals if one.spread and has_intervals)]
    used = (part.schema.columns[feature] for part in parts for feature in part.used_features)
    if names := list(dict.fromkeys(quoted(one.name) for one in used if one.text_format.unit == "%")):
        tell(f"Give {listed(names)} in percent, as training had: 55 for 55%.")
    if (exposure := model.targets[0].exposure) and wanted["exposure"] is None:
        tell(f"It predicts a rate. For totals, give --exposure a column such as {quoted(exposure.name)}.")


def _picture(model: Model, tree: int | None, form: Format, leaves: int | None, title: str | None) -> bytes:
    from splitwood.draw import cards, dot, pyplot, scene, svg
    from splitwood.draw.terms import terms_scene
    from splitwood.explain.terms import terms

    if model.term_details and tree is None and form != Format.dot:
        if leaves:
            raise ValueError("--leaves is for a tree, and this picture is of an additive model's terms.")
        drawn = terms_scene(terms(model), title)
    else:
        model, leaves = tree_of(model, tree, "--tree 0"), leaves or cards.MOST_LEAVES
        if form == Format.dot:
            return dot.export_dot(model, max_leaves=leaves, title=title).encode()
        drawn = scene.make_scene(model, None, leaves, "auto", False, title)
    return pyplot.render(drawn, form.value, tell) if form in _BINARY else svg.as_svg(drawn).encode()
