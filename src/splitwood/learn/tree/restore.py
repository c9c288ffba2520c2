"""Goes back from a fitted tree to the learner that made it, to prune it again or explain its splits."""

from typing import Any

import numpy as np

from splitwood.data.dataset import Dataset
from splitwood.data.encoding import encode, encode_extending
from splitwood.data.exposure import as_rates
from splitwood.data.source import open_source
from splitwood.data.targets import read_targets_extending, read_weights
from splitwood.data.training_set import TrainingSet
from splitwood.learn.settings import restored
from splitwood.learn.tree.base import TreeLearner
from splitwood.methods import METHODS
from splitwood.model.exposure import exposure_of_totals
from splitwood.model.fitted import Model


def rates_for(model: Model, X: Any, y: Any, sample_weight: Any, exposure: Any) -> tuple[Any, Any]:
    """Return targets and weights like those that the tree was grown on, which an exposure changes."""
    if X is None or y is None or (model.targets[0].exposure is None and exposure is None):
        return y, sample_weight
    rows = open_source(X).rows
    totals = read_targets_extending(model.targets, y, rows)[1]
    exposure = exposure_of_totals(model.targets[0], X, exposure, rows)
    return as_rates(
        totals if totals.shape[1] > 1 else totals[:, 0], read_weights(sample_weight, rows), exposure
    )


def learner_of(model: Model) -> TreeLearner:
    """Return the learner that has the tree's saved settings."""
    settings, method = restored(model.parameters), METHODS[model.method]
    if unknown := settings.keys() - method.learner_class.setting_names(model.task):
        raise ValueError(f"The model has a setting that {method.title} doesn't: {min(unknown)!r}.")
    if settings.get("criterion") == "auto":  # another table might settle it otherwise
        settings["criterion"] = model.criterion
    if signs := settings.get("monotonic_cst"):  # an untested column may have lost its order
        pairs = zip(signs, model.schema.given, strict=True)
        settings["monotonic_cst"] = [sign * (column.kind != "category") for sign, column in pairs]
    settings.pop("intervals", None)
    return method.make_learner(model.task, **settings)


def restore_learner(
    model: Model, X: Any, y: Any, sample_weight: Any, whole: bool = True, groups: Any = None
) -> tuple[TreeLearner, TrainingSet]:
    """Return the model's learner, and the table encoded with the model's codes.

    Unless `whole`, the columns that the tree doesn't test are left as zeros, and new categories stay unseen.
    """
    if X is None or y is None:
        raise ValueError("This needs a table: pass X and y.")
    learner = learner_of(model)
    source = open_source(X)
    if source.rows == 0:
        raise ValueError("The table has no rows.")
    if whole:
        schema, columns = encode_extending(model.schema, source)
    else:
        schema, unread = model.schema, np.zeros(source.rows, dtype=np.float32)
        tested = sorted(model.tree.tested_features())
        used = dict(zip(tested, encode(schema, source, tested), strict=True))
        columns = [used.get(feature, unread) for feature in range(len(schema.columns))]
    dataset = Dataset(schema, columns, *read_targets_extending(model.targets, y, source.rows))
    return learner, learner.prepare(dataset.with_weights_and_groups(sample_weight, groups))
