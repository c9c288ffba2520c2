"""Measures, wraps and shortens text, without knowing the reader's fonts."""

import re

from rich.cells import cell_len

from splitwood.wording import printable

SMALL = 11  # the size of the text in charts, and of notes
# A space at which `wrap` doesn't break a line.
GLUE = "\u00a0"
# In ems, at least Helvetica's. Arial and Liberation Sans have the same widths.
_WIDTHS = {
    character: width
    for characters, width in (
        ("'ijl", 0.23),
        (f" {GLUE}.,:;|I/\\!tf[]", 0.28),
        ('r()-{}·“”²"*', 0.36),
        ("cksvxyzJ", 0.5),
        ("abdeghnopqu0123456789_$?#L", 0.56),
        ("<=>≤+±^~FTZχ", 0.62),
        ("ABEKPSVXY&", 0.67),
        ("CDHNRUw", 0.73),
        ("GOQ", 0.78),
        ("Mm%", 0.89),
    )
    for character in characters
}
_BOLD_EXTRA = 0.06


def width_of(text: str, size: float, bold: bool = False) -> float:
    ems = sum(_WIDTHS.get(character) or _other_width(character) for character in text)
    return size * (ems + bold * _BOLD_EXTRA * len(text))


def widest(lines: list[str], size: float, bold: bool = False) -> float:
    return max((width_of(line.rstrip(), size, bold) for line in lines), default=0)


def _other_width(character: str) -> float:
    cells = cell_len(character)
    return 0 if cells == 0 else 1.25 if cells > 1 else 0.75 if character.islower() else 1.02


def wrap(text: str, size: float, width: float, bold: bool = False) -> list[str]:
    """Break text at its spaces, which the lines keep. A word that is too wide gets a line to itself."""
    lines: list[str] = []
    for word in re.findall(r"[^ ]+ *", text):
        if lines and width_of(lines[-1] + word.rstrip(), size, bold) <= width:
            lines[-1] += word
        else:
            lines.append(word)
    return [line.replace(GLUE, " ") for line in lines]


def short(name: object, longest: int = 40) -> str:
    """Return a name as printable text. A long one loses its middle, since its end often tells it apart."""
    text = printable(str(name))
    if (cells := cell_len(text)) <= longest:
        return text
    kept = longest * len(text) // cells - 1
    start, end = text[: kept - kept // 3 + 1], text[len(text) - kept // 3 - 1 :]
    return f"{start.rpartition(' ')[0] or start[:-1]}…{end.partition(' ')[2] or end[1:]}"


def shortened(text: str, widest: float, size: float = SMALL, bold: bool = False) -> str:
    """Return the text, less as much of its middle as it takes to fit."""
    if width_of(text, size, bold) <= widest:
        return text
    shorter = (short(text, longest) for longest in range(min(2 * len(text), int(widest)), 3, -1))
    return next((one for one in shorter if width_of(one, size, bold) <= widest), "…")
