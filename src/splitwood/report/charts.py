"""Small charts and tables for the report, as markup."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from splitwood.draw import palette
from splitwood.explain.layout import number_texts

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 340, 250, 62, 22, 10, 44

Spelling = Callable[[Any], list[str]]


class Series(NamedTuple):
    x: Any
    y: Any
    name: str = ""
    style: str = "line"  # or "dots" (a line with them), "bars", or "guide" (a dashed line)


class Axis(NamedTuple):
    title: str
    spell: Spelling | None = None
    ticks: Sequence[float] | None = None
    spans: Sequence[float] = ()  # values that it must reach, besides the series'


def percents(values: Any) -> list[str]:
    return [f"{100 * value:.4g}%" for value in values]


def _plain(values: Any) -> list[str]:
    return [
        f"{value:,.10g}" if 1e-4 <= abs(value) < 1e7 or value == 0 else f"{value:.3g}" for value in values
    ]


def _round_ticks(low: float, high: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = unit * next(factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 5.5)
    return [place * step for place in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def _limits(values: Any) -> tuple[float, float]:
    low, high = float(np.min(values)), float(np.max(values))
    margin = max(abs(low), abs(high)) * 0.05 or 1
    return (low, high) if high - low > 1e-9 * margin else (low - margin, high + margin)


def figure(title: str, content: str, note: str = "") -> str:
    paragraph = f'<p class="note">{escape(note)}</p>' * bool(note)
    return f"<figure><figcaption>{escape(title)}</figcaption>{content}{paragraph}</figure>"


def chart(title: str, across: Axis, up: Axis, series: Sequence[Series], note: str = "") -> str:
    edges = [np.r_[one.x, 2 * one.x[-1] - one.x[-2]] if one.style == "bars" else one.x for one in series]
    left, right = _limits(np.concatenate(edges))
    low, high = _limits(
        np.concatenate([np.r_[one.y, up.spans, [0] * (one.style == "bars")] for one in series])
    )

    def x_of(value: Any) -> Any:
        return _LEFT + (value - left) / (right - left) * (_WIDTH - _LEFT - _RIGHT)

    def y_of(value: Any) -> Any:
        return _HEIGHT - _BOTTOM - (value - low) / (high - low) * (_HEIGHT - _BOTTOM - _TOP)

    parts, keys = [], []
    ticks = up.ticks or _round_ticks(low, high)
    for tick, text in zip(ticks, (up.spell or _plain)(ticks), strict=True):
        parts.append(f'<path class="grid" d="M{_LEFT},{y_of(tick):.1f}H{_WIDTH - _RIGHT}"/>')
        parts.append(
            f'<text x="{_LEFT - 5}" y="{y_of(tick) + 4:.1f}" text-anchor="end">{escape(text)}</text>'
        )
    ticks = across.ticks or _round_ticks(left, right)
    for tick, text in zip(ticks, (across.spell or _plain)(ticks), strict=True):
        parts.append(
            f'<text x="{x_of(tick):.1f}" y="{_HEIGHT - _BOTTOM + 16}" '
            f'text-anchor="middle">{escape(text)}</text>'
        )
    parts.append(
        f'<text x="{(_LEFT + _WIDTH - _RIGHT) / 2}" y="{_HEIGHT - 6}" '
        f'text-anchor="middle">{escape(across.title)}</text>'
    )
    parts.append(
        f'<text transform="translate(11,{(_HEIGHT - _BOTTOM) / 2})rotate(-90)" '
        f'text-anchor="middle">{escape(up.title)}</text>'
    )
    colours = iter(palette.CLASSES)
    for one in series:
        colour = palette.MUTED if one.style == "guide" else next(colours)
        parts += _marks(
            one.style, x_of(np.asarray(one.x, float)), y_of(np.asarray(one.y, float)), y_of(0), colour
        )
        keys += [f'<span><i style="background:{colour}"></i>{escape(one.name)}</span>'] * bool(one.name)
    label = escape(f"{title}: {up.title} by {across.title}")
    drawing = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">{"".join(parts)}</svg>'
    return figure(title, drawing + f'<p class="legend">{"".join(keys)}</p>' * bool(keys), note)


def _marks(style: str, xs: Any, ys: Any, floor: float, colour: str) -> list[str]:
    points = list(zip(xs.round(1).tolist(), ys.round(1).tolist(), strict=True))
    if style == "bars":
        width = max(xs[1] - xs[0] - 1, 1)
        return [
            f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{max(floor - y, 0):.1f}" fill="{colour}"/>'
            for x, y in points
        ]
    line = f'<polyline class="{style}" stroke="{colour}" points="{" ".join(f"{x},{y}" for x, y in points)}"/>'
    return [
        line,
        *(f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in points if style == "dots"),
    ]


def bars(
    names: Sequence[str], values: Any, spell: Spelling = number_texts, spans: Sequence[float] = ()
) -> str:
    """Return a table of horizontal bars, which start at 0 or at the lowest value if that is negative."""
    low = min(np.min(values), *spans, 0)
    lengths = (np.asarray(values) - low) / (np.r_[values, spans].max() - low or 1)
    rows = (
        f'<tr><th scope="row">{escape(name)}</th><td>{escape(text)}</td><td><i '
        f'style="width:{length:.1%}"></i></td></tr>'
        for name, text, length in zip(names, spell(np.asarray(values)), lengths, strict=True)
    )
    return f'<table class="bars">{"".join(rows)}</table>'


def grid(header: Sequence[str], rows: Sequence[Sequence[str]], shades: Any = None) -> str:
    """Return a table in which each row starts with its name. `shades`, from 0 to 1, tint the other cells."""
    lines = ["".join(f'<th scope="col">{escape(text)}</th>' for text in header)]
    for place, (name, *texts) in enumerate(rows):
        tints = [""] * len(texts) if shades is None else [*map(_tint, shades[place])]
        cells = (f"<td{tint}>{escape(text)}</td>" for tint, text in zip(tints, texts, strict=True))
        lines.append(f'<th scope="row">{escape(name)}</th>{"".join(cells)}')
    return (
        f'<div class="scroll" '
        f'tabindex="0"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'
    )


def _tint(shade: float) -> str:
    return f' style="background:{palette.mix(palette.PAPER, palette.CLASSES[4], shade)}"' if shade else ""
