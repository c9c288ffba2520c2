"""The additive model beside InterpretML's Explainable Boosting Machine, and its scorecard.

The public tables are found as default_boosting.py describes.
"""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import splitwood as sw
from benchmarks.accuracy import squared_error
from benchmarks.default_boosting import read_entries, read_table, splits
from benchmarks.measure import THREADS, Rows, make_table, median_times, seconds

_TIMED = ("insurance", "pima", "abalone", "heloc", "california_housing")
_SCORED = ("heloc", "hmeq", "credit_card_default")


def _tables(names: tuple[str, ...]) -> Iterator[tuple[str, bool, Any, Any]]:
    """Each table's name, whether its target is a number, and the two sides of its first split."""
    folder = Path(os.environ["SPLITWOOD_TABLES"])
    entries = {entry["name"]: entry for entry in read_entries(folder)}
    for name in names:
        X, y = read_table(folder, entries[name])
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object))
        train, test = ((X.iloc[rows], y[rows]) for rows in next(splits(len(y))))
        yield name, entries[name]["task"] == "regression", train, test


def beside_ebm() -> Rows:
    if "SPLITWOOD_TABLES" not in os.environ:
        return
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    yield ["Table", "Rows", "Splitwood", "EBM", "Times as fast", "Terms, and EBM's", "Loss over EBM's"]
    ExplainableBoostingRegressor(n_jobs=THREADS, max_rounds=1).fit(*make_table(100)[:2])  # starts its workers
    for name, is_number, train, test in _tables(_TIMED):
        ours = (sw.AdditiveRegressor if is_number else sw.AdditiveClassifier)(n_jobs=THREADS)
        theirs = (ExplainableBoostingRegressor if is_number else ExplainableBoostingClassifier)(
            n_jobs=THREADS
        )
        (own,), start = median_times(partial(ours.fit, *train)), time.perf_counter()
        theirs.fit(*train)
        other = time.perf_counter() - start
        yield [
            name,
            f"{len(train[1]):,}",
            seconds(own),
            seconds(other),
            f"{other / own:.0f}",
            f"{len(sw.terms(ours))}, {len(theirs.term_names_)}",
            f"{np.sqrt(squared_error(ours, *test) / squared_error(theirs, *test)):.3f}",
        ]


def scaling() -> Rows:
    yield ["Rows", "Two classes", "The tenfold step", "A number", "The tenfold step"]
    before = None
    for rows in 10_000, 100_000, 1_000_000:
        X, number, y = make_table(rows)
        times = median_times(
            partial(sw.AdditiveClassifier(n_jobs=THREADS).fit, X, y),
            partial(sw.AdditiveRegressor(n_jobs=THREADS).fit, X, number),
            rounds=3 if rows < 1_000_000 else 1,
        )
        steps = (
            [f"{own / last:.1f}×" for own, last in zip(times, before, strict=True)] if before else ["", ""]
        )
        yield [f"{rows:,}", seconds(times[0]), steps[0], seconds(times[1]), steps[1]]
        before = times


def scorecards() -> Rows:
    if "SPLITWOOD_TABLES" not in os.environ:
        return
    yield ["Test AUC", "Default boosting", "Additive", "Scorecard", "Its columns", "Its bands"]
    for name, _, train, (X, y) in _tables(_SCORED):
        additive = sw.AdditiveClassifier(n_jobs=THREADS).fit(*train)
        models = (
            sw.GradientBoostingClassifier(n_jobs=THREADS).fit(*train),
            additive,
            (card := sw.scorecard(additive)),
        )
        areas = [f"{roc_auc_score(y, model.decision_function(X)):.3f}" for model in models]
        yield [name, *areas, str(len(sw.terms(card))), str(len(card.table) - 1)]
