"""An imported model's columns, and where each of their categories goes at a split."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from splitwood.arrays import Integers, Mask
from splitwood.data.categories import category_text, category_type
from splitwood.data.schema import Column, Doubt, TextFormat
from splitwood.data.spelled_numbers import spelled_number
from splitwood.interop.foreign import NO_CHILD, ForeignModel, ForeignTree, refusal
from splitwood.model.validation import require
from splitwood.notices import Option
from splitwood.wording import quoted

# LightGBM's threshold between 0 and anything above it is below this.
_JUST_ABOVE_ZERO = 2e-35


class Coding(NamedTuple):
    """A column of categories, with the library's code for each but the last, which stands for new ones."""

    column: Column
    codes: Integers  # ascending
    empty: int | None  # the code of empty text, if that is a category to the library
    missing: int | None  # the code that a missing value was given, if any


def read_columns(foreign: ForeignModel, nodes: ForeignTree) -> tuple[tuple[Column, ...], dict[int, Coding]]:
    """Return the columns, and the coding of each that has categories. `nodes` are those of all the trees."""
    names = foreign.names or [f"x{position}" for position in range(foreign.n_features)]
    require(len(names) == foreign.n_features, "its columns' names don't add up")
    columns = [Column(name, precision=foreign.precision) for name in names]
    for feature, number in foreign.missing_numbers.items():
        columns[feature] = replace(
            columns[feature], text_format=TextFormat(missing=(str(category_text(number)),))
        )
    for feature in _may_be_boolean(foreign, nodes) - foreign.categories.keys():
        columns[feature] = replace(columns[feature], doubt="booleans")
    codings = {
        feature: _coding(foreign, columns[feature], own) for feature, own in foreign.categories.items()
    }
    return tuple(codings[at].column if at in codings else own for at, own in enumerate(columns)), codings


def _may_be_boolean(foreign: ForeignModel, nodes: ForeignTree) -> set[int]:
    """Return the columns that every split divides as it would False from True."""
    is_split, threshold = (nodes.left != NO_CHILD) & (nodes.threshold < np.inf), nodes.threshold
    # Extra trees and XGBoost may put the threshold anywhere between.
    divides = (threshold >= 0) & (threshold < (1 if foreign.precision == "single" else _JUST_ABOVE_ZERO))
    divides |= threshold == 0.5
    return {*nodes.feature[is_split].tolist()} - {*nodes.feature[is_split & ~divides].tolist()}


def _coding(foreign: ForeignModel, column: Column, labels: Mapping[int, Any]) -> Coding:
    texts = {code: text for code in sorted(labels) if (text := category_text(labels[code])) is not None}
    held = category_type([labels[code] for code in texts])
    doubt: Doubt | None = None
    if all(code == labels[code] for code in texts):
        doubt = "codes" if held == "number" else None
    elif foreign.arrays_hold_codes and (held == "boolean" or any(map(spelled_number, texts.values()))):
        doubt = "labels"
    elif foreign.arrays_hold_codes:  # no code can be taken for a category, so a table may hold either
        aliases = {str(code): texts.get(code, "") for code in sorted(labels)}
        column = replace(column, text_format=replace(column.text_format, aliases=tuple(aliases.items())))
    column = replace(
        column, kind="category", categories=tuple(texts.values()), category_type=held, doubt=doubt
    )
    new = column.unused_name("(new)")
    return Coding(
        replace(column, categories=(*column.categories, new), unseen_category=new),
        np.array(list(texts), np.int64),
        next((code for code, label in labels.items() if label == ""), None),
        next((code for code, label in labels.items() if label is None), None),
    )


def branches_at(foreign: ForeignModel, nodes: ForeignTree, node: int, coding: Coding) -> tuple[Integers, int]:
    """Return the branch of each category, and of a missing value. A split may list codes, or compare them."""
    listed, missing_goes_left = nodes.category_sets.get(node), nodes.missing_goes_left[node]

    def go_left(codes: Any) -> Mask:
        if listed is None:
            return np.asarray(codes) <= nodes.threshold[node]
        return np.isin(codes, listed, kind="sort") == foreign.listed_go_left

    # pandas gives a missing value the code -1, but a library that lists categories is given NaN for it.
    if coding.missing is not None and (listed is None or coding.missing >= 0):
        missing_goes_left = go_left([coding.missing])[0]
    if coding.empty is not None and go_left([coding.empty])[0] != missing_goes_left:
        raise refusal(
            f"the category '' of {quoted(coding.column.name)}",
            "Empty text is a missing value to it. Give the category a name, in the table and with ",
            Option("categories"),
            ".",
        )
    is_like_nan = foreign.new_is_missing or listed is None
    new_goes_left = nodes.missing_goes_left[node] if is_like_nan else not foreign.listed_go_left
    return (~np.append(go_left(coding.codes), new_goes_left)).astype(np.int32), int(not missing_goes_left)
