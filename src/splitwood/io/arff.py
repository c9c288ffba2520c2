"""ARFF, Weka's format."""

import re

import numpy as np
import pyarrow as pa

from splitwood.io.grid import Grid, check_width, make_grid
from splitwood.io.read_options import MOST_SHEET_CELLS

START = re.compile(rb"(?:\s|%[^\n]*\n)*@relation\s", re.IGNORECASE)
_RELATION = re.compile(r"^[ \t]*@relation\b.*", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute[ \t]+(?:(?P<quote>['"])(?P<quoted>(?:\\.|[^\\\n])*?)(?P=quote)"""
    r"|(?P<bare>[^\s{]+))[ \t]*(?P<kind>\{.*\}|\w+).*",
    re.IGNORECASE | re.MULTILINE,
)
# The parser knows no dates, which are then typed like any text. Unlike Weka, it would truncate integers.
_KINDS = {"date": "string", "integer": "numeric"}


def read_arff(origin: str, text: bytes) -> Grid:
    import arff

    names: list[str] = []

    def declaration(attribute: re.Match[str]) -> str:
        """Rewrite an attribute plainly, since the parser rejects some names that Weka accepts."""
        names.append(attribute["bare"] or re.sub(r"\\(.)", r"\1", attribute["quoted"]))
        return f"@attribute c{len(names)} {_KINDS.get(attribute['kind'].lower(), attribute['kind'])}"

    plain = _ATTRIBUTE.sub(declaration, _RELATION.sub("@relation table", text.decode(), 1))
    check_width(origin, len(names))
    if len(names) * text.count(b"\n") > max(MOST_SHEET_CELLS, len(text)):  # sparse rows are written out
        raise ValueError(f"{origin} is past the limit of {MOST_SHEET_CELLS:,} cells.")
    try:
        found = arff.load(plain.split("\n"), encode_nominal=True)
    except arff.ArffException as error:  # whose own `str` fails if it quotes a row with a percent sign
        fault = error.message.replace("%d", str(error.line))
        raise ValueError(f"{origin} is not ARFF that can be read: {fault}") from None
    by_column = zip(*found["data"], strict=True) if found["data"] else [()] * len(names)
    columns = [
        pa.DictionaryArray.from_arrays(pa.array(cells, pa.int32()), pa.array(kind, pa.string()))
        if isinstance(kind, list)
        else pa.array(cells, pa.string() if kind == "STRING" else pa.float64())
        for (_, kind), cells in zip(found["attributes"], by_column, strict=True)
    ]
    return make_grid(origin, names, columns, 1 + np.arange(len(found["data"])), "arff")
