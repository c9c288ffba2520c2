"""What `n_jobs=None` and `class_weight="balanced"` come to."""

import os

import joblib
import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from splitwood.threads import count_threads
from spread import partition_at


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr("splitwood.threads._count_cores", lambda *limits: 8)
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)


@pytest.mark.parametrize(
    ("limit", "threads"), [("1", 1), ("3,2", 3), ("99", 8), ("0", 8), ("", 8), ("all", 8)]
)
def test_omp_num_threads_caps_only_the_default(eight_cores, monkeypatch, limit, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert [count_threads(n_jobs) for n_jobs in (None, 5, -1, -2)] == [threads, 5, 8, 7]


def test_the_limit_that_dask_sets_is_not_the_user_s(eight_cores, monkeypatch):
    import dask
    import distributed.nanny  # noqa: F401

    for name, value in dask.config.get("distributed.nanny.pre-spawn-environ").items():
        monkeypatch.setenv(name, str(value))
    assert count_threads(None) == 8


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_the_count_follows_a_change_of_affinity():
    allowed, before = os.sched_getaffinity(0), count_threads(-1)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert count_threads(-1) == 1
    finally:
        os.sched_setaffinity(0, allowed)
    assert count_threads(-1) == before


def test_joblib_s_workers_share_the_cores():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(count_threads)(None)]) == [1]


@pytest.mark.parametrize("ends", [None, [30, 70]], ids=["whole", "partitioned"])
def test_balanced_classes_weigh_the_same(ends):
    table = pd.DataFrame({"x": 0.0, "y": np.arange(100) < 20, "weight": np.arange(100.0)})
    given = table if ends is None else partition_at(table, ends)
    model = sw.DecisionTreeClassifier(class_weight="balanced", max_bins=9, prune=None)
    model.fit(given[["x"]], given.y, given.weight)
    np.testing.assert_allclose(model.predict_proba(table[:1]), 0.5)
