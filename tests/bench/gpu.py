"""On a GPU: `agreement` with the CPU for every preset, and `speed`. It needs only Python's own library."""

import importlib.util
import math
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

from common import DIM, DLRM_BOTTOM, DLRM_TOP, HIDDEN, ROUNDS, in_turn, medians, ratios_of, rectool, verdict

SINGLE_TASK = ["lr", "fm", "dnn", "wide_deep", "deepfm", "dcn", "dcn_v2", "dlrm"]
MULTI_TASK = ["shared_bottom", "mmoe", "ple", "esmm"]
ROWS = int(os.environ.get("ROWS", "40000"))
TIMED_ROWS, COPIES = 262_144, 16


def write_clicks(path, rows):
    draw = random.Random(rows)
    lines = ["click,buy,user,shop,price\n"]
    for _ in range(rows):
        user, shop, price = draw.randrange(100), draw.randrange(20), draw.random()
        click = draw.random() < 1 / (1 + math.exp(price - 2 * math.sin(user) - math.cos(shop)))
        buy = click and draw.random() < 0.2 + 0.6 * (shop % 2)
        lines.append(f"{int(click)},{int(buy)},{user},{shop},{price:.3f}\n")
    Path(path).write_text("".join(lines))


def train(*arguments):
    return rectool("train", "--output", "run", "--overwrite", *arguments)


def agreement():
    write_clicks("train.csv", ROWS)
    write_clicks("valid.csv", ROWS // 4)
    for preset in SINGLE_TASK + MULTI_TASK:
        labels = ["click", "buy"] if preset in MULTI_TASK else ["click", "--ignore", "buy"]
        job = ["--data", "train.csv", "--valid", "valid.csv", "--model", preset, "--label", *labels, "--set"]
        job += ["train.epochs=1", *([] if preset in ("lr", "fm") else ["model.hidden=[16,8]", "model.dropout=0.1"])]
        cpu, gpu = (train(*job, f"train.device={device}")["metrics"] for device in ("cpu", "cuda"))
        gap = max(abs(cpu[label]["auc"] - gpu[label]["auc"]) for label in cpu)
        yield f"{preset}: AUC {gpu['click']['auc']:.4f}, {gap:.1e} from the CPU's, within 0.002: {verdict(gap <= 0.002)}"


def pytorch_on_gpu():
    if importlib.util.find_spec("torch") is None:
        return None
    import peers

    peers.torch.backends.cuda.matmul.allow_tf32 = True
    return peers if peers.torch.cuda.is_available() else None


def click_speed(peers, name, batch, settings):
    job = ["-c", "criteo/config.yaml", "--set", "data.valid=", "train.epochs=1"]
    job += [f"model.type={name.lower()}", f"train.batch_size={batch}", "train.optimizer=adam", *settings]
    job += ["train.device=cuda", "train.precision=tf32", "train.table_memory_gib=4", "data.cache=cache"]

    def ours():
        """Of the rows after the first copy, which creates the tables' rows and warms the libraries up, as PyTorch is."""
        short, long = (train(*job, "--data", *["criteo/train"] * copies) for copies in (1, 1 + COPIES))
        seconds = [run["rows_trained"] / run["rows_per_second"] for run in (short, long)]
        return COPIES * TIMED_ROWS / (seconds[1] - seconds[0])

    train(*job)  # fills the cache
    if peers is None:
        speed = statistics.median(ours() for _ in range(ROUNDS))
        return (
            speed,
            f"{name}, batch {batch}: {speed:,.0f} rows/s; the comparison is skipped, as PyTorch has no GPU here",
        )
    batches = peers.criteo_batches("criteo/train", batch, "cuda") * COPIES
    rounds = in_turn(ours, lambda: peers.rows_per_second(getattr(peers, name)(), batches))
    (speed, theirs), ratio = medians(rounds), statistics.median(ratios_of(rounds))
    return (
        speed,
        f"{name}, batch {batch}: {speed:,.0f} rows/s against {theirs:,.0f} for PyTorch {peers.torch.__version__}: {ratio:.2f} x, at least 2: {verdict(ratio >= 2)}",
    )


def speed():
    peers = pytorch_on_gpu()
    rectool("synth", "--shape", "criteo", "--rows", TIMED_ROWS, "--output", "criteo")
    yield click_speed(peers, "DeepFM", 16_384, [f"model.embedding_dim={DIM}", f"model.hidden={[HIDDEN] * 3}"])[1]
    dlrm = [
        f"model.embedding_dim={DLRM_BOTTOM[-1]}",
        f"model.bottom_hidden={DLRM_BOTTOM[:-1]}",
        f"model.hidden={DLRM_TOP}",
    ]
    rows, line = click_speed(peers, "DLRM", 65_536, dlrm)
    yield f"{line}\n  at least 4M rows/s: {verdict(rows >= 4e6)}"
    rectool("synth", "--shape", "text", "--rows", 1_000_000, "--output", "words")
    words = ["--corpus", "words/text.txt", "--questions", "words/questions.txt", "--set", "train.device=cuda"]
    (run,) = rectool("bench-w2v", "--modes", "local", *words)["runs"]
    yield f"word2vec: {run['words_per_second']:,.0f} words/s, at least 30M: {verdict(run['words_per_second'] >= 3e7)}"
    yield f"  accuracy on the planted analogies {run['analogy_accuracy']:.1%}, at least 90%: {verdict(run['analogy_accuracy'] >= 0.9)}"


if __name__ == "__main__":
    missed = False
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for line in {"agreement": agreement, "speed": speed}[sys.argv[1]]():
            print(line, flush=True)
            missed = missed or verdict(False) in line
    sys.exit(missed)
