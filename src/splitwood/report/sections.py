"""The report's sections on scores and columns."""

from collections.abc import Iterable
from html import escape

from splitwood.model.fitted import Model
from splitwood.report import deviance_quality, number_quality, quality
from splitwood.report.columns import column_figures
from splitwood.report.curves import size_curve
from splitwood.report.ranking import Ranking
from splitwood.report.scored import FORWARD, HELD_OUT, TABLE, TRAINING, Scored
from splitwood.report.subject import Subject

_HEADINGS = {
    FORWARD: "Forward in time",
    HELD_OUT: "On held-out rows",
    TABLE: "On this table",
    TRAINING: "On the training rows",
}


def scores_markup(subject: Subject, saved: list[Scored], own: Scored | None) -> str:
    """Return the scores that the fit `saved`, and the table's `own`."""
    model = subject.public
    truth = subject.public_truth
    privacy, values = subject.privacy, subject.values
    parts = [_scores_part(model, one, _saved_figures(model, one)) for one in saved]
    if own and truth and values is not None and privacy.cases is not None:
        row_figures = quality.row_figures if model.is_classifier else number_quality.row_figures
        charts = row_figures(model, values, truth, privacy.cases, privacy.min_rows, own.tag)
        parts.append(_scores_part(model, own, charts))
    elif subject.has_few_rows:
        parts.append(_note(f"The table has fewer than {privacy.min_rows:,} rows, so it has no scores."))
    elif not saved:
        missing = "No table was given" if subject.X is None else "The table came without true values"
        parts.append(_note(f"{missing}, and no scores are saved with the model."))
    if privacy.training_rows >= privacy.min_rows and (curves := [*size_curve(model, subject.rows, truth)]):
        rows = "this table" if own and own.tag == TABLE else "the training rows, which flatter the model"
        start = "Measured" if model.sizing_curve is None else "Except in cross-validation, measured"
        note = _note(f"{start} on {rows}.")
        parts.append(f'<div class="part"><h3>How its size matters</h3>{note}{_figures(curves)}</div>')
    return "".join(parts)


def columns_markup(subject: Subject, ranking: Ranking) -> str:
    figures = column_figures(subject, ranking)
    return _figures(figures) if figures else ""


def _saved_figures(model: Model, scored: Scored) -> Iterable[str]:
    return quality.decile_figures(scored) if scored.labels else deviance_quality.saved_figures(model, scored)


def _scores_part(model: Model, scored: Scored, charts: Iterable[str]) -> str:
    text = f"Measured on {scored.rows_text}.{scored.caveat}"
    note = _note(text, "warning" if scored.tag == TRAINING else "note")
    tables = quality.score_figures(scored) if scored.labels else number_quality.score_figures(model, scored)
    figures = _figures([*tables, *charts])
    return f'<div class="part"><h3>{_HEADINGS[scored.tag]}</h3>{note}{figures}</div>'


def _note(text: str, kind: str = "note") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def _figures(figures: Iterable[str]) -> str:
    return f'<div class="figures">{"".join(figures)}</div>'
