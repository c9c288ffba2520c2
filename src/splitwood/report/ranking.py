"""Finds the fairest importances that a model and a table allow."""

from typing import Any, NamedTuple

from splitwood.arrays import Floats
from splitwood.evaluation.importances import lacks_importances
from splitwood.evaluation.table_importances import table_importances
from splitwood.evaluation.truth import TrueLabels
from splitwood.model.fitted import Model

_LEAST_SHARE = 0.02  # of the leader's importance, for a column to matter

_SHUFFLED = "How much the error rises when a column is shuffled, as a share of the baseline's error. "
_BY_IMPURITY = "Each column's share of the drop in impurity in training."
_FAVOURS = " That favours columns with many values, even useless ones."


class Ranking(NamedTuple):
    values: Floats  # (n_features,)
    order: list[int]  # the features that the model tests, the most important first
    is_shuffled: bool
    note: str

    @property
    def leading(self) -> list[int]:
        """The features that matter."""
        least = _LEAST_SHARE * self.values.max()
        return [feature for feature in self.order if self.values[feature] > least]


def rank_columns(model: Model, X: Any, truth: TrueLabels | None) -> Ranking:
    """Return permutation importances on unseen rows, or failing those, and for one tree, impurity's."""
    shuffled = model.permutation_importances
    if not lacks_importances(model):
        note = _BY_IMPURITY if shuffled is None else f"{_SHUFFLED}The fit measured it on held-out rows."
    elif truth is None:
        note = f"{_BY_IMPURITY}{_FAVOURS} With a table and its true values, the report ranks them fairly."
    elif (shuffled := table_importances(model, X, truth)) is None:
        note = _BY_IMPURITY + _FAVOURS
    elif truth.is_training is False:
        note = f"{_SHUFFLED}It is measured on the table, so it is fair if none of those rows was trained on."
    else:
        note = f"{_SHUFFLED}It is measured by refitting on part of the table and shuffling the rest."
    values = model.feature_importances_ if shuffled is None else shuffled
    order = sorted(model.used_features, key=lambda feature: -values[feature])
    return Ranking(values, order, shuffled is not None, note)
