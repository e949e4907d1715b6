"""Numbers are learned whatever their origin, unit and skew, as features and as labels."""

import math
import random

import pytest
from harness import as_csv, error, job, predictions, result, run, scores, tensor_bytes, tensors, write
from logs import auc, coin, effect, measured, save, saved_data, train, training
from processes import shape

STEPS = ["train.epochs=4", "train.batch_size=32"]


def bump(count, seed, spell):
    """The click is likeliest in the middle of the number's range, so no straight line can learn it."""
    draw = random.Random(seed)
    for _ in range(count):
        x = draw.gauss(0, 1)
        yield {"x": f"{spell(x):.6f}", "click": coin(draw, 2 - 3 * abs(x))}


@pytest.mark.parametrize("model", ["deepfm", "lr"])
def test_a_number_is_learned_alike_in_any_origin_unit_and_skew(model):
    found = []
    for spell in (lambda x: x, lambda x: 48.85 + x / 100, lambda x: -9e5 + 4e4 * x, lambda x: math.exp(3 * x + 6)):
        train(save("rows.csv", bump(2000, 0, spell)), *STEPS, f"model={{type: {model}}}", output=f"run{len(found)}")
        found.append(auc(measured(save("test.csv", bump(2000, 1, spell)), f"run{len(found)}")))
    assert min(found) > 0.83 and found == pytest.approx([found[0]] * 4, abs=0.004)


def test_a_missing_number_is_not_zero_with_or_without_the_cache():
    draw = random.Random(2)
    kinds = [draw.choice([("", 3), ("0", -3), ("-0.0", -3), (f"{draw.uniform(-4, 4):.2f}", 0)]) for _ in range(3000)]
    save("rows.csv", ({"days": days, "click": coin(draw, logit)} for days, logit in kinds))
    report = train("rows.csv", *STEPS)
    missing, word, zero, minus_zero = scores("run", write("new.csv", "days,n\n,1\nNA,1\n0,1\n-0.0,1\n"))
    assert missing == word > 0.9 and zero == minus_zero < 0.2
    assert tensor_bytes(train("rows.csv", *STEPS, "data.cache=cache", output="cached")) == tensor_bytes(report)


def test_neighbouring_amounts_score_alike_and_far_ones_as_the_last_edge():
    draw = random.Random(3)
    gains = [draw.choice([0] * 30 + [500 * step + 24 for step in range(1, 40)]) for _ in range(3000)]
    train(save("rows.csv", ({"gains": gain, "click": coin(draw, gain / 4000 - 2)} for gain in gains)), *STEPS)
    common, unseen, largest, far = scores("run", write("new.csv", f"gains\n15024\n15025\n{max(gains)}\n1e30\n"))
    assert unseen == pytest.approx(common, abs=0.001) and common > 0.7 and far == largest


def test_edges_are_fitted_once_and_kept_by_a_continuation():
    save("rows.csv", bump(500, 0, float))
    write("job.yaml", "data: {train: rows.csv, label: click, dense: {x: {transform: quantile}}}")
    run(*job("train.epochs=1"))
    edges = saved_data()["dense"]["x"]["edges"]
    assert len(edges) == 17
    save("rows.csv", bump(500, 1, lambda x: 1.2 * x))
    run(*job("train.epochs=1", output="next"), "--init-from", "run")
    assert saved_data("next")["dense"]["x"]["edges"] == edges
    assert "each larger than the one before" in error(*job("data.dense.x.edges=[1, 1]", output="bad"), code=2)
    assert "not a vector" in error(*job("data.dense.x.dim=2", output="bad"), code=2)


def test_a_labels_unit_changes_no_other_labels_scores():
    found = {}
    for unit, (origin, scale) in {"minutes": (0, 1), "seconds": (1000, 60)}.items():
        draw = random.Random(4)
        items = [draw.randrange(30) for _ in range(1500)]
        minutes = [round(math.exp(effect(item + 50) / 2 + draw.gauss(0, 0.3)), 2) for item in items]
        rows = [
            {"item": item, "click": coin(draw, 2 * effect(item)), "watch": round(origin + scale * watch, 2)}
            for item, watch in zip(items, minutes, strict=True)
        ]
        labels = "data.label={click: {}, watch: {type: number}}"
        train(save("rows.csv", rows), *STEPS, labels, "model.type=mmoe", output=unit)
        scored = predictions("--run", unit, "--data", "rows.csv")
        found[unit] = [(float(row["click_score"]), (float(row["watch_score"]) - origin) / scale) for row in scored]
        assert auc(measured("rows.csv", unit)) > 0.8
    for first, second in zip(*found.values(), strict=True):
        assert first == pytest.approx(second, abs=0.02)


@pytest.mark.parametrize(
    ("values", "given", "expected"),
    [
        ([90, 110], "", (100, 10)),
        ([90, 110], "scale: 1", (100, 1)),
        ([90, 110], "center: 0", (0, 10)),
        ([0.1], "", (0.1, 1)),
    ],
)
def test_a_label_is_fitted_where_the_config_is_silent(values, given, expected):
    save("rows.csv", ({"item": row % 7, "click": values[row % len(values)]} for row in range(300)))
    train("rows.csv", "train.epochs=1", f"data.label={{click: {{type: number, {given}}}}}")
    label = saved_data()["label"]["click"]
    assert (label["center"], label["scale"]) == expected


@pytest.mark.parametrize("model", ["fm", "deepfm"])
def test_the_entries_of_a_bag_are_paired_as_in_libfm(model):
    draw = random.Random(5)
    pairs = [(draw.randrange(20), 20 + draw.randrange(20)) for _ in range(4000)]
    write("rows.libfm", "".join(f"{coin(draw, 3 * effect(u) * effect(i))} {u}:1 {i}:0.5\n" for u, i in pairs))
    command = ["train", "--data", "rows.libfm", "--model", model, "--output", "run", "--set", "train.batch_size=32"]
    assert result(*command, "model.embedding_dim=4")["metrics"]["label"]["auc"] > 0.8


def test_fm_computes_its_formula_over_a_bag():
    write("rows.libfm", "1 0:2 1:-1 2:0.5\n0 1:3\n" * 50)
    command = ["train", "--data", "rows.libfm", "--model", "fm", "--output", "run", "--set", "train.epochs=30"]
    stored = tensors(result(*command, "model.embedding_dim=1")["checkpoint"])
    weights, vectors = stored["table/features/weights"][::2], stored["table/features/weights"][1::2]
    values = [2, -1, 0.5]
    logit = stored["dense/logit.bias"][0] + sum(w * x for w, x in zip(weights, values, strict=True))
    logit += sum(vectors[i] * vectors[j] * values[i] * values[j] for i in range(3) for j in range(i))
    assert scores("run", "rows.libfm", "label_score")[0] == pytest.approx(1 / (1 + math.exp(-logit)), abs=1e-6)


def test_workers_with_data_of_their_own_agree_on_the_schema():
    write("rows.csv", as_csv(bump(300, 0, float)))
    run(*training("rows.csv", "train.epochs=1", "cluster.data_split=none"), *shape(2, 1))
    assert saved_data()["dense"]["x"]["transform"] == "log1p"
