"""What a picture says about each node, whatever draws it."""

from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats, Mask
from splitwood.draw import palette
from splitwood.draw.labels import MOST_CATEGORIES, branch_label
from splitwood.draw.text_metrics import short
from splitwood.explain.layout import count_texts, number_texts, percent_text
from splitwood.explain.notes import decision_notes, rate_threshold, significance_notes, significance_text
from splitwood.explain.rates import EventRates, event_rates, is_weighted
from splitwood.explain.text import branches_at, shown_splits
from splitwood.model.fitted import Model
from splitwood.wording import counted

MOST_LEAVES = 256
_MOST_TARGETS, _LONGEST_COLUMN, _LONGEST_CLASS, _LONGEST_EVENT = 4, 56, 28, 10
# Past these lengths, a card's words are arranged to keep it narrow.
_LONGEST_AFTER_VERB, _LONGEST_PAIR = 6, 13
_KNOT_SHADES = (0, 0.18, 0.36, 0.6, 1)


class Stripe(NamedTuple):
    """Part of a card's bar, from 0 to 1."""

    start: float
    end: float
    colour: str


class Card(NamedTuple):
    """The box that is drawn for one node."""

    node: int
    parent: int  # an index among the cards; the root's is its own
    depth: int
    condition: str  # on the branch that leads to it, without the column's name
    column: str  # that it is split on
    test: str  # of that split, in CHAID
    heading: str
    figure: str  # beside the heading
    tally: str  # of its rows, or of the events among them
    details: list[str]
    size: str  # a fuller count, for where there is room
    bar: list[Stripe]
    colour: str
    share: float  # of the training weight
    is_end: bool  # a leaf, or a split that is folded

    @property
    def lines(self) -> list[str]:
        return [*self.details, self.size]


class Legend(NamedTuple):
    title: str
    entries: list[tuple[str, str]]  # text and colour
    note: str
    shades: tuple[float, ...] = ()  # the entries' places on the ramp, if they lie along it


def make_cards(
    model: Model,
    max_depth: int | None,
    max_leaves: int | None,
    node_numbers: bool = False,
    has_bars: bool = True,
) -> tuple[list[Card], Legend]:
    """Return the cards in level order, and the legend. A folded split says how many leaves it hides."""
    tree, unfolded = model.tree_, shown_splits(model.tree_, max_depth, max_leaves)
    is_shown = unfolded[tree.parent]
    is_shown[0] = True
    nodes, places = np.flatnonzero(is_shown), np.cumsum(is_shown) - 1
    splits = np.flatnonzero(unfolded).tolist()
    conditions = [
        "",
        *(branch_label(one) for at in splits for one in branches_at(model, at, MOST_CATEGORIES)),
    ]
    event, weights = event_rates(model), model.training_statistics()[0]
    summaries, legend = _summaries(model, event, is_shown, ~unfolded[is_shown])
    rows = (
        np.maximum(np.round(weights / weights[0] * tree.n_node_samples[0]), 1)
        if tree.shares_missing
        else tree.n_node_samples
    )
    leaves, has_weights = tree.sum_upward(tree.is_leaf.astype(np.int64)), is_weighted(model)
    cards: list[Card] = []
    for node, condition, (heading, figure, lines, bar, colour) in zip(
        nodes.tolist(), conditions, summaries, strict=True
    ):
        is_end, parent = not unfolded[node], int(places[tree.parent[node]])
        count, share = counted(int(rows[node]), "row"), float(weights[node] / weights[0])
        size = f"{count} · {percent_text(share)}"
        if event:
            events, total = lines[:2]
            size = f"{count} · {events} {f'of {total} by weight' if has_weights else figure or 'events'}"
            count, lines = f"{events} of {total}", [*[count] * has_weights, *lines[2:]]
        lines += [f"{counted(leaves[node], 'leaf')} folded"] * bool(leaves[node] > 1 and is_end)
        cards.append(
            Card(
                node,
                parent,
                depth=cards[parent].depth + 1 if node else 0,
                condition=condition,
                column=""
                if is_end
                else short(model.schema.columns[tree.feature[node]].name, _LONGEST_COLUMN),
                test="" if is_end else significance_text(model, node),
                heading=heading,
                figure=figure,
                tally=count,
                details=lines + [f"#{node}"] * node_numbers,
                size=size,
                bar=bar,
                colour=palette.behind_text(colour),
                share=share,
                is_end=is_end,
            )
        )
    what, _, bars = legend.note.partition("\n")
    notes = [
        what,
        *[bars] * bool(has_bars and bars),
        *["All but the numbers of rows are by weight."] * has_weights,
    ]
    if not event:
        notes += ["Figures are smoothed estimates."] * (not np.allclose(tree.value, tree.observed))
        notes += ["Classes are reweighted."] * (model.class_factors is not None)
    notes += decision_notes(model, always=True) + significance_notes(model)
    return cards, legend._replace(note=" ".join(notes))


# A card's heading, figure, lines, bar and colour. The legend beside these ends with a line about any bars.
Summary = tuple[str, str, list[str], list[Stripe], str]


def _summaries(
    model: Model, event: EventRates | None, shown: Mask, ends: Mask
) -> tuple[list[Summary], Legend]:
    if event:
        return _event_summaries(model, event, shown, ends)
    if len(model.targets) > 1:
        return _multi_output_summaries(model, shown)
    return (_class_summaries if model.is_classifier else _number_summaries)(model, shown)


def _scale(title: str, values: Floats, texts: list[str], note: str) -> tuple[list[str], Legend]:
    """Return each value's colour, and the legend. The root's shade is fixed, whatever the extremes are."""
    below, above = values[0] - values.min(), values.max() - values[0]
    below, above = max(below, above / 30) or 1, max(above, below / 30) or 1
    # On a side that is much the longer, the first steps from the root change the colour most.
    near = 3 * min(below, above)
    knots = [-below, -min(near, below / 2), 0, min(near, above / 2), above]
    shades = np.interp(values - values[0], knots, _KNOT_SHADES)
    colours = [*map(palette.ramp, shades.tolist())]
    ends = list({texts[at]: at for at in (int(values.argmin()), 0, int(values.argmax()))}.values())
    entries = [(texts[at], colours[at]) for at in ends]
    return colours, Legend(title, entries, note, tuple(shades[ends].tolist()))


def _event_summaries(
    model: Model, event: EventRates, shown: Mask, ends: Mask
) -> tuple[list[Summary], Legend]:
    """Show the rows' own rates, which agree with their counts, rather than the model's probabilities."""
    tree, rates, totals, name = model.tree_, event.rates[shown], event.totals[shown], short(event.name)
    counts = zip(count_texts(event.counts[shown], totals), count_texts(totals, totals), strict=True)
    chosen, unsmoothed = (model.choose(values[shown])[:, 0] for values in (tree.value, tree.observed))
    texts, probabilities = event.texts(rates), event.texts(event.probabilities[shown])
    # Bars end at a round rate, or a rare event's would all be empty.
    end = next(
        one for one in (*np.outer(10.0 ** np.arange(-6, 0), [1, 2, 5]).flat, 1) if one >= rates.max() - 1e-9
    )
    threshold = rate_threshold(model)
    marks = [] if threshold is None or threshold > end else [_mark(threshold / end)]
    labels = [short(label, _LONGEST_CLASS) for label in model.classes_]
    verb = "predicts" if max(map(len, labels)) <= _LONGEST_AFTER_VERB else "→"
    note = f"Nodes show the rate and count of {name} in training{', and → the prediction' * (verb == '→')}."
    note += f"\nBars run to {100 * end:g}%{', with a mark at the threshold' * bool(marks)}."
    colours, legend = _scale(f"Rate of {name}", rates, texts, note)
    summaries: list[Summary] = []
    for at, (count, total) in enumerate(counts):
        lines = [count, total]  # which `make_cards` joins
        if ends[at]:
            lines += [f"{verb} {labels[chosen[at]]}"]
            # Otherwise the prediction would seem to contradict the rate.
            lines += [f"smoothed {probabilities[at]}"] * bool(chosen[at] != unsmoothed[at])
        bar = [Stripe(0, min(float(rates[at] / end), 1), palette.BAR), *marks]
        summaries.append((texts[at], name * (len(name) <= _LONGEST_EVENT), lines, bar, colours[at]))
    return summaries, legend


def _mark(place: float) -> Stripe:
    place = min(max(place, 0.01), 0.99)
    return Stripe(place - 0.01, place + 0.01, palette.INK)


def _class_summaries(model: Model, shown: Mask) -> tuple[list[Summary], Legend]:
    values, labels = model.tree_.value[shown], [short(label, _LONGEST_CLASS) for label in model.classes_]
    is_few, summaries = len(labels) <= len(palette.CLASSES), list[Summary]()
    for shares, chosen in zip(values[:, 0].tolist(), model.choose(values)[:, 0].tolist(), strict=True):
        order = range(len(labels)) if is_few else np.argsort(np.negative(shares), kind="stable")[:3].tolist()
        bar, reached = [], 0.0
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
        summaries.append((labels[chosen], percent_text(shares[chosen]), lines, bar, colour))
    entries = zip(labels, palette.CLASSES, strict=False)
    if not is_few:
        entries = zip(
            ["likeliest class", "second", "third", "the rest"], [*palette.RANKS, palette.TRACK], strict=True
        )
    note = "Nodes show the predicted class and its share."
    note += " Darker ones are purer." * (not is_few) + "\nBars show the shares of all classes."
    return summaries, Legend(short(model.targets[0].name or "class"), list(entries), note)


def _spreads(model: Model) -> tuple[Floats | None, str]:
    """Return each node's spread if its impurity gives one, and the legend's note."""
    impurity = model.tree_.impurity
    criterion = model.node_criterion
    if criterion is None or criterion.variance_power is None:
        what = "what they add to the raw score" if model.has_raw_score_leaves else "their prediction"
        return None, f"Nodes show {what}.\nA bar marks the node's value."
    spreads = impurity ** (criterion.variance_power / 2)
    if criterion.predicts_median:
        return spreads, "Nodes show the median ± the mean distance from it."
    return spreads, "Nodes show the mean ± one standard deviation."


def _number_summaries(model: Model, shown: Mask) -> tuple[list[Summary], Legend]:
    values, (spreads, note) = model.tree_.value[shown, 0, 0], _spreads(model)
    reach = np.zeros(len(values)) if spreads is None else spreads[shown]
    lowest, span = (values - reach).min(), np.ptp(np.r_[values - reach, values + reach]) or 1
    lows, middles, highs = (
        0.01 + 0.98 * (one - lowest) / span for one in (values - reach, values, values + reach)
    )
    texts = number_texts(values)
    colours, legend = _scale(short(model.targets[0].name or "value"), values, texts, note)
    decimals = len(texts[0].partition(".")[2])
    sizes = [f"± {one:.3g}" if "e" in texts[0] else f"± {one:,.{decimals}f}" for one in reach]
    is_beside = max(map(len, texts)) + max(map(len, sizes)) <= _LONGEST_PAIR
    summaries: list[Summary] = []
    for at, size in enumerate(sizes):
        bar = [Stripe(lows[at], highs[at], palette.BAR), _mark(middles[at])]
        figure, lines = ("", []) if spreads is None else (size, []) if is_beside else ("", [size])
        summaries.append((texts[at], figure, lines, bar, colours[at]))
    return summaries, legend


def _multi_output_summaries(model: Model, shown: Mask) -> tuple[list[Summary], Legend]:
    answers = model.decide(model.tree_.value[shown])
    names = [short(target.name or f"target {output}") for output, target in enumerate(model.targets)]
    is_step = model.has_raw_score_leaves
    names = [name.removeprefix("step for ") for name in names] if is_step else names
    summaries: list[Summary] = []
    for row in answers:
        order = range(len(row)) if not is_step else np.argsort(-row, kind="stable").tolist()
        first, *rest = (
            f"{names[at]}: {short(row[at]) if model.is_classifier else format(row[at], '.4g')}"
            for at in order[:_MOST_TARGETS]
        )
        summaries.append((first, "", rest, [], palette.TRACK))
    return summaries, Legend(
        "step" * is_step, [], f"Each node shows up to {_MOST_TARGETS} of its {len(names)} values."
    )
