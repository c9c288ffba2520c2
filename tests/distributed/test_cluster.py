"""A real cluster of two worker processes, on loopback."""

import asyncio
import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client

import splitwood as sw
from samples import ROOT
from splitwood import progress
from splitwood.distributed import memory_budget as budget
from splitwood.distributed.bin_mapper import BinMapper
from splitwood.distributed.cluster import assignments
from splitwood.distributed.cluster.messages import PackedArray, Reply
from splitwood.distributed.cluster.worker import Worker
from splitwood.distributed.partitions import Partition, Partitions
from splitwood.distributed.schema_scan import scan_schema
from spread import (
    CASES,
    FEATURES,
    Booster,
    NumberBooster,
    Tree,
    assert_same_fit,
    file_of,
    leftovers,
    partition_at,
    shop,
)

TABLE = shop()
ENDS = [0, 700, 700, 701, 4000]


@pytest.fixture(autouse=True)
def _shared_as_if_large(monkeypatch):
    """Share a booster's rows among the workers, which would otherwise each get so small a table whole."""
    monkeypatch.setattr("splitwood.learn.ensemble.boosting.LARGE", 0)


@pytest.fixture(scope="module")
def client():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
            yield client


@pytest.fixture
def own_client(client):
    """A cluster that a test may damage, since Dask doesn't always replace a worker that was killed."""
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as own:
        yield own


pytestmark = pytest.mark.usefixtures("client")


def assert_released(client):
    for _ in range(100):
        if not (held := [one for found in client.run(leftovers).values() for one in found]):
            return
        time.sleep(0.1)
    raise AssertionError(held)


@pytest.mark.parametrize(("estimator", "target", "columns"), CASES, ids=str)
def test_the_model_is_one_machine_s(estimator, target, columns):
    assert assert_same_fit(estimator, TABLE, target, ENDS, **columns)[1].traffic_.round_trips > 0


def test_a_shard_whose_rows_weigh_nothing_and_a_table_too_small_to_share():
    table = TABLE.assign(weight=TABLE.index >= 2048)
    for estimator in (
        NumberBooster(n_estimators=2, cv=2, loss="huber"),
        sw.DecisionTreeRegressor(max_bins=9, cv=2),
    ):
        assert_same_fit(estimator, table, "number", [3000], sample_weight="weight")
    assert_same_fit(Booster(n_estimators=2, cv=2), TABLE[::20], "two", [100])


@pytest.mark.parametrize(
    "estimator",
    [
        Tree(max_bins=20, cv=2),
        Booster(n_estimators=2, cv=2),
        sw.RandomForestClassifier(3, class_weight="balanced"),
    ],
    ids=str,
)
def test_copies_on_different_workers(estimator):
    assert_same_fit(
        estimator, TABLE.iloc[np.r_[0:5000:2, 0:5000:4]].reset_index(drop=True), "two", [700, 2500]
    )


def test_copies_that_name_their_export():
    table = TABLE.iloc[np.r_[0:5000:2, 0:5000:4]].reset_index(drop=True).assign(flag=np.arange(3750) < 2500)
    assert assert_same_fit(Tree(max_bins=20, cv=2), table, "two", [700, 2500])[1].model_.rows_per_copy > 1.5


def test_a_heavy_tail_and_a_marked_rare_class():
    table = TABLE.assign(
        claim=np.exp(TABLE.flag + 2.5 * np.random.default_rng(0).normal(size=5000)),
        kind=np.where(TABLE["items"] >= 7, "bulk", np.arange(5000) % 3 * (TABLE.single > 0)),
    )
    assert_same_fit(sw.DecisionTreeRegressor(max_bins=40, cv=2), table, "claim", ENDS)
    assert "bulk" in assert_same_fit(Tree(max_bins=40, cv=2), table, "kind", ENDS)[0].predict(table[FEATURES])


def test_out_of_bag_results():
    whole, partitioned = assert_same_fit(
        sw.RandomForestClassifier(30, max_depth=4, oob_score=True, oob_importance=True), TABLE, "two", ENDS
    )
    assert partitioned.oob_score_ == whole.oob_score_


def test_every_worker_draws_the_same_without_a_seed():
    frame = partition_at(TABLE, ENDS)
    model = Booster(n_estimators=3, cv=2, random_state=None).fit(frame[FEATURES], frame.two)
    assert model.random_state is None
    assert model.train_loss_[-1] < model.train_loss_[0]


@pytest.mark.parametrize(
    ("forest", "columns"),
    [
        (sw.RandomForestRegressor(3), {"sample_weight": "weight"}),
        (sw.ExtraTreesRegressor(3, max_bins=255), {}),
        (sw.BaggingRegressor(None, 3, max_features=0.8), {}),
    ],
    ids=str,
)
def test_a_forest_on_a_table_too_large_for_one_worker(forest, columns, client, monkeypatch):
    limit = min(worker["memory_limit"] for worker in client.scheduler_info()["workers"].values())
    monkeypatch.setattr(assignments, "_USABLE_MEMORY", 1e6 / limit)
    monkeypatch.setattr(budget, "_whole_table", lambda *_: 2e6)
    frame = partition_at(TABLE, ENDS)
    with pytest.raises(ValueError, match="Set max_samples to at most") as refusal:
        forest.fit(frame[FEATURES], frame.number, *(frame[name] for name in columns.values()))
    most = int(str(refusal.value).split()[-2].replace(",", ""))
    assert_same_fit(forest.set_params(max_samples=most), TABLE, "number", ENDS, **columns)
    monkeypatch.setattr(assignments, "_USABLE_MEMORY", 1e4 / limit)
    with pytest.raises(ValueError, match="Add workers or memory"):
        NumberBooster().fit(frame[FEATURES], frame.number)


@pytest.mark.parametrize(
    "estimator",
    [
        Booster(n_estimators=45, max_leaf_nodes=3, cv=2),
        sw.RandomForestClassifier(30, max_depth=4),
        Tree(max_bins=9, cv=3),
    ],
    ids=str,
)
def test_a_worker_dies(estimator, own_client):
    frame, victims = partition_at(TABLE, ENDS), list(own_client.run(os.getpid).values())[:1]

    def kill_halfway(done):
        if done > 0.45 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    expected = file_of(estimator.fit(TABLE[FEATURES], TABLE.two))
    with progress.reported_to(kill_halfway):
        estimator.fit(frame[FEATURES], frame.two)
    assert estimator.traffic_.restarts == 1
    assert file_of(estimator) == expected


def test_memory_is_released_however_a_fit_ends(client):
    def interrupt(done):
        if done > 0.16:
            raise KeyboardInterrupt

    frame = partition_at(TABLE, ENDS)
    Tree(max_bins=9, max_depth=2).fit(frame[FEATURES], frame.two)
    assert_released(client)
    with pytest.raises(ValueError, match="never negative"):  # which only one shard can tell
        NumberBooster(loss="poisson").fit(frame[FEATURES], frame["count"] - 1)
    assert_released(client)
    with pytest.raises(KeyboardInterrupt), progress.reported_to(interrupt):
        (model := Booster(n_estimators=60, early_stopping=False)).fit(frame[FEATURES], frame.two)
    assert not hasattr(model, "model_")
    assert_released(client)


def test_a_repeated_call_applies_nothing_twice():
    partition, sums = Partition(np.ones((2, 1)), [0, 1]), []
    scan, (span,) = scan_schema(Partitions([lambda: partition]), None, None, True, None)

    def job(shard, threads):
        sums.extend(shard.comm.sum(1) for _ in range(2))

    async def lead():
        worker = Worker(
            job,
            BinMapper(scan),
            assignments.Assignment(0, 2, range(2), False, 1),
            BinMapper(scan).encode(partition, span),
        )
        reply = Reply(PackedArray.of(np.array([5])))
        kinds = [(await worker.exchange(step, reply)).kind for step in (0, 0, 1, 1, 2, 2)]
        with pytest.raises(RuntimeError, match="missed part"):
            await worker.exchange(4, reply)
        return kinds

    assert asyncio.run(lead()) == ["allreduce"] * 4 + ["done"] * 2
    assert sums == [5, 5]


def test_the_command_joins_it(client, cli):
    TABLE[[*FEATURES, "two"]].to_csv("shop.csv", index=False)
    words = (
        "fit",
        "shop.csv",
        "--target",
        "two",
        "--model",
        "boosting",
        "--set",
        "n_estimators=2",
        "--set",
        "cv=2",
    )
    cli(*words, "-o", "here")
    assert "Fitting on 2 workers" in cli(*words, "--scheduler", client.scheduler.address, "-o", "there").err
    for name in "here", "there":  # which were scored on different rows
        sw.save(
            replace(sw.load(name), held_out_scores=None, forward_scores=None, permutation_importances=None),
            name,
        )
    assert Path("there").read_bytes() == Path("here").read_bytes()


def test_rows_match_after_dask_reads_parquet_and_shuffles(tmp_path):
    for number in range(5):
        TABLE[number::5].to_parquet(tmp_path / f"{number}.parquet")
    read = dd.read_parquet(tmp_path)
    for frame in read, read.shuffle("items"):
        model = Tree(max_bins=255, max_depth=1).fit(frame[["many", "price"]], frame["many"] > 3)
        assert model.tree_.impurity[1:].tolist() == [0, 0]
        scored = frame.assign(predicted=model.predict(frame[["many"]])).compute()
        assert (scored.predicted == (scored["many"] > 3)).all()


@pytest.mark.parametrize("target", ["two", "many", "number"])
def test_best_first_growth_splits_several_leaves_per_round_trip(target):
    table = TABLE.sample(frac=1, random_state=0, ignore_index=True)
    kind = sw.DecisionTreeRegressor if target == "number" else Tree
    trips = {}
    for leaves in 2, 3, 25, 200:
        whole, spread = assert_same_fit(kind(max_bins=64, max_leaf_nodes=leaves), table, target, [2500])
        assert whole.get_n_leaves() == leaves
        trips[leaves] = spread.traffic_.round_trips
    # One leaf at a time, each further leaf would cost what the third did.
    assert trips[200] - trips[2] < 40 * (trips[3] - trips[2])
