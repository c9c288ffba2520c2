"""A list of results that is also a table."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any, TypeVar

from splitwood.wording import printable

Record = TypeVar("Record")
_MOST_ROWS_SHOWN = 60


class Records(list[Record]):
    """A list of dataclasses or dicts, which a notebook shows as a table.

    The table has a column for each field, and for each entry of a field that is a dict. A record with an
    `as_row` method chooses its own columns.

    Examples
    --------
    >>> from splitwood.records import Records
    >>> Records([{"model": "cart", "scores": {"accuracy": 0.9}}]).to_pandas()
      model  scores.accuracy
    0  cart              0.9
    """

    def to_pandas(self) -> Any:
        """Return the table as a frame.

        Returns
        -------
        pandas.DataFrame
            A row for each record.
        """
        import pandas as pd

        return pd.DataFrame([*map(_as_row, self)])

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Records(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str:
        rows = [*map(_as_row, self[:_MOST_ROWS_SHOWN])]
        names = [*dict.fromkeys(name for row in rows for name in row)]
        is_text = {name: any(isinstance(row.get(name), str) for row in rows) for name in names}
        head = "".join(_cell("th", name, is_text[name]) for name in names)
        body = "".join(
            "<tr>" + "".join(_cell("td", row.get(name), is_text[name]) for name in names) + "</tr>"
            for row in rows
        )
        more = f"<p>The first {len(rows)} of {len(self):,} rows.</p>" * (len(rows) < len(self))
        # Without these classes, a notebook would typeset the text between two dollar signs as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><thead><tr>{head}</tr></thead>'
            f"<tbody>{body}</tbody></table>{more}</div>"
        )


def _as_row(record: Any) -> dict[Any, Any]:
    if hasattr(record, "as_row"):
        record = record.as_row()
    elif is_dataclass(record):
        record = {one.name: getattr(record, one.name) for one in fields(record)}
    row: dict[Any, Any] = {}
    for name, value in record.items():
        if isinstance(value, Mapping):
            row |= {f"{name}.{inner}": item for inner, item in _as_row(value).items()}
        else:
            row[name] = value
    return row


def _cell(tag: str, value: Any, is_text: bool) -> str:
    style = ' style="text-align:left"' * is_text
    return f"<{tag}{style}>{_html(value)}</{tag}>"


def _html(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_html, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else escape(printable(str(value)))
