"""What a picture says about each node, whatever draws it."""

from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats, Mask
from splitwood.draw import palette
from splitwood.explain.layout import number_texts, percent_text
from splitwood.explain.text import conditions_at, shown_splits
from splitwood.model.fitted import Model
from splitwood.wording import counted, printable

MOST_LEAVES = 256
_MOST_CATEGORIES, _MOST_TARGETS, _LONGEST_NAME = 8, 4, 40


class Stripe(NamedTuple):
    """Part of a card's bar, from 0 to 1."""

    start: float
    end: float
    colour: str


class Card(NamedTuple):
    """The box that is drawn for one node."""

    node: int
    parent: int  # an index among the cards; the root's is its own
    condition: str
    heading: str
    figure: str  # beside the heading
    lines: list[str]
    bar: list[Stripe]
    colour: str
    share: float  # of the training weight
    is_end: bool  # a leaf, or a split that is folded


class Legend(NamedTuple):
    title: str
    entries: list[tuple[str, str]]  # text and colour
    note: str


def make_cards(
    model: Model, max_depth: int | None, max_leaves: int | None, node_numbers: bool = False
) -> tuple[list[Card], Legend]:
    """Return the cards in level order, and the legend. A folded split says how many leaves it hides."""
    tree, unfolded = model.tree_, shown_splits(model.tree_, max_depth, max_leaves)
    is_shown = unfolded[tree.parent]
    is_shown[0] = True
    nodes, places = np.flatnonzero(is_shown), np.cumsum(is_shown) - 1
    conditions = [
        "",
        *(
            text
            for node in np.flatnonzero(unfolded).tolist()
            for text in conditions_at(model, node, _MOST_CATEGORIES)
        ),
    ]
    summaries, legend = _summaries(model, is_shown)
    shares = (weights := model.training_statistics()[0]) / weights[0]
    is_weighted = not tree.shares_missing and not np.allclose(
        shares * tree.n_node_samples[0], tree.n_node_samples
    )
    notes = [legend.note, *["Figures are smoothed estimates."] * (not np.allclose(tree.value, tree.observed))]
    notes += ["Classes are reweighted."] * (model.class_factors is not None)
    legend = legend._replace(note=" ".join(notes + ["The share beside the rows is by weight."] * is_weighted))
    leaves = tree.sum_upward(tree.is_leaf.astype(np.int64))
    cards = []
    for node, condition, (heading, figure, lines, bar, colour) in zip(
        nodes.tolist(), conditions, summaries, strict=True
    ):
        rows = (
            max(1, round(tree.weighted_n_node_samples[node]))
            if tree.shares_missing
            else tree.n_node_samples[node]
        )
        lines = [
            *lines,
            f"#{node} · " * node_numbers + f"{counted(int(rows), 'row')} · {percent_text(shares[node])}",
        ]
        lines += [f"{counted(leaves[node], 'leaf')} folded"] * bool(leaves[node] > 1 and not unfolded[node])
        parent, share = int(places[tree.parent[node]]), float(shares[node])
        cards.append(
            Card(node, parent, condition, heading, figure, lines, bar, colour, share, not unfolded[node])
        )
    return cards, legend


# A card's heading, figure, lines, bar and colour.
Summary = tuple[str, str, list[str], list[Stripe], str]


def short(name: object) -> str:
    """Return a name as printable text, cut short if it is long."""
    text = printable(str(name))
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def _summaries(model: Model, shown: Mask) -> tuple[list[Summary], Legend]:
    if len(model.targets) > 1:
        return _multi_output_summaries(model, shown)
    return (_class_summaries if model.is_classifier else _number_summaries)(model, shown)


def _class_summaries(model: Model, shown: Mask) -> tuple[list[Summary], Legend]:
    values, labels = model.tree_.value[shown], [*map(short, model.classes_)]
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
        lines = [" · ".join(others[:2])] if others and not is_few else []
        colour = palette.CLASSES[chosen] if is_few else palette.MUTED
        summaries.append((labels[chosen], percent_text(shares[chosen]), lines, bar, colour))
    entries = zip(labels, palette.CLASSES, strict=False)
    if not is_few:
        entries = zip(
            ["likeliest class", "second", "third", "the rest"], [*palette.RANKS, palette.TRACK], strict=True
        )
    return summaries, Legend(
        short(model.targets[0].name or "class"), list(entries), "Bars show the classes' shares."
    )


def _spreads(model: Model) -> tuple[Floats | None, str]:
    """Return each node's spread if its impurity gives one, and the legend's note on the bars."""
    impurity = model.tree_.impurity
    criterion = model.node_criterion
    if criterion is None or criterion.variance_power is None:
        return None, "A bar marks the node's value."
    spreads = impurity ** (criterion.variance_power / 2)
    if criterion.predicts_median:
        return spreads, "Bars show the median ± the mean distance from it."
    return spreads, "Bars show the mean ± one standard deviation."


def _number_summaries(model: Model, shown: Mask) -> tuple[list[Summary], Legend]:
    values, (spreads, note) = model.tree_.value[shown, 0, 0], _spreads(model)
    reach = np.zeros(len(values)) if spreads is None else spreads[shown]
    lowest, span = (values - reach).min(), np.ptp(np.r_[values - reach, values + reach]) or 1
    lows, middles, highs = (
        0.01 + 0.98 * (one - lowest) / span for one in (values - reach, values, values + reach)
    )
    # The root's value is the middle of the scale of colours.
    sides = np.where(values < values[0], values[0] - values.min(), values.max() - values[0])
    colours = [
        palette.ramp(float(share)) for share in 0.5 + (values - values[0]) / np.where(sides > 0, 2 * sides, 1)
    ]
    texts = number_texts(values)
    decimals = len(texts[0].partition(".")[2])
    summaries: list[Summary] = []
    for place, (text, colour) in enumerate(zip(texts, colours, strict=True)):
        bar = [
            Stripe(lows[place], highs[place], colour),
            Stripe(middles[place] - 0.01, middles[place] + 0.01, palette.INK),
        ]
        size = (
            f"{reach[place]:.3g}" if any("e" in one for one in texts[:1]) else f"{reach[place]:,.{decimals}f}"
        )
        summaries.append((text, "" if spreads is None else f"± {size}", [], bar, colour))
    ends = dict.fromkeys([int(values.argmin()), 0, int(values.argmax())])
    return summaries, Legend(
        short(model.targets[0].name or "value"), [(texts[at], colours[at]) for at in ends], note
    )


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
        summaries.append((first, "", rest, [], palette.CLASSES[0]))
    return summaries, Legend(
        "step" * is_step, [], f"Each node shows up to {_MOST_TARGETS} of its {len(names)} values."
    )
