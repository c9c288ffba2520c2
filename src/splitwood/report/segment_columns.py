"""The segments table's columns of figures, which the page and the workbook share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from splitwood.evaluation.gains import Measure, Segment
from splitwood.explain.layout import number_decimals, number_text, percent_decimals, rate_text
from splitwood.explain.outputs import weight_noun
from splitwood.report.segments import SegmentTable
from splitwood.report.subject import share_unit

IN_TRAINING, IN_TABLE = "in training", "in this table"
_RATES = "rate", "low", "high"


class Figures(NamedTuple):
    """A column, with a figure or None for each segment."""

    title: str
    values: list[float | None]
    decimals: int | None  # None for exponents
    are_shares: bool = False

    def text(self, place: int) -> str:
        if (value := self.values[place]) is None:
            return ""
        return rate_text(value) if self.are_shares else number_text(value, self.decimals)


def segment_columns(table: SegmentTable, segments: Sequence[Segment]) -> dict[str, dict[str, Figures]]:
    """Return the columns by which rows they are from, and then by the name of their field in a Segment."""

    def values(name: str) -> list[float | None]:
        return [getattr(one, name) for one in segments]

    def shares(title: str, name: str) -> Figures:
        decimals = percent_decimals(filter(None, values(name)))
        return Figures(title, values(name), max(decimals, 1), are_shares=True)

    def sizes(prefix: str, unit: str) -> dict[str, Figures]:
        own = values(f"{prefix}size")
        decimals = decimals_of(size and round(size, 9) for size in own)
        return {"size": Figures(unit.capitalize(), own, decimals), "share": shares("Share", f"{prefix}share")}

    def rates(prefix: str) -> dict[str, Figures]:
        titles = dict(zip(_RATES, (table.rate_title, "95% low", "95% high"), strict=True))
        if table.measure is not Measure.MEAN:
            return {name: shares(title, prefix + name) for name, title in titles.items()}
        fields = [side + name for side in ("training_", "") for name in _RATES]
        decimals = decimals_of(getattr(one, field) for one in table.segments for field in fields)
        return {name: Figures(title, values(prefix + name), decimals) for name, title in titles.items()}

    old = sizes("training_", share_unit(table.model)) | (rates("training_") if table.has_rates else {})
    if table.has_lift:
        overall = table.overall
        old["lift"] = Figures("Lift", [rate and rate / overall for rate in old["rate"].values], 2)
    if table.new is None:
        return {IN_TRAINING: old}
    truth = table.new.truth
    has_weights = truth and truth.weights is not None and not truth.are_counts
    new = sizes("", weight_noun(table.model) if has_weights else "rows")
    new |= rates("") if truth else {}
    if truth and table.has_lift:
        new["lift"] = Figures("Lift", values("lift"), 2)
    new["cumulative_share"] = shares("Cumulative share", "cumulative_share")
    if "lift" in new:
        new["cumulative_gain"] = shares("Cumulative gain", "cumulative_gain")
    return {IN_TRAINING: old, IN_TABLE: new | {"psi": Figures("PSI", values("psi"), 3)}}


def decimals_of(values: Iterable[float | None]) -> int | None:
    return number_decimals(np.array([value for value in values if value is not None] or [0]))
