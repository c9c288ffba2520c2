"""C4.5 beside Weka's J48, and CHAID beside PyPI's CHAID, on two public tables.

SPLITWOOD_TABLES names a folder with adult.parquet and flights.parquet, each with its target as the last
column. WEKA_JAR names Weka's jar, if it isn't where Debian puts it.
"""

import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.measure import THREADS, Rows, median_times, resident, seconds
from splitwood import C45Classifier, CHAIDClassifier

WEKA = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
# PyPI's CHAID compares every pair of categories after each merge, and doesn't finish on thousands of them.
MOST_LEVELS_FOR_PEER = 200


def write_arff(table: pd.DataFrame, path: Path) -> None:
    """Categories become their codes in sorted order, which needs no quoting."""
    lines, cells = ["@relation table"], {}
    for place, (name, column) in enumerate(table.items()):
        if pd.api.types.is_numeric_dtype(column) and name != table.columns[-1]:
            lines.append(f"@attribute c{place} numeric")
            cells[place] = column
        else:
            codes, categories = pd.factorize(column, sort=True)
            lines.append(f"@attribute c{place} {{{','.join(map(str, range(len(categories))))}}}")
            cells[place] = pd.Series(codes, table.index, "Int64").mask(codes < 0)
    path.write_text(
        "\n".join([*lines, "@data", pd.DataFrame(cells).to_csv(header=False, index=False, na_rep="?")])
    )


def j48(table: pd.DataFrame) -> tuple[float, int]:
    """Its own report of the time to build, and its leaves that hold rows."""
    with tempfile.TemporaryDirectory() as folder:
        write_arff(table, path := Path(folder, "table.arff"))
        command = ["java", "-Xmx16g", "-cp", WEKA, "weka.classifiers.trees.J48", "-t", str(path), "-no-cv"]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    leaves = sum(float(weight) > 0 for weight in re.findall(r": \d+ \(([\d.]+)", report))
    return float(re.findall(r"Time taken to build model: ([\d.]+)", report)[0]), leaves


def peer_chaid(table: pd.DataFrame) -> tuple[float, int]:
    from CHAID import Tree

    kinds, trees = dict.fromkeys(table.columns[:-1], "nominal"), []

    def build() -> None:
        limits = {"max_depth": 3, "min_parent_node_size": 100, "min_child_node_size": 50}
        trees.append(Tree.from_pandas_df(table.fillna("missing"), kinds, table.columns[-1], **limits))
        trees[-1].build_tree()

    return median_times(build, rounds=1)[0], sum(node.is_terminal for node in trees[0].tree_store)


def ours(estimator: Any, table: pd.DataFrame) -> tuple[float, int, int]:
    time = median_times(partial(estimator.fit, table.iloc[:, :-1], table.iloc[:, -1]))[0]
    return time, estimator.get_n_leaves(), resident("VmHWM")


def compare() -> Rows:
    if "SPLITWOOD_TABLES" not in os.environ:
        print("Skipping the classics, for want of SPLITWOOD_TABLES.", file=sys.stderr)
        return
    yield [
        "Method",
        "Table",
        "Splitwood",
        "Leaves",
        "Peak memory",
        "Peer's time",
        "Peer's leaves",
        "Speed-up",
    ]
    for name in "adult", "flights":
        table = pd.read_parquet(Path(os.environ["SPLITWOOD_TABLES"], f"{name}.parquet"))
        table = table.astype({table.columns[-1]: str})
        text = table.select_dtypes(exclude="number")
        few = text.loc[:, text.nunique() <= MOST_LEVELS_FOR_PEER]
        jobs: list[tuple[str, Any, pd.DataFrame, Callable[[pd.DataFrame], tuple[float, int]] | None]] = [
            ("C4.5", C45Classifier, table, j48),
            (f"CHAID, {few.shape[1] - 1} text columns", CHAIDClassifier, few, peer_chaid),
            (f"CHAID, all {table.shape[1] - 1} columns", CHAIDClassifier, table, None),
        ]
        for title, kind, part, peer in jobs:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                time, leaves, peak = pool.apply(ours, (kind(n_jobs=THREADS), part))
            beside = ["", "", ""]
            if peer:
                peer_time, peer_leaves = peer(part)
                beside = [seconds(peer_time), f"{peer_leaves:,}", f"{peer_time / time:.0f}×"]
            yield [title, name, seconds(time), f"{leaves:,}", f"{peak / 1e6:.0f} MB", *beside]
