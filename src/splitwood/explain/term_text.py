"""An additive model or a scorecard as lines of text."""

import numpy as np

from splitwood.explain.layout import left, number_texts, percent_text, right, side_by_side
from splitwood.explain.scorecard_table import band_rows, scorecard_notes
from splitwood.explain.terms import Term, score_names, terms, units_text
from splitwood.model.fitted import Model
from splitwood.notices import Notice
from splitwood.wording import listed, printable, quoted

_MOST_TERMS, _MOST_CATEGORIES = 25, 3
_HEIGHTS, _SKETCH_WIDTH = "▁▂▃▄▅▆▇█", 16


def term_lines(model: Model, whole: bool) -> list[str]:
    """Return a line for each of the leading terms, or if `whole`, for every term and then every step."""
    if model.points_scale:
        return _scorecard_lines(model, whole)
    if not (every := terms(model)):
        return [f"{model.title}: no column helped on held-out rows, so every row gets the same answer."]
    shown = every if whole else sorted(every, key=lambda term: -term.importance)[:_MOST_TERMS]
    rows = [term.as_row() for term in shown]
    extremes = number_texts([row[end] for end in ("lowest", "highest") for row in rows])
    lines = [
        f"{model.title}: {model.size_text}, which add to the {units_text(model)}",
        *side_by_side(
            left(["term", *(printable(term.name) for term in shown)]),
            right(["share", *(percent_text(term.importance) for term in shown)]),
            right(["lowest", *extremes[: len(rows)]]),
            right(["highest", *extremes[len(rows) :]]),
            ["", *map(_sketch, shown)],
        ),
        *[f"and {len(every) - len(shown):,} more"] * (len(every) > len(shown)),
    ]
    if not whole:
        return [
            *lines,
            "`splitwood show MODEL --all` lists each step; `export MODEL -o terms.svg` draws them.",
        ]
    return lines + [line for term in every for line in ["", *_step_lines(term)]]


def _sketch(term: Term) -> str:
    """Return a curve's shape from its column's lowest rows to its highest, or else where a term peaks."""
    column = term.model.schema.columns[term.features[0]]
    if len(score_names(term.model)) > 1:
        return ""
    known = [step for step in term.steps if step.regions[0].has_interval]
    if len(term.features) > 1 or column.has_categories or len(known) < 3:
        best = max(term.steps, key=lambda step: step.values[0])
        return f"highest at {term.condition(best, _MOST_CATEGORIES, in_full=False)}"
    reached = np.cumsum([step.rows for step in known])
    places = reached.searchsorted((np.arange(_SKETCH_WIDTH) + 0.5) / _SKETCH_WIDTH * reached[-1])
    values = np.array([step.values[0] for step in known])
    heights = (values[places] - values.min()) / (np.ptp(values) or 1) * (len(_HEIGHTS) - 1)
    return "".join(_HEIGHTS[round(height)] for height in heights)


def _step_lines(term: Term) -> list[str]:
    values = np.array([step.values for step in term.steps])
    names = score_names(term.model) if values.shape[1] > 1 else ["value"]
    half_widths = np.array([step.half_widths[0] for step in term.steps])
    has_band = values.shape[1] == 1 and np.isfinite(half_widths).all()
    return side_by_side(
        *(right([printable(name), *number_texts(own)]) for name, own in zip(names, values.T, strict=True)),
        *(
            [right(["±", *number_texts(np.r_[values[:, 0], half_widths])[len(half_widths) :]])]
            if has_band
            else []
        ),
        right(["rows", *(f"{step.rows:,}" for step in term.steps)]),
        [printable(term.name), *map(term.condition, term.steps)],
    )


def _scorecard_lines(model: Model, whole: bool) -> list[str]:
    rows = band_rows(model, None if whole else 2 * _MOST_CATEGORIES)
    lines = side_by_side(
        right(["points", *(str(row["points"]) for row in rows)]),
        right(["rows", *(f"{row['rows']:,}" for row in rows)]),
        ["band", *(row["band"] for row in rows)],
    )
    starts = [row["column"] != before["column"] for before, row in zip(rows[:1] + rows, rows, strict=False)]
    spaced = [
        one for line, is_start in zip(lines[1:], starts, strict=True) for one in [""] * is_start + [line]
    ]
    return [f"{model.title}: {model.size_text}", lines[0], *spaced, "", *scorecard_notes(model)]


def constraint_notices(model: Model) -> list[Notice]:
    """Say which constrained columns got no curve, since a sign that is the wrong way round does that."""
    if not model.term_details or not (signs := model.parameters.get("monotonic_cst")):
        return []
    used = {*model.used_features}
    names = [quoted(name) for at, name in enumerate(model.schema.names) if signs[at] and at not in used]
    if not names:
        return []
    text = (
        f"Under monotonic_cst, {listed(names, _MOST_TERMS)} added nothing, and got no curve. Check the sign."
    )
    if model.is_classifier:
        text += f" It is about the odds of {quoted(model.classes_[-1])}, unless a positive class is named."
    return [Notice("flat_curve", text)]
