"""Finds the files of a table that is given as a folder or a pattern."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from splitwood.wording import printable

STANDARD_INPUT = "-"


def find_files(path: str) -> list[str]:
    """The file, a folder's files, or those that match a pattern. part-2 comes before part-10."""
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
    """Spark and Hive keep markers and failed attempts under names that start with an underscore.

    Such a name counts if the user `named` it, if it is a partition's, or if a pattern matches its ending.
    """
    parts = file.parts if is_in_folder or not file.suffix else file.parts[:-1]
    is_hidden = any(part.startswith("_") and "=" not in part and part not in named for part in parts)
    return not is_hidden and file.is_file() and file.stat().st_size > 0


def folder_keys(name: str, pattern: str) -> dict[str, str | None]:
    """The columns that a partitioned table keeps in its folders' names, such as year=2024."""
    if name == pattern:
        return {}
    pairs = (map(unquote, folder.split("=", 1)) for folder in Path(name).parts[:-1] if "=" in folder[1:])
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
