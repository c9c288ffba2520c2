"""Lays a column's values along one side of a term's chart, from 0 to 1."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from splitwood.arrays import Floats
from splitwood.data.schema import Column
from splitwood.draw.ticks import date_ticks, plain, round_ticks
from splitwood.explain.conditions import value_text
from splitwood.model.additive import Histogram
from splitwood.model.regions import Region

Span = tuple[float, float]
_KNOWN_END, _MISSING = 0.86, (0.92, 1.0)  # where a column has missing values, they get a slot at the end


@dataclass(frozen=True, eq=False)
class NumberRuler:
    """Numbers or dates. Each bar of their histogram has the same width, so uneven bars make a log scale."""

    column: Column
    histogram: Histogram
    missing_rows: int

    @property
    def has_missing(self) -> bool:
        return self.missing_rows > 0

    def at(self, values: Floats) -> Floats:
        edges = self.histogram.edges
        return np.interp(values, edges, np.linspace(0, _KNOWN_END if self.has_missing else 1, len(edges)))

    def spans(self, region: Region) -> list[Span]:
        """Return where the region's values lie."""
        start, end = self.at(np.array([region.low, region.high])).tolist()
        return [(start, end)] * (start < end) + [_MISSING] * (region.missing and self.has_missing)

    def bars(self) -> list[tuple[Span, int]]:
        edges, rows = self.histogram
        ends = self.at(edges).tolist()
        bars = [*zip(pairwise(ends), rows.tolist(), strict=True)]
        return bars + [(_MISSING, self.missing_rows)] * self.has_missing

    def ticks(self) -> dict[float, str]:
        """Return the known values' labels, by place."""
        edges = self.histogram.edges
        widths = np.diff(edges)
        if self.column.kind == "date":
            labels = date_ticks(edges[0], edges[-1])
        elif widths.max() > 1.5 * widths.min():
            edges = edges[int(edges[1] == 0) :]  # the first bar is then that of the zeros
            powers = [edge for edge in edges.tolist() if f"{abs(edge):e}".startswith(("1.0", "0.0"))]
            labels = {edge: plain([edge])[0] for edge in (powers if len(powers) > 2 else edges.tolist())}
        else:
            ticks = round_ticks(edges[0], edges[-1])
            if (widths == 1).all() and edges[0] % 1:  # a bar for each whole number
                ticks = [tick for tick in ticks if tick % 1 == 0]
            labels = dict(zip(ticks, plain(ticks), strict=True))
        return dict(zip(self.at(np.array([*labels])).tolist(), labels.values(), strict=True))

    def missing_ticks(self) -> dict[float, str]:
        return {sum(_MISSING) / 2: "missing"} if self.has_missing else {}


@dataclass(frozen=True, eq=False)
class CategoryRuler:
    """Some categories, each in a slot of its own. NaN stands for the missing values."""

    column: Column
    codes: list[float]
    rows: list[int]
    others: int  # how many categories aren't shown

    def _slot(self, place: int) -> Span:
        return place / len(self.codes), (place + 1) / len(self.codes)

    def spans(self, region: Region) -> list[Span]:
        return [self._slot(place) for place, code in enumerate(self.codes) if region.holds(code, self.column)]

    def bars(self) -> list[tuple[Span, int]]:
        return [(self._slot(place), rows) for place, rows in enumerate(self.rows)]

    def ticks(self) -> dict[float, str]:
        names = (
            "other" if code == self.column.new_code else value_text(code, self.column) for code in self.codes
        )
        return {sum(self._slot(place)) / 2: name for place, name in enumerate(names)}

    def missing_ticks(self) -> dict[float, str]:
        return {}


Ruler = NumberRuler | CategoryRuler
