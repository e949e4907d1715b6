"""Click models: rectool reading text, against each peer at its best."""

import os
import re
import statistics
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import peers
import vowpalwabbit
from common import DENSE, DIM, HIDDEN, ROUNDS, SLOTS, THREADS, Figure, in_turn, medians, ratios_of, rectool

BATCH = 512
# By name: the shape, and the rows.
DATA = {"criteo": ("criteo", 200_000), "long": ("criteo", 1_000_000), "towers": ("towers", 500_000)}
# Three products for each layer, of two operations a weight.
DEEPFM_FLOP = 6 * HIDDEN * (SLOTS * DIM + DENSE + 2 * HIDDEN + 1)


def config_of(data):
    if not Path(data).exists():
        rectool("synth", "--shape", DATA[data][0], "--rows", DATA[data][1], "--output", data)
    return f"{data}/config.yaml"


def job(data, *settings):
    return [
        *("train", "-c", config_of(data), "--output", "run", "--overwrite", "--set", "data.valid="),
        *("train.epochs=1", f"train.batch_size={BATCH}", f"train.threads={THREADS}", *settings),
    ]


def deepfm_job(*settings):
    return job(
        "criteo", f"model.embedding_dim={DIM}", f"model.hidden={[HIDDEN] * 3}", "train.optimizer=adam", *settings
    )


def towers_job():
    return job("towers", "train.schedule=constant")


def lr_job():
    return job("long", "model.type=lr")


def speed_of(arguments, **options):
    return rectool(*arguments, **options)["rows_per_second"]


def peak_flops():
    """Of all the threads at once."""
    if not Path("peak").exists():
        source = Path(__file__).with_name("peak.cpp")
        subprocess.run(["c++", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", "peak"], check=True)
    processes = [subprocess.Popen("./peak", stdout=subprocess.PIPE) for _ in range(THREADS)]
    return 1e9 * sum(float(process.communicate()[0].split()[0]) for process in processes)


def against_pytorch(work, rounds, target):
    ours, theirs, *_ = medians(rounds)
    detail = f"{ours:,.0f} rows/s against {theirs:,.0f} for PyTorch {version('torch')}"
    return Figure(work, ratios_of(rounds), target, detail)


def deepfm():
    arguments = deepfm_job()
    batches = peers.criteo_batches("criteo/train", BATCH)
    rounds = in_turn(lambda: speed_of(arguments), lambda: peers.rows_per_second(peers.DeepFM(), batches), peak_flops)
    yield against_pytorch("DeepFM against PyTorch", rounds, 2.7)
    ours, _, peak = medians(rounds)
    shares = [speed * DEEPFM_FLOP / most for speed, _, most in rounds]
    detail = f"{ours * DEEPFM_FLOP / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s, counting the zeros that it skips"
    yield Figure("DeepFM against the multiply-add peak", shares, 0.8, detail, "{:.0%}")


def towers():
    arguments = towers_job()
    batches = peers.towers_batches("towers/train", BATCH)
    rounds = in_turn(lambda: speed_of(arguments), lambda: peers.rows_per_second(peers.Towers(), batches))
    yield against_pytorch("Towers against PyTorch", rounds, 2)


def logistic():
    arguments = lr_job()
    with open("rows.vw", "w") as file:
        for row in peers.slot_rows("long/train"):
            click, *values = (value for _, value in row)
            numbers = " ".join(f"{i}:{value}" for i, value in enumerate(values[:DENSE]))
            file.write(f"{2 * int(click) - 1} |d {numbers} |s {' '.join(values[DENSE:])}\n")

    def theirs():
        start = time.perf_counter()
        vowpalwabbit.Workspace("--data rows.vw --loss_function logistic --bit_precision 20 --quiet").finish()
        return DATA["long"][1] / (time.perf_counter() - start)

    rounds = in_turn(lambda: speed_of(arguments), theirs)
    detail = "{:,.0f} rows/s against {:,.0f} for version {}".format(*medians(rounds), version("vowpalwabbit"))
    yield Figure("Logistic regression against Vowpal Wabbit", ratios_of(rounds), 3, detail)


def paddlerec():
    """Both tools get the same file and overrides. PaddleRec's speed is the one that it prints, after ten batches."""
    if "PADDLEREC" not in os.environ:
        yield "PaddleRec is not run: set PADDLEREC to a checkout of it"
        return
    root = Path(os.environ["PADDLEREC"])
    data = Path(config_of("criteo")).parent.resolve()
    Path("start").mkdir()
    Path("start/part").write_text("".join((data / "train/part-0").read_text().splitlines(True)[: 61 * BATCH]))
    shared = ["-m", root / "models/rank/deepfm/config_bigdata.yaml", "-o", "runner.use_gpu=False"]
    shared += [f"runner.test_data_dir={data}/valid", f"runner.model_save_path={Path('paddle').resolve()}"]

    def ours():
        return speed_of(
            ["train", "--overwrite", *shared, f"runner.train_data_dir={data}/train", f"train.threads={THREADS}"]
        )

    def theirs():
        command = [
            sys.executable,
            root / "tools/trainer.py",
            *shared,
            f"runner.train_data_dir={Path('start').resolve()}",
            "runner.num_workers=1",  # in its own process, two iterators share the reader's state, and it can hang
        ]
        threads = {"OMP_NUM_THREADS": "1"}  # its reader has the other core; with two it is half as fast
        done = subprocess.run(
            command, check=True, capture_output=True, text=True, timeout=120, env=os.environ | threads
        )
        subprocess.run(["rm", "-r", "paddle"], check=True)
        return statistics.median(map(float, re.findall(r"ips: ([\d.]+)", done.stdout + done.stderr)[1:]))

    rounds = in_turn(theirs, ours)
    rounds = [(our_speed, their_speed) for their_speed, our_speed in rounds]
    detail = "{:,.0f} rows/s against {:,.0f} for paddlepaddle {}".format(*medians(rounds), version("paddlepaddle"))
    yield Figure("PaddleRec's DeepFM config against PaddleRec", ratios_of(rounds), 5, detail)


def check_data():
    arguments = ["check-data", "-c", config_of("long"), "--set", "data.valid=", "train.threads=1"]
    megabytes = sum(part.stat().st_size for part in Path("long/train").iterdir()) / 1e6
    speeds = [megabytes / rectool(*arguments, cores=1)["wall_seconds"] for _ in range(ROUNDS)]
    yield Figure("check-data on one core", speeds, 200, f"{megabytes:.0f} MB, from start to exit", "{:.0f} MB/s")


def threads():
    for name, arguments in {"DeepFM": deepfm_job(), "towers": towers_job(), "logistic regression": lr_job()}.items():
        rounds = in_turn(
            lambda a=arguments: speed_of(a), lambda a=arguments: speed_of([*a, "train.threads=1"], cores=1)
        )
        detail = "{:,.0f} rows/s against {:,.0f}".format(*medians(rounds))
        yield Figure(f"Two threads against one: {name}", ratios_of(rounds), 1.8, detail)
