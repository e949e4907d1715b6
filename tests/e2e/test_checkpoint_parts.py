"""Servers write and load their own parts of a checkpoint, and everything else reads those."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    PYTHON,
    ROOT,
    SMALL,
    checkpoints,
    click_job,
    error,
    job,
    result,
    run,
    scores,
    tensor_bytes,
    wait_until,
)
from processes import TIMEOUT, finish, mpirun, shape

JOB = [*SMALL, "train.optimizer=momentum"]
PARTS = "cluster.checkpoint_parts=true"


def parts(checkpoint):
    return sorted(path.name for path in Path(checkpoint).glob("model-*"))


def test_a_model_in_parts_reads_as_one_in_one_file():
    click_job(500)
    result(*job(*JOB, "train.epochs=1", output="whole"), *shape(1, 3))
    report = result(*job(*JOB, "train.epochs=1", PARTS), *shape(1, 3))
    assert parts(report["checkpoint"]) == [f"model-0000{part}-of-00003.safetensors" for part in range(3)]
    assert not list(Path(report["checkpoint"]).glob(".*"))
    assert scores("run") == scores("whole")

    def read(name):
        run("export", "--run", name, "--format", "onnx", "--output", "model.onnx")
        run("export", "--run", name, "--format", "word2vec", "--table", "user", "--output", "vectors")
        example = [PYTHON, ROOT / "examples/python/embedding.py", name, "user"]
        return [
            Path("model.onnx").read_bytes(),
            Path("vectors").read_bytes(),
            result("check-data", "--run", name, "--data", "valid.csv")["warnings"],
            *(result("eval", "--run", name, *each)["metrics"] for each in ([], shape(1, 2), shape(1, 5))),
            *(subprocess.check_output([*example, f"u{user}"]) for user in range(3)),
        ]

    assert read("run") == read("whole")


@pytest.mark.parametrize("servers", [0, 2, 4, 7])
def test_parts_are_resumed_and_continued_on_any_number_of_servers(servers):
    click_job(500)
    cluster = shape(1, servers) if servers else []
    for output, settings in [("whole", []), ("run", [PARTS])]:
        result(*job(*JOB, "train.epochs=1", *settings, output=output), *shape(1, 4))

    def go_on(name):
        continued = result(
            "train",
            "--init-from",
            name,
            "--data",
            "train.csv",
            "--output",
            f"{name}-2",
            *cluster,
            "--set",
            "cluster.checkpoint_parts=false",
        )
        return tensor_bytes(continued), tensor_bytes(
            result(*job(*JOB, "train.epochs=2", output=name), *cluster, "--resume")
        )

    assert go_on("run") == go_on("whole")


@pytest.mark.parametrize("roots", [(".", "run"), (".", "elsewhere"), (".", None)])
def test_separate_servers_write_only_if_all_have_the_run_under_their_root(processes, roots):
    click_job(200)
    for epochs in (1, 2):
        servers = [processes.server(*(["--checkpoint-root", root] if root else [])).address for root in roots]
        command = [*job(*JOB, f"train.epochs={epochs}", PARTS), "--resume-or-start"]
        report, log = finish(processes.worker(command, servers, 0, 1))
        shared = roots[1] == "run"
        assert len(parts(report["checkpoint"])) == (2 if shared else 0) and ("--checkpoint-root" in log) != shared
    result(*job(*JOB, "train.epochs=2", output="local"))
    assert scores("run") == scores("local") and not Path("elsewhere").exists()


def test_servers_that_do_not_see_the_parts_get_their_rows_from_rank_0(processes):
    click_job(200)
    report = result(*job(*JOB, "train.epochs=1", PARTS), *shape(1, 3))
    assert result("eval", "--run", "run", "--servers", processes.server().address)["metrics"] == report["metrics"]


def test_the_ranks_of_a_launcher_write_into_a_run_whose_name_they_were_not_given():
    click_job(200)
    assert len(parts(mpirun(2, "train", "-c", "job.yaml", "--set", *JOB, "train.epochs=1", PARTS)["checkpoint"])) == 2


def test_a_damaged_part_is_named():
    click_job(200)
    checkpoint = result(*job(*JOB, "train.epochs=1", PARTS), *shape(1, 2))["checkpoint"]
    part = Path(checkpoint, parts(checkpoint)[1])
    part.write_bytes(part.read_bytes()[:-1] + b"\x7f")
    for cluster in ([], shape(1, 2)):
        assert f"{part.name} is damaged" in error("eval", "--run", "run", *cluster, code=1)


def test_a_server_that_is_killed_while_it_writes_leaves_the_checkpoint_before_whole(processes):
    click_job(500)
    settings = [*JOB, PARTS, "train.checkpoint_every=3", f"cluster.timeout_s={TIMEOUT}"]
    servers = [processes.server("--checkpoint-root", "run") for _ in range(2)]
    worker = processes.worker(job(*settings, "train.epochs=1000000"), [each.address for each in servers], 0, 1)

    def is_caught_writing():
        servers[1].send_signal(signal.SIGCONT)
        if not any(Path("run/checkpoints").glob(".step-*/.token-*")):
            return False
        servers[1].send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, servers[1].pid, os.WSTOPPED)
        return any("/.step-" in os.readlink(each) for each in Path(f"/proc/{servers[1].pid}/fd").iterdir())

    wait_until(checkpoints)
    wait_until(is_caught_writing)
    servers[1].kill()
    finish(worker, 5)
    length = f"train.epochs={checkpoints()[-1] // 8 + 2}"
    assert tensor_bytes(result(*job(*JOB, length), "--resume")) == tensor_bytes(
        result(*job(*JOB, length, output="local"))
    )
