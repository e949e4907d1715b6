"""Workers that read only their own blocks of the files train on what a local run does."""

import gzip
import json
from pathlib import Path

import pytest
from harness import SMALL, as_csv, clicks, error, job, result, run, scores, tensor_bytes, write
from processes import in_mode, shape

OWN_BLOCKS = "each worker reads its own blocks"
ROWS = 70_000  # more than one window
COUNTS = ["rows_trained", "rows_skipped", "rows_held_out", "steps"]
CONFIG = """data: {train: parts, label: click, sparse: [user, shop], dense: [price], holdout: 0.1, infer: false}
model: {dropout: 0.2}
train: {epochs: 1, batch_size: 4096, optimizer: {type: momentum, lr: 0.1}}
"""


def write_job(note="a note that nobody reads"):
    """Gives the lines of the large file. The others are small, or have only a header."""
    text = as_csv(row | {"note": "NOTE"} for row in clicks(ROWS))
    header, *lines = (line.replace("NOTE", note) for line in text.splitlines(keepends=True))
    write("parts/a.csv", header + "".join(lines[:30]))
    write("parts/b.csv", header)
    write("parts/d.csv", header + "".join(lines[30:100]).rstrip())
    write("valid.csv", header + "".join(lines[:100]))
    write("job.yaml", CONFIG)
    large = [header, *lines[100:]]
    write("parts/c.csv", "".join(large))
    return large


def compare_with_local(workers, *settings):
    local = result(*job(*SMALL, *settings, output="local"))
    done = run(*job(*SMALL, *settings), *shape(workers, 1), "--json")
    report = json.loads(done.stdout)
    assert [report[key] for key in COUNTS] == [local[key] for key in COUNTS]
    assert scores("run") == pytest.approx(scores("local"), abs=1e-5)
    assert report["metrics"]["click"] == pytest.approx(local["metrics"]["click"], abs=1e-4)
    return done.stderr


@pytest.mark.parametrize("workers", [2, 5])
def test_sync_by_blocks_is_the_local_run(workers):
    lines = write_job()
    for place in range(1000, len(lines), 7000):
        lines[place] += "\n" + lines[0] + "x,u1,1,1,a bad label\n"
    write("parts/c.csv", "\ufeff" + "".join(lines).replace("\n", "\r\n"))
    assert OWN_BLOCKS in compare_with_local(workers, "data.on_bad_row=skip")
    local = result("eval", "--run", "run")
    assert result("eval", "--run", "run", *shape(3, 1))["metrics"]["click"] == pytest.approx(local["metrics"]["click"])


def test_a_worker_that_starts_inside_a_quoted_field_is_not_misled():
    write_job('"\n1,u1,1,1,this line\nis in a note"')
    compare_with_local(7, "data.quote='\"'")


def test_compressed_files_are_read_by_all():
    write("parts/c.csv", gzip.compress("".join(write_job()).encode(), compresslevel=0))
    assert OWN_BLOCKS not in compare_with_local(2)


def test_a_bad_row_has_its_line():
    lines = write_job()
    lines[60_000] = "\n\n1,u1,1,1e99,\n"
    write("parts/c.csv", "".join(lines))
    assert error(*job(*SMALL, "data.holdout=0"), *shape(4, 1), code=3).startswith("parts/c.csv:60003: slot 'price'")


@pytest.mark.parametrize("mode", ["async", "geo"])
def test_every_row_is_trained_on_once_in_the_other_modes(mode):
    write_job()
    report = result(*job(*SMALL, *in_mode(mode), "train.batch_size=512", "data.holdout=0"), *shape(3, 1))
    assert report["rows_trained"] == ROWS


def test_a_resume_goes_on_exactly_and_notices_any_changed_byte():
    write_job()
    settings = [*SMALL, "data.holdout=0"]
    straight = result(*job(*settings, output="straight"), *shape(3, 1))
    result(*job(*settings, "train.max_steps=7"), *shape(3, 1))
    text = Path("parts/c.csv").read_text()
    # This lies between two of the pieces that are sampled.
    place = text.index("nobody", len(text) - 100_000)
    write("parts/c.csv", text[:place] + "N" + text[place + 1 :])
    assert "c.csv" in error(*job(*settings), "--resume", code=2)
    write("parts/c.csv", text)
    assert tensor_bytes(result(*job(*settings), *shape(3, 1), "--resume")) == tensor_bytes(straight)
