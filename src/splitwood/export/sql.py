"""A model as one SELECT. docs/deploying.md describes what it expects of the table."""

from collections import Counter
from typing import Any

from splitwood.export.lowered_tree import LoweredTree
from splitwood.export.program import RATE_NOTE, Program, lower
from splitwood.export.sql_dialects import DIALECTS, Dialect, Outputs, identifier
from splitwood.export.sql_steps import StepWriter
from splitwood.export.sql_trees import TreeWriter
from splitwood.export.sql_walk import query_with_sums
from splitwood.model.selecting import model_of
from splitwood.notices import InputError, Option
from splitwood.wording import quoted, suggestion


def export_sql(
    model: Any,
    table: Any = "data",
    dialect: str = "duckdb",
    *,
    prefix: str = "",
    offset: str | None = None,
    exposure: str | None = None,
    interval: float | None = None,
) -> str:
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
    offset : str, default=None
        For a model that was fitted with one: the offset's column, if not the one that the model names.
    exposure : str, default=None
        For a model that was fitted with one: the column to multiply the rate by. None gives the rate.
    interval : float, default=None
        For a regression that has intervals: the coverage, such as 0.9, of the results `lower` and `upper`.

    Returns
    -------
    str
        A query for the table's columns, `prediction`, `probability_<class>`, and for a single tree `leaf`,
        or for a scorecard `points`.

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
    program, source = lower(model_of(model), offset, exposure, interval), ".".join(map(identifier, names))
    if program.has_offset_by_class:
        raise ValueError(
            "SQL can't take an offset for each class, as this model does. The Python export can."
        )
    _check_names(program, engine, prefix)
    note = f"-- {RATE_NOTE}\n" * program.is_rate
    if program.model.is_ensemble or program.model.tree.shares_missing or program.givens or program.intervals:
        return note + _stepwise(program, engine, source, prefix) + "\n"
    leaves = "leaves" if names[-1].lower() != "leaves" else "tree_leaves"
    return note + _look_up(program, engine, source, leaves, prefix) + "\n"


def _result_names(program: Program, prefix: str) -> list[str]:
    names = [
        name
        for suffix, labels, _ in program.outputs()
        for name in (f"prediction{suffix}", *(f"probability{suffix}_{label}" for label in labels or ()))
    ]
    names += ["points"] * bool(program.model.points_scale) + program.bound_names
    return [prefix + name for name in names + ["leaf"] * (not program.model.is_ensemble)]


def _check_names(program: Program, dialect: Dialect, prefix: str) -> None:
    """Refuse names that the engine can't tell apart, since it would silently read one for the other."""
    model, key = program.model, dialect.name_key
    read = dict.fromkeys(column.name for column in program.inputs)
    known = {*model.schema.names, *read}
    known.update(filter(None, [model.weight_name, *(one.name for one in model.targets)]))
    times = Counter(map(key, known))
    for name in (name for name in read if times[key(name)] > 1):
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
    tree, (*names, leaf_name), columns = model.tree, _result_names(program, prefix), list[list[str]]()
    ends = [node for node in range(tree.node_count) if tree.stops or lowered.is_end(node)]
    chosen = model.node_classes[ends]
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


def _stepwise(program: Program, dialect: Dialect, table: str, prefix: str) -> str:
    """Return any model's query, as steps that each name some results for the next."""
    query, answers = StepWriter(program, dialect, table), []
    results = program.results(query)
    for _, labels, places in program.outputs():
        shares = [results[place] for place in places]
        literals = [*map(dialect.label, labels or ())]
        answers += query.named([program.choice(query, shares)(literals)]) if labels else shares
        answers += [f"{dialect.least}({share}, 1e0)" for share in shares if labels]
    answers += query.points
    answers += [end for ends in program.bounds(query, results) for end in ends]
    if not program.model.is_ensemble:
        answers.append(_leaf_of(program.trees[0].without_sharing(), query.writer))
    names = _result_names(program, prefix)
    outputs: Outputs = list(zip(query.named(answers), map(identifier, names), strict=True))
    steps = query.steps()
    _check_width(sum(map(len, steps)), dialect)
    table = _unless_it_has(table, names, dialect)
    if query.sums:
        return query_with_sums(table, steps, outputs, query.sums)
    return dialect.query(table, steps, outputs)
