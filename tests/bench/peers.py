"""PyTorch at its best: data already in tensors, one table for all slots, sparse gradients, and fused Adam."""

import time
from pathlib import Path

import torch
from common import DENSE, DIM, DLRM_BOTTOM, DLRM_TOP, HIDDEN, IDS, SLOTS
from torch import nn


class DeepFM(nn.Module):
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


class DLRM(nn.Module):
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


def load_batches(directory, batch, device="cpu"):
    lines = [line for part in sorted(Path(directory).iterdir()) for line in part.read_text().splitlines()]
    values = torch.tensor([[float(token.partition(":")[2]) for token in line.split()] for line in lines], device=device)
    columns = values[:, 1 + DENSE :].long(), values[:, 1 : 1 + DENSE].contiguous(), values[:, 0].contiguous()
    return list(zip(*(column.split(batch) for column in columns), strict=True))


def rows_per_second(model, batches):
    model.to(batches[0][0].device)
    optimizers = (
        torch.optim.SparseAdam(model.table.parameters()),
        torch.optim.Adam(model.network.parameters(), fused=True),
    )

    def train(part):
        for ids, dense, labels in part:
            nn.functional.binary_cross_entropy_with_logits(model(ids, dense), labels).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
        model.table.weight[0, 0].item()  # waits for a GPU

    train(batches[:10])  # the optimizers' state is allocated outside the timing
    start = time.perf_counter()
    train(batches)
    return sum(len(labels) for *_, labels in batches) / (time.perf_counter() - start)
