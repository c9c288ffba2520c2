"""Spells the charts' ticks and names, so that they fit."""

import math
import re
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from splitwood.draw.text_metrics import width_of
from splitwood.explain.layout import percent_text
from splitwood.model.fitted import Model
from splitwood.wording import printable

FONT = 11  # of the text in a drawing
# The narrowest figure's width in pixels, and the size of the text around its drawing.
_NARROWEST, _PAGE_FONT = 250, 15
_MOST_DATES = 4
_BARE_CLASS = re.compile(r"[-\d.]+|true|false|yes|no|y|n", re.IGNORECASE)


def share_texts(values: Any) -> list[str]:
    return [f"{value:.1%}" if 0.001 < value < 0.999 or value > 1 else percent_text(value) for value in values]


def plain(values: Any) -> list[str]:
    """Spell round numbers. Those under 10,000 have no comma, since they may be years."""
    largest = max(map(abs, values))
    if not 1e-4 <= largest < 1e15:
        return [f"{value:.10g}" for value in values]
    units = (1e12, " trillion"), (1e9, " billion"), (1e6, " million")
    unit, name = next((one for one in units if largest >= one[0]), (1, ""))
    comma = "," * bool(largest >= 10_000)
    return [f"{value / unit:{comma}.12g}{name}" if value else "0" for value in values]


def round_ticks(low: float, high: float) -> list[float]:
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = unit * next(factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 5.5)
    return [place * step for place in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def date_ticks(low: float, high: float) -> dict[float, str]:
    """Return the texts of a few starts of years, or of the longest shorter unit that will do, by seconds."""
    for unit in "YMDhms":
        first, last = (np.datetime64(math.floor(end), "s").astype(f"M8[{unit}]") for end in (low, high))
        if (count := int((last - first).astype(int))) >= 2 or unit == "s":
            break
    starts = np.arange(first + min(count, 1), last + 1, max(math.ceil(count / _MOST_DATES), 1))
    texts = np.datetime_as_string(starts, "m" if unit == "h" else unit)  # type: ignore[call-overload]
    seconds = starts.astype("M8[s]").astype(float).clip(low, high)
    return {at: text.replace("T", " ") for at, text in zip(seconds.tolist(), texts.tolist(), strict=True)}


def class_text(model: Model, place: int) -> str:
    """Name a class. One such as 1 or yes means nothing without its target's name."""
    text, target = str(model.classes_[place]), model.targets[0].name
    is_bare = all(_BARE_CLASS.fullmatch(str(one)) for one in model.classes_)
    return printable(f"{target} =\N{NO-BREAK SPACE}{text}" if target and is_bare else text)


def apart(centres: Sequence[float], sizes: Sequence[float], gap: float) -> range:
    """Return every label, or every second, third and so on, so that no two come within the gap."""
    for stride in range(1, len(centres)):
        kept = range(0, len(centres), stride)
        if all(
            abs(centres[one] - centres[one - stride]) >= (sizes[one] + sizes[one - stride]) / 2 + gap
            for one in kept[1:]
        ):
            return kept
    return range(min(len(centres), 1))


def shortened(text: str, widest: float, size: float = FONT, bold: bool = False) -> str:
    """Return text that fits. An ellipsis replaces its middle, since names often differ at the end."""
    if width_of(text, size, bold) <= widest:
        return text
    for kept in range(min(len(text), int(widest)), 0, -1):
        short = f"{text[: kept - kept // 3].rstrip()}…{text[len(text) - kept // 3 :].lstrip()}"
        if width_of(short, size, bold) <= widest:
            return short
    return "…"


def flowing(text: str, bold: bool = False) -> str:
    """Return the markup of text that a browser can wrap in the narrowest figure without breaking a word."""

    def fitted(word: str) -> str:
        if width_of(word, _PAGE_FONT, bold) <= _NARROWEST:
            return escape(word)
        # Chinese and Japanese have no spaces, and may break anywhere.
        parts = re.split(r"(?<=[_./\u3000-\u9fff])|(?<=[a-z])(?=[A-Z])", word)
        return "<wbr>".join(escape(shortened(part, _NARROWEST, _PAGE_FONT, bold)) for part in parts)

    return " ".join(map(fitted, text.split(" ")))
