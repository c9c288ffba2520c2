"""The attributes and methods that the estimators of ensembles have besides the usual ones."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

from splitwood.arrays import Array, Floats, Integers
from splitwood.estimators.base import Classifier, Estimator, Regressor
from splitwood.estimators.members import fitted_trees, unfitted
from splitwood.estimators.tree import TreeEstimator
from splitwood.learn.ensemble.bagging import BaggingState
from splitwood.learn.learner import Trained
from splitwood.learn.tree.base import TreeLearner
from splitwood.methods import METHODS
from splitwood.model.exposure import offset_for
from splitwood.model.fitted import margins


class EnsembleEstimator(Estimator):
    """The base of the estimators that grow many trees."""

    # A tuple, since changing a list of the trees wouldn't change the model.
    _trees_type: ClassVar[type[tuple[Any, ...]]] = tuple
    # For each fit of a warm start, how many trees there were after it, and the learner of its own.
    _tree_learners: tuple[tuple[int, TreeLearner], ...] = ()
    _tree_seeds: Sequence[int] | None = None
    _trees: tuple[Any, ...] | None = None

    def _keep(self, trained: Trained) -> Self:
        earlier = self._tree_learners if getattr(self, "warm_start", False) else ()
        own = ((trained.model.tree_count, trained.tree_learner),) if trained.tree_learner else ()
        self._tree_learners, self._tree_seeds, self._trees = earlier + own, trained.tree_seeds, None
        return super()._keep(trained)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out `estimators_`, which would store each tree a second time."""
        return {name: value for name, value in super().__getstate__().items() if name != "_trees"}

    def _seeds(self) -> Sequence[int] | None:
        return self._tree_seeds

    @property
    def estimators_(self) -> tuple[Any, ...]:
        """The fitted trees, each as an estimator of its own that takes the same columns."""
        models = self._fitted_model().estimators_
        if self._trees is None:
            self._trees = self._trees_type(fitted_trees(models, self._tree_learners, self._seeds()))
        return self._trees

    def __len__(self) -> int:
        return self._fitted_model().tree_count

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        """An estimator is true, fitted or not."""
        return True


class _OfWholeTrees(EnsembleEstimator):
    """An ensemble whose trees each predict the target."""

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the parameters that the trees were grown with."""
        self._fitted_model()
        return unfitted(self._tree_learners[-1][1])


class MetaEstimator(_OfWholeTrees):
    """An ensemble whose `estimator` parameter chooses the kind of tree."""

    estimator: Any

    def _settings(self) -> dict[str, Any]:
        if (tree := self.estimator) is None:
            return super()._settings()
        if not isinstance(tree, TreeEstimator) or tree._task != self._task:
            example, kind = METHODS["cart"].estimator_class(self._task).__name__, type(tree)
            raise ValueError(
                f"estimator must be a single Splitwood tree for the same task, such as "
                f"splitwood.{example}(), not {kind.__module__.partition('.')[0]}'s {kind.__name__}. "
                f"For any other, use sklearn.ensemble.{type(self).__name__}."
            )
        return super()._settings() | {"estimator": tree._learner()}


class BaggedEstimator(_OfWholeTrees):
    """An ensemble whose trees are each grown on a sample of the rows."""

    _warm_state: BaggingState

    def _seeds(self) -> list[int]:
        return [bag.tree_seed for bag, _ in self._warm_state.bags]

    @property
    def estimators_samples_(self) -> list[Integers]:
        """The rows that were drawn for each tree, by position. They are drawn again at each access."""
        self._fitted_model()
        return self._warm_state.samples()

    @property
    def oob_importances_(self) -> Floats:
        """Each column's permutation importance on out-of-bag rows, as (n_features_in_,).

        It is the rise in a tree's squared error or Brier score when the column is shuffled, in units of the
        error of always predicting the mean. It needs a fit with `oob_importance=True`.
        """
        if (importances := self._fitted_model().permutation_importances) is None:
            raise AttributeError("oob_importances_ needs a fit with oob_importance=True.")
        return importances


class BaggedRegressor(Regressor, BaggedEstimator):
    """A bagged ensemble that predicts numbers, and so also their quantiles."""

    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> Floats:
        """Predict quantiles of the target for each row.

        They are calibrated on out-of-bag rows, so their coverage holds on average over rows. A model with
        `monotonic_cst` refuses, since its quantiles could break the constraints.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        quantiles : float or array-like, default=(0.05, 0.5, 0.95)
            The quantiles to predict, from 0 to 1.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
            The predicted quantiles. Several targets add an axis before the last, and a single number for
            `quantiles` removes the last.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], [10, 10, 20, 20]
        >>> model = sw.RandomForestRegressor().fit(X, y)
        >>> model.predict_quantiles(X, [0.1, 0.9]).shape
        (4, 2)
        """
        return self._fitted_model().predict_quantiles(X, quantiles, n_jobs=self.n_jobs)


class StagedEnsemble(EnsembleEstimator):
    """An ensemble whose trees were grown one after another."""

    def _stages(self, X: Any, offset: Any) -> Iterator[tuple[Floats, Floats]]:
        model = self._fitted_model()
        rows = model.encode(X, self.n_jobs)
        added = model.as_scores(offset_for(model.targets[0], X, offset, rows.size))
        return model.predictor.find_stages(rows, added)

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        """Yield the predictions after each round.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If gradient boosting was fitted with one: each row's offset, or the name of its column in `X`.

        Yields
        ------
        ndarray of shape (n_rows,)
            What `predict` gives with the trees up to that round.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> [stage.shape for stage in model.staged_predict(X)]
        [(4,), (4,), (4,)]
        """
        return (self.model_.decide(values) for _, values in self._stages(X, offset))


class StagedClassifier(Classifier, StagedEnsemble):
    """A staged ensemble that predicts classes."""

    def decision_function(self, X: Any) -> Floats:
        """Return each row's raw scores.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            The scores, whose softmax is the probabilities. For two classes, the log odds of the second.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> (model.decision_function(X) > 0).tolist()
        [False, False, True, True]
        """
        return self._fitted_model().decision_function(X, n_jobs=self.n_jobs)

    def staged_decision_function(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield the raw scores after each round.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If gradient boosting was fitted with one: each row's offset, or the name of its column in `X`.

        Yields
        ------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            What `decision_function` gives with the trees up to that round.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> [stage.shape for stage in model.staged_decision_function(X)]
        [(4,), (4,), (4,)]
        """
        return (margins(scores) for scores, _ in self._stages(X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield the class probabilities after each round.

        Parameters
        ----------
        X : DataFrame, array-like, sparse matrix, dict or list of dicts
            The rows, with the columns seen in `fit`. A dict by column name is one row.
        offset : array-like, float or str, default=None
            If gradient boosting was fitted with one: each row's offset, or the name of its column in `X`.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
            What `predict_proba` gives with the trees up to that round.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.GradientBoostingClassifier(n_estimators=3).fit(X, y)
        >>> [stage.shape for stage in model.staged_predict_proba(X)]
        [(4, 2), (4, 2), (4, 2)]
        """
        return (values[:, 0] for _, values in self._stages(X, offset))
