"""SHAP values beside the peers', the cost of reasons, and how soon a large report can be used."""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
from lightgbm import LGBMClassifier

import splitwood as sw
from benchmarks.measure import THREADS, Rows, make_table, median_times, megabytes, seconds

SHAP_ROWS, REASON_ROWS = 200_000, 300_000
LIGHTGBM_SHARE = 100  # it explains each row alone, so it is timed on one row in so many


def shap() -> Rows:
    from woodelf import WoodelfExplainer

    X, _, y = make_table(SHAP_ROWS)
    frame = pd.DataFrame(X).add_prefix("x")
    yield ["100 trees", "Splitwood", "LightGBM", "Woodelf", "Over LightGBM", "Over Woodelf"]
    for title, depth, leaves in ("Depth 6", 6, 64), ("63 leaves", None, 63):
        ours = sw.GradientBoostingClassifier(
            n_estimators=100, max_depth=depth, max_leaf_nodes=leaves, learning_rate=0.1, early_stopping=False
        ).fit(frame, y)
        theirs = LGBMClassifier(max_depth=depth or -1, num_leaves=leaves, verbose=-1, n_jobs=THREADS).fit(
            frame, y
        )
        own, part = median_times(
            partial(sw.shap_values, ours, frame, n_jobs=THREADS),
            partial(theirs.predict, frame[::LIGHTGBM_SHARE], pred_contrib=True),
        )
        explainer = WoodelfExplainer(theirs, feature_perturbation="tree_path_dependent")
        woodelf = median_times(partial(explainer.shap_values, frame, verbose=False), rounds=1)
        peers = [part * LIGHTGBM_SHARE, *woodelf]
        yield [title, *map(seconds, [own, *peers]), *(f"{peer / own:.0f}×" for peer in peers)]


def reasons() -> Rows:
    X, _, y = make_table(REASON_ROWS)
    table = pd.DataFrame(X.astype(float).round(4)).add_prefix("x").assign(y=y)
    models = {
        "The default tree": sw.DecisionTreeClassifier(size="readable"),
        "The default booster": sw.GradientBoostingClassifier(),
    }
    yield ["", "`predict`", "With `--reasons 3`", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "rows.csv"), index=False)
        command = [
            Path(sys.executable).with_name("splitwood"),
            "predict",
            "model",
            "rows.csv",
            "-o",
            "out.csv",
        ]
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        for title, model in models.items():
            sw.save(model.fit(table.drop(columns="y"), y), Path(folder, "model"))
            times = median_times(partial(run, command), partial(run, [*command, "--reasons", "3"]))
            yield [title, *map(seconds, times), f"{times[1] / times[0]:.1f}×"]


def report() -> Rows:
    if not (chromium := shutil.which("chromium")):
        return
    from playwright.sync_api import sync_playwright

    X, _, y = make_table(50_000)
    model = sw.DecisionTreeClassifier(max_leaf_nodes=5000).fit(X, y)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path, start = Path(folder) / "report.html", time.perf_counter()
        path.write_text(sw.export_html(model, X, y), "utf-8")
        writing, page = (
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
            *map(seconds, [writing, *times]),
        ]
