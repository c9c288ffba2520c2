"""A set of scores, with which rows they are from and which of them rest on enough rows to be shown."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from splitwood.arrays import Floats
from splitwood.evaluation.importances import effective_rows
from splitwood.evaluation.scores import score
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.outputs import has_exposure
from splitwood.model.fitted import Model
from splitwood.model.saved_scores import class_labels
from splitwood.report.privacy import Privacy
from splitwood.wording import counted, printable

# Which rows some scores are from, the fairest first.
TAGS = FORWARD, HELD_OUT, TABLE, TRAINING = "later rows", "held out", "this table", "training rows"


class Scored(NamedTuple):
    scores: Mapping[str, Any]
    tag: str  # one of TAGS
    rows_text: str  # which rows they are, to follow "on"
    labels: list[str]  # the classes, as they are shown
    cases: float  # how many rows they rest on
    class_cases: Floats  # the same for each class
    effective_rows: float  # how many rows of equal weight they are worth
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
    def has_offset(self) -> bool:
        """Whether the baseline is the rows' offset plus a constant."""
        return "offset" in self.scores["baseline"]

    @property
    def baseline_log_loss(self) -> float:
        if self.has_offset:
            return self.scores["baseline"]["log_loss"]
        support = np.array([one["support"] for one in self.scores["classes"]])
        return float(entr(support / support.sum()).sum())

    @property
    def baseline_note(self) -> str:
        answer = "its offset plus one constant" if self.has_offset else "the same answer"
        return f"The baseline ignores the columns, and gives every row {answer}."

    @property
    def rows_noun(self) -> str:
        return "weighted rows" if self.scores["weighted"] else "rows"

    @property
    def caveat(self) -> str:
        return {
            FORWARD: " The model relies on that date, so go by these scores for dates to come.",
            HELD_OUT: "",
            TABLE: " The scores are fair if none of these rows was trained on.",
            TRAINING: " They flatter the model, so expect worse on new rows.",
        }[self.tag]

    @property
    def deciles(self) -> list[dict[str, Any]]:
        return event["deciles"] if (event := self.event) and self.cases >= 10 * self.min_rows else []

    def can_divide(self, parts: int) -> bool:
        """Return whether each of so many equal parts of the weight is sure to hold enough rows."""
        if self.cases < parts * self.min_rows:
            return False
        # If k rows held a whole part, all the rows would be worth at most k * parts**2 of equal weight.
        return not self.scores["weighted"] or self.effective_rows > parts**2 * (self.min_rows - 1)


def saved_scores(public: Model, min_rows: int) -> list[Scored]:
    """Return the scores that the fit saved with the model, those forward in time first."""
    saved = (public.forward_scores, FORWARD), (public.held_out_scores, HELD_OUT)
    found = [_saved(public, scores, tag, min_rows) for scores, tag in saved if scores]
    return [one for one in found if one.cases >= min_rows]


def _saved(public: Model, scores: Mapping[str, Any], tag: str, min_rows: int) -> Scored:
    matrix = np.array(scores.get("confusion_matrix", np.empty((0, 0))), dtype=float)
    are_counts = not scores["weighted"] or public.parameters.get("weight_type") == "frequency"
    cases = max(scores["rows"], matrix.sum()) if are_counts else min(scores["rows"], public.effective_rows)
    # The weights aren't saved, so those of training stand in for them.
    kept = min(public.effective_rows / public.trees[0].n_node_samples[0], 1)
    worth = cases if are_counts else scores["rows"] * kept
    labels = (
        [printable(str(one)) for one in class_labels(public, len(matrix))] if public.is_classifier else []
    )
    tag = TRAINING if scores["training_rows"] else tag
    origin = ": the training rows themselves" if tag == TRAINING else " that it wasn't trained on"
    text = f"{_rows_text(public, scores)}{origin} ({printable(scores['method'])})"
    class_cases = cases * matrix.sum(axis=1) / (matrix.sum() or 1)
    # A cell of sampling weights doesn't say how many rows it has.
    counts = matrix if labels and (are_counts or min_rows == 1) else None
    return Scored(scores, tag, text, labels, cases, class_cases, worth, counts, min_rows)


def table_scores(public: Model, values: Floats, truth: TrueLabels, privacy: Privacy) -> Scored:
    assert privacy.cases is not None
    # By position, since two classes may be shown under one name.
    scores = score(values, truth._replace(labels=[*range(len(truth.labels))]), public.decision)
    counts = None
    size = len(truth.labels)
    if size:
        cells = truth.values * size + public.decision.choose(values, truth.decided)
        counts = np.bincount(cells, privacy.cases, size**2).reshape(size, size).astype(float)
    text = {
        True: "{}: the training rows themselves",
        False: "this table's {}, which aren't the whole training table, but may overlap it",
        None: "this table's {}, which may be the training rows",
    }[truth.is_training].format(_rows_text(public, scores))
    labels = [printable(str(label)) for label in truth.labels]
    tag = TRAINING if truth.is_training else TABLE
    class_cases = np.empty(0) if counts is None else counts.sum(axis=1)
    worth = effective_rows(privacy.cases if truth.weights is None else truth.weights, truth.are_counts)
    return Scored(
        scores, tag, text, labels, privacy.cases.sum(), class_cases, worth, counts, privacy.min_rows
    )


def _rows_text(model: Model, scores: Mapping[str, Any]) -> str:
    is_weighted = scores["weighted"] and not has_exposure(model)
    return counted(scores["rows"], "weighted row" if is_weighted else "row")
