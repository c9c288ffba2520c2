"""The segments table: the gains table of the tree that a report shows, and how to read it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri

from splitwood.evaluation.gains import Segment, Visits, find_visits, stability_text, tabulate
from splitwood.evaluation.truth import TrueLabels
from splitwood.explain.notes import unseen_note
from splitwood.explain.rules import endings
from splitwood.model.fitted import Model
from splitwood.report.nodes import withheld_note
from splitwood.report.subject import ShownTree, Subject, event_text, target_text

_NEW_FIGURES = ("size", "share", "rate", "low", "high", "lift", "cumulative_share", "cumulative_gain", "psi")
_NO_NEW_FIGURES: dict[str, Any] = dict.fromkeys(_NEW_FIGURES)


class SegmentTable(NamedTuple):
    """Segments, from the highest training rate down. All the new figures of a withheld one are None."""

    model: Model  # for its names and its kind of target
    segments: Sequence[Segment]
    truth: TrueLabels | None  # of the new rows, if there are any
    psi: float | None
    min_rows: int = 1
    withheld: str = ""  # a note on what is left out

    @property
    def has_rates(self) -> bool:
        return len(self.model.targets) == 1 and any(one.training_rate is not None for one in self.segments)

    @property
    def has_lift(self) -> bool:
        """Whether the rates are of one thing, and have a ratio that means something."""
        if not self.has_rates or (self.model.is_classifier and self.model.decision.positive is None):
            return False
        return min(one.training_rate or 0 for one in self.segments) >= 0 and self.overall > 0

    @property
    def overall(self) -> float:
        """The rate in training."""
        return sum(one.training_share * (one.training_rate or 0) for one in self.segments)

    @property
    def rate_title(self) -> str:
        if not self.model.is_classifier:
            return "Mean"
        return "Accuracy" if self.model.decision.positive is None else "Rate"

    @property
    def size_titles(self) -> tuple[str, str]:
        """What the sizes are, in training and in the new rows."""
        tree, weights = self.model.tree_, self.model.training_statistics()[0]
        nodes = slice(1 if tree.shares_missing else None)  # a shared row counts in part, below the root
        old = not np.allclose(weights[nodes], tree.n_node_samples[nodes])
        new = self.truth is not None and self.truth.weights is not None and not self.truth.are_counts
        return "Weight" if old else "Rows", "Weight" if new else "Rows"

    @property
    def is_shift_real(self) -> bool:
        """Whether chance would give tables of these sizes such a PSI less than once in a hundred."""
        if self.truth is None or not self.psi or len(self.segments) < 2:
            return False
        weights = np.ones(len(self.truth.values)) if self.truth.weights is None else self.truth.weights
        rows = weights.sum() if self.truth.are_counts else 1 / ((weights / weights.sum()) ** 2).sum()
        return self.psi > (1 / rows + 1 / self.model.effective_rows) * chdtri(len(self.segments) - 1, 0.01)

    def training_lifts(self, segments: Sequence[Segment]) -> list[float | None]:
        overall = self.overall
        return [one.training_rate and one.training_rate / overall for one in segments]

    def notes(self) -> list[str]:
        notes = ["Each segment is a leaf of the tree."]
        if self.has_rates:
            meaning = {
                "Mean": f"The mean is that of {target_text(self.model) or 'the target'}",
                "Accuracy": "Accuracy is the share of its rows that have the predicted class",
            }.get(self.rate_title) or f"The rate is that of {event_text(self.model)}"
            notes.append(f"{meaning}, with its 95% interval.")
            notes += [f"Lift is the {self.rate_title.lower()} over that of all the rows."] * self.has_lift
            notes.append("Figures from training flatter, since the tree was chosen to fit them.")
        if self.truth is not None and self.psi is not None:
            notes += ["This table is the training table."] * bool(self.truth.is_training)
            notes.append(f"PSI compares the segments' sizes with training. {stability_text(self.psi)}")
            if self.psi >= 0.1 and not self.is_shift_real:
                notes.append("With so few rows, though, chance alone could give that.")
            if any(one.size is None for one in self.segments):
                notes.append(f"Figures on fewer than {self.min_rows:,} of this table's rows are left out.")
        return [*notes, *filter(None, [unseen_note(self.model), self.withheld])]


def whole_table(model: Model, segments: Sequence[Segment], truth: TrueLabels | None) -> SegmentTable:
    """Return a gains table as it is, with nothing withheld."""
    return SegmentTable(model, segments, truth, truth and sum(one.psi for one in segments))


def public_table(subject: Subject, shown: ShownTree) -> SegmentTable:
    """Return the shown tree's segments. The training table would only repeat the training figures."""
    folded, truth, (least, cases) = (
        shown.folded,
        subject.truth,
        (subject.privacy.min_rows, subject.privacy.cases),
    )
    rules = {node: texts for node, texts in endings(shown.routes) if folded.is_shown[node]}
    visits, is_enough = None, np.zeros(folded.routes.node_count, dtype=bool)
    if truth is not None and cases is not None and not truth.is_training:
        visits = _in_shown_tree(find_visits(subject.model, subject.X, truth), subject.model, shown)
        counts = np.bincount(visits.nodes, visits.fractions * cases[visits.rows], len(is_enough))
        is_enough = (counts >= least - 1e-6) | ((counts == 0) & (least == 1))
    found = tabulate(shown.figures, rules, visits) if rules else list[Segment]()
    segments, share, gain = [], 0.0, 0.0
    for one in found:
        if is_enough[one.leaf]:
            # The running totals skip what is withheld, or their steps would give it away.
            share, gain = share + (one.share or 0), gain + (one.share or 0) * (one.lift or 0)
            kept = replace(one, cumulative_share=share, cumulative_gain=one.cumulative_gain and gain)
        elif folded.routes.is_leaf[one.leaf]:
            kept = replace(one, **_NO_NEW_FIGURES)
        else:
            continue
        segments.append(replace(kept, leaf=int(folded.numbers[one.leaf])))
    psi = sum(one.psi for one in found) if visits else None
    return SegmentTable(shown.figures, segments, visits and truth, psi, least, withheld_note(shown, least))


def _in_shown_tree(visits: Visits, model: Model, shown: ShownTree) -> Visits:
    """Renumber the nodes of the model's own tree. A row of a branch that is left out is in no segment."""
    tree, folded = model.tree_, shown.folded
    leaves = np.flatnonzero(folded.routes.is_leaf & folded.is_shown)
    owners = np.full(tree.node_count, -1)
    owners[folded.numbers[leaves]] = leaves
    for depth in tree.depths[1:]:
        owners[depth] = np.maximum(owners[depth], owners[tree.parent[depth]])
    splits = np.flatnonzero(~folded.routes.is_leaf)  # at which a row stops if it has no branch
    owners[folded.split_nodes[splits]] = splits
    nodes = owners[visits.nodes]
    return visits._replace(nodes=nodes.clip(0), fractions=visits.fractions * (nodes >= 0))
