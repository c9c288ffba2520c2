"""Goes back from a fitted tree to the learner that made it, to prune it again or explain its splits."""

from typing import Any

import numpy as np

from splitwood.data.dataset import Dataset
from splitwood.data.encoding import encode, encode_extending
from splitwood.data.source import open_source
from splitwood.data.targets import read_targets_extending
from splitwood.data.training_set import TrainingSet
from splitwood.learn.settings import restored
from splitwood.learn.tree.base import TreeLearner
from splitwood.methods import METHODS
from splitwood.model.fitted import Model


def restore_learner(
    model: Model, X: Any, y: Any, sample_weight: Any, whole: bool = True, groups: Any = None
) -> tuple[TreeLearner, TrainingSet]:
    """Return the model's learner, and the table encoded with the model's codes.

    Unless `whole`, the columns that the tree doesn't test are left as zeros, and new categories stay unseen.
    """
    if X is None or y is None:
        raise ValueError("This needs a table: pass X and y.")
    settings, method = restored(model.parameters), METHODS[model.method]
    if unknown := settings.keys() - method.learner_class.setting_names(model.task):
        raise ValueError(f"The model has a setting that {method.title} doesn't: {min(unknown)!r}.")
    if settings.get("criterion") == "auto":  # another table might settle it otherwise
        settings["criterion"] = model.criterion
    if signs := settings.get("monotonic_cst"):  # an untested column may have lost its order
        pairs = zip(signs, model.schema.given, strict=True)
        settings["monotonic_cst"] = [sign * (column.kind != "category") for sign, column in pairs]
    learner = method.make_learner(model.task, **settings)

    source = open_source(X)
    if source.rows == 0:
        raise ValueError("The table has no rows.")
    if whole:
        schema, columns = encode_extending(model.schema, source)
    else:
        schema, unread = model.schema, np.zeros(source.rows, dtype=np.float32)
        tested = sorted(model.tree_.tested_features())
        used = dict(zip(tested, encode(schema, source, tested), strict=True))
        columns = [used.get(feature, unread) for feature in range(len(schema.columns))]
    dataset = Dataset(schema, columns, *read_targets_extending(model.targets, y, source.rows))
    return learner, learner.prepare(dataset.with_weights_and_groups(sample_weight, groups))
