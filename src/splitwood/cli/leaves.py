"""Prints the gains table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from splitwood.evaluation.gains import Segment, stability_text
from splitwood.explain.layout import number_texts, rate_texts, right, side_by_side
from splitwood.explain.outputs import has_exposure
from splitwood.model.fitted import Model
from splitwood.wording import counted, printable

_MOST_PRINTED = 100


def segment_lines(model: Model, segments: Sequence[Segment]) -> list[str]:
    shown = segments[:_MOST_PRINTED]
    event = model.decision.positive
    if has_exposure(model):
        title = "rate"
        meaning = "rate"
    elif not model.is_classifier:
        title = "mean"
        meaning = "mean"
    elif event is None:
        title = "right"
        meaning = "share of the class that each predicts"
    else:
        title = "rate"
        meaning = f"rate of {printable(str(model.classes_[event]))}"

    def texts(names: list[str], spell: Callable[[Any], list[str]]) -> list[list[str]]:
        values = np.array([[getattr(one, name) for one in shown] for name in names], dtype=float)
        cells = np.full(values.shape, "", dtype=object)
        if (is_known := ~np.isnan(values)).any():
            cells[is_known] = spell(values[is_known])
        return cells.tolist()

    names = [side + name for side in ("training_", "") for name in ("rate", "low", "high")]
    rates = texts(names, rate_texts if model.is_classifier else number_texts)
    columns = [right(["leaf", *(str(one.leaf) for one in shown)])]
    for side, heading, (rate, low, high) in (
        ("training_", "training", rates[:3]),
        ("", "validation", rates[3:]),
    ):
        intervals = [f"{start} to {end}" if start else "" for start, end in zip(low, high, strict=True)]
        columns += [
            right([heading, *texts([f"{side}size"], number_texts)[0]]),
            right([title, *rate]),
            right(["95% interval", *intervals]),
        ]
    columns.append(right(["lift", *texts(["lift"], lambda values: [f"{value:.2f}" for value in values])[0]]))
    so_far = "exposure so far" if has_exposure(model) else "rows so far"
    for heading, name in (so_far, "cumulative_share"), ("gain so far", "cumulative_gain"):
        columns.append(right([heading, *texts([name], rate_texts)[0]]))
    more = len(segments) - len(shown)
    return [
        f"Leaves, by their {meaning} in training" + ". Their sizes are exposure." * has_exposure(model),
        *side_by_side(*columns),
        *[f"and {counted(more, 'leaf')} more, which -o FILE.csv writes"] * (more > 0),
        "",
        *side_by_side(
            right(["leaf", *(str(one.leaf) for one in shown)]), ["rule", *(one.rule for one in shown)]
        ),
        "",
        stability_text(sum(one.psi for one in segments)),
    ]
