"""Graphs from a config, several tasks, weights, evaluators and the health watch."""

import math
from pathlib import Path

import pytest
from harness import (
    SANITIZED,
    SMALL,
    as_csv,
    click_job,
    clicks,
    codes,
    history,
    job,
    predictions,
    result,
    run,
    scores,
    tensor_bytes,
    write,
)


@pytest.mark.skipif(SANITIZED, reason="the other tests take the same paths on less data")
def test_the_towers_network_learns():
    run("synth", "--shape", "towers", "--rows", 50_000, "--output", "towers")
    report = result(*job(config="towers/config.yaml"))
    assert report["metrics"]["click"]["auc"] > 0.7
    assert 0.5 < report["metrics"]["click"]["precision_1"] < 1
    assert report["undefined"] == {} and report["warnings"] == []


def multi_task_rows(count, seed):
    for row in clicks(count, seed):
        yield row | {"buy": row["click"] * (row["shop"] % 2), "size": "SML"[row["shop"] % 3], "spend": row["shop"] / 4}


def multi_task_job(labels):
    write("train.csv", as_csv(multi_task_rows(2000, 0)))
    write("valid.csv", as_csv(multi_task_rows(500, 1)))
    write(
        "job.yaml",
        f"data: {{train: train.csv, valid: valid.csv, label: {labels}, sparse: [user, shop], dense: {{price: {{transform: log1p}}}}}}\n"
        "model: {embedding_dim: 8, hidden: [16]}\ntrain: {epochs: 5, batch_size: 64, optimizer: {lr: 0.01}}",
    )


@pytest.mark.parametrize("model", ["shared_bottom", "mmoe", "ple"])
def test_tasks_of_three_kinds_train_together(model):
    multi_task_job("{click: {}, size: {classes: [S, M, L]}, spend: {type: number}}")
    metrics = result(*job(f"model.type={model}"))["metrics"]
    assert metrics["click"]["auc"] > 0.75 and metrics["size"]["accuracy"] > 0.95 and metrics["spend"]["rmse"] < 0.2
    row = predictions("--run", "run", "--data", "valid.csv")[0]
    assert list(row) == ["click_score", "size_score_S", "size_score_M", "size_score_L", "spend_score"]
    assert sum(float(row[f"size_score_{size}"]) for size in "SML") == pytest.approx(1)


def test_esmm_never_rates_a_conversion_above_its_click():
    multi_task_job("[click, buy]")
    assert result(*job("model.type=esmm"))["metrics"]["buy"]["auc"] > 0.85
    assert all(
        float(row["buy_score"]) <= float(row["click_score"])
        for row in predictions("--run", "run", "--data", "valid.csv")
    )


@pytest.mark.parametrize(("model", "labels"), [("deepfm", "click"), ("dlrm", "click"), ("ple", "[click, buy]")])
def test_a_preset_is_exactly_the_graph_that_it_prints(model, labels):
    multi_task_job(labels)
    preset = [f"model.type={model}", "model.dropout=0.1", "train.max_steps=3"]
    graph = run(*job(*preset), "--print-graph").stdout
    assert not Path("run").exists()
    others = [line for line in Path("job.yaml").read_text().splitlines() if not line.startswith("model")]
    write("graph.yaml", graph + "\n".join(others))
    assert tensor_bytes(result(*job("train.max_steps=3", config="graph.yaml", output="graph"))) == tensor_bytes(
        result(*job(*preset))
    )


def test_a_row_of_weight_two_is_that_row_twice():
    click_job()
    rows = list(clicks(40))
    settings = [*SMALL, "train.epochs=3", "train.optimizer=sgd", "data.valid=", "data.infer=true"]
    settings += ["data.dense.price={transform: quantile, edges: [0, 5, 20]}"]
    write("train.csv", as_csv(rows + rows[:10]))
    twice = result(*job(*settings, output="twice"))
    write("train.csv", as_csv(row | {"w": 1 + (i < 10)} for i, row in enumerate(rows)))
    assert result(*job(*settings, "data.weight=w"))["train_loss"] == pytest.approx(twice["train_loss"])
    assert scores("run") == pytest.approx(scores("twice"), abs=1e-6)


def test_other_evaluators_can_be_asked_of_a_saved_model():
    click_job()
    result(*job("train.epochs=2", *SMALL))
    asked = ["eval.metrics=[gauc, calibration, accuracy, precision_recall]", "eval.group_by=user", "eval.threshold=0.4"]
    metrics = result("eval", "--run", "run", "--set", *asked)["metrics"]["click"]
    pairs = list(zip(scores("run"), (row["click"] for row in clicks(500, seed=1)), strict=True))
    assert metrics["calibration"] == pytest.approx(sum(p for p, _ in pairs) / sum(y for _, y in pairs))
    assert metrics["precision"] == pytest.approx(sum(y for p, y in pairs if p > 0.4) / sum(p > 0.4 for p, _ in pairs))
    assert metrics["accuracy"] == pytest.approx(metrics["micro_f1"]) and 0.6 < metrics["gauc"] < 0.9


def test_the_plateau_schedule_cuts_the_rate_when_validation_stalls():
    click_job(300)
    result(*job("train.epochs=5", "train.min_delta=1", "train.schedule={type: plateau, factor: 1e-9}", *SMALL))
    losses = [line["metrics"]["click"]["logloss"] for line in history("valid")]
    assert not math.isclose(losses[0], losses[1], abs_tol=1e-4) and math.isclose(losses[1], losses[4], abs_tol=1e-6)


def test_a_linear_schedule_finds_the_length_of_the_run():
    click_job(300)
    found = result(*job("train.epochs=2", "train.schedule=linear", *SMALL))
    given = result(*job("train.epochs=2", "train.schedule={type: linear, steps: 10}", *SMALL, output="given"))
    assert tensor_bytes(found) == tensor_bytes(given)


def test_the_health_watch_names_a_run_that_does_not_learn():
    click_job()
    assert codes(result(*job("train.epochs=2", "train.optimizer.lr=1e-12", *SMALL))) == {"flat_loss", "baseline_wins"}
    write("train.csv", as_csv({"click": row["click"], "same": "x"} for row in clicks(2000)))
    report = result(*job("train.epochs=1", "data.valid=train.csv", output="constant"))
    assert {"constant_predictions", "flat_loss"} <= codes(report)
