"""Ordered slots, histories that are built from the rows, and the models that attend over them."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from harness import (
    PYTHON,
    as_csv,
    error,
    job,
    onnx_outputs,
    predictions,
    result,
    run,
    scores,
    tensor_bytes,
    write,
)
from shop import lists

LISTED = """data:
  train: train.csv
  valid: valid.csv
  label: click
  sparse:
    item:
    viewed: {table: item, separator: "|", sequence: 8}
    liked: {separator: "|", sequence: 8, aligned_with: viewed}
train: {batch_size: 64, optimizer: {type: adam, lr: 0.005}, epochs: 1}
"""
BUILT = """data: {train: train.csv, label: click, user: user, item: item, time: at, sparse: [user, item], holdout: 0.2}
model: {type: din}
train: {batch_size: 32, epochs: 2}
"""
# Its layers `last` and `sum` show which entries a row has, by the weights of their keys.
PROBE = """model:
  type: graph
  layers:
    entries: {type: sequence, dim: 1, init_std: 1, merge: sum}
    ids: {type: embedding, slots: [user, item], dim: 1, init_std: 1}
    sum: {type: pool, input: entries, pooling: sum}
    last: {type: pool, input: entries, pooling: last}
    seen: {type: concat, input: [ids, sum, last]}
    logit: {type: linear, input: seen, units: 1}
    output: {type: head, input: logit}
"""


def opinions(count, seed=0):
    """The label is what the user thought of this very item. Any pooling loses which opinion goes with which item."""
    draw = random.Random(seed)
    for _ in range(count):
        viewed = draw.sample(range(12), 8)
        liked = draw.sample([0, 1] * 4, 8)
        place = draw.randrange(8)
        lists = {"viewed": "|".join(map(str, viewed)), "liked": "|".join(map(str, liked))}
        yield {"click": liked[place], "item": viewed[place]} | lists


def ragged(count, seed=0):
    for i, row in enumerate(opinions(count, seed)):
        viewed, liked = (row[name].split("|")[: i % 7] for name in ("viewed", "liked"))
        yield row | {"viewed": "|".join(viewed * 2), "liked": "|".join(liked * 2).replace("0|1|1", "0||NA")}


def listed_job(rows=ragged, count=400):
    write("train.csv", as_csv(rows(count)))
    write("valid.csv", as_csv(rows(count // 8, seed=1)))
    write("job.yaml", LISTED)


def impressions(count, seed=0, start=0):
    draw = random.Random(seed)
    for _ in range(count):
        user, item = draw.randrange(12), draw.randrange(20)
        yield {"click": int(draw.random() < 0.2 + (user + item) % 2 / 2), "user": user, "item": item} | {
            "at": start + draw.randrange(40)
        }


def built_job():
    rows = list(impressions(500))
    write("train.csv", as_csv(rows))
    write("valid.csv", as_csv(impressions(60, seed=1, start=30)))
    write("job.yaml", BUILT)
    return rows


def test_attention_finds_what_pooling_cannot():
    listed_job(opinions, 8000)
    pooled, *attended = (
        result(*job("train.epochs=6", *model), "--overwrite")["metrics"]["click"]["auc"]
        for model in (["model.type=din", "model.pooling=mean"], ["model.type=din"], ["model.type=bst"])
    )
    assert pooled < 0.6 and min(attended) > 0.9


def test_a_sequence_keeps_its_last_entries_and_the_places_of_missing_ones():
    listed_job()
    run(*job("model.type=bst"))
    cells = [
        ("9|8|7|1|2|3|4|5|6|7", "1|1|0|1|0|1|0|1|0|1"),
        ("7|1|2|3|4|5|6|7", "0|1|0|1|0|1|0|1"),
        ("1||2", "1|0|1"),
        ("1|NA|2", "1|0|1"),
        ("1|2", "NA|NA"),
        ("1|2", ""),
        ("2|1", ""),
        ("", ""),
        ("NA", "NA"),
    ]
    found = scores("run", write("new.csv", as_csv({"item": 1, "viewed": a, "liked": b} for a, b in cells)))
    assert [found.index(each) for each in found] == [0, 0, 2, 2, 4, 4, 6, 7, 7]
    listed = write("new.jsonl", json.dumps({"item": 1, "viewed": [1, None, 2], "liked": [1, 0, 1]}))
    assert scores("run", listed) == [found[2]]
    write("bad.csv", "item,viewed,liked\n1,1|2|3,0|1\n")
    message = run("predict", "--run", "run", "--data", "bad.csv", code=3).stderr
    assert "bad.csv:2: slot 'liked': 2 values, where 'viewed' has 3" in message


def test_rare_keys_keep_their_places():
    listed_job()
    settings = ["model.type=bst", "data.sparse.item.min_count=100000", "data.sparse.liked.size=2"]
    assert result(*job(*settings))["rows_trained"] == 400


def test_weights_may_have_a_column_of_their_own():
    rows = [{"click": i % 2, "ids": f"{i % 5}|{i % 3}", "values": f"0.5|{i % 4}"} for i in range(100)]
    write("apart.csv", as_csv(rows))
    write("joined.csv", as_csv({"click": i % 2, "ids": f"{i % 5}:0.5|{i % 3}:{i % 4}"} for i in range(100)))
    write("job.yaml", "data: {label: click, sparse: {ids: {separator: '|'}}}\ntrain: {epochs: 1}\nmodel: {type: fm}")
    apart = ["data.train=apart.csv", "data.sparse.ids.weights=values"]
    joined = result(*job("data.train=joined.csv", "data.sparse.ids.weighted=true", output="joined"))
    assert tensor_bytes(result(*job(*apart))) == tensor_bytes(joined)
    write("apart.csv", as_csv([*rows, rows[0] | {"values": "1"}]))
    assert "2 values, where 'values' has 1 weight" in error(*job(*apart), "--overwrite", code=3)


def test_a_history_has_the_users_earlier_positive_rows_and_nothing_else():
    rows = built_job()
    write("job.yaml", BUILT.replace("model: {type: din}\n", PROBE).replace("[user, item]", "{user: {}, item: {}}", 1))
    run(*job("data.sparse.before={history_of: item, sequence: 4}"))

    def seen(data):
        found = predictions("--run", "run", "--data", data, "--layer", "seen", "--keep", "user", "item")
        return [{name: float(value) for name, value in row.items()} for row in found]

    found = seen("train.csv")
    weight = {row["item"]: row["seen_1"] for row in found}
    clicked = sorted((row for row in rows if row["click"]), key=lambda row: row["at"])

    def expected(user, time):
        history = [weight[row["item"]] for row in clicked if row["user"] == user and row["at"] < time][-4:]
        return pytest.approx([sum(history), history[-1] if history else 0], abs=1e-5)

    for row, shown in zip(rows, found, strict=True):
        assert [shown["seen_2"], shown["seen_3"]] == expected(row["user"], row["at"])
    for shown in seen(write("untimed.csv", "user,item\n3,1\n99,1\n")):
        assert [shown["seen_2"], shown["seen_3"]] == expected(shown["user"], 1000)


def test_held_out_rows_are_scored_as_new_data_is():
    rows = built_job()
    trained = result(*job("train.refit=false", "data.shuffle=false"))
    cut = sorted(row["at"] for row in rows)[trained["rows_trained"] // 2]
    write("early.csv", as_csv(row for row in rows if row["at"] < cut))
    write("late.csv", as_csv(row for row in rows if row["at"] >= cut))
    apart = result(*job("data.train=early.csv", "data.valid=late.csv", "data.shuffle=false", output="apart"))
    assert apart["metrics"] == trained["metrics"] == result("eval", "--run", "run")["metrics"]
    assert result("eval", "--run", "apart", "--data", "late.csv")["metrics"] == apart["metrics"]


def test_histories_resume_continue_and_are_the_same_from_any_source():
    rows = built_job()
    whole = result(*job(output="whole"))
    run(*job("train.max_steps=7"))
    assert tensor_bytes(result(*job(), "--resume")) == tensor_bytes(whole)
    for _ in range(2):
        assert tensor_bytes(result(*job("data.cache=cache"), "--overwrite")) == tensor_bytes(whole)
    subprocess.run(
        [PYTHON, "-c", "import polars; polars.read_csv('train.csv').write_parquet('train.parquet')"], check=True
    )
    assert scores("whole", "train.parquet") == scores("whole", "train.csv")
    assert result("check-data", "-c", "job.yaml")["ok"]
    assert result("check-data", "--run", "run", "--data", "train.csv", "--strict")["shifts"] == []

    newer = list(impressions(200, seed=2, start=40))
    write("next.csv", as_csv(rows[:100] + newer))
    done = run("train", "--init-from", "whole", "--data", "next.csv", "--output", "next")
    assert f"the histories have {sum(row['click'] for row in rows + newer)} rows of 12 users" in done.stderr


def walks():
    """Each user goes round the items in steps of their own, so the next item follows from the last two."""
    draw = random.Random(0)
    rows = []
    for user in range(400):
        first, step = draw.randrange(23), draw.choice([1, 3, -2])
        rows += [{"customer": user, "product": (first + i * step) % 23, "at": i} for i in range(draw.randrange(4, 14))]
    write("train.csv", as_csv(rows))
    data = "data: {train: train.csv, user: customer, item: product, time: at}\n"
    write("job.yaml", data + "model: {type: sasrec, embedding_dim: 16, history: 8}\ntrain: {batch_size: 128}\n")


def test_sasrec_learns_the_order_of_events():
    walks()
    trained = result(*job("eval.k=1", "model.dropout=0", "train.epochs=12", "data.holdout=0.1"))
    assert trained["split"]["by"] == "last" and trained["metrics"]["product"]["hit@1"] > 0.9
    write("new.csv", "customer,product,at\nup,4,1\nup,7,2\nup,10,3\ndown,10,3\ndown,14,1\ndown,12,2\n")
    assert lists("--data", "new.csv", "--top", 1) == {"up": ["13"], "down": ["8"]}


def prepare(model):
    if model == "sasrec":
        return walks()
    return built_job() if model == "din" else listed_job()


@pytest.mark.parametrize("model", ["sasrec", "din", "bst", "xdeepfm"])
def test_three_workers_and_two_threads_train_the_local_model(model):
    prepare(model)
    settings = [f"model.type={model}", "model.dropout=0.2", "train.epochs=1", "train.optimizer={type: sgd, lr: 0.02}"]
    local = result(*job(*settings, "train.threads=1"))
    assert tensor_bytes(result(*job(*settings, "train.threads=2", output="threads"))) == tensor_bytes(local)
    run(*job(*settings, output="three"), "--worker-num", 3, "--server-num", 1)

    def outputs(directory):
        if model != "sasrec":
            return scores(directory)
        lines = run("recommend", "--run", directory, "--top", 3).stdout.splitlines()[1:]
        return [float(line.split(",")[3]) for line in lines]

    assert outputs("three") == pytest.approx(outputs("run"), abs=1e-4)


@pytest.mark.parametrize(
    "model", ["din", "din, softmax: true", "din, pooling: mean", "bst", "xdeepfm", "autoint", "ffm", "final_mlp"]
)
def test_onnx_scores_as_predict_does(model):
    listed_job()
    run(*job(f"model={{type: {model}}}"))
    run("export", "--run", "run", "--format", "onnx", "--output", "model.onnx")
    write("empty.csv", "item,viewed,liked\n1,,\n")
    for data in ("valid.csv", "empty.csv"):
        served = onnx_outputs("model.onnx", data)
        assert [each[0] for each in served["score/click"]] == pytest.approx(scores("run", data), abs=1e-5)


@pytest.mark.parametrize(
    ("prepared", "settings", "message"),
    [
        ("din", ["data.time=", "data.holdout=0"], "give --user, --item and --time"),
        ("din", ["cluster.data_split=none"], "every worker must see all the files"),
        ("bst", ["model.type=bst", "data.sparse.liked.sequence=5"], "must be that of 'viewed', 8"),
        ("bst", ["model.type=bst", "data.sparse.viewed.table="], "must be compared with the row's own value"),
        ("bst", ["model.type=bst", "model.heads=3"], "must divide the width of an entry, 16"),
        ("bst", ["data.sparse.viewed.sequence=10001"], "from 1 to 10000"),
        ("sasrec", ["data.time=", "data.ignore=at"], "name their time with --time"),
    ],
)
def test_what_cannot_work_is_refused(prepared, settings, message):
    prepare(prepared)
    assert message in error(*job(*settings), code=2)


def test_a_tower_that_would_see_its_targets_is_refused():
    walks()
    graph = run(*job(), "--print-graph").stdout
    write(
        "job.yaml", Path("job.yaml").read_text().splitlines()[0] + "\n" + graph.replace("causal: true", "causal: false")
    )
    assert "each entry would see the later ones" in error(*job(), code=2)
