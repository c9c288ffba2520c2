"""Writes an edited model together with its script."""

import os
from pathlib import Path

from splitwood.model.file import save
from splitwood.model.fitted import Model
from splitwood.output import atomic_file

AnyPath = str | os.PathLike[str]


def script_path(model_path: AnyPath, script: AnyPath | None) -> Path:
    """Return where the script goes: by default beside the model, under a name like it."""
    path = Path(model_path)
    found = path.with_name(f"{path.stem}_edits.py") if script is None else Path(script)
    if found.resolve() == path.resolve():
        raise ValueError(f"The model and the script can't both be written to {path}.")
    return found


def save_with_script(model: Model, text: str, model_path: AnyPath, script: AnyPath | None) -> None:
    """Write both files. The script takes its place only once the model has, so a failure leaves both old."""
    with atomic_file(script_path(model_path, script)) as stream:
        stream.write(text.encode())
        stream.flush()
        try:
            save(model, model_path)
        except OSError as error:  # which would otherwise be reported under the script's name
            raise ValueError(f"{error.filename or model_path}: {error.strerror}.") from error
