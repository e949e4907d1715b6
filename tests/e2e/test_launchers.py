"""What a process makes of the variables that launchers set. tests/slow runs the launchers themselves."""

import os
import pty
import socket

import pytest
from harness import RECTOOL, SMALL, click_job, error, job, result
from processes import finish

TRAIN = job(*SMALL, "train.epochs=1")
SLURM = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_JOB_ID": "7"}


def torchrun(rank):
    return {"TORCHELASTIC_RUN_ID": "none", "RANK": rank, "WORLD_SIZE": 2, "LOCAL_RANK": rank, "LOCAL_WORLD_SIZE": 2}


def torchrun_under_srun(rank):
    return torchrun(rank) | SLURM


def only_pmi(rank):
    return {"PMI_RANK": rank, "PMI_SIZE": 2}


@pytest.mark.parametrize("variables", [torchrun, torchrun_under_srun, only_pmi])
def test_ranks_meet(processes, variables):
    click_job(100)
    ranks = [
        processes.start(*TRAIN, "--json", env=os.environ | {k: str(v) for k, v in variables(rank).items()})
        for rank in range(2)
    ]
    assert [finish(rank)[0] for rank in ranks][0]["cluster"]["workers"] == 2


def test_a_rank_and_a_size_alone_are_no_launcher():
    click_job(100)
    assert "cluster" not in result(*TRAIN, env={"RANK": "0", "WORLD_SIZE": "2"})


def test_a_launcher_can_be_ignored():
    click_job(100)
    assert "cluster" not in result(*TRAIN, "--launcher", "none", env=SLURM)
    local = ["--worker-num", 2, "--overwrite"]
    assert result(*TRAIN, *local, "--launcher", "none", env=SLURM)["cluster"]["workers"] == 2
    pmi2 = SLURM | {"PMI_RANK": "0", "PMI_SIZE": "4"}
    assert error(*TRAIN, *local, env=pmi2, code=2).startswith("srun started 4 ranks")


def test_a_command_typed_in_a_slurm_shell_runs_alone(monkeypatch):
    click_job(100)
    for name, value in (SLURM | {"SLURM_PTY_PORT": "1", "SLURM_TASK_PID": "1"}).items():
        monkeypatch.setenv(name, value)
    assert pty.spawn([RECTOOL, *TRAIN, "cluster.startup_timeout_s=1"], stdin_read=lambda _: b"") == 0


def test_pod_ip_does_not_hide_a_job_on_loopback():
    click_job(100)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = f"127.0.0.1:{probe.getsockname()[1]}"
    report = result(*TRAIN, "--servers", server, "--workers", "127.0.0.1:1", env={"POD_IP": "198.18.0.5"})
    assert report["cluster"]["servers"] == 1


def test_ranks_listen_on_the_loopback_address_that_they_give_out(processes):
    click_job(100)
    with socket.create_server(("127.0.1.1", 0)) as probe:
        meeting = ["--rendezvous", f"127.0.1.1:{probe.getsockname()[1]}", "--worker-num", 2, "--json"]
    ranks = [processes.start(*TRAIN, *meeting, "--rank", rank) for rank in range(2)]
    assert [finish(rank)[0] for rank in ranks][0]["rows_trained"] == 100
