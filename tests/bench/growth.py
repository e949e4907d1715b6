"""Costs that must grow no faster than the job. Each is measured at two sizes, four times apart."""

import random
import shutil
from pathlib import Path

from common import Figure, in_turn, medians, rectool

FACTOR = 4
# Time that grew with the square of the size would give 16.
MOST_GROWTH = 5


def write_files(count):
    directory = Path(f"files-{count}")
    directory.mkdir(exist_ok=True)
    for number in range(count):
        rows = "".join(f"{row % 2},u{(number + row) % 50}\n" for row in range(20))
        (directory / f"{number}.csv").write_text("label,user\n" + rows)
    return directory


def train(data, *settings, output="run"):
    return ["train", "--data", data, "--output", output, "--overwrite", "--set", "train.epochs=1", *settings]


def filling_a_cache(files):
    return train(write_files(files), "model.type=lr", "data.cache=cache")


def checking_against_a_run(files):
    rectool(*train(write_files(100), "model.type=lr", output="checked"))
    return ["check-data", "--run", "checked", "--data", write_files(files)]


def scoring_classes(classes):
    Path("classes.csv").write_text("label,user\n" + "".join(f"{row % 7},{row % 5}\n" for row in range(100)))
    label = f"data.label={{label: {{classes: {classes}}}}}"
    return train("classes.csv", label, "data.holdout=0.2", "model.type=lr", "eval.metrics=[precision_recall]")


def reading_slots(slots):
    names = [f"slot{number}" for number in range(slots)]
    Path(f"wide-{slots}.csv").write_text(",".join(["label", *names]) + "\n" + f"0{',1' * slots}\n1{',2' * slots}\n")
    entries = "".join(f"    {name}: {{size: 10}}\n" for name in names)
    Path(f"wide-{slots}.yaml").write_text(f"data:\n  label: label\n  sparse:\n{entries}")
    return ["-c", f"wide-{slots}.yaml", "--model", "lr"], f"wide-{slots}.csv"


def training_on_slots(slots):
    config, data = reading_slots(slots)
    return [*train(data), *config]


def checking_slots(slots):
    config, data = reading_slots(slots)
    return ["check-data", *config, "--data", data]


def keeping_checkpoints(count):
    draw = random.Random(0)
    rows = "".join(f"{draw.randrange(2)},{draw.randrange(9)}\n" for _ in range(count))
    Path(f"steps-{count}.csv").write_text("label,user\n" + rows)
    settings = ["model.type=lr", "train.batch_size=1", "train.checkpoint_every=1", f"train.keep_checkpoints={count}"]
    return train(f"steps-{count}.csv", *settings, "train.threads=1")


JOBS = [
    ("Filling a cache", "files", 500, filling_a_cache),
    ("`check-data --run`", "files", 1000, checking_against_a_run),
    ("`precision_recall`", "classes", 2000, scoring_classes),
    ("Training", "slots", 5000, training_on_slots),
    ("`check-data`", "slots", 5000, checking_slots),
    ("Keeping checkpoints", "checkpoints", 500, keeping_checkpoints),
]


def cpu_seconds(command):
    for directory in ("run", "cache"):
        shutil.rmtree(directory, ignore_errors=True)
    return rectool(*command)["all_cpu_seconds"]


def growth():
    for work, unit, size, prepare in JOBS:
        commands = prepare(FACTOR * size), prepare(size)
        rounds = in_turn(*(lambda command=command: cpu_seconds(command) for command in commands))
        detail = "{:.2f} CPU seconds against {:.2f}".format(*medians(rounds))
        ratios = [large / small for large, small in rounds]
        yield Figure(f"{work}, {FACTOR * size:,} {unit} against {size:,}", ratios, MOST_GROWTH, detail, at_most=True)
