"""An additive model's terms, as one picture with a chart for each."""

from collections.abc import Sequence
from typing import Any

from splitwood.arrays import is_whole
from splitwood.draw import palette
from splitwood.draw.pyplot import plot_scene
from splitwood.draw.scene import add_paragraph, add_title
from splitwood.draw.shapes import MARGIN, SMALL, Scene
from splitwood.draw.term_panels import HEIGHT, WIDTH, curve_limits, make_panel
from splitwood.explain.naming import Names
from splitwood.explain.terms import Term, Terms, terms, units_text
from splitwood.model.fitted import Model
from splitwood.wording import counted, printable

MOST_TERMS = 24
_ACROSS, _GAP = 3, 14


def plot_terms(
    model: Any,
    names: str | Sequence[str] | None = None,
    *,
    max_terms: int | None = MOST_TERMS,
    feature_names: Names = None,
    class_names: Names = None,
    title: str | None = None,
) -> Any:
    """Draw each curve above the rows' distribution, and each pair as a heat map, with Matplotlib.

    Parameters
    ----------
    model : fitted estimator or Model
        An additive model or a scorecard.
    names : str or list of str, default=None
        The terms to draw, as `terms` names them. None draws the most important.
    max_terms : int or None, default=24
        How many of those, if no `names` are given. None draws all.
    feature_names : list or dict, default=None
        Names to show for the columns: one for each in order, or a dict from some of their own.
    class_names : list or dict, default=None
        The same for the classes.
    title : str, default=None
        A heading.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure. `export_svg` gives the same picture without Matplotlib.

    Examples
    --------
    >>> import splitwood as sw
    >>> from matplotlib import pyplot
    >>> X, y = {"age": range(20, 60)}, ["no"] * 20 + ["yes"] * 20
    >>> figure = sw.plot_terms(sw.AdditiveClassifier().fit(X, y))
    >>> "age" in [text.get_text() for text in figure.axes[0].texts]
    True
    >>> pyplot.close(figure)
    """
    if max_terms is not None and not (is_whole(max_terms) and max_terms > 0):
        raise ValueError(f"max_terms must be a whole number from 1, or None, not {max_terms!r}.")
    every = terms(model, feature_names=feature_names, class_names=class_names)
    chosen = (
        None if names is None else [every[name] for name in ([names] if isinstance(names, str) else names)]
    )
    return plot_scene(terms_scene(every, title, max_terms, chosen)).figure


def leading_terms(every: Terms, most: int | None) -> list[Term]:
    """Return the most important terms, in their own order."""
    kept = {*sorted(every, key=lambda term: -term.importance)[:most]}
    return [term for term in every if term in kept]


def terms_note(model: Model) -> str:
    """Say how to read the charts."""
    assert model.term_details is not None
    band = "The band shows how much a curve depends on the sample (95%). " * bool(
        model.term_details.half_widths
    )
    return (
        f"Each chart shows what a term adds to the {units_text(model)}, beside an average row. {band}"
        "Grey bars are the training rows. The percentage is the term's share of the terms' variances."
    )


def terms_scene(
    every: Terms, title: str | None, most: int | None = MOST_TERMS, chosen: Sequence[Term] | None = None
) -> Scene:
    """Return the picture of the `chosen` terms, or else of the most important."""
    if not (shown := leading_terms(every, most) if chosen is None else chosen):
        raise ValueError("There is no term to draw." + " No column helped on held-out rows." * (not every))
    across, model = min(len(shown), _ACROSS), shown[0].model
    title = printable(str(title or ""))
    scene = Scene(across * (WIDTH + _GAP) - _GAP + 2 * MARGIN, MARGIN, title or f"{model.title}: its terms")
    add_title(scene, title, scene.width)
    limits = curve_limits(shown)
    for place, term in enumerate(shown):
        row, column = divmod(place, across)
        scene.include(
            make_panel(term, limits), MARGIN + column * (WIDTH + _GAP), scene.height + row * (HEIGHT + _GAP)
        )
    scene.height += -(-len(shown) // across) * (HEIGHT + _GAP) - _GAP
    rest = len(every) - len(shown) if chosen is None else 0
    note = terms_note(model) + f" Not shown: {counted(rest, 'smaller term')}." * bool(rest)
    add_paragraph(scene, note, SMALL, scene.width, palette.MUTED)
    scene.height += MARGIN - 6
    return scene
