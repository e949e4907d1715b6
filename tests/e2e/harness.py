"""Runs the executable as a user would, in the test's own directory."""

import csv
import json
import math
import os
import random
import struct
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECTOOL = os.environ.get("RECTOOL", str(ROOT / "build" / "rectool"))
PYTHON = ROOT / "build/venv-tests/bin/python"  # for the examples that need packages from PyPI
SANITIZED = bool(os.environ.get("RECTOOL_SANITIZE"))
# TSan's time grows with the square of the addresses that race, even if the race is suppressed, as word2vec's is.
TSAN = os.environ.get("RECTOOL_SANITIZE") == "thread"
ELEMENTS = {"U8": "B", "F32": "f", "U64": "Q"}
SMALL = ["model.embedding_dim=4", "model.hidden=[8]"]


def run(*arguments, code=0, env=None):
    done = subprocess.run(
        [RECTOOL, *map(str, arguments)], capture_output=True, text=True, timeout=300, env=os.environ | (env or {})
    )
    assert code is None or done.returncode == code, done.stderr
    return done


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([RECTOOL, *map(str, arguments)], **options)


def result(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def error(*arguments, code, env=None):
    """The message of a command that must fail, which --json and stderr must agree on."""
    done = run(*arguments, "--json", code=code, env=env)
    message = json.loads(done.stdout)["error"]
    assert message in done.stderr
    return message


def job(*settings, output="run", config="job.yaml"):
    return ["train", "-c", config, "--output", output, *(["--set", *settings] if settings else [])]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def codes(report):
    return {warning["code"] for warning in report["warnings"]}


def clicks(rows, seed=0):
    """Rows with a signal in the user, the shop, their pairing and the price."""
    draw = random.Random(seed)
    for _ in range(rows):
        user, shop, price = draw.randrange(30), draw.randrange(10), round(draw.uniform(0, 20), 2)
        logit = 1.5 * math.sin(user) + math.cos(3 * shop) + (user + shop) % 2 - price / 10
        yield {
            "click": int(draw.random() < 1 / (1 + math.exp(-logit))),
            "user": f"u{user}",
            "shop": shop,
            "price": price,
        }


def as_csv(rows, delimiter=","):
    rows = list(rows)
    return "".join(delimiter.join(map(str, line)) + "\n" for line in [rows[0], *(row.values() for row in rows)])


def as_slots(rows):
    return "".join(" ".join(f"{name}:{value}" for name, value in row.items()) + "\n" for row in rows)


def click_job(rows=2000):
    write("train.csv", as_csv(clicks(rows)))
    write("valid.csv", as_csv(clicks(500, seed=1)))
    write("job.yaml", "data: {train: train.csv, valid: valid.csv, label: click}\ntrain: {batch_size: 64}\n")


def predictions(*arguments):
    return list(csv.DictReader(run("predict", *arguments).stdout.splitlines(keepends=True)))


def scores(directory, data="valid.csv", column="click_score"):
    return [float(row[column]) for row in predictions("--run", directory, "--data", data)]


def tensor_bytes(report):
    return [Path(report["checkpoint"], name).read_bytes() for name in ("model.safetensors", "optimizer.safetensors")]


def tensors(checkpoint):
    """The model's tensors as flat lists, read by the documented format."""
    data = Path(checkpoint, "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: list(
            struct.unpack_from(
                f"<{math.prod(entry['shape'])}{ELEMENTS[entry['dtype']]}",
                data,
                start + entry["data_offsets"][0],
            )
        )
        for name, entry in json.loads(data[8:start]).items()
    }


def checkpoints(directory="run"):
    return sorted(int(path.name.removeprefix("step-")) for path in Path(directory).glob("checkpoints/step-*"))


def history(kind, directory="run"):
    lines = map(json.loads, Path(directory, "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["kind"] == kind]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def as_user(*arguments):
    """Runs it without root's right to read everything."""
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    return subprocess.run([*unprivileged, RECTOOL, *arguments], capture_output=True, text=True, timeout=300)


def onnx_outputs(model, data):
    """What the example script gets from an exported model."""
    return json.loads(subprocess.check_output([PYTHON, ROOT / "examples/serving/score.py", model, data]))


def zstd(data, *options):
    return subprocess.run(["zstd", *options], input=data, capture_output=True, check=True).stdout
