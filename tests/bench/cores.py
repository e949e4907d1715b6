"""How speed grows with the threads of one process, and with the workers of a cluster, on all of this machine's cores."""

import os
import tempfile

from common import DIM, HIDDEN, ROOT, corpus_files, in_turn, medians, rectool

CORES = len(os.sched_getaffinity(0))
COUNTS = [1, *(2**power for power in range(2, CORES.bit_length()) if 2**power < CORES), CORES]
DEEPFM = [f"model.embedding_dim={DIM}", f"model.hidden={[HIDDEN] * 3}", "train.optimizer=adam"]


def show(work, unit, speed_at):
    speeds = medians(in_turn(*(lambda count=count: speed_at(count) for count in COUNTS)))
    cells = (f"{count}: {speed:,.0f} ({speed / speeds[0]:.1f} x)" for count, speed in zip(COUNTS, speeds, strict=True))
    print(f"{work}, in {unit}/s: {'; '.join(cells)}", flush=True)


def click_speed(batch, rows, *more):
    """More cores get more rows, so that each run takes about as long."""
    job = ["train", "-c", "criteo/config.yaml", "--data", *["criteo/train"] * 8, "--output", "run", "--overwrite"]
    job += ["--set", "data.valid=", "train.epochs=1", f"train.batch_size={batch}", f"train.max_steps={rows // batch}"]
    return rectool(*job, *more)["rows_per_second"]


def on_threads(batch, rows_per_thread, settings):
    return lambda threads: click_speed(batch, rows_per_thread * threads, *settings, f"train.threads={threads}")


def on_workers(mode):
    """Each worker has one thread and 512 rows of a step, and there is a server for every four."""

    def speed_at(workers):
        batch = 512 * workers if mode == "sync" else 512
        shape = ["--worker-num", workers, "--server-num", max(1, workers // 4)]
        return click_speed(batch, 16_384 * workers, *DEEPFM, "train.threads=1", f"cluster.mode={mode}", *shape)

    return speed_at


def word_speed(corpus, threads):
    job = ["train", "-c", ROOT / "configs" / "word2vec.yaml", "--data", corpus, "--output", "run", "--overwrite"]
    return rectool(*job, "--set", f"train.threads={threads}", f"train.max_steps={2 * threads}")["words_per_second"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        rectool("synth", "--shape", "criteo", "--rows", 262_144, "--output", "criteo")
        show("DeepFM at batch 512, by threads", "rows", on_threads(512, 16_384, DEEPFM))
        show("DeepFM at batch 4,096, by threads", "rows", on_threads(4096, 24_576, DEEPFM))
        show("Logistic regression at batch 4,096, by threads", "rows", on_threads(4096, 131_072, ["model.type=lr"]))
        corpus, _ = corpus_files()
        show("word2vec, by threads", "words", lambda threads: word_speed(corpus, threads))
        for mode in ("sync", "async"):
            show(f"DeepFM in {mode} mode, by workers", "rows", on_workers(mode))
