"""Checks where output will go before any work is done."""

import os
import sys
from pathlib import Path

from splitwood.io.paths import STANDARD_INPUT, find_files
from splitwood.notices import InputError, Option


def check_output(output: str | None, *inputs: str, option: str = "output") -> None:
    if output is None:
        return
    path = Path(output)
    if path.is_dir():
        raise InputError("bad_option", f"{output} is a folder. Give ", Option(option), " a file's name.")
    if not path.resolve().parent.is_dir() and not path.exists():
        raise ValueError(f"There is no folder {path.parent} to write {path.name} in.")
    for source in (name for given in inputs for name in find_files(given)) if path.is_file() else ():
        read = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else Path(source).stat()
        if os.path.samestat(read, path.stat()):
            fault = f"{output} is an input, and won't be overwritten. Give "
            raise InputError("bad_option", fault, Option(option), " another name.")


def is_workbook_name(path: str | None) -> bool:
    return path is not None and path.lower().endswith(".xlsx")


def check_workbook_output(output: str, *inputs: str, option: str = "output") -> None:
    check_output(output, *inputs, option=option)
    if not is_workbook_name(output):
        raise ValueError(f"A workbook's name ends in .xlsx, so {output} would be misnamed.")


def check_table_output(output: str | None, *inputs: str) -> None:
    if output == "-":
        return
    check_output(output, *inputs)
    if output is not None and output.lower().endswith((".xlsx", ".xls", ".json", ".jsonl", ".tsv")):
        raise ValueError(f"Tables are written as CSV or Parquet, so {output} would be misnamed.")
