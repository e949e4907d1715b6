"""What the benchmarks share: running rectool, and running two things in turn."""

import json
import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECTOOL = os.environ.get("RECTOOL", ROOT / "build" / "rectool")
THREADS = 2
# The shape of `synth --shape criteo`, and of the models that are timed on it.
SLOTS, DENSE, IDS = 26, 13, 1_000_000
DIM, HIDDEN = 10, 400
DLRM_BOTTOM, DLRM_TOP = [512, 256, 128], [1024, 1024, 512, 256]
CORPUS, QUESTIONS = (
    os.path.abspath(os.environ[name]) if name in os.environ else None for name in ("CORPUS", "QUESTIONS")
)
ROUNDS = int(os.environ.get("ROUNDS", "5"))


def rectool(*arguments, cores=None, env=None, program=RECTOOL):
    """The command's JSON, with its whole time added. `cores` confines it, since it reads files on a thread of its own."""
    command = [program, *map(str, arguments), "--json"]
    if cores:
        command = ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[-cores:])), *command]
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | (env or {})
    ) as process:
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, report.get("error")
    return report | {"all_cpu_seconds": usage.ru_utime + usage.ru_stime, "wall_seconds": time.perf_counter() - start}


def predict(run, data, *options):
    output = Path(run, "scores.csv")
    subprocess.run(
        [RECTOOL, "predict", "--run", run, "--data", data, "--output", output, *map(str, options)],
        check=True,
        capture_output=True,
    )
    return output


def corpus_files(lines=200_000):
    """The text and the questions that CORPUS and QUESTIONS name, or else so many lines that are generated."""
    if CORPUS is None:
        rectool("synth", "--shape", "text", "--rows", lines, "--output", "words")
        return "words/text.txt", "words/questions.txt"
    return CORPUS, QUESTIONS


def in_turn(*measures):
    """Each round's results. Taking turns puts the machine's noise on all sides."""
    return [[measure() for measure in measures] for _ in range(ROUNDS)]


def medians(rounds):
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def ratios_of(rounds):
    return [first / second for first, second, *_ in rounds]


def verdict(holds):
    return "ok" if holds else "MISSED"


@dataclass
class Figure:
    """A measure that has a target."""

    work: str
    rounds: list[float]
    target: float
    detail: str
    form: str = "{:.2f} x"
    at_most: bool = False

    @property
    def median(self):
        return statistics.median(self.rounds)

    @property
    def holds(self):
        return self.margin(self.median) >= 1

    @property
    def goal(self):
        return ("at most " if self.at_most else "") + self.show(self.target)

    def margin(self, value):
        return self.target / value if self.at_most else value / self.target

    def show(self, value):
        return self.form.format(value)

    def __str__(self):
        return f"{self.work}: {self.show(self.median)}, for {self.goal}: {verdict(self.holds)} ({self.detail})"
