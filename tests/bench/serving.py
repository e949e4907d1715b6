"""The server and the library, against FastAPI and onnxruntime. The load comes from wrk, on the same cores."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import onnx_server
import pyarrow
from common import RECTOOL, ROOT, THREADS, Figure, in_turn, medians, ratios_of, rectool, verdict
from scale import DIM, KEYS, keys_job
from speed import deepfm_job

CANDIDATES, CONNECTIONS, SECONDS = 100, 8, 5
SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", "600"))
WRK_SCRIPT = """wrk.method = "POST"
wrk.body = io.open("request.json"):read("*a")
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def prepare():
    """Trains DeepFM, and gives a request whose context has the numbers and half the slots."""
    run = rectool(*deepfm_job())["output"]
    rectool("export", "--run", run, "--format", "onnx", "--output", "model.onnx")
    lines = next(Path("criteo/valid").iterdir()).read_text().splitlines()[:CANDIDATES]
    tokens = [[token.split(":") for token in line.split()] for line in lines]
    rows = [{name: int(value) for name, value in row if name.isdigit()} for row in tokens]
    context = {name: value for name, value in rows[0].items() if int(name) <= 13}
    context["dense_feature"] = [float(value) for name, value in tokens[0] if name == "dense_feature"]
    request = {"context": context, "rows": [{name: row[name] for name in row if name not in context} for row in rows]}
    Path("request.json").write_text(json.dumps(request))
    Path("post.lua").write_text(WRK_SCRIPT)
    return run, request


def post(address, body):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/score", body) as answer:
        return json.load(answer)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def our_server(run, *options):
    with running(RECTOOL, "serve", "--run", run, "--listen", "127.0.0.1:0", *options, stdout=subprocess.PIPE) as server:
        yield server.stdout.readline().strip(), server.pid


@contextlib.contextmanager
def their_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--app-dir", Path(__file__).parent, "--port", port, "--workers", THREADS, "--no-access-log"]
    with running(sys.executable, "-m", "uvicorn", "--factory", "onnx_server:make_app", *options):
        time.sleep(10)
        yield f"127.0.0.1:{port}"


def load(address, seconds=SECONDS):
    """Gives the requests per second, the 99th percentile in milliseconds, and the failures."""
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", "post.lua", f"http://{address}/score"]
    last_line = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()[-1]
    return list(map(float, last_line.split()))


def calls_per_second(call):
    call()
    start = time.perf_counter()
    for _ in range(500):
        call()
    return 500 / (time.perf_counter() - start)


def serve():
    run, request = prepare()
    with our_server(run, "--threads", THREADS) as (ours, _), their_server() as theirs:
        answers = [post(each, json.dumps(request).encode())["scores"]["click_score"] for each in (ours, theirs)]
        np.testing.assert_allclose(*answers, atol=1e-5)
        rounds = in_turn(lambda: load(ours), lambda: load(theirs))
    assert not any(side[2] for each in rounds for side in each)
    speeds, tails = ([[side[measure] for side in each] for each in rounds] for measure in (0, 1))
    yield Figure(
        "Serving against FastAPI", ratios_of(speeds), 3, "{:,.0f} requests/s against {:,.0f}".format(*medians(speeds))
    )
    yield Figure(
        "Its 99th percentile", ratios_of(tails), 1, "{:.1f} ms against {:.1f}".format(*medians(tails)), at_most=True
    )

    sys.path.append(str(ROOT / "build/python"))
    import rectool as library

    model, session = library.load(run, settings={"train.threads": 1}), onnx_server.open_session()
    table = pyarrow.Table.from_pylist([row | request["context"] for row in request["rows"]])
    tensors = onnx_server.tensors_of(request)
    rounds = in_turn(
        lambda: calls_per_second(lambda: model.predict(table)),
        lambda: calls_per_second(lambda: session.run(None, tensors)),
    )
    detail = "{:,.0f} calls/s from raw values against {:,.0f} from tensors, on one thread".format(*medians(rounds))
    yield Figure("Scoring from Python against onnxruntime", ratios_of(rounds), 1.5, detail)


def memory_of(pid, field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def soak():
    """Good requests, while the model is reloaded, and other clients are slow or send nonsense."""
    run, _ = prepare()
    rectool("train", "--init-from", run, "--data", "criteo/valid", "--output", "next", "--overwrite")
    body, draw, done = Path("request.json").read_bytes(), np.random.default_rng(0), threading.Event()
    memory, refusals, slow = [], [], []

    def point_to(target):
        os.symlink(target, "link")
        os.replace("link", "current")

    def disturb(address, pid):
        host, port = address.split(":")
        while not done.is_set():
            memory.append(memory_of(pid, "VmRSS"))
            point_to([run, "next"][len(memory) % 2])
            for _ in range(30):
                slow.append(socket.create_connection((host, int(port))))
                slow[-1].sendall(b"POST /score HTTP/1.1\r\nContent-Length: 99999\r\n\r\n" + body[:500])
                if len(slow) > 100:
                    slow.pop(0).close()
                broken = np.frombuffer(body, np.uint8).copy()
                broken[draw.integers(len(body), size=3)] = draw.integers(256, size=3)
                try:
                    post(address, broken.tobytes())
                except urllib.error.HTTPError as refusal:
                    refusals.append(refusal.code)
                time.sleep(0.1)

    point_to(run)
    with our_server("current", "--timeout", 5) as (address, pid):
        thread = threading.Thread(target=disturb, args=(address, pid))
        thread.start()
        speed, _, failures = load(address, SOAK_SECONDS)
        done.set()
        thread.join()
    early, late = (np.median(part) / 2**20 for part in np.array_split(memory, 5)[1::3])
    holds = failures == 0 and set(refusals) == {400} and late < 1.1 * early
    yield (
        f"{speed * SOAK_SECONDS:,.0f} good requests, {failures:.0f} lost, with {len(memory)} reloads and {len(refusals):,} "
        f"malformed requests; {early:.0f} MiB in the second fifth and {late:.0f} in the last: {verdict(holds)}"
    )


def serve_large():
    run = rectool(*keys_job(KEYS), f"train.max_steps={KEYS // 5120 + 1}", "data.shuffle=false", "--overwrite")["output"]
    start = time.perf_counter()
    with our_server(run) as (address, pid):
        post(address, b'{"rows": [{"ids": [10000001]}]}')
        seconds, peak = time.perf_counter() - start, memory_of(pid, "VmHWM")
    yield Figure(
        "The first answer of a model of 50 million keys",
        [seconds],
        20,
        "from the start of the process",
        "{:.1f} s",
        True,
    )
    stored = KEYS * (8 + 4 * DIM)
    yield Figure(
        "Its memory against its keys and weights",
        [peak / stored],
        1.4,
        f"{peak / 1e9:.2f} GB against {stored / 1e9:.2f}",
        at_most=True,
    )
