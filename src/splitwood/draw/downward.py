"""A tree that grows down the page. A split's column is named once, between its card and its branches."""

from typing import NamedTuple

import numpy as np

from splitwood.arrays import Floats
from splitwood.draw import palette
from splitwood.draw.cards import Card
from splitwood.draw.layout import squeezed, tidy_centres
from splitwood.draw.shapes import (
    BAND,
    LINE,
    MARGIN,
    PAGE_WIDTH,
    SMALL,
    TEXT,
    Box,
    Curve,
    Scene,
    Text,
    heading_width,
)
from splitwood.draw.text_metrics import GLUE, widest, wrap

_ROOM = PAGE_WIDTH - 2 * MARGIN
# The widths of cards, gaps and labels, from the most generous. The first that fits the page is used.
_SPACINGS = ((104, 22, 170), (84, 12, 120), (60, 6, 84))
_MOST_ON_A_PAGE = 150
_WIDEST_BRANCH = 11
_STEM = 7
_BAR = 5


class Plan(NamedTuple):
    """Where everything goes across the page. The arrays and lists are by card."""

    labels: list[list[str]]
    columns: list[list[str]]
    tests: list[list[str]]
    widths: Floats
    centres: Floats
    column_centres: Floats
    width: float


def plan_within_page(cards: list[Card]) -> Plan | None:
    """Return the plan, if it is no wider than a page."""
    if len(cards) > _MOST_ON_A_PAGE:
        return None
    plan = plan_downward(cards)
    return plan if plan.width <= _ROOM + 1e-6 else None


def plan_downward(cards: list[Card]) -> Plan:
    splits = [place for place, card in enumerate(cards) if not card.is_end]
    # Each split's name is laid out as one more node, so that it may reach out over the leaves beside it.
    # The entries are a depth, whether it is a name, and a card.
    order = sorted(
        [(cards[at].depth, 0, at) for at in range(len(cards))] + [(cards[at].depth, 1, at) for at in splits]
    )
    places = {(is_name, at): place for place, (_, is_name, at) in enumerate(order)}
    parents = [places[0, at] if is_name else places.get((1, cards[at].parent), 0) for _, is_name, at in order]
    own, names = (
        np.array([places.get((kind, at), places[0, at]) for at in range(len(cards))]) for kind in (0, 1)
    )
    for narrowest, gap, label_width in _SPACINGS:
        widths = np.array(
            [
                max(heading_width(one), widest([one.count_text, *one.details], SMALL) + 10, narrowest)
                for one in cards
            ]
        )
        labels = [
            wrap(one.condition, TEXT, max(label_width, width))
            for one, width in zip(cards, widths, strict=True)
        ]
        columns = [wrap(one.column, TEXT, 1.6 * label_width, True) for one in cards]
        tests = [wrap(one.test.replace(" = ", f"{GLUE}={GLUE}"), SMALL, 1.6 * label_width) for one in cards]
        sizes = np.zeros(len(order))
        sizes[names] = [
            max(widest(a, TEXT, True), widest(b, SMALL)) + gap + 8
            for a, b in zip(columns, tests, strict=True)
        ]
        sizes[own] = np.maximum(widths, [widest(lines, TEXT) + 6 for lines in labels]) + gap
        centres = tidy_centres(parents, sizes.tolist())
        if (centres + sizes / 2).max() <= _ROOM:
            break
    else:  # even the tightest spacing is too wide, so let the subtrees reach over each other
        narrow = squeezed(
            centres, sizes, np.array([2 * depth + is_name for depth, is_name, _ in order]), _ROOM
        )
        # A name must stay below its own card.
        if narrow is not None and (abs(narrow[names] - narrow[own]) <= sizes[names] / 3).all():
            centres = narrow
    return Plan(labels, columns, tests, widths, centres[own], centres[names], (centres + sizes / 2).max())


def add_downward(scene: Scene, cards: list[Card], plan: Plan) -> None:
    """Add the tree below what the scene has. Each depth has its own bands for labels, cards and names."""
    parents = [card.parent for card in cards]
    depths = [card.depth for card in cards]
    scene.width = max(scene.width, plan.width + 2 * MARGIN)
    xs, name_xs = (one + (scene.width - plan.width) / 2 for one in (plan.centres, plan.column_centres))
    heights = np.array(
        [BAND + 6 + (_BAR + 4) * bool(card.bar) + 13 * (1 + len(card.details)) for card in cards]
    )
    label_heights = LINE * np.array([*map(len, plan.labels)]) + 6
    name_heights = (
        LINE * np.array([len(a) + len(b) for a, b in zip(plan.columns, plan.tests, strict=True)]) + 4
    )
    reaches = np.clip(abs(xs - name_xs[parents]) / 4, 20, 40)
    is_split = np.array([not card.is_end for card in cards])
    levels = np.array(depths)
    # A name goes below any taller card that it reaches under.
    drops = heights + _STEM
    for at in np.flatnonzero(is_split).tolist():
        reach = max(widest(plan.columns[at], TEXT, True), widest(plan.tests[at], SMALL)) + 8
        is_near = (levels == levels[at]) & (abs(xs - name_xs[at]) < (plan.widths + reach) / 2)
        drops[at] = max(drops[at], heights[is_near].max(initial=0) + 3)
    # For each depth, the heights of its branches' curves, of their labels, and of its cards with their names.
    bands = np.zeros((depths[-1] + 1, 3))
    np.maximum.at(
        bands, depths, np.c_[reaches, label_heights, np.where(is_split, drops + name_heights, heights)]
    )
    bands[0, :2] = 0
    starts = (bands.cumsum().reshape(-1, 3) - bands + scene.height)[depths]
    for at, card in enumerate(cards):
        fork, label_top, top = starts[at]
        x = xs[at]
        thickness = 1.2 + (_WIDEST_BRANCH - 1.2) * card.share
        _add_card(scene, card, x - plan.widths[at] / 2, top, plan.widths[at], heights[at])
        if not card.is_end:
            y = top + drops[at]
            scene.curves.append(
                Curve(((x, top + heights[at]),) * 2 + ((x, y),) * 2, thickness, palette.BRANCH)
            )
            scene.texts.append(Text(name_xs[at], y + 12, plan.columns[at], TEXT, anchor="middle", bold=True))
            y += 12 + LINE * len(plan.columns[at])
            scene.texts.append(Text(name_xs[at], y, plan.tests[at], SMALL, palette.MUTED, "middle"))
        if at:
            up = card.parent
            end = top - label_heights[at]
            origin = name_xs[up]
            middle = (fork + label_top) / 2
            below_name = starts[up, 2] + drops[up] + name_heights[up]
            points = [(origin, below_name)] * 2 + [(origin, fork)] * 2
            points += [(origin, middle), (x, middle), *[(x, label_top)] * 2, *[(x, end)] * 2]
            scene.curves.append(Curve(tuple(points), thickness, palette.BRANCH))
            scene.texts.append(Text(x, end + 13, plan.labels[at], TEXT, anchor="middle"))
    scene.height += bands.sum()


def _add_card(scene: Scene, card: Card, x: float, y: float, width: float, height: float) -> None:
    edge = palette.mix(card.colour, palette.INK, 0.25) if card.is_end else palette.LINE
    fill = palette.mix(card.colour, palette.PAPER, 0.88) if card.is_end else palette.PAPER
    scene.boxes.append(Box(x, y, width, height, fill, edge, 5))
    scene.boxes.append(Box(x + 0.5, y + 0.5, width - 1, BAND - 0.5, card.colour, None, 4.5))
    scene.boxes.append(Box(x + 0.5, y + BAND / 2, width - 1, BAND / 2, card.colour))
    scene.add_heading(card, x, y, width)
    scene.add_bar(card, x + 6, y + BAND + 5, width - 12, _BAR)
    baseline = y + BAND + 13 + (_BAR + 4) * bool(card.bar)
    scene.texts.append(
        Text(x + width / 2, baseline, [card.count_text, *card.details], SMALL, anchor="middle", spacing=13)
    )
