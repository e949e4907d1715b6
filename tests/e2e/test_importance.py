"""eval --importance: which columns a model relies on."""

import math
import random
from pathlib import Path

import pytest
from harness import as_csv, error, job, result, run, write
from presets import preset_job
from shop import shop_job


def planted(count, seed):
    draw = random.Random(seed)
    for _ in range(count):
        kind, size = draw.randrange(6), draw.uniform(-1, 1)
        click = draw.random() < 1 / (1 + math.exp(-4 * (kind % 2 - 0.5) - 1.5 * size))
        yield {
            "click": int(click),
            "kind": f"k{kind}",
            "twin": f"t{kind}",
            "size": round(size, 3),
            "<b>noise": f"n{draw.randrange(9)}",
        }


def importance(*options):
    return {each.pop("column"): each for each in result("eval", "--run", "run", "--importance", *options)["importance"]}


@pytest.mark.parametrize("monitor", ["auc", "logloss"])
def test_true_columns_come_first_even_in_a_sorted_file(monitor):
    write("train.csv", as_csv(planted(3000, 1)))
    write("valid.csv", as_csv(sorted(planted(2000, 2), key=lambda row: row["kind"])))
    write("job.yaml", "data: {train: train.csv, valid: valid.csv, label: click}\ntrain: {epochs: 4, batch_size: 64}")
    run(*job(f"train.monitor=click.{monitor}"))
    found = importance("--report", "r.html")
    assert f"click.{monitor}" in Path("r.html").read_text()
    assert list(found)[-1] == "<b>noise"
    assert all(found[name]["interval"][0] > 0 for name in ("kind", "twin", "size"))
    assert found["<b>noise"]["interval"][0] <= 0 <= found["<b>noise"]["interval"][1]
    assert "&lt;b&gt;noise" in Path("r.html").read_text()
    together = importance("--group", "kind,twin")
    assert list(together) == ["kind,twin", "size", "<b>noise"]
    assert together["kind,twin"]["drop"] > max(found["kind"]["drop"], found["twin"]["drop"])
    assert "did you mean 'kind'" in error("eval", "--run", "run", "--importance", "--group", "kynd,size", code=2)


def test_every_kind_of_column_can_be_permuted():
    run(*job(*preset_job("din")))
    columns = {"user", "item", "shop", "tags", "brand", "at", "item_history", "price", "age", "place"}
    assert set(importance("--data", "new.csv")) == columns


def test_lists_rely_on_the_history():
    shop_job()
    run(*job("eval.seen=drop"))
    found = importance("--data", "later.csv")
    assert {"customer", "product", "product_history", "product_counts", "description"} <= set(found)
    assert found["product_history"]["interval"][0] > 0
