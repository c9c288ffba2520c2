"""Small charts and tables for the report, as markup. A drawing scales whole, so its text fits anywhere."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from splitwood.draw import palette
from splitwood.draw.text_metrics import shortened, width_of
from splitwood.draw.ticks import apart, plain, round_ticks
from splitwood.explain.layout import number_texts
from splitwood.report.text_fit import FONT, flowing

WIDTH = 320
LINE = 16
_HEIGHT = 230
_TOP = 28
_BOTTOM = 40
_EDGE = 6
_WIDEST_TICK = 130
_WIDEST_NAME_BESIDE = 195

Spelling = Callable[[Any], list[str]]


class Series(NamedTuple):
    x: Any
    y: Any
    name: str = ""
    style: str = "line"  # or "dots" (a line with them), "bars", or "guide" (a dashed line)
    colour: str = ""  # by default, the palette's next


class Axis(NamedTuple):
    title: str
    spell: Spelling | None = None
    ticks: Sequence[float] | None = None
    spans: Sequence[float] = ()  # values that it must reach, besides the series'


class Scale(NamedTuple):
    """Places the values from `low` to `high` between two coordinates."""

    low: float
    high: float
    start: float
    end: float

    @staticmethod
    def of(values: Any, start: float, end: float) -> "Scale":
        low, high = float(np.min(values)), float(np.max(values))
        margin = max(abs(low), abs(high)) * 0.05 or 1
        margin *= high - low <= 1e-9 * margin
        return Scale(low - margin, high + margin, start, end)

    def __call__(self, value: Any) -> Any:
        share = (np.asarray(value, float) - self.low) / (self.high - self.low)
        return self.start + share * (self.end - self.start)

    def ticks(self, axis: Axis) -> tuple[Sequence[float], list[str]]:
        ticks = axis.ticks or round_ticks(self.low, self.high)
        return ticks, [shortened(one, _WIDEST_TICK) for one in (axis.spell or plain)(ticks)]


def figure(title: str, content: str, note: str = "") -> str:
    paragraph = f'<p class="note">{flowing(note)}</p>' * bool(note)
    return f"<figure><figcaption>{flowing(title, bold=True)}</figcaption>{content}{paragraph}</figure>"


def drawing(height: float, parts: Iterable[str], description: str) -> str:
    return (
        f'<svg viewBox="0 0 {WIDTH} {height:.0f}" style="max-width:{1.4 * WIDTH:.0f}px;font-size:{FONT}px" '
        f'role="img" aria-label="{escape(description)}">{"".join(parts)}</svg>'
    )


def label(text: str, x: float, y: float, anchor: str = "start", widest: float = WIDTH, ink: str = "") -> str:
    """Return a line of text. If it has to be shortened, pointing at it shows the whole."""
    short = shortened(text, widest)
    fill = f' fill="{ink}"' * bool(ink)
    element = f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{fill}>{escape(short)}</text>'
    return element if short == text else f"<g><title>{escape(text)}</title>{element}</g>"


def rule(x1: float, y1: float, x2: float, y2: float, colour: str = palette.TRACK) -> str:
    return f'<path d="M{x1:.1f},{y1:.1f}L{x2:.1f},{y2:.1f}" stroke="{colour}"/>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def dot(x: float, y: float, colour: str, radius: float = 3) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" fill="{colour}"/>'


def legend(keys: Iterable[tuple[str, str]]) -> str:
    """Return a key to these names and colours."""
    items = "".join(
        f'<span><i style="background:{colour}"></i>{flowing(name)}</span>' for name, colour in keys
    )
    return f'<p class="legend">{items}</p>' * bool(items)


def bottom_axis(axis: Axis, x_of: Scale, y: float) -> list[str]:
    """Return an axis at this height, with as many of its ticks as have room. It takes `2.5 * LINE`."""
    ticks, texts = x_of.ticks(axis)
    widths = np.array([width_of(text, FONT) for text in texts])
    centres = x_of(ticks).clip(widths / 2, WIDTH - widths / 2)
    parts = [rule(x_of.start, y, x_of.end, y, palette.LINE)]
    for place in apart(centres.tolist(), widths.tolist(), 8):
        x = x_of(ticks[place])
        parts += rule(x, y, x, y + 4, palette.LINE), label(texts[place], centres[place], y + LINE, "middle")
    middle = (x_of.start + x_of.end) / 2 if width_of(axis.title, FONT) < x_of.end - x_of.start else WIDTH / 2
    return [*parts, label(axis.title, middle, y + 2 * LINE + 2, "middle")]


def chart(title: str, across: Axis, up: Axis, series: Sequence[Series], note: str = "") -> str:
    floor = _HEIGHT - _BOTTOM
    heights = [np.r_[one.y, up.spans, [0] * (one.style == "bars")] for one in series]
    y_of = Scale.of(np.concatenate(heights), floor, _TOP)
    ticks, texts = y_of.ticks(up)
    left = max(width_of(text, FONT) for text in texts) + _EDGE + 2
    edges = [np.r_[one.x, 2 * one.x[-1] - one.x[-2]] if one.style == "bars" else one.x for one in series]
    x_of = Scale.of(np.concatenate([*edges, across.spans]), left, WIDTH - 2 * _EDGE)

    parts = [label(up.title, 0, 12)]
    keys = []
    for place in apart(y_of(ticks).tolist(), [LINE] * len(ticks), 0):
        y = y_of(ticks[place])
        parts += rule(left, y, x_of.end, y), label(texts[place], left - _EDGE, y + 3, "end")
    parts += bottom_axis(across, x_of, floor + 3)
    colours = iter(palette.CLASSES)
    for one in series:
        colour = palette.MUTED if one.style == "guide" else one.colour or next(colours)
        parts += _marks(one.style, x_of(one.x), y_of(one.y), y_of(0), colour)
        keys += [(one.name, colour)] * bool(one.name)
    return figure(
        title, drawing(_HEIGHT + 3, parts, f"{title}: {up.title} by {across.title}") + legend(keys), note
    )


def _marks(style: str, xs: Any, ys: Any, floor: float, colour: str) -> list[str]:
    points = list(zip(xs.round(1).tolist(), ys.round(1).tolist(), strict=True))
    if style == "bars":
        width = max(xs[1] - xs[0] - 1, 1)
        return [_box(x, y, width, max(floor - y, 0), colour) for x, y in points]
    line = f'<polyline class="{style}" stroke="{colour}" points="{" ".join(f"{x},{y}" for x, y in points)}"/>'
    return [line, *(dot(x, y, colour) for x, y in points if style == "dots")]


def _named_rows(names: Sequence[str], room: float) -> tuple[list[str], float, list[float]]:
    """Return the names' markup, where their rows' marks may start, and the middle of each row.

    The names go beside the marks if that leaves enough of the `room`, and otherwise above them.
    """
    widest = max(width_of(name, FONT) for name in names)
    if is_beside := widest <= min(_WIDEST_NAME_BESIDE, room - 90):
        middles = [(LINE + 3) * (place + 0.5) for place in range(len(names))]
    else:
        middles = [2 * LINE * (place + 0.75) for place in range(len(names))]
    offset = 4 if is_beside else -11
    parts = [label(name, 0, y + offset, ink=palette.INK) for name, y in zip(names, middles, strict=True)]
    return parts, widest + _EDGE if is_beside else 0, middles


def bars(
    names: Sequence[str], values: Any, spell: Spelling = number_texts, spans: Sequence[float] = ()
) -> str:
    """Return horizontal bars, which start at 0."""
    return bars_from(0, names, values, spell, spans)


def bars_from(
    origin: float, names: Sequence[str], values: Any, spell: Spelling, spans: Sequence[float]
) -> str:
    """Return horizontal bars that go left or right from the origin, each with its name and value."""
    texts = spell(np.asarray(values))
    right = WIDTH - min(max(width_of(text, FONT) for text in texts), _WIDEST_TICK) - _EDGE
    parts, left, middles = _named_rows(names, right)
    x_of = Scale.of(np.r_[values, spans, origin], left + 1, right)
    for value, text, y in zip(values, texts, middles, strict=True):
        start, end = sorted(x_of([origin, value]))
        parts += (
            rule(left, y, right, y),
            _box(start, y - 5, end - start, 10, palette.CLASSES[0]),
            rule(x_of(origin), y - 7, x_of(origin), y + 7, palette.MUTED),
            label(text, WIDTH, y + 4, "end", _WIDEST_TICK),
        )
    description = "; ".join(f"{name}: {text}" for name, text in zip(names, texts, strict=True))
    return drawing(middles[-1] + 10, parts, description)


def dot_plot(
    names: Sequence[str], values: Any, series: Sequence[str], colours: Sequence[str], across: Axis
) -> str:
    """Return a row for each name, with a dot for each series. `values` is (n_names, n_series)."""
    parts, left, middles = _named_rows(names, WIDTH - 70)
    x_of = Scale.of(np.r_[np.ravel(values), across.spans], left + _EDGE, WIDTH - 2 * _EDGE)
    for row, y in zip(values, middles, strict=True):
        parts.append(rule(x_of.start, y, x_of.end, y))
        # Staggered, so that equal values don't hide each other.
        ys = y + np.linspace(-3, 3, len(series))
        parts += [dot(*place, 3.5) for place in zip(x_of(row), ys, colours, strict=True)]
    parts += bottom_axis(across, x_of, middles[-1] + 12)
    picture = drawing(middles[-1] + 12 + _BOTTOM, parts, f"{across.title} for {', '.join(names)}")
    return picture + legend(zip(series, colours, strict=True))


def grid(header: Sequence[str], rows: Sequence[Sequence[str]], shades: Any = None) -> str:
    """Return a table in which each row starts with its name. `shades`, from 0 to 1, tint the other cells."""
    lines = ["".join(f'<th scope="col">{flowing(text, bold=True)}</th>' for text in header)]
    for place, (name, *texts) in enumerate(rows):
        tints = [""] * len(texts) if shades is None else [*map(_tint, shades[place])]
        cells = (f"<td{tint}>{escape(text)}</td>" for tint, text in zip(tints, texts, strict=True))
        lines.append(f'<th scope="row">{flowing(name)}</th>{"".join(cells)}')
    return (
        f'<div class="scroll" '
        f'tabindex="0"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'
    )


def _tint(shade: float) -> str:
    return f' style="background:{palette.mix(palette.PAPER, palette.CLASSES[4], shade)}"' if shade else ""
