"""Kill anything: nothing hangs, the cause is named, and the job resumes."""

import hashlib
import os
import random
import resource
import signal
import socket
import struct
import time
from pathlib import Path

import pytest
import zmq
from harness import SMALL, checkpoints, click_job, error, job, result, run, tensor_bytes, wait_until, write
from processes import TIMEOUT, BadNetwork, Forwarder, finish, free_addresses, rectools_here, shape
from zmq.utils import z85

JOB = [*SMALL, "train.optimizer={type: momentum, lr: 0.02}", "model.dropout=0.1", f"cluster.timeout_s={TIMEOUT}"]
KEY = "correct horse battery staple"


def saving():
    return any(Path("run/checkpoints").glob(".step-*.partial"))


def pause_at(moment, rank_0):
    """Holds the job in the middle of an epoch or of a checkpoint, by stopping the worker that writes."""
    wait_until(checkpoints)
    while True:
        wait_until(lambda: saving() == (moment == "checkpoint"))
        rank_0.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, rank_0.pid, os.WSTOPPED)
        if saving() == (moment == "checkpoint"):
            return
        rank_0.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("moment", ["epoch", "checkpoint"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
@pytest.mark.parametrize("victim", ["worker 0", "worker 1", "server 0", "server 1"])
def test_the_survivors_exit_and_the_job_resumes(processes, victim, how, moment):
    click_job(1000)
    settings = [*JOB, "train.checkpoint_every=5"]
    workers, servers = processes.cluster(job(*settings, "train.epochs=1000000"), 2, 2)
    everyone = dict(zip(["worker 0", "worker 1", "server 0", "server 1"], workers + servers, strict=True))
    pause_at(moment, workers[0])
    dead = everyone.pop(victim)
    dead.send_signal(how)
    if dead is not workers[0]:
        workers[0].send_signal(signal.SIGCONT)
    for process in everyone.values():
        _, log = finish(process, 5)
        assert f"error: {victim} " in log and "has died or frozen" in log and "the job was at step" in log
    dead.kill()
    dead.wait()

    length = f"train.epochs={checkpoints()[-1] // 16 + 2}"
    straight = result(*job(*settings, length, output="straight"), *shape(2, 2))
    if victim.endswith("1"):
        assert tensor_bytes(result(*job(*settings, length), *shape(2, 2), "--resume")) == tensor_bytes(straight)
    else:
        resumed = result(*job(*settings, length), *(shape(3, 1) if moment == "epoch" else []), "--resume")
        assert resumed["rows_trained"] == straight["rows_trained"]
        assert resumed["metrics"]["click"]["auc"] == pytest.approx(straight["metrics"]["click"]["auc"], abs=0.005)


@pytest.mark.parametrize("mode", ["sync", "async", "geo"])
@pytest.mark.parametrize("victim", ["serve-ps", "--rank", "the parent"])
def test_a_local_cluster_leaves_no_process_behind(processes, victim, mode):
    click_job()
    parent = processes.start(*job(*JOB, "train.epochs=1000000", f"cluster.mode={mode}"), *shape(2, 1), "--json")
    wait_until(lambda: len(checkpoints()) > 1)
    os.kill(next((pid for pid, words in rectools_here() if victim in words), parent.pid), signal.SIGKILL)
    report, _ = finish(parent, -9 if victim == "the parent" else 5)
    if report:
        assert (
            "was killed by signal 9" in report["error"]
            and "--resume to go on from run/checkpoints/step-" in report["error"]
        )
    wait_until(lambda: not rectools_here())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGUSR1])
def test_a_scheduler_may_signal_every_process(processes, how):
    click_job()
    workers, servers = processes.cluster(job(*JOB, "train.epochs=1000000", "cluster.mode=async"), 2, 2)
    wait_until(checkpoints)
    for process in servers + workers:
        process.send_signal(how)
    assert [finish(worker, 128 + how)[0] for worker in workers][0]["steps"] == checkpoints()[-1]
    for server in servers:
        finish(server)


def test_ctrl_z_suspends_the_whole_local_cluster(processes):
    click_job()
    parent = processes.start(*job(*JOB, "train.epochs=1000000"), *shape(2, 1), "--json", process_group=0)
    wait_until(checkpoints)
    os.killpg(parent.pid, signal.SIGTSTP)
    time.sleep(1.5 * TIMEOUT)
    saved = checkpoints()[-1]
    os.killpg(parent.pid, signal.SIGCONT)
    wait_until(lambda: parent.poll() is not None or checkpoints()[-1] > saved + 32)
    parent.terminate()
    assert finish(parent, 143)[0]["stop_reason"] == "interrupted"


def test_a_transfer_that_outlasts_the_timeout_is_not_a_death(processes):
    click_job(10)
    layer = 500 * 500 * 4
    slow = processes.enter_context(Forwarder(processes.server().address, layer / (1.1 * TIMEOUT)))
    settings = [*JOB, "model.hidden=[500, 500]", "train.epochs=1", "train.optimizer=sgd", "data.valid="]
    assert result(*job(*settings), "--servers", slow.address)["steps"] == 1


def test_a_forwarder_without_its_server_is_waited_for(processes):
    click_job(100)
    forwarder = processes.enter_context(Forwarder())
    command = [*job(*JOB, "train.epochs=1"), "--key-file", write("job.key", KEY)]
    message = error(*command, "--servers", forwarder.address, "--set", "cluster.startup_timeout_s=2", code=5)
    assert "closes each connection at once" in message and "key" not in message
    worker = processes.worker(command, [forwarder.address], 0, 1)
    earlier = forwarder.hang_ups
    wait_until(lambda: forwarder.hang_ups > earlier + 20)
    forwarder.server = processes.server("--key-file", "job.key").address
    assert finish(worker)[0]["rows_trained"] == 100


def test_the_limit_on_open_files_is_raised_or_named(processes):
    click_job(100)

    def train(soft, hard):
        command = [*job(*JOB, "train.epochs=1"), *shape(1, 12), "--overwrite", "--json"]
        return processes.start(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard)))

    assert finish(train(40, 1000))[0]["rows_trained"] == 100
    assert "12 servers need 104 open files, and this process may have 40" in finish(train(40, 40), 5)[0]["error"]


def test_a_slow_worker_is_not_a_death(processes):
    """Rank 0 blocks on a pipe in the place of its metrics file, for longer than the timeout."""
    click_job()
    workers, servers = processes.cluster(job(*JOB, "train.epochs=1000000"), 2, 1)
    wait_until(checkpoints)
    os.mkfifo("pipe")
    os.replace("pipe", "run/metrics.jsonl")
    assert any("worker 1 has waited" in line and "for worker 0 (evaluating)" in line for line in workers[1].stderr)
    time.sleep(TIMEOUT)
    reader = os.open("run/metrics.jsonl", os.O_RDWR)
    workers[0].terminate()
    for process, code in zip(workers + servers, [143, 143, 0], strict=True):
        assert process.wait(timeout=100) == code
    os.close(reader)


@pytest.mark.parametrize("seed", [1, 2])
def test_dropped_delayed_and_repeated_messages_change_nothing(processes, seed):
    click_job(300)
    settings = [*JOB, "train.epochs=2", "train.clip_norm=0.1"]
    clean = result(*job(*settings, output="clean"), *shape(2, 2))
    networks = [processes.enter_context(BadNetwork(processes.server().address, 10 * seed + i)) for i in range(2)]
    workers = [
        processes.worker(job(*settings), [network.address for network in networks], rank, 2) for rank in range(2)
    ]
    assert tensor_bytes([finish(worker)[0] for worker in workers][0]) == tensor_bytes(clean)
    assert networks[0].faults | networks[1].faults >= {"drop", "delay", "repeat"}


def test_workers_may_start_before_their_server(processes):
    click_job(100)
    (address,) = free_addresses("127.0.0.1")
    worker = processes.worker(job(*JOB, "train.epochs=1"), [address], 0, 1)
    assert any("which has not started" in line for line in worker.stderr)
    server = processes.server(listen=address)
    assert worker.wait(timeout=100) == server.wait(timeout=100) == 0


def test_ranks_can_meet_at_a_given_address(processes):
    click_job(100)
    meeting = ["--rendezvous", *free_addresses("127.0.0.1"), "--worker-num", 3, "--json"]
    ranks = [processes.start(*job(*JOB, "train.epochs=1"), *meeting, "--rank", rank) for rank in (2, 1, 0)]
    assert [finish(rank)[0] for rank in ranks][-1]["cluster"]["servers"] == 3


def test_a_start_that_fails_names_its_cause(processes):
    click_job(100)
    server = processes.server()
    assert (
        f"cannot listen on {server.address}: Address already in use"
        in run("serve-ps", "--listen", server.address, code=5).stderr
    )
    assert "give a job key" in run("serve-ps", "--listen", "0.0.0.0:0", code=2).stderr
    assert "no worker came" in run("serve-ps", "--listen", "127.0.0.1:0", "--startup-timeout", 0.1, code=5).stderr
    assert "HOST:PORT" in run("serve-ps", "--listen", "7000", code=2).stderr
    assert "--rank" in error(*job(), "--servers", server.address, "--worker-num", 2, code=2)

    hurried = job(*JOB, "cluster.startup_timeout_s=0.5")
    assert "did not answer within" in error(*hurried, "--servers", *free_addresses("127.0.0.1"), code=5)
    assert "did not join within 0.5s: 1, 2" in error(
        *hurried, "--servers", server.address, "--worker-num", 3, "--rank", 0, code=5
    )


def test_a_wrong_worker_is_refused_by_name_and_the_job_goes_on(processes):
    click_job(100)
    server = processes.server()
    settings = [*JOB, "train.epochs=1"]
    first = processes.worker(job(*settings), [server.address], 0, 2)
    assert any("has joined" in line for line in server.stderr)

    def refusal(rank, *changes, count=2):
        return finish(processes.worker(job(*settings, *changes, output="other"), [server.address], rank, count), 5)[0][
            "error"
        ]

    assert "rank 0 is taken" in refusal(0)
    assert "train.batch_size is '32', and '64' in the job" in refusal(1, "train.batch_size=32")
    assert "data.valid is '1 file, " in refusal(1, "data.valid=train.csv")
    assert "the number of workers is 3, and 2" in refusal(1, count=3)
    finish(processes.worker(job(*settings), [server.address], 1, 2))
    assert finish(first)[0]["rows_trained"] == 100


def header(kind, sequence=1, version=3):
    return struct.pack("<4sIIIQQQ", b"rect", version, kind, 0, 99, sequence, 0)


def dealer(processes, address, **options):
    context = zmq.Context()
    processes.callback(context.destroy, linger=0)
    client = context.socket(zmq.DEALER)
    for name, value in {"rcvtimeo": 60_000, **options}.items():
        setattr(client, name, value)
    client.connect(f"tcp://{address}")
    return client


def ask(client, *frames):
    """The answer's type and payload."""
    client.send_multipart(frames)
    head, payload = client.recv_multipart()
    return struct.unpack_from("<I", head, 8)[0], payload


REPLY, REFUSAL, HELLO, SETUP = 1, 2, 20, 23


def test_malformed_messages_get_an_error_and_leave_the_server_running(processes):
    click_job(100)
    server = processes.server()
    client = dealer(processes, server.address)
    for frames, reason in [
        ([b"GET / HTTP/1.1"], b"not rectool's"),
        ([header(HELLO, version=9), b""], b"protocol version 9"),
        ([header(HELLO)], b"a header and a payload"),
        ([header(HELLO), b"", b""] * 50, b"a header and a payload"),
        ([header(HELLO), b"\x01"], b"ends early"),
        ([header(HELLO), struct.pack("<QddQ", 1, 9, 9, 1 << 60)], b"out of range"),
        ([header(SETUP), b""], b"has not joined"),
    ]:
        kind, payload = ask(client, *frames)
        assert kind == REFUSAL and reason in payload

    # A frame that claims 4 GiB, after a ZMTP 3 greeting: the connection is closed on the claim.
    with socket.create_connection(server.address.split(":"), timeout=60) as raw:
        ready = b"\x05READY\x0bSocket-Type" + struct.pack(">I", 6) + b"DEALER"
        raw.sendall(
            b"\xff"
            + bytes(8)
            + b"\x7f\x03\x00NULL"
            + bytes(48)
            + bytes([4, len(ready)])
            + ready
            + b"\x02"
            + struct.pack(">Q", 4 << 30)
        )
        while raw.recv(4096):
            pass
    assert result(*job(*JOB, "train.epochs=1"), "--servers", server.address)["rows_trained"] == 100


def test_an_admitted_worker_cannot_crash_a_server_with_nonsense(processes):
    server = processes.server()
    client = dealer(processes, server.address)
    assert ask(client, header(HELLO), struct.pack("<QddQ", 1, 600, 600, 0))[0] == REPLY
    dense = struct.pack("<QQQQQff", 1, 0, 2, 2, 0, 0, 1)
    table = struct.pack("<QQQQQff", 1, 0, 1, 0, 2, 0, 1)
    adam = struct.pack("<Q6dQ", 3, 0.1, 0, 0, 0.9, 0.99, 1e-8, 1)
    assert ask(client, header(SETUP, 2), dense + table + adam * 2 + struct.pack("<dQQQQ", 1, 1, 0, 0, 0))[0] == REPLY
    draw = random.Random(0)
    answers = set()
    for sequence in range(3, 1500):
        words = draw.choices([0, 1, 2, 4, 1 << 40, (1 << 64) - 1], [9, 5, 2, 2, 1, 1], k=draw.randrange(9))
        answers.add(ask(client, header(draw.randrange(22, 40), sequence), struct.pack(f"<{len(words)}Q", *words))[0])
    assert answers == {REPLY, REFUSAL} and server.poll() is None


def test_a_key_is_the_same_however_an_editor_saved_it(processes):
    click_job(100)
    server = processes.server("--key-file", write("job.key", KEY))
    saved = write("saved.key", f"\ufeff{KEY}\r\n")
    assert result(*job(*JOB, "train.epochs=1"), "--servers", server.address, "--key-file", saved)["steps"] > 0


def test_a_client_without_the_key_gets_nothing(processes):
    click_job(100)
    server = processes.server("--key-file", write("job.key", KEY + "\n"))
    command = [*job(*JOB, "train.epochs=1"), "--servers", server.address]
    assert "if it has a job key" in error(*command, code=5)
    assert "another job key" in error(*command, "--key-file", write("wrong.key", KEY + "!"), code=5)
    assert "at least 16 characters" in error(*command, "--key-file", write("short.key", "abc"), code=2)

    # Even one that has learnt the server's public key. libsodium hashes a seed with SHA-512 to make the secret key.
    seed = hashlib.blake2b(f"rectool server {KEY}".encode(), digest_size=32).digest()
    server_key = zmq.curve_public(z85.encode(hashlib.sha512(seed).digest()[:32]))
    public, secret = zmq.curve_keypair()
    stranger = dealer(
        processes, server.address, curve_serverkey=server_key, curve_publickey=public, curve_secretkey=secret
    )
    events = stranger.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_SUCCEEDED)
    stranger.connect(f"tcp://localhost:{server.address.split(':')[1]}")
    assert (
        events.poll(60_000)
        and struct.unpack_from("<H", events.recv_multipart()[0])[0] == zmq.EVENT_HANDSHAKE_FAILED_AUTH
    )

    assert result(*command, env={"RECTOOL_KEY": KEY})["rows_trained"] == 100
    finish(server)


def test_a_server_listed_twice_is_refused(processes):
    click_job(100)
    address = processes.server().address
    assert "place in --servers is '2 of 2'" in error(*job(*JOB), "--servers", f"{address},{address}", code=5)
