"""Reads the exposure and the offset that a fitted model takes from a grid."""

from typing import NamedTuple

from splitwood.arrays import Floats
from splitwood.data.cells import read_numbers
from splitwood.data.exposure import read_exposure, read_offset
from splitwood.data.schema import Column
from splitwood.data.source import cells_of
from splitwood.data.targets import Target
from splitwood.io.apply_schema import apply_schema
from splitwood.io.grid import Grid
from splitwood.io.read_options import ReadOptions
from splitwood.model.exposure import exposure_for, named_like, offset_for
from splitwood.notices import InputError, Option
from splitwood.wording import quoted


class RoleColumns(NamedTuple):
    """The columns that hold a table's exposure and offset, if it is to be read with those."""

    exposure: Column | None = None
    offset: Column | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self if column]

    def read(self, grid: Grid, reading: ReadOptions) -> tuple[Floats | None, Floats | None]:
        """Return the checked exposure and offset, each as (n_rows,) or None."""
        exposure = offset = None
        if self.exposure:
            values = _numbers(grid, self.exposure, "exposure", reading)
            exposure = checked_exposure(values, self.exposure.name)
        if self.offset:
            values = _numbers(grid, self.offset, "offset", reading)
            offset = checked_offset(values, self.offset.name)
        return exposure, offset


def checked_exposure(values: Floats, name: str) -> Floats:
    read_exposure(values, len(values), exposure_called(name))
    return values.astype(float)


def checked_offset(values: Floats, name: str) -> Floats:
    read_offset(values, len(values), f"The offset {quoted(name)}")
    return values.astype(float)


def exposure_called(name: str) -> str:
    return f"The exposure {quoted(name)}"


def role_columns(target: Target, exposure: str | None, offset: str | None, has_totals: bool) -> RoleColumns:
    """Return the columns of these names, or else those that training had.

    Training's exposure is taken only if the table `has_totals` to score, since a prediction is of the rate.
    """
    # These refuse a column that the model has no use for.
    if target.exposure is None:
        exposure_for(target, None, exposure, 0)
    if target.offset is None:
        offset_for(target, None, offset, 0)
    return RoleColumns(
        _named(target.exposure, exposure) if has_totals or exposure is not None else None,
        _named(target.offset, offset),
    )


def _named(trained: Column | None, name: str | None) -> Column | None:
    return trained if trained is None or name is None else named_like(trained, name)


def _numbers(grid: Grid, column: Column, role: str, reading: ReadOptions) -> Floats:
    if grid.find(column.name) is None:
        try:
            grid.require(column.name, f"with the {role} that the model needs")
        except InputError as error:
            raise InputError(*error.args, " ", Option(role), " says which column has it.") from None
    (cells,) = apply_schema(grid, [column], grid.with_missing_columns(reading, ()), "").values()
    return read_numbers(cells_of(cells), column)
