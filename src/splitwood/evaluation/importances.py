"""Ranks a model's columns by their importance."""

import numpy as np

from splitwood.model.fitted import Model


def importances(model: Model, out_of_bag: bool = False) -> dict[str, float]:
    """Return the impurity or out-of-bag permutation importances by column name, largest first."""
    shares, names = model.oob_importances if out_of_bag else model.feature_importances_, model.schema.names
    assert shares is not None
    return {names[feature]: float(shares[feature]) for feature in np.argsort(-shares, kind="stable")}
