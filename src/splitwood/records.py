"""A list of results that is also a table."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any, TypeVar

from splitwood.wording import printable

Record = TypeVar("Record")
_MOST_ROWS_SHOWN = 60
_LONGEST_UNWRAPPED = 30  # characters


class Records(list[Record]):
    """A list of dataclasses or dicts, which a notebook shows as a table.

    The table has a column for each field, and for each entry of a field that is a dict. A record with an
    `as_row` method chooses its own columns. A notebook shows a column such as `rmse_std` within `rmse`.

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
        every = [*dict.fromkeys(name for row in rows for name in row)]
        spreads = {f"{name}_std" for row in rows for name in row if _spread(row, name) is not None}
        hidden = getattr(self[0], "_HIDDEN_IN_NOTEBOOKS", ()) if self else ()
        names = [name for name in every if name not in spreads and name not in hidden]
        styles = {name: _style([row.get(name) for row in rows]) for name in names}
        head = "".join(f'<th style="{styles[name]}">{_heading(name)}</th>' for name in names)
        body = "".join(
            "<tr>"
            + "".join(f'<td style="{styles[name]}">{_cell(row, name)}</td>' for name in names)
            + "</tr>"
            for row in rows
        )
        more = f"<p>The first {len(rows)} of {len(self):,} rows.</p>" * (len(rows) < len(self))
        more += f"<p>to_pandas() also has {_html(hidden)}.</p>" * bool(hidden)
        # Without these classes, a notebook would typeset the text between two dollar signs as a formula.
        # Jupyter's own table layout is fixed, which ignores a column's least width.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
            f'<table style="table-layout:auto"><thead><tr>{head}</tr></thead>'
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


def _style(values: list[Any]) -> str:
    """Return a column's CSS. Long text wraps, but keeps enough width to be read."""
    if not any(isinstance(value, str) for value in values):
        return ""
    is_long = max(len(_html(value)) for value in values) > _LONGEST_UNWRAPPED
    return "text-align:left;" + ("min-width:20em" if is_long else "white-space:nowrap")


def _heading(name: Any) -> str:
    return _html(name).replace("_", "_<wbr>")


def _spread(row: dict[Any, Any], name: Any) -> float | None:
    """Return a field's standard deviation. A dict's entries have none, since users name their keys."""
    spread = row.get(f"{name}_std")
    return spread if isinstance(spread, float) and "." not in str(name) else None


def _cell(row: dict[Any, Any], name: Any) -> str:
    """Return a value, with its standard deviation under it if the row has one."""
    value, spread = row.get(name), _spread(row, name)
    if value is None or spread is None:
        return _html(value)
    return f"{_html(value)}<br><small>±{_html(float(f'{spread:.2g}'))}</small>"


def _html(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_html, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else escape(printable(str(value)))
