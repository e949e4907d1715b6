"""What happens as files, tables and the number of cores grow."""

import subprocess
from pathlib import Path

import numpy as np
from click_log import MODELS, write_log
from common import RECTOOL, ROUNDS, THREADS, Figure, in_turn, medians, ratios_of, rectool
from speed import config_of, deepfm_job, lr_job, speed_of

KEYS, KEYS_PER_ROW, DIM = 50_000_000, 10, 8
# The key, and a weight and Adagrad's sum for each dimension.
BYTES_PER_KEY = 8 + 2 * 4 * DIM


def peak_bytes(job):
    # A child of this process would inherit its peak.
    done = subprocess.run(["time", "--format=%M", RECTOOL, *job], check=True, capture_output=True, text=True)
    return int(done.stderr.split()[-1]) * 1024


def memory():
    job = deepfm_job()
    text = b"".join(part.read_bytes() for part in sorted(Path("criteo/train").iterdir()))
    peaks = []
    for copies in (1, 10):
        with open("rows.txt", "wb") as file:
            file.writelines([text] * copies)
        peaks.append(peak_bytes([*job, "data.train=rows.txt"]) / 2**20)
    detail = f"{peaks[1]:.0f} MiB against {peaks[0]:.0f}"
    yield Figure("Peak memory on a file ten times as long", [peaks[1] / peaks[0]], 1.2, detail, at_most=True)


def keys_job(keys):
    """Each key once, and then as many drawn evenly from all: the worst case for a cache."""
    random = np.random.default_rng(1)
    ids = np.concatenate([random.permutation(keys), random.integers(keys, size=keys)]) + 10**7
    with open(f"keys-{keys}.csv", "wb") as file:
        file.write(b"label,ids\n")
        for part in np.array_split(ids.reshape(-1, KEYS_PER_ROW), 100):
            text = np.full((*part.shape, 9), ord("|"), np.uint8)
            text[..., :8] = part[..., None] // 10 ** np.arange(7, -1, -1) % 10 + ord("0")
            text[:, -1, 8] = ord("\n")
            labels = np.stack([part[:, 0] % 2 + ord("0"), np.full(len(part), ord(","))], 1).astype(np.uint8)
            file.write(np.hstack([labels, text.reshape(len(part), -1)]).tobytes())
    return [
        *("train", "--data", f"keys-{keys}.csv", "--output", f"run-{keys}", "--set", "data.sparse.ids.separator='|'"),
        *(f"model={{type: dnn, embedding_dim: {DIM}, hidden: [8]}}", "train.sparse_optimizer=adagrad"),
        *("train.batch_size=512", f"train.threads={THREADS}", "train.epochs=1"),
    ]


def large_table():
    large, small = keys_job(KEYS), keys_job(KEYS // 10)
    rounds = in_turn(lambda: 1e6 / speed_of([*large, "--overwrite"]), lambda: 1e6 / speed_of([*small, "--overwrite"]))
    detail = "{:.2f} µs for a row of ten keys against {:.2f}".format(*medians(rounds))
    yield Figure("Time at 50 million keys against 5 million", ratios_of(rounds), 2, detail, at_most=True)
    first = peak_bytes([*large, "--overwrite"])
    resumed = peak_bytes([*large, "train.epochs=2", "train.max_steps=20000", "--resume"])
    detail = f"{first / 1e9:.2f} GB to train and save, {resumed / 1e9:.2f} GB to load, train and save"
    ratio = max(first, resumed) / (KEYS * BYTES_PER_KEY)
    yield Figure("Peak memory against the bytes of 50 million rows", [ratio], 1.5, detail, at_most=True)
    subprocess.run(["rm", "-r", f"run-{KEYS}", f"keys-{KEYS}.csv"], check=True)


def cache():
    cached = [*lr_job(), "data.cache=cache"]
    rectool(*cached)
    rounds = in_turn(*(lambda job=job: rectool(*job)["cpu_seconds"] for job in (cached, lr_job())))
    size = sum(file.stat().st_size for file in Path("cache").iterdir())
    text = sum(file.stat().st_size for file in Path("long/train").iterdir())
    detail = (
        "{:.2f} CPU seconds against {:.2f}".format(*medians(rounds))
        + f"; the cache has {size / text:.2f} of the text's bytes"
    )
    yield Figure("Logistic regression from the cache against text", ratios_of(rounds), 0.6, detail, at_most=True)


def seconds_in_steps(report):
    """Unlike `rows_per_second`, it counts the running metrics."""
    return sum(report["stages"].values()) - report["stages"]["save"]


def feed():
    """All the host's work in a GPU run of DeepFM, on an emulated card that does nothing."""
    build = Path(RECTOOL).parent
    idle = {
        "program": build / "tests" / "rectool_emulated",
        "env": {"LD_LIBRARY_PATH": str(build / "stand_ins"), "STAND_IN_IDLE": "1"},
    }
    batch, settings = MODELS["DeepFM"]
    job = [
        "train",
        *write_log(parts=16),
        *settings,
        f"train.batch_size={batch}",
        "train.optimizer=adam",
        "train.device=cuda",
    ]
    job += ["train.table_memory_gib=1"]
    reports = [rectool(*job, f"train.threads={THREADS}", cores=THREADS, **idle) for _ in range(ROUNDS)]
    speeds = [each["rows_trained"] / seconds_in_steps(each) / THREADS for each in reports]
    detail = f"batches of {batch:,} cached rows, on {THREADS} cores"
    yield Figure("Rows fed to a GPU, for each core", speeds, 500_000, detail, "{:,.0f} rows/s")
    reports = [rectool(*job, "train.threads=1", **idle) for _ in range(ROUNDS)]
    serial_seconds = [each["serial_share"] * seconds_in_steps(each) + each["reader_seconds"] for each in reports]
    shares = [seconds / each["cpu_seconds"] for seconds, each in zip(serial_seconds, reports, strict=True)]
    detail = "the training thread's and the reader's own work, timed on one thread"
    yield Figure("Serial share of feeding a GPU", shares, 0.05, detail, "{:.1%}", at_most=True)


def serial():
    """The trainer's own account: the share of its time outside the pool's loops and jobs."""
    rectool(*deepfm_job("data.cache=cache"))
    for cores in (THREADS, 32):
        job = deepfm_job("data.cache=cache", f"train.batch_size={128 * cores}", "train.threads=1", "train.epochs=2")
        shares = [rectool(*job)["serial_share"] for _ in range(ROUNDS)]
        work = f"Serial share of DeepFM's step, at the batch of {cores} threads"
        yield Figure(work, shares, 0.02, f"{128 * cores:,} cached rows, timed on one thread", "{:.1%}", at_most=True)


def saving():
    job = ["train", "-c", config_of("criteo"), "--output", "run", "--overwrite"]
    shares = [report["stages"]["save"] / report["seconds"] for report in (rectool(*job) for _ in range(ROUNDS))]
    detail = "The time in which training stands still. It saves after each epoch"
    yield Figure("Saving, as a share of the demo", shares, 0.1, detail, "{:.1%}", at_most=True)
