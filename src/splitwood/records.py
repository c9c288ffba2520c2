"""A list of results that is also a table."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any, TypeVar

Record = TypeVar("Record")
_MOST_ROWS_SHOWN = 60


class Records(list[Record]):
    """A list of dataclasses or dicts, which a notebook shows as a table."""

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame with a row for each record and a column for each field."""
        import pandas as pd

        return pd.DataFrame([*map(_as_dict, self)])

    def _repr_html_(self) -> str:
        rows = [*map(_as_dict, self[:_MOST_ROWS_SHOWN])]
        names = [*dict.fromkeys(name for row in rows for name in row)]
        head = "".join(f"<th>{escape(str(name))}</th>" for name in names)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(_text(row.get(name)))}</td>" for name in names) + "</tr>"
            for row in rows
        )
        more = f"<p>The first {len(rows)} of {len(self):,} rows.</p>" * (len(rows) < len(self))
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}"


def _as_dict(record: Any) -> Mapping[str, Any]:
    return {one.name: getattr(record, one.name) for one in fields(record)} if is_dataclass(record) else record


def _text(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
