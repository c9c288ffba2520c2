"""Checks and encodes `y` and the rows' weights."""

import numbers
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from splitwood.arrays import Array, Floats, Integers, Mask
from splitwood.data.categories import NEW_CATEGORY, category_text, category_type, look_up
from splitwood.data.cells import read_categories, read_numbers
from splitwood.data.communicator import SINGLE_PROCESS, Communicator
from splitwood.data.schema import Column, TextFormat
from splitwood.data.source import as_array, cells_of
from splitwood.data.spellings import loose_categories
from splitwood.wording import counted, quoted

MOST_CLASSES = 2_000
# Squared errors must stay within a double's range.
LARGEST_TARGET, SMALLEST_SPREAD = 1e140, 1e-140


@dataclass(frozen=True, eq=False)
class Target:
    """One output that a model predicts."""

    name: str | None = None
    classes: Array | None = None  # sorted; None for a number
    text_format: TextFormat = TextFormat()
    step_for: str | None = None  # in one tree of a booster, the class to whose raw score it adds
    # If training had these, the columns that a table is expected to hold them in.
    exposure: Column | None = None  # the target is then a total, and the model predicts its rate
    offset: Column | None = None  # a booster adds it to the raw scores
    quantiles: tuple[float, ...] = ()  # if a list of them is predicted; they take the place of classes

    @property
    def width(self) -> int:
        """How many numbers are predicted for it: one for each class or quantile, or else one."""
        return len(self.quantiles) or (1 if self.classes is None else len(self.classes))


def central_quantile(quantiles: Sequence[float]) -> int:
    """Return the place of the quantile that is nearest to the median, or 0 if there are none."""
    return min(range(len(quantiles)), key=lambda place: abs(quantiles[place] - 0.5), default=0)


def step_target(label: Any) -> Target:
    """Return what one tree of a booster predicts for a class."""
    return Target(f"step for {label}", step_for=str(label))


@dataclass(frozen=True, eq=False)
class DeclaredClasses:
    """A `y` that is known to hold classes, so that fractions in it are no sign of a regression."""

    values: Floats  # (n_rows,), none of them missing


def count_classes(targets: Sequence[Target]) -> int:
    """Return the most classes of any target, or 0 for regression."""
    return max(0 if target.classes is None else len(target.classes) for target in targets)


def read_targets(y: Any, rows: int, classify: bool) -> tuple[tuple[Target, ...], Floats]:
    """Check `y`, and return its targets and its encoded (n_rows, n_outputs) array."""
    if isinstance(y, DeclaredClasses):
        classes, codes = np.unique(y.values, return_inverse=True)
        return (Target(None, classes),), codes.astype(float)[:, None]
    values = _as_columns(y, rows)
    encoded, targets = np.empty(values.shape), []
    for output, name in enumerate(_names(y, values.shape[1])):
        called = _called(name)
        if classify:
            classes, encoded[:, output] = _read_classes(values[:, output], called)
            targets.append(Target(name, classes))
        else:
            encoded[:, output] = _read_numbers(values[:, output], called)
            targets.append(Target(name))
    return tuple(targets), encoded


def _as_columns(y: Any, rows: int) -> Array:
    """Check the shape of `y`, and return it as (n_rows, n_outputs)."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "toarray"):
        raise TypeError("y is sparse. Pass y.toarray().")
    values = as_array(y)
    if values.ndim not in (1, 2) or len(values) != rows or values.size == 0:
        raise ValueError(
            f"y must have a value for each of X's {rows:,} rows, but its shape is {values.shape}."
        )
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return values.reshape(rows, -1)


def target_column(target: Target, name: str) -> Column:
    """Return the schema by which a target's cells are read."""
    if target.classes is None:
        return Column(name, text_format=target.text_format)
    labels = target.classes.tolist()
    categories = tuple(category_text(label) or "" for label in labels)
    # Classes such as 1.5 are held as text, but were read as numbers.
    held = "number" if target.text_format.notation else category_type(labels)
    return Column(name, "category", categories, held, text_format=target.text_format)


def read_targets_extending(known: tuple[Target, ...], y: Any, rows: int) -> tuple[tuple[Target, ...], Floats]:
    """Encode `y` by a fitted model's targets. A new class gets a code after the model's own."""
    values = _as_columns(y, rows)
    if values.shape[1] != len(known):
        raise ValueError(f"y has {values.shape[1]} columns, but the model has {len(known)} targets.")
    encoded, targets, names = np.empty(values.shape), list(known), list(_names(y, len(known)))
    if len(set(names)) == len(known) > 1 and set(names) == {target.name for target in known}:
        order = [names.index(target.name) for target in known]  # the same names, perhaps in another order
        values, names = values[:, order], [names[place] for place in order]
    for output, (target, name) in enumerate(zip(known, names, strict=True)):
        own, column = values[:, output], target_column(target, name or "y")
        if target.classes is not None:
            classes, encoded[:, output] = _match_classes(own, target.classes, column, _called(name))
            targets[output] = replace(target, classes=classes)
            continue
        if target.text_format != TextFormat():  # training read it from text, or declared missing values
            own = read_numbers(cells_of(own), column)
        encoded[:, output] = _read_numbers(own, _called(name))
    return tuple(targets), encoded


def _match_classes(values: Array, classes: Array, column: Column, called: str) -> tuple[Array, Array]:
    """Return the model's classes followed by any new ones, and each value's index among them."""
    _refuse_missing(values, called)
    places, distinct = read_categories(cells_of(values))
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    codes = np.array([code_of.get(value, NEW_CATEGORY) for value in distinct], dtype=float)
    # As in a file: first the spellings that training saw, then those that differ only by accident.
    respell = loose_categories(
        [*column.categories, *column.text_format.missing], column.text_format.keep_case
    )
    respelled = [respell(value) if isinstance(value, str) else value for value in distinct]
    for spellings in distinct, respelled:
        new = np.flatnonzero(codes == NEW_CATEGORY)
        codes[new] = look_up(column, [spellings[place] for place in new])
    if (is_missing := np.isnan(codes)).any():
        raise ValueError(
            f"{called} is missing in {counted(int(is_missing[places].sum()), 'row')}, where it holds "
            f"{quoted(distinct[is_missing.argmax()])}. Drop those rows first."
        )
    if len(new := np.flatnonzero(codes == NEW_CATEGORY)) == len(codes):
        raise ValueError(f"y holds none of the model's classes, such as {quoted(classes[0])}.")
    if len(new):
        are_text = isinstance(classes[0], str)
        unseen = [category_text(respelled[place]) if are_text else respelled[place] for place in new]
        if classes.dtype.kind == "f" and (classes % 1).any():
            labels, indices = np.unique(_read_numbers(np.array(unseen), called), return_inverse=True)
        else:
            labels, indices = _read_classes(np.array(unseen, dtype=object), called)
        codes[new] = len(classes) + indices
        return np.array([*code_of, *labels.tolist()], dtype=object), codes[places]
    return np.array(list(code_of), dtype=object), codes[places]


def _called(name: str | None) -> str:
    return "y" if name is None else f"The target {quoted(name)}"


def _names(y: Any, outputs: int) -> list[str | None]:
    names = getattr(y, "column_names", None) if not hasattr(y, "dtypes") else getattr(y, "columns", None)
    names = [getattr(y, "name", None)] * outputs if names is None else list(names)
    return [name if isinstance(name, str) and name else None for name in names]


def refuse_missing(y: Any) -> None:
    """Raise a ValueError if `y` has missing values, for callers that pass it on without encoding it."""
    if (values := as_array(y)).ndim:
        _refuse_missing(values.ravel(), "y")


def _refuse_missing(values: Array, called: str) -> None:
    if count := int(_are_missing(values).sum()):
        raise ValueError(
            f"{called} is missing (NaN, null, masked or blank) in {counted(count, 'row')}. "
            "Drop those rows first."
        )


def _are_missing(values: Array) -> Mask:
    if values.dtype.kind in "fMm":
        return np.isnan(values)
    if values.dtype.kind in "SU":
        return (np.char.str_len(values) == 0) | np.char.isspace(values)
    if values.dtype.kind in "OT" and any(map(_is_missing, _distinct(items := values.tolist()))):
        return np.array([*map(_is_missing, items)])
    return np.zeros(len(values), dtype=bool)


def _distinct(items: list[Any]) -> Collection[Any]:
    try:
        return set(items)
    except TypeError:  # np.ma.masked has no hash
        return items


def _is_missing(value: Any) -> bool:
    return not (category_text(value) or "").strip()


def _read_classes(values: Array, called: str) -> tuple[Array, Array]:
    if values.dtype.kind in "OT":
        items = values.tolist()
        distinct = _distinct(items)
        if any(map(_is_missing, distinct)):
            _refuse_missing(values, called)
        if all(isinstance(item, str) for item in distinct):
            _check_class_count(len(distinct), called)
            codes = {label: code for code, label in enumerate(sorted(map(str, distinct)))}
            return np.array(list(codes), dtype=object), np.fromiter(map(codes.get, items), float, len(items))
        if all(isinstance(item, numbers.Real | np.bool_) for item in distinct):
            values = np.array(items)
    _refuse_missing(values, called)
    if values.dtype.kind not in "biufU":
        raise ValueError(
            f"Unknown label type. {called} must be all text, all whole numbers or all booleans. "
            "Turn other labels into text."
        )
    if values.dtype.kind == "f" and (np.isinf(values).any() or (values != np.round(values)).any()):
        raise ValueError(
            f"Unknown label type: continuous. {called} holds fractions or infinity, not classes. "
            "Use a regressor, such as DecisionTreeRegressor or RandomForestRegressor, "
            "or pass the classes as text."
        )
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < MOST_CLASSES:
        is_class = np.bincount(values) > 0  # which is several times as fast as hashing or sorting
        return np.flatnonzero(is_class).astype(values.dtype), (is_class.cumsum() - 1.0).take(values)
    classes = np.unique(values)
    _check_class_count(len(classes), called)
    return classes, np.searchsorted(classes, values)


def _check_class_count(count: int, called: str) -> None:
    if count > MOST_CLASSES:
        raise ValueError(
            f"{called} has {count:,} different values, past the limit of {MOST_CLASSES:,} classes. "
            "Is it an id, or a number to predict by regression?"
        )


def _read_numbers(values: Array, called: str) -> Floats:
    if values.dtype.kind != "f":
        _refuse_missing(values, called)
    if values.dtype.kind in "Mm":
        raise ValueError(
            f"{called} holds dates or durations. Turn it into a number, such as a count of days."
        )
    try:
        result = values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{called} must hold numbers for regression ({error}). Use a classifier.") from None
    _refuse_missing(result, called)
    refuse_infinity(result, called)
    if np.abs(result).max() > LARGEST_TARGET or 0 < np.ptp(result) < SMALLEST_SPREAD:
        raise ValueError(
            f"{called} must be within ±{LARGEST_TARGET:g} and vary by at least "
            f"{SMALLEST_SPREAD:g}. Rescale it."
        )
    return result


def refuse_infinity(values: Array, called: str) -> None:
    if np.isinf(values).any():
        raise ValueError(f"{called} holds infinity, which has no mean or error. Drop those rows first.")


def as_numbers(given: Any, called: str) -> Floats:
    """Return an argument as an array of floats, with NaN for each missing value."""
    try:
        if (values := as_array(given)).dtype.kind in "OSUT":
            values = np.where(_are_missing(values.ravel()).reshape(values.shape), np.array(None), values)
        if values.dtype.kind in "Mmc":
            raise TypeError(f"its type is {values.dtype}")
        return values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{called} must hold numbers ({error}).") from None


def read_weights(
    sample_weight: Any, rows: int, called: str = "sample_weight", is_partition: bool = False
) -> Floats | None:
    """Check the weights, and return them as (n_rows,). Only a partition's may all be zero."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, called)
    if weights.shape not in ((), (rows,)):
        raise ValueError(
            f"{called} must have one weight for each of {rows:,} rows, not shape {weights.shape}."
        )
    weights = np.broadcast_to(weights, rows)
    if unusable := int((~np.isfinite(weights)).sum()):
        raise ValueError(f"{called} is missing or infinite in {counted(unusable, 'row')}.")
    if negative := int((weights < 0).sum()):
        raise ValueError(f"{called} is negative in {counted(negative, 'row')}. A weight must be 0 or more.")
    if not is_partition and not weights.any():
        raise ValueError(f"{called} gives every row a weight of zero.")
    with np.errstate(over="ignore"):
        if np.isinf(weights.sum()):
            raise ValueError(f"{called} adds up to more than a number can hold. Rescale it.")
    return weights


def weigh_classes(
    class_weight: Any,
    targets: tuple[Target, ...],
    codes: Floats,
    weights: Floats | None,
    comm: Communicator = SINGLE_PROCESS,
) -> Floats:
    """Return the rows' weights times their class weights. "balanced" gives every class the same total."""
    result = np.ones(len(codes)) if weights is None else weights.copy()
    counted_rows = result > 0
    if isinstance(class_weight, str):
        sampling = None if weights is None else weights[counted_rows]
        for target, labels in zip(targets, codes[counted_rows].T, strict=True):
            sizes = comm.totals(labels, sampling, len(np.asarray(target.classes)))
            result[counted_rows] *= sizes.sum() / (np.count_nonzero(sizes) * sizes[labels.astype(np.intp)])
        return result
    tables = [class_weight] if isinstance(class_weight, dict) else list(class_weight)
    if len(tables) != len(targets) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"class_weight needs one dict for each of y's {counted(len(targets), 'column')}.")
    for output, (target, table) in enumerate(zip(targets, tables, strict=True)):
        assert target.classes is not None
        labels = target.classes.tolist()
        # A fold may lack a class that the dict names. So an unknown key is an error only if a class has no
        # key.
        if (unknown := [key for key in table if key not in labels]) and set(labels) - set(table):
            raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels[:20]}.")
        factors = [table.get(label, 1) for label in labels]
        if not all(isinstance(factor, numbers.Real) and 0 <= float(factor) < np.inf for factor in factors):
            raise ValueError(f"class_weight must hold numbers that aren't negative, not {table}.")
        result *= np.array(factors, dtype=float)[codes[:, output].astype(np.intp)]
    read_weights(result, len(result), "class_weight", not comm.is_single)
    return result


def rows_that_count(
    class_weight: Any, targets: tuple[Target, ...], codes: Floats, weights: Floats | None
) -> Integers:
    """Return the rows that keep a positive weight after `weigh_classes`. `targets` may lack some classes."""
    counts = np.ones(len(codes), dtype=bool) if weights is None else weights > 0
    tables = class_weight if isinstance(class_weight, list) else [class_weight]
    for target, table, labels in zip(targets, tables, codes.T, strict=False):
        if isinstance(table, dict) and target.classes is not None:
            counts &= np.array([table.get(label) != 0 for label in target.classes.tolist()])[
                labels.astype(np.intp)
            ]
    return np.flatnonzero(counts)
