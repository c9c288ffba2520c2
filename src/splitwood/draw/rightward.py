"""A tree with a row for each node, indented by depth. Its figures line up, and any size is a page wide."""

from splitwood.draw import palette
from splitwood.draw.cards import Card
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
from splitwood.draw.text_metrics import widest, wrap
from splitwood.explain.layout import percent_text

_INDENT = 20
_GAP = 12
_BAR_WIDTH = 90
_NARROWEST_LABEL = 170
_WIDEST_BRANCH = 6


def add_rightward(scene: Scene, cards: list[Card]) -> None:
    """Add the tree below what the scene has."""
    cells = [[card.count_text, percent_text(card.share), " · ".join(card.details)] for card in cards]
    cell_widths = [widest([*column], SMALL) for column in zip(*cells, strict=True)]
    chip = max(map(heading_width, cards)) + 4
    bar = _BAR_WIDTH * any(card.bar for card in cards)
    figures = chip + bar + sum(cell_widths) + 5 * _GAP
    lefts = [MARGIN + 18 + _INDENT * card.depth for card in cards]
    rooms = [max(PAGE_WIDTH - MARGIN - figures - left - _GAP, _NARROWEST_LABEL) for left in lefts]
    labels = [wrap(_label(cards, card), TEXT, room) for card, room in zip(cards, rooms, strict=True)]
    tests = [wrap(card.test, SMALL, room) for card, room in zip(cards, rooms, strict=True)]
    start = _GAP + max(
        left + max(widest(label, TEXT), widest(test, SMALL))
        for left, label, test in zip(lefts, labels, tests, strict=True)
    )
    scene.width = max(scene.width, start + figures + MARGIN)
    count_end = start + chip + bar + cell_widths[0] + 2 * _GAP
    share_end = count_end + _GAP + cell_widths[1]
    scene.texts.append(Text(share_end, scene.height + 8, ["share of all"], SMALL, palette.MUTED, "end"))
    y = scene.height + 14
    middles = {}
    for at in _depth_first(cards):
        card = cards[at]
        left = lefts[at]
        height = BAND + LINE * (len(labels[at]) + len(tests[at]) - 1)
        middles[at] = middle = y + BAND / 2
        if card.is_end:
            tint = palette.mix(card.colour, palette.TRACK, 0.7)
            shade = palette.mix(tint, palette.PAPER, 0.6)
            scene.boxes.append(Box(left - 4, y, scene.width - MARGIN - left + 4, height, shade, None, 4))
        else:
            scene.boxes.append(Box(left - 14, middle - 4, 8, 8, palette.MUTED, None, 4))
        if at:
            x = lefts[card.parent] - 10
            end = left - (4 if card.is_end else 10)
            points = [(x, middles[card.parent])] * 2 + [(x, middle - 9)] * 2
            points += [(x, middle - 3), (x + 3, middle), *[(x + 9, middle)] * 2, *[(end, middle)] * 2]
            scene.curves.append(Curve(tuple(points), 1.2 + _WIDEST_BRANCH * card.share, palette.BRANCH))
        baseline = middle + 4.2
        scene.texts.append(Text(left, baseline, labels[at], TEXT))
        scene.texts.append(Text(left, baseline + LINE * len(labels[at]), tests[at], SMALL, palette.MUTED))
        scene.boxes.append(Box(start, y, chip, BAND, card.colour, None, 4))
        scene.add_heading(card, start, y, chip)
        scene.add_bar(card, start + chip + _GAP, middle - 4, bar, 8)
        count, share, rest = cells[at]
        scene.texts.append(Text(count_end, baseline, [count], SMALL, anchor="end"))
        scene.texts.append(Text(share_end, baseline, [share], SMALL, palette.MUTED, "end"))
        scene.texts.append(Text(share_end + _GAP, baseline, [rest] * bool(rest), SMALL))
        y += height + 2
    scene.height = y


def _label(cards: list[Card], card: Card) -> str:
    if not card.node:
        return "All rows"
    return f"{cards[card.parent].column}{':' * (card.condition[0] not in '>≤')} {card.condition}"


def _depth_first(cards: list[Card]) -> list[int]:
    children: list[list[int]] = [[] for _ in cards]
    for at in range(1, len(cards)):
        children[cards[at].parent].append(at)
    order = []
    stack = [0]
    while stack:
        order.append(at := stack.pop())
        stack += reversed(children[at])
    return order
