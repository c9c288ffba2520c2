"""Makes names and sentences fit a drawing or a narrow page."""

import re
from html import escape

from splitwood.draw.text_metrics import SMALL, shortened, width_of

FONT = SMALL  # of the text in a drawing
# The narrowest figure's width in pixels, and the size of the text around its drawing.
_NARROWEST = 250
_PAGE_FONT = 15
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def prose(text: str) -> str:
    """Return the markup of text, in which a browser won't break a date at its hyphens."""
    return _DATE.sub(r"<time>\g<0></time>", escape(text))


def flowing(text: str, bold: bool = False) -> str:
    """Return the markup of text that a browser can wrap in the narrowest figure without breaking a word."""

    def fitted(word: str) -> str:
        if width_of(word, _PAGE_FONT, bold) <= _NARROWEST:
            return prose(word)
        # Chinese and Japanese have no spaces, and may break anywhere.
        parts = re.split(r"(?<=[_./\u3000-\u9fff])|(?<=[a-z])(?=[A-Z])", word)
        return "<wbr>".join(escape(shortened(part, _NARROWEST, _PAGE_FONT, bold)) for part in parts)

    return " ".join(map(fitted, text.split(" ")))
