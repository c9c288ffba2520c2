"""What a regression's scores say, by whichever of them suit its loss."""

from collections.abc import Iterator, Sequence

import numpy as np

from splitwood.evaluation.deviance import balance, deviance_name
from splitwood.evaluation.number_scores import main_loss
from splitwood.explain.layout import number_texts, percent_text, rate_text
from splitwood.explain.outputs import has_exposure, per_unit, size_noun
from splitwood.model.fitted import Model
from splitwood.model.saved_scores import DECILES
from splitwood.report.deviance_quality import explained_text, mean_text
from splitwood.report.scored import TABLE, TRAINING, Scored
from splitwood.report.subject import target_text

_MOST_QUANTILES = 3
_UNBALANCED = 0.05  # a gap between the actual and the expected total that is worth a sentence


def share_explained(scored: Scored) -> float:
    """Return the share of the baseline's loss that the model saves, which is negative if it does worse."""
    scores = scored.scores
    if deviance := scores.get("deviance"):
        return deviance["explained"] or 0
    if "quantiles" in scores:
        loss = main_loss(scores)
        return 1 - loss.model / loss.baseline if loss.baseline else 0
    if scored.has_offset:
        return 1 - (scores["rmse"] / theirs) ** 2 if (theirs := scores["baseline"]["rmse"]) else 0
    return scores["r2"] or 0


def number_findings(model: Model, scored: Scored, has_skill: bool) -> Iterator[str]:
    if "deviance" in scored.scores:
        yield from _deviance_findings(model, scored, has_skill)
    elif "quantiles" in scored.scores:
        yield from _quantile_findings(model, scored)
    else:
        yield _error_text(model, scored)


def interval_findings(every: Sequence[Scored]) -> Iterator[str]:
    """Yield the intervals' coverage, from the first rows that have it and weren't trained on."""
    for scored in every:
        if (interval := scored.scores.get("interval")) and scored.tag != TRAINING:
            (width,) = number_texts(np.array([interval["width"]]))
            rows = "this table's rows" if scored.tag == TABLE else "rows that it wasn't trained on"
            yield (
                f"Its {100 * interval['level']:g}% intervals cover {rate_text(interval['coverage'])} of "
                f"{rows}, and are {width} wide on average."
            )
            return


def main_score_text(scored: Scored) -> str:
    """Return a clause that sets the main score against the baseline's."""
    scores = scored.scores
    if "deviance" in scores or "quantiles" in scores:
        loss = main_loss(scores)
        name = loss.name if "deviance" in scores else loss.name.lower()
        ours, theirs = number_texts(np.array([loss.model, loss.baseline]))
        return f"its {name} is {ours}, against {theirs} for the baseline"
    ours, theirs = number_texts(np.array([scores["mae"], scores["baseline"]["mae"]]))
    return f"it misses by {ours} on average, against {theirs}"


def _error_text(model: Model, scored: Scored) -> str:
    scores = scored.scores
    target = (target_text(model) or "the target") + per_unit(model)
    ours, theirs = number_texts(np.array([scores["mae"], scores["baseline"]["mae"]]))
    baseline = "the offset alone" if scored.has_offset else "always guessing the mean"
    text = f"The model misses {target} by {ours} on average, against {theirs} for {baseline}."
    if (r2 := scores["r2"]) is None:
        return text
    share = share_explained(scored)
    which = "that the offset leaves" if scored.has_offset else f"(R² {round(r2, 3) + 0:.3f})"
    return f"{text} It explains {percent_text(share) if share > 0 else 'none'} of the variation {which}."


def _deviance_findings(model: Model, scored: Scored, has_skill: bool) -> Iterator[str]:
    deviance = scored.scores["deviance"]
    glm = deviance["glm"]
    ours, constant, linear = number_texts(
        np.array([deviance["mean"], deviance["baseline"], (glm or deviance)["mean"]])
    )
    baseline = (
        "the offset alone"
        if scored.has_offset
        else f"always guessing the {'overall rate' if has_exposure(model) else 'mean'}"
    )
    rivals = f"{linear} for a GLM and " * bool(glm) + f"{constant} for {baseline}"
    text = f"The model's {deviance_name(deviance['power'])} is {ours}, against {rivals}."
    if (share := share_explained(scored)) > 0:
        text += f" It explains {explained_text(share)} of the deviance"
        if glm and glm["explained"] > 0:
            text += f", and the GLM {explained_text(glm['explained'])}"
        text += "."
    yield text + " The GLM does at least as well." * bool(
        has_skill and glm and glm["mean"] <= deviance["mean"]
    )
    if has_skill and deviance["gini"] is not None:
        text = f"Its Gini is {deviance['gini']:.3f}" + (
            f", against the GLM's {glm['gini']:.3f}." if glm else "."
        )
        if scored.has_offset:
            text += f" The offset alone has {deviance['baseline_gini']:.3f}."
        if scored.can_divide(DECILES):
            low, high = number_texts(np.array([deviance["deciles"][at]["observed"] for at in (0, -1)]))
            text += (
                f" In the tenth of the {size_noun(model)} that it ranks highest, the {mean_text(model)} is "
                f"{high}, and in the lowest {low}."
            )
        yield text
    ratio = balance(deviance["actual"], deviance["expected"])
    if ratio is not None and abs(gap := ratio - 1) >= _UNBALANCED:
        yield f"The actual total is {abs(gap):,.0%} {'above' if gap > 0 else 'below'} what it expects."


def _quantile_findings(model: Model, scored: Scored) -> Iterator[str]:
    quantiles = scored.scores["quantiles"]
    loss = main_loss(scored.scores)
    has_glm = loss.glm is not None
    ours, constant, linear = number_texts(
        np.array([loss.model, loss.baseline, loss.glm if has_glm else loss.model])
    )
    baseline = "the offset alone" if scored.has_offset else "giving every row the same answer"
    rivals = f"{linear} for a linear model and " * has_glm + f"{constant} for {baseline}"
    yield f"The model's {'mean ' * (len(quantiles) > 1)}pinball loss is {ours}, against {rivals}."
    first, *rest = quantiles if len(quantiles) <= _MOST_QUANTILES else [quantiles[0], quantiles[-1]]
    others = "".join(f"; its quantile {one['quantile']}, {rate_text(one['coverage'])}" for one in rest)
    share = rate_text(first["coverage"])
    yield f"Its quantile {first['quantile']} covers {share} of the {size_noun(model)}{others}."
