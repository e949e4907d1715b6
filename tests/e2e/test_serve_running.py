"""How the server runs: reloading, stopping, access and limits."""

import json
import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import SMALL, click_job, job, result, run, wait_until, write
from server import Server, status_of

REQUEST = {"context": {"user": "u1"}, "rows": [{"shop": shop, "price": 2} for shop in range(10)]}
BODY = json.dumps(REQUEST).encode()
HEAD = b"POST /score HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(BODY)


def train(output="run", *settings):
    return result(*job(*SMALL, "train.epochs=1", *settings, output=output), "--overwrite")["checkpoint"]


@pytest.fixture(autouse=True)
def trained(in_scratch_directory):
    click_job(500)
    return train()


def point_to(directory):
    os.symlink(directory, "link")
    os.replace("link", "current")


def test_reloading_fails_no_request_and_mixes_no_answer(trained, processes):
    checkpoints = {"run": trained, "other": train("other", "train.seed=2", "model.type=dcn")}
    point_to("run")
    server = Server(processes, directory="current")
    done = threading.Event()

    def ask():
        connection, answers = server.connect(), set()
        while not done.is_set():
            answer = server.call("/score", REQUEST, connection=connection)
            answers.add((answer["checkpoint"], *answer["scores"]["click_score"]))
        return answers

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask) for _ in range(3)]
        try:
            for directory in ["other", "run"] * 2:
                point_to(directory)
                wait_until(lambda wanted=checkpoints[directory]: server.call("/schema")["checkpoint"] == wanted)
        finally:
            done.set()
    answers = set().union(*(client.result() for client in clients))
    assert sorted(answer[0] for answer in answers) == sorted(checkpoints.values())
    assert server.metrics()["reloads_total",] == 4
    server.stop()


def test_a_run_that_cannot_be_served_leaves_the_old_one(processes):
    point_to("run")
    server = Server(processes, directory="current")
    before = server.call("/score", REQUEST)
    damaged = Path(train("damaged"), "model.safetensors")
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"x")
    run(*job("train.optimizer={type: sgd, lr: 1e30}", output="failed"), code=4)
    for directory in ("damaged", "failed", "nowhere"):
        point_to(directory)
        wait_until(lambda: server.call("/health")["reload_failing"])
        assert server.call("/score", REQUEST) == before
        point_to("run")
        wait_until(lambda: not server.call("/health")["reload_failing"])

    training = processes.start(*job(*SMALL, "train.epochs=1000000"), "--overwrite", stderr=None)
    wait_until(lambda: server.metrics()["reload_failing",] == 1)
    training.kill()
    training.wait()
    shutil.rmtree("run")
    assert server.call("/score", REQUEST) == before
    train("run", "train.seed=3")
    wait_until(lambda: server.call("/score", REQUEST)["scores"] != before["scores"])
    assert "model.safetensors" in server.stop()


def test_a_named_checkpoint_of_an_unfinished_run_replaces_nothing(processes):
    run(*job("train.epochs=1000000", "train.max_steps=1", output="other"))
    write("other/state.json", json.dumps({"state": "interrupted"}))
    point_to("run")
    server = Server(processes, "--checkpoint", "last", directory="current")
    before = server.call("/score", REQUEST)
    point_to("other")
    wait_until(lambda: server.call("/health")["reload_failing"])
    assert server.call("/score", REQUEST) == before


def test_a_row_that_overflows_spoils_no_other(processes):
    write("job.yaml", "data: {train: train.csv, label: click, dense: {price: {transform: none}}}")
    train("run", "model.type=dcn")
    answer = Server(processes).call("/score", {"rows": [{"price": 1}, {"price": 3e38}, {"price": 1}]})
    first, extreme, last = answer["scores"]["click_score"]
    assert 0 < first == last < 1 and extreme is None and [each["row"] for each in answer["errors"]] == [1]


def test_sigterm_finishes_the_requests_that_have_begun(processes):
    server = Server(processes)
    idle, begun = server.raw(), server.raw(HEAD + BODY[:9])
    server.call("/health")
    server.process.terminate()
    assert idle.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        server.raw()
    begun.sendall(BODY[9:])
    assert status_of(begun) == 200 and server.process.wait(60) == 0


def test_access(processes):
    assert "--key-file" in run("serve", "--run", "run", "--listen", "0.0.0.0:0", code=2).stderr
    assert "at least 16" in run("serve", "--run", "run", "--key-file", write("key", "short"), code=2).stderr
    plain = Server(processes)
    plain.call("/schema", status=403, headers={"Host": "rebound.example:80"})
    plain.call("/schema", headers={"Host": "LOCALHOST:80", "Origin": "http://localhost:3000"})
    for origin in ("https://site.example", "null"):
        plain.call("/score", REQUEST, 403, {"Origin": origin})
    assert "cannot listen" in run("serve", "--run", "run", "--listen", plain.address, code=1).stderr

    key = "0123456789abcdef"
    guarded = Server(processes, "--key-file", write("key", f"\ufeff{key}\r\n"))
    guarded.call("/health")
    for wrong in ("", "Bearer", f"Bearer {key[:-1]}", f"Bearer {key * 2}", f"Basic {key}"):
        guarded.call("/score", REQUEST, 401, {"Authorization": wrong})
    guarded.call("/metrics", status=401)
    guarded.call("/score", REQUEST, headers={"Authorization": f"Bearer {key}", "Host": "proxy.example"})
    assert key not in guarded.stop()


def test_what_is_malformed_or_past_a_limit_is_refused(processes):
    server = Server(processes, "--timeout", 2)
    slow = [server.raw(HEAD[:9]), server.raw(HEAD + BODY[:9])]
    idle = server.raw()
    deep = b'{"rows": [' + b'{"a":' * 100_000 + b"1" + b"}" * 100_000 + b"]}"
    for body in (b"", b"[]", b"{}", b'{"rows": [1]}', b'{"rows": [{"a": }]}', b'{"rows": []} x', b"\xff", deep):
        server.call("/score", body, 400)
    server.call("/score", b" " * (4 << 20) + b" ", 413)
    server.call("/score", {"rows": [{}] * 10_001}, 413)
    server.call("/score", {"context": {"user": list(range(1000))}, "rows": [{}] * 3000}, 413)
    server.call("/health", status=431, headers={"Padding": "x" * 40_000})
    server.call("/score", status=405)
    assert status_of(server.raw(b"\x16\x03\x01 this is TLS\r\n\r\n")) == 400
    assert [status_of(each) for each in slow] == [408, 408] and idle.recv(1) == b""
    server.stop()


def test_the_forms_that_clients_use(processes):
    server = Server(processes)
    expected = server.call("/score", REQUEST)
    assert server.call("/score", json.dumps(REQUEST, indent=2).encode()) == expected
    chunked = server.connect()
    chunked.request("POST", "/score?trace=1", iter([BODY[:5], BODY[5:]]))
    assert json.load(chunked.getresponse()) == expected

    waiting = server.raw(HEAD.replace(b"\r\n", b"\r\nExpect: 100-continue\r\n", 1))
    assert waiting.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    waiting.sendall(BODY)
    assert status_of(waiting) == 200
    pipelined = server.raw((HEAD + BODY) * 3 + b"HEAD /health HTTP/1.0\r\n\r\n")
    pipelined.shutdown(socket.SHUT_WR)
    answers = pipelined.makefile("rb").read()
    assert answers.count(b" 200 OK") == 4 and answers.endswith(b"\r\n\r\n")
    server.stop()


def test_overload_gets_503(processes):
    train("run", "model.hidden=[512, 512]")
    server = Server(processes, "--threads", 1, "--max-waiting", 1, "--max-connections", 12)
    body = json.dumps({"rows": [{}] * 10_000}).encode()
    clients = [server.raw() for _ in range(12)]
    assert status_of(server.raw()) == 503
    for client in clients:
        client.sendall(b"POST /score HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
    assert {status_of(client) for client in clients} == {200, 503}
    for client in clients:
        client.close()
    wait_until(lambda: status_of(server.raw(HEAD + BODY)) == 200)
    server.stop()
