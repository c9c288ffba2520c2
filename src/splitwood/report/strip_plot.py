"""Draws a line of dots for each column, with a dot for each group of its values."""

import numpy as np

from splitwood.arrays import Floats
from splitwood.draw import palette
from splitwood.draw.text_metrics import width_of
from splitwood.report.charts import (
    LINE,
    WIDTH,
    Axis,
    Scale,
    bottom_axis,
    dot,
    drawing,
    label,
    legend,
    rule,
)
from splitwood.report.text_fit import FONT
from splitwood.report.value_groups import CATEGORY, MISSING, Group

_ROW_HEIGHT = 3 * LINE + 4


def strip_plot(strips: list[tuple[str, list[Group], Floats]], axis: Axis) -> str:
    """Draw each column's dots on a line, and under it name the groups at its two ends."""
    x_of = Scale.of(np.concatenate([[0], *(means for _, _, means in strips)]), 8, WIDTH - 8)
    parts = list[str]()
    described = []
    for place, (name, groups, means) in enumerate(strips):
        y = place * _ROW_HEIGHT + LINE + 6
        xs = x_of(means)
        parts += label(name, 0, y - 10, ink=palette.INK), rule(x_of.start, y, x_of.end, y)
        parts += (
            rule(x_of(0), y - 6, x_of(0), y + 6, palette.MUTED),
            rule(xs.min(), y, xs.max(), y, palette.MUTED),
        )
        parts += [dot(x, y, group.colour, 4.5) for x, group in zip(xs, groups, strict=True)]
        lowest, highest = (groups[at].name for at in means.argsort(kind="stable")[[0, -1]])
        parts += _end_labels(lowest, highest, xs.min(), xs.max(), y + LINE + 1)
        described.append(f"{name}: lowest for {lowest}, highest for {highest}")
    bottom = len(strips) * _ROW_HEIGHT
    colours = {group.colour for _, groups, _ in strips for group in groups}
    keys = {
        "low values": palette.ramp(0),
        "high values": palette.ramp(1),
        "categories": CATEGORY,
        "missing": MISSING,
    }
    picture = drawing(bottom + 2.5 * LINE, [*parts, *bottom_axis(axis, x_of, bottom)], "; ".join(described))
    return picture + legend(key for key in keys.items() if key[1] in colours)


def _end_labels(lowest: str, highest: str, low: float, high: float, y: float) -> list[str]:
    """Put each label as near to its dot as the other label and the edges allow."""
    widest = WIDTH / 2 - 8
    gap = 14
    left, right = (min(width_of(text, FONT), widest) for text in (lowest, highest))
    middle = float(np.clip((low + high) / 2, left + gap / 2, WIDTH - right - gap / 2))
    first = np.clip(low, left / 2, middle - (gap + left) / 2)
    second = np.clip(high, middle + (gap + right) / 2, WIDTH - right / 2)
    return [label(lowest, first, y, "middle", widest), label(highest, second, y, "middle", widest)]
