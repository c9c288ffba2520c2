"""Another library's model in one plain form, which each reader fills in and `assembly` turns into a Model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data.categories import category_text
from splitwood.data.encoding import find_column
from splitwood.data.schema import Precision
from splitwood.model.ensemble import Combine, Link
from splitwood.model.public_tree import NO_CHILD as NO_CHILD
from splitwood.notices import InputError, Option, Part
from splitwood.wording import counted, quoted

# A few bytes of a damaged file could declare more columns than memory holds.
MOST_COLUMNS = 2**21


# The user's `categories`: by a column's name or position, the category of each code.
GivenCategories = Mapping[Any, Mapping[int, Any]]


class ForeignTree(NamedTuple):
    """A two-way tree. Its arrays are by node, in any order that has the root first."""

    left: Integers  # NO_CHILD at a leaf
    right: Integers
    feature: Integers
    threshold: Floats  # a double that is at most this goes left
    missing_goes_left: Mask
    rows: Array
    weights: Floats
    values: Floats  # (n_nodes, n_outputs, n_classes or 1). Only the leaves' count in a booster.
    impurity_or_gain: Floats  # each node's impurity; in a booster, the gain of its split
    category_sets: Mapping[int, Integers] = {}  # by node, the codes that a split on categories lists


@dataclass(frozen=True, kw_only=True)
class ForeignModel:
    """A model as its library describes it."""

    library: str
    method: str  # the nearest of Splitwood's
    criterion: str  # for a booster, its loss
    trees: Sequence[ForeignTree]
    n_features: int
    precision: Precision  # in which it compares numbers
    names: Sequence[str] | None = None
    n_targets: int = 1
    classes: Sequence[Array] | None = None  # by target, in the order of the values or scores
    quantiles: tuple[float, ...] = ()  # as in Target
    parameters: Mapping[str, Any] = field(default_factory=dict)  # of the loss, under Splitwood's names

    # As in Ensemble. A single tree has no `combine`.
    combine: Combine | None = None
    link: Link = "identity"
    tree_weights: Floats | None = None
    start: Floats | None = None
    tree_scores: Integers | None = None
    round_ends: Integers | None = None

    # By column, the category that each code stands for. None is a code that stood for a missing value.
    categories: Mapping[int, Mapping[int, Any]] = field(default_factory=dict)
    listed_go_left: bool = True  # whether a split's listed categories go left; the others go the other way
    new_is_missing: bool = True  # whether a new category goes as a missing value, or else as an unlisted one
    missing_numbers: Mapping[int, float] = field(default_factory=dict)  # by column, one that means missing
    arrays_hold_codes: bool = True  # whether a NumPy array has codes in place of the categories themselves

    @property
    def is_booster(self) -> bool:
        return self.combine == "sum"


def refusal(what: str, *advice: Part) -> InputError:
    """Return the error for something that Splitwood can't reproduce exactly."""
    return InputError("cannot_import", f"Splitwood can't import {what}." + " " * bool(advice), *advice)


def codes_as_categories(trees: Sequence[ForeignTree]) -> dict[int, dict[int, int]]:
    """Return the codes that the splits list, by column, for a table that held the codes themselves."""
    found: dict[int, set[int]] = {}
    for tree in trees:
        for node, codes in tree.category_sets.items():
            found.setdefault(int(tree.feature[node]), set()).update(codes.tolist())
    return {feature: {code: code for code in sorted(codes)} for feature, codes in found.items()}


def set_bits(words: Any) -> Integers:
    """Return the positions of the bits that are set, in a bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little"))


def last_double_within(limits: Array, inclusive: bool) -> Floats:
    """Return the greatest double whose float32 is below each limit, or at most that if `inclusive`.

    scikit-learn's trees and XGBoost round a value to float32 before they compare it. Moving the threshold
    instead gives the same answer for every double, in every export too.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        nearest = limits.astype(np.float32)
        is_within = nearest <= limits if inclusive else nearest < limits
        last = np.where(is_within, nearest, np.nextafter(nearest, np.float32(-np.inf)))
        middle = (last.astype(float) + np.nextafter(last, np.float32(np.inf)).astype(float)) / 2
        # The midpoint itself rounds to whichever neighbour is even.
        found = np.where(middle.astype(np.float32) == last, middle, np.nextafter(middle, -np.inf))
    # Nothing is within a limit of NaN, which scikit-learn 1.6 can leave in a tree.
    return np.fmax(found, -np.finfo(float).max)


def given_by_position(
    given: GivenCategories, names: Sequence[str] | None, width: int, highest: Mapping[int, int]
) -> dict[int, Mapping[int, Any]]:
    """Return the user's `categories` by column and code. `highest` is the last code that each must have."""
    found: dict[int, Mapping[int, Any]] = {}
    for key, labels in given.items():
        try:
            feature = find_column(key, names or [f"x{at}" for at in range(width)], "categories")
        except ValueError as error:
            raise InputError("bad_option", str(error)) from None
        texts = [text for text in map(category_text, labels.values()) if text is not None]
        if max(labels, default=-1) < highest.get(feature, 0) or len(set(texts)) < len(texts):
            wanted = counted(highest.get(feature, 0) + 1, "category")
            raise InputError(
                "bad_option",
                Option("categories"),
                f" needs at least {wanted} for {quoted(key)}: each once, in the order of their codes.",
            )
        found[feature] = labels
    return found
