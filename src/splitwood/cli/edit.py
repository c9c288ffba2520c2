"""`splitwood edit`."""

import sys
from typing import Any

from splitwood.cli.terminal import tell
from splitwood.editing.browser import require_flask
from splitwood.editing.editor import TreeEditor
from splitwood.editing.saving import script_path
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
    # The script reads the starting tree again, so that file has to stay as it is.
    inputs = [path, *filter(None, [start, options["test"]])]
    check_output(output, *inputs)
    check_output(str(script_path(output, script)), *inputs, option="script")
    editor = TreeEditor.from_table(path, target, start, notify=tell, **options)
    editor.serve(output, script, port=port, open_browser=opens_browser and sys.stdout.isatty())
