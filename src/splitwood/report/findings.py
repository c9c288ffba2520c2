"""What was found, in a few plain sentences."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from splitwood.explain.layout import number_texts, percent_text, rate_text
from splitwood.report.scored import FORWARD, HELD_OUT, TAGS, TRAINING, Scored
from splitwood.report.segment_findings import segment_findings
from splitwood.report.segments import SegmentTable
from splitwood.report.subject import ShownTree, Subject, event_text, target_text
from splitwood.wording import printable

# Always guessing the other class is right so often that accuracy says little of an event rarer than this.
_RARE = 0.2
_CLEAR_GAIN = 2  # in standard errors
_COLUMNS = 3


def findings(
    subject: Subject,
    scores: Sequence[Scored],
    leading: Sequence[int],
    shown: ShownTree | None,
    table: SegmentTable | None,
) -> list[str]:
    """Return the findings, from the fairest of the `scores`. `leading` are the most important features."""
    fairest = min(scores, key=lambda one: TAGS.index(one.tag), default=None)
    found = [*_score_findings(subject, fairest)] if fairest else [_no_scores(subject)]
    found += [_second_opinion(one) for one in scores if one is not fairest and one.tag != TRAINING]
    if table and table.psi and table.psi >= 0.25 and table.is_shift_real:
        found.append(
            f"The segments' sizes in this table are far from those in training (PSI {table.psi:.2f})."
        )
    if not subject.model.used_features:
        answer = f": {table.prediction_texts(table.segments)[0]}" if table and table.segments else ""
        return [*found, f"It has no split, so it gives every row the same answer{answer}."]
    if fairest and _gain(fairest) < _CLEAR_GAIN:
        doubt = "not last" if fairest.tag == FORWARD else "be chance"
        return [*found, f"The patterns on this page may {doubt}."]
    if not fairest or fairest.tag == TRAINING:
        found.append("The patterns on this page are unvalidated: without held-out rows, they may be chance.")
    if names := [printable(subject.names[feature]) for feature in leading[:_COLUMNS]]:
        then = f", then on {' and '.join(names[1:])}" * (len(names) > 1)
        found.append(f"It relies {'most' if len(leading) > 1 else 'only'} on {names[0]}{then}.")
    if shown and table and table.has_rates and len(table.segments) > 1:
        found += segment_findings(table, shown)
    return found


def _no_scores(subject: Subject) -> str:
    if len(subject.model.targets) > 1:
        return (
            f"It predicts {len(subject.model.targets):,} targets at once. Scores are for one, so it has none."
        )
    return "The model has no scores on held-out rows, so this page can't say how well it predicts."


def _gain(scored: Scored) -> float:
    """Return by how many standard errors the main score beats that of a model without skill."""
    scores = scored.scores
    rows = scored.effective_rows
    if event := scored.event:  # by the variance of Mann and Whitney's statistic
        return (event["roc_auc"] - 0.5) * math.sqrt(12 * rows * event["rate"] * (1 - event["rate"]))
    if "event" in scores:
        return 0
    if scored.labels:  # by its accuracy, or by the likelihood ratio of its probabilities
        usual = scores["baseline"]["accuracy"]
        right = (scores["accuracy"] - usual) * math.sqrt(rows / (usual * (1 - usual))) if usual < 1 else 0
        return max(right, math.sqrt(2 * rows * max(scored.baseline_log_loss - scores["log_loss"], 0)))
    return math.sqrt(rows * max(scores["r2"] or 0, 0))


def _score_findings(subject: Subject, scored: Scored) -> list[str]:
    if "event" in scored.scores and not scored.event:
        return [f"One outcome has too few rows to judge the model by, among {scored.rows_text}."]
    gain = _gain(scored)
    found = [_class_text(subject, scored) if scored.labels else _number_text(subject, scored)]
    if gain >= _CLEAR_GAIN and scored.deciles:
        top = scored.deciles[0]
        rate = scored.scores["event"]["rate"]
        found.insert(
            _leads_with_accuracy(subject, scored),
            f"The tenth of the {scored.rows_noun} that the model ranks highest holds "
            f"{percent_text(top['captured'])} of the cases of {event_text(subject.public)}. "
            f"Their rate is {rate_text(top['observed'])}, against {rate_text(rate)} overall.",
        )
    if gain < _CLEAR_GAIN:
        verdict = "no" if gain < 1e-6 else "not do clearly"
        found.insert(0, f"The model does {verdict} better than the baseline.")
    if opening := {TRAINING: "On its training rows", FORWARD: "On later dates"}.get(scored.tag):
        found = [f"{opening}, {text[0].lower()}{text[1:]}" for text in found]
    return [
        *found,
        *_decision_findings(subject, scored),
        f"This was measured on {scored.rows_text}.{scored.caveat}",
    ]


def _leads_with_accuracy(subject: Subject, scored: Scored) -> bool:
    scores = scored.scores
    decision = subject.model.decision
    aims_at_it = decision.threshold is None and decision.costs is None
    is_common = _RARE <= scores["event"]["rate"] <= 1 - _RARE
    return aims_at_it and is_common and scores["accuracy"] > scores["baseline"]["accuracy"]


def _class_text(subject: Subject, scored: Scored) -> str:
    scores = scored.scores
    usual = scored.scores["baseline"]["accuracy"]
    guess = scored.labels[int(np.argmax([one["support"] for one in scores["classes"]]))]
    accuracy = (
        f"The model is right for {rate_text(scores['accuracy'])} of the {scored.rows_noun}, "
        f"against {rate_text(usual)} "
        f"for always guessing “{guess}”."
    )
    if event := scored.event:
        area = f"ROC AUC is {event['roc_auc']:.3f}, where the baseline's is 0.5 and a perfect ranking's is 1."
        ranking = f"For {event_text(subject.public)}, the model's {area}"
        if _leads_with_accuracy(subject, scored):
            return f"{accuracy} Its {area}" if len(subject.model.classes_) == 2 else f"{accuracy} {ranking}"
        return ranking
    if scores["accuracy"] <= usual and _gain(scored) >= _CLEAR_GAIN:
        losses = f"{scores['log_loss']:.3f}, against {scored.baseline_log_loss:.3f}"
        return f"{accuracy} Only its probabilities are better, with a log loss of {losses}."
    return accuracy


def _number_text(subject: Subject, scored: Scored) -> str:
    scores = scored.scores
    target = target_text(subject.public) or "the target"
    ours, theirs = number_texts(np.array([scores["mae"], scores["baseline"]["mae"]]))
    text = f"The model misses {target} by {ours} on average, against {theirs} for always guessing the mean."
    if (r2 := scores["r2"]) is None:
        return text
    explained = (
        f"It explains {percent_text(r2)} of the variation" if r2 > 0 else "It explains none of the variation"
    )
    return f"{text} {explained} (R² {round(r2, 3) + 0:.3f})."


def _decision_findings(subject: Subject, scored: Scored) -> Iterator[str]:
    scores = scored.scores
    event = subject.model.decision.positive
    if cost := scores.get("cost"):
        ours, theirs = number_texts(np.array([cost["mean"], cost["baseline"]["mean"]]))
        yield f"Its decisions cost {ours} a row, against {theirs} for the best single answer."
    elif "threshold" in scores and event is not None and scored.event and scored.counts is not None:
        own = scores["classes"][event]
        if scored.counts[:, event].sum() >= scored.min_rows:
            yield (
                f"At its threshold of {scores['threshold']:g}, it flags {percent_text(own['recall'])} of the "
                f"cases, and is right about {percent_text(own['precision'])} of the rows that it flags."
            )


def _second_opinion(scored: Scored) -> str:
    scores = scored.scores
    if event := scored.event:
        text = f"its ROC AUC is {event['roc_auc']:.3f}"
    elif "event" in scores:
        text = "one outcome has too few rows to judge it by"
    elif scored.labels:
        ours, theirs = rate_text(scores["accuracy"]), rate_text(scores["baseline"]["accuracy"])
        text = f"its accuracy is {ours}, against {theirs}"
    else:
        ours, theirs = number_texts(np.array([scores["mae"], scores["baseline"]["mae"]]))
        text = f"it misses by {ours} on average, against {theirs}"
    caveat = " That holds only for dates among those that it has seen." * (scored.tag == HELD_OUT)
    return f"On {scored.rows_text}, {text}.{caveat}"
