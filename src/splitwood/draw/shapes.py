"""Boxes, curves, polygons and text, which SVG and Matplotlib draw alike. y grows downward."""

from dataclasses import dataclass, field
from typing import NamedTuple

from splitwood.draw import palette
from splitwood.draw.cards import Card
from splitwood.draw.text_metrics import SMALL as SMALL
from splitwood.draw.text_metrics import width_of

# A picture of this size fits an A4 page with margins of 10 mm, and its smallest text is then 7 points.
PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 840, 1220, 14
TEXT, LINE = 12, 14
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


class Polygon(NamedTuple):
    points: tuple[Point, ...]
    colour: str
    width: float = 0  # of a line through the points; 0 fills the shape instead
    opacity: float = 1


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
    polygons: list[Polygon] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    def include(self, other: "Scene", x: float, y: float) -> None:
        """Add another scene, with its top left at this point."""

        def moved(points: tuple[Point, ...]) -> tuple[Point, ...]:
            return tuple((across + x, down + y) for across, down in points)

        self.curves += (one._replace(points=moved(one.points)) for one in other.curves)
        self.boxes += (one._replace(x=one.x + x, y=one.y + y) for one in other.boxes)
        self.polygons += (one._replace(points=moved(one.points)) for one in other.polygons)
        self.texts += (one._replace(x=one.x + x, y=one.y + y) for one in other.texts)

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
