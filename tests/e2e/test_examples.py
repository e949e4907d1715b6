"""Each example runs as it is written, and does what it says."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import PYTHON, RECTOOL, ROOT, SMALL, TSAN, as_csv, clicks, job, result, run, write


def example(name):
    path = f"{Path(RECTOOL).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run([ROOT / "examples" / name], capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr
    (made,) = os.listdir()
    os.chdir(made)
    return done


def saved(name):
    return json.loads(Path("runs", name, "result.json").read_text())


def test_clicks():
    done = example("clicks.sh")
    assert saved("clicks")["metrics"]["click"]["auc"] > 0.75 and "warning:" not in done.stderr
    assert len(Path("scores.csv").read_text().splitlines()) == 1001


def test_shop():
    done = example("shop.sh")
    assert len(Path("top.csv").read_text().splitlines()) == 1 + 500 * 10 and "warning:" not in done.stderr
    assert done.stdout.count("garden") >= 8


def test_bad_id():
    done = example("bad_id.sh")
    assert "slots/train/part-3:1207: slot '7': id 1000269 is outside [0, 1000000)" in done.stderr
    assert done.stdout.count("exit code 3") == 2
    assert (saved("skipped")["rows_trained"], saved("fitted")["rows_trained"]) == (4999, 5000)


def test_multi_task():
    example("multi_task.sh")
    assert min(each["auc"] for each in saved("graph")["metrics"].values()) > 0.7
    rows = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))
    assert all(float(row["buy_score"]) <= float(row["click_score"]) for row in rows)


def test_daily():
    example("daily.sh")
    assert saved("day-3")["parent"] == saved("day-2")["checkpoint"]
    assert saved("day-3")["train_loss"] < saved("day-1")["train_loss"] and Path("model.onnx").exists()


@pytest.mark.skipif(TSAN, reason="races for many rows on purpose")
def test_word2vec():
    example("word2vec.sh")
    assert result("eval", "--run", "runs/words", "--questions", "words/questions.txt")["analogies"]["accuracy"] > 0.3


def test_serve():
    before, after = (json.loads(line) for line in example("serve.sh").stdout.splitlines() if line.startswith("{"))
    assert (before["checkpoint"], after["checkpoint"]) == (saved("day-1")["checkpoint"], saved("day-2")["checkpoint"])
    assert 0 < after["scores"]["click_score"][0] != before["scores"]["click_score"][0]
    assert after["errors"][0]["slot"] == "price"


def test_cluster():
    example("cluster/local.sh")
    assert saved("cluster")["rows_trained"] == 20000 and saved("cluster")["cluster"]["workers"] == 2


@pytest.mark.parametrize(
    ("slot", "value"),
    [("user", "u7"), ("friend", "u7"), ("shop", "3"), ("big", str(2**64 - 1)), ("big", str(2**64)), ("big", "007")],
)
def test_python_finds_the_vector_that_export_writes(slot, value):
    values = [2**64 - 1, 2**64, "007", 7]
    write("train.csv", as_csv(row | {"friend": "u1", "big": values[i % 4]} for i, row in enumerate(clicks(300))))
    write("job.yaml", "data: {train: train.csv, label: click, sparse: {user: {}, friend: {table: user}, big: {}}}")
    checkpoint = result(*job(*SMALL, "train.epochs=1", "data.sparse.shop.hash=1000"))["checkpoint"]
    run("export", "--run", "run", "--table", slot, "--data", "train.csv", "--format", "tsv", "--output", "rows.tsv")
    exported = {name: row for name, *row in csv.reader(Path("rows.tsv").read_text().splitlines(), delimiter="\t")}

    command = [PYTHON, ROOT / "examples/python/embedding.py", checkpoint, slot]
    found = json.loads(subprocess.run([*command, value], check=True, capture_output=True).stdout)
    assert found["embeddings"] == pytest.approx(list(map(float, exported[value])))
    assert json.loads(subprocess.run([*command[:2], "run", slot, value], capture_output=True).stdout) == found
    if slot == "shop":
        assert json.loads(subprocess.run([*command, "3.0"], capture_output=True).stdout) == found
    assert "has no row" in subprocess.run([*command, "nobody"], capture_output=True, text=True).stderr
