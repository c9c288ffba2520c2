"""Stacking: a blend of other methods' models, weighted by how they do on rows that they didn't see."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood import progress
from splitwood.arrays import Floats, Integers
from splitwood.data.dataset import Dataset
from splitwood.data.folds import TEST, TRAIN, make_folds
from splitwood.data.rare_categories import FEWEST_ROWS, pooled
from splitwood.data.time_split import TimeSplit, is_time_series_split
from splitwood.learn.ensemble.blending import blend, error_products
from splitwood.learn.held_out import gather_held_out
from splitwood.learn.learner import Learner, Trained
from splitwood.learn.refits import predict_rows
from splitwood.methods import METHODS
from splitwood.model.stack import Stack

DEFAULT_MEMBERS = {"tree": "cart", "forest": "forest", "boosting": "boosting"}  # each one's method, by name
# A blend has so few weights that more folds would only cost time.
_FOLDS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Stacking(Learner):
    """Fits each member on all the rows, and weighs it by its cross-validated predictions."""

    several_targets = ()

    estimators: Mapping[str, Learner] | None = None  # the members, by name
    cv: Any = None
    min_category_rows: int = FEWEST_ROWS
    verbose: int = 0

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        return True

    def fit_model(self, dataset: Dataset) -> Trained:
        data, rows = self.prepare(dataset), len(dataset.y)
        members, folds = self._members(rows), make_folds(data, self.cv, self.draw_seed(), _FOLDS).masks
        weights = np.ones(len(data.targets)) if data.weights is None else data.weights * data.weight_unit
        origins = np.arange(rows) if data.origins is None else data.origins
        products, steps = np.zeros((len(members), len(members))), (len(folds) + 1) * len(members)

        by_fold: list[tuple[Integers, Floats]] = []

        def train_all(step: int, weights: Floats | None) -> list[Trained]:
            by_row = None if weights is None else np.bincount(origins, weights, rows).astype(float)
            own = _reweighted(dataset, by_row)
            trained = []
            for place, member in enumerate(members.values()):
                with progress.step(step * len(members) + place, steps):
                    # Each fit starts from the same random state, even if that is a generator.
                    trained.append(deepcopy(member).train(own))
            return trained

        with self.progress_bar():
            for step, mask in enumerate(folds):
                # A weight of 0 leaves a row out without slicing the table, and keeps every class's column.
                test, trained = np.flatnonzero(mask & TEST), train_all(step, weights * (mask & TRAIN))
                values = np.stack(
                    [predict_rows(one.model, dataset, origins[test], data.threads) for one in trained]
                )
                by_fold += [(test, values)] if self.intervals else []
                predictions = values[:, :, 0]
                truth = data.targets[test] == np.arange(data.classes) if data.classes else data.targets[test]
                products += error_products(predictions - truth, weights[test] / weights.max())
            trained = train_all(len(folds), None if dataset.weights is None else weights)
        shares = blend(products)
        kept = tuple(one.model for one, share in zip(trained, shares, strict=True) if share)
        stack, data = Stack(kept, shares[shares > 0]), pooled(data, self.min_category_rows)
        model = self.make_model(stack, "squared_error", data, dataset.targets)
        by_name = {name: (members[name], one) for name, one in zip(members, trained, strict=True)}
        details = {"weights": shares, "members": by_name}
        held_out = gather_held_out(data, [(test, np.tensordot(shares, own, 1)) for test, own in by_fold])
        return Trained(replace(model, provenance=kept[0].provenance), details, held_out=held_out)

    def _members(self, rows: int) -> dict[str, Learner]:
        """Return the members, set to start afresh and to follow the stack's reading and time order."""
        given = self.estimators or {
            name: METHODS[method].make_learner(self.task, random_state=self.random_state)
            for name, method in DEFAULT_MEMBERS.items()
        }
        cv, members = TimeSplit(np.arange(rows)) if is_time_series_split(self.cv) else self.cv, {}
        for name, member in given.items():
            if isinstance(member, Stacking):
                raise ValueError(f"A stack can't hold another, as {name!r} is.")
            if isinstance(member.setting("quantile"), tuple):
                raise ValueError(f"A stack blends one number a row, and {name!r} has a list of quantiles.")
            if (
                member.setting("categorical_features") is not None
                or member.setting("missing_values") is not None
            ):
                raise ValueError(
                    "All of a stack's members read the same columns, "
                    f"so give categorical_features and missing_values to the stack, not to {name!r}."
                )
            changes: dict[str, Any] = {
                "categorical_features": self.categorical_features,
                "missing_values": self.missing_values,
                "weight_type": self.weight_type,
                "intervals": False,
                "n_jobs": member.n_jobs or self.n_jobs,
            }
            if member.setting("earlier") is not None:  # its earlier trees may have seen the held-out rows
                changes["earlier"] = None
            if not self.derive_columns:
                changes["derive_columns"] = False
            if member.setting("positive") is None:
                changes["positive"] = self.positive
            if METHODS[member.method].family == "tree" or self.min_category_rows != FEWEST_ROWS:
                changes["min_category_rows"] = self.min_category_rows
            member = replace(member, **changes)
            members[name] = (
                member.in_time_order(cv.times, cv.n_splits) if isinstance(cv, TimeSplit) else member
            )
        return members


def _reweighted(dataset: Dataset, weights: Floats | None) -> Dataset:
    """Return the dataset with these weights, and without its groups if only one of them has any weight."""
    groups = dataset.groups
    counted = groups if weights is None or groups is None else groups[weights > 0]
    has_several = counted is not None and counted.min() < counted.max()
    return replace(dataset, weights=weights, groups=groups if has_several else None)
