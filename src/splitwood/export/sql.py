"""A model as one SELECT. docs/deploying.md describes what it expects of the table."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from splitwood.arrays import Floats
from splitwood.export.program import LoweredTree, Member, Program, lower
from splitwood.export.sql_dialects import DIALECTS, Dialect, Outputs, Steps, add_up, identifier
from splitwood.export.sql_trees import TreeWriter
from splitwood.export.sql_walk import Sums, is_better_walked, query_with_sums, walked_sums
from splitwood.model.decision import TIE
from splitwood.model.ensemble import LARGEST_EXPONENT, ROUNDING
from splitwood.model.selecting import model_of
from splitwood.notices import InputError, Option
from splitwood.wording import quoted, suggestion

# PostgreSQL takes an underflow for an error.
_LEAST_EXPONENT = -500.0
_TREES_PER_STEP, _MOST_STEPS = 100, 50

# Turns the classes' literals into an expression for the chosen one.
_Choice = Callable[[list[str]], str]


def export_sql(model: Any, table: Any = "data", dialect: str = "duckdb", *, prefix: str = "") -> str:
    """Return one SELECT that scores a table.

    Parameters
    ----------
    model : fitted estimator or Model
        The model to export.
    table : str or (str, str), default="data"
        The table's name, taken as it is, or a schema and a name.
    dialect : {"duckdb", "sqlite", "postgresql"}, default="duckdb"
        The engine that will run the query.
    prefix : str, default=""
        Starts the names of the results, for a table that has such columns already.

    Returns
    -------
    str
        A query for the table's columns, `prediction`, `probability_<class>`, and for a single tree `leaf`.

    Examples
    --------
    >>> import sqlite3
    >>> import splitwood as sw
    >>> tree = sw.DecisionTreeClassifier(prune=None).fit({"age": [20, 60]}, ["no", "yes"])
    >>> connection = sqlite3.connect(":memory:")
    >>> _ = connection.execute("CREATE TABLE people AS SELECT 55 AS age")
    >>> connection.execute(sw.export_sql(tree, "people", "sqlite")).fetchall()
    [(55, 'yes', 0.0, 1.0, 2)]
    >>> connection.close()
    """
    if (engine := DIALECTS.get(str(dialect).lower())) is None:
        raise ValueError(f"There is no dialect {quoted(dialect)}. {suggestion(str(dialect), DIALECTS)}")
    names = list(table) if isinstance(table, list | tuple) else [table]
    if not names or not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"table must be a name, or a schema and a name, not {table!r}.")
    program, source = lower(model_of(model)), ".".join(map(identifier, names))
    _check_names(program, engine, prefix)
    if program.model.is_ensemble or program.model.tree_.shares_missing:
        return _Query(program, engine, source).text(prefix) + "\n"
    leaves = "leaves" if names[-1].lower() != "leaves" else "tree_leaves"
    return _look_up(program, engine, source, leaves, prefix) + "\n"


def _result_names(program: Program, prefix: str) -> list[str]:
    names = [
        name
        for suffix, labels, _ in program.outputs()
        for name in (f"prediction{suffix}", *(f"probability{suffix}_{label}" for label in labels or ()))
    ]
    return [prefix + name for name in names + ["leaf"] * (not program.model.is_ensemble)]


def _check_names(program: Program, dialect: Dialect, prefix: str) -> None:
    """Refuse names that the engine can't tell apart, since it would silently read one for the other."""
    model, key = program.model, dialect.name_key
    known = {*model.schema.names, *filter(None, [model.weight_name, *(one.name for one in model.targets)])}
    times = Counter(map(key, known))
    for name in (name for name in program.columns if times[key(name)] > 1):
        other = min(one for one in known - {name} if key(one) == key(name))
        raise ValueError(
            f"This engine can't tell the columns {quoted(name)} and {quoted(other)} apart. "
            "Rename one and fit again, or export the model as Python or ONNX."
        )
    for name in (name for name in _result_names(program, prefix) if key(name) in times):
        fault = (
            f"The table has a column {quoted(name)}, which is also the name of one of the query's results."
        )
        raise InputError(
            "name_clash", fault, " Give those a prefix, as with ", Option("prefix", "model_"), "."
        )


def _unless_it_has(table: str, names: list[str], dialect: Dialect) -> str:
    """Return the table, with a guard that stops the query if it has any of these columns.

    The engine then finds the name ambiguous, where it would otherwise let the old column pass for the result.
    """
    distinct = [*map(identifier, {dialect.name_key(name): name for name in names}.values())]
    results = f"(SELECT {', '.join(f'1 AS {name}' for name in distinct)}) AS results"
    probe = f"SELECT {', '.join(distinct)} FROM {table} AS t, {results} WHERE 1 = 0"
    return f"(SELECT * FROM {table} AS t WHERE NOT EXISTS ({probe}))"


def _leaf_of(lowered: LoweredTree, writer: TreeWriter) -> str:
    return writer.write(lowered, lambda node: str(max(node, ~node)), "")


def _look_up(program: Program, dialect: Dialect, table: str, leaves: str, prefix: str) -> str:
    """Return a single tree's query, which finds the leaf and joins what it predicts."""
    model, (lowered,) = program.model, program.trees
    tree, (*names, leaf_name), columns = model.tree_, _result_names(program, prefix), list[list[str]]()
    ends = [node for node in range(tree.node_count) if tree.stops or lowered.is_end(node)]
    chosen = model.choose(tree.value[ends])
    for output, (_, labels, places) in enumerate(program.outputs()):
        columns += [[dialect.label(labels[place]) for place in chosen[:, output]]] if labels else []
        columns += [[*map(dialect.number, lowered.values[ends, place].tolist())] for place in places]
    _check_width(len(names), dialect)
    # Names of its own, where the classes' might differ only in case or past an engine's longest name.
    is_plain = len(set(map(dialect.name_key, names))) == len(names)
    inner = [identifier(name if is_plain else f"column{place}") for place, name in enumerate(names)]
    # Without their table's name, the engine stops if the user's table has such a column too.
    taken = [
        own if is_plain else f"{leaves}.{own} AS {identifier(name)}"
        for own, name in zip(inner, names, strict=True)
    ]
    rows = ",\n".join(f"  ({', '.join(row)})" for row in zip(map(str, ends), *columns, strict=True))
    taken.append(leaf_column := identifier(leaf_name))
    leaf = _leaf_of(lowered, writer := TreeWriter(program, dialect, table, True))
    own, source, leaf = dialect.look_up(
        table if is_plain else _unless_it_has(table, names, dialect), writer.steps()[0], leaf
    )
    return (
        f"WITH {leaves} ({leaf_column}, {', '.join(inner)}) AS (VALUES\n{rows}\n)\n"
        f"SELECT {own}, {', '.join(taken)}\nFROM {source}\n"
        f"LEFT JOIN {leaves} ON {leaves}.{leaf_column} = {leaf}"
    )


def _check_width(columns: int, dialect: Dialect) -> None:
    if columns > dialect.most_columns:
        raise ValueError(
            f"This model needs {columns:,} columns at once, "
            f"past this engine's limit of {dialect.most_columns:,}. "
            "Export it for DuckDB, or as Python."
        )


def _first_reaching(values: list[str], least: str, answers: list[str]) -> str:
    whens = (f"WHEN {value} >= {least} THEN {answer}" for value, answer in zip(values, answers, strict=True))
    return f"CASE {' '.join(whens)} END"


class _Query:
    """Writes any model as steps that each name some results for the next. A vector is a list of names."""

    def __init__(self, program: Program, dialect: Dialect, table: str) -> None:
        self._table = table
        self._program, self._dialect, self._number = program, dialect, dialect.number
        self._writer = TreeWriter(program, dialect, table, False)
        self._steps: Steps = []
        self._sums: list[Sums] = []

    def _named(self, expressions: Sequence[str]) -> list[str]:
        self._steps.append({self._writer.name(): expression for expression in expressions})
        return list(self._steps[-1])

    def text(self, prefix: str) -> str:
        program = self._program
        results, answers = program.results(self), []
        for _, labels, places in program.outputs():
            shares = [results[place] for place in places]
            literals = [*map(self._dialect.label, labels or ())]
            answers += self._named([program.choice(self, shares)(literals)]) if labels else shares
            answers += [f"{self._dialect.least}({share}, 1e0)" for share in shares if labels]
        if not program.model.is_ensemble:
            answers.append(_leaf_of(program.trees[0].without_sharing(), self._writer))
        names = _result_names(program, prefix)
        outputs: Outputs = list(zip(self._named(answers), map(identifier, names), strict=True))
        steps = self._writer.steps() + self._steps
        _check_width(sum(map(len, steps)), self._dialect)
        table = _unless_it_has(self._table, names, self._dialect)
        if self._sums:
            return query_with_sums(table, steps, outputs, self._sums)
        return self._dialect.query(table, steps, outputs)

    def _trees(self, member: Member, place: int) -> list[str]:
        def write(lowered: LoweredTree) -> str:
            return self._writer.write(lowered, lambda node: self._number(lowered.value(node)[place]))

        return [*map(write, member.trees)]

    def scores(self, member: Member) -> list[str]:
        if self._dialect.plans_slowly and is_better_walked(member):
            self._sums.append(walked_sums(member, self._writer))
            by_place = [[f"coalesce({name}, 0)"] for name in self._sums[-1].names]
        else:
            by_place = [self._trees(member, place) for place in range(len(member.start))]
        if member.combine == "median":
            return self._medians(by_place, member.weights)
        if member.combine == "vote":
            by_place = self._votes(by_place, member.weights)
        if self._dialect.plans_slowly and len(by_place[0]) > 1:
            by_place = self._subtotals(by_place)
        pairs = zip(member.start, by_place, strict=True)
        return self._named([add_up([self._number(start)] * bool(start) + trees) for start, trees in pairs])

    def exp(self, scores: list[str]) -> list[str]:
        return self._named([self._exp(scores[0])])

    def logistic(self, scores: list[str]) -> list[str]:
        (odds,) = self._named([self._exp(f"-{scores[0]}")])
        return self._named([f"{odds} / (1 + {odds})", f"1 / (1 + {odds})"])

    def softmax(self, scores: list[str]) -> list[str]:
        (highest,) = self._named([self._greatest(scores)])
        return self._as_shares(self._named([self._exp(f"{score} - {highest}") for score in scores]))

    def weighted_sum(self, terms: list[list[str]], weights: list[float]) -> list[str]:
        return self._named([self._dot(column, weights) for column in zip(*terms, strict=True)])

    def matmul(self, values: list[str], matrix: Floats) -> list[str]:
        return self._named([self._dot(values, column) for column in matrix.T.tolist()])

    def argmax(self, values: list[str], tolerance: float) -> _Choice:
        (best,) = self._named([f"{self._greatest(values)} - {self._number(tolerance)}"])
        return partial(_first_reaching, values, best)

    def at_least(self, values: list[str], position: int, bound: float) -> _Choice:
        test = f"{values[position]} >= {self._number(bound)}"
        return lambda labels: f"CASE WHEN {test} THEN {labels[position]} ELSE {labels[1 - position]} END"

    def _dot(self, values: Sequence[str], weights: list[float]) -> str:
        pairs = zip(values, weights, strict=True)
        return add_up([f"{value} * {self._number(weight)}" for value, weight in pairs], " + ")

    def _subtotals(self, by_place: list[list[str]]) -> list[list[str]]:
        """Add up the trees in several steps and as lists, which DuckDB plans far sooner than a chain of +."""
        size = max(_TREES_PER_STEP, len(by_place[0]) // _MOST_STEPS)
        by_step = [
            self._named(
                ["list_sum([" + ",\n  ".join(trees[first : first + size]) + "])" for trees in by_place]
            )
            for first in range(0, len(by_place[0]), size)
        ]
        return [*map(list, zip(*by_step, strict=True))]

    def _exp(self, power: str) -> str:
        dialect = self._dialect
        return f"exp({dialect.greatest}({dialect.least}({power}, {LARGEST_EXPONENT:g}), {_LEAST_EXPONENT:g}))"

    def _greatest(self, values: list[str]) -> str:
        return add_up(values, ", ", self._dialect.greatest)

    def _as_shares(self, amounts: list[str]) -> list[str]:
        (total,) = self._named([add_up(amounts, " + ")])
        return self._named([f"{amount} / {total}" for amount in amounts])

    def _votes(self, by_place: list[list[str]], weights: list[float]) -> list[list[str]]:
        """Return each tree's vote for each class. Only C4.5 needs this, and it has one target."""
        names = iter(self._named([tree for trees in zip(*by_place, strict=True) for tree in trees]))
        by_tree = [[next(names) for _ in by_place] for _ in weights]
        bests = self._named([f"{self._greatest(shares)} - {self._number(TIE)}" for shares in by_tree])
        places = [*map(str, range(len(by_place)))]
        winners = self._named([_first_reaching(*pair, places) for pair in zip(by_tree, bests, strict=True)])
        return [
            [
                f"CASE {winner} WHEN {place} THEN {self._number(weight)} ELSE 0 END"
                for winner, weight in zip(winners, weights, strict=True)
            ]
            for place in range(len(by_place))
        ]

    def _medians(self, by_place: list[list[str]], weights: list[float]) -> list[str]:
        """Return the weighted medians, as `Ensemble.median` does."""
        low, high = (self._number(sum(weights) * (0.5 + slack)) for slack in (-ROUNDING, ROUNDING))
        median = (
            f"min(CASE WHEN reached >= {low} THEN v END) / 2 + min(CASE WHEN reached > {high} THEN v END) / 2"
        )
        rows = [
            f"(SELECT v, w, sum(w) OVER (ORDER BY v) AS reached FROM "
            f"({self._dialect.pairs(trees, [*map(self._number, weights)])}) AS pairs) AS sorted"
            for trees in by_place
        ]
        medians, width = self._named([f"(SELECT {median} FROM {one})" for one in rows]), self._program.width
        if width == 1:
            return medians
        results = []
        for first in range(0, len(medians), width):
            own = medians[first : first + width]
            (total,) = self._named([add_up(own, " + ")])
            amounts = [
                f"CASE WHEN {total} > 0 THEN {name} ELSE (SELECT sum(v * w) FROM {one}) END"
                for name, one in zip(own, rows[first:], strict=False)
            ]
            results += self._as_shares(self._named(amounts))
        return results
