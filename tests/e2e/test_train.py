"""Training, evaluating and predicting, from the outside."""

import contextlib
import json
import math
import os
import pty
import re
from pathlib import Path

import pytest
from harness import (
    SMALL,
    as_csv,
    checkpoints,
    click_job,
    clicks,
    codes,
    error,
    history,
    job,
    predictions,
    result,
    run,
    scores,
    start,
    tensor_bytes,
    tensors,
    write,
)
from processes import in_mode


@pytest.mark.parametrize("model", ["lr", "fm", "dnn", "wide_deep", "deepfm", "dcn", "dcn_v2", "dlrm"])
def test_each_model_learns_with_only_data_and_a_label(model):
    write("train.csv", as_csv(clicks(3000)))
    report = result(
        "train", "--data", "train.csv", "--label", "click", "--model", model, "--set", "train.min_delta=0.002"
    )
    assert report["metrics"]["click"]["auc"] > 0.75
    assert report["warnings"] == []
    assert report["rows_trained"] == report["epochs"] * (3000 - report["rows_held_out"])
    assert json.loads(Path(report["output"], "result.json").read_text()) == report
    assert result("eval", "--run", report["output"])["metrics"] == report["metrics"]


def test_early_stopping_keeps_the_best_epoch():
    click_job(300)
    report = result(
        *job("train.optimizer.lr=0.02", "train.patience=4", "train.keep_checkpoints=1", "train.monitor=click.logloss")
    )
    losses = [line["metrics"]["click"]["logloss"] for line in history("valid")]
    assert report["stop_reason"] == "early_stopping" and len(losses) == report["best_epoch"] + 4
    assert (
        report["metrics"]["click"]["logloss"]
        == losses[report["best_epoch"] - 1]
        == pytest.approx(min(losses), abs=1e-4)
    )
    assert checkpoints() == [5 * report["best_epoch"], report["steps"]]
    assert result("eval", "--run", "run")["metrics"] == report["metrics"]
    assert result("eval", "--run", "run", "--checkpoint", "last")["metrics"]["click"]["logloss"] == losses[-1]


def test_metrics_are_those_of_the_predictions():
    click_job()
    metrics = result(*job("train.epochs=1", *SMALL))["metrics"]["click"]
    pairs = list(zip(scores("run"), (row["click"] for row in clicks(500, seed=1)), strict=True))
    wins = [(p > n) + (p == n) / 2 for p, y in pairs if y for n, z in pairs if not z]
    assert metrics["auc"] == pytest.approx(sum(wins) / len(wins), abs=1e-9)
    assert metrics["logloss"] == pytest.approx(-sum(math.log(p if y else 1 - p) for p, y in pairs) / 500, abs=1e-8)


def test_threads_do_not_change_a_bit_and_instruction_sets_only_rounding():
    click_job()
    settings = [
        "train.max_steps=5",
        "train.batch_size=300",
        "model.dropout=0.2",
        "train.optimizer=sgd",
    ]
    one = tensor_bytes(result(*job(*settings, "train.threads=1", output="one")))
    assert tensor_bytes(result(*job(*settings, "train.threads=3", output="three"))) == one
    assert tensor_bytes(result(*job(*settings, "train.seed=2", output="seed"))) != one
    for isa in ("baseline", "reference"):
        assert f", {isa};" in run(*job(*settings, output=isa), env={"RECTOOL_ISA": isa}).stderr
        assert scores(isa) == pytest.approx(scores("one"), abs=1e-5)
    assert "RECTOOL_ISA" in run(*job(), code=2, env={"RECTOOL_ISA": "mmx"}).stderr


def test_one_class_gives_an_undefined_auc_that_chooses_nothing():
    click_job(200)
    write("valid.csv", as_csv(row | {"click": 0} for row in clicks(4)))
    report = result(*job(*SMALL))
    assert report["metrics"]["click"]["auc"] is None
    assert report["undefined"] == {"click.auc": "0 positives, 4 negatives"}
    assert (report["best_epoch"], report["stop_reason"]) == (None, "no_validation")
    assert {"single_class", "monitor_undefined"} <= codes(report)
    assert "undefined (0 positives, 4 negatives)" in run("eval", "--run", "run").stdout


def test_an_empty_validation_file_gives_undefined_metrics_and_a_model():
    click_job(5)
    write("valid.csv", "")
    report = result(*job(*SMALL))
    assert report["metrics"] == {"click": {"auc": None, "logloss": None}}
    assert report["undefined"]["click.logloss"] == "no rows"
    assert len(scores("run", "train.csv")) == 5


def test_a_run_that_trained_nothing_fails():
    write(
        "job.yaml", "data: {train: rows.txt, label: y, sparse: [a], weight: w}\nmodel: {type: lr}\ntrain: {epochs: 1}"
    )
    write("rows.txt", "y:1 a:1 w:0\ny:0 a:2 w:0")
    assert "nothing to train on" in error(*job(), code=3)
    assert checkpoints() == []


@pytest.mark.parametrize("embed_dense", ["true", "false"])
def test_a_non_finite_step_stops_the_run_and_is_not_saved(embed_dense):
    write("job.yaml", "data: {train: rows.txt, label: y, sparse: [a, b], dense: [price, cost], shuffle: false}")
    good = "y:1 a:1 b:1 price:1 cost:2\ny:0 a:2 b:1 price:2 cost:1\n"
    write("rows.txt", good * 2 + "y:1 a:1 b:1 price:3e38 cost:3e38\ny:0 a:1 b:1 price:3e38 cost:3e38\n" + good)
    message = error(
        *job(
            "model.type=fm", f"model.embed_dense={embed_dense}", "train={epochs: 1, batch_size: 2, checkpoint_every: 1}"
        ),
        code=4,
    )
    assert "diverged at step 3" in message and "dense slot 'price' is 3e+38 for rows.txt:5, rows.txt:6" in message
    assert checkpoints() == [1, 2]


def test_a_rate_that_explodes_is_a_divergence():
    click_job()
    assert "diverged" in error(*job("train.optimizer={type: sgd, lr: 1e30}"), code=4)
    assert checkpoints() == []


def test_predict_needs_no_label_and_keeps_text_as_text():
    click_job(200)
    result(*job("train.epochs=1", *SMALL))
    write("new.csv", 'price,note,shop,user\n1,"a,""b""\nc",1,u1\n1,=cmd(),1,new\n1,-5,1,other\n')
    rows = predictions("--run", "run", "--data", "new.csv", "--keep", "note", "user")
    assert [(row["note"], row["user"]) for row in rows] == [('a,"b"\nc', "u1"), ("'=cmd()", "new"), ("-5", "other")]
    assert rows[0]["click_score"] != rows[1]["click_score"] == rows[2]["click_score"]  # unseen keys read as zeros

    assert (
        "one of the input files"
        in run("predict", "--run", "run", "--data", "new.csv", "--output", "new.csv", code=2).stderr
    )
    write("scores.csv", "yesterday's")
    write("bad.csv", "price,shop,user\n1,1,u1\nx,1,u1\n")
    run("predict", "--run", "run", "--data", "bad.csv", "--output", "scores.csv", code=3)
    assert Path("scores.csv").read_text() == "yesterday's" and not list(Path().glob(".*partial"))
    assert "cannot be set for a saved model" in error("eval", "--run", "run", "--set", "model.embedding_dim=2", code=2)


def test_evaluation_creates_no_rows():
    click_job(200)
    write("valid.csv", as_csv(row | {"user": f"new{i}"} for i, row in enumerate(clicks(100))))
    report = result(*job("train.epochs=2", *SMALL))
    assert len(tensors(report["checkpoint"])["table/user/keys"]) == len({row["user"] for row in clicks(200)})
    assert codes(report) == {"unseen_keys"}


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere():
    click_job()
    log = run(*job("train.epochs=1", "train.log_every=10", *SMALL)).stderr
    assert "\r" not in log and "\x1b" not in log
    assert [line["step"] for line in history("interval")] == [10, 20, 30]
    for word in ("recent:  loss", "epoch:   loss", "read", "pull", "forward", "backward", "push", "evaluate"):
        assert word in log

    ours, theirs = pty.openpty()
    process = start(*job("train.epochs=1", "train.log_every=10", *SMALL, output="tty"), stderr=theirs)
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 4096):
            screen += piece
    assert process.wait() == 0
    assert re.search(r"\repoch 1/1 \[=+ *\] +\d+% +[\d,]+ rows/s +\S+ left +loss 0\.\d+ +a", screen.decode())


def test_synth_is_seeded_and_its_signal_can_be_learnt():
    made = result("synth", "--shape", "criteo", "--rows", 8001, "--output", "a")
    run("synth", "--shape", "criteo", "--rows", 8001, "--output", "b")
    assert Path("a/valid/part-0").read_bytes() == Path("b/valid/part-0").read_bytes()
    assert result("check-data", "-c", "a/config.yaml", "--strict")["rows"] == 8001 + made["valid_rows"]
    report = result(*job("train.epochs=3", "model.type=lr", config="a/config.yaml"))
    assert 0.62 < report["metrics"]["click"]["auc"] < made["best_auc"]

    write("mine/config.yaml", "data: {}")
    assert "exists" in error("synth", "--shape", "criteo", "--output", "mine", code=2)
    write("b/products.csv", "mine")
    assert "products.csv exists" in error("synth", "--shape", "shop", "--output", "b", code=2)
    for shape in ("towers", "towers", "text", "text"):
        run("synth", "--shape", shape, "--rows", 100, "--output", "b")


def test_logistic_regression_starts_at_even_odds_whatever_the_numbers():
    click_job(100)
    assert result(*job("model.type=lr", "train.max_steps=1"))["train_loss"] == pytest.approx(math.log(2))


def test_a_column_that_has_gone_empty_or_a_file_used_twice_is_a_warning():
    click_job(200)
    assert codes(result(*job("train.epochs=1", "data.valid=train.csv"))) == {"repeated_file"}
    for column in ("user", "price"):
        write("broken.csv", as_csv(row | {column: ""} for row in clicks(100)))
        report = result("eval", "--run", "run", "--data", "broken.csv", "--set", "eval.metrics=[calibration]")
        assert [w["message"] for w in report["warnings"]] == [f"slot '{column}' has no value in any evaluated row"]


def test_columns_that_the_config_leaves_out_are_named():
    click_job(100)
    assert "not used: price, shop;" in run(*job("train.epochs=1", "data.sparse=[user]")).stderr


def test_reading_ahead_does_not_change_the_count_of_held_out_rows():
    write("train.csv", "click,user\n" + "0,1\n1,2\n" * 100_000)
    write(
        "job.yaml", "data: {train: train.csv, label: click}\nmodel: {type: lr}\ntrain: {batch_size: 8192, max_steps: 2}"
    )
    one, many = (result(*job(f"train.threads={count}"), "--overwrite")["rows_held_out"] for count in (1, 16))
    assert one == many > 0


@pytest.mark.parametrize(
    ("model", "cluster"),
    [("fm", []), ("dnn", []), ("fm", ["--worker-num", 2]), ("fm", [*in_mode("geo"), "--worker-num", 2])],
    ids=str,
)
def test_unseen_keys_score_near_a_number_labels_mean(model, cluster):
    write("train.csv", as_csv({"stars": 50 + row["click"], "user": row["user"], "shop": 1} for row in clicks(2000)))
    write("job.yaml", "data: {train: train.csv, label: {stars: {type: number}}}")
    report = result(*job(f"model.type={model}", "train.epochs=1"), *cluster)
    (row,) = predictions("--run", "run", "--data", write("new.csv", "user,shop\nnobody,2\n"))
    assert 50 < float(*row.values()) < 51 and report["train_loss"] < 1
