"""What was found, in a few plain sentences."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from splitwood.evaluation.gains import Segment
from splitwood.explain.layout import number_texts, percent_text
from splitwood.explain.rules import conditions_text, path_conditions, paths
from splitwood.report.scored import HELD_OUT, TABLE, TRAINING, Scored
from splitwood.report.segment_markup import prediction_texts, rate_spelling
from splitwood.report.segments import SegmentTable
from splitwood.report.subject import ShownTree, Subject, event_text, target_text
from splitwood.wording import printable

# Always guessing the other class is right so often that accuracy says little of an event rarer than this.
_RARE = 0.2
# A gain of fewer standard errors may be chance, and a segment with a smaller share is no headline.
_CLEAR_GAIN, _LEAST_SHARE = 2, 0.01
_COLUMNS, _CATEGORIES = 3, 4


def findings(
    subject: Subject,
    scores: Sequence[Scored],
    leading: Sequence[int],
    shown: ShownTree | None,
    table: SegmentTable | None,
) -> list[str]:
    """Return the findings, from the fairest of the `scores`. `leading` are the most important features."""
    fairest = min(scores, key=lambda one: [HELD_OUT, TABLE, TRAINING].index(one.tag), default=None)
    found = [*_score_findings(subject, fairest)] if fairest else [_no_scores(subject)]
    if fairest and fairest.tag == HELD_OUT:
        found += [_second_opinion(one) for one in scores if one.tag == TABLE]
    if table and table.psi and table.psi >= 0.25 and table.is_shift_real:
        found.append(
            f"The segments' sizes in this table are far from those in training (PSI {table.psi:.2f})."
        )
    if not subject.model.used_features:
        answer = f": {prediction_texts(table, table.segments)[0]}" if table and table.segments else ""
        return [*found, f"It has no split, so it gives every row the same answer{answer}."]
    if fairest and _gain(fairest) < _CLEAR_GAIN:
        return [*found, "The patterns on this page may be chance."]
    if names := [printable(subject.names[feature]) for feature in leading[:_COLUMNS]]:
        then = f", then on {' and '.join(names[1:])}" * (len(names) > 1)
        found.append(f"It relies {'most' if len(leading) > 1 else 'only'} on {names[0]}{then}.")
    if shown and table and table.has_rates and len(table.segments) > 1:
        found += _segment_findings(table, shown)
    return found


def _no_scores(subject: Subject) -> str:
    if len(subject.model.targets) > 1:
        return (
            f"It predicts {len(subject.model.targets):,} targets at once. Scores are for one, so it has none."
        )
    return "The model has no scores on held-out rows, so this page can't say how well it predicts."


def _gain(scored: Scored) -> float:
    """Return by how many standard errors the main score beats that of a model without skill."""
    scores, rows = scored.scores, scored.cases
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
    gain, found = (
        _gain(scored),
        [_class_text(subject, scored) if scored.labels else _number_text(subject, scored)],
    )
    if gain >= _CLEAR_GAIN and scored.deciles:
        top, rate = scored.deciles[0], scored.scores["event"]["rate"]
        found.insert(
            _leads_with_accuracy(subject, scored),
            f"The tenth of the rows that the model ranks highest holds {top['captured']:.0%} of the cases of "
            f"{event_text(subject.public)}. Their rate is {top['observed']:.1%}, against {rate:.1%} overall.",
        )
    if scored.tag == TRAINING:
        found = [f"On its training rows, {text[0].lower()}{text[1:]}" for text in found]
    if gain < _CLEAR_GAIN:
        found.insert(
            0, f"The model does {'no' if gain < 1e-6 else 'not do clearly'} better than the baseline."
        )
    return [
        *found,
        *_decision_findings(subject, scored),
        f"This was measured on {scored.rows_text}.{scored.caveat}",
    ]


def _leads_with_accuracy(subject: Subject, scored: Scored) -> bool:
    scores, decision = scored.scores, subject.model.decision
    aims_at_it = decision.threshold is None and decision.costs is None
    is_common = _RARE <= scores["event"]["rate"] <= 1 - _RARE
    return aims_at_it and is_common and scores["accuracy"] > scores["baseline"]["accuracy"]


def _class_text(subject: Subject, scored: Scored) -> str:
    scores, usual = scored.scores, scored.scores["baseline"]["accuracy"]
    guess = scored.labels[int(np.argmax([one["support"] for one in scores["classes"]]))]
    accuracy = (
        f"The model is right for {scores['accuracy']:.1%} of the rows, against {usual:.1%} "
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
    scores, target = scored.scores, target_text(subject.public) or "the target"
    ours, theirs = number_texts(np.array([scores["mae"], scores["baseline"]["mae"]]))
    text = f"The model misses {target} by {ours} on average, against {theirs} for always guessing the mean."
    if (r2 := scores["r2"]) is None:
        return text
    explained = (
        f"It explains {percent_text(r2)} of the variation" if r2 > 0 else "It explains none of the variation"
    )
    return f"{text} {explained} (R² {round(r2, 3) + 0:.3f})."


def _decision_findings(subject: Subject, scored: Scored) -> Iterator[str]:
    scores, event = scored.scores, subject.model.decision.positive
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
        text = f"its accuracy is {scores['accuracy']:.1%}, against {scores['baseline']['accuracy']:.1%}"
    else:
        ours, theirs = number_texts(np.array([scores["mae"], scores["baseline"]["mae"]]))
        text = f"it misses by {ours} on average, against {theirs}"
    return f"On {scored.rows_text}, {text}."


def _segment_findings(table: SegmentTable, shown: ShownTree) -> Iterator[str]:
    every = [one for one in table.segments if one.training_rate is not None]
    large = [one for one in every if one.training_share >= _LEAST_SHARE]
    segments, model, spell = large if len(large) > 1 else every, table.model, rate_spelling(table)
    words = ("surest", "least sure") if table.rate_title == "Accuracy" else ("highest", "lowest")
    ends = dict(zip(words, (segments[0], segments[-1]), strict=True))
    rules = _short_rules(shown, [*ends.values()])
    for word, one in ends.items():
        if table.rate_title == "Accuracy":
            what = f"{spell(one.training_rate)} are “{printable(str(one.prediction))}”"
        else:
            thing = f"rate of {event_text(model)}" if model.is_classifier else f"mean {target_text(model)}"
            what = f"the {thing.strip()} is {spell(one.training_rate)}"
        among = f" with {_LEAST_SHARE:.0%} of the rows or more" * (one not in (every[0], every[-1]))
        new = f", and {spell(one.rate)} in this table" * (one.rate is not None)
        yield (
            f"In the {word} segment{among}, {what} in training{new}. It is the "
            f"{percent_text(one.training_share)} of rows where {rules[one.leaf]}."
        )


def _short_rules(shown: ShownTree, segments: Sequence[Segment]) -> dict[int, str]:
    """Return the segments' rules, with long lists of categories cut short."""
    wanted, numbers = {one.leaf for one in segments}, shown.folded.numbers.tolist()
    return {
        numbers[node]: conditions_text(path_conditions(shown.routes, path, _CATEGORIES))
        for node, path, _ in paths(shown.routes, _CATEGORIES)
        if numbers[node] in wanted
    }
