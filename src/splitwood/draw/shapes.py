"""Boxes, curves and text, which SVG and Matplotlib draw alike. y grows downward."""

from dataclasses import dataclass, field
from typing import NamedTuple

from splitwood.draw import palette
from splitwood.draw.cards import Card
from splitwood.draw.text_metrics import width_of

# A picture of this size fits an A4 page with margins of 10 mm, and its smallest text is then 7 points.
PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 840, 1220, 14
TEXT, SMALL, LINE = 12, 11, 14
BAND = 20  # the height of the coloured part of a card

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
    points: tuple[Point, ...]  # a start, and three more for each cubic Bézier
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
    spacing: float = LINE


@dataclass
class Scene:
    width: float = 0
    height: float = 0
    description: str = ""
    # In the order in which they are painted.
    curves: list[Curve] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    def add_heading(self, card: Card, x: float, y: float, width: float) -> None:
        """Write a card's heading and figure, on a band of its colour whose top left is given."""
        ink = palette.ink_on(card.colour)
        y = y + BAND / 2 + 4.2
        if card.figure:
            self.texts.append(Text(x + 6, y, [card.heading], TEXT, ink, bold=True))
            self.texts.append(Text(x + width - 6, y, [card.figure], SMALL, ink, "end"))
        else:
            self.texts.append(Text(x + width / 2, y, [card.heading], TEXT, ink, "middle", bold=True))

    def add_bar(self, card: Card, x: float, y: float, width: float, height: float) -> None:
        self.boxes += [Box(x, y, width, height, palette.TRACK)] * bool(card.bar)
        for start, end, colour in card.bar:
            reach = 1.5 * (colour == palette.INK)  # a mark stands out from the bar
            self.boxes.append(
                Box(x + width * start, y - reach, width * (end - start), height + 2 * reach, colour)
            )


def heading_width(card: Card) -> float:
    return width_of(card.heading, TEXT, True) + (width_of(card.figure, SMALL) + 4) * bool(card.figure) + 12
