"""The models that attend over a history, against PyTorch. The models here are written from their papers.

SEQUENCES names a directory with train.csv and test.csv, whose columns are `user`, `item` and `position`. By default
they are generated.
"""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from common import THREADS, Figure, in_turn, medians, predict, ratios_of, rectool, verdict
from safetensors.torch import load_file
from torch.nn import functional

SEQUENCES = Path(os.environ["SEQUENCES"]).resolve() if "SEQUENCES" in os.environ else None
SASREC = ["train", "--data", "train.csv", "--user", "user", "--item", "item", "--time", "position"]
SASREC += ["--model", "sasrec", "--output", "run", "--overwrite"]
DIN = """data:
  train: train.csv
  label: click
  sparse:
    item:
    category:
    items: {table: item, separator: "|", sequence: 50}
    categories: {table: category, separator: "|", sequence: 50, aligned_with: items}
model: {type: din}
"""
RANKER = ["train", "-c", "job.yaml", "--output", "run", "--overwrite"]
HISTORY, NEGATIVES, EVENTS_PER_STEP, ROWS_PER_STEP, TIMED_STEPS = 200, 512, 4096, 512, 60
SASREC_DROPOUT = 0.1
TIMED_SASREC = [*SASREC, "--set", f"model.negatives={NEGATIVES}", f"model.dropout={SASREC_DROPOUT}", "eval.seen=drop"]


class Network:
    """A checkpoint's weights, under the names of rectool's layers."""

    def __init__(self, step, precision=torch.float64, dropout=0.0, sparse=False, device="cpu", run="run"):
        tensors = load_file(f"{run}/checkpoints/step-{step:09}/model.safetensors")
        floats = {name: t for name, t in tensors.items() if t.is_floating_point()}
        self.weights = {name: t.to(device, precision).requires_grad_() for name, t in floats.items()}
        self.keys = {name.split("/")[1]: t.numpy() for name, t in tensors.items() if name.endswith("/keys")}
        self.dropout, self.sparse = dropout, sparse

    def rows_of(self, table, ids):
        return torch.tensor(np.searchsorted(self.keys[table], np.asarray(ids, np.uint64)))

    def embed(self, table, rows):
        return functional.embedding(rows, self.weights[f"table/{table}/weights"], sparse=self.sparse)

    def linear(self, name, x):
        weight, bias = self.weights[f"dense/{name}.weight"], self.weights.get(f"dense/{name}.bias")
        return x @ weight if bias is None else torch.addmm(bias, x, weight)

    def mlp(self, x):
        return self.linear("deep.1", self.linear("deep.0", x).relu()).relu()

    def norm(self, name, x):
        gain, shift = (self.weights[f"dense/{name}.{part}"][0] for part in ("gain", "shift"))
        return functional.layer_norm(x, gain.shape, gain, shift)

    def sasrec(self, items, mask, rows, places):
        """Gives a vector for each of the `items`, which are the true places of the mask. Only attention is padded."""
        x = self.embed("item", items)
        x = x * x.shape[1] ** 0.5 + functional.embedding(places, self.weights["dense/placed.weight"])
        x = functional.dropout(x, self.dropout)
        flat = rows * mask.shape[1] + places
        for block in (1, 2):
            name = f"attention_{block}"
            parts = self.linear(f"{name}.projection", self.norm(f"{name}_norm", x))
            padded = parts.new_zeros(mask.numel(), parts.shape[1]).index_copy(0, flat, parts)
            parts = padded.view(len(mask), 1, mask.shape[1], -1).chunk(3, -1)
            mixed = functional.scaled_dot_product_attention(*parts, is_causal=True).flatten(0, 2).index_select(0, flat)
            x = x + functional.dropout(self.linear(f"{name}_output", mixed), self.dropout)
            name = f"feed_forward_{block}"
            inner = functional.gelu(self.linear(name, self.norm(f"{name}_norm", x)))
            x = x + functional.dropout(self.linear(f"{name}_output", inner), self.dropout)
        return self.norm("user_vector", x)

    def din(self, item, category, items, categories, owners):
        """The entries are not padded, and `owners` has the row of each."""
        target = torch.cat([self.embed("item", item), self.embed("category", category)], 1)
        entries = torch.cat([self.embed("item", items), self.embed("category", categories)], 1)
        repeated = target.index_select(0, owners)
        hidden = self.linear("items_interest.0", torch.cat([entries, repeated, entries * repeated], 1)).relu()
        interest = torch.zeros_like(target).index_add(0, owners, entries * self.linear("items_interest.score", hidden))
        return self.linear("logit", self.mlp(torch.cat([interest, target, interest * target], 1)))[:, 0]

    def xdeepfm(self, *columns):
        found = torch.stack([self.embed(*each) for each in zip(("item", "category"), columns, strict=True)], 1)
        x = fields = found[:, :, 1:]
        sums = []
        for level in range(2):
            weight = self.weights[f"dense/cin.{level}.weight"].view(fields.shape[1], x.shape[1], -1)
            x = torch.einsum("bid,bjd,ijh->bhd", fields, x, weight)
            sums.append(x.sum(2))
        logit = self.linear("cin_logit", torch.cat(sums, 1)) + self.linear("deep_logit", self.mlp(fields.flatten(1)))
        return logit[:, 0] + found[:, :, 0].sum(1) + self.weights["dense/logit.bias"][0]

    def ranker_inputs(self, rows):
        histories = [[int(each) for each in cell.split("|") if each] for cell in rows["items"]]
        items = np.concatenate(histories).astype(int)
        owners = torch.tensor(np.repeat(np.arange(len(rows)), list(map(len, histories))))
        columns = zip(("item", "category") * 2, (rows["item"], rows["category"], items, items % 97), strict=True)
        return *(self.rows_of(*each) for each in columns), owners


def write_impressions(count, catalogue):
    draw = np.random.default_rng(0)
    histories = [draw.zipf(1.15, length) % catalogue for length in draw.integers(0, 51, count)]
    item = draw.zipf(1.15, count) % catalogue
    rows = pd.DataFrame({"click": draw.integers(0, 2, count), "item": item, "category": item % 97})
    rows["items"] = ["|".join(map(str, each)) for each in histories]
    rows["categories"] = ["|".join(map(str, each % 97)) for each in histories]
    rows.to_csv("train.csv", index=False)
    Path("job.yaml").write_text(DIN)
    return rows


def write_events(histories):
    lengths = list(map(len, histories))
    events = {"user": np.repeat(np.arange(len(histories)), lengths), "item": np.concatenate(histories)}
    pd.DataFrame(events | {"position": np.concatenate(list(map(np.arange, lengths)))}).to_csv("train.csv", index=False)


def layout_of(histories):
    """Gives the mask of the padded histories, and the row and the place of each entry."""
    lengths = torch.tensor(list(map(len, histories)))
    mask = torch.arange(lengths.max()) < lengths[:, None]
    return mask, *mask.nonzero(as_tuple=True)


def agreement_line(model, ours, theirs, network, loss):
    loss.backward()
    torch.optim.SGD(network.weights.values(), lr=0.1).step()
    weights = max((network.weights[name] - w).abs().max().item() for name, w in Network(11).weights.items())
    scores = np.abs(theirs.detach().numpy() - ours).max()
    gaps = f"predictions differ by {scores:.1e}, weights after a step by {weights:.1e}"
    return f"{model} against PyTorch: {gaps}: {verdict(max(scores, weights) < 1e-5)}"


def sequence_agreement():
    """An epoch is one batch, so the eleventh step is known to have all the rows."""
    steps = ["--set", "train.epochs=11", "train.batch_size=4096", "train.optimizer={type: sgd, lr: 0.1}"]
    rows = write_impressions(300, 200)
    for model, more in (
        ("din", []),
        ("xdeepfm", ["model.type=xdeepfm", "data.sparse=[item,category]"]),
    ):
        rectool(*RANKER, *steps, *more)
        ours = pd.read_csv(predict("run", "train.csv", "--checkpoint", 10)).click_score.to_numpy()
        network = Network(10)
        inputs = network.ranker_inputs(rows)
        logits = network.din(*inputs) if model == "din" else network.xdeepfm(*inputs[:2])
        loss = functional.binary_cross_entropy_with_logits(logits, torch.tensor(rows.click.to_numpy(float)))
        yield agreement_line(model, ours, logits.sigmoid(), network, loss)

    draw = np.random.default_rng(0)
    histories = [draw.permutation(60)[:length] for length in draw.integers(1, 50, 40)]
    write_events(histories)
    rectool(*SASREC, *steps, "model.dropout=0")
    rectool("export", "--run", "run", "--checkpoint", 10, "--table", "user", "--format", "tsv", "--output", "users.tsv")
    ours = pd.read_csv("users.tsv", sep="\t", header=None, index_col=0).sort_index().to_numpy()
    network = Network(10)
    items, (mask, rows, places) = network.rows_of("item", np.concatenate(histories)), layout_of(histories)
    vectors = network.sasrec(items, mask, rows, places)
    # Each item is predicted at the entry before it, among the items that the user has not had. A first has no entry.
    logits = (vectors.roll(1, 0) * (places > 0)[:, None]) @ network.weights["table/item/weights"].T
    for entry, place in enumerate(places.tolist()):
        logits[entry, items[entry - place : entry]] = -torch.inf
    loss = functional.cross_entropy(logits, items)
    yield agreement_line("sasrec", ours, vectors[mask.sum(1).cumsum(0) - 1], network, loss)


def torch_speed(batches, loss_of, device="cpu", run="run", **options):
    """Gives the better speed of sparse and of dense gradients for the tables. A batch starts with its targets."""
    step = max(int(path.name.removeprefix("step-")) for path in Path(run, "checkpoints").glob("step-*"))
    speeds = []
    for sparse in (True, False):
        network = Network(step, torch.float32, sparse=sparse, device=device, run=run, **options)
        apart = [w for name, w in network.weights.items() if sparse and name.startswith("table/")]
        rest = [w for name, w in network.weights.items() if not (sparse and name.startswith("table/"))]
        optimizers = [torch.optim.Adam(rest, fused=True), *([torch.optim.SparseAdam(apart)] if sparse else [])]
        prepared = [[tensor.to(device) for tensor in batch] for batch in batches(network)]
        # The libraries are loaded, and the optimizers' state is allocated, before the part that is timed.
        for part in (prepared if device == "cuda" else prepared[:2], prepared):
            start = time.perf_counter()
            for batch in part:
                loss_of(network, *batch).backward()
                for optimizer in optimizers:
                    optimizer.step()
                    optimizer.zero_grad()
            rest[0].sum().item()  # waits for a GPU
        speeds.append(sum(len(batch[0]) for batch in prepared) / (time.perf_counter() - start))
    return max(speeds)


def against_pytorch(name, unit, job, *peer, **options):
    job = [*job, "train.epochs=1", f"train.threads={THREADS}"]
    rounds = in_turn(lambda: rectool(*job)["rows_per_second"], lambda: torch_speed(*peer, **options))
    ours, theirs = medians(rounds)
    return Figure(f"{name} against PyTorch", ratios_of(rounds), 2.5, f"{ours:,.0f} {unit}/s against {theirs:,.0f}")


def din():
    rows = write_impressions(200_000, 100_000)

    def batches(network):
        parts = (rows[step * ROWS_PER_STEP : (step + 1) * ROWS_PER_STEP] for step in range(4 * TIMED_STEPS))
        return [(torch.tensor(part.click.to_numpy(np.float32)), *network.ranker_inputs(part)) for part in parts]

    def loss_of(network, clicks, *inputs):
        return functional.binary_cross_entropy_with_logits(network.din(*inputs), clicks)

    yield against_pytorch("DIN", "rows", [*RANKER, "--set", f"train.batch_size={ROWS_PER_STEP}"], batches, loss_of)


def load_histories(users=3000):
    if SEQUENCES:
        events = pd.read_csv(SEQUENCES / "train.csv").sort_values(["user", "position"])
        histories = [items.to_numpy() for _, items in events.groupby("user").item]
    else:
        draw = np.random.default_rng(0)
        # No user repeats an item, since rectool would leave such a target out and PyTorch would not.
        histories = [pd.unique(draw.zipf(1.05, 20 + int(more)) % 3400) for more in draw.exponential(170, users)]
    write_events(histories)
    return histories


def sasrec_batches(histories, events):
    """Gives a function that makes a network's batches, of so many events each."""
    draw = np.random.default_rng(0)
    windows = [items[first:][: HISTORY + 1] for items in histories for first in range(0, len(items) - 1, HISTORY)]

    def batches(network):
        order = iter(draw.permutation(len(windows)))
        prepared = []
        for _ in range(TIMED_STEPS):
            taken = []
            while sum(map(len, taken)) < events:
                taken.append(windows[next(order)])
            inputs, targets = [each[:-1] for each in taken], [each[1:] for each in taken]
            ids = (network.rows_of("item", np.concatenate(each)) for each in (targets, inputs))
            prepared.append((*ids, torch.randint(len(network.keys["item"]), (NEGATIVES,)), *layout_of(inputs)))
        return prepared

    return batches


def sasrec_loss(network, targets, items, negatives, *layout):
    vectors = network.sasrec(items, *layout)
    own = (vectors * network.embed("item", targets)).sum(1)
    sampled = (vectors @ network.embed("item", negatives).T).logsumexp(1)
    return (torch.logaddexp(sampled, own) - own).mean()


def sasrec():
    batches = sasrec_batches(load_histories(), EVENTS_PER_STEP)
    job = [*TIMED_SASREC, f"train.batch_size={EVENTS_PER_STEP}"]
    yield against_pytorch("SASRec", "events", job, batches, sasrec_loss, dropout=SASREC_DROPOUT)


def sasrec_quality():
    if SEQUENCES is None:
        yield "sasrec_quality needs SEQUENCES"
        return
    shutil.copy(SEQUENCES / "train.csv", "train.csv")
    seconds = rectool(*SASREC, "--set", "eval.seen=drop")["wall_seconds"]
    found = rectool("eval", "--run", "run", "--data", SEQUENCES / "test.csv")["metrics"]["item"]
    yield f"SASRec with its defaults: NDCG@10 {found['ndcg@10']:.4f}, recall {found['recall@10']:.4f}, in {seconds:.0f} s"


def write_next_or_other(histories, name, places):
    """Each of those events is a positive row. Its negative has the same history, and the item of a random event."""
    draw, pool = np.random.default_rng(len(places)), np.concatenate(histories)
    rows = [
        (click, item, "|".join(map(str, items[:place][-50:])))
        for items in histories
        for place in places
        if len(items) > -place
        for click, item in ((1, items[place]), (0, draw.choice(pool)))
    ]
    pd.DataFrame(rows, columns=["click", "item", "items"]).to_csv(name, index=False)


def attention_gain():
    histories = load_histories()
    for name, places in (("train.csv", range(-22, -2)), ("valid.csv", [-2]), ("test.csv", [-1])):
        write_next_or_other(histories, name, places)
    slots = "{item: {}, items: {table: item, separator: '|', sequence: 50}}"
    Path("job.yaml").write_text(f"data: {{train: train.csv, valid: valid.csv, label: click, sparse: {slots}}}")
    for settings in (["model.type=din", "model.pooling=mean"], ["model.type=din"], ["model.type=bst"]):
        rectool(*RANKER, "--set", *settings, "train.epochs=3", "train.batch_size=512")
        auc = rectool("eval", "--run", "run", "--data", "test.csv")["metrics"]["click"]["auc"]
        yield f"{' '.join(settings)}: AUC {auc:.4f}"
