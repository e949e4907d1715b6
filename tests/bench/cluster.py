"""What a cluster costs against a local run, and whether it learns the same."""

import json
import subprocess
from pathlib import Path

import numpy as np
from common import RECTOOL, Figure, in_turn, medians, predict, ratios_of, rectool, verdict
from defaults import DATASETS
from scale import keys_job
from speed import deepfm_job, lr_job


def shape(workers, servers):
    return ["--worker-num", workers, "--server-num", servers]


def cluster_cost():
    job = deepfm_job()
    rounds = in_turn(lambda: rectool(*job, *shape(1, 1))["all_cpu_seconds"], lambda: rectool(*job)["all_cpu_seconds"])
    detail = "{:.1f} CPU seconds against {:.1f}".format(*medians(rounds))
    yield Figure(
        "DeepFM on one worker and one server against a local run", ratios_of(rounds), 1.25, detail, at_most=True
    )
    yield f"  {rectool(*job, *shape(1, 1))['cluster']['bytes_per_step'] / 2**20:.2f} MiB a step"


def sync_cost():
    job = [*lr_job(), "train.batch_size=8192", "train.threads=1"]
    rounds = in_turn(*(lambda n=n: rectool(*job, *shape(n, 1))["all_cpu_seconds"] for n in (16, 1)))
    detail = "{:.1f} CPU seconds against {:.1f}".format(*medians(rounds))
    yield Figure("`sync` logistic regression on 16 workers against one", ratios_of(rounds), 2, detail, at_most=True)
    report = rectool(*job, *shape(16, 1))
    yield f"  {report['cluster']['bytes_in_training'] / report['rows_trained']:,.0f} bytes a row"


def parts():
    """`time` gives the largest peak among a process and the children that it has waited for."""
    job = [*keys_job(20_000_000), "model.embedding_dim=16", "train.batch_size=8192"]

    def peak_of(*more):
        command = ["time", "--format=%M", RECTOOL, *job, *map(str, more)]
        return int(subprocess.run(command, check=True, capture_output=True, text=True).stderr.split()[-1]) * 1024

    peak = peak_of("--overwrite", *shape(1, 4))
    (checkpoint,) = Path("run-20000000/checkpoints").glob("step-*")
    size = sum(file.stat().st_size for file in checkpoint.iterdir())
    detail = f"{peak / 1e9:.2f} GB, for a checkpoint of {size / 1e9:.2f} GB"
    yield Figure("Largest process against 20 million keys on four servers", [peak / size], 0.4, detail, "{:.0%}", True)
    for steps, servers in ((500, shape(1, 3)), (510, [])):
        peak = peak_of("train.epochs=2", f"train.max_steps={steps}", "--resume", *servers)
        yield f"  resumed on {servers[-1] if servers else 'no'} servers: {peak / size:.0%}"


def under_mpirun(*arguments):
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "10", RECTOOL, *arguments, "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL).stdout)


def compare_shapes(name, *settings):
    job = ["train", "-c", f"{name}/config.yaml", "--output", "run", "--overwrite", "--set", "train.seed=1", *settings]

    def measure(train):
        train(*job, "train.max_steps=20")
        early = np.loadtxt(predict("run", f"{name}/valid"), skiprows=1)
        report = train(*job)
        return early, report["rows_trained"], report["metrics"]["click"]["auc"]

    scores, rows, auc = measure(rectool)
    yield f"{name}, local: AUC {auc:.4f}"
    launchers = {f"{w} x {s}": lambda *a, w=w, s=s: rectool(*a, *shape(w, s)) for w, s in ((1, 1), (3, 2), (10, 4))}
    for label, train in (launchers | {"mpirun -n 10": under_mpirun}).items():
        their_scores, their_rows, their_auc = measure(train)
        gap = np.abs(their_scores - scores).max()
        same = gap < 1e-4 and their_rows == rows and abs(their_auc - auc) < 0.005
        yield f"  sync, {label}: predictions after 20 steps differ by {gap:.0e}; AUC {their_auc:.4f}: {verdict(same)}"
    for mode in ("async", "geo"):
        report = rectool(*job, f"cluster.mode={mode}", *shape(4, 2))
        their_auc = report["metrics"]["click"]["auc"]
        yield f"  {mode}, 4 x 2: AUC {their_auc:.4f}: {verdict(report['rows_trained'] == rows and abs(their_auc - auc) < 0.01)}"


def cluster_quality():
    rectool("synth", "--shape", "towers", "--rows", 50_000, "--output", "towers")
    yield from compare_shapes("towers")
    rectool("synth", "--shape", "criteo", "--rows", 100_000, "--output", "clicks")
    yield from compare_shapes("clicks", "train.epochs=2", "train.optimizer=momentum")


def many_workers():
    """Test AUC with default settings. Each data set of DATASETS is tried too, if that names a directory."""
    rectool("synth", "--shape", "towers", "--rows", 50_000, "--output", "towers")
    rectool("synth", "--shape", "criteo", "--rows", 1_000_000, "--output", "million")
    jobs = {
        "towers": (["-c", "towers/config.yaml"], "towers/valid"),
        "a million rows": (["-c", "million/config.yaml", "--set", "train.epochs=1"], "million/valid"),
    }
    for folder in sorted(DATASETS.iterdir()) if DATASETS else []:
        jobs[folder.name] = (["--data", folder / "train.csv", "--label", "label"], folder / "test.csv")
    for name, (job, test) in jobs.items():

        def measure(*more, job=job, test=test):
            report = rectool("train", *job, "--output", "run", "--overwrite", *more)
            (metrics,) = rectool("eval", "--run", "run", "--data", test)["metrics"].values()
            return metrics["auc"], report

        local, _ = measure()
        yield f"{name}, local: AUC {local:.4f}"
        for mode, workers in ((mode, workers) for mode in ("async", "geo") for workers in (16, 32)):
            auc, report = measure("--set", f"cluster.mode={mode}", *shape(workers, 1))
            yield f"  {mode} on {workers}, run as {report['cluster']['mode']}: {auc:.4f}: {verdict(auc > local - 0.01)}"
