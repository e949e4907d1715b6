"""rectool with no config, against boosted trees with no tuning.

DATASETS names a directory with a folder for each data set. Each folder has train.csv and test.csv, whose label is called
`label` and is 0 or 1. Without DATASETS, a click log is generated.
"""

import os
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import catboost
import lightgbm
import pandas as pd
from common import Figure, rectool
from parquet import as_table
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

DATASETS = Path(os.environ["DATASETS"]).resolve() if "DATASETS" in os.environ else None
# Threads that wait for each other would count as CPU time.
THREADS = 1
SEEDS = (1, 2, 3)
PATIENCE = 50


@dataclass
class Score:
    auc: float
    logloss: float
    cpu_seconds: float

    def __str__(self):
        return f"{self.auc:.4f}, {self.logloss:.4f}, {self.cpu_seconds:.1f}"


def generated():
    rectool("synth", "--shape", "criteo", "--rows", 50_000, "--output", "clicks")
    for source, name in (("train", "train.csv"), ("valid", "test.csv")):
        text = "".join(part.read_text() for part in sorted(Path("clicks", source).iterdir()))
        frame = as_table(text).to_pandas()
        numbers = pd.DataFrame(frame.pop("dense_feature").tolist()).add_prefix("number_")
        frame.rename(columns={"click": "label"}).join(numbers).to_csv(Path("clicks", name), index=False)
    return Path("clicks")


def with_rectool(folder):
    scores = []
    for seed in SEEDS:
        job = ["--data", folder / "train.csv", "--label", "label", "--output", "run", "--overwrite"]
        trained = rectool("train", *job, "--set", f"train.seed={seed}", f"train.threads={THREADS}")
        found = rectool("eval", "--run", "run", "--data", folder / "test.csv")["metrics"]["label"]
        scores.append((found["auc"], found["logloss"], trained["all_cpu_seconds"]))
    return Score(*map(statistics.mean, zip(*scores, strict=True)))


def frames_of(folder):
    """The trees are told that the columns which rectool reads as ids are categories, as a careful user would do."""
    slots = rectool("check-data", "--data", folder / "train.csv", "--label", "label")["slots"]
    ids = [name for name, slot in slots.items() if slot["kind"] == "sparse"]
    train, test = (pd.read_csv(folder / name, usecols=list(slots)) for name in ("train.csv", "test.csv"))
    for name in ids:
        texts = [frame[name].fillna("").astype(str) for frame in (train, test)]
        kind = pd.CategoricalDtype(sorted(set(pd.concat(texts))))
        train[name], test[name] = (each.astype(kind) for each in texts)
    return train, test, ids


def with_trees(folder):
    train, test, ids = frames_of(folder)
    labels, answers = train.pop("label"), test.pop("label")
    rows, held_rows, labels, held_labels = train_test_split(train, labels, test_size=0.1, random_state=1)

    def score(model, **options):
        start = time.process_time()
        model.fit(rows, labels, eval_set=[(held_rows, held_labels)], **options)
        seconds = time.process_time() - start
        chances = model.predict_proba(test)[:, 1]
        return Score(roc_auc_score(answers, chances), log_loss(answers, chances), seconds)

    light = lightgbm.LGBMClassifier(n_estimators=1000, n_jobs=THREADS, verbose=-1)
    cat = catboost.CatBoostClassifier(cat_features=ids, thread_count=THREADS, allow_writing_files=False, verbose=False)
    return (
        score(light, callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)]),
        score(cat, early_stopping_rounds=PATIENCE),
    )


def defaults():
    rows = []
    yield "| Data | rectool's AUC, log loss and CPU seconds | LightGBM's | CatBoost's |"
    for folder in sorted(DATASETS.iterdir()) if DATASETS else [generated()]:
        rows.append((with_rectool(folder), *with_trees(folder)))
        yield f"| {folder.name} | " + " | ".join(map(str, rows[-1])) + " |"
    ours, *trees = (statistics.mean(score.auc for score in column) for column in zip(*rows, strict=True))
    detail = "{:.4f} against {:.4f} for LightGBM and {:.4f} for CatBoost".format(ours, *trees)
    yield Figure("Mean AUC with no config against the better tree's", [ours / max(trees)], 1, detail, "{:.4f} x")
    cost = max(own.cpu_seconds / cat.cpu_seconds for own, _, cat in rows)
    yield Figure("CPU time with no config against CatBoost's", [cost], 1, "the largest of all the sets", at_most=True)


def presets():
    folders = sorted(DATASETS.iterdir()) if DATASETS else [generated()]
    yield "| Model | " + " | ".join(f"{folder.name}: AUC and CPU seconds" for folder in folders) + " |"
    for preset in ("lr", "fm", "ffm", "dnn", "deepfm", "dcn_v2", "xdeepfm", "autoint", "final_mlp"):
        cells = []
        for folder in folders:
            job = ["--data", folder / "train.csv", "--label", "label", "--output", "run", "--overwrite"]
            seconds = rectool("train", *job, "--model", preset, "--set", f"train.threads={THREADS}")["all_cpu_seconds"]
            found = rectool("eval", "--run", "run", "--data", folder / "test.csv")["metrics"]["label"]
            cells.append(f"{found['auc']:.3f}, {seconds:.1f}")
        yield f"| `{preset}` | " + " | ".join(cells) + " |"
