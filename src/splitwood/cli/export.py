"""`splitwood export`."""

import sys
from pathlib import Path

from splitwood.cli.options import Format
from splitwood.cli.paths import check_output
from splitwood.model.file import load
from splitwood.model.fitted import Model, tree_of
from splitwood.output import atomic_file

_ENDINGS = {f".{form}": form for form in Format} | {".gv": Format.dot}
_BINARY = (Format.png, Format.pdf)


def run(
    model_path: str, form: Format | None, output: str | None, tree: int | None, leaves: int | None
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
    content = _picture(tree_of(load(model_path), tree, "--tree 0"), form, leaves)
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    with atomic_file(output) as stream:
        stream.write(content)


def _picture(model: Model, form: Format, leaves: int | None) -> bytes:
    from splitwood.draw import cards, dot, pyplot, svg

    leaves = leaves or cards.MOST_LEAVES
    if form in _BINARY:
        return pyplot.render(model, form.value, leaves)
    return (svg.export_svg if form == Format.svg else dot.export_dot)(model, max_leaves=leaves).encode()
