"""The attributes and methods that single-tree estimators have besides the usual ones."""

from typing import Any

from sklearn.utils import Bunch

from splitwood.estimators.base import Estimator
from splitwood.model.public_tree import PublicTree


class TreeEstimator(Estimator):
    """The base of the estimators that grow one tree."""

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree, and return the steps of its cost-complexity pruning.

        The estimator itself isn't fitted or changed.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_rows, n_features)
            The training table, with numbers, text, categories, dates and missing values as they are.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The target, with no missing values.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights, read as `weight_type` says. A row of weight 0 is the same as no row.

        Returns
        -------
        Bunch
            `ccp_alphas` holds 0 and each alpha at which the tree loses splits, once each and ascending.
            `impurities` holds the leaves' total weighted impurity at each.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> sw.DecisionTreeClassifier().cost_complexity_pruning_path(X, y).ccp_alphas.tolist()
        [0.0, 0.5]
        """
        learner = self._learner()
        alphas, impurities = learner.pruning_path(learner.read(X, y, sample_weight))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Show a drawing of the tree in a notebook, once it is fitted."""
        if "model_" not in self.__dict__:
            return super()._repr_mimebundle_(**options)
        return self.model_._repr_mimebundle_() | {"text/plain": repr(self)}

    @property
    def tree_(self) -> PublicTree:
        """The fitted tree's nodes in level order, under scikit-learn's array names."""
        return self._fitted_model().tree_

    def get_n_leaves(self) -> int:
        """Return the size of the fitted tree.

        Returns
        -------
        int
            The number of leaves.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.get_n_leaves()
        2
        """
        return self._fitted_model().get_n_leaves()

    def get_depth(self) -> int:
        """Return the depth of the fitted tree.

        Returns
        -------
        int
            The most splits between the root and a leaf.

        Examples
        --------
        >>> import splitwood as sw
        >>> X, y = [[1], [2], [3], [4]], ["a", "a", "b", "b"]
        >>> model = sw.DecisionTreeClassifier().fit(X, y)
        >>> model.get_depth()
        1
        """
        return self._fitted_model().get_depth()
