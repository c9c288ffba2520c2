"""SHAP values beside LightGBM's, and how soon a large report can be used."""

import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from lightgbm import LGBMClassifier

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, megabytes, seconds


def shap() -> Rows:
    X, _, y = make_table(50_000)
    yield ["Leaves a tree", "Splitwood", "LightGBM", "Speed-up"]
    for leaves in 31, 255:
        ours = sw.GradientBoostingClassifier(
            n_estimators=100, max_leaf_nodes=leaves, early_stopping=False
        ).fit(X, y)
        theirs = LGBMClassifier(num_leaves=leaves, verbose=-1, n_jobs=THREADS).fit(X, y)
        times = median_times(
            partial(sw.shap_values, ours, X[:2000], n_jobs=THREADS),
            partial(theirs.predict, X[:2000], pred_contrib=True),
            rounds=2,
        )
        yield [str(leaves), *map(seconds, times), f"{times[1] / times[0]:.0f}×"]


def report() -> Rows:
    if not (chromium := shutil.which("chromium")):
        return
    from playwright.sync_api import sync_playwright

    X, _, y = make_table(50_000)
    model = sw.DecisionTreeClassifier(max_leaf_nodes=5000).fit(X, y)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path, start = Path(folder) / "report.html", time.perf_counter()
        path.write_text(sw.export_html(model, X, y), "utf-8")
        text_format, page = (
            time.perf_counter() - start,
            playwright.chromium.launch(executable_path=chromium).new_page(),
        )

        def open_and_click() -> None:
            page.goto(path.as_uri())
            page.click("#node-1")
            page.wait_for_selector("#details >> text=Node 1")

        def search() -> None:
            page.fill("#search", "x13")
            page.wait_for_selector(".match[aria-selected=true]")

        times = [median_times(job, rounds=1)[0] for job in (open_and_click, search)]
        yield ["Leaves", "Size", "Writing it", "Opening it and clicking a node", "A search"]
        yield [
            f"{model.get_n_leaves():,}",
            megabytes(path.stat().st_size),
            *map(seconds, [text_format, *times]),
        ]
