"""Runs the benchmarks named on the command line, or all. Nothing else should be running meanwhile."""

import os
import sys
import tempfile

import agreement
import cluster
import speed
import words

BENCHMARKS = {
    f.__name__: f
    for f in (
        speed.deepfm,
        speed.memory,
        agreement.pytorch,
        agreement.scikit_learn,
        cluster.cluster_cost,
        cluster.cluster_quality,
        words.word2vec,
        words.word2vec_cluster,
    )
}

if __name__ == "__main__":
    names = sys.argv[1:] or BENCHMARKS
    if set(names) - set(BENCHMARKS):
        sys.exit(f"the benchmarks are {', '.join(BENCHMARKS)}")
    for variable in {"CORPUS", "QUESTIONS"} & set(os.environ):
        os.environ[variable] = os.path.abspath(os.environ[variable])
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in names:
            for line in BENCHMARKS[name]():
                print(line, flush=True)
