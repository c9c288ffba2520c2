"""The report's sections on scores and columns."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

import numpy as np

from splitwood.arrays import Floats
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import percent_text
from splitwood.model.fitted import Model
from splitwood.model.stack import Stack
from splitwood.report.charts import bars, figure
from splitwood.report.curves import dependence_figures, size_curve
from splitwood.report.privacy import Privacy
from splitwood.report.quality import decile_figures, row_figures, score_figures
from splitwood.report.scored import HELD_OUT, TABLE, TRAINING, Scored
from splitwood.report.subject import Subject
from splitwood.wording import printable

_MOST_IMPORTANCES = 15
_HEADINGS = {HELD_OUT: "On held-out rows", TABLE: "On this table", TRAINING: "On the training rows"}


def scores_markup(subject: Subject, saved: Scored | None, own: Scored | None, values: Floats | None) -> str:
    """Return the scores that the fit `saved`, and the table's `own`, from its predicted `values`."""
    model, truth, privacy = subject.public, subject.public_truth, subject.privacy
    parts = [_scores_part(saved, decile_figures(saved))] if saved else []
    if own and truth and values is not None and privacy.cases is not None:
        parts.append(
            _scores_part(own, row_figures(model, values, truth, privacy.cases, privacy.min_rows, own.tag))
        )
    elif subject.has_few_rows:
        parts.append(_note(f"The table has fewer than {privacy.min_rows:,} rows, so it has no scores."))
    elif not saved:
        missing = "No table was given" if subject.X is None else "The table came without true values"
        parts.append(_note(f"{missing}, and no scores are saved with the model."))
    if privacy.training_rows >= privacy.min_rows and (curves := [*size_curve(model, subject.X, truth)]):
        rows = "this table" if own and own.tag == TABLE else "the training rows, which flatter the model"
        start = "Measured" if model.sizing_curve is None else "Except in cross-validation, measured"
        note = _note(f"{start} on {rows}.")
        parts.append(f'<div class="part"><h3>How its size matters</h3>{note}{_figures(curves)}</div>')
    return "".join(parts)


def columns_markup(subject: Subject) -> str:
    if subject.privacy.training_rows < subject.privacy.min_rows:
        return ""
    figures = column_figures(subject.public, subject.X, subject.public_truth, subject.privacy, subject.names)
    return _figures(figures) if figures else ""


def _scores_part(scored: Scored, charts: Iterable[str]) -> str:
    text = f"Measured on {scored.rows_text}.{scored.caveat}"
    note = _note(text, "warning" if scored.tag == TRAINING else "note")
    figures = _figures([*score_figures(scored), *charts])
    return f'<div class="part"><h3>{_HEADINGS[scored.tag]}</h3>{note}{figures}</div>'


def _note(text: str, kind: str = "note") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def _figures(figures: Iterable[str]) -> str:
    return f'<div class="figures">{"".join(figures)}</div>'


def leading_columns(model: Model, X: Any, truth: TrueLabels | None) -> list[int]:
    importances = model.feature_importances_ if model.oob_importances is None else model.oob_importances
    return [one for one in np.argsort(-importances, kind="stable").tolist() if importances[one] > 0]


def column_figures(
    model: Model, X: Any, truth: TrueLabels | None, privacy: Privacy, names: Sequence[str]
) -> list[str]:
    figures = [*_importance_figures(model, names)]
    if X is not None and len(model.targets) == 1:
        importances = model.feature_importances_ if model.oob_importances is None else model.oob_importances
        figures += dependence_figures(model, X, importances, privacy)
    return figures


def _importance_figures(model: Model, shown: Sequence[str]) -> Iterator[str]:
    def percents(values: Any) -> list[str]:
        return [*map(percent_text, values)]

    for title, values, note in (
        ("Importance", model.feature_importances_, "Each column's share of the drop in impurity."),
        (
            "Permutation importance",
            model.oob_importances,
            "The rise in out-of-bag error, relative to the baseline's error.",
        ),
    ):
        order = (
            [] if values is None else [one for one in np.argsort(-values, kind="stable") if values[one] > 0]
        )
        if order and values is not None:
            names = [printable(shown[one]) for one in order[:_MOST_IMPORTANCES]]
            yield figure(title, bars(names, values[order[:_MOST_IMPORTANCES]], percents), note)
    if isinstance(stack := model.structure, Stack):
        yield figure(
            "The members' weights", bars([member.method for member in stack.members], stack.weights, percents)
        )
