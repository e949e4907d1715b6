"""data.cache changes no result, whatever has happened to it or to the files."""

import gzip
import json
import os
import random
import time
from pathlib import Path

import pytest
from harness import SMALL, as_csv, as_slots, click_job, clicks, codes, error, job, result, run, tensor_bytes, write
from processes import shape

CACHED = "data.cache=cache"


def copies():
    return sorted(Path("cache").glob(".rectool-rows-*"))


def inodes():
    return [(path.stat().st_ino, path.stat().st_size) for path in copies()]


def train(*settings, flags=()):
    return result(*job(*settings), "--overwrite", *flags)


def outcome(report):
    return tensor_bytes(report), report["metrics"], report["rows_skipped"], report["rows_held_out"]


def simple_job(rows=3000, files=1):
    for part in range(files):
        write(f"train/{part}.csv", as_csv(row | {"note": "x" * 200} for row in clicks(rows, seed=part)))
    write(
        "job.yaml",
        "data: {train: train, label: click, sparse: {user: {}, shop: {size: 10}}, dense: [price], holdout: 0.1}\n"
        "model: {type: lr}\ntrain: {epochs: 2}\n",
    )


def test_every_kind_of_value_survives():
    draw = random.Random(1)
    lines = []
    for i, row in enumerate(clicks(2500)):
        tags = "|".join(
            str(draw.choice([1, 7, 2**40, "red"])) for _ in range(draw.choice([1, 2, 127, 300]) if i % 9 == 0 else 1)
        )
        row |= {"grade": draw.choice("abc"), "w": draw.choice([0, 0.5, 2]), "tags": tags, "q": f"{i % 50}:{i % 4 / 2}"}
        row |= {"pair": draw.choice(["1|-2.5", "NA|3", "1e9|0"]), "city": draw.choice(["oslo", "rome"])}
        if i % 7 == 0:
            del row["price"], row["user"]
        if i % 100 == 5:
            row["shop"] = 10
        lines.append(row)
    write("train/a.txt.gz", gzip.compress(as_slots(lines[:2000]).encode()))
    write("train/b.txt", "")
    write("train/c.txt", as_slots(lines[2000:]))
    write("cities.txt", "oslo\nrome\n")
    write(
        "job.yaml",
        """
        data:
          train: train
          valid: train/c.txt
          label: {click: {}, grade: {classes: [a, b, c]}}
          weight: w
          on_bad_row: skip
          sparse: {user: {hash: 20}, shop: {size: 10}, tags: {separator: "|"}, q: {weighted: true}, city: {vocab: cities.txt}}
          dense: {price: {transform: log1p}, pair: {dim: 2, transform: log1p}}
        model: {type: shared_bottom}
        train: {epochs: 2}
        eval: {metrics: [auc, gauc, logloss], group_by: city}
        """,
    )
    plain = train(*SMALL)
    for _ in ("cold", "warm"):
        cached = train(*SMALL, CACHED)
        assert outcome(cached) == outcome(plain) and cached["warnings"] == plain["warnings"]
    assert len(copies()) == 2 and plain["rows_skipped"] == 25


def test_a_copy_is_used_until_its_file_or_the_schema_changes():
    simple_job()
    train(CACHED)
    first = inodes()
    os.link(copies()[0], "keeps-the-inode")
    train(CACHED, "train.batch_size=64", "data.holdout=0.2", "model.type=fm")
    assert inodes() == first
    profile = json.loads(Path("run/profile.json").read_text())["columns"]
    assert "spelt as lower-case text" in profile["user"]

    path = Path("train/0.csv")
    before = path.stat()
    path.write_text(path.read_text().replace(",u1,", ",u2,"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    cached = train(CACHED)
    assert outcome(cached) == outcome(train()) and cached["tables"]["user"]["rows"] == 29


def test_a_bad_id_gives_the_same_error_from_the_cache():
    simple_job()
    narrow = "data.sparse.shop.size=9"
    expected = error(*job(narrow), code=3)
    train(CACHED)
    train(CACHED, narrow, "data.on_bad_row=skip", "data.max_bad_fraction=0.5")
    assert len(copies()) == 2 and "id 9 is outside [0, 9)" in expected
    assert error(*job(CACHED, narrow), "--overwrite", code=3) == expected


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: flip(data, 12),
        lambda data: flip(data, 200),
        lambda data: flip(data, len(data) * 3 // 4),
        lambda data: data[: len(data) // 2],
        lambda data: data[:-16],
    ],
    ids=["length", "first block", "later block", "cut", "no end"],
)
def test_a_damaged_copy_is_made_again(damage):
    simple_job()
    expected = outcome(train(CACHED))
    (copy,) = copies()
    sound = copy.read_bytes()
    copy.write_bytes(damage(sound))
    report = train(CACHED)
    assert outcome(report) == expected and "cache_damaged" in codes(report)
    assert copy.read_bytes() == sound


def test_the_cache_stays_within_its_bound_and_evicts_only_its_own_old_files():
    simple_job(files=3)
    write("cache/notes.txt", "mine")
    expected = outcome(train(CACHED))
    most = sum(size for _, size in inodes()) * 0.8
    old = set(copies())
    time.sleep(0.02)
    report = train(CACHED, f"data.cache_gib={most / 2**30:.9f}", "data.sparse.shop.size=11")
    assert outcome(report) == expected and "cache_full" in codes(report)
    assert len(copies()) == 2 and not old & set(copies()) and sum(size for _, size in inodes()) <= most
    assert Path("cache/notes.txt").read_text() == "mine"


def test_a_cache_that_cannot_be_written_is_a_warning():
    simple_job()
    write("cache", "a file")
    report = train(CACHED)
    assert outcome(report) == outcome(train()) and "cache_failed" in codes(report)


def test_a_resume_may_add_a_cache_and_workers_may_share_one():
    simple_job(files=2)
    expected = outcome(train())
    train("train.max_steps=7")
    assert outcome(result(*job(CACHED), "--resume")) == expected
    for copy in copies():
        copy.unlink()
    assert outcome(train(CACHED, flags=shape(3, 1))) == outcome(train(flags=shape(3, 1)))
    assert not [copy for copy in copies() if copy.suffix == ".partial"]


def test_what_cannot_be_cached_is_refused():
    simple_job()
    assert "pipe_command" in error(*job(CACHED, "data.pipe_command=cat"), code=2)
    assert "applies only with data.cache" in error(*job("data.cache_gib=1"), code=2)


def test_a_lower_bound_shrinks_a_warm_cache_and_spares_lookalikes():
    simple_job(files=3)
    train(CACHED)
    backup = write(f"{copies()[0]}.bak", "mine")
    most = sum(size for _, size in inodes()) / 2
    time.sleep(0.02)
    train(CACHED, f"data.cache_gib={most / 2**30:.9f}")
    assert sum(size for _, size in inodes()) <= most and Path(backup).read_text() == "mine"


def test_a_copy_is_private_and_follows_no_link():
    simple_job()
    expected = outcome(train(CACHED))
    (copy,) = copies()
    assert copy.stat().st_mode & 0o777 == 0o600

    copy.unlink()
    os.symlink(Path(write("notes.txt", "mine")).resolve(), f"{copy}.partial")
    assert outcome(train(CACHED)) == expected and Path("notes.txt").read_text() == "mine"


def test_short_rows_of_a_wide_schema_do_not_swell():
    wide = "click:1 user:1 v:" + "|".join(["1"] * 5000) + "\n"
    size = Path(write("train.txt", wide + "click:0 user:2\n" * 2000)).stat().st_size
    write(
        "job.yaml", "data: {train: train.txt, label: click, sparse: [user], dense: {v: {dim: 5000}}}\nmodel: {type: lr}"
    )
    assert outcome(train(CACHED, "train.epochs=1")) == outcome(train("train.epochs=1")) and inodes()[0][1] < 3 * size


def test_the_directory_is_not_named_true_or_tilde():
    click_job(100)
    assert "expected a directory" in error(*job("data.cache=true"), code=2)
    run(*job("train.epochs=1", "data.cache=~/rows"), env={"HOME": str(Path("home").resolve())})
    assert os.listdir("home/rows") and not Path("~").exists()
