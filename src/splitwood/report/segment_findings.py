"""The findings on the highest and the lowest segment."""

from collections.abc import Iterator

from splitwood.evaluation.gains import Measure, Segment
from splitwood.explain.layout import percent_text
from splitwood.explain.outputs import has_exposure, per_unit
from splitwood.explain.rules import conditions_text, endings
from splitwood.report.segment_columns import IN_TABLE, IN_TRAINING, segment_columns
from splitwood.report.segments import SegmentTable
from splitwood.report.subject import ShownTree, event_text, share_unit, target_text
from splitwood.wording import printable

# A segment with less than both is no headline.
_LEAST_SHARE_OF_ROWS = 0.01
_LEAST_SHARE_OF_EVENTS = 0.1
_CATEGORIES = 4


def segment_findings(table: SegmentTable, shown: ShownTree) -> Iterator[str]:
    model = table.model
    overall = table.overall
    every = [one for one in table.segments if one.training_rate is not None]
    large = [one for one in every if _is_large(table, one, overall)] or every
    # The highest is never below the average, nor the lowest above it.
    ends = [
        large[0] if (large[0].training_rate or 0) > overall else every[0],
        large[-1] if (large[-1].training_rate or 0) < overall else every[-1],
    ]
    numbers = shown.folded.numbers.tolist()
    rules = {numbers[node]: texts for node, texts in endings(shown.routes, _CATEGORIES)}
    columns = segment_columns(table, ends)
    words = ("surest", "least sure") if table.measure is Measure.ACCURACY else ("highest", "lowest")
    for place, (word, one) in enumerate(zip(words, ends, strict=True)):
        rate = columns[IN_TRAINING]["rate"].text(place)
        if table.measure is Measure.ACCURACY:
            what = f"{rate} are “{printable(str(one.prediction))}”"
        elif table.measure is Measure.RATE:
            what = f"the rate of {event_text(model)} is {rate}"
        elif has_exposure(model):
            what = f"the rate of {target_text(model) or 'the target'} is {rate}{per_unit(model)}"
        else:
            what = f"the {f'mean {target_text(model)}'.strip()} is {rate}"
        among = ", tiny ones aside" * (one not in (every[0], every[-1]))
        new = "" if one.rate is None else f", and {columns[IN_TABLE]['rate'].text(place)} in this table"
        size = f"{percent_text(one.training_share)} of the training {share_unit(model)}"
        if table.measure is Measure.RATE and table.has_lift and not place:
            events = one.training_share * (one.training_rate or 0) / overall
            size += f" and {percent_text(events)} of the cases"
        yield (
            f"In the {word} segment{among}, {what} in training{new}. "
            f"It has {size}, and its rule is {conditions_text(rules[one.leaf])}."
        )


def _is_large(table: SegmentTable, segment: Segment, overall: float) -> bool:
    """Return whether it has enough of the rows, or of either outcome's cases, or of an amount's total."""
    share = segment.training_share
    rate = segment.training_rate or 0
    if share >= _LEAST_SHARE_OF_ROWS:
        return True
    if table.measure is Measure.RATE and share * (1 - rate) > _LEAST_SHARE_OF_EVENTS * (1 - overall):
        return True
    return share * rate > _LEAST_SHARE_OF_EVENTS * overall and table.has_lift
