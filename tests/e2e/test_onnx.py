"""What leaves training: ONNX models, inner layers, corrected scores, and metrics by segment."""

import json
import math
import shutil
from pathlib import Path

import pytest
from harness import (
    SMALL,
    as_csv,
    click_job,
    clicks,
    error,
    job,
    onnx_outputs,
    predictions,
    result,
    run,
    scores,
    tensors,
    write,
)
from logs import save
from processes import shape

SCHEMA = """data:
  train: train.csv
  label: [click]
  sparse:
    user:
    friend: {table: user}
    shop: {hash: 7}
    big:
    tags: {separator: "|"}
    history: {separator: " ", weighted: true}
  dense: {price: {transform: log1p}, place: {dim: 2}}
train: {epochs: 2, batch_size: 32}
"""
GRAPH = """model:
  type: graph
  layers:
    bags: {type: embedding, slots: [tags, history], dim: 3, pooling: mean, init_std: 0.5, activation: tanh}
    ids: {type: embedding, slots: [user, friend, shop, big], dim: 3, merge: sum, init_std: 0.5}
    numbers: {type: dense_embedding, input: [price, place], dim: 3}
    pairs: {type: dot, input: [bags, ids, numbers], batch_norm: true, dropout: 0.1}
    logits: {type: linear, input: pairs, units: 3}
    amount: {type: linear, input: ids, units: 1}
    kind_head: {type: head, input: logits, label: kind}
    spent_head: {type: head, input: amount, label: spent}
"""


def varied(count, seed):
    for i, row in enumerate(clicks(count, seed)):
        yield row | {
            "buy": row["click"] * (i % 2),
            "kind": i % 3,
            "spent": row["price"] / 10,
            "friend": f"u{i % (35 + 9 * seed)}" if i % 4 else "",
            "big": 2**64 - 1 - i % (20 + seed) * 2**59,
            "tags": "|".join(["é", "0", "007", f"t{seed}"][: i % 5]),
            "history": " ".join(f"{(i + k) % 9}:{k - 0.5}" for k in range(i % 4)),
            "price": row["price"] - 5 if i % 7 else "NA",
            "place": f"{i % 3 / 2}|-0.25",
        }


def assert_onnx_scores_as_predict_does(data, *options):
    report = result("export", "--run", "run", "--format", "onnx", "--output", "out.onnx", *options)
    Path("moved").mkdir()
    for file in Path().glob("out.onnx*"):
        shutil.move(file, "moved")
    served = onnx_outputs("moved/out.onnx", data)
    expected = predictions("--run", "run", "--data", data)
    found = {}
    for name, matrix in served.items():
        for i, column in enumerate(zip(*matrix, strict=True)):
            found[f"{name.removeprefix('score/')}_score" + (f"_{i}" if len(matrix[0]) > 1 else "")] = list(column)
    assert set(found) == set(expected[0])
    for name, column in found.items():
        assert column == pytest.approx([float(row[name]) for row in expected], abs=1e-5) and len(set(column)) > 1
    return report


def varied_job(model=""):
    write("train.csv", as_csv(varied(300, 0)))
    write("new.csv", as_csv(varied(100, 1)))
    write("job.yaml", SCHEMA + model)


@pytest.mark.parametrize(
    "settings",
    [
        *([f"model.type={name}"] for name in ["lr", "fm", "dnn", "wide_deep", "deepfm", "dcn", "dcn_v2", "dlrm"]),
        *([f"model.type={name}", "data.label=[click,buy]"] for name in ["shared_bottom", "mmoe", "ple", "esmm"]),
        ["model.type=ncf", "data.user=user", "data.item=shop"],
        ["model={embed_dense: true, batch_norm: true}", "data.negative_sample_rate=0.1", "train.optimizer=momentum"],
        ["model={members: 3, field_dropout: 0.1}", "data.dense.price.transform=quantile"],
        ["model.type=dcn", "data.label={spent: {type: number}}", "data.dense.price={transform: quantile, edges: [1]}"],
        ["model={pair_slots: [user, friend, shop, big]}"],
        ["model={type: esmm, members: 2}", "data.label=[click,buy]"],
        ["model={type: dcn_v2, rank: 4, experts: 2, structure: stacked}"],
    ],
    ids=" ".join,
)
def test_onnx_of_each_preset(settings):
    varied_job()
    run(*job(*settings))
    assert assert_onnx_scores_as_predict_does("new.csv")["external_data"] is None


def test_onnx_of_a_graph_with_classes_and_a_number():
    varied_job(GRAPH)
    run(*job("data.label={kind: {classes: 3}, spent: {type: number}}"))
    assert_onnx_scores_as_predict_does("new.csv")


def spelt_variously(count, seed):
    for i, row in enumerate(clicks(count, seed)):
        tags = [f"t{i % 5}", "it's", "a b"][: i % 4]
        yield row | {
            "shop": [row["shop"], f"{row['shop']}.0", "\\N", "None"][i % 4],
            "town": ["Orl\u00e9ans", "Orle\u0301ans", "True", "1"][i % 4],
            "member": ["t", "f", "yes", "no"][i % 2 + 2 * seed],
            "tags": [str(tags), json.dumps(tags), "|".join(tags)][i % 3],
            "title": f"The {i % 60} STRA\u00dfE, \u6771\u4eac-{i % 7}",
            "at": [f"2026-01-{1 + i % 20:02}T{i % 24:02}:30+02:00", (1767225600 + 4000 * i) * 1000][seed],
            "place": ["[0.5 -0.25]", "0.25|nan", "NULL", "{1.5,2}"][i % 4],
        }


def test_onnx_inputs_follow_the_rules_of_values():
    save("train.csv", spelt_variously(300, 0))
    save("new.csv", spelt_variously(100, 1))
    sparse = "{shop: {}, town: {}, member: {boolean: true}, tags: {separator: '|'}, title: {tokens: words}}"
    write("job.yaml", f"data: {{train: train.csv, label: click, time: at, infer: true, sparse: {sparse}}}")
    report = result(*job("train.epochs=2", "train.batch_size=32", "data.dense.place.dim=2"))
    assert {"at_hour", "at_weekday"} <= set(report["tables"])
    assert_onnx_scores_as_predict_does("new.csv")


def test_onnx_of_the_towers_with_external_data():
    run("synth", "--shape", "towers", "--rows", 1000, "--output", ".")
    rows = []
    for line in next(Path("valid").iterdir()).read_text().splitlines():
        tokens = [token.split(":") for token in line.split()]
        rows.append({name: "|".join(value for other, value in tokens if other == name) for name, _ in tokens})
    names = sorted({name for row in rows for name in row})
    write("rows.csv", as_csv({name: row.get(name, "") for name in names} for row in rows))
    bags = [f"data.sparse.{name}.separator=|" for name in names if name.startswith("s")]
    run(*job("train.epochs=1", "data.format=auto", *bags, config="config.yaml"))
    assert assert_onnx_scores_as_predict_does("rows.csv", "--external-data")["external_data"] == "out.onnx.data"
    assert Path("moved/out.onnx.data").stat().st_size > Path("moved/out.onnx").stat().st_size


def test_an_inner_layer_is_the_tables_vectors():
    varied_job(GRAPH)
    saved = tensors(result(*job("data.label={kind: {classes: 3}, spent: {type: number}}"))["checkpoint"])
    write("one.txt", f"big:{2**64 - 1}\n")
    (row,) = predictions("--run", "run", "--data", "one.txt", "--layer", "ids", "--keep", "big")
    assert list(row) == ["big", "ids_0", "ids_1", "ids_2"]
    assert [float(row[f"ids_{i}"]) for i in range(3)] == pytest.approx(saved["table/big/weights"][-3:])
    assert "did you mean 'ids'" in run("predict", "--run", "run", "--data", "one.txt", "--layer", "idz", code=2).stderr


def test_scores_are_corrected_for_sampled_negatives():
    def thinned(rows):
        return as_csv(row for i, row in enumerate(rows) if row["click"] or i % 4 == 0)

    write("train.csv", thinned(clicks(20_000)))
    write("sampled.csv", thinned(clicks(4000, seed=1)))
    write("valid.csv", as_csv(clicks(4000, seed=1)))
    write("job.yaml", "data: {train: train.csv, label: click}\nmodel: {type: lr}\neval: {metrics: [calibration, auc]}")
    run(*job(output="plain"))
    holdout = result(*job("data.negative_sample_rate=0.25"))

    def calibration(*arguments):
        return result("eval", "--run", *arguments)["metrics"]["click"]["calibration"]

    assert calibration("plain", "--data", "valid.csv") > 1.4
    assert calibration("run", "--data", "valid.csv") == pytest.approx(1, abs=0.05)
    assert calibration("run", "--data", "sampled.csv", "--set", "eval.negative_sample_rate=0.25") == pytest.approx(
        1, abs=0.06
    )
    assert calibration("run") == holdout["metrics"]["click"]["calibration"] == pytest.approx(1, abs=0.1)
    sampled = ["data.valid=sampled.csv", "eval.negative_sample_rate=0.25", "train.init_from=run", "train.epochs=1"]
    assert result(*job(*sampled, output="next"))["metrics"]["click"]["calibration"] == pytest.approx(1, abs=0.08)
    assert calibration("next", "--data", "valid.csv") == pytest.approx(1, abs=0.08)
    run(*job("train.epochs=1", output="plain"), "--overwrite")
    run(*job("train.epochs=1", "data.negative_sample_rate=0.25"), "--overwrite")
    logits = [[math.log(p / (1 - p)) for p in scores(name)] for name in ("plain", "run")]
    assert logits[1] == pytest.approx([logit + math.log(0.25) for logit in logits[0]], abs=1e-4)
    assert "one binary label" in error(
        *job("data.negative_sample_rate=0.5", "data.label=[click,shop]", output="x"), code=2
    )


@pytest.mark.parametrize("cluster", [[], shape(3, 1)], ids=["local", "cluster"])
def test_each_segment_has_the_metrics_of_its_rows_alone(cluster):
    click_job()
    run(*job("train.epochs=1", *SMALL))
    hours = {
        hour: [row | {"hour": hour} for row in clicks(150, seed)] for seed, hour in enumerate(["2", "10", "night"])
    }
    hours["night"] = [row | {"click": 0} for row in hours["night"]]
    alone = [result("eval", "--run", "run", "--data", write(f"day/{h}.csv", as_csv(rows))) for h, rows in hours.items()]
    write("mixed.csv", as_csv(row for rows in zip(*hours.values(), strict=True) for row in rows))
    by_hour = result("eval", "--run", "run", "--data", "mixed.csv", "--by", "hour", *cluster)["segments"]
    by_file = result("eval", "--run", "run", "--data", "day", "--by", "file", *cluster)["segments"]
    assert [segment["value"] for segment in by_hour] == list(hours)
    for hour, segment, expected in zip(hours, by_hour, alone, strict=True):
        (file,) = (each for each in by_file if each["value"] == f"day/{hour}.csv")
        for found in (segment, file):
            assert (found["rows"], found["undefined"]) == (150, expected["undefined"])
            assert found["metrics"]["click"] == pytest.approx(expected["metrics"]["click"])


def test_a_holdout_is_broken_down_too_and_too_many_segments_are_refused():
    click_job(4000)
    report = result(*job("data.valid=", "train.max_steps=5", *SMALL))
    segments = result("eval", "--run", "run", "--by", "shop")["segments"]
    assert len(segments) == 10 and sum(segment["rows"] for segment in segments) == report["rows_held_out"]
    assert "limit of 1,000" in error("eval", "--run", "run", "--data", "train.csv", "--by", "price", code=3)
