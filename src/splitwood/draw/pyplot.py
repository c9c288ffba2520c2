"""A tree drawn by Matplotlib, which is an extra."""

import io
from importlib.util import find_spec
from typing import Any

from splitwood.draw.cards import MOST_LEAVES
from splitwood.draw.scene import make_scene
from splitwood.draw.shapes import Scene
from splitwood.explain.naming import Names, with_names
from splitwood.model.selecting import model_of, tree_of
from splitwood.notices import Notify, warn_of

_UNITS_PER_INCH = 96
_DOTS_PER_INCH = 192
_MOST_DOTS = 80e6
_MOST_DOTS_A_SIDE = 60_000


def plot_tree(
    model: Any,
    ax: Any = None,
    *,
    tree: int | None = None,
    max_depth: int | None = None,
    max_leaves: int | None = MOST_LEAVES,
    direction: str = "auto",
    node_numbers: bool = False,
    feature_names: Names = None,
    class_names: Names = None,
    title: str | None = None,
) -> Any:
    """Draw the tree with Matplotlib. The text scales with the axes, so it never overlaps.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to draw.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure of the tree's own size.
    tree : int, default=None
        Which tree of an ensemble, from 0.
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
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 60]}, ["no", "yes"])
    >>> from matplotlib.figure import Figure
    >>> ax = sw.plot_tree(tree, Figure().add_subplot())
    >>> "> 40" in [text.get_text() for text in ax.texts]
    True
    """
    fitted = tree_of(with_names(model_of(model), feature_names, class_names), tree)
    return plot_scene(make_scene(fitted, max_depth, max_leaves, direction, node_numbers, title), ax)


def plot_scene(scene: Scene, ax: Any = None) -> Any:
    """Draw on the axes, or on those of a new figure of the scene's own size, and return them."""
    painting = _painting()
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_inches(scene), dpi=min(100, _resolution(scene))).add_axes((0, 0, 1, 1))
    warn_of(painting.paint(scene, ax))
    return ax


def render(scene: Scene, form: str, notify: Notify) -> bytes:
    """Return the picture as "png" or "pdf", without opening a window."""
    painting = _painting()
    from matplotlib.figure import Figure

    figure = Figure(figsize=_inches(scene))
    for notice in painting.paint(scene, figure.add_axes((0, 0, 1, 1))):
        notify(notice)
    figure.savefig(stream := io.BytesIO(), format=form, dpi=_resolution(scene))
    return stream.getvalue()


def _painting() -> Any:
    if find_spec("matplotlib") is None:
        raise ModuleNotFoundError("This needs Matplotlib: pip install matplotlib. SVG needs nothing more.")
    from splitwood.draw import painting

    return painting


def _inches(scene: Scene) -> tuple[float, float]:
    return scene.width / _UNITS_PER_INCH, scene.height / _UNITS_PER_INCH


def _resolution(scene: Scene) -> float:
    width, height = _inches(scene)
    return min(_DOTS_PER_INCH, (_MOST_DOTS / width / height) ** 0.5, _MOST_DOTS_A_SIDE / max(width, height))
