"""A sorted file trains as a shuffled one does."""

import functools
import gzip
import random
from pathlib import Path

import pytest
from harness import codes, error, result, run, tensor_bytes, write
from logs import coin, effect, measured, save, train, training

LINEAR = ["model={type: lr}", "train.epochs=1", "train.optimizer.lr=0.1"]
COPY = "shuffled through a temporary copy"


@functools.cache
def rows(count=150_000, seed=0):
    effects = [effect(page) for page in range(50)]
    draw = random.Random(seed)
    pages = [draw.randrange(50) for _ in range(count)]
    return [{"page": f"p{page}", "click": coin(draw, effects[page] - 1)} for page in pages]


def by(column):
    return save("sorted.csv", sorted(rows(), key=lambda row: row[column], reverse=True))


def metrics():
    return measured(save("test.csv", rows(20_000, 1)))["metrics"]["click"]


@pytest.mark.parametrize("column", ["click", "page"])
def test_a_sorted_file_gives_the_model_of_a_shuffled_one(column):
    assert COPY not in run(*training(save("clean.csv", rows()), *LINEAR)).stderr
    clean = metrics()
    assert f"ordered by '{column}'" in run(*training(by(column), *LINEAR), "--overwrite").stderr
    assert metrics()["logloss"] == pytest.approx(clean["logloss"], abs=0.003)


def test_the_held_out_rows_of_a_sorted_file_are_shuffled_for_the_refit_too():
    refitted = [*LINEAR, "data.holdout=0.1", "train.refit=true"]
    train(save("clean.csv", rows()), *refitted)
    clean = metrics()["logloss"]
    train(by("click"), *refitted)
    assert metrics()["logloss"] == pytest.approx(clean, abs=0.003)


def test_the_order_is_kept_where_it_is_asked_for():
    train(by("click"), *LINEAR, "data.shuffle=window")
    assert metrics()["logloss"] > 0.7
    timed = ({"at": number, **row} for number, row in enumerate(sorted(rows(), key=lambda row: row["click"])))
    assert COPY not in run(*training(save("timed.csv", timed), *LINEAR, "data.time=at"), "--overwrite").stderr


def test_a_compressed_file_whose_start_has_one_label_is_shuffled():
    padding = "x" * 300
    text = "click,page,note\n" + "".join(f"{int(row < 70_000)},p{row % 9},{padding}\n" for row in range(140_000))
    write("rows.csv.gz", gzip.compress(text.encode(), 1))
    assert COPY in run(*training("rows.csv.gz", *LINEAR, "data.ignore=[note]")).stderr


def test_a_resume_is_exact_and_every_row_is_counted():
    settings = [*LINEAR, "train.epochs=2", "data.holdout=0.1"]
    whole = train(by("click"), *settings, output="whole")
    assert whole["rows_trained"] == 2 * (len(rows()) - whole["rows_held_out"])
    train("sorted.csv", *settings, "train.max_steps=800", "train.threads=1")
    resumed = result("train", "--output", "run", "--resume", "--set", "train.max_steps=")
    assert tensor_bytes(resumed) == tensor_bytes(whole)
    assert not codes(result("check-data", "--run", "run", "--data", save("new.csv", rows(20_000, 1))))


@pytest.mark.parametrize("split", ["rows", "files"])
def test_a_cluster_shuffles_too(split):
    for part in range(2):
        save(f"parts/{part}.csv", sorted(rows()[part::2], key=lambda row: row["click"]))
    settings = [*LINEAR, "train.batch_size=2048", f"cluster.data_split={split}"]
    assert result(*training("parts", *settings), "--worker-num", 2, "--server-num", 1)["rows_trained"] == len(rows())
    assert metrics()["logloss"] < 0.6


def test_the_first_bad_row_is_the_one_that_is_named():
    lines = Path(by("click")).read_text().splitlines(keepends=True)
    lines[90_000] = lines[140_000] = "p1,maybe\n"
    assert "sorted.csv:90001:" in error(*training(write("sorted.csv", "".join(lines)), *LINEAR), code=3)
    assert train("sorted.csv", *LINEAR, "data.on_bad_row=skip")["rows_skipped"] == 2


def test_without_room_for_a_copy_it_says_so():
    assert "not_shuffled" in codes(result(*training(by("click"), *LINEAR), env={"TMPDIR": "/proc"}))
