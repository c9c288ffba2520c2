"""What a method needs in order to be fitted to a partitioned table."""

from collections.abc import Callable
from typing import NamedTuple

TREE_BYTES_PER_ROW = 150  # the working memory of one tree that grows from bins


class Requirements(NamedTuple):
    """The form of the table, and the memory, that a method needs for a fit on partitions."""

    max_bins: int | None  # None if it needs the values themselves
    # The working memory for each row, and the extra for each class when there are more than two.
    row_bytes: int
    class_bytes: int = 0
    # For a method that grows each tree on a sample: the sample's size given the table's, and whether a worker
    # that holds only the sample can grow the tree.
    rows_per_tree: Callable[[int], int] | None = None
    may_sample: bool = False
    finds_duplicates: bool = True
    round_edges: bool = False  # of the bins
    # A table of under so many rows is copied to each worker if it fits, which saves the fit's round trips.
    rows_to_share: int = 0


class NeedsWholeTable(ValueError):
    """Raised when a method or setting can't be used on a partitioned table."""

    def __init__(self, what: str, remedy: str = "Use boosting, a forest, or CART with max_bins") -> None:
        super().__init__(what, remedy)
        self.what, self.remedy = what, remedy

    def __str__(self) -> str:
        return (
            f"{self.what} needs all the rows in one place, and this table is partitioned. "
            f"{self.remedy}; or if the table fits in memory, collect it first, as with X.compute()."
        )
