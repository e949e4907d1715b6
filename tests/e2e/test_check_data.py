import math
import random
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import RECTOOL, SANITIZED, as_csv, as_slots, clicks, codes, error, result, run, write


def check(rows, *options, valid=None, **expect):
    more = ["--valid", write("valid.csv", as_csv(valid))] if valid else []
    return result(
        "check-data", "--data", write("train.csv", as_csv(rows)), "--label", "click", *more, *options, **expect
    )


def test_the_figures_are_those_of_the_rows():
    rows = [
        {
            "click": int(i < 5),
            "tags": "a|b|c"[: i % 4 * 2],
            "shop": i % 10,
            "price": i / 2 if i % 5 else "NA",
            "kind": "xyz"[i % 3],
        }
        for i in range(20)
    ]
    valid = [rows[1] | {"shop": shop} for shop in (1, 2, 3, 77)]
    schema = ["data.sparse={tags: {separator: '|', hash: 1}, shop: {size: 99}}", "data.dense=[price]"]
    slots = check(
        rows, "--model", "mmoe", "--set", *schema, "data.label={click: , kind: {classes: [x, y, z]}}", valid=valid
    )["slots"]
    assert slots["click"]["positive_share"] == 9 / 24 and slots["kind"]["classes"] == {"x": 7, "y": 11, "z": 6}
    assert slots["tags"] == slots["tags"] | {
        "coverage": 19 / 24,
        "ids_per_row": 34 / 19,
        "max_ids_per_row": 3,
        "distinct": 3,
    }
    assert slots["tags"]["collision_share"] == pytest.approx(2 / 3)
    assert slots["shop"] == slots["shop"] | {
        "distinct": 11,
        "distinct_is_exact": True,
        "size_needed": 78,
        "unseen_share": 0.25,
    }
    assert slots["price"] == slots["price"] | {"missing": 4, "min": 0.5, "max": 9.5}


def test_many_keys_are_estimated_and_give_the_memory_of_the_tables():
    rows = [{"click": i % 7 % 2, "user": i // 2, "query": f"q{i // 2}"} for i in range(100_000)]
    valid = [rows[0] | {"user": 40_000 + i} for i in range(20_000)]
    report = check(rows, "--set", "data.infer=true", "data.sparse.query.hash=50000", "model.members=1", valid=valid)
    user = report["slots"]["user"]
    assert user["distinct"] == pytest.approx(60_000, rel=0.03) and not user["distinct_is_exact"]
    assert user["unseen_share"] == pytest.approx(0.5, abs=0.03)
    assert report["slots"]["query"]["collision_share"] == pytest.approx(1 / math.e, abs=0.02)
    keys = 50_000 * (2 - 1 / math.e)
    assert report["memory"]["tables"] == pytest.approx(keys * (30 + 2 * 17 * 4) + 2 * 2**20, abs=2 * 2**20)


def test_ordinary_data_gives_no_warning():
    report = check(list(clicks(3000)), "--strict", valid=list(clicks(1000, seed=1)))
    assert report["ok"] and report["slots"]["user"]["unseen_share"] == 0
    few_features = [{"click": row["click"], "user": row["user"]} for row in clicks(4000)]
    assert check(few_features[:3000], "--strict", valid=few_features[3000:])["ok"]


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (lambda *_: "same", "constant_feature"),
        (lambda *_: 0.5, "constant_feature"),
        (lambda i, *_: f"request-{i}", "unique_column"),
        (lambda _, click, draw: f"{'paid' if click else 'left'}{draw.randrange(9)}", "label_leak"),
        (lambda _, click, draw: click ^ (draw.random() < 0.002), "label_leak"),
        (lambda _, click, draw: round(draw.gauss(-5 * click, 1), 3), "label_leak"),
        (lambda _, click, draw: draw.randrange(400) if click else "", "label_leak"),
        (lambda _, __, draw: "|".join(draw.sample("abcdefgh", 3)), None),
        (lambda _, click, draw: click ^ (draw.random() < 0.1), None),
        (lambda _, __, draw: f"Town {draw.randrange(99)}", None),
    ],
)
def test_a_column_that_will_spoil_the_model_is_named(value, code):
    draw = random.Random(0)
    report = check([row | {"extra": value(i, row["click"], draw)} for i, row in enumerate(clicks(2000))])
    assert codes(report) == ({code} if code else set())
    assert all("'extra'" in warning["message"] for warning in report["warnings"])


def test_a_list_that_is_declared_as_one_value_is_named():
    draw = random.Random(0)
    rows = [row | {"tags": "|".join(draw.sample("abcdefgh", 3))} for row in clicks(2000)]
    assert codes(check(rows, "--set", "data.infer=true", "data.sparse=[tags]")) == {"looks_like_list"}


def test_rows_in_both_training_and_validation_are_counted():
    rows = list(clicks(3000))
    (warning,) = check(rows[:2000], valid=rows[1800:2800])["warnings"]
    assert warning["code"] == "shared_rows" and warning["message"].startswith(("20%", "21%", "22%"))


@pytest.mark.parametrize(
    "schema", [[], ["--set", "data.sparse=[user,shop]", "data.dense=[price]"]], ids=["inferred", "named"]
)
def test_a_slot_that_is_misspelt_on_one_line_is_found(schema):
    text = as_slots(clicks(3000)).split("\n")
    text[2500] = text[2500].replace("shop", "shpo")
    (warning,) = result("check-data", "--data", write("a", "\n".join(text)), "--label", "click", *schema)["warnings"]
    assert warning["code"] == "misspelt_slot" and "did you mean 'shop'?" in warning["message"]


def test_the_written_config_has_the_sizes_needed_and_trains_from_anywhere():
    rows = [row | {"a: #b": row["shop"] % 2, "same": 1} for row in clicks(300)]
    Path("out").mkdir()
    check(rows, "--write-config", "out/job.yaml", "--set", "data.infer=true", "data.sparse.shop.size=9", code=3)
    text = Path("out/job.yaml").read_text()
    assert "    shop: {size: 10}  # 9 distinct" in text and "# Warning: slot 'same' is the same in every row" in text
    assert list(yaml.safe_load(text)["data"]["sparse"]) == ["shop", "user", "a: #b", "same"]
    assert result("train", "-c", "out/job.yaml")["stop_reason"] == "early_stopping"
    assert result("check-data", "-c", "out/job.yaml", "--write-config", "out/job.yaml")["ok"]
    assert "train.csv exists" in error("check-data", "-c", "out/job.yaml", "--write-config", "train.csv", code=2)


def test_ratings_under_a_binary_label_get_the_fix_once():
    data = write("stars.csv", as_csv(row | {"click": 1 + row["shop"] % 5} for row in clicks(300)))
    done = run("check-data", "--data", data, "--label", "click", code=3)
    assert done.stdout.count("`type: number`") == 1 and "the same in every row" not in done.stderr


@pytest.mark.parametrize("command", [["check-data"], ["train", "--set", "train.epochs=1"]], ids=str)
def test_an_option_for_one_slot_does_not_silently_drop_the_others(command):
    flags = [*command, "--data", write("rows.csv", as_csv(clicks(300))), "--label", "click", "--set"]
    assert "columns_unused" in codes(result(*flags, "data.sparse.user.min_count=2"))
    for meant in (
        ["data.sparse=[user]"],
        *(["data.sparse.user.min_count=2", f"data.infer={x}"] for x in (True, False)),
    ):
        assert "columns_unused" not in codes(result(*flags, *meant))


def test_a_missing_number_is_not_a_zero():
    price = check({"click": i % 2, "price": ["", 10.5, 20.5, "NA"][i % 4]} for i in range(100))["slots"]["price"]
    assert (price["min"], price["max"], price["mean"], price["missing"]) == (10.5, 20.5, 15.5, 50)


def test_mostly_unseen_keys_are_a_warning_as_in_training():
    valid = (row | {"user": f"u{15 + i % 50}"} for i, row in enumerate(clicks(500, seed=1)))
    assert "unseen_keys" in codes(check(clicks(500), valid=valid))


def test_a_first_label_that_is_not_binary_is_not_blamed_on_the_others():
    report = check([{"click": 6, "user": 1}, {"click": 0, "user": 2}], code=3)
    assert "'6' is not a binary label" in report["error"]


@pytest.mark.skipif(SANITIZED, reason="a sanitizer takes memory of its own")
@pytest.mark.parametrize(
    "settings",
    [
        ["model.type=lr", "train.batch_size=16384"],
        ["model.embedding_dim=32", "model.hidden=[8]"],
        ["model.embedding_dim=2", "model.hidden=[2048,2048]", "train.max_steps=2"],
    ],
    ids=["reading", "tables", "dense weights"],
)
def test_the_estimate_of_memory_is_near_the_peak(settings):
    result("synth", "--shape", "criteo", "--rows", 50_000, "--output", "log")
    options = ["-c", "log/config.yaml", "--set", "train.threads=2", "train.epochs=1", *settings]
    # A direct child of this process would inherit its peak.
    timed = subprocess.run(["time", "--format=%M", RECTOOL, "train", *options], capture_output=True, check=True)
    peak = 1024 * int(timed.stderr.split()[-1])
    assert result("check-data", *options)["memory"]["total"] == pytest.approx(peak, rel=0.15)
