"""What Python needs to know of each split criterion. The formulas are in core/criteria/, a header each."""

from dataclasses import dataclass

from splitwood.methods import Task

USUAL_POWER = 1.5  # of the Tweedie loss, halfway between Poisson's and Gamma's


@dataclass(frozen=True)
class Criterion:
    """The traits of one criterion."""

    name: str  # that of its header
    task: Task
    in_cart: bool = True  # whether CART and the forests offer it
    uses_histograms: bool = True  # False if sums by bin aren't enough, so that it needs the sorted rows
    predicts_median: bool = False
    needs_counts: bool = False  # whether the target must be 0 or more
    # impurity ** variance_power is a node's variance, or for medians its squared mean absolute deviation.
    # It is None if the impurity says nothing of the spread.
    variance_power: int | None = None


CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion("gini", "classification"),
        Criterion("entropy", "classification"),
        Criterion("misclassification", "classification", in_cart=False),
        Criterion("squared_error", "regression", variance_power=1),
        Criterion(
            "absolute_error", "regression", uses_histograms=False, predicts_median=True, variance_power=2
        ),
        Criterion("poisson", "regression", needs_counts=True),
        Criterion("std", "regression", in_cart=False, uses_histograms=False, variance_power=2),
    )
}
# The names that some methods give to a criterion, or to a test whose nodes it measures.
_OTHER_NAMES = {
    "log_loss": "entropy",
    "gain_ratio": "entropy",
    "chi_square": "gini",
    "likelihood_ratio": "gini",
    "variance": "squared_error",
    "f_test": "squared_error",
}


def find_criterion(name: str) -> Criterion:
    """Return the criterion that measures the nodes of a tree that was grown by this name."""
    return CRITERIA[_OTHER_NAMES.get(name, name)]


def cart_criteria(task: Task) -> tuple[str, ...]:
    """Return the names of the criteria that CART offers for a task."""
    return tuple(one.name for one in CRITERIA.values() if one.in_cart and one.task == task)
