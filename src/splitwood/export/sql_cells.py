"""SQL that reads a column as the library does: NULL for what is missing, and an error where it refuses."""

from splitwood.data.dates import ISO_DATE, looks_like_iso_date
from splitwood.data.schema import Column
from splitwood.data.spelled import TRUTH_DIGITS, missing_words
from splitwood.data.spelled_dates import spelled_date
from splitwood.data.spelled_numbers import CLOCK_UNIT
from splitwood.data.synonyms import NO, YES
from splitwood.export.cells import Spellings, nearest_moment, without_leading_zeros
from splitwood.export.sql_dialects import Dialect, identifier

_INFINITIES = {"": ("inf", "+inf", "infinity", "+infinity"), "-": ("-inf", "-infinity")}
_SECONDS = "intervals, times, or seconds as doubles (whole numbers may be in any unit)"


def read_cell(column: Column, dialect: Dialect, percent_table: str | None = None) -> str:
    """Return an expression over the table `t`. It stops the query if `percent_table` has only fractions."""
    cell = (_SQLiteCell if dialect.has_loose_types else _Cell)(column, dialect)
    return cell.read() if percent_table is None else cell.read_percentage(percent_table)


def is_plain_number(column: Column) -> bool:
    """Return whether a test can compare the column as it stands."""
    return (
        column.kind == "number"
        and not column.missing_numbers
        and column.doubt != "booleans"
        and column.text_format.unit not in (CLOCK_UNIT, "%")
    )


def _case(*whens: str, otherwise: str = "") -> str:
    lines = [f"WHEN {when}" for when in whens] + [f"ELSE {otherwise}"] * bool(otherwise)
    return "CASE" + "".join(f"\n    {line}" for line in lines) + " END"


class _Cell:
    """Reads a column in DuckDB and PostgreSQL, where it has one type."""

    def __init__(self, column: Column, dialect: Dialect) -> None:
        self._column, self._dialect, self._cell = column, dialect, f"t.{identifier(column.name)}"
        self._text = f"CAST({self._cell} AS TEXT)"

    def read(self) -> str:
        column, dialect = self._column, self._dialect
        if column.has_categories and column.category_type != "number":
            return self._boolean() if column.category_type == "boolean" else self._category()
        if column.kind == "date":
            value, is_utc = self._date(), column.text_format.unit == "UTC"
            missing = [dialect.moment(nearest_moment(one), is_utc) for one in column.missing_numbers]
        else:
            value, missing = self._number(), [*map(dialect.category, column.missing_numbers)]
        for literal in missing:
            value = f"nullif({value}, {literal})"
        return value

    def read_percentage(self, table: str) -> str:
        """Read the column, with the check of `splitwood.data.encoding.refuse_fractions`."""
        values = f"(SELECT {self.read()} AS v FROM {table} AS t) AS percentages"
        are_fractions = f"(SELECT max(abs(v)) <= 1 AND count(nullif(v, 0)) > 1 FROM {values})"
        refusal = self._refusal("percentages, with 55 for 55%", "float8")
        return _case(f"{self._cell} IS NOT NULL AND {are_fractions} THEN {refusal}", otherwise=self.read())

    def _refusal(self, what: str, kind: str) -> str:
        """Return an expression of the SQL type `kind` that stops the query."""
        message = self._dialect.text(f"Column {self._column.name} must hold {what}, not ")
        return self._dialect.error(f"{message} || {self._text}", kind)

    def _is_among(self, words: tuple[str, ...]) -> str:
        return f"lower(trim({self._text})) IN ({', '.join(map(self._dialect.text, words))})"

    def _when_missing(self) -> str:
        words = missing_words(self._column.text_format.missing)
        return f"{self._cell} IS NULL OR {self._is_among(words)} THEN NULL"

    def _is_of(self, *types: str) -> str:
        return self._dialect.is_of(self._cell, types)

    def _boolean(self) -> str:
        yes, no = (self._dialect.label(truth) for truth in (True, False))
        truths = f"{self._is_among(YES)} THEN {yes}", f"{self._is_among(NO)} THEN {no}"
        return _case(self._when_missing(), *truths, otherwise=self._refusal("booleans", "BOOLEAN"))

    def _category(self) -> str:
        """Read the column as text, to compare byte for byte, and with spellings that an enum may lack."""
        column, text = self._column, f"{self._text} COLLATE {self._dialect.binary_collation}"
        categories = [category for category in column.categories if category != column.unseen_category]
        are_dates = bool(categories) and all(map(looks_like_iso_date, categories))
        has_zone = are_dates and any(date.has_zone for date in map(spelled_date, categories) if date)
        # Each of these types spells a category in a way that the library doesn't.
        others = ["timestamp" if has_zone else "timestamptz", *["double", "decimal"] * (not column.truths)]
        others += ["integer", "bigint"] * bool(without_leading_zeros(column))
        others += ["boolean"] * column.refuses_booleans
        missing = ", ".join(map(self._dialect.text, Spellings(column, column).missing))
        when_missing = f"{self._cell} IS NULL OR {text} IN ({missing}) THEN NULL"
        refusal = self._refusal("text, as in training", "TEXT")
        if are_dates:  # the engine compares these in the column's own type
            return _case(
                when_missing, f"CASE WHEN {self._is_of(*others)} THEN {refusal} END IS NULL THEN {self._cell}"
            )
        return _case(when_missing, f"{self._is_of(*others)} THEN {refusal}", otherwise=text)

    def _number(self) -> str:
        if self._column.has_categories:  # it keeps its type, since a double would round a long code
            return f"CASE WHEN NOT {self._dialect.is_nan(self._cell)} THEN {self._cell} END"
        if self._column.doubt == "booleans":  # PostgreSQL casts a boolean to a double only through text
            digits = (f"{self._is_among((word,))} THEN '{digit}'" for word, digit in TRUTH_DIGITS.items())
            return f"nullif(CAST({_case(*digits, otherwise=self._text)} AS float8), CAST('NaN' AS float8))"
        if self._column.text_format.unit != CLOCK_UNIT:
            return f"nullif({self._cell} * {self._dialect.number(1.0)}, CAST('NaN' AS float8))"
        # An engine takes 59:30 for hours, and Parquet gives a duration as a count of some unit.
        is_time = self._dialect.matches(self._text, "^[0-9]+:[0-9]{2}:[0-9]{2}([.][0-9]+)?$")
        if self._column.text_format.clock == "m:ss":
            is_time += f" AND NOT {self._is_of('time')}"
        is_time += f" OR {self._is_of('interval')}"
        is_seconds = self._is_of("double", "decimal", "integer")
        return _case(
            self._when_missing(),
            f"{is_time} THEN CAST(extract(epoch FROM CAST({self._text} AS INTERVAL)) AS float8)",
            f"{is_seconds} THEN CAST({self._text} AS float8)",
            otherwise=self._refusal(_SECONDS, "float8"),
        )

    def _zone_refusal(self, has_zone: str, kind: str) -> str:
        is_utc = self._column.text_format.unit == "UTC"
        refusal = self._refusal(f"times {'with' if is_utc else 'without'} a zone", kind)
        return f"{'NOT ' * is_utc}{has_zone} THEN {refusal}"

    def _date(self) -> str:
        """Read a date, a timestamp or ISO text as a timestamp. It must have a zone just if training's did."""
        is_utc, matches = self._column.text_format.unit == "UTC", self._dialect.matches
        text, kind = f"trim({self._text})", "TIMESTAMPTZ" if is_utc else "TIMESTAMP"
        is_ready = self._is_of("timestamptz") if is_utc else self._is_of("date", "timestamp")
        is_iso = matches(text, "^" + ISO_DATE.pattern.replace(r"\d", "[0-9]") + "$")
        return _case(
            f"{is_ready} THEN CAST({self._cell} AS {kind})",
            self._when_missing(),
            f"NOT {is_iso} THEN {self._refusal('ISO dates', kind)}",
            self._zone_refusal(matches(text, ":[0-9]{2}.*([-+Z]|UTC)"), kind),
            f"length({text}) = 7 THEN CAST({text} || '-01' AS {kind})",
            otherwise=f"CAST({text} AS {kind})",
        )


class _SQLiteCell(_Cell):
    """Reads a column in SQLite, where any cell may hold any type."""

    def _number(self) -> str:
        column, cell = self._column, self._cell
        refusals = []
        if column.text_format.unit == CLOCK_UNIT:
            refusals.append(f"{self._is_of('bigint')} THEN {self._refusal(_SECONDS, '')}")
        if column.text_format.notation == ",":  # where 1.250 is over a thousand
            is_grouped = f"typeof({cell}) = 'text' AND trim({cell}) GLOB '*.[0-9][0-9][0-9]'"
            refusals.append(f"{is_grouped} THEN {self._refusal('numbers rather than text', '')}")
        words = {"1": YES, "0": NO} if column.truths else {}
        words |= {digit: (word,) for word, digit in TRUTH_DIGITS.items() if column.doubt == "booleans"}
        words |= {sign + self._dialect.infinity: texts for sign, texts in _INFINITIES.items()}
        number = f"CAST({cell} AS {'NUMERIC' if column.has_categories else 'REAL'})"
        return _case(
            *refusals,
            # A cast reads 1,200 as 1, but a comparison turns text into a number only if all of it is one.
            f"CAST({cell} AS NUMERIC) = {cell} THEN {number}",
            self._when_missing(),
            *(f"{self._is_among(texts)} THEN {value}" for value, texts in words.items()),
            otherwise=self._refusal("plain numbers", ""),
        )

    def _date(self) -> str:
        """Read a date as ISO text in UTC. SQLite would round a fraction of a second, so that is set aside."""
        cell, month = self._cell, "[0-9][0-9][0-9][0-9]-[01][0-9]"
        zone = f"ltrim(substr({cell}, 21), '0123456789')"
        fraction = f"rtrim(rtrim(substr({cell}, 20, length({cell}) - 19 - length({zone})), '0'), '.')"
        return _case(
            self._when_missing(),
            self._zone_refusal(f"{cell} GLOB '*:[0-9][0-9]*[-+Z]*'", ""),
            f"{cell} GLOB '{month}' THEN datetime({cell} || '-01')",
            f"{cell} NOT GLOB '{month}-*' OR datetime({cell}) IS NULL THEN {self._refusal('ISO dates', '')}",
            f"substr({cell}, 20, 1) = '.' THEN datetime(substr({cell}, 1, 19) || {zone}) || {fraction}",
            otherwise=f"datetime({cell})",
        )
