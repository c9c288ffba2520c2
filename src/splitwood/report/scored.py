"""A set of scores, with which rows they are from and which of them rest on enough rows to be shown."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from splitwood.arrays import Floats
from splitwood.evaluation.scores import score
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.fitted import Model
from splitwood.report.privacy import Privacy
from splitwood.wording import counted, printable

HELD_OUT, TABLE, TRAINING = "held out", "this table", "training rows"


class Scored(NamedTuple):
    scores: Mapping[str, Any]
    tag: str  # HELD_OUT, TABLE or TRAINING
    rows_text: str  # which rows they are, to follow "on"
    labels: list[str]  # the classes, as they are shown
    cases: float  # how many rows they rest on
    class_cases: Floats  # the same for each class
    counts: Floats | None  # the rows in each cell of the confusion matrix, if they are known
    min_rows: int

    @property
    def event(self) -> Mapping[str, Any] | None:
        """The event's scores, if enough rows have it and enough don't."""
        event = self.scores.get("event")
        if not event or event["roc_auc"] is None:
            return None
        happened = self.class_cases[[one["class"] for one in self.scores["classes"]].index(event["class"])]
        return event if min(happened, self.class_cases.sum() - happened) >= self.min_rows - 1e-6 else None

    @property
    def baseline_log_loss(self) -> float:
        support = np.array([one["support"] for one in self.scores["classes"]])
        return float(entr(support / support.sum()).sum())

    @property
    def caveat(self) -> str:
        return {
            HELD_OUT: "",
            TABLE: " The scores are fair if none of these rows was trained on.",
            TRAINING: " They flatter the model, so expect worse on new rows.",
        }[self.tag]

    @property
    def deciles(self) -> list[dict[str, Any]]:
        return event["deciles"] if (event := self.event) and self.cases >= 10 * self.min_rows else []


def saved_scores(public: Model, min_rows: int) -> Scored | None:
    """Return the scores that the fit saved with the model."""
    if not (scores := public.held_out_scores):
        return None
    matrix = np.array(scores.get("confusion_matrix", np.empty((0, 0))), dtype=float)
    are_counts = not scores["weighted"] or public.parameters.get("weight_type") == "frequency"
    cases = max(scores["rows"], matrix.sum()) if are_counts else min(scores["rows"], public.effective_rows)
    if cases < min_rows:
        return None
    # A test file may have classes that training didn't. Nothing says whether those are names.
    known = [printable(str(label)) for label in public.classes_] if public.is_classifier else []
    labels = known + [f"(new class {place + 1})" for place in range(len(matrix) - len(known))]
    tag, rows = (TRAINING if scores["training_rows"] else HELD_OUT), _rows_text(scores)
    origin = ": the training rows themselves" if tag == TRAINING else " that it wasn't trained on"
    text = f"{rows}{origin} ({printable(scores['method'])})"
    class_cases = cases * matrix.sum(axis=1) / (matrix.sum() or 1)
    # A cell of sampling weights doesn't say how many rows it has.
    counts = matrix if known and (are_counts or min_rows == 1) else None
    return Scored(scores, tag, text, labels, cases, class_cases, counts, min_rows)


def table_scores(public: Model, values: Floats, truth: TrueLabels, privacy: Privacy) -> Scored:
    assert privacy.cases is not None
    # By position, since two classes may be shown under one name.
    scores = score(values, truth._replace(labels=[*range(len(truth.labels))]), public.decision)
    counts, size = None, len(truth.labels)
    if size:
        cells = truth.values * size + public.decision.choose(values)
        counts = np.bincount(cells, privacy.cases, size**2).reshape(size, size).astype(float)
    text = {
        True: "{}: the training rows themselves",
        False: "this table's {}, which aren't the whole training table, but may overlap it",
        None: "this table's {}, which may be the training rows",
    }[truth.is_training].format(_rows_text(scores))
    labels, tag = [printable(str(label)) for label in truth.labels], TRAINING if truth.is_training else TABLE
    class_cases = np.empty(0) if counts is None else counts.sum(axis=1)
    return Scored(scores, tag, text, labels, privacy.cases.sum(), class_cases, counts, privacy.min_rows)


def _rows_text(scores: Mapping[str, Any]) -> str:
    return counted(scores["rows"], "weighted row" if scores["weighted"] else "row")
