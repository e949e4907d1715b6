import csv
from pathlib import Path

import pytest
from harness import SMALL, as_csv, codes, error, job, result, tensors, write
from words import vectors

CITIES = ["New York", "=cmd()", 'say "hi"\tthere', "東京"]


@pytest.fixture
def checkpoint():
    rows = [{"click": i % 2, "shop": i % 3, "tags": f"t{i % 5}|t{i % 7}"} for i in range(70)]
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [[*rows[0], "city"], *([*row.values(), CITIES[i % 4]] for i, row in enumerate(rows))]
        )
    write(
        "job.yaml", 'data: {train: rows.csv, label: click, sparse: {shop: , city: , tags: {separator: "|", hash: 2}}}'
    )
    return result(*job("train.epochs=1", *SMALL))["checkpoint"]


def export(table, *options, form="tsv", output="out.tsv"):
    return ["export", "--run", "run", "--table", table, "--format", form, "--output", output, *options]


def test_a_table_gives_its_widest_layer_by_id(checkpoint):
    stored = tensors(checkpoint)["table/shop/weights"]
    found = vectors("run", "--table", "shop")
    assert list(found) == ["0", "1", "2"]
    assert found["1"] in (pytest.approx(stored[5:9]), pytest.approx(stored[6:10]))
    assert "choose one of shop, city, tags" in error(
        "export", "--run", "run", "--format", "tsv", "--output", "x", code=2
    )
    layers = error(*export("shop", "--layer", "none"), code=2).rpartition("it has ")[2].split(", ")
    assert sorted(result(*export("shop", "--layer", layer))["dim"] for layer in layers) == [1, 4]


@pytest.mark.usefixtures("checkpoint")
def test_data_recovers_the_names_of_hashed_keys_and_they_stay_text():
    assert codes(result(*export("city"))) == {"unnamed_keys"}
    assert codes(result(*export("city", "--data", "rows.csv"))) == {"formula_guarded"}
    with open("out.tsv", newline="") as file:
        assert {row[0] for row in csv.reader(file, delimiter="\t")} == {"New York", "'=cmd()", CITIES[2], "東京"}
    assert codes(result(*export("city", "--data", "rows.csv", form="word2vec"))) == {"names_changed"}
    assert set(vectors("run", "--table", "city", "--data", "rows.csv")) == {
        "New_York",
        "=cmd()",
        'say_"hi"_there',
        "東京",
    }


@pytest.mark.usefixtures("checkpoint")
def test_values_that_share_a_bucket_share_its_vector():
    buckets = vectors("run", "--table", "tags")
    named = vectors("run", "--table", "tags", "--data", "rows.csv")
    assert list(buckets) == ["bucket_0", "bucket_1"] and sorted(named) == [f"t{i}" for i in range(7)]
    assert all(vector in buckets.values() for vector in named.values())


def test_a_part_of_the_training_directory_is_not_replaced():
    write("parts/0", "a b c\n" * 9)
    result("train", "--model", "word2vec", "--data", "parts", "--output", "run", "--set", "model.subsample=0")
    assert "one of the input files" in error(*export("input", output="parts/0"), code=2)


def test_names_that_a_format_would_merge_are_refused():
    write("rows.csv", as_csv({"click": i % 2, "city": ["a b", "a_b"][i % 2]} for i in range(9)))
    result("train", "--data", "rows.csv", "--label", "click", "--output", "run", "--set", "train.epochs=1")
    assert "both be written as 'a_b'" in error(*export("city", "--data", "rows.csv", form="word2vec"), code=3)
    assert not Path("out.tsv").exists()


def test_the_output_never_replaces_the_run_or_its_data(checkpoint):
    for name in ("run/config.yaml", f"{checkpoint}/model.safetensors"):
        assert "is a part of the run" in error(*export("shop", output=name), code=2)
    assert "one of the input files" in error(*export("shop", output="rows.csv"), code=2)


@pytest.mark.parametrize(("table", "value"), [("city", "東京"), ("tags", "t1")])
def test_a_value_is_found_by_its_key_without_the_data(checkpoint, table, value):
    command = ["eval", "--run", checkpoint, "--table", table, "--similar", value, "--top", 100]
    by_key, by_name = (result(*command, *data)["similar"][value] for data in ([], ["--data", "rows.csv"]))
    assert by_key[-1]["cosine"] == by_name[-1]["cosine"]
