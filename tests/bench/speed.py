"""DeepFM at Criteo's shape: rectool reading slot text, against PyTorch with its data already in tensors."""

import subprocess
import time
from pathlib import Path

import torch
from common import RECTOOL, THREADS, in_turn, rectool, verdict
from torch import nn

ROWS, BATCH, SLOTS, DIM, DENSE, IDS, HIDDEN = 200_000, 512, 26, 10, 13, 1_000_000, 400


def deepfm_job(*settings):
    if not Path("criteo").exists():
        rectool("synth", "--shape", "criteo", "--rows", ROWS, "--output", "criteo")
    return [
        *("train", "-c", "criteo/config.yaml", "--output", "run", "--overwrite", "--set"),
        *(f"model.embedding_dim={DIM}", f"model.hidden={[HIDDEN] * 3}", "train.optimizer=adam", "data.valid="),
        *("train.epochs=1", f"train.batch_size={BATCH}", f"train.threads={THREADS}", *settings),
    ]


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


def load_batches():
    lines = [line for part in sorted(Path("criteo/train").iterdir()) for line in part.read_text().splitlines()]
    values = torch.tensor([[float(token.partition(":")[2]) for token in line.split()] for line in lines])
    columns = values[:, 1 + DENSE :].long(), values[:, 1 : 1 + DENSE].contiguous(), values[:, 0].contiguous()
    return list(zip(*(column.split(BATCH) for column in columns), strict=True))


def pytorch_rows_per_second(batches):
    model = DeepFM()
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

    train(batches[:10])  # the optimizers' state is allocated outside the timing
    start = time.perf_counter()
    train(batches)
    return ROWS / (time.perf_counter() - start)


def deepfm():
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    job = deepfm_job()
    batches = load_batches()
    ours, theirs, ratio = in_turn(lambda: rectool(*job)["rows_per_second"], lambda: pytorch_rows_per_second(batches))
    yield f"DeepFM: {ours:,.0f} rows/s against {theirs:,.0f} for PyTorch {torch.__version__}: {ratio:.2f} x, at least 1.3: {verdict(ratio >= 1.3)}"


def peak_mebibytes(job):
    # A child of this process would inherit its peak.
    done = subprocess.run(["time", "--format=%M", RECTOOL, *job], check=True, capture_output=True, text=True)
    return int(done.stderr.split()[-1]) / 1024


def memory():
    job = deepfm_job()
    text = b"".join(part.read_bytes() for part in sorted(Path("criteo/train").iterdir()))
    peaks = []
    for copies in (1, 10):
        with open("rows.txt", "wb") as file:
            file.writelines([text] * copies)
        peaks.append(peak_mebibytes([*job, "data.train=rows.txt"]))
    growth = peaks[1] / peaks[0] - 1
    yield f"Peak memory: {peaks[0]:.0f} MiB, and {peaks[1]:.0f} MiB on a file ten times as long: {growth:+.0%}, within 20%: {verdict(growth <= 0.2)}"
