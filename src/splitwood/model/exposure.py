"""Reads the offset and the exposure that a prediction is given, as numbers or as the name of a column."""

from typing import Any

from splitwood.arrays import Floats
from splitwood.data.encoding import encode
from splitwood.data.exposure import read_exposure, read_offset
from splitwood.data.schema import Column, Schema, TextFormat
from splitwood.data.source import open_source
from splitwood.data.sparse import as_dense
from splitwood.data.targets import Target
from splitwood.notices import InputError, Option
from splitwood.wording import quoted, suggestion


def offset_for(target: Target, X: Any, offset: Any, rows: int) -> Floats | None:
    """Return the rows' offsets as (n_rows, 1) or (n_rows, n_scores), or None if the model takes none."""
    if target.offset is None:
        if offset is not None:
            raise InputError("bad_option", "The model wasn't fitted with an ", Option("offset"), ".")
        return None
    if offset is None and target.offset.name not in (open_source(X).names or ()):
        fault = "The model was fitted with an offset, so each prediction needs one. Give ", Option("offset")
        raise InputError("no_offset", fault, f", or a column named {quoted(target.offset.name)}.")
    values, called = _values(X, target.offset.name if offset is None else offset, target.offset, "offset")
    return read_offset(values, rows, called)


def exposure_for(target: Target, X: Any, exposure: Any, rows: int) -> Floats | None:
    """Return the rows' exposure as (n_rows,), or None if none is given."""
    if exposure is None:
        return None
    if target.exposure is None:
        fault = "The model wasn't fitted with an ", Option("exposure")
        raise InputError("bad_option", fault, ", so it doesn't predict a rate to multiply by one.")
    values, called = _values(X, exposure, target.exposure, "exposure")
    return read_exposure(values, rows, called)


def exposure_of_totals(target: Target, X: Any, exposure: Any, rows: int) -> Floats | None:
    """Return the rows' exposure, by default from its column. True totals can't be read without it."""
    if exposure is None and target.exposure is not None:
        exposure = target.exposure.name
        if exposure not in (open_source(X).names or ()):
            fault = (
                "The model was fitted with an exposure, so its true values need one. Give ",
                Option("exposure"),
            )
            raise InputError("no_exposure", fault, f", or a column named {quoted(exposure)}.")
    return exposure_for(target, X, exposure, rows)


def named_like(trained: Column, name: str) -> Column:
    """Return how to read a column in a role: as training did if it has that name, and else plainly."""
    return Column(name, text_format=trained.text_format if name == trained.name else TextFormat())


def _values(X: Any, given: Any, trained: Column, role: str) -> tuple[Any, str]:
    """Return the numbers that an argument holds or names, and what a message should call them."""
    if not isinstance(given, str):
        return given, role
    source = open_source(X)
    if given not in (names := source.names or []):
        fault = f"There is no column {quoted(given)} for ", Option(role)
        raise InputError("no_such_column", fault, f". {suggestion(given, names)}" if names else ".")
    (values,) = encode(Schema((named_like(trained, given),), named=True), source, [0])
    return as_dense(values), f"The {role} {quoted(given)}"
