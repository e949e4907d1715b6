"""An output never costs an input, keeps its modes, and is what its name says."""

import csv
import gzip
import json
import os
import stat
import subprocess
from pathlib import Path

import pytest
from harness import click_job, error, job, result, run, start, write

PREDICT = ["predict", "--run", "run", "--data"]


@pytest.fixture(autouse=True)
def trained(in_scratch_directory):
    click_job(100)
    result(*job("train.epochs=1", "model.type=fm"))


def exit_code(*arguments, **streams):
    process = start(*arguments, **streams)
    process.communicate()
    return process.returncode


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_file_that_the_shell_has_opened_is_added_to(name):
    with open(write("all.csv", "yesterday\n"), "a") as file:
        assert exit_code(*PREDICT, "valid.csv", "--output", name, stdout=file) == 0
    assert Path("all.csv").read_text() == "yesterday\n" + run(*PREDICT, "valid.csv").stdout


def test_no_input_is_written_to_however_it_arrives():
    before = Path(write("in.csv", Path("valid.csv").read_text())).read_text()
    with open("in.csv") as file:
        assert exit_code(*PREDICT, "-", "--output", "in.csv", stdin=file) == 2
    with open("in.csv", "a") as file:
        assert exit_code(*PREDICT, "in.csv", stdout=file) == 2
    assert Path("in.csv").read_text() == before
    assert "one of the input files" in run(*PREDICT, "in.csv", "-c", "job.yaml", "--output", "job.yaml", code=2).stderr


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize(
    "command",
    [
        [*PREDICT, "valid.csv", "--output"],
        ["export", "--run", "run", "--format", "onnx", "--output"],
        ["check-data", "-c", "job.yaml", "--report"],
        ["check-data", "-c", "job.yaml", "--write-config"],
    ],
)
def test_a_replaced_file_keeps_its_mode(command, mode):
    run(*command, "out")
    os.chmod("out", mode)
    run(*command, "out")
    assert stat.S_IMODE(os.stat("out").st_mode) == mode


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["check-data", "-c", "job.yaml", "--write-config", "mine.yaml"], "mine.yaml"),
        (["synth", "--shape", "criteo", "--rows", 10, "--output", "made"], "made/config.yaml"),
    ],
)
def test_a_written_config_is_replaced_only_while_it_is_unedited(command, name):
    run(*command)
    run(*command)
    edited = Path(write(name, Path(name).read_text().replace("\n", "\n# Mine.\n", 1))).read_text()
    assert "may have been edited" in error(*command, code=2)
    assert Path(name).read_text() == edited


def test_csv_counts_the_text_that_it_guards_and_json_lines_have_it_exactly():
    ids = ["-wtIMTCHWuI", "=1+1", 'a "b",\nc', "-5", "007"]
    with open("new.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [["id", "user", "shop", "price"], *([each, "u1", 1, 2] for each in ids), ["x", 1, 1, "?"]]
        )
    command = [*PREDICT, "new.csv", "--keep", "id", "--set", "data.on_bad_row=skip", "data.max_bad_fraction=1"]
    done = run(*command)
    assert "2 values got a leading '" in done.stderr and "'-wtIMTCHWuI" in done.stdout
    assert "leading" not in run(*command, "--output", "scores.jsonl").stderr
    rows = [json.loads(line) for line in Path("scores.jsonl").read_text().splitlines()]
    score = float(done.stdout.splitlines()[1].split(",")[1])
    assert rows == [*({"id": each, "click_score": score} for each in ids), {"id": "x", "click_score": None}]


def test_an_output_is_compressed_if_its_name_says_so():
    write("long.csv", Path("valid.csv").read_text() * 100)
    for name in ("a.csv", "a.csv.gz", "a.csv.zst", "a.jsonl", "a.jsonl.gz"):
        run(*PREDICT, "long.csv", "--output", name)
    assert gzip.decompress(Path("a.csv.gz").read_bytes()) == Path("a.csv").read_bytes()
    assert gzip.decompress(Path("a.jsonl.gz").read_bytes()) == Path("a.jsonl").read_bytes()
    assert subprocess.check_output(["zstd", "-dc", "a.csv.zst"]) == Path("a.csv").read_bytes()


@pytest.mark.parametrize("text", ["", "user,shop,price\n"])
def test_scoring_nothing_is_an_error_that_keeps_the_old_scores(text):
    write("scores.csv", "yesterday")
    assert (
        "empty.csv: holds no rows" in run(*PREDICT, write("empty.csv", text), "--output", "scores.csv", code=3).stderr
    )
    assert Path("scores.csv").read_text() == "yesterday"


def test_json_may_be_asked_for_with_a_value():
    assert json.loads(run("eval", "--run", "run", "--json=true").stdout)["rows"] == 500
    assert run("eval", "--run", "run", "--json=false").stdout.startswith("500 rows")
