"""compare: whether B is better than A."""

import random
from pathlib import Path

import pytest
from harness import as_csv, click_job, error, job, result, run, write
from shop import shop_job

DATA = "data: {train: train.csv, valid: valid.csv, label: click}\n"


def config(name, train="epochs: 3", data=DATA):
    return write(name, data + f"model: {{type: lr}}\ntrain: {{batch_size: 64, {train}}}\n")


def test_the_figures_are_those_of_separate_runs():
    click_job()
    report = result("compare", config("a.yaml", "max_steps: 1"), config("b.yaml"), "--seeds", 4, "--report", "r.html")
    for side in "ab":
        runs = [result(*job(f"train.seed={seed}", config=f"{side}.yaml"), "--overwrite") for seed in range(1, 5)]
        assert report[side]["click"]["auc"] == pytest.approx(sum(each["metrics"]["click"]["auc"] for each in runs) / 4)
    auc = report["difference"]["click"]["auc"]
    assert auc["value"] == pytest.approx(report["b"]["click"]["auc"] - report["a"]["click"]["auc"])
    assert 0 < auc["interval"][0] < auc["value"] < auc["interval"][1]
    assert (report["verdict"], report["covers_seeds"], report["rows"]) == ("better", True, 500)
    assert "B is better than A" in Path("r.html").read_text()


def test_other_seeds_are_not_called_better():
    click_job()
    text = run("compare", config("a.yaml"), config("b.yaml", "epochs: 3, seed: 11"), "--fail-if-worse").stdout
    assert text.splitlines()[-1].startswith("Cannot tell")


def test_two_runs_gate_a_pipeline():
    click_job()
    run(*job("train.epochs=3", output="good"))
    run(*job("train.max_steps=1", output="bad"))
    gate = ["--data", "valid.csv", "--fail-if-worse"]
    assert "Seeds are not covered" in run("compare", "bad", "good", *gate).stdout
    report = result("compare", "good", "bad", *gate, code=7)
    assert (report["verdict"], report["covers_seeds"]) == ("worse", False)
    assert report["a"]["click"] == pytest.approx(result("eval", "--run", "good")["metrics"]["click"])
    assert "score alike" in result("compare", "good", "good")["summary"]


def test_copies_within_a_group_do_not_narrow_the_interval():
    draw = random.Random(1)
    rows = [{"click": int(draw.random() < 0.2 + 0.3 * (i % 3)), "visit": i, "x": f"x{i % 3}"} for i in range(200)]
    write("train.csv", as_csv(rows * 25))
    widths = {}
    for rule in ("random", "{group: visit}"):
        data = f"data: {{train: train.csv, label: click, sparse: [x], holdout: 0.5, holdout_by: {rule}}}\n"
        pair = config("a.yaml", "max_steps: 1", data), config("b.yaml", data=data)
        low, high = result("compare", *pair, "--seeds", 1)["difference"]["click"]["logloss"]["interval"]
        widths[rule] = high - low
    write("other.csv", as_csv({"click": row["click"], "x": row["x"]} for row in rows))
    assert "the choice of rows" in run("compare", *pair, "--seeds", 1, "--data", "other.csv").stdout
    assert widths["{group: visit}"] > 2.5 * widths["random"]


def test_lists_are_compared_by_user():
    shop_job()
    run(*job("train.max_steps=1", "eval.seen=drop", output="a"))
    run(*job("eval.seen=keep", output="b"))
    assert "eval.seen" in error("compare", "a", "b", "--data", "later.csv", code=2)
    done = run("compare", "a", "b", "--data", "later.csv", "--set", "eval.seen=keep")
    assert "the choice of users" in done.stdout and "B is better" in done.stdout
    assert result("compare", "job.yaml", "job.yaml", "--seeds", 2, "--set", "train.epochs=1", "--data", "later.csv")[
        "difference"
    ]["product"]["ndcg@10"] == {"value": 0, "interval": [0, 0]}


def test_what_cannot_be_compared_is_refused():
    click_job()
    first = config("a.yaml")
    held = config("b.yaml", data="data: {train: train.csv, label: click, holdout: 0.25}\n")
    assert "different rows" in error("compare", first, held, code=2)
    assert result("compare", first, held, "--data", "valid.csv", "--seeds", 1)["rows"] == 500
    assert "B has no validation" in error(
        "compare", first, config("c.yaml", data=DATA.replace("valid: valid.csv, ", "")), code=2
    )
    assert "two configs or two runs" in error("compare", first, ".", code=2)
    assert "no config or run 'd.yaml'" in error("compare", first, "d.yaml", code=2)
    assert "--seeds" in error("compare", first, first, "--seeds", 0, code=2)
