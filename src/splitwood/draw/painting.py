"""Puts a scene on Matplotlib's axes."""

from typing import Any

from matplotlib import font_manager
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from splitwood.draw.shapes import Scene

_FONTS = ("Arial", "Liberation Sans", "Arimo")  # with the widths that the layout assumes
# This one comes with Matplotlib. It is wider, so it is drawn smaller, and more so in bold.
_FALLBACK, _FALLBACK_SCALES = "DejaVu Sans", {False: 0.86, True: 0.82}
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def _points_per_unit(artist: Any) -> float:
    return abs(artist.axes.transData.get_affine().get_matrix()[0, 0]) * 72 / artist.figure.dpi


class _ScaledText(Text):
    size_in_units: float

    def draw(self, renderer: Any) -> None:
        size = self.size_in_units * _points_per_unit(self)
        if size >= 1:  # Matplotlib would raise a smaller one to that, over its neighbours
            self.set_fontsize(size)
            super().draw(renderer)


class _ScaledCurve(PathPatch):
    width_in_units: float

    def draw(self, renderer: Any) -> None:
        self.set_linewidth(self.width_in_units * _points_per_unit(self))
        super().draw(renderer)


def paint(scene: Scene, ax: Any) -> None:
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
    fonts = _fonts_for({character for text in scene.texts for line in text.lines for character in line})
    for text in scene.texts:
        for place, line in enumerate(text.lines):
            style = {
                "color": text.colour,
                "ha": _ALIGNMENTS[text.anchor],
                "weight": "bold" if text.bold else "normal",
            }
            label = _ScaledText(
                text.x,
                text.y + place * text.spacing,
                line.rstrip(),
                family=fonts,
                parse_math=False,
                usetex=False,
                **style,
            )
            label.size_in_units = text.size * (_FALLBACK_SCALES[text.bold] if fonts[0] == _FALLBACK else 1)
            label.set_in_layout(False)
            ax.add_artist(label)


def _fonts_for(characters: set[str]) -> list[str]:
    """Return the best font, and any installed ones that have the characters which it lacks."""
    names = {font.name for font in font_manager.fontManager.ttflist}
    fonts = [next((name for name in _FONTS if name in names), _FALLBACK)]
    lacking = {*map(ord, characters)} - font_manager.get_font(
        font_manager.findfont(fonts[0])
    ).get_charmap().keys()
    installed = sorted(
        font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)
    )
    for font in installed:
        is_plain = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if (
            lacking
            and is_plain
            and (found := lacking & font_manager.get_font(font.fname).get_charmap().keys())
        ):
            fonts.append(font.name)
            lacking -= found
    return fonts
