"""What differs between the engines: literals, types, and how one step's results reach the next."""

import datetime
import math
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from splitwood.wording import quoted

# Each step is named expressions over the table's columns and the names of earlier steps.
Step = dict[str, str]
Steps = list[Step]
Outputs = list[tuple[str, str]]  # an expression and its name

# Short enough for any engine to read as the nearest double.
_SHORT = re.compile(r"-?\d{1,11}(\.\d{1,4})?")
# The most terms in one sum, since each adds to an expression's depth.
_TERMS = 40
# Starts the names that a query makes for itself.
PREFIX = "_splitwood_"


def add_up(terms: list[str], joint: str = "\n  + ", around: str = "") -> str:
    """Join terms in nested groups, to keep the depth logarithmic. `around` is a function to call on each."""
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
    """Return WITH clauses that work out the steps for one row of `t`, and the name of the last.

    The `fence` ends each, and keeps the planner from copying a step into each of its uses.
    """
    clauses = [f"{PREFIX}step0 AS (SELECT\n{_step(steps[0]) or '  1'}\n{fence})"]
    for before, step in enumerate(filter(None, steps[1:])):
        source = f"FROM {PREFIX}step{before} AS r {fence}"
        clauses.append(f"{PREFIX}step{before + 1} AS (SELECT *,\n{_step(step)}\n{source})")
    return ",\n".join(clauses), f"{PREFIX}step{len(clauses) - 1}"


def stepwise(table: str, steps: Steps, outputs: Outputs, hidden: list[str]) -> tuple[list[str], str]:
    """Return DuckDB's WITH clause for each step, and the last SELECT, which drops the `hidden` columns."""
    clauses, names = [], [*hidden, *(name for step in steps for name in step)]
    for number, step in enumerate(filter(None, steps)):
        clauses.append(f"{PREFIX}step{number} AS ({with_step(table, step)})")
        table = f"{PREFIX}step{number}"
    return clauses, f"SELECT * EXCLUDE ({', '.join(names)}),\n{_listed(outputs)}\nFROM {table}"


def with_step(table: str, step: Step) -> str:
    """Return a SELECT of the table's columns and the step's results."""
    return f"SELECT *,\n{_step(step)}\nFROM {table} AS t"


class Dialect:
    """DuckDB's dialect. The other engines override what differs."""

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
        """Spell a double for arithmetic. Without an exponent it would be a decimal."""
        return text if "e" in (text := repr(value)) else f"{text.removesuffix('.0')}e0"

    def threshold(self, value: float) -> str:
        """Spell a threshold, as a plain decimal only if meeting a FLOAT column wouldn't round it."""
        text = repr(value).removesuffix(".0")
        return text if _SHORT.fullmatch(text) and float(np.float32(value)) == value else self.number(value)

    def category(self, value: float) -> str:
        return self.threshold(value) if math.isfinite(value) else "-" * (value < 0) + self.infinity

    def moment(self, moment: datetime.datetime, is_utc: bool) -> str:
        return f"TIMESTAMPTZ '{moment}+00'" if is_utc else f"TIMESTAMP '{moment}'"

    def whole_seconds(self, moment: str) -> str:
        """Return the seconds from 1970 as a double, rounded down."""
        return f"floor(epoch_us({moment}) / 1e6)"

    def date_part(self, part: str, moment: str, is_utc: bool) -> str:
        """Return one of DATE_PARTS as an integer. Monday and January are 1."""
        field = {"weekday": "isodow", "day_of_year": "doy"}.get(part, part)
        return f"CAST(extract({field} FROM {self._in_utc(moment) if is_utc else moment}) AS INTEGER)"

    def _in_utc(self, moment: str) -> str:
        return f"make_timestamp(epoch_us({moment}))"

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.number(label) if isinstance(label, float) else str(label).upper()

    def name_key(self, name: str) -> bytes:
        """Return the form in which the engine compares columns' names."""
        return (name.encode().lower() if self.ignores_case else name.encode())[: self.longest_name]

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, '{pattern}')"

    def is_of(self, cell: str, types: Sequence[str]) -> str:
        """Return a test of whether the cell has one of these types."""
        return self.matches(
            self._type_of(cell), f"^({'|'.join(self._types.get(one, one) for one in types)})$"
        )

    def _type_of(self, cell: str) -> str:
        return f"lower(typeof({cell}))"

    def error(self, message: str, kind: str) -> str:
        """Return an expression of the SQL type `kind` that stops the query."""
        return f"error({message})"

    def among(self, cell: str, literals: Sequence[str], is_frequent: bool) -> str:
        """Return a test of membership. DuckDB plans each long IN as a join, which is slow if frequent."""
        if is_frequent and self.plans_slowly and len(literals) > 4:
            return f"list_contains([{', '.join(literals)}], {cell})"
        return f"{cell} IN ({', '.join(literals)})"

    def is_nan(self, cell: str) -> str:
        """Return a test for NaN, which is a missing value but compares above every number."""
        return f"isnan({cell})"

    def pairs(self, values: list[str], weights: list[str]) -> str:
        """Return a query with a row for each value and weight, as v and w."""
        return f"SELECT unnest(ARRAY[{', '.join(values)}]) AS v, unnest(ARRAY[{', '.join(weights)}]) AS w"

    def in_order(self, values: list[str], place: int) -> str:
        """Return the value that has this place, from 0, once they are sorted."""
        return f"list_sort([{', '.join(values)}])[{place + 1}]"

    def look_up(self, table: str, reads: Step, leaf: str) -> tuple[str, str, str]:
        """Return a single tree's select list for the table's own columns, its FROM, and its leaf."""
        if not reads:
            return "t.*", f"{table} AS t", leaf
        source = f"({with_step(table, reads)}) AS t"
        return f"t.* EXCLUDE ({', '.join(reads)})", source, leaf

    def query(self, table: str, steps: Steps, outputs: Outputs) -> str:
        """Return the query that runs the steps for each row. The first step reads the table's columns."""
        clauses, select = stepwise(table, steps, outputs, [])
        return "WITH " + ",\n".join(clauses) + f"\n{select}"


class PostgreSQL(Dialect):
    most_columns = 1600
    ignores_case, longest_name, plans_slowly = False, 63, False

    def text(self, text: str) -> str:
        """Quote text so that a backslash means the same whatever standard_conforming_strings is."""
        plain = super().text(text)
        return "E" + plain.replace("\\", "\\\\") if "\\" in text else plain

    def number(self, value: float) -> str:
        return f"'{value!r}'::float8" if value < 0 else f"{value!r}::float8"

    def threshold(self, value: float) -> str:
        return repr(value).removesuffix(".0")

    def whole_seconds(self, moment: str) -> str:
        return f"CAST(floor(extract(epoch FROM {moment})) AS float8)"

    def _in_utc(self, moment: str) -> str:
        return f"({moment} AT TIME ZONE 'UTC')"

    def is_nan(self, cell: str) -> str:
        return f"{cell} = 'NaN'::float8"

    def matches(self, text: str, pattern: str) -> str:
        return f"({text} ~ '{pattern}')"

    def _type_of(self, cell: str) -> str:
        return f"pg_typeof({cell})::text"

    def error(self, message: str, kind: str) -> str:
        """Cast the message to a date. A query can't raise an error, but that failure quotes the text."""
        return f"CAST({message} AS DATE)::text::{kind}"

    def in_order(self, values: list[str], place: int) -> str:
        return f"(SELECT v FROM unnest(ARRAY[{', '.join(values)}]) AS v ORDER BY 1 LIMIT 1 OFFSET {place})"

    def look_up(self, table: str, reads: Step, leaf: str) -> tuple[str, str, str]:
        joined = f"\nCROSS JOIN LATERAL (SELECT\n{_step(reads)}\nOFFSET 0) AS r" * bool(reads)
        return "t.*", f"{table} AS t{joined}", leaf

    def query(self, table: str, steps: Steps, outputs: Outputs) -> str:
        chain, last = _chain(steps, "OFFSET 0")
        scored = f"(WITH {chain}\nSELECT * FROM {last}) AS scored"
        return f"SELECT t.*,\n{_listed(outputs)}\nFROM {table} AS t CROSS JOIN LATERAL {scored}"


class SQLite(Dialect):
    """SQLite's dialect. Its columns may hold any type, so each is first read as the model's."""

    deepest, most_columns = 6, 2000
    greatest, least, infinity = "max", "min", "9e999"
    binary_collation, has_loose_types, plans_slowly = "BINARY", True, False

    def number(self, value: float) -> str:
        """Spell a double in full, since SQLite misreads a few of the shortest spellings."""
        return repr(value) if _SHORT.fullmatch(repr(value)) else f"{value:.17e}"

    def threshold(self, value: float) -> str:
        return self.number(value).removesuffix(".0")

    def moment(self, moment: datetime.datetime, is_utc: bool) -> str:
        return f"'{str(moment).rstrip('0') if moment.microsecond else moment}'"

    def whole_seconds(self, moment: str) -> str:
        return f"CAST(strftime('%s', substr({moment}, 1, 19)) AS REAL)"

    def date_part(self, part: str, moment: str, is_utc: bool) -> str:
        field = {"hour": "H", "weekday": "w", "month": "m", "day_of_year": "j"}[part]
        number = f"CAST(strftime('%{field}', substr({moment}, 1, 19)) AS INTEGER)"
        return f"(({number} + 6) % 7 + 1)" if part == "weekday" else number

    def label(self, label: Any) -> str:
        return str(int(label)) if isinstance(label, bool) else super().label(label)

    def is_of(self, cell: str, types: Sequence[str]) -> str:
        own = [name for kind, name in (("double", "'real'"), ("bigint", "'integer'")) if kind in types]
        return f"typeof({cell}) IN ({', '.join(own)})"

    def error(self, message: str, kind: str) -> str:
        """Use the message as a JSON path. A query can't raise an error, but that failure quotes the text."""
        return f"json_extract('0', {message})"

    def pairs(self, values: list[str], weights: list[str]) -> str:
        rows = ", ".join(f"({value}, {weight})" for value, weight in zip(values, weights, strict=True))
        return f"SELECT column1 AS v, column2 AS w FROM (VALUES {rows})"

    def in_order(self, values: list[str], place: int) -> str:
        # Without the +, the column would take the first value's name.
        rows = ", ".join(f"(+{value})" for value in values)
        return f"(SELECT column1 FROM (VALUES {rows}) ORDER BY 1 LIMIT 1 OFFSET {place})"

    def look_up(self, table: str, reads: Step, leaf: str) -> tuple[str, str, str]:
        return "t.*", f"{table} AS t", f"(SELECT {leaf}\nFROM (SELECT\n{_step(reads) or '  1'}) AS r)"

    def query(self, table: str, steps: Steps, outputs: Outputs) -> str:
        """Use json_each as the lateral join that SQLite lacks. Doubles pass as text, to keep their bits."""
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
