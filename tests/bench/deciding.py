"""Whether `compare` can be trusted, and what `tune` gains. DATASETS is as in defaults.py."""

import os
from pathlib import Path

import lightgbm
import optuna
from common import THREADS, Figure, rectool
from defaults import DATASETS, PATIENCE, frames_of, generated
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

BUDGET = int(os.environ.get("TUNE_SECONDS", "300"))


def folders():
    return sorted(DATASETS.iterdir()) if DATASETS else [generated()]


def compare():
    comparisons, seeds = 40, 3
    data = (folders()[0] / "train.csv").resolve()
    covered = 0
    for number in range(comparisons):
        for side, name in enumerate(("a.yaml", "b.yaml")):
            train = f"{{epochs: 2, seed: {1 + (2 * number + side) * seeds}}}"
            Path(name).write_text(f"data: {{train: {data}, label: label, holdout: 0.2}}\ntrain: {train}\n")
        low, high = rectool("compare", "a.yaml", "b.yaml", "--seeds", seeds)["difference"]["label"]["auc"]["interval"]
        covered += low <= 0 <= high
    yield Figure("Intervals that cover 0, for a config against itself", [covered], 35, f"of {comparisons}", "{:.0f}")


def tuned_lightgbm(folder):
    train, test, _ = frames_of(folder)
    labels, answers = train.pop("label"), test.pop("label")
    rows, held_rows, labels, held_labels = train_test_split(train, labels, test_size=0.2, random_state=1)
    test_aucs = {}

    def objective(trial):
        model = lightgbm.LGBMClassifier(
            n_estimators=3000,
            learning_rate=trial.suggest_float("learning_rate", 0.01, 0.2, log=True),
            num_leaves=trial.suggest_int("num_leaves", 8, 256, log=True),
            min_child_samples=trial.suggest_int("min_child_samples", 2, 100, log=True),
            colsample_bytree=trial.suggest_float("colsample_bytree", 0.3, 1),
            reg_lambda=trial.suggest_float("reg_lambda", 1e-3, 30, log=True),
            cat_smooth=trial.suggest_float("cat_smooth", 1, 100, log=True),
            n_jobs=THREADS,
            verbose=-1,
        )
        model.fit(
            rows,
            labels,
            eval_set=[(held_rows, held_labels)],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        test_aucs[trial.number] = roc_auc_score(answers, model.predict_proba(test)[:, 1])
        return roc_auc_score(held_labels, model.predict_proba(held_rows)[:, 1])

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=1))
    study.optimize(objective, timeout=BUDGET)
    return test_aucs[study.best_trial.number]


def tune():
    def test_auc(run, folder):
        return rectool("eval", "--run", run, "--data", folder / "test.csv")["metrics"]["label"]["auc"]

    yield f"| Data | The default's test AUC | After `tune --budget {BUDGET}s` | LightGBM after as long with Optuna |"
    for folder in folders():
        job = ["--data", folder / "train.csv", "--label", "label", "--overwrite", "--output"]
        rectool("train", *job, "run")
        search = rectool("tune", *job, "search", "--budget", f"{BUDGET}s")
        tuned = (
            f"{test_auc('search/best', folder):.4f}, {len(search['trials'])} trials in {search['wall_seconds']:.0f} s"
        )
        yield f"| {folder.name} | {test_auc('run', folder):.4f} | {tuned} | {tuned_lightgbm(folder):.4f} |"
