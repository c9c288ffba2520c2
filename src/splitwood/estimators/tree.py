"""The attributes and methods that single-tree estimators have besides the usual ones."""

from typing import Any

from sklearn.utils import Bunch

from splitwood.estimators.base import Estimator
from splitwood.model.tree import Tree


class TreeEstimator(Estimator):
    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """`ccp_alphas`, at each of which the unpruned tree loses splits, and its `impurities` there."""
        learner = self._learner()
        alphas, impurities = learner.pruning_path(learner.read(X, y, sample_weight))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A notebook draws the tree, once there is one."""
        if "model_" not in self.__dict__:
            return super()._repr_mimebundle_(**options)
        return self.model_._repr_mimebundle_() | {"text/plain": repr(self)}

    @property
    def tree_(self) -> Tree:
        return self._fitted_model().tree_

    def get_n_leaves(self) -> int:
        return self._fitted_model().get_n_leaves()

    def get_depth(self) -> int:
        return self._fitted_model().get_depth()
