"""A long click log in which no row repeats and new keys keep coming, as in a real one."""

import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import DIM, DLRM_BOTTOM, DLRM_TOP, HIDDEN, rectool

PART_ROWS = 262_144
# In these slots each part has ids of its own, which brings about 0.6 new keys a row.
CHANGING_SLOTS = range(1, 9)

# By name: the batch size, and the settings.
MODELS = {
    "DeepFM": (16_384, ["model.type=deepfm", f"model.embedding_dim={DIM}", f"model.hidden={[HIDDEN] * 3}"]),
    "DLRM": (
        65_536,
        [
            *("model.type=dlrm", f"model.embedding_dim={DLRM_BOTTOM[-1]}"),
            *(f"model.bottom_hidden={DLRM_BOTTOM[:-1]}", f"model.hidden={DLRM_TOP}"),
        ],
    ),
}


def write_part(part):
    rectool("synth", "--shape", "criteo", "--rows", PART_ROWS, "--seed", part, "--output", f"part-{part}")
    with open(f"log/{part:03}.txt", "wb") as file:
        for source in sorted(Path(f"part-{part}/train").iterdir()):
            text = source.read_bytes()
            for slot in CHANGING_SLOTS:
                text = text.replace(b" %d:" % slot, b" %d:%d" % (slot, 100 + part))
            file.write(text)
            source.unlink()


def write_log(parts):
    """Writes it and fills its cache. Gives the arguments that train on it for an epoch, which more settings may follow."""
    Path("log").mkdir()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(write_part, range(parts)))
    job = ["-c", "part-0/config.yaml", "--data", "log", "--output", "run", "--overwrite", "--set", "data.valid="]
    job += ["data.cache=cache", "train.epochs=1", *(f"data.sparse.{slot}.size=1000000000" for slot in CHANGING_SLOTS)]
    rectool("train", *job, "model.type=lr", "train.batch_size=16384")
    return job
