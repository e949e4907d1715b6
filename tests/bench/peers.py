"""PyTorch at its best: data already in tensors, one table for all slots, sparse gradients, and fused Adam."""

import functools
import io
import itertools
import time
from pathlib import Path

import numpy as np
import torch
from common import DENSE, DIM, DLRM_BOTTOM, DLRM_TOP, HIDDEN, IDS, SLOTS
from torch import nn


class WithAdam(nn.Module):
    def optimizers(self):
        return torch.optim.SparseAdam(self.table.parameters()), torch.optim.Adam(self.network.parameters(), fused=True)

    def loss(self, ids, dense, labels):
        return nn.functional.binary_cross_entropy_with_logits(self(ids, dense), labels)


class DeepFM(WithAdam):
    """One table and one lookup serve all slots, for both the weight and the vector."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(IDS, 1 + DIM, sparse=True)
        nn.init.normal_(self.table.weight, std=0.01)
        layers = []
        for width in (SLOTS * DIM + DENSE, HIDDEN, HIDDEN):
            layers += [nn.Linear(width, HIDDEN), nn.ReLU(inplace=True)]
        self.network = nn.ModuleDict(
            {"wide": nn.Linear(DENSE, 1), "deep": nn.Sequential(*layers, nn.Linear(HIDDEN, 1))}
        )

    def forward(self, ids, dense):
        weights, vectors = self.table(ids).split([1, DIM], dim=2)
        pairs = (vectors.sum(1).square().sum(1) - vectors.square().sum((1, 2))) / 2
        deep = self.network["deep"](torch.cat([vectors.flatten(1), dense], 1))
        return weights.sum((1, 2)) + pairs + (self.network["wide"](dense) + deep).squeeze(1)


def mlp(width, sizes):
    pairs = zip([width, *sizes], sizes, strict=False)
    return nn.Sequential(*(layer for pair in pairs for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))))


class DLRM(WithAdam):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(IDS, DLRM_BOTTOM[-1], sparse=True)
        nn.init.normal_(self.table.weight, std=0.01)
        self.register_buffer("pairs", torch.triu_indices(SLOTS + 1, SLOTS + 1, 1))
        top = nn.Sequential(mlp(self.pairs.shape[1] + DLRM_BOTTOM[-1], DLRM_TOP), nn.Linear(DLRM_TOP[-1], 1))
        self.network = nn.ModuleDict({"bottom": mlp(DENSE, DLRM_BOTTOM), "top": top})

    def forward(self, ids, dense):
        bottom = self.network["bottom"](dense)
        fields = torch.cat([self.table(ids), bottom.unsqueeze(1)], 1)
        dots = torch.bmm(fields, fields.mT)[:, self.pairs[0], self.pairs[1]]
        return self.network["top"](torch.cat([bottom, dots], 1)).squeeze(1)


class Towers(nn.Module):
    """The network of `synth --shape towers`, with one lookup for all its bags, and momentum.

    Its table is so small that a dense gradient and one fused step are as fast as a sparse gradient without momentum.
    """

    SLOTS, IDS, DIM = 14, 2000, 8

    def __init__(self):
        super().__init__()
        self.table = nn.EmbeddingBag(self.SLOTS * self.IDS, self.DIM, mode="sum")
        nn.init.normal_(self.table.weight, std=0.1)
        self.bias = nn.Parameter(torch.zeros(self.SLOTS * self.DIM))
        self.trunk = mlp(self.SLOTS * self.DIM, [256, 128, 64, 32, 16])
        self.branches = nn.ModuleList(mlp(16, [16, 16]) for _ in range(3))
        self.logits = nn.Linear(3 * 16, 2)

    def optimizers(self):
        return [torch.optim.SGD(self.parameters(), lr=0.03, momentum=0.9, fused=True)]

    def loss(self, ids, offsets, masks, labels):
        towers = (self.table(ids, offsets).view(len(labels), -1) + self.bias).relu_()
        trunk = self.trunk(nn.functional.dropout(towers, 0.3))
        masked = torch.cat([branch(trunk) for branch in self.branches], 1) * masks
        return nn.functional.cross_entropy(self.logits(masked), labels)


def slot_rows(directory):
    for part in sorted(Path(directory).iterdir()):
        for line in part.read_text().splitlines():
            yield [token.split(":") for token in line.split()]


@functools.cache
def criteo_values(directory):
    text = b"".join(part.read_bytes() for part in sorted(Path(directory).iterdir()))
    return torch.from_numpy(
        np.loadtxt(io.BytesIO(text.replace(b":", b" ")), np.float32, usecols=range(1, 2 * (1 + DENSE + SLOTS), 2))
    )


def criteo_batches(directory, batch, device="cpu"):
    values = criteo_values(directory).to(device)
    columns = values[:, 1 + DENSE :].long(), values[:, 1 : 1 + DENSE].contiguous(), values[:, 0].contiguous()
    return list(zip(*(column.split(batch) for column in columns), strict=True))


def towers_batches(directory, batch):
    rows, batches = slot_rows(directory), []
    while some := list(itertools.islice(rows, batch)):
        bags = [
            (i * Towers.SLOTS + int(name[1:]) - 1, int(id_)) for i, row in enumerate(some) for name, id_ in row[1:-3]
        ]
        bag, ids = torch.tensor(bags).T.contiguous()
        offsets = torch.searchsorted(bag, torch.arange(len(some) * Towers.SLOTS))
        masks = torch.tensor([[float(bit) for _, mask in row[-3:] for bit in mask.split("|")] for row in some])
        labels = torch.tensor([int(row[0][1]) for row in some])
        batches.append((bag % Towers.SLOTS * Towers.IDS + ids, offsets, masks, labels))
    return batches


def rows_per_second(model, batches, bf16=False):
    device = batches[0][0].device
    model.to(device)
    optimizers = model.optimizers()

    def train(part):
        for batch in part:
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                loss = model.loss(*batch)
            loss.backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
        model.table.weight[0, 0].item()  # waits for a GPU

    train(batches[:10])  # the optimizers' state is allocated outside the timing
    start = time.perf_counter()
    train(batches)
    return sum(len(labels) for *_, labels in batches) / (time.perf_counter() - start)
