"""Validation says what fresh data would say."""

import gzip
import random
import shutil
from pathlib import Path

import pytest
from harness import checkpoints, codes, error, history, result, run, tensor_bytes, write
from logs import auc, coin, effect, events, measured, save, train, training, warning
from processes import in_mode


def logloss(report):
    return report["metrics"]["click"]["logloss"]


@pytest.mark.parametrize("repeat", ["file", "rows"])
def test_repeated_rows_do_not_flatter(repeat):
    rows = events(12_000, 0)
    save("test.csv", events(8000, 1))
    if repeat == "file":
        write("logs/day.csv.gz", gzip.compress(Path(save("logs/day.csv", rows)).read_bytes()))
    else:
        save("logs/day.csv", random.Random(0).sample(rows + rows[::3], 16_000))
    report = train("logs", "train.optimizer.lr=0.001", "data.holdout=0.2")
    assert auc(report) == pytest.approx(auc(measured("test.csv")), abs=0.03)
    assert logloss(measured("test.csv")) < 0.62


def test_rows_that_are_equal_by_chance_stay_independent():
    draw = random.Random(0)
    pages = [draw.randrange(12) for _ in range(6000)]
    report = train(save("rows.csv", ({"page": f"p{page}", "click": coin(draw, 2 * effect(page))} for page in pages)))
    assert report["rows_held_out"] == pytest.approx(600, abs=70)
    by_page = result("eval", "--run", "run", "--by", "page")["segments"]
    assert len(by_page) == report["tables"]["page"]["rows"] == 12


def sessions(numbers, name="session"):
    for number in numbers:
        draw = random.Random(number)
        mood = draw.gauss(0, 2)
        for page in draw.sample(range(40), 10):
            yield {name: f"s{number}", "page": f"p{page}", "click": coin(draw, effect(page) + mood)}


@pytest.mark.parametrize(("name", "shuffled"), [("stay", False), ("request_id", True)])
def test_a_group_that_leaks_is_named_and_can_be_held_out(name, shuffled):
    rows = list(sessions(range(800), name))
    save("train.csv", random.Random(0).sample(rows, len(rows)) if shuffled else rows)
    save("later.csv", sessions(range(1000, 1800), name))
    flattered = train("train.csv")
    assert f"{{group: {name}}}" in warning(flattered, "group_leak")
    assert "group_leak" in codes(result("check-data", "--data", "train.csv", "--label", "click"))

    report = train("train.csv", f"data.holdout_by={{group: {name}}}", "data.holdout=0.25")
    assert "group_leak" not in codes(report) and report["split"]["by"] == "group"
    assert (report["rows_held_out"], report["tables"][name]["rows"]) == (2000, 600)
    assert auc(report) == pytest.approx(auc(measured("later.csv")), abs=0.04)
    assert auc(flattered) > auc(report) + 0.1


def test_a_file_sorted_by_user_is_no_leak():
    assert "group_leak" not in codes(train(save("rows.csv", sessions(range(400), "user_id"))))


def test_train_warns_of_a_column_that_gives_the_label_away():
    rows = (row | {"stay": round(row["basket"] + 1, 1) if row["click"] else ""} for row in events(2000, 0))
    assert "'stay'" in warning(train(save("rows.csv", rows), "train.epochs=1"), "label_leak")


def days(count=10, rows=400):
    """Each day has pages of its own, so only a model that has learned from a day knows them."""
    draw = random.Random(0)
    for day in range(1, count + 1):
        for _ in range(rows):
            old, new = draw.randrange(10), 100 * day + draw.randrange(8)
            click = coin(draw, effect(old) + 3 * (new % 2) - 1.5)
            yield {"on": f"2026-05-{day:02}", "shop": f"s{old}", "page": f"p{new}", "click": click}


BY_DAY = ["data.time=on", "data.ignore=[on_weekday]", "train.batch_size=16"]


def test_a_holdout_by_time_takes_the_latest_rows_wherever_they_are():
    rows = list(days())
    save("rows.csv", random.Random(1).sample(rows, len(rows)))
    report = train("rows.csv", *BY_DAY, "data.holdout=0.22", "train.refit=false")
    assert report["rows_held_out"] == 800 and "2026-05-09" in report["split"]["description"]
    assert report["metrics"] == measured(save("latest.csv", rows[-800:]))["metrics"]
    assert {line["split"] for line in history("valid")} == {"time"}
    assert report["split"]["description"] in Path("run/report.html").read_text().replace("&apos;", "'")
    assert result("eval", "--run", "run")["split"] == report["split"]
    assert measured("latest.csv")["split"] == {"by": "files", "description": "latest.csv"}


def test_one_time_alone_falls_back_on_a_random_holdout():
    report = train(save("rows.csv", days(1)), *BY_DAY)
    assert "holdout_at_random" in codes(report) and report["split"]["by"] == "random"


def test_the_last_rows_of_each_user_can_be_held_out():
    rows = [
        {"who": f"u{user}", "at": user + min(visit, 4), "click": (user + visit) % 2}
        for user in range(50)
        for visit in range(6)
    ]
    report = result(*training(save("rows.csv", rows), "data.holdout_by=last"), "--user", "who", "--time", "at")
    assert report["rows_held_out"] == report["rows_refitted"] == 100
    assert "--user" in error(*training("rows.csv", "data.holdout_by=last", "data.time=at", output="other"), code=2)


def test_a_bad_time_and_an_absent_group_are_named():
    rows = list(days(2, 20))
    assert "'nothing'" in error(*training(save("rows.csv", rows), "data.holdout_by={group: nothing}"), code=3)
    rows[7]["on"] = "yesterday"
    assert "rows.csv:9" in error(*training(save("rows.csv", rows), *BY_DAY), code=3)


def test_a_refit_learns_the_held_out_rows_and_is_not_measured_on_them():
    rows = list(days())
    save("rows.csv", rows)
    save("latest.csv", rows[-400:])
    without = train("rows.csv", *BY_DAY, "train.refit=false", output="without")
    report = train("rows.csv", *BY_DAY)
    assert (without["rows_refitted"], report["rows_refitted"]) == (0, 400)
    assert auc(measured("latest.csv")) > auc(measured("latest.csv", "without")) + 0.1
    assert report["metrics"] == without["metrics"] == result("eval", "--run", "run")["metrics"]
    assert "refitted" in error("eval", "--run", "run", "--checkpoint", "last", code=2)
    refused = training("rows.csv", "train.epochs=1", "train.refit=true", output="new")
    assert "no rows are held out" in error(*refused, code=2)


def test_a_refit_starts_from_the_best_epoch():
    save("rows.csv", days())
    settings = [*BY_DAY, "train.optimizer={type: adagrad, lr: 0.1}", "data.shuffle=false"]
    stopped = train("rows.csv", *settings)
    assert stopped["best_epoch"] < stopped["epochs"]
    exact = train("rows.csv", *settings, f"train.epochs={stopped['best_epoch']}", "data.holdout=0.1", output="exact")
    assert tensor_bytes(stopped)[0] == tensor_bytes(exact)[0]


def test_a_refitted_run_resumes_exactly():
    save("rows.csv", days())
    whole = tensor_bytes(train("rows.csv", *BY_DAY, "train.patience=3", output="whole"))
    train("rows.csv", *BY_DAY, "train.patience=1")
    assert "has finished" in error("train", "--output", "run", "--resume", code=2)
    longer = ["train", "--output", "run", "--set", "train.patience=3"]
    assert tensor_bytes(result(*longer, "--resume")) == whole
    assert tensor_bytes(result(*longer, "--resume-or-start")) == whole

    # This is what a run leaves that is killed while it refits.
    shutil.rmtree(f"run/checkpoints/step-{checkpoints()[-1]:09}")
    assert tensor_bytes(result(*longer, "--resume")) == whole


@pytest.mark.parametrize("mode", ["sync", "async", "geo"])
def test_a_cluster_holds_out_and_refits_as_one_process_does(mode):
    rows = list(days())
    alone = train(save("rows.csv", rows), *BY_DAY, output="alone")
    report = result(*training("rows.csv", *BY_DAY, *in_mode(mode)), "--worker-num", 2, "--server-num", 1)
    assert [report[key] for key in ("split", "rows_held_out", "rows_refitted")] == [alone["split"], 400, 400]
    assert auc(measured(save("latest.csv", rows[-400:]))) > 0.8
    assert Path(report["checkpoint"], "rows.bin").read_bytes() == Path(alone["checkpoint"], "rows.bin").read_bytes()


def test_the_holdout_does_not_depend_on_the_seed_or_the_cache():
    save("rows.csv", events(2000, 0))
    variants = ["train.seed=1", "train.seed=2", "data.cache=cache", "data.cache=cache"]
    reports = [train("rows.csv", setting, output=f"run{number}") for number, setting in enumerate(variants)]
    assert len({(report["rows_held_out"], report["tables"]["visitor"]["rows"]) for report in reports}) == 1
    assert "held out at random" in run("eval", "--run", "run0").stdout


def test_a_result_that_rests_on_few_positives_or_loses_to_a_constant_says_so():
    def noise(seed):
        draw = random.Random(seed)
        return ({"click": int(row % 100 == 0), "user": f"u{draw.randrange(3000)}"} for row in range(2000))

    save("later.csv", noise(1))
    settings = ["data.valid=later.csv", "train.epochs=1", "train.batch_size=16", "train.optimizer.lr=1e-7"]
    report = train(save("log.csv", noise(0)), *settings, "train.sparse_optimizer.lr=1e-7")
    for each in (report, measured("later.csv")):
        assert "only 20 of the" in warning(each, "few_to_judge_by") and "baseline_wins" in codes(each)
        assert "evaluated_on_history" not in codes(each)
    assert "evaluated_on_history" in codes(measured("log.csv"))
