import multiprocessing
import signal
import threading

import numpy as np
import pytest

import splitwood as sw
from samples import numbers
from splitwood import _core
from splitwood.caching import cached_property


def predictions(n_jobs, **options):
    X, y = numbers(12_000, 8)
    X[:, 3] = (X[:, 3] * 9).round()
    X[::9, 2] = np.nan
    model = sw.DecisionTreeRegressor(n_jobs=n_jobs, categorical_features=[3], **options)
    return model.fit(X, y, np.abs(X[:, 7])).predict(X)


@pytest.mark.parametrize("options", [{"cv": 2}, {"prune": None, "splitter": "random", "max_features": 3}])
def test_the_thread_count_changes_nothing(options):
    for n_jobs in 2, 7:
        np.testing.assert_array_equal(predictions(n_jobs, **options), predictions(1, **options))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_fitting_after_a_fork():
    expected = predictions(2, max_depth=4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(predictions, [2], {"max_depth": 4}).get(120), expected)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timers")
@pytest.mark.parametrize("threads", [1, 3])
def test_a_signal_stops_a_kernel_midway(threads):
    rows, columns = 50_000, 300
    values = np.random.default_rng(0).normal(size=(2, rows))
    table = _core.SortedTable([values[0]] * columns, [_core.Kind.number] * columns, 2)
    targets = np.repeat(values[1][:, None], 8, axis=1)
    rules, everyone = _core.SearchParams(), np.arange(rows, dtype=np.int32)
    frontier = _core.Frontier(table, everyone, targets, None, 0, "absolute_error", rules, threads)
    frontier.summarise()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            frontier.scan(np.zeros(1, dtype=np.intp))
    finally:
        signal.signal(signal.SIGALRM, previous)
    # Had the scan run to its end before the signal was seen, this would be allowed.
    with pytest.raises(ValueError, match="describe follows scan"):
        frontier.describe(np.array([-2]), np.zeros(1))


def test_one_object_s_cached_property_never_waits_for_another_s():
    """With a shared lock, a process that was forked meanwhile would wait for ever."""

    class Slow:
        def __init__(self, wait):
            self.wait = wait

        @cached_property
        def value(self):
            started.set()
            return self.wait()

    started, finished = threading.Event(), threading.Event()
    first = Slow(lambda: finished.wait(20))
    (thread := threading.Thread(target=lambda: first.value)).start()
    started.wait()
    assert Slow(lambda: 5).value == 5
    finished.set()
    thread.join()
    assert first.value is True
