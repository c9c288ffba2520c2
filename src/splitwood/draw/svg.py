"""A tree, or an additive model's terms, as SVG."""

from html import escape
from typing import Any

from splitwood.draw.cards import MOST_LEAVES
from splitwood.draw.scene import make_scene
from splitwood.draw.shapes import Box, Curve, Polygon, Scene, Text
from splitwood.draw.terms import terms_scene
from splitwood.explain.naming import Names, with_names
from splitwood.explain.terms import terms
from splitwood.model.fitted import Model
from splitwood.model.selecting import model_of, tree_of

_FONTS = "Helvetica, Arial, 'Liberation Sans', Arimo, sans-serif"
_LEAVES_IN_A_NOTEBOOK = 32


def export_svg(
    model: Any,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = MOST_LEAVES,
    direction: str = "auto",
    node_numbers: bool = False,
    feature_names: Names = None,
    class_names: Names = None,
    title: str | None = None,
) -> str:
    """Return a picture of the tree, or of an additive model's terms, as SVG.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to draw.
    tree : int, default=None
        Which tree of an ensemble, from 0. Without it, an additive model is drawn as `plot_terms` draws it.
    max_depth : int, default=None
        Fold away the splits below this depth.
    max_leaves : int or None, default=256
        Fold away the least useful splits, to leave this many leaves.
    direction : {"auto", "down", "right"}, default="auto"
        The way that the tree grows. "right" gives each node a row. "auto" is down if that fits a page.
    node_numbers : bool, default=False
        Whether to show the numbers that `apply` gives.
    feature_names : list or dict, default=None
        Names to show for the columns: one for each in order, or a dict from some of their own.
    class_names : list or dict, default=None
        Names to show for the classes: one for each of `classes_`, or a dict from some of them.
    title : str, default=None
        A heading.

    Returns
    -------
    str
        An SVG document.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 60]}, ["no", "yes"])
    >>> "≤ 40" in sw.export_svg(tree)
    True
    """
    fitted = with_names(model_of(model), feature_names, class_names)
    if fitted.term_details and tree is None:
        return as_svg(terms_scene(terms(fitted), title))
    return as_svg(make_scene(tree_of(fitted, tree), max_depth, max_leaves, direction, node_numbers, title))


def as_svg(scene: Scene) -> str:
    width, height = round(scene.width), round(scene.height)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="{_FONTS}" role="img">',
            f"<title>{escape(scene.description, quote=False)}</title>",
            f'<rect width="{width}" height="{height}" fill="#FFFFFF"/>',
            *svg_elements(scene),
            "</svg>\n",
        ]
    )


def svg_elements(scene: Scene) -> list[str]:
    return [
        *map(_curve, scene.curves),
        *map(_box, scene.boxes),
        *map(_polygon, scene.polygons),
        *map(_text, scene.texts),
    ]


def notebook_view(model: Model) -> dict[str, str]:
    """Return the picture as SVG and as HTML, without which a notebook prefers scikit-learn's diagram."""
    svg = export_svg(model, max_leaves=_LEAVES_IN_A_NOTEBOOK)
    return {
        "image/svg+xml": svg,
        "text/html": f'<div class="tex2jax_ignore mathjax_ignore" style="overflow:auto">{svg}</div>',
    }


def _curve(curve: Curve) -> str:
    start, *rest = (f"{x:.1f},{y:.1f}" for x, y in curve.points)
    return (
        f'<path d="M{start}C{" ".join(rest)}" fill="none" stroke="{curve.colour}" '
        f'stroke-width="{curve.width:.1f}"/>'
    )


def _box(box: Box) -> str:
    edge = f' stroke="{box.stroke}"' * bool(box.stroke) + f' rx="{box.radius:g}"' * bool(box.radius)
    place = f'x="{box.x:.1f}" y="{box.y:.1f}" width="{box.width:.1f}" height="{box.height:.1f}"'
    return f'<rect {place} fill="{box.fill}"{edge}/>'


def _polygon(polygon: Polygon) -> str:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in polygon.points)
    look = f'fill="{polygon.colour}"'
    if polygon.width:
        look = f'fill="none" stroke="{polygon.colour}" stroke-width="{polygon.width:.1f}"'
    opacity = f' opacity="{polygon.opacity:g}"' * (polygon.opacity < 1)
    return f'<path d="M{points}" {look}{opacity}/>'


def _text(text: Text) -> str:
    lines = "".join(
        f'<tspan x="{text.x:.1f}" y="{text.y + place * text.spacing:.1f}">{escape(line, quote=False)}</tspan>'
        for place, line in enumerate(text.lines)
    )
    style = f' text-anchor="{text.anchor}"' * (text.anchor != "start") + ' font-weight="bold"' * text.bold
    return f'<text font-size="{text.size:g}" fill="{text.colour}"{style}>{lines}</text>'
