"""The segments table as HTML."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from splitwood.evaluation.gains import Segment
from splitwood.explain.layout import percent_text
from splitwood.report.segment_columns import Figures, segment_columns
from splitwood.report.segment_rules import Rule, rule_text
from splitwood.report.segments import SegmentTable
from splitwood.report.text_fit import prose

_MOST_LISTED = 100
_LONGEST_LIST = 150
# The figures that have a column of their own, and their classes in the style sheet.
_KINDS = {"size": "number first", "rate": "number rate", "lift": "number", "psi": "number"}


class _Cell(NamedTuple):
    text: str
    key: float | None = None  # what it sorts by
    detail: str = ""


class _Column(NamedTuple):
    title: str
    cells: list[_Cell]
    group: str = ""
    kind: str = "number"


def _listed(table: SegmentTable) -> list[Segment]:
    """Return the segments that the page lists, which of a large tree are the largest."""
    largest = sorted(table.segments, key=lambda one: -one.training_size)[:_MOST_LISTED]
    kept = {one.leaf for one in largest}
    return [one for one in table.segments if one.leaf in kept]


def _with_lists_apart(rules: Sequence[Rule]) -> tuple[list[str], str]:
    """Return the rules with a number for each long list of categories, and the markup of those lists.

    A list near the root would otherwise fill every rule.
    """
    numbers: dict[str, int] = {}

    def enclose(names: str) -> str:
        if len(names) <= _LONGEST_LIST:
            return f"{{{names}}}"
        return f"list {numbers.setdefault(names, len(numbers) + 1)}"

    texts = [rule_text(rule, enclose) for rule in rules]
    lists = (f'<p class="note"><b>List {at}:</b> {prose(names)}</p>' for names, at in numbers.items())
    return texts, f'<div id="lists">{"".join(lists)}</div>' * bool(numbers)


def segments_markup(table: SegmentTable) -> str:
    segments = _listed(table)
    notes = table.notes()
    if len(segments) < len(table.segments):
        notes.insert(1, f"These are the {len(segments)} largest of {len(table.segments):,}.")
    rules, lists = _with_lists_apart([table.rules[one.leaf] for one in segments])
    columns = [
        _Column("Leaf", [_Cell(str(one.leaf), one.leaf) for one in segments], kind="leaf"),
        _Column("Rule", [*map(_Cell, rules)], kind="rule"),
    ]
    predictions = table.prediction_texts(segments)
    # Where every segment predicts the same, as for a rare event, the rates say it all.
    if not table.has_rates or (table.model.is_classifier and len(set(predictions)) > table.has_lift):
        columns.append(_Column("Predicts", [*map(_Cell, predictions)], kind="answer"))
    for where, figures in segment_columns(table, segments).items():
        columns += _figure_columns(figures, where.capitalize())
    groups = [column.group for column in columns]
    upper = "".join(
        f'<th colspan="{groups.count(group)}" scope="colgroup">{group}</th>'
        for group in dict.fromkeys(groups)
    )
    lower = "".join(f'<th scope="col" class="{column.kind}">{column.title}</th>' for column in columns)
    rows = "".join(_row(columns, place) for place in range(len(segments)))
    return (
        f'<p class="note">{escape(" ".join(notes))}</p><table id="segment-table"><thead>'
        f'<tr class="groups">{upper}</tr><tr>{lower}</tr></thead><tbody>{rows}</tbody></table>{lists}'
    )


def _figure_columns(figures: dict[str, Figures], group: str) -> Iterator[_Column]:
    """Yield the page's columns. A share goes under its size, and an interval under its rate."""

    def cell(name: str, place: int) -> _Cell:
        value = figures[name].values[place]
        if value is None:
            return _Cell("withheld" * (name == "size"))
        detail = ""
        if name == "size":
            detail = percent_text(figures["share"].values[place] or 0)
        elif name == "rate" and (low := figures["low"].text(place)):
            detail = f"{low} to {figures['high'].text(place)}"
        return _Cell(figures[name].text(place), value, detail)

    for name, kind in _KINDS.items():
        if name in figures:
            cells = [cell(name, place) for place in range(len(figures[name].values))]
            yield _Column(figures[name].title, cells, group, kind)


def _row(columns: Sequence[_Column], place: int) -> str:
    cells = []
    for title, own, group, kind in columns:
        text, key, detail = own[place]
        # A phone has no room for the header, so there each cell shows its own title.
        label = f"{title} {group.lower()}" if "first" in kind else title
        attributes = f'class="{kind}" data-title="{label}"' + (
            "" if key is None else f' data-key="{key:.4g}"'
        )
        cells.append(
            f"<td {attributes}>{prose(text)}{f'<small>{escape(detail)}</small>' * bool(detail)}</td>"
        )
    return f"<tr>{''.join(cells)}</tr>"
