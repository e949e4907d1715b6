"""A run can be stopped anywhere and goes on as if it had not been; damage is refused by name."""

import json
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    ROOT,
    SMALL,
    as_csv,
    checkpoints,
    click_job,
    clicks,
    error,
    history,
    job,
    result,
    run,
    scores,
    start,
    tensor_bytes,
    wait_until,
    write,
)

BUSY = [
    *SMALL,
    "model.dropout=0.2",
    "model.batch_norm=true",
    "train.schedule={type: exponential, steps: 2, warmup_steps: 2}",
]


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adagrad", "adam", "ftrl"])
@pytest.mark.parametrize("rows", [24, 32, 200], ids=["stop at an epoch's end", "an epoch ends later", "one epoch"])
def test_six_steps_are_three_and_three(optimizer, rows):
    click_job(rows)
    settings = [*BUSY, f"train.optimizer={optimizer}", "train.batch_size=8"]
    straight = result(*job(*settings, "train.max_steps=6", output="straight"))
    result(*job(*settings, "train.max_steps=3"))
    done = run(*job(*settings, "train.max_steps=6", "train.threads=1"), "--resume", "--json")
    assert "resuming from run/checkpoints/step-000000003: step 3," in done.stderr
    resumed = json.loads(done.stdout)
    assert tensor_bytes(resumed) == tensor_bytes(straight)
    for key in ("rows_trained", "steps", "train_loss", "metrics", "best_epoch"):
        assert resumed[key] == straight[key]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_bytes(how):
    click_job()
    settings = [*BUSY, "train.epochs=1000000", "train.checkpoint_every=7"]
    process = start(*job(*settings), "--json")
    wait_until(lambda: any(step > 40 for step in checkpoints()))
    assert "in use by another rectool" in error(*job(*settings), "--overwrite", code=2)
    process.send_signal(how)
    output, _ = process.communicate()
    if how != signal.SIGKILL:
        report = json.loads(output)
        assert (process.returncode, report["stop_reason"], report["steps"]) == (
            128 + how,
            "interrupted",
            checkpoints()[-1],
        )

    epochs = checkpoints()[-1] // 32 + 2
    resumed = result("train", "--output", "run", "--resume", "--set", f"train.epochs={epochs}")
    straight = result(*job(*settings, f"train.epochs={epochs}", output="straight"))
    assert tensor_bytes(resumed) == tensor_bytes(straight)
    assert history("valid") == history("valid", "straight")
    assert not list(Path("run/checkpoints").glob(".*"))


def test_resuming_nothing_is_an_error_unless_asked_for():
    click_job(100)
    assert "run does not exist" in error(*job(), "--resume", code=2)
    Path("run").mkdir()
    assert "holds no checkpoint" in error(*job(), "--resume", code=2)
    first = result(*job("train.epochs=1"), "--resume-or-start")
    assert "has finished" in error(*job("train.epochs=1"), "--resume", code=2)
    again = result(*job("train.epochs=1"), "--resume-or-start")
    assert (again["steps"], again["metrics"]) == (first["steps"], first["metrics"])


def test_a_resume_keeps_its_holdout_when_the_length_changes():
    write("job.yaml", "data: {train: train.csv, label: click}")
    write("train.csv", as_csv(clicks(500)))
    first = result(*job("train.max_steps=2"))
    assert result(*job("train.epochs=2"), "--resume")["rows_held_out"] == first["rows_held_out"] > 0


def test_a_resume_refuses_other_changes_by_name():
    click_job(200)
    result(*job("train.epochs=1"))
    assert "train.optimizer.lr was 0.001 and is now 0.5" in error(*job("train.optimizer.lr=0.5"), "--resume", code=2)
    assert "model.type was deepfm and is now lr" in error(*job("model.type=lr"), "--resume", code=2)
    assert "other.csv is new" in error(
        *job(), "--data", "train.csv", write("other.csv", as_csv(clicks(9))), "--resume", code=2
    )
    write("train.csv", Path("train.csv").read_text().replace("u1,", "u2,"))
    assert "in data.train, train.csv has changed" in error(*job(), "--resume", code=2)
    assert checkpoints() == [4]


def test_nothing_is_overwritten_unasked():
    click_job(100)
    result(*job("train.epochs=2"))
    write("run/notes.txt", "mine")
    assert "already holds a run" in error(*job(), code=2)
    error(*job("data.label=absent"), "--overwrite", code=3)
    assert checkpoints() == [2, 4]
    error(*job(), "--data", write("bad.csv", as_csv(clicks(9)) + "7,u1,1,1"), "--overwrite", code=3)
    assert result("eval", "--run", "run/checkpoints/overwritten")["checkpoint"].endswith("step-000000004")
    result(*job("train.epochs=1"), "--overwrite")
    assert [path.name for path in Path("run/checkpoints").iterdir()] == ["step-000000002"] and Path(
        "run/notes.txt"
    ).exists()

    write("mine/config.yaml", "precious")
    assert "was not written by a run" in error(*job(output="mine"), code=2)


def test_an_output_that_cannot_be_written_fails_before_training():
    click_job(100)
    done = run(*job(output="train.csv/run"), code=1)
    assert "cannot create train.csv/run" in done.stderr and "epoch" not in done.stderr


@pytest.mark.parametrize(("length", "rows"), [("train.epochs=1", 200), ("train.max_steps=2", 128)])
def test_a_bad_validation_row_does_not_cost_the_training(length, rows):
    click_job(200)
    good = Path("valid.csv").read_text()
    write("valid.csv", good + "7,u1,1,1\n")
    assert error(*job(length), code=3).startswith("valid.csv:502:")
    write("valid.csv", good)
    report = result(*job(length), "--resume")
    assert report["rows_trained"] == rows and report["metrics"]["click"]["auc"] > 0


def test_a_run_that_has_lost_its_best_checkpoint_finds_another():
    click_job(200)
    result(*job("train.min_delta=1", "train.max_steps=8"))
    shutil.rmtree("run/checkpoints/step-000000004")
    report = result(*job("train.min_delta=1"), "--resume")
    assert (report["best_epoch"], report["epochs"], report["stop_reason"]) == (3, 6, "early_stopping")
    assert result("eval", "--run", "run")["metrics"] == report["metrics"]


def flip(data):
    return data[:-3] + bytes([data[-3] ^ 1]) + data[-2:]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", flip, "is damaged"),
        ("model.safetensors", lambda data: b"\xff" * 8 + data[8:], "is damaged"),
        ("optimizer.safetensors", lambda data: data[:100], "is damaged"),
        ("optimizer.safetensors", None, "is missing"),
        ("manifest.json", None, "is missing"),
        ("manifest.json", lambda data: data[:200], "is damaged"),
        ("manifest.json", lambda data: b"[" * 200_000, "is damaged"),
        ("manifest.json", lambda data: data.replace(b'"epochs": 2', b'"epochs": 1'), "is damaged"),
        ("manifest.json", lambda data: data.replace(b'"format": 2', b'"format": 99'), "has format 99"),
    ],
)
def test_a_damaged_checkpoint_is_refused_by_name_and_the_one_before_survives(name, damage, message):
    click_job(100)
    path = Path(result(*job("train.epochs=2", *SMALL))["checkpoint"], name)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert f"step-000000004/{name} {message}" in error(*job("train.epochs=3", *SMALL), "--resume", code=1)
    assert result("eval", "--run", "run", "--checkpoint", 2)["rows"] == 500


def test_a_run_can_be_moved_and_needs_none_of_its_files():
    click_job(100)
    result(*job("train.epochs=1", *SMALL))
    before = scores("run")
    Path("train.csv").unlink()
    shutil.move("run/checkpoints/step-000000002", "model")
    assert scores("model") == before


def stored_scores(name):
    """As the release that wrote the sample gave them."""
    return [float(line) for line in Path(name).read_text().split()[1:]]


@pytest.mark.parametrize("sample", sorted(ROOT.glob("tests/samples/format-*")), ids=lambda path: path.name)
def test_a_stored_run_of_each_format_predicts_and_resumes(sample):
    shutil.copytree(sample, ".", dirs_exist_ok=True)
    assert scores("run", "rows.csv") == pytest.approx(stored_scores("scores.csv"), abs=1e-6)
    run("export", "--run", "run", "--format", "onnx", "--output", "model.onnx")
    assert result(*job("train.max_steps=6", "train.patience=9"), "--resume")["steps"] == 6
    assert scores("run/checkpoints/step-000000006", "rows.csv") == pytest.approx(stored_scores("resumed.csv"), abs=1e-5)
