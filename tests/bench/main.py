"""Runs the benchmarks named on the command line, or all. Nothing else should be running meanwhile."""

import os
import sys
import tempfile
import traceback

import agreement
import cluster
import deciding
import defaults
import growth
import parquet
import retrieval
import scale
import sequences
import serving
import speed
import summary
import torch
import words
from common import ROOT, THREADS, Figure

BENCHMARKS = {
    f.__name__: f
    for f in (
        *(speed.deepfm, speed.towers, speed.logistic, speed.paddlerec, words.word2vec, speed.check_data, speed.threads),
        *(cluster.cluster_cost, scale.large_table, scale.serial, scale.memory, scale.saving, scale.cache, scale.feed),
        *(agreement.pytorch, agreement.scikit_learn, cluster.cluster_quality, words.word2vec_accuracy),
        *(cluster.sync_cost, cluster.parts, cluster.many_workers),
        *(retrieval.two_tower, retrieval.two_tower_quality, retrieval.two_tower_memory),
        *(sequences.sasrec, sequences.din, sequences.sequence_agreement, sequences.sasrec_quality),
        *(sequences.attention_gain, defaults.presets),
        *(deciding.compare, deciding.tune),
        *(serving.serve, serving.serve_large, serving.soak),
        *(words.word2vec_cluster, growth.growth, parquet.parquet, defaults.defaults),
    )
}

if __name__ == "__main__":
    names = sys.argv[1:] or BENCHMARKS
    if set(names) - set(BENCHMARKS):
        sys.exit(f"the benchmarks are {', '.join(BENCHMARKS)}")
    if "PADDLEREC" in os.environ:
        os.environ["PADDLEREC"] = os.path.abspath(os.environ["PADDLEREC"])
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)

    figures, failed = {}, []
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in names:
            # One broken peer must not cost the hours of all the others.
            try:
                for result in BENCHMARKS[name]():
                    print(result, flush=True)
                    if isinstance(result, Figure):
                        figures.setdefault(name, []).append(result)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if figures:
        print(f"\n{summary.table(figures)}")
        summary.plot(figures, ROOT / "build" / "performance.svg")
        print("\nThe plot is build/performance.svg")
    if failed:
        sys.exit(f"these benchmarks failed: {', '.join(failed)}")
