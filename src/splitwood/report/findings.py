"""What was found, in a few plain sentences."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from splitwood.explain.layout import number_texts, percent_text, rate_text
from splitwood.report.number_findings import (
    interval_findings,
    main_score_text,
    number_findings,
    share_explained,
)
from splitwood.report.scored import FORWARD, HELD_OUT, TAGS, TRAINING, Scored
from splitwood.report.segment_findings import segment_findings
from splitwood.report.segments import SegmentTable
from splitwood.report.subject import ShownTree, Subject, event_text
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
    found += interval_findings(scores)
    if table and table.psi and table.psi >= 0.25 and table.is_shift_real:
        found.append(
            f"The segments' sizes in this table are far from those in training (PSI {table.psi:.2f})."
        )
    if not subject.model.used_features:
        answer = f": {table.prediction_texts(table.segments)[0]}" if table and table.segments else ""
        answer += ", apart from its offset" * bool(subject.model.targets[0].offset)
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
    if scored.labels and scored.has_offset:  # the offset ranks the rows too, so only the likelihood tells
        return _likelihood_gain(scored)
    if event := scored.event:  # by the variance of Mann and Whitney's statistic
        return (event["roc_auc"] - 0.5) * math.sqrt(12 * rows * event["rate"] * (1 - event["rate"]))
    if "event" in scores:
        return 0
    if scored.labels:  # by its accuracy, or by the likelihood ratio of its probabilities
        usual = scores["baseline"]["accuracy"]
        right = (scores["accuracy"] - usual) * math.sqrt(rows / (usual * (1 - usual))) if usual < 1 else 0
        return max(right, _likelihood_gain(scored))
    return math.sqrt(rows * max(share_explained(scored), 0))


def _likelihood_gain(scored: Scored) -> float:
    return math.sqrt(2 * scored.effective_rows * max(scored.baseline_log_loss - scored.scores["log_loss"], 0))


def _score_findings(subject: Subject, scored: Scored) -> list[str]:
    if "event" in scored.scores and not scored.event:
        return [f"One outcome has too few rows to judge the model by, among {scored.rows_text}."]
    gain = _gain(scored)
    found = (
        [_class_text(subject, scored)]
        if scored.labels
        else [*number_findings(subject.public, scored, gain >= _CLEAR_GAIN)]
    )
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
    aims_at_it = (
        decision.threshold is None and decision.costs is None and subject.model.decided_classes is None
    )
    is_common = _RARE <= scores["event"]["rate"] <= 1 - _RARE
    return aims_at_it and is_common and scores["accuracy"] > scores["baseline"]["accuracy"]


def _class_text(subject: Subject, scored: Scored) -> str:
    scores = scored.scores
    usual = scored.scores["baseline"]["accuracy"]
    guess = scored.labels[int(np.argmax([one["support"] for one in scores["classes"]]))]
    accuracy = (
        f"The model is right for {rate_text(scores['accuracy'])} of the {scored.rows_noun}, "
        f"against {rate_text(usual)} "
        + ("for the offset alone." if scored.has_offset else f"for always guessing “{guess}”.")
    )
    if event := scored.event:
        baseline = (
            f"the offset's is {scores['baseline']['roc_auc']:.3f}"
            if scored.has_offset
            else "the baseline's is 0.5"
        )
        area = f"ROC AUC is {event['roc_auc']:.3f}, where {baseline} and a perfect ranking's is 1."
        ranking = f"For {event_text(subject.public)}, the model's {area}"
        if _leads_with_accuracy(subject, scored):
            return f"{accuracy} Its {area}" if len(subject.model.classes_) == 2 else f"{accuracy} {ranking}"
        return ranking
    if scores["accuracy"] <= usual and _gain(scored) >= _CLEAR_GAIN:
        losses = f"{scores['log_loss']:.3f}, against {scored.baseline_log_loss:.3f}"
        return f"{accuracy} Only its probabilities are better, with a log loss of {losses}."
    return accuracy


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
        text = main_score_text(scored)
    caveat = " That holds only for dates among those that it has seen." * (scored.tag == HELD_OUT)
    return f"On {scored.rows_text}, {text}.{caveat}"
