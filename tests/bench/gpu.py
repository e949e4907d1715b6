"""The checks on a GPU that are named on the command line. Only the comparisons with PyTorch need packages."""

import functools
import importlib.metadata
import importlib.util
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from click_log import MODELS, PART_ROWS, write_log
from common import RECTOOL, ROUNDS, corpus_files, in_turn, medians, ratios_of, rectool, verdict

SINGLE_TASK = ["lr", "fm", "dnn", "wide_deep", "deepfm", "dcn", "dcn_v2", "dlrm"]
SINGLE_TASK += ["ffm", "xdeepfm", "autoint", "final_mlp", "ncf", "din", "bst"]
RETRIEVAL = ["two_tower", "sasrec"]
MULTI_TASK = ["shared_bottom", "mmoe", "ple", "esmm"]
ROWS = int(os.environ.get("ROWS", "40000"))
TIMED_PARTS = 32
SASREC_BATCHES = 4096, 32_768
GPU = "train.device=cuda"


def write_clicks(path, rows):
    draw = random.Random(rows)
    lines = ["click,buy,user,shop,price,at\n"]
    for row in range(rows):
        user, shop, price = draw.randrange(100), draw.randrange(20), draw.random()
        click = draw.random() < 1 / (1 + math.exp(price - 2 * math.sin(user) - math.cos(shop)))
        buy = click and draw.random() < 0.2 + 0.6 * (shop % 2)
        lines.append(f"{int(click)},{int(buy)},{user},{shop},{price:.3f},{row}\n")
    Path(path).write_text("".join(lines))


def train(*arguments, output="run"):
    return rectool("train", "--output", output, "--overwrite", *arguments)


def compare_metric(name, cpu, gpu, metric="auc"):
    gap = max(abs(cpu[label][metric] - gpu[label][metric]) for label in cpu)
    first = next(iter(gpu.values()))[metric]
    return f"{name}: {metric.upper()} {first:.4f}, {gap:.1e} from the CPU's, within 0.002: {verdict(gap <= 0.002)}"


def compare_preset(preset):
    job = ["--data", "train.csv", "--valid", "valid.csv", "--model", preset, "--user", "user", "--item", "shop"]
    if preset not in RETRIEVAL:
        job += ["--label", "click", "buy"] if preset in MULTI_TASK else ["--label", "click", "--ignore", "buy"]
    job += ["--time", "at", "--set", "train.epochs=1", "train.threads=1"]
    job += [] if preset in ("lr", "fm", "ffm", *RETRIEVAL) else ["model.hidden=[16,8]", "model.dropout=0.1"]
    job += ["model.embedding_dim=8"] if preset in RETRIEVAL else []
    try:
        cpu, gpu = (train(*job, *more, output=preset)["metrics"] for more in ([], [GPU, "train.table_memory_gib=0.01"]))
    except AssertionError as error:
        return f"{preset}: {error}: {verdict(False)}"
    return compare_metric(preset, cpu, gpu, "ndcg@10" if preset in RETRIEVAL else "auc")


def agreement():
    write_clicks("train.csv", ROWS)
    write_clicks("valid.csv", ROWS // 4)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield from pool.map(compare_preset, SINGLE_TASK + MULTI_TASK + RETRIEVAL)


def criteo_job(settings):
    if not Path("criteo").exists():
        rectool("synth", "--shape", "criteo", "--rows", PART_ROWS, "--output", "criteo")
    return ["-c", "criteo/config.yaml", "--set", "train.epochs=1", "train.optimizer=adam", *settings]


def precisions():
    """The timed models, in each precision."""
    for name, (_, settings) in MODELS.items():
        job = [*criteo_job(settings), "train.batch_size=2048"]
        cpu = train(*job)["metrics"]
        for precision in ("fp32", "tf32", "bf16"):
            gpu = train(*job, GPU, f"train.precision={precision}", "train.table_memory_gib=2")["metrics"]
            yield compare_metric(f"{name} in {precision}", cpu, gpu)


def time_by_kernel(work, command):
    report = rectool(*command, GPU, "train.table_memory_gib=2", env={"RECTOOL_TIME_KERNELS": "1"})
    steps = report["steps"] - 1
    timed = [kernel for kernel in report["kernels"] if kernel["name"] != "export_rows"]
    total = sum(kernel["seconds"] for kernel in timed)
    yield f"{work}: {1e6 * total / steps:,.0f} µs a step, of which"
    for kernel in timed:
        yield f"  {1e6 * kernel['seconds'] / steps:6,.0f}  {kernel['launches'] / steps:4.1f} x {kernel['name']}"


def kernels():
    for name, (batch, settings) in MODELS.items():
        job = ["train", "--output", "run", "--overwrite", "--data", "criteo/train", "criteo/train"]
        job += [*criteo_job(settings), "data.valid=", f"train.batch_size={batch}"]
        for precision in ("tf32", "bf16"):
            yield from time_by_kernel(f"{name} in {precision}, batch {batch}", [*job, f"train.precision={precision}"])


def steady_speed(command, batch, rows):
    """Rows a second over the middle of an epoch of so many, by the times at which the progress lines come.

    The first eighth warms the libraries up, as PyTorch's first batches do. The run is killed before it saves gigabytes.
    """
    command = [RECTOOL, *command, f"train.batch_size={batch}", f"train.log_every={rows // batch // 16}"]
    times, said = [], []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            said.append(line)
            if "%  step " in line:
                times.append(time.perf_counter())
            if len(times) == 15:
                break
        process.kill()
    assert len(times) == 15, "".join(said[-10:])
    # A line's record is written after it, so the last one may be missing.
    records = Path("run/metrics.jsonl").read_text().splitlines()
    return (json.loads(records[13])["rows_trained"] - json.loads(records[1])["rows_trained"]) / (times[13] - times[1])


def pytorch_on_gpu():
    if importlib.util.find_spec("torch") is None:
        return None
    import peers

    peers.torch.backends.cuda.matmul.allow_tf32 = True
    return peers if peers.torch.cuda.is_available() else None


def against_pytorch(work, unit, ours, theirs):
    """Gives rectool's speed, and a line about it."""
    rounds = in_turn(ours, theirs)
    (speed, peer), ratios = medians(rounds), ratios_of(rounds)
    ratio = statistics.median(ratios)
    return speed, (
        f"{work}: {speed:,.0f} {unit}/s against {peer:,.0f} for PyTorch {importlib.metadata.version('torch')}: "
        f"{ratio:.2f} x ({min(ratios):.2f} to {max(ratios):.2f}), at least 2: {verdict(ratio >= 2)}"
    )


def click_speed(peers, name, precision, job):
    batch, settings = MODELS[name]
    work = f"{name} in {precision}, batch {batch}"

    def ours():
        return steady_speed(["train", *job, *settings, f"train.precision={precision}"], batch, TIMED_PARTS * PART_ROWS)

    if peers is None:
        speed = statistics.median(ours() for _ in range(ROUNDS))
        return speed, f"{work}: {speed:,.0f} rows/s; the comparison is skipped, as PyTorch has no GPU here"
    batches = peers.criteo_batches("criteo/train", batch, "cuda") * 8
    return against_pytorch(
        work, "rows", ours, lambda: peers.rows_per_second(getattr(peers, name)(), batches, precision == "bf16")
    )


def speed():
    peers = pytorch_on_gpu()
    criteo_job([])
    job = [*write_log(TIMED_PARTS), "train.optimizer=adam", GPU, "train.table_memory_gib=12"]
    for name in MODELS:
        for precision in ("tf32", "bf16"):
            rows, line = click_speed(peers, name, precision, job)
            yield line + (f"\n  at least 4M rows/s: {verdict(rows >= 4e6)}" if name == "DLRM" else "")


def sasrec():
    if pytorch_on_gpu() is None:
        yield "SASRec is skipped, as PyTorch has no GPU here"
        return
    import sequences

    histories = sequences.load_histories(users=20_000)
    job = [*sequences.TIMED_SASREC, "train.epochs=1", "train.precision=tf32"]
    for batch in SASREC_BATCHES:
        work = f"SASRec in tf32, batch {batch}"
        yield from time_by_kernel(work, [*job, f"train.batch_size={batch}", "train.max_steps=40"])
        shutil.copytree("run", f"start-{batch}")  # from which PyTorch takes the network
        timed = [*job, GPU, "train.table_memory_gib=2"]
        ours = functools.partial(steady_speed, timed, batch, sum(map(len, histories)))
        peer = sequences.sasrec_batches(histories, batch), sequences.sasrec_loss, "cuda"
        theirs = functools.partial(sequences.torch_speed, *peer, run=f"start-{batch}", dropout=sequences.SASREC_DROPOUT)
        yield against_pytorch(work, "events", ours, theirs)[1]


def words():
    corpus, questions = corpus_files(lines=1_000_000)
    bench = ["bench-w2v", "--modes", "local", "--corpus", corpus, "--questions", questions]
    (gpu,), (cpu,) = (rectool(*bench, *more)["runs"] for more in (["--set", GPU], ["--threads", os.cpu_count()]))
    rate, accuracy = gpu["words_per_second"], gpu["analogy_accuracy"]
    yield f"word2vec: {rate:,.0f} words/s, and {cpu['words_per_second']:,.0f} on the CPU; at least 30M: {verdict(rate >= 3e7)}"
    close = accuracy >= cpu["analogy_accuracy"] - 0.015
    yield f"  accuracy {accuracy:.1%}, and {cpu['analogy_accuracy']:.1%} on the CPU; within 1.5 points: {verdict(close)}"


CHECKS = {check.__name__: check for check in (agreement, precisions, kernels, speed, sasrec, words)}

if __name__ == "__main__":
    missed = False
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in sys.argv[1:]:
            for line in CHECKS[name]():
                print(line, flush=True)
                missed = missed or verdict(False) in line
    sys.exit(missed)
