"""What the benchmarks share: running rectool, and running two things in turn."""

import json
import os
import statistics
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECTOOL = os.environ.get("RECTOOL", ROOT / "build" / "rectool")
THREADS = 2
# The shape of `synth --shape criteo`, and of the models that are timed on it.
SLOTS, DENSE, IDS = 26, 13, 1_000_000
DIM, HIDDEN = 10, 400
DLRM_BOTTOM, DLRM_TOP = [512, 256, 128], [1024, 1024, 512, 256]
ROUNDS = int(os.environ.get("ROUNDS", "5"))


def rectool(*arguments):
    """The command's JSON, with its CPU seconds (children included) and peak memory added."""
    command = [RECTOOL, *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, report.get("error")
    return report | {"cpu_seconds": usage.ru_utime + usage.ru_stime}


def predict(run, data, *options):
    output = Path(run, "scores.csv")
    subprocess.run(
        [RECTOOL, "predict", "--run", run, "--data", data, "--output", output, *map(str, options)],
        check=True,
        capture_output=True,
    )
    return output


def in_turn(ours, theirs):
    """The median of each, and the median of their ratios. Taking turns puts the machine's noise on both."""
    pairs = [(ours(), theirs()) for _ in range(ROUNDS)]
    return *map(statistics.median, zip(*pairs, strict=True)), statistics.median(a / b for a, b in pairs)


def verdict(holds):
    return "ok" if holds else "MISSED"
