"""Patterns, and files that are read in chunks. The limits are lowered, so that small files will do."""

import csv
import errno
import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import splitwood as sw
from samples import orders, panel, random_walk
from splitwood.evaluation import streaming
from splitwood.io import chunks, excerpt
from splitwood.io.read_options import ReadOptions
from splitwood.io.sources import TableSource

TABLE = orders(3000).sort_values("late", ignore_index=True)
BOOSTING = "--target", "late", "--model", "boosting", "--set", "n_estimators=3"


@pytest.fixture
def as_large(monkeypatch):
    def lower():
        monkeypatch.setattr(chunks, "LARGE_BYTES", 0)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 30_000)
        monkeypatch.setattr(excerpt, "MOST_ROWS", 400)

    return lower


def without_held_out(path):
    """Return a model file's bytes, less what depends on which rows were held out."""
    sw.save(
        replace(sw.load(path), held_out_scores=None, forward_scores=None, permutation_importances=None),
        "bare",
    )
    return Path("bare").read_bytes()


def write_pieces(ending, write):
    Path("parts").mkdir()
    for number, begin in enumerate(range(0, 3250, 250)):  # the last is empty
        write(TABLE[begin : begin + 250], f"parts/part-{number}.{ending}")
    return f"parts/*.{ending}"


def plain(name="orders.csv", table=TABLE, **options):
    table.to_csv(name, index=False, **options)
    return name


def with_a_title():
    text = TABLE.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n")
    Path("orders.csv").write_bytes(f"Orders\r\n\r\n{text}\r\n\r\n".encode("cp1252"))
    return "orders.csv"


def with_stray_quotes():
    lines = (
        TABLE.to_csv(index=False).replace("São Paulo", '5" pipe').replace("Oslo, Norway", 'Oslo,\n""N""\n')
    )
    Path("orders.csv").write_text(lines, "utf-8")
    return "orders.csv"


def with_other_types(part, name):
    changes = {"1": {"city": part.city.astype("category")}, "2": {"city": np.nan}}.get(
        Path(name).stem[-1], {}
    )
    part.assign(**changes).to_parquet(name, index=False)


def with_a_late_key():
    text = TABLE.to_json(orient="records", lines=True, date_format="iso")
    Path("orders.jsonl").write_text(text[:-2] + ',"note":3}\n', "utf-8")
    return "orders.jsonl"


FORMS = {
    "csv": plain,
    "title": with_a_title,
    "quotes": with_stray_quotes,
    "all quoted": lambda: plain(quoting=csv.QUOTE_ALL, encoding="utf-8-sig"),
    "old mac": lambda: plain(lineterminator="\r"),
    "missing targets": lambda: plain(table=TABLE.assign(late=TABLE.late.where(TABLE.index % 1500 < 700))),
    "rare values": lambda: plain(
        table=TABLE.assign(one=(TABLE.index == 1234) * 1, note=TABLE.zip.where(TABLE.index == 2345))
    ),
    "rare spellings": lambda: plain(
        table=TABLE.assign(
            city=TABLE.city.mask(TABLE.index // 4 == 333, "Bern").mask(TABLE.index == 2333, "BERN")
        )
    ),
    "many categories": lambda: plain(
        table=TABLE.assign(
            shop=[f"shop {number}" for number in np.random.default_rng(0).integers(0, 900, 3000)]
        )
    ),
    "folders": lambda: (
        TABLE.to_parquet("hive", partition_cols=["city"], row_group_size=400) or "hive/*/*.parquet"
    ),
    "files that differ": lambda: write_pieces("parquet", with_other_types),
    "a late key": with_a_late_key,
    "json": lambda: (
        TABLE.to_json("orders.jsonl", orient="records", lines=True, date_format="iso") or "orders.jsonl"
    ),
    "row groups": lambda: TABLE.to_parquet("orders.parquet", row_group_size=400) or "orders.parquet",
    "csv parts": lambda: write_pieces("csv.gz", lambda part, name: part.to_csv(name, index=False)),
    "parquet parts": lambda: write_pieces("parquet", lambda part, name: part.to_parquet(name, index=False)),
}


@pytest.mark.parametrize("form", FORMS)
def test_chunks_give_what_the_whole_file_does(form, cli, as_large):
    def results(model):
        summary = json.loads(cli("fit", path, *BOOSTING, "--json", "-o", model).out)
        assert summary.pop("scores")["accuracy"] > 0.6
        del summary["forward_scores"], summary["permutation_importances"]
        scores = cli("evaluate", model, path, "--json").out
        assert json.loads(scores)["training_rows"]
        return summary, without_held_out(model), cli("predict", model, path, "--with", "zip").out, scores

    path = FORMS[form]()
    whole = results("whole")
    as_large()
    assert len(TableSource(path).cut_into_chunks(ReadOptions())) >= 3
    assert results("chunked") == whole
    assert "city" in [column["name"] for column in whole[0]["columns"]]


def test_a_pattern_is_its_files_in_order(cli):
    cli("fit", plain(), *BOOSTING, "-o", "one")
    cli("fit", pattern := FORMS["csv parts"](), *BOOSTING, "-o", "many")
    assert Path("one").read_bytes() == Path("many").read_bytes()
    assert "No file matches" in cli("fit", "parts/*.tsv", *BOOSTING, ok=False).err
    assert "is an input" in cli("predict", "one", pattern, "-o", "parts/part-3.csv.gz", ok=False).err
    plain("parts/part-7.csv.gz", TABLE[:5].drop(columns="zip"))
    assert "part-7.csv.gz has no column 'zip'" in cli("fit", pattern, *BOOSTING, ok=False).err


@pytest.mark.parametrize(
    ("line", "message"), [("2023-01-01,Oslo,02134,lots,1,no", "'lots'"), ("a,b", "has 2 cells")]
)
def test_a_late_fault_names_its_line_and_leaves_no_file(line, message, cli, as_large):
    cli("fit", plain(), *BOOSTING, "-o", "model")
    lines = Path("orders.csv").read_text("utf-8").splitlines()
    Path("orders.csv").write_text("\n".join([*lines[:2900], line, *lines[2900:]]), "utf-8")
    as_large()
    for words in ("fit", "orders.csv", *BOOSTING), ("predict", "model", "orders.csv"):
        error = cli(*words, "-o", "out", ok=False).err
        assert "orders.csv, line 2901" in error
        assert message in error
        assert not Path("out").exists()


def test_parquet_output_and_one_notice_for_all_chunks(cli, as_large):
    cli("fit", plain(), *BOOSTING, "-o", "model")
    plain(table=TABLE.assign(city=TABLE.city.where(TABLE.index % 7 > 0, "Bern")))
    as_large()
    assert (
        cli("predict", "model", "orders.csv", "--with", "zip", "-o", "out.parquet").err.count("unseen") == 1
    )
    assert pd.read_parquet("out.parquet").zip.tolist() == TABLE.zip.tolist()


def test_a_repeating_id_is_held_out_whole(cli, as_large):
    plain(table=panel(300))
    as_large()
    scores = json.loads(
        cli(
            "fit",
            "orders.csv",
            "--target",
            "churn",
            "--model",
            "forest",
            "--set",
            "max_bins=255",
            "--set",
            "n_estimators=5",
            "--json",
        ).out
    )["scores"]
    assert "grouped by customer_id" in scores["method"]
    assert scores["accuracy"] < 0.7


@pytest.mark.parametrize(("name", "spell"), [("customer_id", int), ("ref", "C{:06}".format)])
def test_repeats_that_the_excerpt_misses(name, spell, cli, as_large, monkeypatch):
    table = panel(4000).query("month < '2024-03'").drop(columns="month").sample(frac=1, random_state=0)
    table = table.assign(**{name: table.pop("customer_id").map(spell)})
    plain(table=table)
    strangers = table[:300].assign(**{name: [spell(9000 + row) for row in range(300)]})
    plain("new.csv", pd.concat([table[:100], strangers]))
    as_large()
    monkeypatch.setattr(excerpt, "MOST_ROWS", 150)
    words = "fit", "orders.csv", "--target", "churn", *BOOSTING[2:], "--json"
    found = json.loads(cli(*words, "--test", "new.csv").out)
    assert found["group"] == name
    assert f"25% of its rows share their {name}" in found["scores"]["method"]
    plain(table=table.drop_duplicates(name))
    assert json.loads(cli(*words).out)["group"] is None


def test_a_random_walk_is_scored_forward_too(cli, as_large):
    plain(table=random_walk(4000))
    as_large()
    found = json.loads(cli("fit", "orders.csv", "--target", "y", "--model", "boosting", "--json").out)
    assert found["scores"]["r2"] > 0.9
    assert found["forward_scores"]["r2"] < 0.3
    assert found["forward_scores"]["rows"] == pytest.approx(800, rel=0.3)


def test_no_rows_reach_the_client(cli, monkeypatch):
    from distributed import Actor, Future

    received, result = [], Future.result

    def spy(future, *arguments):
        if not isinstance(value := result(future, *arguments), Actor):
            received.append(cloudpickle.dumps(value))
        return value

    table = TABLE.assign(
        secret="hidden words",
        code=[f"0{row}98765" for row in range(3000)],
        customer=[f"hidden {row % 500}" for row in range(3000)],
    )
    monkeypatch.setattr(Future, "result", spy)
    cli("fit", plain(table=table), *BOOSTING, "--drop", "secret", "--workers", "2")
    assert not any(b"hidden" in message or b"98765" in message for message in received)
    # The first message describes the columns, and the one that follows the fits has the scores.
    for mark in b"Scan", b"ColumnCounts":
        assert 0 < max(len(message) for message in received if mark in message) < 5000


def test_methods_that_want_every_value(cli, as_large, monkeypatch):
    as_large()
    assert "max_bins" not in cli("fit", plain(), "--target", "late").err
    monkeypatch.setattr(streaming, "free_memory", lambda: 1000)
    outcome = cli("fit", "orders.csv", "--target", "late", "--test", "orders.csv")
    assert "--set max_bins=255" in outcome.err
    assert "3,000 rows (the test file)\nThese are the training rows." in outcome.out
    for words in ("--model", "c45"), ("--time", "day"):
        assert (
            "needs all the rows in one place"
            in cli("fit", "orders.csv", "--target", "late", *words, ok=False).err
        )


@pytest.mark.parametrize("options", [[], ["--set", "max_depth=30"]], ids=str)
def test_copies_in_different_chunks_are_held_out_together(cli, as_large, options):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 3)).round(4), columns=list("abc"))
    table["y"] = rng.choice(["no", "yes", ""], 3000, p=[0.45, 0.45, 0.1])
    as_large()
    path = plain(table=pd.concat([table, table[::-1]]))
    scores = json.loads(cli("fit", path, "--target", "y", "--json", "--set", "max_bins=255", *options).out)[
        "scores"
    ]
    assert "held-out" in scores["method"]
    assert "copies" in scores["method"]
    assert scores["accuracy"] == pytest.approx(0.5, abs=0.07)


def test_workers(cli):
    cli("fit", pattern := FORMS["parquet parts"](), *BOOSTING, "--set", "cv=2", "-o", "here")
    words = [
        sys.executable,
        "-m",
        "splitwood",
        "fit",
        pattern,
        *BOOSTING,
        "--set",
        "cv=2",
        "--workers",
        "2",
        "-o",
        "there",
    ]
    notices = subprocess.run(words, capture_output=True, text=True, check=True).stderr.splitlines()
    assert notices[::2] == ["Fitting on 2 workers.", "Saved the model, trained on all 3,000 rows, to there."]
    assert without_held_out("there") == without_held_out("here")
    assert "not both" in cli("fit", pattern, *BOOSTING, "--workers", "2", "--scheduler", "x", ok=False).err
    assert "must be in files" in cli("fit", "-", *BOOSTING, "--workers", "2", ok=False).err


def test_the_sample_for_derived_columns_stays_on_the_workers(monkeypatch):
    import dask.dataframe as dd
    from distributed import Client, Future

    from splitwood.distributed.cluster.coordinator import Coordinator

    rng, sizes, result, answer = np.random.default_rng(0), [], Future.result, Coordinator.answer
    X = pd.DataFrame(rng.lognormal(size=(6000, 2)).round(1) + 0.1, columns=["a", "b"])
    y = np.log(X.a / X.b).clip(-1, 1) > 0

    def spy(future, *arguments):
        value = result(future, *arguments)
        if isinstance(value, list):  # the sample would come as a list of columns
            sizes.extend(len(one) for one in value if isinstance(one, np.ndarray))
        return value

    def spy_on_requests(coordinator, requests):
        sizes.extend(len(cloudpickle.dumps(request.content)) for request in requests)
        return answer(coordinator, requests)

    monkeypatch.setattr(Future, "result", spy)
    monkeypatch.setattr(Coordinator, "answer", spy_on_requests)
    lazy, model = dd.from_pandas(X.assign(y=y), 2), sw.GradientBoostingClassifier(effort=0.1)
    with Client(processes=False, n_workers=2, host="127.0.0.1", security=True, dashboard_address=None):
        found = model.fit(lazy[["a", "b"]], lazy.y).predict_proba(X)
    assert model.derived_features_
    assert max(sizes, default=0) < 1000
    np.testing.assert_array_equal(found, model.fit(X, y).predict_proba(X))


def full_disk(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("obstacle", [("_is_in_memory", lambda folder: True), ("pickle.dump", full_disk)])
def test_text_is_typed_once_if_the_disk_can_keep_it(obstacle, cli, as_large, monkeypatch):
    as_large()
    read, reads = chunks.Chunk.read, Counter()
    monkeypatch.setattr(
        chunks.Chunk, "read", lambda one, *more: reads.update([one.start]) or read(one, *more)
    )
    monkeypatch.setattr("splitwood.evaluation.spool._is_in_memory", lambda folder: False)
    kept = cli("fit", plain(), *BOOSTING, "--json", "-o", "kept")
    assert set(reads.values()) == {3}  # for the excerpt, the spellings and the fits
    monkeypatch.setattr(f"splitwood.evaluation.spool.{obstacle[0]}", obstacle[1])
    assert cli("fit", plain(), *BOOSTING, "--json", "-o", "again").out == kept.out
    assert min(reads.values()) > 6
    assert Path("again").read_bytes() == Path("kept").read_bytes()
