"""What a picture says about each node, whatever draws it."""

from typing import NamedTuple

import numpy as np

from splitwood.arrays import Array
from splitwood.draw import palette
from splitwood.draw.labels import MOST_CATEGORIES, branch_label
from splitwood.draw.summaries import Legend, Stripe, Summary, summarize
from splitwood.draw.text_metrics import short
from splitwood.explain.layout import count_texts, percent_text
from splitwood.explain.notes import SET_BY_HAND, decision_notes, significance_notes, significance_text
from splitwood.explain.outputs import has_exposure
from splitwood.explain.rates import event_rates, is_smoothed, is_weighted
from splitwood.explain.text import branches_at, shown_splits
from splitwood.model.fitted import Model
from splitwood.wording import counted

MOST_LEAVES = 256
_LONGEST_COLUMN = 56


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
    count_text: str  # its rows, or the events among them
    details: list[str]
    size: str  # a fuller count, for where there is room
    bar: list[Stripe]
    colour: str
    share: float  # of the training weight
    is_end: bool  # a leaf, or a split that is folded

    @property
    def lines(self) -> list[str]:
        """The details and the size. The size gives the rows, so no other line need."""
        return [line for line in self.details if not self.size.startswith(f"{line} ")] + [self.size]


def make_cards(
    model: Model,
    max_depth: int | None,
    max_leaves: int | None,
    node_numbers: bool = False,
    has_bars: bool = True,
) -> tuple[list[Card], Legend]:
    """Return the cards in level order, and the legend. A folded split says how many leaves it hides."""
    tree = model.tree
    unfolded = shown_splits(model.tree, max_depth, max_leaves)
    is_shown = unfolded[tree.parent]
    is_shown[0] = True
    nodes = np.flatnonzero(is_shown)
    places = np.cumsum(is_shown) - 1
    splits = np.flatnonzero(unfolded).tolist()
    conditions = [
        "",
        *(branch_label(one) for at in splits for one in branches_at(model, at, MOST_CATEGORIES)),
    ]
    event = event_rates(model)
    summaries = summarize(model, event, is_shown, ~unfolded[is_shown])
    weights = model.training_statistics()[0]
    rows = _row_counts(model, weights)
    leaves = tree.sum_upward(tree.is_leaf.astype(np.int64))
    has_weights, is_decided = is_weighted(model), tree.is_decided
    amounts = count_texts(weights[nodes], weights[nodes])
    cards: list[Card] = []
    for node, condition, summary, amount in zip(
        nodes.tolist(), conditions, summaries.nodes, amounts, strict=True
    ):
        is_end = not unfolded[node]
        parent = int(places[tree.parent[node]])
        share = float(weights[node] / weights[0])
        rows_text = counted(int(rows[node]), "row") if model.counts_rows else f"cover {amount}"
        details = [rows_text] if event and has_weights else []
        details += [f"exposure {amount}"] * has_exposure(model)
        details += summary.details
        details += [SET_BY_HAND] * bool(is_decided[node])
        details += [f"{counted(leaves[node], 'leaf')} folded"] * bool(leaves[node] > 1 and is_end)
        details += [f"#{node}"] * node_numbers
        column = "" if is_end else model.schema.columns[tree.feature[node]].name
        cards.append(
            Card(
                node,
                parent,
                depth=cards[parent].depth + 1 if node else 0,
                condition=condition,
                column=short(column, _LONGEST_COLUMN),
                test="" if is_end else significance_text(model, node),
                heading=summary.heading,
                figure=summary.figure,
                count_text=f"{summary.events} of {summary.total}" if event else rows_text,
                details=details,
                size=f"{rows_text} · {_events_text(summary, has_weights) if event else percent_text(share)}",
                bar=summary.bar,
                colour=palette.behind_text(summary.colour),
                share=share,
                is_end=is_end,
            )
        )
    notes = [summaries.legend.note]
    notes += [summaries.bar_note] * bool(has_bars and summaries.bar_note)
    if has_exposure(model):
        notes += ["Any percentage is of the exposure."]
    elif has_weights:
        notes += ["All but the numbers of rows are by weight."]
    if not event:
        notes += ["Figures are smoothed estimates."] * is_smoothed(model)
        notes += ["Classes are reweighted."] * (model.class_factors is not None)
    notes += decision_notes(model, always=True) + significance_notes(model)
    return cards, summaries.legend._replace(note=" ".join(notes))


def _row_counts(model: Model, weights: Array) -> Array:
    """Return each node's rows. One that is shared among branches counts in part in each."""
    tree = model.tree
    if not tree.shares_missing:
        return tree.n_node_samples
    return np.maximum(np.round(weights / weights[0] * tree.n_node_samples[0]), 1)


def _events_text(summary: Summary, has_weights: bool) -> str:
    if has_weights:
        return f"{summary.events} of {summary.total} by weight"
    return f"{summary.events} {summary.figure or 'events'}"
