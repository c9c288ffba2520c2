"""A whole picture: its title, its legend, the tree and its notes."""

import numpy as np

from splitwood.draw import palette
from splitwood.draw.cards import Card, make_cards
from splitwood.draw.downward import Plan, add_downward, plan_downward, plan_within_page
from splitwood.draw.rightward import add_rightward
from splitwood.draw.shapes import LINE, MARGIN, PAGE_HEIGHT, PAGE_WIDTH, SMALL, TEXT, Box, Scene, Text
from splitwood.draw.summaries import Legend
from splitwood.draw.text_metrics import widest, width_of, wrap
from splitwood.explain.notes import unseen_note
from splitwood.explain.outputs import size_noun
from splitwood.model.fitted import Model
from splitwood.wording import counted, printable

_TITLE = 17
_NARROWEST = 440
_SHADES = 20
_SHADE_WIDTH = 3


def make_scene(
    model: Model,
    max_depth: int | None,
    max_leaves: int | None,
    direction: str,
    node_numbers: bool,
    title: str | None,
) -> Scene:
    if direction not in ("auto", "down", "right"):
        raise ValueError(f"direction must be 'auto', 'down' or 'right', not {direction!r}.")
    cards, legend = make_cards(model, max_depth, max_leaves, node_numbers)
    title = printable(str(title or ""))
    if direction == "down":
        return _compose(model, cards, legend, title, plan_downward(cards))
    if direction == "auto" and (plan := plan_within_page(cards)):
        scene = _compose(model, cards, legend, title, plan)
        if scene.height <= PAGE_HEIGHT:
            return scene
    return _compose(model, cards, legend, title, None)


def footnote(model: Model, legend: Legend) -> str:
    has_splits = model.tree.node_count > 1
    return legend.note + f" Wider branches carry more {size_noun(model)}. {unseen_note(model)}" * has_splits


def _compose(model: Model, cards: list[Card], legend: Legend, title: str, downward: Plan | None) -> Scene:
    description = title or f"A decision tree with {counted(model.get_n_leaves(), 'leaf')}"
    scene = Scene(_NARROWEST, MARGIN, description)
    add_title(scene, title, PAGE_WIDTH)
    _add_legend(scene, legend)
    if downward:
        add_downward(scene, cards, downward)
    else:
        add_rightward(scene, cards)
    scene.height += 12
    add_paragraph(scene, footnote(model, legend), SMALL, min(scene.width, PAGE_WIDTH), palette.MUTED)
    scene.height += MARGIN - 6
    scene.texts = [text for text in scene.texts if text.lines]
    return scene


def add_title(scene: Scene, title: str, width: float) -> None:
    add_paragraph(scene, title, _TITLE, width, palette.INK, bold=True)


def add_paragraph(
    scene: Scene, text: str, size: float, width: float, colour: str, bold: bool = False
) -> None:
    if lines := wrap(text, size, width - 2 * MARGIN, bold):
        scene.texts.append(Text(MARGIN, scene.height + size, lines, size, colour, "start", bold, 1.3 * size))
        scene.width = max(scene.width, widest(lines, size, bold) + 2 * MARGIN)
        scene.height += 1.3 * size * len(lines) + 6


def _add_legend(scene: Scene, legend: Legend) -> None:
    x, y = float(MARGIN), scene.height + TEXT
    if legend.title:
        scene.texts.append(Text(x, y, [legend.title], TEXT, bold=True))
        x += width_of(legend.title, TEXT, True) + 12
    for at, (text, colour) in enumerate(legend.entries):
        if legend.shades and at:
            for shade in np.linspace(legend.shades[at - 1], legend.shades[at], _SHADES).tolist():
                scene.boxes.append(Box(x, y - 10, _SHADE_WIDTH + 1, 11, palette.ramp(shade)))
                x += _SHADE_WIDTH
            x += 6
        elif not legend.shades:
            if x + width_of(text, TEXT) + 16 > PAGE_WIDTH - MARGIN:
                x, y = MARGIN, y + LINE + 3
            scene.boxes.append(Box(x, y - 10, 11, 11, colour, radius=2))
            x += 16
        scene.texts.append(Text(x, y, [text], TEXT))
        scene.width = max(scene.width, (x := x + width_of(text, TEXT)) + MARGIN)
        x += 5 if legend.shades else 12
    scene.height = y + 18
