"""Writes an edited model together with its script, and never over a file of another kind."""

import os
from pathlib import Path

from splitwood.editing.script import FIRST_WORDS
from splitwood.io.output_paths import check_output
from splitwood.model.file import MAGIC, save
from splitwood.model.fitted import Model
from splitwood.output import atomic_file

AnyPath = str | os.PathLike[str]


def script_path(model_path: AnyPath, script: AnyPath | None) -> Path:
    """Return where the script goes: by default beside the model, under a name like it."""
    path = Path(model_path)
    return path.with_name(f"{path.stem}_edits.py") if script is None else Path(script)


def check_destinations(model_path: Path, script: Path | None, start: Path | None) -> None:
    """Refuse paths that can't be written, or that hold something else, such as the table or the start."""
    kinds = [
        (model_path, "output", "a model", MAGIC),
        (script, "script", "a script of edits", FIRST_WORDS.encode()),
    ]
    for path, option, kind, opening in kinds:
        if path is None:
            continue
        check_output(str(path), option=option)
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as stream:
                if stream.read(len(opening)) != opening:
                    raise ValueError(f"{path} isn't {kind}, and won't be overwritten. Give another name.")
    if script is not None and script.resolve() == model_path.resolve():
        raise ValueError(f"The model and the script can't both be written to {model_path}.")
    if model_path.resolve() == start:
        raise ValueError(
            f"{model_path} is the starting tree, which the script reads again. Give another name."
        )


def save_with_script(model: Model, model_path: Path, text: str, script: Path) -> None:
    """Write both files. The script takes its place only once the model has, so a failure leaves both old."""
    with atomic_file(script) as stream:
        stream.write(text.encode())
        stream.flush()
        try:
            save(model, model_path)
        except OSError as error:  # which would otherwise be reported under the script's name
            raise ValueError(f"{error.filename or model_path}: {error.strerror}.") from error
