"""A run that continues another validates on fresh rows, checks its data against the parent, and may add columns."""

import random

import pytest
from harness import checkpoints, codes, error, history, result, run, scores
from logs import auc, coin, effect, events, measured, save, saved_data, train, training


def continuing(data, *settings, parent="parent", output="child"):
    files = [data] if isinstance(data, str) else data
    options = ["--set", *settings] if settings else []
    return ["train", "--init-from", parent, "--data", *files, "--output", output, *options]


def marked(day, count=3000):
    """Each row has a visitor of its own, so a table's size tells how many different rows were trained on."""
    return [row | {"visitor": f"v{day}_{number}"} for number, row in enumerate(events(count, day))]


@pytest.mark.parametrize("share", [0, 0.1, 0.3])
@pytest.mark.parametrize("joined", [False, True])
def test_no_row_that_the_parent_trained_on_is_validated_on(share, joined):
    train(save("1.csv", marked(1, 40_000)), "train.epochs=1", f"data.holdout={share}", output="parent")
    data = save("both.csv", marked(1, 40_000) + marked(2)) if joined else ["1.csv", save("2.csv", marked(2))]
    child = result(*continuing(data, "data.holdout=0.2"))
    assert child["rows_held_out"] > 500
    # The visitor of a validated row would be in the table if either run had trained on that row.
    assert child["tables"]["visitor"]["rows"] == 43_000 - child["rows_held_out"]
    assert result("eval", "--run", "child")["metrics"] == child["metrics"]


def test_the_same_data_again_has_the_same_holdout_or_none():
    parent = train(save("1.csv", marked(1)), output="parent")
    child = result(*continuing("1.csv"))
    assert child["parent_score"]["metrics"] == parent["metrics"]
    train("1.csv", "train.epochs=1", output="parent")
    report = result(*continuing("1.csv", "data.holdout=0.1"), "--overwrite")
    assert "no_fresh_rows" in codes(report) and report["rows_held_out"] == 0


def mislabelled(rows):
    return (row | {"click": other["click"]} for row, other in zip(rows, reversed(rows), strict=True))


@pytest.mark.parametrize("settings", [[], ["train.epochs=1"]], ids=["holdout", "sample"])
def test_a_day_with_wrong_labels_is_refused(settings):
    train(save("1.csv", events(6000, 1)), output="parent")
    save("good.csv", events(6000, 2))
    save("broken.csv", mislabelled(events(6000, 2)))
    check = ["check-data", "--run", "parent", "--strict", "--data"]
    run(*check, "good.csv")
    for command in ([*check, "broken.csv"], continuing("broken.csv", *settings)):
        assert "the parent scores far below its own validation" in error(*command, code=3)
    assert not checkpoints("child")

    assert "parent_drop" not in codes(result(*continuing("good.csv", *settings)))
    assert history("valid", "child")[0]["epoch"] == 0
    error(*continuing("broken.csv", parent="child", output="next"), code=3)
    assert "parent_drop" in codes(result(*continuing("broken.csv", "train.on_parent_drop=warn", output="forced")))
    error(*continuing("broken.csv", output="cluster"), "--worker-num", 2, "--server-num", 1, code=3)


def test_a_day_without_any_positive_is_refused():
    train(save("first.csv", events(3000, 0)), output="parent")
    save("zeros.csv", (row | {"click": 0} for row in events(3000, 1)))
    assert "click has one value in all" in error(*continuing("zeros.csv"), code=3)


def test_a_run_that_measures_no_auc_is_not_taken_for_one_without_positives():
    train(save("first.csv", events(3000, 0)), output="parent")
    save("fewer.csv", (row for number, row in enumerate(events(3000, 1)) if number % 2 or not row["click"]))
    report = result(*continuing("fewer.csv", "eval.metrics=[logloss]", "train.monitor=click.logloss"))
    assert "parent_drop" not in codes(report)


def test_a_number_in_another_unit_is_refused():
    def spend(seed, unit):
        return (row | {"click": unit * (row["basket"] + row["click"])} for row in events(3000, seed))

    train(save("1.csv", spend(1, 1)), "data.label.click.type=number", output="parent")
    run(*continuing(save("good.csv", spend(2, 1))))
    assert "click.rmse" in error(*continuing(save("cents.csv", spend(2, 100)), output="other"), code=3)


def with_new_columns(seed):
    draw = random.Random(seed)
    for row in events(6000, seed):
        device, heat = draw.randrange(6), round(draw.uniform(-2, 2), 2)
        logit = effect(int(row["page"][1:])) * 1.5 + 2 * (device % 2) + heat - 1
        yield row | {"click": coin(draw, logit), "device": f"d{device}", "heat": heat}


@pytest.mark.parametrize("model", ["lr", "deepfm", "dcn_v2"])
@pytest.mark.parametrize("naming", [["data.infer=true"], ["data.sparse.device={}", "data.dense.heat={}"]])
def test_a_new_column_starts_without_effect_and_is_then_learned(model, naming):
    save("1.csv", events(6000, 1))
    run(*training("1.csv", f"model={{type: {model}}}", "data.ignore=[visitor]", output="parent"))
    save("2.csv", with_new_columns(2))
    save("test.csv", with_new_columns(3))

    frozen = ["train.optimizer.lr=1e-30", "train.sparse_optimizer.lr=1e-30", "train.epochs=1"]
    run(*continuing("2.csv", *naming, *frozen, output="frozen"))
    assert scores("frozen", "test.csv") == pytest.approx(scores("parent", "test.csv"), abs=1e-6)

    run(*continuing("2.csv", *naming, "train.patience=1"))
    assert list(saved_data("child")["sparse"]) == ["page", "device"]
    assert auc(measured("test.csv", "child")) > auc(measured("test.csv", "parent")) + 0.05
    run("train", "--output", "child", "--resume", "--set", "train.patience=2")
    run(*continuing("test.csv", parent="child", output="next"))


def test_without_being_asked_it_adds_no_column():
    train(save("1.csv", events(2000, 1)), output="parent")
    assert "not used: device, heat" in run(*continuing(save("2.csv", with_new_columns(2)))).stderr
    shared = continuing("2.csv", "data.sparse.device.table=page", output="other")
    assert "a table of its own" in error(*shared, code=2)
