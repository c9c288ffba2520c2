"""AdaBoost over any Splitwood tree."""

from typing import Any, ClassVar, Self

from splitwood.data.training_set import TrainingSet
from splitwood.estimators.many_trees import ClassesInStages, InStages, OverAnyTree
from splitwood.estimators.tasks import ClassifierMixin, RegressorMixin
from splitwood.learn.ensemble.adaboost import boost
from splitwood.learn.parameters import Option, word

_REFERENCE = """

    Each tree attends to the rows that the earlier ones got wrong. A perfect tree, or one that is no better
    than guessing, ends the fit early. docs/ensembles.md has the details.

    Parameters
    ----------
    estimator : a Splitwood tree or None
        By default a shallow CART tree: a stump for two classes, deeper for more, and depth 3 for numbers.
    learning_rate : float
        Scales each tree's weight.

    Attributes
    ----------
    estimators_, estimator_weights_, estimator_errors_ : by round
    """


class _AdaBoost(OverAnyTree, InStages):
    _method = "adaboost"
    _takes_several_targets = False
    learning_rate: float

    def _default_depth(self, data: TrainingSet) -> int:
        # A stump can name only two classes.
        return max(1, 2 * (data.classes - 1).bit_length() - 1) if data.classes else 3

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow the trees. `groups` goes to those that hold out rows to prune themselves."""
        data, targets = self._read_or_resume(X, y, sample_weight, groups)
        tree = self.estimator or self._tree().set_params(max_depth=self._default_depth(data))
        recipe, loss = tree._recipe(data).in_rows(data.row_count), getattr(self, "loss", "")
        with self._progress_bar():
            ensemble, errors = boost(
                data,
                tree._tree_maker(recipe),
                self.n_estimators,
                self.learning_rate,
                loss,
                self._seed(),
            )
        self._keep(self._make_model(ensemble, tree._criterion_name(recipe), data, targets))
        self.estimator_weights_, self.estimator_errors_ = ensemble.weights.copy(), errors
        return self


class AdaBoostClassifier(ClassifierMixin, ClassesInStages, _AdaBoost):
    __doc__ = "SAMME: a weighted vote of trees." + _REFERENCE

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())


class AdaBoostRegressor(RegressorMixin, _AdaBoost):
    __doc__ = "AdaBoost.R2: a weighted median of trees." + _REFERENCE
    _allowed: ClassVar[dict[str, tuple[Option, ...]]] = {"loss": (word("linear", "square", "exponential"),)}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        min_category_rows: int = 3,
        weight_type: str = "sampling",
        categorical_features: Any = None,
        missing_values: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
