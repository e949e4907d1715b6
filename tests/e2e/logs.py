"""Logs with a planted signal, and short ways to train on them."""

import csv
import math
import random
from pathlib import Path

import yaml
from harness import result

QUICK = ["model.embedding_dim=8", "model.hidden=[16]", "train.optimizer.lr=0.01"]


def coin(draw, logit):
    return int(draw.random() < 1 / (1 + math.exp(-logit)))


def effect(number):
    """A fixed number for each id, which has nothing to do with the id's size."""
    return random.Random(number).gauss(0, 1)


def events(count, seed):
    """Rows that a model can learn by heart: most visitors come once or twice, and each row has its own basket."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        page, basket = draw.randrange(40), round(draw.uniform(0, 9), 3)
        click = coin(draw, 1.5 * effect(page) + 0.2 * basket - 1)
        rows.append({"visitor": f"v{draw.randrange(5000)}", "page": f"p{page}", "basket": basket, "click": click})
    return rows


def save(name, rows, encoding="utf-8", **dialect):
    rows = list(rows)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with open(name, "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n", **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return name


def training(data, *settings, output="run"):
    files = [data] if isinstance(data, str) else data
    return ["train", "--data", *files, "--label", "click", "--output", output, "--set", *QUICK, *settings]


def train(data, *settings, output="run"):
    return result(*training(data, *settings, output=output), "--overwrite")


def auc(report):
    return report["metrics"]["click"]["auc"]


def measured(data, run="run"):
    return result("eval", "--run", run, "--data", data)


def saved_data(run="run"):
    return yaml.safe_load(Path(run, "config.yaml").read_text())["data"]


def warning(report, code):
    (message,) = [each["message"] for each in report["warnings"] if each["code"] == code]
    return message
