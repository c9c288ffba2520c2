"""A large ensemble for DuckDB, as a table of nodes that a recursive query walks.

DuckDB plans each WHEN and gives it buffers of its own, which for a forest takes a minute and gigabytes.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from splitwood.data.schema import Column
from splitwood.export.cells import microseconds_within
from splitwood.export.program import Member
from splitwood.export.sql_dialects import PREFIX, Outputs, Steps, stepwise, with_step
from splitwood.export.sql_trees import TreeWriter
from splitwood.model.regions import Region

# The table's rows, once they are read and numbered, and the column of those numbers.
NUMBERED, ROW = f"{PREFIX}rows", f"{PREFIX}row"
# In nodes x scores. CASE expressions of the first size are planned in half a second, and of the second in
# several seconds and over a gigabyte. Once planned, they run faster than a walk.
_ALWAYS_CASES, _NEVER_CASES = 15_000, 150_000
# Planning a node takes as long as a thousand steps of a walk, so at this ratio they tie on 20,000 rows.
_NODES_PER_STEP = 20
# A row starts down the first `stride` trees at once, and each walk goes on from tree t to tree t + stride.
# The stride keeps about so many walks under way, which bounds the memory.
_LEAST_STRIDE, _WALKS = 4, 1_000_000
_NODE_TYPES = {
    **dict.fromkeys(["node", "tree", "feature"], "BIGINT"),
    **{"threshold": "DOUBLE", "list": "BIGINT", "takes_missing": "BOOLEAN", "takes_unseen": "BOOLEAN"},
    **dict.fromkeys(["yes", "no"], "BIGINT"),
}

# Every cell exists, but an inner join would let the planner pair the nodes with the cells first.
_QUERY = """\
{name}_nodes AS MATERIALIZED ({nodes}),
{name}_listed AS MATERIALIZED ({listed}),
{name}_leaves AS ({leaves}),
{name}_cells AS MATERIALIZED (SELECT {row} AS row, unnest(range({width})) AS feature, unnest([
  {cells}]) AS value FROM {source}),
{name}_stride AS (SELECT greatest({least_stride}, {walks} // (count(*) + 1)) AS stride FROM {source}),
{name}_walk (row, tree, node) AS (
  SELECT {row}, first.tree, -1 - first.tree
  FROM {source}, (SELECT unnest(range(least(stride, {trees}))) AS tree FROM {name}_stride) AS first
  UNION ALL
  SELECT walk.row, nodes.tree, CASE WHEN CASE
      WHEN value IS NULL THEN takes_missing
      WHEN isnan(value) THEN takes_unseen
      WHEN list < 0 THEN value <= threshold
      ELSE (listed.code IS NULL) = takes_unseen END THEN yes ELSE no END
  FROM (SELECT row, CASE WHEN node < {splits} THEN node ELSE -1 - tree - (FROM {name}_stride) END AS node
    FROM {name}_walk) AS walk
  JOIN {name}_nodes AS nodes ON nodes.node = walk.node
  LEFT JOIN {name}_cells AS cells ON cells.row = walk.row AND cells.feature = nodes.feature
  LEFT JOIN {name}_listed AS listed ON listed.owner = nodes.list AND listed.code = value),
{name} AS (SELECT row AS {row},
  {sums}
  FROM {name}_walk JOIN {name}_leaves USING (node) GROUP BY row)"""


class Sums(NamedTuple):
    """A table of the sums of one member's trees, with a row for each of the user's rows."""

    table: str
    names: list[str]
    text: str  # its WITH clauses


def query_with_sums(table: str, steps: Steps, outputs: Outputs, sums: Sequence[Sums]) -> str:
    """Return the whole query. The first step reads the table's columns, and the others may use the sums."""
    reads, *steps = steps
    reads = reads | {ROW: "row_number() OVER ()"}
    joins = "".join(f" LEFT JOIN {one.table} USING ({ROW})" for one in sums)
    hidden = [*reads, *(name for one in sums for name in one.names)]
    later, select = stepwise(f"(FROM {NUMBERED}{joins})", steps, outputs, hidden)
    clauses = [f"{NUMBERED} AS MATERIALIZED ({with_step(table, reads)})", *(one.text for one in sums), *later]
    return "WITH RECURSIVE " + ",\n".join(clauses) + f"\n{select} ORDER BY {ROW}"


def is_better_walked(member: Member) -> bool:
    """Return whether a recursive query would be faster for this member than CASE expressions."""
    trees = [lowered.tree for lowered in member.trees]
    if (
        member.combine != "sum"
        or member.has_terms
        or any(tree.shares_missing or tree.surrogates for tree in trees)
    ):
        return False
    size = sum(lowered.values.size for lowered in member.trees)
    # The splits that an average row passes, in all the trees.
    steps = sum(tree.n_node_samples[~tree.is_leaf].sum() / max(tree.n_node_samples[0], 1) for tree in trees)
    return steps > 0 and size > min(max(_NODES_PER_STEP * steps, _ALWAYS_CASES), _NEVER_CASES)


def walked_sums(member: Member, writer: TreeWriter) -> Sums:
    """Return the sums of the member's trees. Tree t starts at node -1 - t, and leaves are numbered last."""
    spare = max(int(lowered.tree.feature[0]) for lowered in member.trees)
    flat = [lowered.two_way(spare) for lowered in member.trees]
    splits, columns = sum(len(tests) for tests, _ in flat), member.schema.columns
    features: dict[int, int] = {}  # by the model's feature, its place among the cells
    lists: dict[frozenset[int], int] = {}
    nodes, first_node, first_leaf = [], 0, splits
    for tree, (tests, ends) in enumerate(flat):
        for place, (feature, region, *onward) in enumerate(tests):
            is_listed = columns[feature].kind == "category"
            nodes.append(
                (
                    first_node + place if place else -1 - tree,
                    tree,
                    features.setdefault(feature, len(features)),
                    _threshold(region, columns[feature]),
                    lists.setdefault(region.categories, len(lists)) if is_listed else -1,
                    int(region.missing),
                    int(region.new),
                    *(
                        first_leaf + ~next_one if next_one < 0 else first_node + next_one
                        for next_one in onward
                    ),
                )
            )
        first_node, first_leaf = first_node + len(tests), first_leaf + len(ends)
    values = np.concatenate(
        [lowered.values[ends] for lowered, (_, ends) in zip(member.trees, flat, strict=True)]
    )
    leaves, scores = np.nonzero(values)
    names = [writer.name() for _ in member.start]
    tables = {
        "nodes": _table(_NODE_TYPES, [*zip(*nodes, strict=True)]),
        "listed": _table(
            {"owner": "BIGINT", "code": "DOUBLE"},
            [
                [at for codes, at in lists.items() for _ in codes],
                [code for codes in lists for code in sorted(codes)],
            ],
        ),
        "leaves": _table(
            {"node": "BIGINT", "score": "INTEGER", "addend": "DOUBLE"},
            [(splits + leaves).tolist(), scores.tolist(), values[leaves, scores].tolist()],
        ),
    }
    text = _QUERY.format(
        **tables,
        name=(table := writer.name()),
        source=NUMBERED,
        row=ROW,
        width=len(features),
        cells=",\n  ".join(writer.as_double(columns[feature]) for feature in features),
        trees=len(flat),
        splits=splits,
        least_stride=_LEAST_STRIDE,
        walks=_WALKS,
        sums=",\n  ".join(f"sum(addend) FILTER (score = {at}) AS {name}" for at, name in enumerate(names)),
    )
    return Sums(table, names, text)


def _threshold(region: Region, column: Column) -> float:
    if column.kind == "category":
        return 0
    if column.kind == "date" and math.isfinite(region.high):
        return microseconds_within(region.high)
    return region.high


def _table(types: Mapping[str, str], columns: Sequence[Sequence[Any]]) -> str:
    """Return a SELECT of constant columns. Each is one text, which parses far faster than many literals."""
    lists = (
        f"unnest(CAST('[{','.join(map(repr, values))}]' AS {kind}[])) AS {name}"
        for (name, kind), values in zip(types.items(), columns, strict=True)
    )
    return "SELECT\n  " + ",\n  ".join(lists)
