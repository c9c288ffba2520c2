"""The segments table: the gains table of the tree that a report shows, and how to read it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri

from splitwood.evaluation.gains import (
    Measure,
    Segment,
    Visits,
    find_visits,
    psi_terms,
    stability_text,
    tabulate,
)
from splitwood.evaluation.importances import effective_rows
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.layout import number_texts
from splitwood.explain.notes import decision_notes, unseen_note
from splitwood.explain.outputs import has_exposure, per_unit
from splitwood.explain.rates import is_smoothed, is_weighted
from splitwood.model.fitted import Model
from splitwood.report.nodes import withheld_note
from splitwood.report.segment_rules import Rule, rule_text, segment_rules
from splitwood.report.subject import ShownTree, Subject, event_text, target_text
from splitwood.wording import printable

_NO_RATES: dict[str, Any] = dict.fromkeys(("rate", "low", "high", "lift", "cumulative_gain"))
_NO_FIGURES: dict[str, Any] = _NO_RATES | dict.fromkeys(("size", "share", "cumulative_share", "psi"))


class NewRows(NamedTuple):
    """The table that the segments are compared with."""

    truth: TrueLabels | None
    effective_rows: float
    psi: float | None  # None if no segment has enough of its rows


class SegmentTable(NamedTuple):
    """Segments, from the highest training rate down. All the new figures of a withheld one are None."""

    model: Model  # for its names and its kind of target
    segments: Sequence[Segment]
    rules: Mapping[int, Rule]  # by leaf
    new: NewRows | None
    min_rows: int = 1
    withheld: str = ""  # a note on what is left out

    @property
    def has_rates(self) -> bool:
        return len(self.model.targets) == 1 and any(one.training_rate is not None for one in self.segments)

    @property
    def has_lift(self) -> bool:
        """Whether the rates are of one thing, and have a ratio that means something."""
        if not self.has_rates or self.measure is Measure.ACCURACY:
            return False
        return min(one.training_rate or 0 for one in self.segments) >= 0 and self.overall > 0

    @property
    def overall(self) -> float:
        """The rate in training."""
        return sum(one.training_share * (one.training_rate or 0) for one in self.segments)

    @property
    def measure(self) -> Measure:
        return Measure.of(self.model)

    @property
    def rate_title(self) -> str:
        return "Rate" if has_exposure(self.model) else self.measure.name.capitalize()

    @property
    def psi(self) -> float | None:
        return self.new.psi if self.new else None

    @property
    def is_shift_real(self) -> bool:
        """Whether chance would give tables of these sizes such a PSI less than once in a hundred."""
        if self.new is None or not self.psi or len(self.segments) < 2:
            return False
        noise = 1 / self.new.effective_rows + 1 / self.model.effective_rows
        return self.psi > noise * chdtri(len(self.segments) - 1, 0.01)

    def prediction_texts(self, segments: Sequence[Segment]) -> list[str]:
        is_class = self.model.is_classifier
        if not is_class and len(self.model.targets) == 1:
            return number_texts(np.array([one.prediction for one in segments]))
        answers = (
            one.prediction if isinstance(one.prediction, list) else [one.prediction] for one in segments
        )
        return [
            ", ".join(printable(str(one)) if is_class else f"{one:,.4g}" for one in row) for row in answers
        ]

    def notes(self) -> list[str]:
        notes = ["Each segment is a leaf of the tree.", *(self._rate_notes() if self.has_rates else [])]
        if self.new is not None:
            notes += ["This table is the training table."] * bool(
                self.new.truth and self.new.truth.is_training
            )
            if self.psi is not None:
                notes.append(f"PSI compares the segments' sizes with training. {stability_text(self.psi)}")
                if self.psi >= 0.1 and not self.is_shift_real:
                    notes.append("With so few rows, though, chance alone could give that.")
            if any(one.size is None for one in self.segments):
                notes.append(
                    f"Segments with fewer than {self.min_rows:,} of this table's rows are left out of its "
                    "figures here, with another if totals would give them away. They count as one for PSI."
                )
        return [*notes, *filter(None, [unseen_note(self.model), self.withheld])]

    def _rate_notes(self) -> list[str]:
        model = self.model
        if has_exposure(model):
            meaning = f"The rate is {target_text(model) or 'the target'}{per_unit(model)}"
        elif self.measure is Measure.MEAN:
            meaning = f"The mean is that of {target_text(model) or 'the target'}"
        elif self.measure is Measure.RATE:
            meaning = f"The rate is that of {event_text(model)}"
        else:
            meaning = "Accuracy is the share of its rows that have the predicted class"
        has_intervals = any(one.training_low is not None or one.low is not None for one in self.segments)
        notes = [f"{meaning}{', with its 95% interval' * has_intervals}."]
        notes += [f"Lift is the {self.rate_title.lower()} over that of all the rows."] * self.has_lift
        notes.append("Figures from training flatter, since the tree was chosen to fit them.")
        if is_smoothed(model):
            notes.append(
                "Predictions are smoothed toward those of the larger groups that a segment is part of, "
                "so they may differ from what its own rows suggest."
            )
        return notes + decision_notes(model)


def whole_table(model: Model, segments: Sequence[Segment], truth: TrueLabels | None) -> SegmentTable:
    """Return a gains table as it is, with nothing withheld."""
    new = truth and NewRows(truth, _effective_rows(truth), sum(one.psi for one in segments))
    return SegmentTable(model, segments, segment_rules(model), new)


def public_table(subject: Subject, shown: ShownTree) -> SegmentTable:
    """Return the shown tree's segments."""
    folded = shown.folded
    least = subject.privacy.min_rows
    rules = {node: rule for node, rule in segment_rules(shown.routes).items() if folded.is_shown[node]}
    texts: dict[int, tuple[str, ...]] = {node: (rule_text(rule),) for node, rule in rules.items()}
    new = None
    if not rules:
        segments: Sequence[Segment] = []
    elif _has_new_rows(subject):
        segments, new = _compared(subject, shown, texts)
    else:
        segments = [replace(one, **_NO_FIGURES) for one in tabulate(shown.figures, texts, None)]
    numbers = folded.numbers.tolist()
    return SegmentTable(
        shown.figures,
        [replace(one, leaf=numbers[one.leaf]) for one in segments],
        {numbers[node]: rule for node, rule in rules.items()},
        new,
        least,
        withheld_note(shown, least),
    )


def _has_new_rows(subject: Subject) -> bool:
    if subject.truth is not None:
        return not subject.truth.is_training  # which would only repeat the training figures
    # Weights come with the true values, and shares of rows don't compare with shares of weight.
    return subject.X is not None and not is_weighted(subject.model)


def _effective_rows(truth: TrueLabels) -> float:
    return len(truth.values) if truth.weights is None else effective_rows(truth.weights, truth.are_counts)


def _compared(
    subject: Subject, shown: ShownTree, rules: dict[int, tuple[str, ...]]
) -> tuple[list[Segment], NewRows]:
    """Return the segments with the table's figures. A small one's rows are in none, or totals would tell."""
    cases = subject.privacy.cases
    least = subject.privacy.min_rows
    assert cases is not None
    truth = subject.truth or TrueLabels(np.zeros(len(cases)), [], None)
    visits = _in_shown_tree(find_visits(subject.model, subject.X, truth), subject.model, shown)
    counts = np.bincount(visits.nodes, visits.fractions * cases[visits.rows], shown.folded.routes.node_count)
    is_enough = (counts >= least - 1e-6) | ((counts == 0) & (least == 1))
    # The table's scores count all its rows, so a few that are withheld alone could be found by subtraction.
    if is_enough.any() and 1e-6 < cases.sum() - counts[is_enough].sum() < least - 1e-6:
        is_enough[np.where(is_enough, counts, np.inf).argmin()] = False
    found = tabulate(
        shown.figures, rules, visits._replace(fractions=visits.fractions * is_enough[visits.nodes])
    )

    kept = [one for one in found if is_enough[one.leaf]]
    terms = [one.psi for one in kept]
    if kept and len(kept) < len(found):
        before = np.array([one.training_share for one in kept])
        after = np.array([one.share or 0 for one in kept])
        weights = np.ones(len(cases)) if truth.weights is None else truth.weights
        rest = 1 - (visits.fractions * weights[visits.rows])[is_enough[visits.nodes]].sum() / weights.sum()
        rows = subject.model.effective_rows, counts[is_enough].sum()
        terms = psi_terms(
            np.r_[before, 1 - before.sum()], np.r_[after * (1 - rest), round(rest, 12)], *rows
        ).tolist()
    psi = {one.leaf: term for one, term in zip(kept, terms, strict=False)}
    unknown = _NO_RATES if subject.truth is None else {}
    segments = [
        replace(one, psi=psi[one.leaf], **unknown) if one.leaf in psi else replace(one, **_NO_FIGURES)
        for one in found
    ]
    return segments, NewRows(subject.truth, _effective_rows(truth), sum(terms) if kept else None)


def _in_shown_tree(visits: Visits, model: Model, shown: ShownTree) -> Visits:
    """Renumber the nodes of the model's own tree. A row of a branch that is left out is in no segment."""
    tree = model.tree
    folded = shown.folded
    leaves = np.flatnonzero(folded.routes.is_leaf & folded.is_shown)
    owners = np.full(tree.node_count, -1)
    owners[folded.numbers[leaves]] = leaves
    for depth in tree.depths[1:]:
        owners[depth] = np.maximum(owners[depth], owners[tree.parent[depth]])
    splits = np.flatnonzero(~folded.routes.is_leaf)  # at which a row stops if it has no branch
    owners[folded.split_nodes[splits]] = splits
    nodes = owners[visits.nodes]
    return visits._replace(nodes=nodes.clip(0), fractions=visits.fractions * (nodes >= 0))
