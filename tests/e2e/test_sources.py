"""Data is read whole and as it was, or the command says why not."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import (
    SMALL,
    as_csv,
    as_user,
    checkpoints,
    click_job,
    clicks,
    codes,
    error,
    job,
    predictions,
    result,
    run,
    scores,
    start,
    tensor_bytes,
    wait_until,
    write,
    zstd,
)
from processes import shape

TEXT = as_csv(clicks(1000)).encode()
FIRST, SECOND = TEXT[: TEXT.index(b"\n", len(TEXT) // 2) + 1], TEXT[TEXT.index(b"\n", len(TEXT) // 2) + 1 :]


def check(*data):
    return ["check-data", "--label", "click", "--data", *data]


@pytest.mark.parametrize(
    "rest",
    [SECOND, b"\x1e" + gzip.compress(SECOND)[1:], b"\x1f", b"\0" * 9 + gzip.compress(SECOND)],
    ids=["plain text", "a damaged member", "one byte of a member", "a member after zeros"],
)
def test_what_follows_a_gzip_member_must_be_another(rest):
    assert error(*check(write("a.gz", gzip.compress(FIRST) + rest)), code=3).startswith(
        "a.gz: the gzip data is damaged"
    )


@pytest.mark.parametrize(
    "packed",
    [
        lambda: gzip.compress(FIRST) + gzip.compress(b"") + gzip.compress(SECOND) + b"\0" * 512,
        lambda: zstd(FIRST, "--long=30") + zstd(SECOND, "--long=31"),
    ],
    ids=["gzip members and padding", "zstd with a long window"],
)
def test_a_sound_archive_is_read_whole_from_a_file_or_a_pipe(packed):
    assert result(*check(write("a.bin", packed())))["rows"] == 1000
    with open("a.bin") as piped:
        assert json.loads(start(*check("-"), "--json", stdin=piped).communicate()[0])["rows"] == 1000


def replace(path):
    shutil.copy2(path, "copy")
    os.replace("copy", path)


def append(path):
    with open(path, "a") as file:
        file.write("1,u1,1,1.5\n")


CHANGES = {
    "was replaced": replace,
    "was cut": lambda path: os.truncate(path, 1000),
    "grew": append,
    "was modified": lambda path: os.utime(path, (1, 1)),
    "was removed": os.unlink,
}


@pytest.mark.parametrize(
    ("change", "name", "options"),
    [
        *((change, "train.csv", []) for change in CHANGES),
        ("grew", "valid.csv", []),
        ("was replaced", "train.csv", ["--set", "data.cache=cache"]),
        ("was cut", "train.csv", ["--set", "data.pipe_command=cat"]),
        ("was replaced", "train.csv", shape(2, 1)),
    ],
)
def test_a_file_that_changes_during_a_run_ends_it(change, name, options, processes):
    click_job(500)
    process = processes.start(*job("train.epochs=1000000", *SMALL), *options)
    wait_until(checkpoints)
    CHANGES[change](name)
    log = process.communicate(timeout=60)[1]
    assert process.returncode == 3 and f"{name}: the file {change}" in log
    assert result("eval", "--run", "run", "--data", write("new.csv", TEXT))["rows"] == 1000


def test_a_file_that_changes_during_predict_ends_it(processes):
    click_job(100)
    result(*job("train.epochs=1", "model.type=lr"))
    write("long.csv", TEXT + SECOND * 1000)
    process = processes.start("predict", "--run", "run", "--data", "long.csv", "--set", "train.threads=1")
    process.stdout.readline()
    os.truncate("long.csv", len(TEXT))
    assert "long.csv: the file was cut" in process.communicate()[1] and process.returncode == 3


def test_a_chmod_or_a_link_is_no_change(processes):
    click_job(500)
    process = processes.start(*job("train.epochs=1000000", *SMALL))
    wait_until(checkpoints)
    os.chmod("train.csv", 0o600)
    os.link("train.csv", "backup.csv")
    seen = checkpoints()[-1]
    wait_until(lambda: max(checkpoints(), default=0) > seen + 24 or process.poll())
    assert process.poll() is None


def test_a_resume_notices_any_edit_to_what_was_read():
    text = TEXT + SECOND * 400
    write("job.yaml", "data: {train: big.csv, label: click}\nmodel: {type: lr}\ntrain: {batch_size: 4096}")
    write("big.csv", text)
    result(*job("train.epochs=1"))
    between_samples = text.index(b"\n0,", 100_000) + 1
    write("big.csv", text[:between_samples] + b"1" + text[between_samples + 1 :])
    assert "big.csv has changed" in error(*job("train.epochs=2"), "--resume", code=2)
    write("big.csv", text)
    assert result(*job("train.epochs=2"), "--resume")["epochs"] == 2


DIES = "python3 -c 'import sys; print(sys.stdin.read(300).rpartition(chr(10))[0]); sys.exit(\"no such key\")'"
ENDLESS = "python3 -c 'print(input())\nwhile True: print(\"1,u1,1,1.5\")'"


@pytest.mark.parametrize(
    "command",
    [f"{DIES} | cat", f"cat | {DIES} | cat", f"cd . && {DIES} | head -500", f"{ENDLESS} | head -99 | {DIES} | cat"],
)
def test_a_command_fails_if_any_stage_does(command):
    message = error(*check(write("a.csv", TEXT)), "--set", f"data.pipe_command={command}", code=3)
    assert "has a stage that failed with exit code 1" in message and "| no such key" in message


@pytest.mark.parametrize("command", ["cat | head -101", f"{ENDLESS} | head -101 | cat", "cat|sed 101q  # a comment"])
def test_a_stage_may_close_its_pipe(command):
    write("a.csv", TEXT + SECOND * 100)
    assert result(*check("a.csv"), "--set", f"data.pipe_command={command}")["rows"] == 100


def test_a_runs_own_files_are_not_data_and_those_beside_them_are():
    write("logs/mon/a.csv", TEXT)
    write("logs/tue/a.csv", TEXT)
    result(
        "train",
        "--data",
        "logs/tue",
        "--label",
        "click",
        "--output",
        "logs/tue",
        *shape(2, 1),
        "--set",
        "train.epochs=1",
    )
    assert [result(*check(data))["rows"] for data in ("logs", "logs/*/*", "logs/tue")] == [2000, 2000, 1000]


@pytest.mark.parametrize("pattern", ["logs", "logs/*/*.csv", "logs/*/a.csv"])
def test_a_directory_that_cannot_be_read_is_an_error(pattern):
    write("logs/mon/a.csv", TEXT)
    write("logs/tue/a.csv", TEXT)
    os.chmod("logs/tue", 0)
    done = as_user(*check(pattern))
    os.chmod("logs/tue", 0o700)
    assert done.returncode == 3 and "logs/tue" in done.stderr and "Permission denied" in done.stderr


def test_the_directory_of_a_config_is_no_pattern():
    write("exp[1]/a.csv", TEXT)
    write("exp1/a.csv", FIRST)
    write("exp[1]/job.yaml", 'data: {train: "*.csv", label: click}')
    assert result("check-data", "-c", "exp[1]/job.yaml")["rows"] == 1000


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_validating_on_a_link_to_the_training_file_is_noticed(link):
    click_job(100)
    link("train.csv", "same.csv")
    assert "repeated_file" in codes(result(*job("train.epochs=1"), "--valid", "same.csv"))


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_row_without_values_gets_its_score(delimiter):
    click_job(100)
    result(*job("train.epochs=1"))
    write("new.csv", "user,shop,price\nu1,1,1.5\n,,\n\nu2,2,2.5\n".replace(",", delimiter))
    write("same.csv", "user,shop,price\nu1,1,1.5\n,,NA\nu2,2,2.5\n")
    assert scores("run", "new.csv") == scores("run", "same.csv")


def test_blank_lines_that_could_be_rows_are_counted():
    write("train.txt", "label:1 tag:a\nlabel:0 tag:b\n")
    result("train", "--data", "train.txt", "--output", "run", "--set", "train.epochs=1")
    log = run("predict", "--run", "run", "--data", write("new.txt", "tag:a\n\n\ntag:b\n\n")).stderr
    assert "2 lines among the rows had nothing to score, the first at new.txt:2" in log


@pytest.mark.parametrize("header", ["shop,user,price", '"Shop","User","Price"', "shop,user,cost"])
def test_a_second_header_with_other_columns_is_refused(header):
    click_job(100)
    result(*job("train.epochs=1"))
    write("joined.csv", f"user,shop,price\nu1,1,1.5\n{header}\n2,u2,2.5\n")
    assert run("predict", "--run", "run", "--data", "joined.csv", code=3).stderr.count("joined.csv:3: a second header")
    write("joined.csv", 'user,shop,price\nu1,1,1.5\n"User","Shop","Price"\nshop,2,2.5\n')
    assert [row["user"] for row in predictions("--run", "run", "--data", "joined.csv", "--keep", "user")] == [
        "u1",
        "shop",
    ]


def test_a_label_that_32_bits_cannot_tell_apart_is_refused():
    def labelled(step):
        write("times.csv", as_csv({"time": 1_700_000_000 + step * (i % 50), "user": i % 7} for i in range(3000)))
        return ["train", "--data", "times.csv", "--set", "data.label.time.type=number", "train.max_steps=1"]

    assert "label 'time' cannot be learned or measured" in error(*labelled(1), code=3)
    assert result(*labelled(100_003))["steps"] == 1


def test_no_key_of_eval_changes_the_model():
    click_job(300)
    plain = result(*job("train.epochs=1"))
    grouped = result(*job("train.epochs=1", "eval.metrics=[auc,gauc]", "eval.group_by=user", output="grouped"))
    assert tensor_bytes(grouped) == tensor_bytes(plain)
    assert "user" in Path("grouped/config.yaml").read_text().partition("sparse:")[2].partition("dense:")[0]
