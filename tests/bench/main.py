"""Runs the benchmarks named on the command line, or all. Nothing else should be running meanwhile."""

import os
import sys
import tempfile

import agreement
import cluster
import speed

BENCHMARKS = {
    f.__name__: f
    for f in (
        speed.deepfm,
        speed.memory,
        agreement.pytorch,
        agreement.scikit_learn,
        cluster.cluster_cost,
        cluster.cluster_quality,
    )
}

if __name__ == "__main__":
    names = sys.argv[1:] or BENCHMARKS
    if set(names) - set(BENCHMARKS):
        sys.exit(f"the benchmarks are {', '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in names:
            for line in BENCHMARKS[name]():
                print(line, flush=True)
