"""One node or ten, the same model."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import (
    SANITIZED,
    SMALL,
    as_csv,
    as_slots,
    checkpoints,
    click_job,
    clicks,
    codes,
    error,
    history,
    job,
    result,
    run,
    scores,
    tensor_bytes,
    tensors,
    wait_until,
    write,
)
from processes import finish, in_mode, mpirun, rectools_here, shape

MOMENTUM = [*SMALL, "train.optimizer={type: momentum, lr: 0.1}", "model.dropout=0.2"]
COUNTS = ["rows_trained", "rows_skipped", "rows_held_out", "steps"]


def counts(report):
    return [report[key] for key in COUNTS]


@pytest.mark.parametrize(("workers", "servers"), [(1, 1), (3, 2), (10, 4)])
@pytest.mark.parametrize("model", ["deepfm", "towers"])
def test_sync_steps_are_the_local_ones(model, workers, servers):
    if model == "towers":
        run("synth", "--shape", "towers", "--rows", 700, "--output", "towers")
        settings, config, data = ["train.batch_size=50"], "towers/config.yaml", "towers/valid"
    else:
        click_job(700)
        settings, config, data = MOMENTUM, "job.yaml", "valid.csv"
    local = result(*job(*settings, "train.max_steps=20", config=config, output="local"))
    report = result(*job(*settings, "train.max_steps=20", config=config), *shape(workers, servers))
    assert scores("run", data) == pytest.approx(scores("local", data), abs=1e-4)
    assert counts(report) == counts(local)
    assert report["train_loss"] == pytest.approx(local["train_loss"], abs=1e-5)
    for ours, theirs in zip(history("train"), history("train", "local"), strict=True):
        assert ours["metrics"]["click"]["auc"] == pytest.approx(theirs["metrics"]["click"]["auc"], abs=1e-3)
    assert (report["cluster"]["workers"], report["cluster"]["servers"]) == (workers, servers)
    assert len(list(Path("run/logs").iterdir())) == workers + servers and not rectools_here()


@pytest.mark.parametrize(
    "settings",
    [
        ["train.clip_norm=0.05", "train.optimizer=sgd"],
        ["train.optimizer={type: adam, l2: 0.01}", "train.sparse_optimizer.lazy=false", "train.schedule=linear"],
        ["data.weight=price", "data.valid=", "data.holdout=0.2", "data.on_bad_row=skip"],
    ],
    ids=["clipping", "whole tables", "weights, holdout and bad rows"],
)
def test_sync_matches_with_every_feature_that_spans_workers(settings):
    click_job(600)
    if "data.on_bad_row=skip" in settings:
        write("train.csv", Path("train.csv").read_text() + "x,u1,1,1\n" * 9)
    local = result(*job(*SMALL, *settings, "train.epochs=2", output="local"))
    report = result(*job(*SMALL, *settings, "train.epochs=2"), *shape(3, 2))
    assert scores("run") == pytest.approx(scores("local"), abs=1e-5)
    assert counts(report) == counts(local) and codes(report) == codes(local)


def test_one_worker_gives_the_local_bytes_on_any_number_of_servers():
    click_job(300)
    settings = [*MOMENTUM, "model.batch_norm=true", "train.epochs=2"]
    assert tensor_bytes(result(*job(*settings), *shape(1, 3))) == tensor_bytes(result(*job(*settings, output="local")))


def test_evaluation_gives_the_same_metrics_on_any_shape_and_leaves_the_run_alone():
    click_job()
    result(*job(*SMALL, "train.epochs=1", "eval={metrics: [auc, gauc, logloss, precision_recall], group_by: user}"))
    local = result("eval", "--run", "run")
    files = set(Path("run").rglob("*"))
    for workers, servers in [(1, 2), (3, 1), (10, 4)]:
        report = result("eval", "--run", "run", *shape(workers, servers))
        assert (report["rows"], report["workers"]) == (500, workers)
        assert report["metrics"]["click"] == pytest.approx(local["metrics"]["click"], abs=1e-12)
    assert set(Path("run").rglob("*")) == files


@pytest.mark.parametrize("mode", ["async", "geo"])
def test_async_and_geo_learn_as_well_and_resume_anywhere(mode):
    click_job(4000)
    settings = [*SMALL, "train.batch_size=32", "train.optimizer={type: adagrad, lr: 0.1}", "train.clip_norm=5"]
    local = result(*job(*settings, "train.epochs=4", output="local"))
    result(
        *job(*settings, *in_mode(mode), "train.epochs=4", "train.max_steps=200", "train.checkpoint_every=60"),
        *shape(4, 2),
    )
    assert 200 <= checkpoints()[-1] < 204
    report = result(*job(*settings, *in_mode(mode), "train.epochs=4"), *shape(3, 1), "--resume")
    assert counts(report) == counts(local)
    assert report["metrics"]["click"]["auc"] > local["metrics"]["click"]["auc"] - 0.02
    assert result("eval", "--run", "run")["metrics"]["click"] == pytest.approx(report["metrics"]["click"], abs=1e-12)


@pytest.mark.parametrize(
    ("mode", "epochs", "used", "said"),
    [
        ("async", 1, "sync", "async on 2 workers would learn less than a local run from about 31 steps"),
        ("geo", 1, "sync", "they share each batch"),
        ("geo", 7, "geo", "they exchange after every batch"),
        ("geo", 17, "geo", "in geo mode"),
        ("async", 17, "async", "in async mode"),
    ],
)
def test_the_pace_of_exchanges_is_fitted_to_the_data(mode, epochs, used, said):
    click_job()
    settings = [*SMALL, f"train.epochs={epochs}"]
    done = run(*job(*settings, f"cluster.mode={mode}"), *shape(2, 1), "--json")
    report = json.loads(done.stdout)
    assert report["cluster"]["mode"] == used and said in done.stderr and "too_many_workers" not in codes(report)
    assert ("would learn less" in done.stderr) == (epochs < 17)
    if used == "sync":
        result(*job(*settings, output="local"))
        assert scores("run") == pytest.approx(scores("local"), abs=1e-4)


@pytest.mark.parametrize("split", ["rows", "files"])
def test_async_teams_take_the_steps_of_a_local_run(split):
    click_job(4000)
    settings = [*MOMENTUM, "train.epochs=5", "train.clip_norm=5", "train.schedule=linear"]
    local = result(*job(*settings, output="local"))
    done = run(*job(*settings, "cluster.mode=async", f"cluster.data_split={split}"), *shape(5, 2), "--json")
    report = json.loads(done.stdout)
    assert "they form 2 teams" in done.stderr and report["rows_trained"] == local["rows_trained"]
    # One file is all on one worker, which takes two fifths of a batch at a time.
    assert report["steps"] == 5 * {"rows": 63, "files": 160}[split]
    assert report["metrics"]["click"]["auc"] > local["metrics"]["click"]["auc"] - 0.01
    assert result("eval", "--run", "run")["metrics"]["click"] == pytest.approx(report["metrics"]["click"], abs=1e-12)


@pytest.mark.parametrize("mode", ["async", "geo"])
def test_a_given_pace_is_kept_with_a_warning(mode):
    click_job()
    report = result(*job(*SMALL, "train.epochs=1", *in_mode(mode)), *shape(2, 1))
    assert report["cluster"]["mode"] == mode and "too_many_workers" in codes(report)


def uneven_files():
    rows = list(clicks(11))
    for name, part in [("a", rows[:9]), ("b", rows[9:]), ("c", [])]:
        write(f"parts/{name}", as_slots(part))
    write(
        "job.yaml",
        "data: {train: parts, label: click, sparse: [user], dense: [price]}\nmodel: {type: lr}\ntrain: {epochs: 2, batch_size: 2}",
    )


@pytest.mark.parametrize("mode", ["sync", "async", "geo"])
@pytest.mark.parametrize("split", ["rows", "files"])
def test_workers_with_few_rows_or_none_and_servers_with_no_keys(mode, split):
    uneven_files()
    report = result(*job(*in_mode(mode), f"cluster.data_split={split}"), *shape(4, 5))
    assert report["rows_trained"] == 22 and report["train_loss"] > 0
    assert len(tensors(report["checkpoint"])["table/user/keys"]) == len({row["user"] for row in clicks(11)})


def test_data_that_is_already_split_by_host(processes):
    uneven_files()
    server = processes.server()
    workers = [
        processes.worker(
            job("cluster.data_split=none", f"data.train=parts/{name}", f"data.valid=parts/{name}"),
            [server.address],
            rank,
            3,
        )
        for rank, name in enumerate("abc")
    ]
    reports = [finish(process)[0] for process in [*workers, server]]
    assert reports[0]["rows_trained"] == 22 and reports[1:] == [None] * 3
    assert [line["rows"] for line in history("valid")] == [11, 11]


def test_a_split_by_files_holds_out_the_same_rows_and_says_when_an_epoch_restarts():
    for part in range(5):
        write(f"parts/{part}.csv", as_csv(clicks(100 + 40 * part, seed=part)))
    write(
        "job.yaml",
        "data: {train: parts, label: click, holdout: 0.2}\ntrain: {epochs: 2, batch_size: 30}\ncluster: {data_split: files}",
    )
    local = result(*job(*SMALL, output="local"))
    straight = result(*job(*SMALL, output="straight"), *shape(3, 1))
    assert counts(straight)[:3] == counts(local)[:3]

    for output in ("same", "other"):
        result(*job(*SMALL, "train.max_steps=7", output=output), *shape(3, 1))
    assert tensor_bytes(result(*job(*SMALL, output="same"), *shape(3, 1), "--resume")) == tensor_bytes(straight)
    other = result(*job(*SMALL, output="other"), *shape(2, 1), "--resume")
    assert "epoch_restarted" in codes(other) and other["rows_trained"] == straight["rows_trained"] + 7 * 30


def test_a_bad_row_on_any_worker_is_the_job_s_error():
    click_job(600)
    write("train.csv", Path("train.csv").read_text() + "1,u1,1,1e99\n")
    assert error(*job(*SMALL), *shape(3, 2), code=3).startswith("train.csv:602: slot 'price'")
    assert not rectools_here()


def test_ctrl_c_saves_the_whole_job(processes):
    click_job()
    settings = [*MOMENTUM, "train.epochs=1000000"]
    parent = processes.start(*job(*settings), *shape(3, 2), "--json", start_new_session=True)
    wait_until(checkpoints)
    os.killpg(parent.pid, signal.SIGINT)
    report, _ = finish(parent, 130)
    assert report["steps"] == checkpoints()[-1] and not rectools_here()


def test_traffic_follows_the_batch_and_not_the_table():
    write(
        "job.yaml",
        "data: {train: rows.txt, label: y, sparse: [a]}\nmodel: {type: lr}\ntrain: {epochs: 1, batch_size: 500}",
    )
    per_step = []
    for rows in (5_000, 50_000):
        write("rows.txt", "".join(f"y:{key % 2} a:{key}\n" for key in range(rows)))
        per_step.append(result(*job(output=rows), *shape(1, 1))["cluster"]["bytes_per_step"])
    assert (
        per_step[1] <= 1.1 * per_step[0] < 500 * 80
    )  # a key and a weight each way, and the row's share of the checkpoint


def test_under_mpirun_each_rank_is_a_worker_and_a_server():
    click_job(700)
    ranks = 3 if SANITIZED else 10
    local = result(*job(*MOMENTUM, "train.max_steps=20", output="local"))
    report = mpirun(ranks, "train", "-c", "job.yaml", "--set", *MOMENTUM, "train.max_steps=20")
    assert (report["cluster"]["workers"], report["cluster"]["servers"]) == (ranks, ranks) and counts(report) == counts(
        local
    )
    assert scores(report["output"]) == pytest.approx(scores("local"), abs=1e-4)
    assert mpirun(2, "eval", "--run", report["output"])["metrics"]["click"] == pytest.approx(
        report["metrics"]["click"], abs=1e-12
    )
    assert not list(Path().rglob(".rendezvous*"))


def test_ranks_of_srun_meet_despite_what_an_earlier_attempt_left(processes):
    click_job(300)

    def rank(number):
        slurm = {
            "SLURM_PROCID": str(number),
            "SLURM_STEP_NUM_TASKS": "2",
            "SLURM_STEP_TASKS_PER_NODE": "2",
            "SLURM_JOB_ID": "7",
        }
        return processes.start(*job(*SMALL, "train.epochs=1"), "--resume-or-start", "--json", env=os.environ | slurm)

    abandoned = rank(0)
    wait_until(lambda: list(Path().glob("run/.rendezvous-*")))
    assert next(Path().glob("run/.rendezvous-*")).stat().st_mode & 0o077 == 0
    abandoned.kill()
    abandoned.wait()
    second, first = rank(1), rank(0)
    assert finish(first)[0]["rows_trained"] == 300 and finish(second) == (None, "")


def test_a_linear_schedule_lasts_as_long_as_the_worker_with_most_rows():
    uneven_files()
    found = result(*job("cluster.data_split=files", "train.schedule=linear"), *shape(2, 1))
    given = result(
        *job("cluster.data_split=files", "train.schedule={type: linear, steps: 18}", output="given"), *shape(2, 1)
    )
    assert found["steps"] == 18 and tensor_bytes(found) == tensor_bytes(given)
