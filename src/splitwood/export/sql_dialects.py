"""What differs between the engines: literals, types, and how one step's results reach the next."""

import datetime
import math
import re
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from splitwood.wording import quoted

# Each step is named expressions over the table's columns and the names of earlier steps.
Step = dict[str, str]
Steps = list[Step]
Outputs = list[tuple[str, str]]  # an expression and its name

# Short enough for any engine to read as the nearest double.
_SHORT = re.compile(r"-?\d{1,11}(\.\d{1,4})?")
# Of one sum, since each adds to an expression's depth.
_TERMS = 40
# Starts the names that a query makes for itself.
PREFIX = "_splitwood_"
# The table's rows, once they are read and numbered, and the column of those numbers.
NUMBERED, ROW = f"{PREFIX}rows", f"{PREFIX}row"


class Sums(NamedTuple):
    """A table of sums by ROW, which is worked out from NUMBERED."""

    table: str
    names: list[str]
    text: str  # its WITH clauses


def add_up(terms: list[str], joint: str = "\n  + ", around: str = "") -> str:
    """In nested groups, so that the depth grows with the logarithm. `around` is a function to call on
    each.
    """
    while len(terms) > _TERMS:
        terms = [
            add_up(terms[first : first + _TERMS], joint, around) for first in range(0, len(terms), _TERMS)
        ]
    return terms[0] if len(terms) == 1 else f"{around}({joint.join(terms)})"


def identifier(name: str) -> str:
    return '"' + _without_nul(name).replace('"', '""') + '"'


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL can't hold the NUL character in {quoted(text)}.")
    return text


def _listed(named: Sequence[tuple[str, str]]) -> str:
    return ",\n".join(f"  {expression} AS {name}" for expression, name in named)


def _step(step: Step) -> str:
    return _listed([(expression, name) for name, expression in step.items()])


def _chain(steps: Steps, fence: str) -> tuple[str, str]:
    """WITH clauses that work out the steps for one row of `t`, and the name of the last.

    The `fence` ends each, and keeps the planner from copying a step into each of its uses.
    """
    clauses = [f"{PREFIX}step0 AS (SELECT\n{_step(steps[0]) or '  1'}\n{fence})"]
    for before, step in enumerate(filter(None, steps[1:])):
        source = f"FROM {PREFIX}step{before} AS r {fence}"
        clauses.append(f"{PREFIX}step{before + 1} AS (SELECT *,\n{_step(step)}\n{source})")
    return ",\n".join(clauses), f"{PREFIX}step{len(clauses) - 1}"


class Dialect:
    """DuckDB's. In the others, each method says what differs."""

    deepest, most_columns = 12, 100_000  # nested CASEs; named results
    greatest, least, infinity = "greatest", "least", "CAST('Infinity' AS float8)"
    binary_collation, ignores_case = '"C"', True
    longest_name: int | None = None  # in bytes, past which it cuts a name short
    has_loose_types = False  # whether any cell may hold any type
    plans_slowly = True  # whether a large ensemble's expressions take it longer to plan than to run
    # What the engine calls each kind of type, in lower case, as a pattern.
    _types: ClassVar[dict[str, str]] = {
        "double": "double.*|float|real",
        "decimal": "decimal.*|numeric",
        "integer": "u?(tiny|small)int|u?integer",
        "bigint": "u?(big|huge)int",
        "time": "time( without.*)?",
        "timestamp": "timestamp(_.*| without.*)?",
        "timestamptz": "timestamp with time zone",
    }

    def text(self, text: str) -> str:
        return "'" + _without_nul(text).replace("'", "''") + "'"

    def number(self, value: float) -> str:
        """For arithmetic. Without an exponent it would be a decimal."""
        return text if "e" in (text := repr(value)) else f"{text.removesuffix('.0')}e0"

    def threshold(self, value: float) -> str:
        """A decimal would be rounded to meet a FLOAT column, so only those that it holds are left plain."""
        text = repr(value).removesuffix(".0")
        return text if _SHORT.fullmatch(text) and float(np.float32(value)) == value else self.number(value)

    def category(self, value: float) -> str:
        return self.threshold(value) if math.isfinite(value) else "-" * (value < 0) + self.infinity

    def moment(self, moment: datetime.datetime, is_utc: bool) -> str:
        return f"TIMESTAMPTZ '{moment}+00'" if is_utc else f"TIMESTAMP '{moment}'"

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.number(label) if isinstance(label, float) else str(label).upper()

    def name_key(self, name: str) -> bytes:
        """What the engine tells a column by."""
        return (name.encode().lower() if self.ignores_case else name.encode())[: self.longest_name]

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, '{pattern}')"

    def is_of(self, cell: str, types: Sequence[str]) -> str:
        """Whether the cell has one of these types."""
        return self.matches(
            self._type_of(cell), f"^({'|'.join(self._types.get(one, one) for one in types)})$"
        )

    def _type_of(self, cell: str) -> str:
        return f"lower(typeof({cell}))"

    def error(self, message: str, kind: str) -> str:
        """An expression of that kind that stops the query."""
        return f"error({message})"

    def among(self, cell: str, literals: Sequence[str], is_frequent: bool) -> str:
        """DuckDB plans each long IN as a join, which is slow if the query has many."""
        if is_frequent and self.plans_slowly and len(literals) > 4:
            return f"list_contains([{', '.join(literals)}], {cell})"
        return f"{cell} IN ({', '.join(literals)})"

    def is_nan(self, cell: str) -> str:
        """NaN is a gap, but compares above every number."""
        return f"isnan({cell})"

    def pairs(self, values: list[str], weights: list[str]) -> str:
        """A query with a row for each, as v and w."""
        return f"SELECT unnest(ARRAY[{', '.join(values)}]) AS v, unnest(ARRAY[{', '.join(weights)}]) AS w"

    def look_up(self, table: str, reads: Step, leaf: str) -> tuple[str, str, str]:
        """For a single tree: what selects the table's own columns, what to select from, and the leaf."""
        if not reads:
            return "t.*", f"{table} AS t", leaf
        source = f"(SELECT *,\n{_step(reads)}\nFROM {table} AS t) AS t"
        return f"t.* EXCLUDE ({', '.join(reads)})", source, leaf

    def query(self, table: str, steps: Steps, outputs: Outputs, sums: Sequence[Sums] = ()) -> str:
        """The first step reads the table's columns. The others may use the `sums`."""
        clauses, names = [], [name for step in steps for name in step]
        if sums:
            numbered, *steps = steps
            clauses.append(
                f"{NUMBERED} AS MATERIALIZED (SELECT *,\n{_step(numbered | {ROW: 'row_number() OVER ()'})}"
                f"\nFROM {table} AS t)"
            )
            clauses += [one.text for one in sums]
            joins = "".join(f" LEFT JOIN {one.table} USING ({ROW})" for one in sums)
            table, names = (
                f"(FROM {NUMBERED}{joins})",
                [*names, ROW, *(name for one in sums for name in one.names)],
            )
        for number, step in enumerate(filter(None, steps)):
            clauses.append(f"{PREFIX}step{number} AS (SELECT *,\n{_step(step)}\nFROM {table} AS t)")
            table = f"{PREFIX}step{number}"
        start, end = ("WITH RECURSIVE ", f" ORDER BY {ROW}") if sums else ("WITH ", "")
        last = f"SELECT * EXCLUDE ({', '.join(names)}),\n{_listed(outputs)}\nFROM {table}{end}"
        return start + ",\n".join(clauses) + f"\n{last}"


class PostgreSQL(Dialect):
    most_columns = 1600
    ignores_case, longest_name, plans_slowly = False, 63, False

    def text(self, text: str) -> str:
        """A backslash means the same whatever standard_conforming_strings is."""
        plain = super().text(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def number(self, value: float) -> str:
        return f"'{value!r}'::float8" if value < 0 else f"{value!r}::float8"

    def threshold(self, value: float) -> str:
        return repr(value).removesuffix(".0")

    def is_nan(self, cell: str) -> str:
        return f"{cell} = 'NaN'::float8"

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} ~ '{pattern}')"

    def _type_of(self, cell: str) -> str:
        return f"pg_typeof({cell})::text"

    def error(self, message: str, kind: str) -> str:
        """A query has no way to raise an error, but text that isn't a date is quoted in one."""
        return f"CAST({message} AS DATE)::text::{kind}"

    def look_up(self, table: str, reads: Step, leaf: str) -> tuple[str, str, str]:
        joined = f"\nCROSS JOIN LATERAL (SELECT\n{_step(reads)}\nOFFSET 0) AS r" * bool(reads)
        return "t.*", f"{table} AS t{joined}", leaf

    def query(self, table: str, steps: Steps, outputs: Outputs, sums: Sequence[Sums] = ()) -> str:
        chain, last = _chain(steps, "OFFSET 0")
        scored = f"(WITH {chain}\nSELECT * FROM {last}) AS scored"
        return f"SELECT t.*,\n{_listed(outputs)}\nFROM {table} AS t CROSS JOIN LATERAL {scored}"


class SQLite(Dialect):
    """Its columns may hold any type, so each is first read as the model's."""

    deepest, most_columns = 6, 2000
    greatest, least, infinity = "max", "min", "9e999"
    binary_collation, has_loose_types, plans_slowly = "BINARY", True, False

    def number(self, value: float) -> str:
        """It misreads a few doubles' shortest spellings."""
        return repr(value) if _SHORT.fullmatch(repr(value)) else f"{value:.17e}"

    def threshold(self, value: float) -> str:
        return self.number(value).removesuffix(".0")

    def moment(self, moment: datetime.datetime, is_utc: bool) -> str:
        return f"'{str(moment).rstrip('0') if moment.microsecond else moment}'"

    def label(self, label: Any) -> str:
        return str(int(label)) if isinstance(label, bool) else super().label(label)

    def is_of(self, cell: str, types: Sequence[str]) -> str:
        own = [name for kind, name in (("double", "'real'"), ("bigint", "'integer'")) if kind in types]
        return f"typeof({cell}) IN ({', '.join(own)})"

    def error(self, message: str, kind: str) -> str:
        """A query has no way to raise an error, but a bad JSON path is quoted in one."""
        return f"json_extract('0', {message})"

    def pairs(self, values: list[str], weights: list[str]) -> str:
        rows = ", ".join(f"({value}, {weight})" for value, weight in zip(values, weights, strict=True))
        return f"SELECT column1 AS v, column2 AS w FROM (VALUES {rows})"

    def look_up(self, table: str, reads: Step, leaf: str) -> tuple[str, str, str]:
        return "t.*", f"{table} AS t", f"(SELECT {leaf}\nFROM (SELECT\n{_step(reads) or '  1'}) AS r)"

    def query(self, table: str, steps: Steps, outputs: Outputs, sums: Sequence[Sums] = ()) -> str:
        """It has no lateral join, but json_each is one. A double goes through JSON as text, to keep its
        bits.
        """
        chain, last = _chain(steps, "LIMIT 1 OFFSET 0")
        texts = [
            f"CASE typeof({name}) WHEN 'real' THEN printf('%!.17e', {name}) ELSE json_quote({name}) END"
            for name, _ in outputs
        ]
        cells = add_up(texts, " || ',' ||\n  ")
        taken = [
            (f"json_extract(scored.value, '$[{place}]')", name) for place, (_, name) in enumerate(outputs)
        ]
        return (
            f"SELECT t.*,\n{_listed(taken)}\nFROM {table} AS t, json_each((WITH {chain}\n"
            f"SELECT '[[' ||\n  {cells} || ']]'\nFROM {last})) AS scored"
        )


DIALECTS = {"duckdb": Dialect(), "postgresql": PostgreSQL(), "postgres": PostgreSQL(), "sqlite": SQLite()}
