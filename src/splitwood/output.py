"""Writes files so that they appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file beside `path`, which replaces it only if the block ends without an error."""
    given = Path(path)
    if given.exists() and not given.is_file():  # a pipe or a device must not be replaced
        with given.open("wb") as stream:
            yield stream
        return
    final = given.resolve()
    draft = final.with_name(f".splitwood-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if final.exists():
                shutil.copymode(final, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(final)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None  # not the draft's name
    finally:
        if draft.exists():
            draft.unlink()
