"""Prints scores."""

import numpy as np

from splitwood.cli.number_scores import OFFSET_ALONE, decile_lines, number_lines
from splitwood.evaluation.events import RANKING_SCORES
from splitwood.evaluation.scores import Scores
from splitwood.explain.layout import left, number_texts, rate_text, right, side_by_side
from splitwood.wording import counted, printable

_MOST_CLASSES_IN_MATRIX = 30
_RARE = 0.1


def heading(scores: Scores) -> str:
    if scores.get("deviance", {}).get("exposure"):
        return "Exposure-weighted scores"
    return "Weighted scores" if scores["weighted"] else "Scores"


def title_lines(scores: Scores) -> list[str]:
    """Say which rows were scored. Those of a `method` were held out, unless a test file repeats them."""
    title = f"{heading(scores)} on {counted(scores['rows'], 'row')}"
    if "method" in scores:
        title += f"{'' if scores['training_rows'] else ' not trained on'} ({scores['method']})"
    return [title, *training_lines(scores)]


def training_lines(scores: Scores) -> list[str]:
    note = "These are the training rows. The model was trained on them, so expect worse on new rows."
    return [note] if scores["training_rows"] else []


def forward_lines(scores: Scores | None, subject: str = "The model") -> list[str]:
    if scores is None:
        return []
    lines = [
        "",
        f"{subject} relies on the date {printable(scores['time'])}. For later dates, go by these scores.",
        f"Forward in time, on {counted(scores['rows'], 'row')} ({scores['method']})",
    ]
    if "accuracy" not in scores:
        return [*lines, *number_lines(scores)]
    area = scores.get("event", {}).get("roc_auc")
    ranking = "" if area is None else f"ROC AUC {area:.3f}, "
    return [
        *lines,
        _accuracy_line(scores),
        f"{ranking}{'log' if ranking else 'Log'} loss {scores['log_loss']:.3f}",
    ]


def score_lines(scores: Scores) -> list[str]:
    if "accuracy" not in scores:
        return [*number_lines(scores), *(["", *decile_lines(scores)] if "deviance" in scores else [])]
    return [*_class_lines(scores), *(["", *event_lines(scores)] if "event" in scores else [])]


def event_lines(scores: Scores) -> list[str]:
    event = scores["event"]
    title = (
        f"The event is {printable(str(event['class']))} (--positive changes it), "
        f"in {rate_text(event['rate'])} of the rows"
    )
    if event["roc_auc"] is None:
        return [title, "With one outcome alone, there is no ranking to score."]
    rate, deciles = event["rate"], event["deciles"]
    baseline = 0.5, rate, 0, -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)
    if "offset" in scores["baseline"]:
        baseline = tuple(scores["baseline"][name] for name in (*RANKING_SCORES, "log_loss"))
    figures = event["roc_auc"], event["average_precision"], event["ks"], scores["log_loss"]
    columns = [
        right([name, *(format(one[name], form) for one in deciles)])
        for name, form in (
            ("decile", "d"),
            ("predicted", ".1%"),
            ("observed", ".1%"),
            ("lift", ".2f"),
            ("captured", ".0%"),
        )
    ]
    return [
        title,
        *side_by_side(
            left(["", "ROC AUC", "Average precision", "KS", "Log loss"]),
            right(["model", *(f"{figure:.3f}" for figure in figures)]),
            right(["baseline", *(f"{figure:.3f}" for figure in baseline)]),
        ),
        "",
        *side_by_side(*columns),
        f"Calibration: {rate_text(event['predicted_rate'])} predicted in all; "
        f"a decile is off by {100 * event['calibration_error']:.1f} points on average.",
    ]


def _decision_lines(scores: Scores) -> list[str]:
    if "threshold" in scores:
        return [
            f"It predicts {printable(str(scores['event']['class']))} from a "
            f"probability of {scores['threshold']:g}."
        ]
    if cost := scores.get("cost"):
        ours, likeliest, constant = number_texts(
            np.array([cost["mean"], cost["of_likeliest"], cost["baseline"]["mean"]])
        )
        label = printable(str(cost["baseline"]["guess"]))
        return [
            f"Cost {ours} a row, against {likeliest} for the likeliest "
            f"class and {constant} for always {label}"
        ]
    event = scores.get("event")
    if event and 0 < event["rate"] < _RARE:
        return [
            "Accuracy says little of so rare an event. --threshold or --cost trades misses for false alarms."
        ]
    return []


def _accuracy_line(scores: Scores) -> str:
    baseline = scores["baseline"]
    how = OFFSET_ALONE if "offset" in baseline else f"always guess {printable(str(baseline['guess']))}"
    return f"Accuracy {scores['accuracy']:.1%}, against the baseline's {baseline['accuracy']:.1%} ({how})"


def _class_lines(scores: Scores) -> list[str]:
    classes = scores["classes"]
    labels = [printable(str(figures["class"])) for figures in classes]
    lines = [_accuracy_line(scores), *_decision_lines(scores), ""]
    columns = [
        right([title, *(f"{figures[title.lower()]:.3f}" for figures in classes)])
        for title in ("precision", "recall", "F1")
    ]
    support = right(["rows", *number_texts(np.array([figures["support"] for figures in classes]))])
    lines += side_by_side(left(["class", *labels]), *columns, support)
    if len(labels) > _MOST_CLASSES_IN_MATRIX:
        return [*lines, "", "The confusion matrix is too wide to print; --json has it."]
    matrix = np.array(scores["confusion_matrix"])
    cells = np.reshape(number_texts(matrix.ravel()), matrix.shape)
    columns = [right([label, *cells[:, code].tolist()]) for code, label in enumerate(labels)]
    return [*lines, "", "Confusion matrix", *side_by_side(left(["actual \\ predicted", *labels]), *columns)]
