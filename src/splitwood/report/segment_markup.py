"""The segments table as HTML."""

import re
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from splitwood.evaluation.gains import Segment
from splitwood.explain.layout import number_texts, percent_text
from splitwood.report.segments import SegmentTable
from splitwood.wording import printable

_MOST_LISTED, _LONGEST_LIST = 100, 150
# A condition's categories. One that has a brace of its own is in quotes.
_LIST = re.compile(r'(?<= in )\{(?:(?<=[{ ])(?:"[^"]*"|“[^”]*”)|[^{}])*+\}')

Spelling = Callable[[float | None], str]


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


def rate_spelling(table: SegmentTable) -> Spelling:
    if table.model.is_classifier:
        return lambda rate: "" if rate is None else f"{rate:.1%}"
    names = ("training_rate", "training_low", "training_high", "rate", "low", "high")
    return _spelling([getattr(one, name) for one in table.segments for name in names])


def rule_text(segment: Segment) -> str:
    return "All rows" if segment.rule == "all" else segment.rule


def prediction_texts(table: SegmentTable, segments: Sequence[Segment]) -> list[str]:
    is_class = table.model.is_classifier
    if not is_class and len(table.model.targets) == 1:
        return number_texts(np.array([one.prediction for one in segments]))
    answers = (one.prediction if isinstance(one.prediction, list) else [one.prediction] for one in segments)
    return [", ".join(printable(str(one)) if is_class else f"{one:,.4g}" for one in row) for row in answers]


def _spelling(values: Sequence[float | None]) -> Spelling:
    """Return a function that spells any of these numbers, all with the same decimals."""
    known = [value for value in values if value is not None]
    texts = dict(zip(known, number_texts(np.array(known)), strict=True)) if known else {}
    return lambda value: "" if value is None else texts[value]


def _with_lists_apart(rules: Sequence[str]) -> tuple[list[str], str]:
    """Return the rules with a number for each long list of categories, and the markup of those lists.

    A list near the root would otherwise fill every rule.
    """
    numbers: dict[str, int] = {}

    def shorten(found: re.Match[str]) -> str:
        is_long = len(found[0]) > _LONGEST_LIST
        return f"list {numbers.setdefault(found[0], len(numbers) + 1)}" if is_long else found[0]

    rules = [_LIST.sub(shorten, rule) for rule in rules]
    lists = (f'<p class="note"><b>List {at}:</b> {escape(text[1:-1])}</p>' for text, at in numbers.items())
    return rules, f'<div id="lists">{"".join(lists)}</div>' * bool(numbers)


def segments_markup(table: SegmentTable) -> str:
    segments, notes = _listed(table), table.notes()
    if len(segments) < len(table.segments):
        notes.insert(1, f"These are the {len(segments)} largest of {len(table.segments):,}.")
    rules, lists = _with_lists_apart([*map(rule_text, segments)])
    columns = [
        _Column("Leaf", [_Cell(str(one.leaf), one.leaf) for one in segments], kind="leaf"),
        _Column("Rule", [*map(_Cell, rules)], kind="rule"),
    ]
    predictions = prediction_texts(table, segments)
    # Where every segment predicts the same, as for a rare event, the rates say it all.
    if not table.has_rates or (table.model.is_classifier and len(set(predictions)) > table.has_lift):
        columns.append(_Column("Predicts", [*map(_Cell, predictions)], kind="answer"))
    columns += _figure_columns(table, segments, "training_")
    if table.truth is not None:
        columns += _figure_columns(table, segments, "")
        terms = [_Cell("" if one.psi is None else f"{one.psi:.3f}", one.psi) for one in segments]
        columns.append(_Column("PSI", terms, columns[-1].group))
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


def _figure_columns(table: SegmentTable, segments: Sequence[Segment], side: str) -> list[_Column]:
    group = "In training" if side else "In this table"
    sizes, shares, rates, lows, highs = (
        [getattr(one, side + name) for one in segments] for name in ("size", "share", "rate", "low", "high")
    )
    count, spell = (
        _spelling([size if size is None else round(size, 9) for size in sizes]),
        rate_spelling(table),
    )
    cells = [
        _Cell(f"<{table.min_rows}")
        if size is None
        else _Cell(count(round(size, 9)), size, percent_text(share or 0))
        for size, share in zip(sizes, shares, strict=True)
    ]
    columns = [_Column(table.size_titles[not side], cells, group, "number first")]
    if table.has_rates or not side:
        cells = [
            _Cell(spell(rate), rate, "" if low is None else f"{spell(low)} to {spell(high)}")
            for rate, low, high in zip(rates, lows, highs, strict=True)
        ]
        columns.append(_Column(table.rate_title, cells, group, "number rate"))
    if table.has_lift:
        lifts = table.training_lifts(segments) if side else [one.lift for one in segments]
        columns.append(
            _Column("Lift", [_Cell("" if one is None else f"{one:.2f}", one) for one in lifts], group)
        )
    return columns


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
            f"<td {attributes}>{escape(text)}{f'<small>{escape(detail)}</small>' * bool(detail)}</td>"
        )
    return f"<tr>{''.join(cells)}</tr>"
