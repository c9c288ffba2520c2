"""The base of the methods that boost raw scores, and so have a choice of loss."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from splitwood.data.dataset import Dataset
from splitwood.data.training_set import TrainingSet
from splitwood.learn.boosting.losses import REGRESSION_LOSSES, Quantile, Tweedie, find_loss, function_name
from splitwood.learn.boosting.objective import Loss, Objective
from splitwood.learn.constraints import NONE, SHARE_BELOW_ONE, Allowed, Constraint, number
from splitwood.learn.ensemble.base import EnsembleLearner
from splitwood.learn.learner import Trained
from splitwood.learn.setting_values import read_monotonic_cst
from splitwood.learn.settings import choice, only_for


def _is_custom(loss: Any) -> bool:
    return not loss.is_built_in if isinstance(loss, Loss) else callable(loss) and not isinstance(loss, type)


def _are_quantiles(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return is_list and len(value) > 0 and all(map(SHARE_BELOW_ONE.accepts, value)) and all(np.diff(value) > 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class LossLearner(EnsembleLearner):
    """A method whose trees add up to raw scores, which it fits by the gradients of a loss."""

    takes_offset = True
    allowed: ClassVar[Allowed] = {
        "loss": (Constraint("a function or a Loss of your own", _is_custom),),
        "quantile": (SHARE_BELOW_ONE, Constraint("an ascending list of such numbers", _are_quantiles), NONE),
        "power": (number(1, 2), NONE),
    }

    loss: Any = choice(classification=("log_loss", "exponential"), regression=tuple(REGRESSION_LOSSES))
    quantile: Any = only_for("regression")
    power: float | None = only_for("regression")
    monotonic_cst: Any = None
    class_weight: Any = only_for("classification")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._resolve_aliases()
        if not isinstance(self.loss, str) and self.quantile is not None:
            raise ValueError("quantile is for the built-in losses. Give your own loss its settings itself.")
        if self.power is not None and self.loss != Tweedie.name:
            raise ValueError(f"power is for loss='tweedie', not for {self._loss_name!r}.")
        if np.ndim(self.quantile):
            if self.loss != Quantile.name:
                raise ValueError(f"A list of quantiles is for loss='quantile', not for {self._loss_name!r}.")
            object.__setattr__(self, "quantile", tuple(map(float, self.quantile)))

    @property
    def _loss_name(self) -> str:
        if isinstance(self.loss, str):
            return self.loss
        return self.loss.name if isinstance(self.loss, Loss) else function_name(self.loss)

    def _resolve_aliases(self) -> None:
        """Move any settings that have another name too, before they are checked together."""

    def _find_loss(self, data: TrainingSet) -> Loss:
        return find_loss(self.loss, data.classes, self.quantile, self.power)

    def _monotonic_cst(self, data: TrainingSet, objective: Objective) -> tuple[int, ...]:
        if (signs := read_monotonic_cst(self.monotonic_cst, data)) and len(objective.start) > 1:
            raise ValueError(
                "monotonic_cst needs a target that is a number or has two classes, and one target or "
                "quantile."
            )
        return signs

    def keeps_sparse(self, is_nearly_dense: bool = False) -> bool:
        return True

    def fit_model(self, dataset: Dataset) -> Trained:
        with self.progress_bar():
            return self._train(self.with_derived_columns(dataset))

    def _train(self, dataset: Dataset) -> Trained:
        """Fit the method to a dataset that has its derived columns."""
        raise NotImplementedError

    def saved_settings(self, data: TrainingSet) -> dict[str, Any]:
        return super().saved_settings(data) | {"loss": self._loss_name}
