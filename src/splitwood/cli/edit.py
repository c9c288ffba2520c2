"""`splitwood edit`."""

import sys
from pathlib import Path
from typing import Any

from splitwood.cli.terminal import tell
from splitwood.editing.browser import require_flask
from splitwood.editing.editor import TreeEditor
from splitwood.editing.saving import check_destinations, script_path
from splitwood.io.output_paths import check_output


def run(
    path: str,
    target: str,
    start: str | None,
    options: dict[str, Any],
    output: str,
    script: str | None,
    port: int,
    opens_browser: bool,
) -> None:
    require_flask()
    # The script reads the starting tree again, so that file is an input.
    inputs = [path, *filter(None, [start, options["test"]])]
    check_output(output, *inputs)
    check_output(str(script_path(output, script)), *inputs, option="script")
    _refuse_earlier_work(Path(output), script_path(output, script))
    editor = TreeEditor.from_table(path, target, start, notify=tell, **options)
    editor.serve(output, script, port=port, open_browser=opens_browser and sys.stdout.isatty())


def _refuse_earlier_work(model: Path, script: Path) -> None:
    """Refuse to save a new tree over edits that were made by hand, which no command could make again."""
    check_destinations(model, script, None)
    if script.exists():
        raise ValueError(
            f"{script} holds earlier edits. To go on with them, run: python {script} DATA {model} --edit. "
            "To start afresh, remove it, or give -o another name."
        )
