"""The Python package gives what the commands do."""

import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pandas
import polars
import pyarrow
import pytest
import rectool
from harness import checkpoints, click_job, error, job, predictions, result, run, tensor_bytes, wait_until, write
from presets import ONE_LABEL, TWO_LABELS, preset_job, rows_with_gaps
from shop import recommended, shop_job

pytestmark = pytest.mark.filterwarnings("ignore::rectool.DataWarning")


@pytest.mark.parametrize("preset", ONE_LABEL + TWO_LABELS)
def test_scores_are_those_of_predict(preset):
    run(*job(*preset_job(preset)))
    expected = pandas.DataFrame(predictions("--run", "run", "--data", "new.csv")).astype(float)
    model = rectool.load("run")
    table = pyarrow.Table.from_pylist(list(rows_with_gaps(300, 1)))
    parts = pyarrow.concat_tables([table[:7], table[7:]])
    for data in ("new.csv", [Path("new.csv")], parts, table.to_pandas(), polars.from_arrow(table)):
        found = pandas.DataFrame(model.predict(data))
        assert list(found) == list(expected)
        numpy.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)


def test_a_table_trains_the_model_that_its_file_does():
    click_job()
    options = {"label": "click", "settings": {"train.epochs": numpy.int64(2), "model.hidden": [8]}, "overwrite": True}
    from_file = rectool.train(Path("train.csv"), valid="valid.csv", output="file", **options)
    assert from_file == json.loads(Path("file/result.json").read_text())
    for read in (pandas.read_csv, polars.read_csv):
        trained = rectool.train(read("train.csv"), valid=read("valid.csv"), output="-table dir", **options)
        assert tensor_bytes(trained) == tensor_bytes(from_file)
        assert rectool.evaluate("-table dir", read("valid.csv"))["metrics"] == from_file["metrics"]
    options["settings"]["train.epochs"] = 3
    options |= {"valid": read("valid.csv"), "overwrite": False}
    assert rectool.train(read("train.csv"), output="-table dir", resume=True, **options)["epochs"] == 3


def test_lists_are_those_of_recommend():
    shop_job()
    result(*job("train.epochs=1"))
    model = rectool.load("run")

    def agree(found, *options):
        expected = pandas.DataFrame(recommended(*options)).astype({"rank": int, "score": "float32"})
        assert pandas.DataFrame(found).to_dict("list") == expected.to_dict("list")

    events = pandas.read_csv("purchases.csv")
    users, item = [*events.customer.unique()[:20], "nobody"], events["product"][0]
    agree(model.recommend(users, top=4), "--users", write("users.txt", "\n".join(map(str, users))), "--top", 4)
    agree(model.similar(item), "--similar", item)
    new = write("new.csv", f"customer,product,bought_at\nx,{item},2031-01-01\n")
    history = [{"item": item, "time": pandas.Timestamp("2031-01-01")}]
    agree(model.recommend("x", history=history, seen="drop"), "--data", new, "--seen", "drop")
    with pytest.raises(rectool.ConfigError, match="retrieves items"):
        model.predict("purchases.csv")


def test_errors_have_the_commands_messages():
    run(*job(*preset_job("lr")))
    with pytest.raises(rectool.ConfigError) as raised:
        rectool.train(config="job.yaml", settings={"train.epoch": 1})
    assert str(raised.value) == error("train", "-c", "job.yaml", "--set", "train.epoch=1", code=2)
    with pytest.raises(rectool.Error):
        rectool.load("nowhere")

    frame = pandas.DataFrame(rows_with_gaps(300, 1))
    frame.loc[280, "item"] = 40
    model = rectool.load("run")
    with pytest.raises(rectool.DataError, match=r"row 281: slot 'item': id 40 is outside \[0, 40\)"):
        model.predict(frame)
    with pytest.raises(rectool.DataError, match="no column for slot 'age'"):
        model.predict(frame.drop(columns="age"))
    with pytest.raises(rectool.DataError, match="named columns"):
        model.predict(polars.Series([1]))
    with pytest.raises(TypeError):
        model.predict({"item": [1]})
    with pytest.warns(rectool.DataWarning, match="skipped 1 of 300"):
        scores = rectool.load("run", settings={"data.on_bad_row": "skip"}).predict(frame)["click_score"]
    assert list(numpy.isnan(scores).nonzero()[0]) == [280]


def test_other_threads_run_while_it_scores():
    click_job()
    run(*job("train.epochs=1"))
    model = rectool.load("run")
    table = pyarrow.Table.from_pandas(pandas.concat([pandas.read_csv("valid.csv")] * 200), preserve_index=False)
    with ThreadPoolExecutor() as pool:
        assert len({each["click_score"].tobytes() for each in pool.map(model.predict, [table] * 3)}) == 1

    # With so long an interval, this thread gets the GIL back only if the other one gives it up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    capsule, finished = table.__arrow_c_stream__(), []
    worker = threading.Thread(target=lambda: finished.append(model._loaded.score_table(capsule)))
    worker.start()
    was_running = not finished
    worker.join()
    sys.setswitchinterval(interval)
    assert was_running and finished


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_run_is_saved_when_python_stops(stop):
    click_job()
    script = "import rectool; rectool.train(config='job.yaml', output='run', settings={'train.epochs': 10**6})"
    with open("log", "w") as log, subprocess.Popen([sys.executable, "-c", script], stderr=log) as python:
        wait_until(checkpoints)
        python.send_signal(stop)
    assert stop == signal.SIGKILL or Path("log").read_text().endswith("KeyboardInterrupt\n")
    wait_until(Path("run/result.json").exists)
    assert json.loads(Path("run/result.json").read_text())["stop_reason"] == "interrupted"


def test_deciding():
    click_job()
    space = {"model.hidden": [[4], [8, 4]]}
    search = rectool.tune(config="job.yaml", trials=2, space=space, output="search", settings={"train.epochs": 2})
    assert search["space"]["model.hidden"] == ["[4]", "[8,4]"] and len(search["trials"]) == 2
    found = rectool.evaluate("search/best", importance=True, groups=[["user", "shop"]])["importance"]
    assert [each["column"] for each in found] == ["user,shop", "price"]
    rectool.train(config="job.yaml", output="run", settings={"train.max_steps": 1})
    assert rectool.compare("run", "search/best", "valid.csv")["verdict"] == "better"


def test_a_table_of_unseen_ids_is_warned_of():
    click_job()
    rectool.train(config="job.yaml", output="run", settings={"train.epochs": 1})
    table = pyarrow.table({"user": [f"new{i}" for i in range(200)], "shop": [1] * 200, "price": [1.0] * 200})
    with pytest.warns(rectool.DataWarning, match="never seen"):
        rectool.load("run").predict(table)
