"""What a node shows of each kind of target: an event's rate, classes, a number, or several targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats, Mask
from splitwood.draw import palette
from splitwood.draw.text_metrics import short
from splitwood.explain.layout import count_texts, number_decimals, number_texts, percent_text
from splitwood.explain.notes import rate_threshold
from splitwood.explain.outputs import has_exposure, per_unit
from splitwood.explain.rates import EventRates
from splitwood.model.fitted import Model

_MOST_TARGETS = 4
_LONGEST_CLASS = 28
_LONGEST_EVENT = 10
# Past these lengths, a card's words are arranged to keep it narrow.
_LONGEST_AFTER_VERB, _LONGEST_PAIR = 6, 13
# Places on the colour ramp: for the lowest value, one a little below the root's, the root's, and so on up.
_KNOT_SHADES = (0, 0.18, 0.36, 0.6, 1)
# The rates at which a bar may end: 100%, 50%, 20%, 10%, 5% and so on, down to one in a million.
_ROUND_RATES = (1, *(digit / 10**decimals for decimals in range(1, 7) for digit in (5, 2, 1)))


class Stripe(NamedTuple):
    """Part of a card's bar, from 0 to 1."""

    start: float
    end: float
    colour: str


class Legend(NamedTuple):
    title: str
    entries: list[tuple[str, str]]  # text and colour
    note: str
    shades: tuple[float, ...] = ()  # the entries' places on the ramp, if they lie along it


class Summary(NamedTuple):
    """What one node shows of the target."""

    heading: str
    figure: str  # beside the heading
    details: Sequence[str]
    bar: list[Stripe]
    colour: str
    events: str = ""  # how many there are, if the target has an event...
    total: str = ""  # ...and out of how many


class Summaries(NamedTuple):
    nodes: list[Summary]
    legend: Legend
    bar_note: str = ""  # how to read the bars, for a picture that has them


def summarize(model: Model, event: EventRates | None, shown: Mask, ends: Mask) -> Summaries:
    """Summarize the shown nodes. `ends` marks those among them that have no branches drawn."""
    if event:
        return _event_summaries(model, event, shown, ends)
    if len(model.targets) > 1:
        return _multi_output_summaries(model, shown)
    return (_class_summaries if model.is_classifier else _number_summaries)(model, shown)


def _scale(title: str, values: Floats, texts: list[str], note: str) -> tuple[list[str], Legend]:
    """Return each value's colour, and the legend. The root's shade is fixed, whatever the extremes are."""
    below, above = values[0] - values.min(), values.max() - values[0]
    # Neither side counts as under a thirtieth of the other, so that a tiny difference gets a tiny change.
    below, above = max(below, above / 30) or 1, max(above, below / 30) or 1
    # On a side that is much the longer, the first steps from the root change the colour most.
    near = 3 * min(below, above)
    knots = [-below, -min(near, below / 2), 0, min(near, above / 2), above]
    shades = np.interp(values - values[0], knots, _KNOT_SHADES)
    colours = [*map(palette.ramp, shades.tolist())]
    ends = list({texts[at]: at for at in (int(values.argmin()), 0, int(values.argmax()))}.values())
    entries = [(texts[at], colours[at]) for at in ends]
    return colours, Legend(title, entries, note, tuple(shades[ends].tolist()))


def _event_summaries(model: Model, event: EventRates, shown: Mask, ends: Mask) -> Summaries:
    """Show the rows' own rates, which agree with their counts, rather than the model's probabilities."""
    tree = model.tree
    rates = event.rates[shown]
    totals = event.totals[shown]
    name = short(event.name)
    counts = zip(count_texts(event.counts[shown], totals), count_texts(totals, totals), strict=True)
    chosen = model.node_classes[shown, 0]
    smoothed, unsmoothed = (model.choose(values[shown])[:, 0] for values in (tree.value, tree.observed))
    texts = event.texts(rates)
    probabilities = event.texts(event.probabilities[shown])
    # Bars end at the least round rate that holds them all, or a rare event's would all be empty.
    end = min(rate for rate in _ROUND_RATES if rate >= rates.max() - 1e-9)
    threshold = rate_threshold(model)
    marks = [] if threshold is None or threshold > end else [_mark(threshold / end)]
    labels = [short(label, _LONGEST_CLASS) for label in model.classes_]
    verb = "predicts" if max(map(len, labels)) <= _LONGEST_AFTER_VERB else "→"
    note = f"Nodes show the rate and count of {name} in training{', and → the prediction' * (verb == '→')}."
    bar_note = f"Bars run to {100 * end:g}%{', with a mark at the threshold' * bool(marks)}."
    colours, legend = _scale(f"Rate of {name}", rates, texts, note)
    figure = name if len(name) <= _LONGEST_EVENT else ""
    summaries: list[Summary] = []
    for at, (count, total) in enumerate(counts):
        lines = []
        if ends[at]:
            lines += [f"{verb} {labels[chosen[at]]}"]
            # Otherwise the prediction would seem to contradict the rate.
            lines += [f"smoothed {probabilities[at]}"] * bool(chosen[at] == smoothed[at] != unsmoothed[at])
        bar = [Stripe(0, min(float(rates[at] / end), 1), palette.BAR), *marks]
        summaries.append(Summary(texts[at], figure, lines, bar, colours[at], count, total))
    return Summaries(summaries, legend, bar_note)


def _mark(place: float) -> Stripe:
    """Return a thin line across a bar."""
    place = min(max(place, 0.01), 0.99)
    return Stripe(place - 0.01, place + 0.01, palette.INK)


def _class_summaries(model: Model, shown: Mask) -> Summaries:
    values = model.tree.value[shown]
    labels = [short(label, _LONGEST_CLASS) for label in model.classes_]
    is_few = len(labels) <= len(palette.CLASSES)
    summaries = list[Summary]()
    for shares, chosen in zip(values[:, 0].tolist(), model.node_classes[shown, 0].tolist(), strict=True):
        order = range(len(labels)) if is_few else np.argsort(np.negative(shares), kind="stable")[:3].tolist()
        bar = []
        reached = 0.0
        for place, colour in zip(order, palette.CLASSES if is_few else palette.RANKS, strict=False):
            bar += [Stripe(reached, reached := reached + shares[place], colour)] * (shares[place] > 0)
        others = [
            f"{labels[one]} {percent_text(shares[one])}"
            for one in order
            if one != chosen and shares[one] >= 0.005
        ]
        lines = [] if is_few else others[:2]
        colour = (
            palette.CLASSES[chosen]
            if is_few
            else palette.mix(palette.TRACK, palette.RANKS[0], shares[chosen])
        )
        summaries.append(Summary(labels[chosen], percent_text(shares[chosen]), lines, bar, colour))
    entries = zip(labels, palette.CLASSES, strict=False)
    if not is_few:
        entries = zip(
            ["likeliest class", "second", "third", "the rest"], [*palette.RANKS, palette.TRACK], strict=True
        )
    note = "Nodes show the predicted class and its share."
    note += " Darker ones are purer." * (not is_few)
    legend = Legend(short(model.targets[0].name or "class"), list(entries), note)
    return Summaries(summaries, legend, "Bars show the shares of all classes.")


def _spreads(model: Model) -> tuple[Floats | None, str]:
    """Return each node's spread if its impurity gives one, and the legend's note."""
    impurity = model.tree.impurity
    criterion = model.node_criterion
    if has_exposure(model):  # the spread of the rows' rates says more of their exposure than of the node
        return None, f"Nodes show the rate{per_unit(model)}."
    if criterion is None or criterion.variance_power is None:
        what = "what they add to the raw score" if model.has_raw_score_leaves else "their prediction"
        return None, f"Nodes show {what}."
    spreads = impurity ** (criterion.variance_power / 2)
    if criterion.predicts_median:
        return spreads, "Nodes show the median ± the mean distance from it."
    return spreads, "Nodes show the mean ± one standard deviation."


def _number_summaries(model: Model, shown: Mask) -> Summaries:
    values = model.tree.value[shown, 0, 0]
    spreads, note = _spreads(model)
    reach = np.zeros(len(values)) if spreads is None else spreads[shown]
    lowest, span = (values - reach).min(), np.ptp(np.r_[values - reach, values + reach]) or 1
    lows, middles, highs = (
        0.01 + 0.98 * (one - lowest) / span for one in (values - reach, values, values + reach)
    )
    texts = number_texts(values)
    name = short(model.targets[0].name or "")
    title = (f"Rate of {name}" if name else "Rate") if has_exposure(model) else name or "value"
    colours, legend = _scale(title, values, texts, note)
    decimals = number_decimals(values)
    sizes = [f"± {one:.3g}" if decimals is None else f"± {one:,.{decimals}f}" for one in reach]
    is_beside = max(map(len, texts)) + max(map(len, sizes)) <= _LONGEST_PAIR
    summaries: list[Summary] = []
    for at, size in enumerate(sizes):
        bar = [Stripe(lows[at], highs[at], palette.BAR), _mark(middles[at])]
        figure, lines = ("", []) if spreads is None else (size, []) if is_beside else ("", [size])
        summaries.append(Summary(texts[at], figure, lines, bar, colours[at]))
    return Summaries(summaries, legend, "A bar marks the node's value." if spreads is None else "")


def _multi_output_summaries(model: Model, shown: Mask) -> Summaries:
    answers = model.node_predictions[shown]
    names = [
        short(target.step_for or target.name or f"target {output}")
        for output, target in enumerate(model.targets)
    ]
    is_step = model.has_raw_score_leaves
    # Of many classes, those that gain most come first. Quantiles and targets keep their order.
    is_ranked = model.targets[0].step_for is not None
    summaries: list[Summary] = []
    for row in answers:
        order = range(len(row)) if not is_ranked else np.argsort(-row, kind="stable").tolist()
        first, *rest = (
            f"{names[at]}: {short(row[at]) if model.is_classifier else format(row[at], '.4g')}"
            for at in order[:_MOST_TARGETS]
        )
        summaries.append(Summary(first, "", rest, [], palette.TRACK))
    some = f"{_MOST_TARGETS} of " * (len(names) > _MOST_TARGETS)
    note = f"Each node shows {some}its {len(names)} values{per_unit(model)}."
    note += " They add to the raw scores." * is_step
    return Summaries(summaries, Legend("step" * is_step, [], note))
