"""A tree as boxes, curves and text, which SVG and Matplotlib draw alike. y grows downward."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from splitwood.draw import palette
from splitwood.draw.cards import Card, Legend, make_cards
from splitwood.draw.layout import tidy_centres
from splitwood.draw.text_metrics import width_of, wrap
from splitwood.model.fitted import Model
from splitwood.model.selecting import tree_of

_TEXT, _SMALL, _LINE = 12, 10.5, 15
_MARGIN, _PADDING, _BAR, _CLEARANCE = 16, 8, 8, 4
_WIDEST_BRANCH, _MOST_LABEL_LINES, _NARROWEST_CARD = 14, 5, 104
# A tree with more leaves grows to the right, since a page scrolls down.
_MOST_LEAVES_DOWNWARD = 10

Point = tuple[float, float]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    stroke: str | None = None
    radius: float = 0


class Curve(NamedTuple):
    points: tuple[Point, Point, Point, Point]  # a cubic Bézier's
    width: float
    colour: str


class Text(NamedTuple):
    x: float
    y: float  # the first line's baseline
    lines: list[str]
    size: float
    colour: str = palette.INK
    anchor: str = "start"
    bold: bool = False
    spacing: float = _LINE


@dataclass
class Scene:
    width: float = 0
    height: float = 0
    description: str = ""
    # In the order in which they are painted.
    curves: list[Curve] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def make_scene(
    model: Any,
    tree: int | None,
    max_depth: int | None,
    max_leaves: int | None,
    direction: str,
    node_numbers: bool,
) -> Scene:
    if direction not in ("auto", "down", "right"):
        raise ValueError(f"direction must be 'auto', 'down' or 'right', not {direction!r}.")
    fitted = tree_of(model, tree)
    cards, legend = make_cards(fitted, max_depth, max_leaves, node_numbers)
    is_down = direction == "down" or (direction == "auto" and is_small(cards))
    scene = Scene(description=_describe(fitted))
    _add_tree(scene, cards, is_down, _add_legend(scene, legend))
    return scene


def is_small(cards: list[Card]) -> bool:
    return sum(card.is_end for card in cards) <= _MOST_LEAVES_DOWNWARD


def _describe(model: Model) -> str:
    return f"A decision tree with {model.get_n_leaves():,} leaves"


def _add_legend(scene: Scene, legend: Legend) -> float:
    """Add the legend, and return the y at which it ends."""
    x, y = float(_MARGIN), _MARGIN + _TEXT
    if legend.title:
        scene.texts.append(Text(x, y, [legend.title], _TEXT, bold=True))
        x += width_of(legend.title, _TEXT, True) + 12
    for text, colour in legend.entries:
        if x > 640:
            x, y = _MARGIN, y + _LINE + 3
        scene.boxes.append(Box(x, y - 10, 11, 11, colour, radius=2))
        scene.texts.append(Text(x + 16, y, [text], _TEXT))
        x += width_of(text, _TEXT) + 28
        scene.width = max(scene.width, x)
    lines = wrap(f"{legend.note} Wider branches carry more rows.", _SMALL, 640, 3)
    scene.texts.append(Text(_MARGIN, y + _LINE + 3, lines, _SMALL, palette.MUTED))
    scene.width = max(scene.width, *(width_of(line, _SMALL) + 2 * _MARGIN for line in lines))
    return y + (1 + len(lines)) * _LINE + 6


def _card_size(card: Card) -> Point:
    heading = width_of(card.heading, _TEXT, True) + 8 + width_of(card.figure, _TEXT)
    width = max(heading, *(width_of(line, _SMALL) for line in card.lines)) + 2 * _PADDING
    return max(width, _NARROWEST_CARD), 29 + (_BAR + 4) * bool(card.bar) + 13 * len(card.lines)


def _add_tree(scene: Scene, cards: list[Card], is_down: bool, top: float) -> None:
    """Lay out the tree. Each depth has separate bands for branches, labels and cards, so none overlap."""
    along, across = (1, 0) if is_down else (0, 1)
    labels = [wrap(card.condition, _TEXT, 165 if is_down else 220, _MOST_LABEL_LINES) for card in cards]
    label_sizes = np.array(
        [
            (max((width_of(line.rstrip(), _TEXT) for line in lines), default=0), _LINE * len(lines))
            for lines in labels
        ]
    )
    sizes, parents, depths = np.array([*map(_card_size, cards)]), [card.parent for card in cards], [0]
    for parent in parents[1:]:
        depths.append(depths[parent] + 1)
    extents = np.maximum(sizes[:, across], label_sizes[:, across]) + (14 if is_down else 8)
    centres = tidy_centres(parents, extents.tolist())

    bands = np.zeros((depths[-1] + 1, 3))
    reaches = np.clip(np.abs(centres - centres[parents]) / 6, 36, 90)
    np.maximum.at(bands, depths, np.c_[reaches, label_sizes[:, along] + 2 * _CLEARANCE, sizes[:, along]])
    bands[0, :2] = 0
    starts = (bands.cumsum().reshape(-1, 3) - bands + (top if is_down else _MARGIN))[depths]
    spare = max(scene.width - 2 * _MARGIN - (centres + extents / 2).max(), 0)
    centres += _MARGIN + spare / 2 if is_down else top

    def point(forward: float, sideways: float) -> Point:
        return (sideways, forward) if is_down else (forward, sideways)

    for place, card in enumerate(cards):
        (routing, label_start, start), centre = starts[place], centres[place]
        if not is_down:  # cards of one depth are as wide as each other, so their branches start in line
            sizes[place, 0] = bands[depths[place], 2]
        _add_card(scene, card, *point(start, centre - sizes[place, across] / 2), *sizes[place])
        if place == 0:
            continue
        origin, middle, end = (
            centres[card.parent],
            (routing + label_start) / 2,
            start - 2 * _CLEARANCE - label_sizes[place, along],
        )
        width = 1.5 + (_WIDEST_BRANCH - 1.5) * card.share
        colour = palette.mix(card.colour, palette.PAPER, 0.5)
        bend = (
            point(routing, origin),
            point(middle, origin),
            point(middle, centre),
            point(label_start, centre),
        )
        scene.curves.append(Curve(bend, width, colour))
        behind = starts[card.parent, 2] + sizes[card.parent, along]
        for first, last, line in (behind - 1, routing + 0.5, origin), (label_start - 0.5, end, centre):
            if last - first > 1.5:
                scene.curves.append(
                    Curve((point(first, line),) * 2 + (point(last, line),) * 2, width, colour)
                )
        height = label_sizes[place, 1]
        x, y = (centre, start - _CLEARANCE - height) if is_down else ((start + end) / 2, centre - height / 2)
        scene.texts.append(Text(x, y + 11.5, labels[place], _TEXT, anchor="middle"))
    far = point((starts[:, 2] + sizes[:, along]).max(), (centres + extents / 2).max())
    scene.width, scene.height = max(scene.width, far[0] + _MARGIN), far[1] + _MARGIN


def _add_card(scene: Scene, card: Card, x: float, y: float, width: float, height: float) -> None:
    fill = palette.mix(card.colour, palette.PAPER, 0.86) if card.is_end else palette.PAPER
    scene.boxes.append(Box(x, y, width, height, fill, card.colour if card.is_end else palette.LINE, 6))
    x, width, y = x + _PADDING, width - 2 * _PADDING, y + 18
    scene.texts.append(Text(x, y, [card.heading], _TEXT, bold=True))
    scene.texts += [Text(x + width, y, [card.figure], _TEXT, anchor="end")] * bool(card.figure)
    if card.bar:
        scene.boxes.append(Box(x, y + 6, width, _BAR, palette.PAPER if card.is_end else palette.TRACK))
        scene.boxes += [
            Box(x + width * start, y + 6, width * (end - start), _BAR, colour)
            for start, end, colour in card.bar
        ]
        y += _BAR + 4
    scene.texts.append(Text(x, y + 15, card.lines, _SMALL, palette.MUTED, spacing=13))
