"""Lists from a trained model: who gets them, what is in them, and how they are measured."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import PYTHON, ROOT, as_csv, click_job, codes, error, job, onnx_outputs, result, run, write
from shop import grouped, list_metrics, lists, recommended, rows_of, shop_job


@pytest.fixture
def shop():
    shop_job()
    return result(*job())


def department(product):
    return {row["product"]: row["description"].split()[1] for row in rows_of("products.csv")}[product]


@pytest.mark.parametrize("seen", ["keep", "drop"])
def test_eval_measures_the_lists_that_recommend_writes(shop, seen):
    write("later.csv", Path("later.csv").read_text() + "C1,unheard of,2027-01-01\nnewcomer,P1,2027-01-01\n")
    histories = grouped(rows_of("purchases.csv"))
    targets = {
        user: set(items) - set(histories[user] if seen == "drop" else [])
        for user, items in grouped(rows_of("later.csv")).items()
        if user in histories
    }
    targets = {user: items for user, items in targets.items() if items}
    report = result("eval", "--run", "run", "--data", "later.csv", "--set", "eval.k=[3,10]", f"eval.seen={seen}")
    ours = lists("--seen", seen)
    expected = list_metrics(ours, targets, 3) | list_metrics(ours, targets, 10)
    for k in (3, 10):
        expected[f"coverage@{k}"] = len({item for user in targets for item in ours[user][:k]}) / 100
    assert report["metrics"]["product"] == pytest.approx(expected)
    assert (report["users"], report["new_users"]["users"], report["seen"]) == (len(targets), 1, seen)
    assert set(ours) == set(histories) and {len(items) for items in ours.values()} == {10}
    assert any(set(ours[user]) & set(histories[user]) for user in ours) == (seen == "keep")


def test_the_baselines_follow_their_rules_on_the_training_rows():
    sold = [("a", 1), ("a", 1), ("a", 2), ("a", 5), *[("b", 3)] * 9, *[("b", 4)] * 5, *[("b", 2)] * 2]
    write("log.csv", as_csv({"u": user, "i": item, "t": time} for time, (user, item) in enumerate(sold)))
    result("train", "--data", "log.csv", "--user", "u", "--item", "i", "--time", "t", "--output", "run")
    orders = {"popular": [3, 4, 2, 1, 5], "recent": [2, 3, 4, 1, 5], "repeat": [1, 5, 2, 3, 4]}
    for item in range(1, 6):
        write("later.csv", "u,i\n" + f"a,{item}\n" * 50 + f"c,{item}\n")
        report = result("eval", "--run", "run", "--data", "later.csv")
        ranks = {name: 1 / metrics["mrr@10"] for name, metrics in report["baselines"].items()}
        assert ranks == pytest.approx({name: order.index(item) + 1 for name, order in orders.items()})
        assert report["new_users"]["mrr@10"] == report["baselines"]["recent"]["mrr@10"]
        best = max(metrics["ndcg@10"] for metrics in report["baselines"].values())
        assert ("baseline_wins" in codes(report)) == (best > report["metrics"]["i"]["ndcg@10"])


def test_filters_leave_exactly_the_eligible_items(shop):
    write("among.txt", "P1\r\nP2\r\nP3\r\nP77\r\nP-none\r\n")
    write("exclude.csv", "why;product\nsold out;P2\n")
    write("users.csv", "customer\nC3\nstranger\nC3\n")
    filters = ["--among", "among.txt", "--exclude", "exclude.csv"]
    rows = recommended("--users", "users.csv", *filters)
    assert [(row["customer"], row["rank"], row["source"]) for row in rows] == [
        (user, rank, source) for user, source in [("C3", "model"), ("stranger", "recent")] for rank in "123"
    ]
    assert {row["product"] for row in rows} == {"P1", "P3", "P77"}
    assert "unknown_items" in codes(result("eval", "--run", "run", *filters))
    assert "none of the model's items" in run("recommend", "--run", "run", "--among", "users.csv", code=3).stderr
    assert (
        "one of the input files" in run("recommend", "--run", "run", *filters, "--output", "among.txt", code=2).stderr
    )
    assert {len(items) for items in lists("--top", 10**12).values()} == {100}


def test_a_new_user_gets_a_list_from_their_events_alone(shop):
    garden = [f"P{number}" for number in range(4)]
    write(
        "new.csv",
        as_csv([*({"customer": "new", "product": each} for each in garden), {"customer": "lost", "product": "?"}]),
    )
    rows = recommended("--data", "new.csv", "--seen", "drop", "--top", 4)
    assert {row["customer"]: row["source"] for row in rows} == {"new": "model", "lost": "recent"}
    ours = grouped(rows)["new"]
    assert not set(ours) & set(garden) and Counter(map(department, ours))["garden"] >= 3
    # Events that the run has already are not counted twice.
    assert recommended("--data", "purchases.csv") == recommended()


def test_an_item_with_only_a_description_finds_its_kind_without_training(shop):
    write("more.csv", Path("products.csv").read_text() + "=new,red garden box,5\n")
    options = ["--set", "data.join.product=more.csv", "--similar", "=new", "--top", 5, "--keep", "description"]
    run("recommend", "--run", "run", *options, "--output", "similar.jsonl")
    rows = [json.loads(line) for line in Path("similar.jsonl").read_text().splitlines()]
    assert list(rows[0]) == ["query", "rank", "product", "score", "source", "description"]
    assert sum("garden" in row["description"] for row in rows) >= 4
    assert all(row["query"] == "=new" != row["product"] and abs(row["score"]) <= 1 for row in rows)
    assert recommended(*options)[0]["query"] == "'=new"
    assert "did you mean" in run("recommend", "--run", "run", "--similar", "P100", code=2).stderr
    assert len(grouped(recommended("--similar-all"), "query")) == 100


def test_a_run_needs_none_of_its_files(shop):
    before = recommended("--keep", "description")
    for name in ("purchases.csv", "products.csv"):
        os.remove(name)
    assert recommended("--keep", "description") == before
    assert result("eval", "--run", "run")["metrics"] == shop["metrics"]


def test_parquet_has_the_lists_and_whole_number_ids():
    write("log.csv", as_csv({"u": user, "i": f"0{user % 3}"} for user in range(9)))
    result("train", "--data", "log.csv", "--user", "u", "--item", "i", "--set", "train.epochs=1", "--output", "small")
    run("recommend", "--run", "small", "--output", "top.parquet")
    read = "import json, pyarrow.parquet as p; print(json.dumps(p.read_table('top.parquet').to_pylist()))"
    rows = json.loads(subprocess.check_output([PYTHON, "-c", read]))
    expected = [(int(row["u"]), int(row["rank"]), row["i"]) for row in recommended(directory="small")]
    assert [(row["u"], row["rank"], row["i"]) for row in rows] == expected and expected[0][2].startswith("0")


def exported(table):
    report = result("export", "--run", "run", "--table", table, "--format", "tsv", "--output", "vectors.tsv")
    assert "had before" in report["left_out"]
    lines = (line.split("\t") for line in Path("vectors.tsv").read_text().splitlines())
    return {name: [float(value) for value in values] for name, *values in lines}


def test_exported_vectors_and_the_onnx_tower_give_the_scores():
    shop_job()
    write("customers.csv", as_csv({"customer": f"C{n}", "age": 20.5 + n, "town": "ab"[n % 2]} for n in range(100)))
    result(*job("data.join.customer=customers.csv", "train.epochs=2"))
    users, items = exported("customer"), exported("product")
    for row in recommended("--seen", "drop", "--top", 2):
        product = sum(a * b for a, b in zip(users[row["customer"]], items[row["product"]], strict=True))
        assert product == pytest.approx(float(row["score"]), abs=1e-4)

    result("export", "--run", "run", "--format", "onnx", "--output", "user.onnx")
    history = grouped(rows_of("purchases.csv"))["C7"]
    row = {"customer": "C7", "age": 27.5, "town": "b", "product_history": "|".join(history)}
    write("user.csv", as_csv([row | {"product_latest": "|".join(history[-5:])}]))
    assert onnx_outputs("user.onnx", "user.csv")["user_vector"][0] == pytest.approx(users["C7"], abs=1e-4)


@pytest.mark.parametrize(
    "settings",
    [[], ["model.type=sasrec"], ["data.time=", "data.ignore=bought_at"]],
    ids=["pooled", "sasrec", "no times"],
)
def test_the_onnx_tower_takes_as_much_of_a_long_history_as_recommend(settings):
    shop_job()
    result(*job("train.epochs=1", "model.history=6", "eval.seen=keep", *settings))
    result("export", "--run", "run", "--format", "onnx", "--output", "user.onnx")
    user, history = max(grouped(rows_of("purchases.csv")).items(), key=lambda each: len(each[1]))
    assert len(history) > 6
    write(
        "user.csv",
        as_csv([{"customer": user} | dict.fromkeys(["product_history", "product_latest"], "|".join(history))]),
    )
    vector = onnx_outputs("user.onnx", "user.csv")["user_vector"][0]
    assert vector == pytest.approx(exported("customer")[user], abs=1e-4)


def test_the_commands_of_one_kind_of_model_refuse_the_other(shop):
    assert "rectool recommend" in run("predict", "--run", "run", "--data", "later.csv", code=2).stderr
    assert "--by does not apply" in error("eval", "--run", "run", "--by", "customer", code=2)
    assert "--user and --item" in error("train", "--data", "purchases.csv", code=3)
    assert "evaluated_on_history" in codes(result("eval", "--run", "run", "--data", "purchases.csv"))
    click_job(200)
    result(*job("train.epochs=1", output="clicks"))
    assert "--user and --item" in run("recommend", "--run", "clicks", code=2).stderr
    assert "retrieves items" in error("eval", "--run", "clicks", "--seen", "drop", code=2)


def test_a_stored_run_of_format_2_recommends_resumes_and_continues():
    shutil.copytree(ROOT / "tests/samples/lists-format-2", ".", dirs_exist_ok=True)
    stored, now = rows_of("lists.csv"), recommended("--top", 3)
    assert [row["product"] for row in now] == [row["product"] for row in stored]
    assert [float(row["score"]) for row in now] == pytest.approx([float(row["score"]) for row in stored], abs=1e-4)
    run("export", "--run", "run", "--format", "onnx", "--output", "user.onnx")
    assert result(*job("train.epochs=3"), "--resume")["epochs"] == 3
    assert result("train", "--init-from", "run", "--data", "purchases.csv", "--output", "next")["steps"] > 0
