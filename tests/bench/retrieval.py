"""Recommending, against PyTorch, implicit and Faiss.

EVENTS names a directory with train.csv and test.csv, whose columns are `user` and `item`. By default they are generated.
"""

import os
import subprocess
import time
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import scipy.sparse
import torch
from common import RECTOOL, THREADS, Figure, in_turn, medians, ratios_of, rectool
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits
from torch.nn import functional

EVENTS = Path(os.environ["EVENTS"]).resolve() if "EVENTS" in os.environ else None
DIM, NEGATIVES, TARGETS, HISTORY, BATCH, TOP = 64, 1024, 8, 200, 4096, 20
TIMED_STEPS = 100
TRAIN = ["train", "--data", "train.csv", "--user", "user", "--item", "item", "--output", "run", "--overwrite"]


def load():
    """Writes train.csv and test.csv, and gives them as matrices of users by items."""
    if EVENTS:
        parts = [pd.read_csv(EVENTS / f"{name}.csv") for name in ("train", "test")]
    else:
        rectool("synth", "--shape", "shop", "--rows", 1_000_000, "--output", "shop")
        names = {"customer": "user", "product": "item"}
        parts = [pd.read_csv(f"shop/{name}.csv").rename(columns=names) for name in ("purchases", "later")]
    both = pd.concat(parts, keys=["train", "test"])[["user", "item"]].drop_duplicates()
    both = both.apply(lambda column: pd.factorize(column)[0])
    for name in ("train", "test"):
        both.loc[name].to_csv(f"{name}.csv", index=False)
        part = both.loc[name]
        yield scipy.sparse.csr_matrix((np.ones(len(part), np.float32), (part.user, part.item)), tuple(both.max() + 1))


def torch_batches(train):
    """The examples that rectool makes of a log without times, as tensors."""
    draw = np.random.default_rng(1)
    examples = []
    for user, items in enumerate(np.split(train.indices, train.indptr[1:-1])):
        size = min(max(len(items) // 4, 1), TARGETS)
        examples += [(user, items, first, size) for first in range(0, len(items), size)]
    chance = np.sqrt(np.asarray(train.sum(0)).ravel())
    chance /= chance.sum()
    order = iter(draw.permutation(len(examples)))
    for _ in range(TIMED_STEPS):
        users, targets, histories = [], [], []
        while sum(map(len, targets)) < BATCH:
            user, items, first, size = examples[next(order)]
            users.append(user)
            targets.append(items[first : first + size])
            histories.append(np.delete(items, slice(first, first + size))[-HISTORY:])
        negatives = draw.choice(len(chance), NEGATIVES, p=chance)
        place = np.full(len(chance), -1)
        place[negatives] = np.arange(NEGATIVES)
        own = [place[np.concatenate(each)] for each in zip(targets, histories, strict=True)]
        own = [each[each >= 0] for each in own]
        rows = np.arange(len(users))
        arrays = [users, np.concatenate(histories), np.cumsum([0, *map(len, histories[:-1])]), negatives]
        arrays += [np.concatenate(targets), np.repeat(rows, list(map(len, targets)))]
        arrays += [np.repeat(rows, list(map(len, own))), np.concatenate(own)]
        correction = torch.tensor(-np.log(NEGATIVES * chance[negatives]), dtype=torch.float32)
        yield *(torch.tensor(each, dtype=torch.int64) for each in arrays), correction


def torch_speed(train, batches, sparse):
    user_table, item_table = (torch.nn.Parameter(0.01 * torch.randn(rows, DIM)) for rows in train.shape)
    popularity = torch.nn.Parameter(torch.zeros(3))
    counts = torch.log1p(torch.tensor(np.asarray(train.sum(0)).T) * torch.tensor([0.02, 0.1, 1]))
    tables = [user_table, item_table]
    optimizers = [torch.optim.SparseAdam(tables, 0.01) if sparse else torch.optim.Adam(tables, 0.01, fused=True)]
    optimizers.append(torch.optim.Adam([popularity], 0.01, fused=True))
    start = time.perf_counter()
    for users, history, offsets, negatives, targets, owners, masked_rows, masked, correction in batches:
        ids = functional.embedding(users, user_table, sparse=sparse) * functional.dropout(
            torch.ones(len(users), 1), 0.3
        )
        pooled = functional.embedding_bag(history, item_table, offsets, sparse=sparse)
        queries = functional.normalize(ids + functional.normalize(pooled)) / 0.1
        items = torch.cat([negatives, targets])
        vectors = functional.normalize(functional.embedding(items, item_table, sparse=sparse))
        biases = counts[items] @ popularity
        sampled = torch.addmm(biases[:NEGATIVES] + correction, queries, vectors[:NEGATIVES].T)
        sampled[masked_rows, masked] = -1e4
        own = (queries[owners] * vectors[NEGATIVES:]).sum(1) + biases[NEGATIVES:]
        totals = sampled.exp().sum(1).index_add(0, owners, own.exp())
        (totals.log()[owners] - own).mean().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    return sum(len(batch[4]) for batch in batches) / (time.perf_counter() - start)


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def two_tower():
    train, _ = load()
    batches = list(torch_batches(train))
    job = [*TRAIN, "--set", "train.epochs=1", f"train.batch_size={BATCH}", f"train.threads={THREADS}"]
    rounds = in_turn(
        lambda: rectool(*job)["rows_per_second"],
        lambda: max(torch_speed(train, batches, each) for each in (True, False)),
    )
    detail = "{:,.0f} events/s against {:,.0f}".format(*medians(rounds))
    yield Figure("Two towers against PyTorch", ratios_of(rounds), 3, detail)

    vectors = {}
    for table in ("user", "item"):
        rectool("export", "--run", "run", "--table", table, "--format", "tsv", "--output", "vectors.tsv")
        rows = pd.read_csv("vectors.tsv", sep="\t", header=None, index_col=0).sort_index()
        vectors[table] = np.ascontiguousarray(rows.to_numpy(np.float32)[:, :DIM])
    faiss.omp_set_num_threads(THREADS)
    index = faiss.IndexFlatIP(DIM)
    index.add(vectors["item"])
    model = AlternatingLeastSquares(factors=DIM, num_threads=THREADS, use_gpu=False)
    model.user_factors, model.item_factors = vectors["user"], vectors["item"]
    users = np.arange(len(vectors["user"]))
    seen = train[users][:, : len(vectors["item"])]
    command = [RECTOOL, "recommend", "--run", "run", "--top", str(TOP), "--output", "top.csv"]
    rounds = in_turn(
        lambda: seconds_of(lambda: subprocess.run(command, check=True, capture_output=True)),
        lambda: seconds_of(lambda: model.recommend(users, seen, N=TOP)),
        lambda: seconds_of(lambda: index.search(vectors["user"], TOP)),
    )
    times = medians(rounds)
    for peer, name in enumerate(("implicit", "Faiss"), 1):
        detail = f"{times[0]:.2f} s from start to exit, against {times[peer]:.2f} s for the search alone"
        yield Figure(f"Top {TOP} for all users against {name}", [each[peer] / each[0] for each in rounds], 1, detail)


def recall(lists, test):
    counts = np.diff(test.indptr)
    hits = np.asarray(test[np.repeat(np.arange(len(lists)), TOP), lists.ravel()]).reshape(-1, TOP).sum(1)
    return (hits[counts > 0] / counts[counts > 0]).mean()


def two_tower_quality():
    train, test = load()
    seconds = rectool(*TRAIN, "--set", "eval.seen=drop")["wall_seconds"]
    ours = rectool("eval", "--run", "run", "--data", "test.csv", "--set", f"eval.k={TOP}")["metrics"]["item"]
    yield f"Two towers with no config: recall@{TOP} {ours[f'recall@{TOP}']:.4f} after {seconds:.0f} s"
    for factors, alpha, regularization in ((64, 40, 0.1), (128, 40, 10)):
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                factors, regularization, alpha, num_threads=THREADS, use_gpu=False, random_state=1
            )
            seconds = seconds_of(lambda model=model: model.fit(train, show_progress=False))
        lists, _ = model.recommend(np.arange(train.shape[0]), train, N=TOP)
        yield f"  ALS with {factors} factors: {recall(lists, test):.4f} after {seconds:.0f} s"


def two_tower_memory():
    """Users and items double together, so a sum doubles and a product grows four times."""

    def peak_of(*arguments):
        done = subprocess.run(["time", "--format=%M", RECTOOL, *arguments], check=True, capture_output=True, text=True)
        return int(done.stderr.split()[-1]) * 1024

    peaks = []
    for count in (500_000, 1_000_000):
        draw = np.random.default_rng(1)
        ids = {name: draw.permutation(3 * count) % count for name in ("user", "item")}
        pd.DataFrame(ids).to_csv("train.csv", index=False)
        np.savetxt("users.txt", np.arange(count // 100), "%d")
        lists = ["recommend", "--run", "run", "--users", "users.txt", "--output", "top.csv"]
        peaks.append([peak_of(*TRAIN, "--set", "train.epochs=1"), peak_of(*lists)])
    for work, small, large in zip(("train", "list for one user in a hundred"), *peaks, strict=True):
        detail = f"{large / 1e9:.2f} GB against {small / 1e9:.2f}"
        yield Figure(
            f"Memory to {work}: a million users and items against half", [large / small], 2.2, detail, at_most=True
        )
