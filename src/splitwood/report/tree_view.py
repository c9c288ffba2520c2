"""A tree's nodes as tree_view.js draws them, in the report and in the editor."""

from typing import Any

import numpy as np

from splitwood.draw.cards import make_cards
from splitwood.draw.summaries import Legend
from splitwood.explain.rules import path_conditions, paths
from splitwood.explain.text import conditions_at, shown_splits
from splitwood.model.fitted import Model
from splitwood.wording import printable

_LEAVES_OPEN = 16
_MOST_CATEGORIES = 40
_CATEGORIES_ON_A_CARD = 4

Nodes = list[dict[str, Any]]


def view_nodes(routes: Model, figures: Model, numbers: list[int]) -> tuple[Nodes, Legend]:
    """Return every node in level order, and the legend.

    The conditions are those of `routes` and the figures those of `figures`, which has the same shape.
    `numbers` are the nodes' numbers in the whole model.
    """
    tree = routes.tree
    cards, legend = make_cards(figures, None, None)
    nodes: Nodes = [
        {
            "id": numbers[card.node],
            "parent": numbers[card.parent],
            "condition": "",
            "heading": card.heading,
            "figure": card.figure,
            "lines": [*[card.test] * bool(card.test), *card.lines],
            "bar": [[round(start, 4), round(end, 4), colour] for start, end, colour in card.bar],
            "colour": card.colour,
            "weight": float(figures.tree.weighted_n_node_samples[card.node]),
        }
        for card in cards
    ]
    has_one_class = figures.is_classifier and len(figures.targets) == 1
    for leaf in np.flatnonzero(tree.is_leaf).tolist():  # what a search finds it by
        answer = printable(str(figures.node_predictions[leaf])) if has_one_class else nodes[leaf]["heading"]
        nodes[leaf]["answer"] = answer
    is_open = shown_splits(tree, None, _LEAVES_OPEN)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        nodes[node] |= {"isSplit": True, "open": bool(is_open[node])}
        conditions = conditions_at(routes, node, _CATEGORIES_ON_A_CARD)
        for child, condition in zip(tree.children(node), conditions, strict=True):
            nodes[child]["condition"] = condition
    for node, path, _ in paths(routes, _MOST_CATEGORIES):
        if node and "rule" not in nodes[node]:  # only its own step; the script gathers the rest
            parent = int(tree.parent[node])
            key = -1 - parent if -1 - parent in path else int(tree.feature[parent])
            nodes[node]["rule"] = [key, *path_conditions(routes, {key: path[key]}, _MOST_CATEGORIES)]
    return nodes, legend
