"""Signals, closed pipes, limits and odd file systems cost no work and leave nothing behind."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    SANITIZED,
    SMALL,
    as_csv,
    checkpoints,
    click_job,
    clicks,
    history,
    job,
    result,
    run,
    tensor_bytes,
    wait_until,
    write,
)
from processes import finish, shape

# More than one window, and less than two.
ROWS = as_csv(clicks(1000)) + as_csv(clicks(1000)).partition("\n")[2] * 119
QUIET_JOB = ["model.type=lr", "train.batch_size=1024", "train.log_every=1", "train.epochs=1"]
STALLS = "data.pipe_command=cat; test -e go || exec sleep 600"


def drafts():
    return list(Path().rglob("*.partial"))


def has_trained():
    return Path("run/metrics.jsonl").exists() and Path("run/metrics.jsonl").read_text().count("\n") > 50


def limit(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


def start_on_quiet_source(processes, source, *options):
    write("job.yaml", "data: {train: rows.csv, label: click}")
    write("rows.csv", ROWS)
    if source == "a command":
        return processes.start(*job(*QUIET_JOB, STALLS), *options, "--json")
    reading, writing = os.pipe()
    processes.callback(os.close, writing)
    process = processes.start(*job(*QUIET_JOB), "--data", "-", *options, "--json", stdin=reading)
    os.close(reading)
    processes.enter_context(subprocess.Popen(["cat", "rows.csv"], stdout=writing))
    return process


@pytest.mark.parametrize("source", ["standard input", "a command"])
def test_max_steps_does_not_wait_for_a_quiet_source(source, processes):
    process = start_on_quiet_source(processes, source, "--set", "train.max_steps=30")
    assert json.loads(process.communicate(timeout=60)[0])["steps"] == 30


@pytest.mark.parametrize("source", ["standard input", "a command"])
def test_a_signal_saves_while_the_source_is_quiet(source, processes):
    process = start_on_quiet_source(processes, source)
    wait_until(lambda: has_trained() and history("interval")[-1]["step"] >= 62)
    process.terminate()
    report = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, checkpoints()) == (143, [report["steps"]])
    if source == "a command":
        write("go", "")
        resumed = result("train", "--output", "run", "--resume")
        assert tensor_bytes(resumed) == tensor_bytes(result(*job(*QUIET_JOB, STALLS, output="straight")))


def test_a_signal_ends_a_cluster_whose_source_is_quiet(processes):
    process = start_on_quiet_source(processes, "a command", *shape(2, 1))
    wait_until(lambda: has_trained() and history("interval")[-1]["step"] >= 62)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1)
    process.terminate()
    assert "stopped while waiting for data" in finish(process, code=5)[0]["error"]


def test_a_closed_terminal_saves_the_run(processes):
    click_job(100)
    process = processes.start(*job("train.epochs=1000000", *SMALL), "--json")
    wait_until(checkpoints)
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGHUP)
    assert finish(process, code=129)[0]["steps"] == checkpoints()[-1]


def test_neither_a_closed_log_nor_a_hangup_under_nohup_ends_a_run(processes):
    click_job(100)
    process = processes.start(
        *job("train.epochs=100", *SMALL), "--json", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    process.stderr.close()
    wait_until(lambda: checkpoints() or process.poll() is not None)
    process.send_signal(signal.SIGHUP)
    assert json.load(process.stdout)["epochs"] == 100


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_predict_leaves_nothing_or_the_next_removes_it(how, processes):
    click_job(100)
    result(*job("train.epochs=1", *SMALL))
    command = ["predict", "--run", "run", "--data", write("rows.csv", ROWS), "--output", "scores.csv"]
    process = processes.start(*command, "--set", "data.pipe_command=cat; echo $$ >pid; while sleep 0.1; do echo; done")
    wait_until(lambda: drafts() and Path("pid").exists() and Path("pid").read_text())
    process.send_signal(how)
    assert process.wait() == -how and not Path("scores.csv").exists()
    if how == signal.SIGKILL:
        run(*command)
    else:
        assert not Path("/proc", Path("pid").read_text().strip()).exists()
    assert not drafts()


def test_a_run_removes_the_drafts_of_a_killed_one():
    click_job(100)
    result(*job("train.epochs=1", "data.cache=cache"))
    for name in (
        "run/.result.json.7",
        "run/checkpoints/step-000000002/.manifest.json.7",
        f"cache/.rectool-rows-{0:016}",
    ):
        write(f"{name}.partial", "half")
    write("run/.notes.partial", "mine")
    result(*job("train.epochs=2", "data.cache=cache"), "--resume")
    assert drafts() == [Path("run/.notes.partial")]


def test_a_reader_that_has_seen_enough_ends_predict_quietly(processes):
    click_job(100)
    result(*job("train.epochs=1", *SMALL))
    process = processes.start("predict", "--run", "run", "--data", write("rows.csv", ROWS))
    process.stdout.close()
    assert "error" not in process.stderr.read() and process.wait() == 141


def test_the_limit_on_a_files_size_is_named(processes):
    click_job(100)
    process = processes.start(*job("train.epochs=1"), "--json", **limit(resource.RLIMIT_FSIZE, 20_000))
    assert "File too large" in finish(process, code=1)[0]["error"]
    assert not drafts()


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need all the address space")
def test_the_limit_on_threads_is_named(processes):
    click_job(100)
    process = processes.start(*job("train.threads=1000"), "--json", **limit(resource.RLIMIT_AS, 1 << 30))
    assert "lower train.threads" in finish(process, code=2)[0]["error"]


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need all the address space")
def test_thousands_of_tables_need_little_address_space(processes):
    write("wide.csv", as_csv({"label": row % 2} | {f"s{slot}": row for slot in range(3000)} for row in range(4)))
    command = ["train", "--data", "wide.csv", "--model", "lr", "--set", "train.epochs=1", "train.threads=1", "--json"]
    assert len(finish(processes.start(*command, **limit(resource.RLIMIT_AS, 1 << 30)))[0]["tables"]) == 3000


ODD_FILE_SYSTEM = """
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
static int fail(int reason) { errno = reason; return -1; }
int fsync(int fd) { struct stat s; fstat(fd, &s); return S_ISDIR(s.st_mode) ? fail(EINVAL) : 0; }
int flock(int fd, int how) {
  return (how & LOCK_EX) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? fail(EBADF) : LOCKS ? 0 : fail(ENOSYS);
}
int renameat2() { return fail(EINVAL); }
"""


@pytest.mark.parametrize("locks", [0, 1], ids=["Lustre without locks", "NFS"])
def test_a_network_file_system_will_do(locks):
    subprocess.run(
        ["gcc", "-shared", "-fPIC", f"-DLOCKS={locks}", write("fs.c", ODD_FILE_SYSTEM), "-o", "fs.so"], check=True
    )
    write("train.csv", as_csv(row | {"weight": int(i < 64)} for i, row in enumerate(clicks(100))))
    write("job.yaml", "data: {train: train.csv, label: click, weight: weight, shuffle: false, cache: cache}")
    write(f"cache/.rectool-rows-{0:016}.partial", "half")
    environment = {"LD_PRELOAD": str(Path("fs.so").resolve()), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    report = result(*job("train.epochs=2", "train.batch_size=64", "train.checkpoint_every=1"), env=environment)
    assert report["epochs"] == 2 and checkpoints() == [1, 2] and not drafts()


def test_a_journal_that_is_nested_too_deeply_is_passed_over():
    click_job(100)
    result(*job("train.epochs=1"))
    with open("run/metrics.jsonl", "a") as file:
        file.write('{"step": 1, "deep": ' + "[" * 500_000 + "]" * 500_000 + ', "kind": "valid"}\n')
    result(*job("train.epochs=2"), "--resume")
    assert len(history("valid")) == 2
