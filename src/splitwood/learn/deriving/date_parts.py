"""Finds which of a date's hour, weekday, month and day of the year help on stretches of time held out.

Shuffled folds wouldn't tell: there the date itself can learn each weekend from that weekend's other rows.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from splitwood.arrays import Floats, Integers
from splitwood.data.derivation import SECONDS_PER_DAY, Derivation, calculate
from splitwood.data.folds import TEST, TRAIN
from splitwood.learn.boosting.folds import all_training
from splitwood.learn.boosting.rounds import Stopping
from splitwood.learn.boosting.trials import Entry, Trial, Trials
from splitwood.learn.deriving.sample import Sample

# Each part's cycle in days. The dates must span it one and a half times, or a trend could pass for it.
_CYCLES = {"hour": 1, "weekday": 7, "month": 365.25, "day_of_year": 365.25}
_LEAST_CYCLES = 1.5
_FOLDS, _RATE, _LEAVES, _STOPPING = 4, 0.2, 12, Stopping(100, 8, 1e-3)
_MOST_COLUMNS, _MOST_DATES = 24, 6
# A part must lower the loss by this share, and by as much as this many rows hold.
_LEAST_GAIN, _ROWS_GAINED = 0.002, 20


def find_date_parts(sample: Sample, dates: Sequence[int]) -> Iterator[Derivation]:
    """Yield the useful parts of these date columns."""
    sample = sample.with_leading(_MOST_COLUMNS)
    for date in dates[:_MOST_DATES]:
        seconds = sample.data.columns[date]
        is_known = np.isfinite(seconds)
        if not is_known.any():
            continue
        days = np.where(is_known, seconds / SECONDS_PER_DAY, np.nan)
        span = np.subtract(*np.nanquantile(days, [0.99, 0.01]))
        # A third of a year is too long for the date to bridge, and comes round in another fold each year.
        for names, stretch in (
            (("hour", "weekday"), 7 if span >= 56 else 1),
            (("month", "day_of_year"), 121.75),
        ):
            parts = [
                Derivation(name, (date,))
                for name in names
                if span >= _LEAST_CYCLES * _CYCLES[name] and np.ptp(calculate(name, [seconds[is_known]]))
            ]
            masks = _folds(sample, days, stretch) if parts else []
            if len(masks) > 1:
                yield from (useful := _useful(sample, parts, masks))
                sample = sample.extended(useful)


def _folds(sample: Sample, days: Floats, stretch: float) -> list[Integers]:
    """Return folds that take turns to hold out a stretch of so many days. Undated rows always train."""
    turns, everything = np.floor((days - np.nanmin(days)) / stretch) % _FOLDS, all_training(sample.data)
    masks = (np.where(turns == fold, everything * np.int8(TEST), everything) for fold in range(_FOLDS))
    return [mask for mask in masks if (mask & TEST).any() and (mask & TRAIN).any()]


def _useful(sample: Sample, parts: list[Derivation], masks: list[Integers]) -> list[Derivation]:
    """Return the fewest of one or two parts that do as well as both. The first is preferred."""
    trials = Trials(sample.objective, masks, sample.seed)

    def run(*choices: list[Derivation]) -> list[Trial]:
        tables = [*map(sample.table, choices)]
        return trials.run(
            [
                Entry([one] * len(masks), sample.params(one, _RATE, max_leaf_nodes=_LEAVES), _STOPPING)
                for one in tables
            ]
        )

    def beats(new: Trial, old: Trial) -> bool:
        return sample.improves(new, old, _LEAST_GAIN, _ROWS_GAINED)

    without, with_all = run([], parts)
    if not beats(with_all, without):
        return []
    for part in parts if parts[1:] else ():
        (alone,) = run([part])
        if beats(alone, without) and not beats(with_all, alone):
            return [part]
    return parts
