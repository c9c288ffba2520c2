"""A scorecard's bands with their points, and the sentences that go with them."""

from typing import Any

from splitwood.explain.layout import percent_text
from splitwood.explain.rates import class_text
from splitwood.explain.terms import base_scores, terms
from splitwood.model.fitted import Model
from splitwood.records import Records
from splitwood.wording import counted, listed, printable

_MOST_NAMED = 8


def band_rows(model: Model, most_categories: int | None = None) -> Records[dict[str, Any]]:
    """Return the points that every row starts with, and then each band's."""
    scale = model.points_scale
    assert scale is not None
    start, everyone = int(scale.of_scores(base_scores(model))[0]), int(model.trees[0].n_node_samples[0])
    rows = Records([{"column": None, "band": "every row", "points": start, "rows": everyone}])
    for term in terms(model):
        for step in term.steps:
            points = int(step.values[0])
            band = term.condition(step, most_categories)
            rows.append({"column": term.name, "band": band, "points": points, "rows": step.rows})
    return rows


def scorecard_notes(model: Model) -> list[str]:
    """Say what the points mean, and what the scorecard gave up."""
    scale = model.points_scale
    assert scale is not None
    omitted, kept = [*map(printable, scale.omitted)], percent_text(min(scale.kept_share, 0.99), 0)
    return [
        f"Add up a row's points. At {scale.base_score:g}, the odds of {class_text(model, scale.good)} are "
        f"{scale.base_odds:g} to 1, and each {scale.points_to_double:g} more doubles them.",
        f"It keeps about {kept} of the variance of the additive model's log odds.",
        *[f"It leaves out {counted(len(omitted), 'term')}: {listed(omitted, _MOST_NAMED)}."] * bool(omitted),
    ]
