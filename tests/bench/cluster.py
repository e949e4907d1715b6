"""What a cluster costs against a local run, and whether it learns the same."""

import json
import subprocess

import numpy as np
from common import RECTOOL, Figure, in_turn, medians, predict, ratios_of, rectool, verdict
from speed import deepfm_job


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
