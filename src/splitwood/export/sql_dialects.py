"""What differs between the engines: literals, types, and how one step's results reach the next."""

import datetime
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from splitwood.table.notation import GAP_SPELLINGS
from splitwood.table.schema import Column
from splitwood.table.synonyms import NO, YES
from splitwood.wording import quoted

# Each step is named expressions over the table's columns and the names of earlier steps.
Steps = list[dict[str, str]]
Outputs = list[tuple[str, str]]  # an expression and its name

# Short enough for any engine to read as the nearest double.
_SHORT = re.compile(r"-?\d{1,11}(\.\d{1,4})?")
# Of one sum, since each adds to an expression's depth.
_TERMS = 40
_INFINITIES = {"": ("inf", "+inf", "infinity", "+infinity"), "-": ("-inf", "-infinity")}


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


def _step(step: dict[str, str]) -> str:
    return _listed([(expression, name) for name, expression in step.items()])


def _zone_rule(column: Column) -> str:
    return f"times {'with' if column.writing.unit == 'UTC' else 'without'} a zone"


def _is_among(cell: str, words: Sequence[str]) -> str:
    return f"lower(trim({cell})) IN ({', '.join(map(repr, words))})"


class Dialect:
    """DuckDB's. In the others, each method says what differs."""

    deepest, most_columns = 12, 100_000  # nested CASEs; named results
    greatest, least, infinity = "greatest", "least", "CAST('Infinity' AS float8)"
    reads_every_cell = False  # whether `cell` gives a date that is read already
    _type_of, _matches = "typeof({})", "regexp_matches({}, '{}')"

    def text(self, text: str) -> str:
        return "'" + _without_nul(text).replace("'", "''") + "'"

    def number(self, value: float) -> str:
        """For arithmetic. Without an exponent it would be a decimal."""
        return text if "e" in (text := repr(value)) else f"{text.removesuffix('.0')}e0"

    def threshold(self, value: float) -> str:
        """A decimal would be rounded to meet a FLOAT column, so only those that it holds are left plain."""
        text = repr(value).removesuffix(".0")
        return text if _SHORT.fullmatch(text) and float(np.float32(value)) == value else self.number(value)

    def level(self, value: float) -> str:
        return self.threshold(value) if math.isfinite(value) else "-" * (value < 0) + self.infinity

    def moment(self, moment: datetime.datetime, is_utc: bool) -> str:
        return f"TIMESTAMPTZ '{moment}+00'" if is_utc else f"TIMESTAMP '{moment}'"

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.number(label) if isinstance(label, float) else str(label).upper()

    def cell(self, column: Column) -> str:
        cell = f"t.{identifier(column.name)}"
        if column.has_levels and column.level_type == "boolean":
            return f"CAST({cell} AS BOOLEAN)"
        return self.as_text(cell) if column.level_type == "text" and column.truths else cell

    def date(self, column: Column) -> str:
        """A date, a timestamp or ISO text as a timestamp. It must have a zone just if training's did."""
        cell, is_utc = self.cell(column), column.writing.unit == "UTC"
        text, kind = f"trim({self.as_text(cell)})", "TIMESTAMPTZ" if is_utc else "TIMESTAMP"
        ready = (
            "'timestamp with time zone'"
            if is_utc
            else "'date', 'timestamp', 'timestamp_ns', 'timestamp without time zone'"
        )
        has_zone = self._matches.format(text, ":[0-9]{2}.*([-+Z]|UTC)")
        cases = [
            f"lower({self._type_of.format(cell)}) IN ({ready}) THEN CAST({cell} AS {kind})",
            f"NOT {self._matches.format(text, '[0-9]')} THEN NULL",
            f"{'NOT ' * is_utc}{has_zone} THEN {self._refusal(column, _zone_rule(column))}",
            f"length({text}) = 7 THEN CAST({text} || '-01' AS {kind})",
        ]
        return (
            "CASE"
            + "".join(f"\n    WHEN {case}" for case in cases)
            + f"\n    ELSE CAST({text} AS {kind}) END"
        )

    def _refusal(self, column: Column, what: str) -> str:
        """An expression that stops the query."""
        return f"error({self._fault(column, what)})"

    def _fault(self, column: Column, what: str) -> str:
        message = self.text(f"Column {column.name} must hold {what}, not ")
        return f"{message} || {self.as_text(f't.{identifier(column.name)}')}"

    def is_nan(self, cell: str) -> str | None:
        """NaN is a gap, but compares above every number."""
        return f"isnan({cell})"

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS TEXT)"

    def pairs(self, values: list[str], weights: list[str]) -> str:
        """A query with a row for each, as v and w."""
        return f"SELECT unnest(ARRAY[{', '.join(values)}]) AS v, unnest(ARRAY[{', '.join(weights)}]) AS w"

    def alone(self, expression: str, columns: list[Column]) -> str:
        """One expression over these of the table's columns."""
        return expression

    def with_step(self, table: str, step: dict[str, str]) -> tuple[str, str]:
        """What selects the table's own columns, and what to select from: the table as t, with the step."""
        return f"t.* EXCLUDE ({', '.join(step)})", f"(SELECT *,\n{_step(step)}\nFROM {table} AS t) AS t"

    def query(self, table: str, columns: list[Column], steps: Steps, outputs: Outputs, prefix: str) -> str:
        lines = []
        for number, step in enumerate(steps):
            lines.append(f"{prefix}step{number} AS (SELECT *,\n{_step(step)}\nFROM {table} AS t)")
            table = f"{prefix}step{number}"
        names = ", ".join(name for step in steps for name in step)
        return (
            "WITH " + ",\n".join(lines) + f"\nSELECT * EXCLUDE ({names}),\n{_listed(outputs)}\nFROM {table}"
        )


class PostgreSQL(Dialect):
    most_columns = 1600
    _type_of, _matches = "pg_typeof({})::text", "({} ~ '{}')"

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

    def _refusal(self, column: Column, what: str) -> str:
        """A query has no way to raise an error, but text that isn't a date is quoted in one."""
        return f"CAST({self._fault(column, what)} AS DATE)"

    def with_step(self, table: str, step: dict[str, str]) -> tuple[str, str]:
        return "t.*", f"{table} AS t\nCROSS JOIN LATERAL (SELECT\n{_step(step)}\nOFFSET 0) AS step0"

    def query(self, table: str, columns: list[Column], steps: Steps, outputs: Outputs, prefix: str) -> str:
        # OFFSET keeps the planner from copying a step into each of its uses.
        joins = (
            f"CROSS JOIN LATERAL (SELECT\n{_step(step)}\nOFFSET 0) AS step{number}"
            for number, step in enumerate(steps)
        )
        return "\n".join([f"SELECT t.*,\n{_listed(outputs)}\nFROM {table} AS t", *joins])


class SQLite(Dialect):
    """Its columns may hold any type, so each is first read as the model's."""

    deepest, most_columns = 6, 2000
    greatest, least, infinity = "max", "min", "9e999"
    reads_every_cell = True

    def number(self, value: float) -> str:
        """It misreads a few doubles' shortest spellings."""
        return repr(value) if _SHORT.fullmatch(repr(value)) else f"{value:.17e}"

    def threshold(self, value: float) -> str:
        return self.number(value).removesuffix(".0")

    def moment(self, moment: datetime.datetime, is_utc: bool) -> str:
        return f"'{str(moment).rstrip('0') if moment.microsecond else moment}'"

    def label(self, label: Any) -> str:
        return str(int(label)) if isinstance(label, bool) else super().label(label)

    def cell(self, column: Column) -> str:
        return f"r.{identifier(column.name)}"

    def is_nan(self, cell: str) -> None:
        return None

    def as_text(self, cell: str) -> str:
        return cell

    def pairs(self, values: list[str], weights: list[str]) -> str:
        rows = ", ".join(f"({value}, {weight})" for value, weight in zip(values, weights, strict=True))
        return f"SELECT column1 AS v, column2 AS w FROM (VALUES {rows})"

    def _read(self, column: Column) -> str:
        cell = f"t.{identifier(column.name)}"
        has_digit = f"{cell} GLOB '*[0-9]*'"
        if column.kind == "date":
            # In UTC. Its own functions would round the fraction of a second, so that is set aside.
            zone = f"ltrim(substr({cell}, 21), '0123456789')"
            fraction = f"rtrim(rtrim(substr({cell}, 20, length({cell}) - 19 - length({zone})), '0'), '.')"
            has_zone, is_utc = f"{cell} GLOB '*:[0-9][0-9]*[-+Z]*'", column.writing.unit == "UTC"
            return (
                f"CASE WHEN {cell} IS NULL OR NOT {has_digit} THEN NULL "
                f"WHEN {'NOT ' * is_utc}{has_zone} THEN {self._refusal(column, _zone_rule(column))} "
                f"WHEN {cell} GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]' THEN datetime({cell} || '-01') "
                f"WHEN datetime({cell}) IS NULL THEN {self._refusal(column, 'ISO dates')} "
                f"WHEN substr({cell}, 20, 1) = '.' THEN datetime(substr({cell}, "
                f"1, 19) || {zone}) || {fraction} "
                f"ELSE datetime({cell}) END"
            )
        truths = f"WHEN {_is_among(cell, YES)} THEN 1 WHEN {_is_among(cell, NO)} THEN 0"
        if column.has_levels and column.level_type == "boolean":
            is_known = f"lower(trim({cell})) NOT IN ({', '.join(map(self.text, GAP_SPELLINGS))})"
            return f"CASE {truths} WHEN {is_known} THEN {self._refusal(column, 'booleans')} END"
        if column.has_levels and column.level_type == "text":
            return f"CAST({cell} AS TEXT)"
        # A cast reads 1,200 as 1, but a comparison turns text into a number only if all of it is one.
        number = f"CAST({cell} AS {'NUMERIC' if column.has_levels else 'REAL'})"
        other = cell if column.has_levels else self._refusal(column, "plain numbers")
        infinities = (
            f"WHEN {_is_among(cell, texts)} THEN {sign}{self.infinity}" for sign, texts in _INFINITIES.items()
        )
        words = truths if column.truths else " ".join(infinities)
        is_number = f"CAST({cell} AS NUMERIC) = {cell}"
        return f"CASE WHEN {is_number} THEN {number} WHEN {has_digit} THEN {other} {words} END"

    def _refusal(self, column: Column, what: str) -> str:
        """A query has no way to raise an error, but a bad JSON path is quoted in one."""
        return f"json_extract('0', {self._fault(column, what)})"

    def _row(self, columns: list[Column]) -> str:
        return "SELECT\n" + (
            _listed([(self._read(column), identifier(column.name)) for column in columns]) or "  1"
        )

    def alone(self, expression: str, columns: list[Column]) -> str:
        return f"(SELECT {expression}\nFROM ({self._row(columns)}) AS r)"

    def query(self, table: str, columns: list[Column], steps: Steps, outputs: Outputs, prefix: str) -> str:
        """It has no lateral join, but json_each is one. A double goes through JSON as text, to keep its
        bits.
        """
        lines = [f"{prefix}step0 AS ({self._row(columns)})"]
        for number, step in enumerate(steps):
            lines.append(
                f"{prefix}step{number + 1} AS (SELECT *,\n{_step(step)}\nFROM "
                f"{prefix}step{number} AS r LIMIT 1 OFFSET 0)"
            )
        texts = [
            f"CASE typeof({name}) WHEN 'real' THEN printf('%!.17e', {name}) ELSE json_quote({name}) END"
            for name, _ in outputs
        ]
        cells = add_up(texts, " || ',' ||\n  ")
        taken = [
            (f"json_extract(scored.value, '$[{place}]')", name) for place, (_, name) in enumerate(outputs)
        ]
        chain = ",\n".join(lines)
        return (
            f"SELECT t.*,\n{_listed(taken)}\nFROM {table} AS t, json_each((WITH {chain}\n"
            f"SELECT '[[' ||\n  {cells} || ']]'\nFROM {prefix}step{len(steps)})) AS scored"
        )


DIALECTS = {"duckdb": Dialect(), "postgresql": PostgreSQL(), "postgres": PostgreSQL(), "sqlite": SQLite()}
