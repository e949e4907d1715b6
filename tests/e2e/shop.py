"""What the tests of recommending share: a made-up shop, and the metrics of lists, computed apart from rectool."""

import csv
import math
import statistics
from collections import defaultdict
from pathlib import Path

from harness import run, write

CONFIG = """data: {train: purchases.csv, user: customer, item: product, time: bought_at, join: {product: products.csv}}
model: {embedding_dim: 16}
"""


def shop_job(rows=4000):
    run("synth", "--shape", "shop", "--rows", rows, "--output", ".")
    write("job.yaml", CONFIG)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def grouped(rows, owner="customer", value="product"):
    groups = defaultdict(list)
    for row in rows:
        groups[row[owner]].append(row[value])
    return groups


def recommended(*options, directory="run"):
    return list(csv.DictReader(run("recommend", "--run", directory, *options).stdout.splitlines()))


def lists(*options, directory="run"):
    return grouped(recommended(*options, directory=directory))


def list_metrics(by_user, targets, k):
    """`targets` has a set of items for each user who counts."""
    terms = defaultdict(list)
    for user, wanted in targets.items():
        ranks = [rank for rank, item in enumerate(by_user[user][:k], 1) if item in wanted]
        ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(k, len(wanted)) + 1))
        terms["recall"].append(len(ranks) / len(wanted))
        terms["ndcg"].append(sum(1 / math.log2(rank + 1) for rank in ranks) / ideal)
        terms["hit"].append(len(ranks) > 0)
        terms["mrr"].append(1 / ranks[0] if ranks else 0)
    return {f"{name}@{k}": statistics.fmean(values) for name, values in terms.items()}
