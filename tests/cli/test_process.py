"""What the command does to its own process to start quickly changes none of its answers."""

import gc
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.exceptions import UndefinedMetricWarning

from samples import PENGUINS
from splitwood.evaluation.metrics import metric, metrics_in_subprocess
from splitwood.imports import hiding


def as_process(*words):
    command = [sys.executable, "-X", "importtime", "-m", "splitwood", *map(str, words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("target", ["sex", "body_mass_g"])
def test_a_subprocess_gives_the_same_scores(cli, target):
    for words in ("fit", PENGUINS, "--target", target, "-o", "m"), ("evaluate", "m", PENGUINS):
        text, imported = as_process(*words, "--json")
        assert text == cli(*words, "--json").out
        assert "pandas.core" not in imported
    assert gc.isenabled()
    assert not gc.get_freeze_count()


def test_the_subprocess_leaves_warnings_and_errors_to_its_caller():
    before = psutil.Process().children()
    with metrics_in_subprocess():
        assert metric("mean_absolute_error", [1, 2], [1, 3]) == 0.5
        with pytest.warns(UndefinedMetricWarning):
            assert np.isnan(metric("r2_score", [1], [1]))
        with pytest.raises(ValueError, match="inconsistent"):
            metric("r2_score", [1, 2], [1])
    assert set(psutil.Process().children()) <= set(before)


def test_a_start_up_script_that_prints_spoils_no_fit(monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('loaded site settings', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert "Accuracy" in as_process("fit", PENGUINS, "--target", "sex")[0]


def test_a_hidden_package_seems_not_to_be_installed():
    with hiding("this"):
        assert find_spec("this") is None
    assert find_spec("this")


def test_pandas_types_are_read_though_it_was_hidden(cli):
    ticks = np.arange(60) * (10**14 + 1)  # which Python's own times are too coarse for
    columns = {
        "at": pd.to_datetime(ticks),
        "zoned": pd.to_datetime(ticks, utc=True).tz_convert("Europe/Paris"),
        "lasted": pd.to_timedelta(ticks),
        "month": pd.period_range("2020-01", periods=60, freq="M"),
        "kind": pd.to_datetime(ticks[np.arange(60) // 20]),
        "batch": pd.to_datetime(ticks[np.arange(60) % 10]),
    }
    pd.DataFrame(columns).assign(y=np.where(np.arange(60) < 20, "a", "b")).to_parquet("t.parquet")
    carried = [word for name in columns for word in ("--with", name)]
    roles = "--categorical", "kind", "--group", "batch", "--drop", "at", "--drop", "zoned"
    for words in (
        ("fit", "t.parquet", "--target", "y", *roles, "-o", "m"),
        ("predict", "m", "t.parquet", *carried, "--reasons", 1),
        ("explain", "m", "t.parquet", "--row", 1),
        ("fit", "t.parquet", "--target", "y", "--time", "zoned"),
    ):
        assert as_process(*words)[0] == cli(*words).out


def test_help_cuts_no_summary_short(cli):
    assert "..." not in cli("--help").out.partition("Commands:")[2]
