"""DeepFM at Criteo's shape: rectool reading slot text, against PyTorch with its data already in tensors."""

import subprocess
from pathlib import Path

import peers
import torch
from common import DIM, HIDDEN, RECTOOL, THREADS, in_turn, rectool, verdict

ROWS, BATCH = 200_000, 512


def deepfm_job(*settings):
    if not Path("criteo").exists():
        rectool("synth", "--shape", "criteo", "--rows", ROWS, "--output", "criteo")
    return [
        *("train", "-c", "criteo/config.yaml", "--output", "run", "--overwrite", "--set"),
        *(f"model.embedding_dim={DIM}", f"model.hidden={[HIDDEN] * 3}", "train.optimizer=adam", "data.valid="),
        *("train.epochs=1", f"train.batch_size={BATCH}", f"train.threads={THREADS}", *settings),
    ]


def deepfm():
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    job = deepfm_job()
    batches = peers.load_batches("criteo/train", BATCH)
    ours, theirs, ratio = in_turn(
        lambda: rectool(*job)["rows_per_second"], lambda: peers.rows_per_second(peers.DeepFM(), batches)
    )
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
