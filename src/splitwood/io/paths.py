"""Finds the files of a table that is given as a folder or a pattern."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from splitwood.wording import printable

STANDARD_INPUT = "-"
_HIDDEN_IN_FOLDER = re.compile("_[^=]*")
_HIDDEN_FROM_PATTERN = re.compile(
    r"_(SUCCESS|temporary|tmp|staging|delta_log|(common_|spark_)?metadata|(committed|started)_\w+)"
)


def find_files(path: str) -> list[str]:
    """Return the file, a folder's files, or those that match a pattern. part-2 comes before part-10."""
    is_folder, is_pattern = Path(path).is_dir(), bool(re.search(r"[*?[]", path)) and not Path(path).exists()
    if path == STANDARD_INPUT or not (is_folder or is_pattern):
        return [path]
    pattern = str(Path(glob.escape(path), "**/*")) if is_folder else os.path.expanduser(path)  # noqa: PTH111
    matches, named = glob.glob(pattern, recursive=True), set(Path(pattern).parts) | set(Path(path).parts)  # noqa: PTH207
    found = [name for name in matches if _holds_rows(Path(name), named, is_folder)]
    if not found:
        raise ValueError(
            f"No file is in {printable(path)}." if is_folder else f"No file matches {printable(path)}."
        )
    for folder in {folder for name in found for folder in Path(name).parents}:
        if (folder / "_delta_log").is_dir():
            raise ValueError(
                f"{printable(str(folder))} is a Delta table, whose files may hold rows that were since "
                "changed or deleted. Write it as plain Parquet."
            )
    return sorted(found, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name))


def _holds_rows(file: Path, named: set[str], is_in_folder: bool) -> bool:
    """Return whether a file is data, and not one of Spark's or Hive's markers or failed attempts.

    Their names start with an underscore. In a folder, any such name but a partition's is left out. A pattern
    may well mean to match _2024, so it leaves out only the usual names. One that the user `named` always
    counts.
    """
    hidden = _HIDDEN_IN_FOLDER if is_in_folder else _HIDDEN_FROM_PATTERN
    is_hidden = any(hidden.fullmatch(part) and part not in named for part in file.parts)
    return not is_hidden and file.is_file() and file.stat().st_size > 0


def folder_keys(name: str, pattern: str) -> dict[str, str | None]:
    """Return the columns that a partitioned table keeps in its folders' names, such as year=2024."""
    if name == pattern:
        return {}
    pairs = (map(unquote, folder.split("=", 1)) for folder in Path(name).parts[:-1] if "=" in folder[1:])
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
