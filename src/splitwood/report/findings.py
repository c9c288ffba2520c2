"""What was found, in a few plain sentences."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from splitwood.evaluation.gains import Segment
from splitwood.explain.layout import number_texts, percent_text
from splitwood.explain.rules import conditions_text, path_conditions, paths
from splitwood.report.scored import HELD_OUT, TABLE, TRAINING, Scored
from splitwood.report.segment_markup import listed_segments, prediction_texts, rate_spelling
from splitwood.report.segments import SegmentTable
from splitwood.report.subject import ShownTree, Subject, event_text, target_text
from splitwood.wording import printable

# Always guessing the other class is right so often that accuracy says little of an event rarer than this.
_RARE = 0.2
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
    if not subject.model.used_features:
        answer = f": {prediction_texts(table, table.segments)[0]}" if table and table.segments else ""
        return [*found, f"It has no split, so it gives every row the same answer{answer}."]
    if fairest and _gain(fairest) < 2:
        return [*found, "So the patterns on this page may be chance."]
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
    if scored.labels:
        usual = scores["baseline"]["accuracy"]
        return (scores["accuracy"] - usual) * math.sqrt(rows / (usual * (1 - usual))) if usual < 1 else 0
    return math.sqrt(rows * max(scores["r2"] or 0, 0))


def _score_findings(subject: Subject, scored: Scored) -> Iterator[str]:
    gain, verdict = _gain(scored), ""
    if gain < 2:
        verdict = (
            f"The model does {'no better' if gain < 1e-6 else 'not do clearly better'} than the baseline. "
        )
    caveat = {
        TRAINING: " They flatter the model, so expect worse on new rows.",
        TABLE: " It is fair if none of them was trained on.",
    }.get(scored.tag, "")
    start = "On its training rows, " * (scored.tag == TRAINING)
    text = _class_text(subject, scored) if scored.labels else _number_text(subject, scored)
    yield f"{verdict}{start}{'it' if start else 'It' if verdict else 'The model'} {text}"
    if scored.deciles and not verdict:
        top, rate = scored.deciles[0], scored.scores["event"]["rate"]
        yield (
            f"{start}{'the' if start else 'The'} tenth of the rows that it ranks highest holds "
            f"{top['captured']:.0%} of the cases of {event_text(subject.public)}. "
            f"Their rate is {top['observed']:.1%}, against {rate:.1%} overall."
        )
    yield from _decision_findings(subject, scored)
    yield f"This was measured on {scored.rows_text}.{caveat}"


def _class_text(subject: Subject, scored: Scored) -> str:
    scores, event, decision = scored.scores, scored.event, subject.model.decision
    guess = scored.labels[[one["class"] for one in scores["classes"]].index(scores["baseline"]["guess"])]
    accuracy = (
        f"is right for {scores['accuracy']:.1%} of the rows, against {scores['baseline']['accuracy']:.1%} "
        f"for always guessing “{guess}”."
    )
    if not event:
        if "event" in scores:
            return f"can't be judged on so few rows of one outcome. It {accuracy}"
        return accuracy
    area = f"ROC AUC of {event['roc_auc']:.3f}, where chance gives 0.5 and a perfect ranking 1."
    aims_at_accuracy = decision.threshold is None and decision.costs is None
    if aims_at_accuracy and _RARE <= event["rate"] <= 1 - _RARE:
        return f"{accuracy} It has a {area}"
    return f"ranks rows by their chance of {event_text(subject.public)} with a {area}"


def _number_text(subject: Subject, scored: Scored) -> str:
    scores, target = scored.scores, target_text(subject.public) or "the target"
    ours, theirs = number_texts(np.array([scores["mae"], scores["baseline"]["mae"]]))
    text = f"misses {target} by {ours} on average, against {theirs} for always guessing the mean."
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
    elif scored.labels:
        text = f"its accuracy is {scores['accuracy']:.1%}, against {scores['baseline']['accuracy']:.1%}"
    else:
        ours, theirs = number_texts(np.array([scores["mae"], scores["baseline"]["mae"]]))
        text = f"it misses by {ours} on average, against {theirs}"
    return f"On {scored.rows_text}, {text}."


def _segment_findings(table: SegmentTable, shown: ShownTree) -> Iterator[str]:
    segments = [one for one in listed_segments(table) if one.training_rate is not None]
    model, spell = table.model, rate_spelling(table)
    among = f" of the {len(segments)} largest" * (
        len(segments) < sum(one.training_size > 0 for one in table.segments)
    )
    ends = {"highest": segments[0], "lowest": segments[-1]}
    if table.rate_title == "Accuracy":
        ends = {"surest": segments[0], "least sure": segments[-1]}
    rules = _short_rules(shown, [*ends.values()])
    for word, one in ends.items():
        if table.rate_title == "Accuracy":
            what = f"{spell(one.training_rate)} are “{printable(str(one.prediction))}”"
        else:
            thing = f"rate of {event_text(model)}" if model.is_classifier else f"mean {target_text(model)}"
            what = f"the {thing.strip()} is {spell(one.training_rate)}"
        new = f", and {spell(one.rate)} in this table" * (one.rate is not None)
        yield (
            f"In the {word} segment{among}, {what} in training{new}. It is the "
            f"{percent_text(one.training_share)} of rows where {rules[one.leaf]}."
        )
    if table.psi is not None and table.psi >= 0.25 and _is_shift_real(table):
        yield f"The segments' sizes in this table are far from those in training (PSI {table.psi:.2f})."


def _is_shift_real(table: SegmentTable) -> bool:
    """Return whether the PSI is well past what chance gives a table of this size."""
    assert table.truth is not None
    return (table.psi or 0) * len(table.truth.values) > 3 * len(table.segments) + 10


def _short_rules(shown: ShownTree, segments: Sequence[Segment]) -> dict[int, str]:
    """Return the segments' rules, with long lists of categories cut short."""
    wanted, numbers = {one.leaf for one in segments}, shown.folded.numbers.tolist()
    return {
        numbers[node]: conditions_text(path_conditions(shown.routes, path, _CATEGORIES))
        for node, path, _ in paths(shown.routes, _CATEGORIES)
        if numbers[node] in wanted
    }
