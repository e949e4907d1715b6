"""A run says whether it has finished, and an old one stays until its replacement has."""

import json
import os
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
    codes,
    error,
    job,
    result,
    run,
    scores,
    tensor_bytes,
    tensors,
    wait_until,
    write,
)

ENDLESS = ["train.epochs=1000000", *SMALL]
KEPT = "run/checkpoints/overwritten"


def state():
    return json.loads(Path("run/state.json").read_text())["state"]


def stop(processes, how, *options):
    process = processes.start(*job(*ENDLESS), *options)
    wait_until(lambda: max(checkpoints(), default=0) > 20 and state() == "training")
    process.send_signal(how)
    return process.communicate()[1]


def fail(*options):
    write("bad.csv", as_csv(clicks(50)) + "7,u1,1,1\n")
    return run(*job("train.epochs=2", *SMALL), "--valid", "bad.csv", *options, code=3).stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL, None], ids=["Ctrl-C", "a kill", "a bad row"])
def test_an_old_run_stays_until_its_replacement_has_finished(how, processes):
    click_job(100)
    result(*job("train.epochs=2"))
    before = scores("run")
    log = stop(processes, how, "--overwrite") if how else fail("--overwrite")
    assert scores(KEPT) == before
    assert KEPT in log and KEPT in run("predict", "--run", "run", "--data", "valid.csv", code=2).stderr
    assert KEPT in error(*job(), code=2)

    second = checkpoints()
    fail("--overwrite")
    assert scores(KEPT) == before and checkpoints(f"{KEPT}-2") == second
    result(*job("train.epochs=2", *SMALL), "--resume")
    assert state() == "finished" and sorted(os.listdir("run/checkpoints")) == ["step-000000002", "step-000000004"]


@pytest.mark.parametrize(
    ("how", "words"), [(signal.SIGTERM, "was interrupted"), (signal.SIGKILL, "was interrupted"), (None, "failed")]
)
def test_an_unfinished_run_is_used_only_by_naming_a_checkpoint(how, words, processes):
    click_job(100)
    stop(processes, how) if how else fail()
    report = result("eval", "--run", "run", "--data", "valid.csv")
    assert "run_unfinished" in codes(report) and words in str(report["warnings"])
    for command in (["predict", "--data", "valid.csv"], ["export", "--format", "onnx", "--output", "model.onnx"]):
        assert f"the run in run {words}" in run(*command, "--run", "run", code=2).stderr
        run(*command, "--run", "run", "--checkpoint", "last")
    child = ["train", "--data", "valid.csv", "--output", "child", "--set", "train.epochs=1", "--init-from"]
    advice = error(*child, "run", code=2).split()[-1]
    assert result(*child, advice)["parent"] == report["checkpoint"]


def test_a_run_that_is_training_can_be_used_while_its_checkpoints_come_and_go(processes):
    click_job(100)
    processes.start(*job(*ENDLESS, "train.checkpoint_every=1", "train.keep_checkpoints=1"), stderr=None)
    wait_until(checkpoints)
    write("long.csv", as_csv(clicks(5)))
    for _ in range(5):
        done = run("predict", "--run", "run", "--data", "long.csv", "--set", "data.pipe_command=sleep 0.1; cat")
        assert "is still training; this is its checkpoint of step" in done.stderr


def test_an_unfinished_run_of_format_1_still_opens():
    shutil.copytree(ROOT / "tests/samples/format-1", ".", dirs_exist_ok=True)
    assert "warning" not in run("predict", "--run", "run", "--data", "rows.csv").stderr
    shutil.rmtree("run/checkpoints/step-000000004")
    Path("run/result.json").unlink()
    assert "did not finish" in run("predict", "--run", "run", "--data", "rows.csv").stderr


@pytest.mark.parametrize("spelling", ["run/checkpoints/step-000000002/", "latest", "latest/."])
def test_the_guards_hold_however_a_checkpoint_is_spelt(spelling):
    click_job(100)
    result(*job("train.epochs=1", "data.pipe_command=touch ran; cat"))
    os.symlink("run/checkpoints/step-000000002", "latest")
    Path("ran").unlink()
    assert "is also the output" in error(*job(), "--init-from", spelling, "--overwrite", code=2)
    predict = ["predict", "--run", spelling, "--data", "valid.csv"]
    assert "is a part of the run" in run(*predict, "--output", "run/config.yaml", code=2).stderr
    assert "is never run" in run(*predict, "-c", "run/config.yaml", code=2).stderr
    assert not Path("ran").exists()


def test_a_kept_run_cannot_be_the_parent_of_what_will_remove_it():
    click_job(100)
    result(*job("train.epochs=1"))
    fail("--overwrite")
    assert "is also the output" in error(*job(), "--init-from", KEPT, "--overwrite", code=2)


def test_a_runs_config_refers_to_the_run_that_it_is_in():
    click_job(100)
    result(*job("train.epochs=1", output="orig"))
    shutil.copytree("orig", "trial")
    result("train", "-c", "trial/config.yaml", "--overwrite", "--set", "train.epochs=3")
    assert (checkpoints("orig"), checkpoints("trial")) == ([2], [4, 6])
    assert "trial" in result("eval", "-c", "trial/config.yaml")["checkpoint"]


def test_only_a_resume_runs_the_command_in_a_runs_config():
    click_job(100)
    result(*job("train.epochs=1", "data.pipe_command=touch ran; cat"))
    Path("ran").unlink()
    for command in (["check-data"], ["train", "--output", "new"], ["train", "--output", "new", "--resume-or-start"]):
        assert "is never run" in error(*command, "-c", "run/config.yaml", code=2)
    assert "is never run" in error("train", "-c", "run/config.yaml", "--print-graph", code=2)
    assert not Path("ran").exists()
    assert result("check-data", "-c", "run/config.yaml", "--set", "data.pipe_command=cat")["ok"]
    assert result("train", "-c", "run/config.yaml", "--resume", "--set", "train.epochs=2")["epochs"] == 2


@pytest.mark.parametrize("output", [[], ["--output", "new/deep"]])
def test_a_refused_run_leaves_no_directory(output):
    write("empty.txt", "")
    error("train", "--data", "empty.txt", "--model", "word2vec", *output, code=3)
    assert os.listdir() == ["empty.txt"]


@pytest.mark.parametrize(
    ("parent", "changed"),
    [
        ("momentum", "momentum: 0.1"),
        ("momentum", "momentum: 0.9"),
        ("ftrl, l1: 0.01", "l1: 0.5, l2: 1, beta: 1"),
        ("adam", "beta1: 0.5"),
        ("adagrad", "epsilon: 1"),
    ],
)
def test_a_rate_of_nothing_changes_no_score_whatever_else_has_changed(parent, changed):
    click_job(1000)
    result(*job("train.epochs=1", *SMALL, "train.batch_size=4", f"train.optimizer={{type: {parent}}}"))
    settings = f"{{type: {parent.split(',')[0]}, lr: 1e-12, {changed}}}"
    optimizers = [f"train.{key}={settings}" for key in ("optimizer", "sparse_optimizer")]
    result("train", "--init-from", "run", "--data", "valid.csv", "--output", "child", "--set", *optimizers)
    assert scores("child") == pytest.approx(scores("run"), abs=1e-4)


def test_a_decaying_rate_keeps_the_zeros_of_ftrl():
    click_job(2000)

    def zeros(schedule):
        settings = ["model.type=lr", "train.optimizer={type: ftrl, l1: 0.3}", "train.epochs=1", "train.batch_size=32"]
        report = result(*job(*settings, f"train.schedule={schedule}"), "--overwrite")
        return tensors(report["checkpoint"])["table/user/weights"].count(0)

    assert zeros("linear") >= 0.7 * zeros("constant") > 5


def test_a_checkpoint_has_the_rows_that_the_result_reports():
    rows = [{"click": i % 2, "user": f"u{i}", "weight": int(i < 6)} for i in range(8)]
    write("job.yaml", "data: {train: a.csv, label: click, weight: weight, sparse: {user: {expire_after: 2}}}")
    write("a.csv", as_csv(rows))
    report = result(*job("data.shuffle=false", "train.epochs=1", "train.batch_size=2", "train.checkpoint_every=1"))
    assert len(tensors(report["checkpoint"])["table/user/keys"]) == report["tables"]["user"]["rows"]


def test_a_run_of_format_1_with_a_retired_key_still_opens():
    shutil.copytree(ROOT / "tests/samples/format-1-async", ".", dirs_exist_ok=True)
    assert "prefetch: true" in Path("run/config.yaml").read_text()
    config = ["-c", "run/config.yaml", "--data", "rows.csv", "--set", "data.sparse.city.vocab=cities.txt"]
    assert result("train", *config, "train.max_steps=6", "--resume")["steps"] == 6


def test_a_resume_needs_only_the_new_place_of_its_data():
    click_job(200)
    straight = result(*job("train.epochs=2", "model.embedding_dim=3", output="straight"))
    result(*job("train.epochs=1", "model.embedding_dim=3"))
    Path("moved").mkdir()
    Path("train.csv").rename("moved/train.csv")
    resumed = result("train", "--output", "run", "--resume", "--data", "moved/train.csv", "--set", "train.epochs=2")
    assert tensor_bytes(resumed) == tensor_bytes(straight)


def test_a_finished_run_without_its_final_checkpoint_says_so():
    click_job(200)
    shutil.rmtree(result(*job("train.epochs=2"))["checkpoint"])
    assert "has lost its final checkpoint" in run("predict", "--run", "run", "--data", "valid.csv").stderr


def test_metrics_that_are_named_anew_have_their_default_options():
    click_job(200)
    result(*job("train.epochs=1", "eval.metrics=[auc,accuracy]", "eval.threshold=0.01"))
    evaluate = ["eval", "--run", "run", "--set", "eval.metrics=accuracy"]
    at_half, at_saved = (result(*evaluate, f"eval.threshold={each}")["metrics"] for each in (0.5, 0.01))
    assert result(*evaluate)["metrics"] == at_half != at_saved
