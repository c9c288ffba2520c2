"""Python that reads a row's cells, and derives columns from them, as the library does."""

from typing import Any

from splitwood.data.derivation import ARITHMETIC, LABELS, LARGEST_OPERAND, SMALLEST_OPERAND
from splitwood.data.schema import Column
from splitwood.data.synonyms import NO, YES
from splitwood.export.cells import Spellings, without_leading_zeros


class Constants:
    """The definitions of a module's private constants."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def add(self, name: str, value: object) -> str:
        """Define a constant, and return its full name."""
        self.lines.append(f"{(name := f'_{name}_{len(self.lines)}')} = {value!r}")
        return name


def reading_options(column: Column) -> dict[str, Any]:
    """Return the keyword arguments that the module's reader needs for the column."""
    text_format, is_date = column.text_format, column.kind == "date"
    given = {
        "missing_texts": text_format.missing,
        "missing_numbers": not column.has_categories and column.missing_numbers,
        "notation": text_format.notation,
        "unit": not is_date and text_format.unit,
        "clock": text_format.clock,
        "takes_booleans": column.doubt == "booleans",
        "first_year": is_date and text_format.first_year,
        "has_zone": is_date and text_format.unit == "UTC",
    }
    return {key: value for key, value in given.items() if value}


def read_cell(column: Column, constants: Constants) -> str:
    """Return an expression for the column's value, which is None if that is missing."""
    name, is_date = repr(column.name), column.kind == "date"
    cell, options = (
        f"row[{name}]",
        "".join(f", {key}={value!r}" for key, value in reading_options(column).items()),
    )
    if not column.has_categories:
        return f"{'_moment' if is_date else '_number'}({cell}, {name}{options})"
    if column.refuses_booleans:
        cell = f"_not_boolean({cell}, {name})"
    # The module spells a whole number without ".0".
    if padded := {text: code for text, code in without_leading_zeros(column).items() if "." not in text}:
        cell = f"_with_zeros({cell}, {name}, {constants.add('PADDED', padded)})"
    if column.category_type == "number":
        cell = f"_numbered({cell}{options})"
    cell = f"_category({cell}, {constants.add('SPELLINGS', _respelled(column))})"
    return f"_boolean({cell}, {name}, {YES!r}, {NO!r})" if column.category_type == "boolean" else cell


def derived_cell(column: Column, sources: list[Column], constants: Constants) -> str:
    """Return an expression for a derived column's value, given a row that has been read."""
    derivation = column.derivation
    assert derivation is not None
    operation = derivation.operation
    cells = ", ".join(f"row[{source.name!r}]" for source in sources)
    if derivation.is_lookup:
        table = constants.add("TABLE", dict(zip(derivation.keys, derivation.values, strict=True)))
        return f"{table}.get(({cells},), {derivation.default!r})"
    if operation in ARITHMETIC:
        return f"_calculate({operation!r}, {cells}, {SMALLEST_OPERAND!r}, {LARGEST_OPERAND!r})"
    if operation == "days":
        return f"_days_between({cells})"
    return f"_date_part({operation!r}, {cells}{f', {LABELS[operation]!r}' if operation in LABELS else ''})"


def _respelled(column: Column) -> dict[str, str | None]:
    """Map the other spellings of categories to the categories, and those of a missing value to None."""
    spellings = Spellings(column, column)
    found: dict[str, str | None] = dict.fromkeys(spellings.missing)
    if column.category_type == "boolean":  # `_boolean` reads the rest
        return found
    for category, texts in zip(column.categories, spellings.by_code, strict=True):
        found |= {text: category for text in texts if text != category}
    return found
