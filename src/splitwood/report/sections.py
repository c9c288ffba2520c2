"""The parts of the report that need no script."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

import numpy as np

from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import percent_text
from splitwood.model.fitted import Model
from splitwood.model.stack import Stack
from splitwood.report.charts import bars, figure
from splitwood.report.curves import dependence_figures, size_curve
from splitwood.report.privacy import Privacy
from splitwood.report.quality import origin_note, quality_figures
from splitwood.wording import printable

_MOST_IMPORTANCES = 15


def all_sections(
    model: Model, X: Any, truth: TrueLabels | None, privacy: Privacy, has_few_rows: bool
) -> Iterator[str]:
    reason = f"The table has fewer than {privacy.min_rows:,} rows" if has_few_rows else "No table was given"
    is_training, note = None, f"{reason}, so there are no scores."
    figures: list[str] = []
    if truth is not None:
        is_training = truth.is_training
        note = origin_note(is_training, truth)
        figures += quality_figures(model, model.predict_values(X)[:, 0], truth, privacy)
    is_trained_on_enough = privacy.training_rows >= privacy.min_rows
    figures += size_curve(model, X, truth) if is_trained_on_enough else []
    yield _section("scores", "How well it predicts", note, figures, bool(is_training))
    if not is_trained_on_enough:
        return

    importances = model.feature_importances_
    figures, note = [*_importance_figures(model)], ""
    if X is not None and len(model.targets) == 1:
        figures += dependence_figures(
            model, X, importances if model.oob_importances is None else model.oob_importances, privacy
        )
        note = "A column's chart is its partial dependence: the mean prediction if every row had that value."
    yield _section("columns", "What it depends on", note, figures)


def _section(name: str, title: str, note: str, figures: Iterable[str], warns: bool = False) -> str:
    paragraph = f'<p class="{"warning" if warns else "note"}">{escape(note)}</p>'
    return (
        f'<section id="{name}"><h2>{title}</h2>{paragraph}<div '
        f'class="figures">{"".join(figures)}</div></section>'
    )


def _importance_figures(model: Model) -> Iterator[str]:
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
            names = [printable(model.schema.names[one]) for one in order[:_MOST_IMPORTANCES]]
            yield figure(title, bars(names, values[order[:_MOST_IMPORTANCES]], percents), note)
    if isinstance(stack := model.structure, Stack):
        yield figure(
            "The members' weights", bars([member.method for member in stack.members], stack.weights, percents)
        )
