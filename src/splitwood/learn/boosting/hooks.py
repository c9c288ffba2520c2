"""What a user can put into boosting's rounds: a score to stop by, and callbacks."""

from collections.abc import Callable
from typing import Any, NamedTuple

from splitwood.arrays import Floats

# Scores held-out rows, where higher is better. It gets their encoded targets, their predictions in the shape
# of `Model.predict_values`, and their weights.
Scorer = Callable[[Floats, Floats, Floats | None], float]


class RoundState(NamedTuple):
    """What a callback is told after a round of boosting.

    Attributes
    ----------
    round : int
        The round's number, from 1.
    score : float
        Higher is better: the held-out value of `scoring`, or else the negated `validation_loss`. If no rows
        are held out, it is the negated `train_loss`.
    train_loss : float
        The mean loss on the training rows.
    validation_loss : float
        The mean loss on `X_val`. Without it, that of the trial at the same stage, or NaN if there was none.
    """

    round: int
    score: float
    train_loss: float
    validation_loss: float


Callback = Callable[[RoundState], Any]


def as_one_callback(callbacks: Any, monitor: Any = None, estimator: Any = None) -> Callback | None:
    """Return a function that calls each of these, and says whether any wants the fit to stop."""
    listed = [] if callbacks is None else callbacks if isinstance(callbacks, list | tuple) else [callbacks]
    if not all(map(callable, listed)):
        raise ValueError(f"callbacks must be a list of functions, not {callbacks!r}.")
    if monitor is not None:
        if not callable(monitor):
            raise ValueError(f"monitor must be a function, not {monitor!r}.")
        listed = [*listed, lambda state: monitor(state.round - 1, estimator, state._asdict())]

    def call_each(state: RoundState) -> bool:
        results = [callback(state) for callback in listed]
        return any(results)

    return call_each if listed else None
