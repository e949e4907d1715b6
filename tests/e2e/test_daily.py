"""Continuing from yesterday's run, and tables that forget."""

import shutil

import pytest
from harness import ROOT, SMALL, as_csv, as_slots, clicks, codes, error, job, result, run, tensor_bytes, tensors, write
from logs import saved_data
from processes import in_mode, shape

ROWS = list(clicks(1000))


def two_days(*settings):
    write("days/1.csv", as_csv(ROWS[:640]))
    write("days/2.csv", as_csv(ROWS[640:]))
    write("job.yaml", "data: {train: days/1.csv, label: click, shuffle: false}\ntrain: {epochs: 1, batch_size: 64}\n")
    return result(*job(*SMALL, *settings, output="monday"))


def go_on(*arguments, parent="monday", output="tuesday", data="days/2.csv"):
    return ["train", "--init-from", parent, "--data", data, "--output", output, *arguments]


@pytest.mark.parametrize(
    "settings",
    [[], ["train.optimizer=momentum", "model.dropout=0.2"], ["train.schedule={type: exponential, steps: 5}"]],
    ids=" ".join,
)
def test_two_days_in_turn_are_one_pass_over_both(settings):
    monday = two_days(*settings)
    tuesday = result(*go_on())
    same_edges = f"data.dense.price={saved_data('monday')['dense']['price']}"
    both = result(*job(*SMALL, *settings, "data.infer=true", same_edges), "--data", "days")
    assert tensor_bytes(tuesday) == tensor_bytes(both)
    assert (tuesday["steps"], tuesday["rows_trained"], tuesday["parent"]) == (6, 360, monday["checkpoint"])
    assert monday["parent"] is None and tuesday["tables"]["user"] == {"rows": 30, "added": 0, "dropped": 0}


def test_the_same_config_serves_every_day_and_nothing_is_inferred_again():
    two_days()
    expected = tensor_bytes(result(*go_on()))
    write("wider.csv", as_csv(row | {"extra": 1} for row in ROWS[640:]))
    assert tensor_bytes(result(*go_on("-c", "job.yaml", output="again", data="wider.csv"))) == expected
    assert tensor_bytes(result("train", "-c", "tuesday/config.yaml", "--output", "repeat")) == expected
    assert result(*go_on(parent="tuesday", output="wednesday"))["checkpoint"].endswith("step-000000022")


def test_a_continued_run_resumes_without_its_parent_and_counts_its_own_steps():
    two_days()
    expected = tensor_bytes(result(*go_on(output="whole")))
    assert result(*go_on("--set", "train.max_steps=2"))["steps"] == 2
    shutil.rmtree("monday")
    assert tensor_bytes(result(*go_on("--resume", "--set", "train.max_steps="))) == expected


def test_a_linear_schedule_starts_again():
    before = tensors(two_days("train.schedule=linear")["checkpoint"])
    after = tensors(result(*go_on())["checkpoint"])
    assert after["table/user/weights"] != pytest.approx(before["table/user/weights"], abs=1e-3)


def test_a_run_that_stopped_early_hands_on_its_best_epoch_and_a_cluster_may_continue_it():
    best = two_days("train.epochs=", "train.optimizer=momentum")["checkpoint"]
    local = result(*go_on("--set", "train.epochs=1"))
    cluster = result(*go_on("--set", "train.epochs=1", *shape(3, 2), output="cluster"))
    assert local["parent"] == best and local["rows_held_out"] == 0 and cluster["tables"] == local["tables"]
    for name, values in tensors(local["checkpoint"]).items():
        assert tensors(cluster["checkpoint"])[name] == pytest.approx(values, abs=1e-5), name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "lr", "-c", "job.yaml"], "model.type was deepfm and is now lr"),
        (["--model", "lr"], "model.type was deepfm and is now lr"),
        (["--set", "model.embedding_dim=8"], "model.embedding_dim was 4 and is now 8"),
        (["--set", "data.sparse.user.hash=10"], "data.sparse.user.hash was not set"),
        (["--set", "data.sparse.town.table=user"], "a slot that is added to a trained model needs a table of its own"),
        (["--set", "train.optimizer=sgd"], "train.optimizer.type was adam and is now sgd"),
    ],
)
def test_a_change_that_the_parameters_cannot_follow_is_refused(arguments, message):
    two_days()
    assert message in error(*go_on(*arguments), code=2)


def test_a_parent_is_never_overwritten_and_its_command_never_run():
    two_days("data.pipe_command=cat")
    assert "is also the output" in error(*go_on("--overwrite", output="monday"), code=2)
    assert "never run" in error(*go_on(), code=2)
    run(*go_on("--set", "data.pipe_command=cat"))


def test_the_stored_run_can_be_checked_against_and_continued():
    shutil.copytree(ROOT / "tests/samples/format-1", ".", dirs_exist_ok=True)
    data = "rows.csv"
    assert "no_profile" in codes(result("check-data", "--run", "run", "--data", data))
    run(*go_on("--set", "data.sparse.city.vocab=cities.txt", parent="run", data=data))
    assert codes(result("check-data", "--run", "tuesday", "--data", data)) == set()


def passing_keys(*settings):
    """Each item is in one batch of ten, and then never again."""
    write("rows.txt", as_slots({"label": i % 2, "item": i // 10, "shop": i % 3} for i in range(400)))
    write("job.yaml", "data: {train: rows.txt, shuffle: false, sparse: {item: {expire_after: 6}, shop: }}")
    return job("train.epochs=1", "train.batch_size=10", *SMALL, *settings)


@pytest.mark.parametrize("cluster", [[], shape(2, 2)], ids=["local", "sync"])
def test_idle_keys_are_dropped_and_counted(cluster):
    report = result(*passing_keys("train.checkpoint_every=1"), *cluster)
    assert tensors(report["checkpoint"])["table/item/keys"] == list(range(34, 40))
    assert report["tables"] == {
        "item": {"rows": 6, "added": 40, "dropped": 34},
        "shop": {"rows": 3, "added": 3, "dropped": 0},
    }


@pytest.mark.parametrize("mode", ["async", "geo"])
def test_idle_keys_are_dropped_in_the_other_modes(mode):
    report = result(*passing_keys(*in_mode(mode)), *shape(2, 2))
    keys = tensors(report["checkpoint"])["table/item/keys"]
    assert {38, 39} <= set(keys) and min(keys) >= 26
    assert report["tables"]["item"] == {"rows": len(keys), "added": 40, "dropped": 40 - len(keys)}


def test_expiry_is_the_same_across_a_resume_and_may_start_on_a_later_day():
    whole = result(*passing_keys("train.epochs=2"))
    run(*passing_keys("train.epochs=2", "train.max_steps=47"), "--overwrite")
    resumed = result(*passing_keys("train.epochs=2"), "--resume")
    assert resumed["tables"] == whole["tables"] and resumed["tables"]["item"]["added"] == 80
    run(*passing_keys("data.sparse.item.expire_after="), "--overwrite")
    write("next.txt", as_slots({"label": i % 2, "item": 100, "shop": 0} for i in range(30)))
    report = result(*go_on("--set", "data.sparse.item.expire_after=5", parent="run", data="next.txt"))
    assert tensors(report["checkpoint"])["table/item/keys"] == [38, 39, 100]
    assert report["tables"]["item"] == {"rows": 3, "added": 1, "dropped": 38}
    unset = go_on("--set", "data.sparse.item.expire_after=", parent="tuesday", output="wednesday", data="next.txt")
    assert result(*unset)["tables"]["item"] == {"rows": 3, "added": 0, "dropped": 0}
