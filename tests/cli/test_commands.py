import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import splitwood as sw
from samples import PENGUINS, PLAY, numbers, orders
from splitwood.cli.app import app

FIT = "fit", PENGUINS, "--target", "species"


def test_fit_show_predict_and_evaluate_agree(cli, penguins):
    X, y = penguins
    report = cli(*FIT, "-o", "m").out
    for part in (
        "classification of species",
        "flipper_length_mm  number, 2 missing values",
        "always guess Adelie",
        "Confusion",
    ):
        assert part in report
    assert cli("show", "m").out in report
    assert sw.load("m").tree_.n_node_samples[0] == len(y)

    predicted = cli("predict", "m", PENGUINS).table
    assert list(predicted) == [
        "prediction",
        *(f"probability_{name}" for name in ("Adelie", "Chinstrap", "Gentoo")),
    ]
    np.testing.assert_allclose(predicted.iloc[:, 1:], sw.load("m").predict_proba(X))
    scores = json.loads(cli("evaluate", "m", PENGUINS, "--json").out)
    assert scores["confusion_matrix"] == metrics.confusion_matrix(y, predicted.prediction).tolist()
    assert scores["accuracy"] == pytest.approx((predicted.prediction == y).mean())
    assert scores["baseline"] == {"guess": "Adelie", "accuracy": pytest.approx(152 / 344)}
    assert [row["f1"] for row in scores["classes"]] == pytest.approx(
        metrics.f1_score(y, predicted.prediction, average=None)
    )


def test_weighted_regression(cli):
    X, y = numbers(100)
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y, w=np.arange(100) % 3)
    table.to_parquet("t.parquet")
    summary = json.loads(
        cli(
            "fit",
            "t.parquet",
            "--target",
            "y",
            "--weight",
            "w",
            "--drop",
            "d",
            "--set",
            "max_depth=2",
            "-o",
            "m",
            "--json",
        ).out
    )
    assert (summary["task"], summary["depth"], set(summary["importances"])) == ("regression", 2, set("abc"))
    expected = sw.DecisionTreeRegressor(max_depth=2).fit(table[list("abc")], y, table.w).predict(table)
    np.testing.assert_allclose(cli("predict", "m", "t.parquet").table.prediction, expected)
    scores = json.loads(cli("evaluate", "m", "t.parquet", "--weight", "w", "--json").out)
    assert scores["mae"] == pytest.approx(np.average(np.abs(y - expected), weights=table.w))
    assert scores["r2"] == pytest.approx(metrics.r2_score(y, expected, sample_weight=table.w))
    assert "RMSE" in cli("evaluate", "m", "t.parquet").out


def test_scores_come_from_rows_not_trained_on(cli):
    pd.DataFrame(numbers(400)[0]).add_prefix("x").assign(y=np.arange(400) % 2).to_csv("t.csv", index=False)
    fitted = cli("fit", "t.csv", "--target", "y", "--set", "prune=None", "-o", "m", "--json")
    assert json.loads(fitted.out)["scores"]["accuracy"] < 0.6
    assert "Accuracy 100.0%" in cli("evaluate", "m", "t.csv").out
    assert "leaves\n" in cli("show", "m", "--leaves", 3).out
    assert "leaves\n" not in cli("show", "m", "--all").out


@pytest.mark.parametrize(
    ("values", "options", "task"),
    [
        ("0 1", [], "classification"),
        ("0.5 1.5", [], "classification"),
        ("1 2 3", [], "classification"),
        ("1 2 3.5", [], "regression"),
        ("0 1", ["--task", "regression"], "regression"),
        ("1 2 3.5", ["--task", "classification"], "classification"),
    ],
)
def test_the_task(values, options, task, cli):
    Path("t.csv").write_text("x,y\n" + "".join(f"{value},{value}\n" for value in values.split() * 10))
    assert f"Task: {task}" in cli("fit", "t.csv", "--target", "y", "-o", "m", *options).out
    assert cli("predict", "m", "t.csv").table.prediction.tolist() == [
        float(value) for value in values.split() * 10
    ]
    assert json.loads(cli("evaluate", "m", "t.csv", "--json").out).get("accuracy", 1) == 1


def test_one_row(cli):
    Path("t.csv").write_text("x,y\n1,a\n")
    assert "No scores" in cli("fit", "t.csv", "--target", "y", "--keep", "x", "-o", "m").out
    assert cli("predict", "m", "t.csv").out == "prediction,probability_a\na,1\n"


def test_models_from_the_library(cli):
    X, y = numbers(50)
    sw.save(sw.DecisionTreeRegressor(prune=None).fit(X, np.c_[y, -y]), "m")
    pd.DataFrame(X.astype(float), columns=list("abcd")).to_csv("t.csv", index=False)
    np.testing.assert_allclose(
        cli("predict", "m", "t.csv").table[["prediction_0", "prediction_1"]], np.c_[y, -y]
    )


def test_a_class_unseen_in_training_counts_as_a_mistake(cli):
    cli(*FIT, "-o", "m")
    Path("t.csv").write_text(PENGUINS.read_text().replace("Gentoo", "Emperor").replace("Adelie", "ADELIE"))
    scores = json.loads(cli("evaluate", "m", "t.csv", "--json").out)
    assert [(row["class"], row["support"]) for row in scores["classes"]] == [
        ("Adelie", 152),
        ("Chinstrap", 68),
        ("Gentoo", 0),
        ("Emperor", 124),
    ]


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        (["fit", "t.csv", "--target", "lat"], "Did you mean 'late'"),
        (["fit", "t.csv", "--target", "late", "--drop", "citty"], "Did you mean 'city'"),
        (["fit", "t.csv", "--target", "late", "--drop", "late"], "both --target and --drop"),
        (["fit", "t.csv", "--target", "late", "--set", "maxdepth=3"], "Did you mean 'max_depth'"),
        (["fit", "t.csv", "--target", "late", "--set", "max_depth=deep"], "max_depth must be"),
        (["fit", "t.csv", "--target", "late", "--set", "max_depth"], "NAME=VALUE"),
        (["fit", "t.csv", "--target", "late", "--task", "regression"], "needs numbers"),
        (["fit", "t.csv", "--target", "late", "--weight", "debt"], "'debt' is negative"),
        (["fit", "t.csv", "--target", "late", "--weight", "city"], "must hold numbers"),
        (["fit", "t.csv", "--target", "day"], "holds dates"),
        (["fit", "absent.csv", "--target", "late"], "absent.csv: No such file"),
        (["fit", "empty.csv", "--target", "late"], "is empty"),
        (["predict", "t.csv", "t.csv"], "not a Splitwood model"),
        (["predict", "m", "m"], "is a Splitwood model, not a table"),
        (["predict", "m", PENGUINS], "which the model needs"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(words, fault, cli):
    orders().assign(debt=-1).to_csv("t.csv", index=False)
    Path("empty.csv").touch()
    sw.save(sw.DecisionTreeClassifier(max_depth=2).fit(orders().drop(columns="late"), orders().late), "m")
    outcome = cli(*words, "-o", "out", ok=False)
    assert outcome.err.count("Error: ") == 1
    assert fault in outcome.err.splitlines()[-1]
    assert (outcome.out, {path.name for path in Path().iterdir()}) == ("", {"empty.csv", "m", "t.csv"})


def test_output_never_overwrites_an_input(cli):
    Path("t.csv").write_bytes(PENGUINS.read_bytes())
    Path("soft").symlink_to("t.csv")
    os.link("t.csv", "hard")
    cli(*FIT, "--set", "max_depth=1", "-o", "m")
    for output in "t.csv", "./t.csv", "soft", "hard":
        assert (
            "won't be overwritten" in cli("fit", "t.csv", "--target", "species", "-o", output, ok=False).err
        )
    for output in "t.csv", "m":
        assert "won't be overwritten" in cli("predict", "m", "t.csv", "-o", output, ok=False).err
    assert "no folder" in cli("predict", "m", "t.csv", "-o", "absent/out.csv", ok=False).err
    assert Path("t.csv").read_bytes() == PENGUINS.read_bytes()


def run_traced(*words, **options):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "splitwood", *words],
        capture_output=True,
        check=True,
        **options,
    )
    return done.stdout.decode(), {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}


def test_help_and_predict_import_no_more_than_they_need(cli):
    text, imported = run_traced("fit", "--help")
    assert "--target" in text
    assert "click" in imported
    assert not imported & {"numpy", "sklearn", "pyarrow"}
    cli(*FIT, "--set", "max_depth=1", "-o", "m")
    text, imported = run_traced("predict", "m", "-", input=PENGUINS.read_bytes())
    assert len(text.splitlines()) == 345
    assert not imported & {"sklearn", "scipy", "pandas.core", "narwhals"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_progress_and_ctrl_c_ends_cleanly(tmp_path):
    import pty
    import signal

    X, y = numbers(40_000, 10)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(tmp_path / "t.parquet")
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "splitwood",
        "fit",
        "t.parquet",
        "--target",
        "y",
        "--set",
        "criterion=absolute_error",
        "-o",
        "m",
    ]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(theirs)
        shown = b""
        while b"%" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    os.close(ours)
    assert b"Growing" in shown
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]


def test_no_option_takes_a_second_value(cli):
    for name, command in app.commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not (option.multiple or option.is_flag):
                refusal = cli(name, option.opts[0], "1", option.opts[-1], "2", ok=False).err
                assert f"{'/'.join(option.opts)} takes one value" in refusal
    words = "fit", PLAY, "--target=play", "--json", "--json", "--drop", "outlook", "--drop", "humidity"
    cli(*words)
    assert "--target takes one value" in cli(*words, "--target", "play", ok=False).err
