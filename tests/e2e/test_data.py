"""Bad data is named by file, line and slot; good data gives one result however it is written."""

import gzip
import random
from pathlib import Path

import pytest
import yaml
from harness import (
    SMALL,
    as_csv,
    as_slots,
    clicks,
    codes,
    error,
    job,
    predictions,
    result,
    run,
    tensor_bytes,
    write,
    zstd,
)

SLOT_JOB = """
data:
  train: rows.txt
  label: label
  sparse: {shop: {size: 3}}
  dense: [price]
model: {type: lr}
train: {epochs: 1}
"""
GOOD = "label:1 shop:2 price:1\nlabel:0 shop:0 price:2\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("label:1 shop:3", "slot 'shop': id 3 is outside [0, 3)"),
        ("label:1 shop:-1", "slot 'shop': '-1' is not an id in [0, 3)"),
        ("label:1 shop:2.5", "slot 'shop': '2.5' is not an id in [0, 3)"),
        ("label:1 shop:99999999999999999999", "slot 'shop': '99999999999999999999' is not an id in [0, 3)"),
        ("label:0 shop:", "slot 'shop': column 14: no value after the colon"),
        ("label:1 shop:4hour:7", "slot 'shop': column 14: the value '4hour:7' has a colon in it"),
        ("label shop", "column 1: 'label' is not of the form name:value"),
        ("label:1 shop:\0\x1b[2J", "column 9: 'shop:\\x00\\x1b[2J' holds a control character"),
        ("label:none shop:2", "label 'label': 'none' is not a binary label"),
        ("label:-1 shop:2", "label 'label': '-1' does not fit the data's other labels, 0/1"),
        ("label:2 shop:2", "label 'label': '2' is not a binary label"),
        ("shop:2", "label 'label': missing from the row"),
        ("label:1 label:0", "label 'label': given more than once"),
        ("label:1 price:1,5", "slot 'price': '1,5' is not a number"),
        ("label:1 price:-inf", "slot 'price': '-inf' is not a finite 32-bit number"),
        ("label:1 price:1e39", "slot 'price': '1e39' is not a finite 32-bit number"),
        ("label:1 price:1 price:2", "slot 'price': 2 values where its dim is 1"),
    ],
)
def test_train_and_check_data_name_a_bad_line_alike(line, message):
    write("job.yaml", SLOT_JOB)
    write("rows.txt", GOOD + line)
    assert error(*job(), code=3).startswith(f"rows.txt:3: {message}")
    report = result("check-data", "-c", "job.yaml", code=3)
    assert (report["ok"], report["rows"], report["bad_rows"]) == (False, 3, 1)
    assert [(e["file"], e["line"], e["message"]) for e in report["errors"]] == [("rows.txt", 3, message)]


def test_a_paddlerec_file_with_changed_slots():
    """44 named slots, one dense, the label near the end and an unused token; then one id too large."""
    draw = random.Random(0)
    slots = ["city_line", *(f"slot_{i}" for i in range(43))]
    lines = [
        " ".join(
            [*(f"{slot}:{draw.randrange(268)}" for slot in slots), f"feat_value:0.{i}", f"label:{i % 2}", f"uid:a{i}f"]
        )
        for i in range(600)
    ]
    data = {
        "train": "data",
        "label": "label",
        "sparse": {slot: {"size": 268} for slot in slots},
        "dense": ["feat_value"],
    }
    write("job.yaml", yaml.safe_dump({"data": data, "train": {"epochs": 1}}))
    write("data/part-3", "\n".join(lines) + "\n")
    assert result(*job(*SMALL))["rows_trained"] == 600

    write("data/part-3", "\n".join([*lines, "city_line:269 " + lines[0].split(" ", 1)[1]]))
    expected = "data/part-3:601: slot 'city_line': id 269 is outside [0, 268)"
    assert error(*job(*SMALL, output="again"), code=3).startswith(
        f"{expected}\n  set data.sparse.city_line.size to at least 270"
    )
    report = result("check-data", "-c", "job.yaml", code=3)
    assert report["error"] == expected
    assert {key: report["slots"]["city_line"][key] for key in ("max_id", "size_needed", "errors")} == {
        "max_id": 269,
        "size_needed": 270,
        "errors": 1,
    }
    assert "needs size 270, has 268" in run("check-data", "-c", "job.yaml", code=3).stdout


@pytest.mark.parametrize("setting", ["train.threads=1", "train.threads=4", "train.seed=9", "data.holdout=0.5"])
def test_the_first_bad_line_is_the_one_reported(setting):
    write("job.yaml", SLOT_JOB)
    write("rows.txt", GOOD * 300 + "label:1 price:x\n" + (GOOD + "label:1 shop:7\n") * 300)
    assert error(*job(setting), code=3).startswith("rows.txt:601: slot 'price'")


def test_skipped_rows_are_counted_bounded_and_keep_their_line_in_predictions():
    write("job.yaml", SLOT_JOB)
    write("rows.txt", GOOD * 20 + "label:1 shop:3\n" + GOOD * 20)
    report = result(*job("data.on_bad_row=skip", "data.holdout=0.2"))
    assert report["rows_trained"] + report["rows_skipped"] + report["rows_held_out"] == 81
    assert report["rows_skipped"] == 1 and "rows_skipped" in codes(report)
    assert result("check-data", "-c", "job.yaml", "--set", "data.on_bad_row=skip")["ok"]
    rows = predictions("--run", "run", "--data", "rows.txt")
    assert [i for i, row in enumerate(rows) if row["label_score"] == ""] == [40] and len(rows) == 81

    strict = ["data.on_bad_row=skip", "data.max_bad_fraction=0.01"]
    assert "1 of 81 rows are bad, more than data.max_bad_fraction" in error(*job(*strict, output="b"), code=3)
    run("check-data", "-c", "job.yaml", "--set", *strict, code=3)


def test_a_slot_that_is_never_seen_is_an_error_with_a_hint():
    write("job.yaml", SLOT_JOB)
    write("rows.txt", GOOD.replace("shop", "sohp"))
    for command in (job(), ["check-data", "-c", "job.yaml"]):
        assert "slot 'shop' is in no row of rows.txt; did you mean 'sohp'?" in error(*command, code=3)


def test_a_slot_that_appears_late_is_no_error():
    write("job.yaml", SLOT_JOB)
    write("rows.txt", "label:1 price:1\nlabel:0 price:2\n" * 10_000 + GOOD)
    assert result(*job())["rows_trained"] == 20_002


def test_a_vocabulary_is_checked_and_travels_with_the_model():
    write("job.yaml", SLOT_JOB.replace("size: 3", "vocab: shops.txt"))
    write("shops.txt", "\ufeffköln\r\n2\r\n\r\n0")
    write("rows.txt", GOOD + "label:1 shop:köln")
    result(*job())
    Path("shops.txt").unlink()
    assert result("eval", "--run", "run", "--data", "rows.txt")["rows"] == 3
    write("new.txt", GOOD + "label:1 shop:bonn")
    assert error("eval", "--run", "run", "--data", "new.txt", code=3).startswith(
        "new.txt:3: slot 'shop': 'bonn' is not in the vocabulary"
    )


def test_an_unscaled_feature_is_shown_by_check_data_and_by_training():
    write("job.yaml", SLOT_JOB)
    write("rows.txt", "label:1 shop:1 price:900000000\nlabel:0 shop:2 price:800000000\n" * 50)
    report = result("check-data", "-c", "job.yaml")
    assert report["slots"]["price"]["max"] == 9e8 and "unscaled_dense" in codes(report)
    assert not result("check-data", "-c", "job.yaml", "--strict", code=3)["ok"]
    assert "saturated_predictions" in codes(result(*job("train.epochs=2")))


def relabel(rows, negative, positive):
    return [row | {"click": positive if row["click"] else negative} for row in rows]


ROWS = list(clicks(300))
FORMS = {
    "rows.tsv": as_csv(ROWS, "\t"),
    "slots": as_slots(ROWS),
    "no_extension": as_csv(ROWS),
    "rows.csv.gz": gzip.compress(as_csv(ROWS).encode()),
    "gzip_by_content.csv": gzip.compress(as_csv(ROWS).encode()),
    "two_frames.zst": zstd(as_slots(ROWS[:100]).encode()) + zstd(as_slots(ROWS[100:]).encode()),
    "windows.csv": "\ufeff" + as_csv(ROWS).replace("\n", "\r\n\r\n,,,\r\n").rstrip(),
    "joined.csv": as_csv(ROWS[:100]) + as_csv(ROWS[100:]),
    "spaced.csv": as_csv(ROWS, " , "),
    "quoted.csv": as_csv({f'"{k}"': f'"{v}"' for k, v in row.items()} for row in ROWS),
    "reordered.csv": as_csv(dict(reversed(row.items())) | {"extra": "x"} for row in ROWS),
    "signs.csv": as_csv(relabel(ROWS, -1, "+1")),
    "floats.csv": as_csv(relabel(ROWS, 0.0, 1.0)),
    "words.csv": as_csv(relabel(ROWS, "FALSE", "True")),
    "answers.csv": as_csv(relabel(ROWS, "no", "yes")),
}


def train_on(*paths):
    write("job.yaml", "data: {label: click, sparse: [user, shop], dense: [price]}\ntrain: {epochs: 1, batch_size: 50}")
    return tensor_bytes(result(*job(*SMALL), "--overwrite", "--data", *paths))


@pytest.mark.parametrize("name", FORMS)
def test_the_same_rows_in_another_form_give_the_same_model(name):
    assert train_on(write(name, FORMS[name])) == train_on(write("clean.csv", as_csv(ROWS)))


def test_a_directory_a_glob_and_a_list_are_the_same_rows():
    parts = [write("d/part-1.csv", as_csv(ROWS[:120])), write("d/part-2", as_slots(ROWS[120:]))]
    for name in ("d/_SUCCESS", "d/.part-1.crc"):
        write(name, "not data")
    write("d/part-3", "")
    assert train_on("d") == train_on("d/*") == train_on(*parts) == train_on(write("clean.csv", as_csv(ROWS)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", as_csv(ROWS).encode("utf-16"), "a.csv:1: the file is UTF-16 text"),
        ("a.csv.gz", FORMS["rows.csv.gz"][:-30], "a.csv.gz: the gzip data is damaged or cut off"),
        ("a.zst", FORMS["two_frames.zst"][:-30], "a.zst: the zstd data is damaged or cut off"),
        ("a.csv", "", "a.csv: holds no rows"),
        ("a.csv", "click,user\n", "a.csv: holds no rows"),
        ("a.csv", "click,a,a\n1,2,3", "a.csv:1: the header has 'a' twice"),
        ("a.csv", "clik,a\n1,2", "a.csv:1: no column for label 'click'; did you mean 'clik'?"),
        ("a.csv", "click^a\n1^2", "set data.delimiter"),
        ("a.csv", "click,a\n1,2\n0,2,3\n", "a.csv:3: 3 fields where the file has 2 columns"),
        ("a.csv", 'click,a\n1,2\n0,"x\n1,3\n', "a.csv:3: column 3: the quote that opens"),
        ("a.csv", "click,a\n1,2\n0," + "x" * (17 << 20), "a.csv:3: the row is longer than the limit of 16.0 MiB"),
        ("a.csv", "click,a\n3,2\n", "a.csv:2: label 'click': '3' is not a binary label"),
    ],
    ids=lambda value: value if len(value) < 60 and isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(name, content, message):
    assert message in error(
        "train", "--data", write(name, content), "--label", "click", "--set", "train.epochs=1", code=3
    )


def inferred(*arguments):
    run("train", *arguments, "--model", "lr", "--output", "run", "--set", "train.epochs=1")
    return yaml.safe_load(Path("run/config.yaml").read_text())["data"]


def test_inference_reads_fractions_as_dense_and_all_else_as_sparse():
    write("a.csv", ",y,count,whole,price,name,leak\n0,1,3,1.0,NA,NA,1\n1,0,4,2.0,2.5,bo,0\n")
    data = inferred("--data", "a.csv", "--label", "y", "--ignore", "leak")
    assert list(data["sparse"]) == ["count", "whole", "name"]
    assert data["dense"] == {"price": {"dim": 1, "transform": "quantile", "edges": [2.5]}}
    assert "did you mean 'leak'?" in error("train", "--data", "a.csv", "--label", "y", "--ignore", "laek", code=2)


def test_raw_criteo_needs_only_its_path_and_no_label_to_be_scored():
    lines = ["\t".join([str(i % 2), *["", "3"] * 6, "-1", *[f"{i:08x}", ""] * 13]) + "\n" for i in range(20)]
    data = inferred("--data", write("day_0", "".join(lines)))
    assert (len(data["dense"]), len(data["sparse"])) == (13, 26)
    write("test.txt", "".join(line[2:] for line in lines))
    assert predictions("--run", "run", "--data", "test.txt") == predictions("--run", "run", "--data", "day_0")


@pytest.mark.parametrize(("value", "warns"), [("1,5", True), ("1,234.5", True), ("$2.50", True), ("10.0.0.1", False)])
def test_inference_warns_of_numbers_that_it_cannot_read(value, warns):
    report = result("check-data", "--data", write("a.tsv", f"label\tx\n1\t{value}\n0\t{value}\n"))
    assert codes(report) == ({"mixed_column"} if warns else set())


def test_a_stray_quote_spoils_only_its_own_line():
    write("a.csv", 'label,x\n1,"stray\n0,a\n1,"b"\n0,"last\n1,c\n0,d\n')
    report = result("check-data", "--data", "a.csv", code=3)
    assert report["rows"] == 6 and [e["line"] for e in report["errors"]] == [2, 5]
