"""Puts a scene on Matplotlib's axes."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import font_manager, get_cachedir
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from splitwood.draw.shapes import Scene
from splitwood.notices import Notice
from splitwood.wording import listed, quoted

_FONTS = ("Arial", "Liberation Sans", "Arimo")  # with the widths that the layout assumes
# This one comes with Matplotlib. It is wider, so it is drawn smaller, and more so in bold.
_FALLBACK, _FALLBACK_SCALES = "DejaVu Sans", {False: 0.86, True: 0.82}
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


@contextmanager
def _quietly() -> Iterator[None]:
    """Hush Matplotlib about a font without bold, and about each character for which `paint` has a notice."""
    log = logging.getLogger("matplotlib.font_manager")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            yield
    finally:
        log.setLevel(level)


def _points_per_unit(artist: Any) -> float:
    return abs(artist.axes.transData.get_affine().get_matrix()[0, 0]) * 72 / artist.figure.dpi


class _ScaledText(Text):
    size_in_units: float

    def draw(self, renderer: Any) -> None:
        size = self.size_in_units * _points_per_unit(self)
        if size >= 1:  # Matplotlib would raise a smaller one to that, over its neighbours
            self.set_fontsize(size)
            with _quietly():
                super().draw(renderer)


class _ScaledCurve(PathPatch):
    width_in_units: float

    def draw(self, renderer: Any) -> None:
        self.set_linewidth(self.width_in_units * _points_per_unit(self))
        super().draw(renderer)


def paint(scene: Scene, ax: Any) -> list[Notice]:
    """Draw the scene, and return a notice of any characters that couldn't be drawn."""
    ax.set(xlim=(0, scene.width), ylim=(scene.height, 0), aspect="equal")
    ax.set_axis_off()
    for curve in scene.curves:
        path = Path(curve.points, [Path.MOVETO, *[Path.CURVE4] * (len(curve.points) - 1)])
        stroke = _ScaledCurve(path, fill=False, edgecolor=curve.colour, capstyle="butt")
        stroke.width_in_units = curve.width
        ax.add_artist(stroke)
    for x, y, width, height, fill, edge, radius in scene.boxes:
        style: Any = {"facecolor": fill, "edgecolor": edge or "none", "linewidth": 0.7}
        ax.add_artist(
            FancyBboxPatch((x, y), width, height, f"round,pad=0,rounding_size={radius}", **style)
            if radius
            else Rectangle((x, y), width, height, **style)
        )
    for points, colour, width, opacity in scene.polygons:
        look: Any = (
            {"fill": False, "edgecolor": colour} if width else {"facecolor": colour, "edgecolor": "none"}
        )
        shape = _ScaledCurve(Path(points), alpha=opacity, capstyle="butt", **look)
        shape.width_in_units = width
        ax.add_artist(shape)
    lacking = _paint_texts(scene, ax, bold=False) | _paint_texts(scene, ax, bold=True)
    if not lacking:
        return []
    examples = listed([*map(quoted, sorted(lacking))], 3)
    text = (
        f"No installed font has {examples}, so the picture shows boxes for them. "
        "Use SVG, or install a font for that script, such as one of Noto Sans, "
        f"and delete Matplotlib's list of fonts in {get_cachedir()}."
    )
    return [Notice("missing_font", text)]


def _paint_texts(scene: Scene, ax: Any, bold: bool) -> set[str]:
    """Draw the texts of one weight, and return the characters that no font has in it."""
    texts = [text for text in scene.texts if text.bold == bold]
    weight = "bold" if bold else "normal"
    fonts, lacking = _fonts_for({*"".join(line for text in texts for line in text.lines)}, weight)
    for text in texts:
        for place, line in enumerate(text.lines):
            label = _ScaledText(
                text.x,
                text.y + place * text.spacing,
                line.rstrip(),
                color=text.colour,
                ha=_ALIGNMENTS[text.anchor],
                weight=weight,
                family=fonts,
                parse_math=False,
                usetex=False,
            )
            label.size_in_units = text.size * (_FALLBACK_SCALES[bold] if fonts[0] == _FALLBACK else 1)
            label.set_in_layout(False)
            ax.add_artist(label)
    return lacking


def _fonts_for(characters: set[str], weight: str) -> tuple[list[str], set[str]]:
    """Return the best font and any others that have what it lacks, and the characters that none has."""
    installed = sorted(
        font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)
    )
    names = {font.name for font in installed}
    fonts = [next((name for name in _FONTS if name in names), _FALLBACK)]
    lacking = characters - _held(characters, _file_of(fonts[0], weight))
    for font in installed:
        is_plain = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        # The regular face is tried first, since finding the bold one is slow. That may have fewer characters.
        if (
            lacking
            and is_plain
            and _held(lacking, font.fname)
            and (found := _held(lacking, _file_of(font.name, weight)))
        ):
            fonts.append(font.name)
            lacking -= found
    return fonts, lacking


def _file_of(family: str, weight: str) -> str:
    with _quietly():
        return font_manager.findfont(font_manager.FontProperties(family=[family], weight=weight))


def _held(characters: set[str], font_file: str) -> set[str]:
    font = font_manager.get_font(font_file)
    return {character for character in characters if font.get_char_index(ord(character))}
