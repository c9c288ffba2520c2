"""What a method needs of a table in parts."""

from collections.abc import Callable
from typing import NamedTuple

TREE_BYTES_PER_ROW = 150  # the working memory of one tree that grows from bins


class Requirements(NamedTuple):
    max_bins: int | None  # None if it needs the values themselves
    # Its working memory for each row, and more for each of over two classes.
    row_bytes: int
    class_bytes: int = 0
    # For a method that grows each tree on a sample: its size, given the table's, and whether it can do
    # without the other rows.
    rows_per_tree: Callable[[int], int] | None = None
    may_sample: bool = False
    finds_copies: bool = True


class NeedsWholeTable(ValueError):
    def __init__(self, what: str, remedy: str = "Use boosting, a forest, or CART with max_bins") -> None:
        super().__init__(what, remedy)
        self.what, self.remedy = what, remedy

    def __str__(self) -> str:
        return (
            f"{self.what} needs all the rows in one place, and this table is in parts. "
            f"{self.remedy}; or if the table fits in memory, collect it first, as with X.compute()."
        )
