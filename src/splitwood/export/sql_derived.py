"""SQL that computes a derived column as splitwood.data.derivation does."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from splitwood.data.derivation import (
    ARITHMETIC,
    LABELS,
    LARGEST_OPERAND,
    SECONDS_PER_DAY,
    SMALLEST_OPERAND,
    Derivation,
)
from splitwood.data.schema import Column
from splitwood.export.sql_dialects import Dialect

# Spells a test for some of a column's categories, given their codes, and for NULL if the flag is set.
Among = Callable[[list[int], bool, Column], str]


def calculated(operation: str, cells: Sequence[str], sources: Sequence[Column], dialect: Dialect) -> str:
    """Spell any operation but a lookup, given the sources as they were read."""
    if operation in ARITHMETIC:
        least, most = dialect.number(SMALLEST_OPERAND), dialect.number(LARGEST_OPERAND)
        first, second = (
            f"CASE WHEN abs({one}) < {least} THEN 0 WHEN abs({one}) <= {most} THEN {one} END" for one in cells
        )
        return f"({first} {operation} {f'nullif({second}, 0)' if operation == '/' else second})"
    if operation == "days":
        return (
            f"(({' - '.join(map(dialect.whole_seconds, cells))}) / {dialect.number(float(SECONDS_PER_DAY))})"
        )
    part = dialect.date_part(operation, cells[0], sources[0].text_format.unit == "UTC")
    return f"substr('{''.join(LABELS[operation])}', 3 * {part} - 2, 3)" if operation in LABELS else part


def looked_up(derivation: Derivation, sources: Sequence[Column], among: Among, dialect: Dialect) -> str:
    """Spell a lookup as a CASE on the first source. For a pair, each branch is a CASE on the second."""
    default = dialect.number(derivation.default)

    def case(answers: dict[str | None, str], source: Column) -> str:
        by_answer = defaultdict(list)
        for category, answer in answers.items():
            if answer != default and (category is None or category in source.codes):
                by_answer[answer].append(category)
        whens = []
        for answer, own in by_answer.items():
            codes = [int(source.codes[category]) for category in own if category is not None]
            whens.append(f"WHEN {among(codes, None in own, source)} THEN {answer}")
        return f"CASE {' '.join(whens)} ELSE {default} END" if whens else default

    by_first = defaultdict[str | None, dict[str | None, str]](dict)
    for key, value in zip(derivation.keys, derivation.values, strict=True):
        by_first[key[0]][key[-1]] = dialect.number(value)
    return case(
        {first: case(own, sources[1]) if sources[1:] else own[first] for first, own in by_first.items()},
        sources[0],
    )
