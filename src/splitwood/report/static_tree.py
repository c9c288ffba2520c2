"""The tree for paper, for a phone, and for a page without its script."""

from html import escape
from typing import Any

import numpy as np

from splitwood.draw.scene import make_scene
from splitwood.draw.svg import export_svg
from splitwood.explain.text import shown_splits
from splitwood.report.subject import ShownTree
from splitwood.report.text_fit import prose

# What an A4 page has left for the picture, in CSS pixels, and how far its text may shrink.
_WIDTH = 700
_HEIGHT = 930
_LEAST_SCALE = 0.66
_MOST_LEAVES = 64
_DEEPEST = 16


def static_tree(shown: ShownTree, data: dict[str, Any]) -> str:
    """Return an outline of the tree that `data` describes, and a picture to print instead if one fits."""
    picture = _picture(shown)
    return f'<div id="static">{picture}<div id="outline">{_outline(shown, data)}</div></div>'


def _picture(shown: ShownTree) -> str:
    folded = shown.folded
    # A picture would draw the small branches too.
    if not folded.is_shown.all() or folded.routes.n_leaves > _MOST_LEAVES:
        return ""
    has_own_numbers = bool((folded.numbers == np.arange(len(folded.numbers))).all())
    scene = make_scene(shown.figures, None, None, "auto", has_own_numbers, None)
    scale = min(_WIDTH / scene.width, _HEIGHT / scene.height, 1)
    if scale < _LEAST_SCALE:
        return ""
    svg = export_svg(shown.figures, node_numbers=has_own_numbers)
    return f'<div id="picture" style="width:{scale * scene.width:.0f}px">{svg}</div>'


def _outline(shown: ShownTree, data: dict[str, Any]) -> str:
    folded = shown.folded
    tree = shown.folded.routes
    nodes = {node["id"]: node for node in data["nodes"]}
    numbers = folded.numbers.tolist()
    unfolded = shown_splits(tree, _DEEPEST, _MOST_LEAVES)
    leaves = tree.sum_upward((tree.is_leaf & folded.is_shown).astype(np.int64)).tolist()
    rows = []
    waiting = [(0, 0, True)]
    listed = 0
    while waiting:
        place, depth, is_first = waiting.pop()
        node = nodes[numbers[place]]
        if unfolded[place]:
            children = [child for child in tree.children(place) if folded.is_shown[child]]
            waiting += [(child, depth + 1, is_first and node["open"]) for child in reversed(children)]
        listed += bool(tree.is_leaf[place])
        end = f"{leaves[place]:,} leaves folded" * (not unfolded[place])
        rows.append(_row(node, depth, f"leaf {node['id']}" if tree.is_leaf[place] else end, is_first))
    note = f"The tree is folded to fit: {listed:,} of its {leaves[0]:,} leaves are shown. " * (
        listed < leaves[0]
    )
    return (
        f'<p class="note">{note}Each line divides the rows of the line that it is under.</p>'
        f"<table><tbody>{''.join(rows)}</tbody></table>"
    )


def _row(node: dict[str, Any], depth: int, end: str, is_first: bool) -> str:
    """Return a node's line. A phone starts with those that are `is_first`."""
    stripes = "".join(
        f'<i style="left:{start:.1%};width:{stop - start:.1%};background:{colour}"></i>'
        for start, stop, colour in node["bar"]
    )
    classes = " ".join(["end"] * bool(end) + ["deep"] * (not is_first))
    condition = prose(node["condition"] or "All rows") + f" <small>{end}</small>" * bool(end)
    return (
        f'<tr class="{classes}" style="--depth:{depth};--colour:{node["colour"]}">'
        f'<th scope="row">{condition}</th>'
        f"<td><b>{escape(node['heading'])}</b> {escape(node['figure'])}</td>"
        f'<td><div class="bar">{stripes}</div></td>'
        f'<td class="note">{escape(" · ".join(node["lines"]))}</td></tr>'
    )
