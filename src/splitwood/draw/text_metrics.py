"""Estimates how wide text is, without knowing the reader's fonts."""

import re

from rich.cells import cell_len

# In ems, at least DejaVu Sans's, which is the widest of the fonts that are asked for.
_WIDTHS = {
    character: width
    for characters, width in (
        (" .,:;'|ilIjJ·/\\", 0.34),
        ("!tfr()[]-", 0.42),
        ('abcdeghknopqsuvxyz0123456789_$*?{}"“”', 0.64),
        ("ABCDEFGHKLNOPQRSTUVXYZ&", 0.79),
        ("<=>+±#^~w", 0.84),
    )
    for character in characters
}
_BOLD = 1.16


def width_of(text: str, size: float, bold: bool = False) -> float:
    ems = sum(_WIDTHS.get(character) or _other_width(character) for character in text)
    return ems * size * (_BOLD if bold else 1)


def _other_width(character: str) -> float:
    cells = cell_len(character)
    return (
        0
        if cells == 0
        else 1.1
        if cells > 1
        else 0.8
        if character.islower() and not character.isascii()
        else 1.0
    )


def wrap(text: str, size: float, widest: float, most_lines: int) -> list[str]:
    """Break text into lines, which keep their trailing spaces. Text that is too long ends in an ellipsis."""
    lines, used = [""], 0.0
    for word in re.findall(r"\S*\s*", text):
        for piece in [word] if width_of(word.rstrip(), size) <= widest else word:
            if used and used + width_of(piece.rstrip(), size) > widest:
                if len(lines) == most_lines:
                    return [*lines[:-1], lines[-1].rstrip() + "…"]
                lines.append("")
                used = 0
            lines[-1] += piece
            used += width_of(piece, size)
    return lines if text else []
