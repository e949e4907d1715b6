"""check-data --run: what has changed since training, and in which file."""

import json
from pathlib import Path

import pytest
from harness import as_csv, as_slots, clicks, error, job, result, run, write
from processes import shape

CONFIG = """data: {train: train.txt, label: click, sparse: {user: , shop: {hash: 4}}, dense: {price: {transform: log1p}}}
model: {type: lr}
train: {epochs: 1}
"""
CHANGES = {
    "gone": (lambda row: {name: row[name] for name in row if name != "shop"}, "shift_empty", "shop"),
    "no number": (lambda row: row | {"price": "NA"}, "shift_empty", "price"),
    "zero": (lambda row: row | {"price": 0}, "shift_empty", "price"),
    "padding": (lambda row: row | {"shop": f"{row['shop']:03}"}, "shift_encoding", "shop"),
    "capitals": (lambda row: row | {"user": row["user"].upper()}, "shift_encoding", "user"),
    "strangers": (lambda row: row | {"user": row["user"] + "x" * (row["shop"] % 2)}, "shift_unseen", "user"),
    "cents": (lambda row: row | {"price": row["price"] * 100}, "shift_scale", "price"),
    "pounds": (lambda row: row | {"price": row["price"] / 2.2}, "shift_scale", "price"),
    "debits": (lambda row: row | {"price": -row["price"]}, "shift_sign", "price"),
    "lost clicks": (lambda row: row | {"click": row["click"] * (row["shop"] % 2)}, "shift_label", "click"),
    "new": (lambda row: row | {"town": "x"}, "shift_new_column", "town"),
}


def train(*arguments):
    write("train.txt", as_slots(clicks(6000)))
    write("job.yaml", CONFIG)
    run(*job(), *arguments)


def shifts(data="new"):
    report = result("check-data", "--run", "run", "--data", data)
    return [(shift["code"], shift["column"], shift["files"]) for shift in report["shifts"]]


@pytest.mark.parametrize("change", CHANGES)
def test_a_shift_is_named_with_its_file(change):
    alter, code, column = CHANGES[change]
    train()
    for hour in range(3):
        rows = clicks(1500, seed=1 + hour)
        write(f"new/{hour}.txt", as_slots(map(alter, rows) if hour == 1 else rows))
    assert shifts() == [(code, column, ["new/1.txt"])]
    assert "new/1.txt: " in error("check-data", "--run", "run", "--data", "new", "--strict", code=3)


def test_ordinary_days_of_any_size_pass_the_gate():
    train()
    for seed, rows in enumerate([1, 20, 40, 100, 300, 1000, 20_000], 1):
        write(f"new/{seed}.csv", as_csv(row | {"price": row["price"] * 1.1} for row in clicks(rows, seed)))
    assert result("check-data", "--run", "run", "--data", "new", "--strict")["shifts"] == []


def test_files_too_small_to_judge_are_judged_together_and_a_header_shows_a_new_column():
    train()
    for seed in range(10):
        write(f"new/{seed}.csv", as_csv(row | {"price": row["price"] * 60} for row in clicks(10, seed)))
    write("new/9.csv", as_csv(row | {"price": 600, "town": ""} for row in clicks(10)))
    assert shifts() == [("shift_new_column", "town", ["new/9.csv"]), ("shift_scale", "price", [])]


def test_the_profile_has_every_row_once_across_workers_epochs_and_a_resume():
    train("--set", "train.max_steps=7", *shape(3, 1))
    run(*job("train.epochs=2"), "--resume")
    profile = json.loads(Path("run/profile.json").read_text())
    assert (profile["rows"], profile["complete"]) == (6000, True)
    assert profile["columns"]["click"]["class 1"][2] == sum(row["click"] for row in clicks(6000))
    assert profile["new_key_shares"]["user"] == pytest.approx(30 / 6000, rel=0.01)
    write("run/profile.json", "{}")
    assert "profile.json is damaged" in error("check-data", "--run", "run", "--data", "train.txt", code=1)
