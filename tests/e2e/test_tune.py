"""tune: the search for better settings."""

import json
import signal
from pathlib import Path

from harness import as_csv, click_job, clicks, error, job, result, run, scores, start, wait_until, write
from shop import shop_job

TUNE = ["tune", "-c", "job.yaml", "--output", "search"]
LINEAR = ["--model", "lr", "--set", "train.sparse_optimizer.l2=0", "train.batch_size=64"]


def course(report):
    return [(trial["settings"], trial["state"], trial["value"]) for trial in report["trials"]]


def test_it_mends_a_bad_config_and_the_result_trains_as_it_stands():
    click_job()
    write("job.yaml", "data: {train: train.csv, label: click}\ntrain: {epochs: 2, optimizer: {type: sgd, lr: 0.0001}}")
    space = ["train.optimizer.lr=null", "train.sparse_optimizer.lr=[0.0001,2]"]
    report = result(*TUNE, *LINEAR, "train.monitor=click.logloss", "--space", *space)
    assert [trial["settings"] for trial in report["trials"]] == [{}, {"train.sparse_optimizer.lr": "2"}]
    best = report["best"]
    assert (best["trial"], best["against_default"]["verdict"], best["against_default"]["seeds"]) == (2, "better", 3)
    assert 90 < best["against_default"]["rows"] < 150
    assert result(*job(config="search/best.yaml"))["rows_held_out"] == 0
    assert scores("run") == scores("search/best")
    assert sorted(path.name for path in Path("search").glob("[!.]*")) == [
        "best",
        "best.yaml",
        "report.html",
        "search.json",
    ]
    assert not Path("search/.trials").exists() and "Trials over time" in Path("search/report.html").read_text()


def test_the_reserved_rows_choose_nothing():
    """Each row's label is flipped in turn. That changes either the search or the reported figure, and never both."""
    click_job(300)
    rows = list(clicks(40, seed=1))

    def figures(flipped):
        write("valid.csv", as_csv(row | {"click": row["click"] ^ (i == flipped)} for i, row in enumerate(rows)))
        report = result(*TUNE, *LINEAR, "train.epochs=1", "train.monitor=click.logloss", "--trials", 1, "--overwrite")
        return report["trials"][0]["value"], report["best"]["value"]

    searched, reported = figures(None)
    assert {(a != searched, b != reported) for a, b in map(figures, range(8))} == {(True, False), (False, True)}


def test_a_trial_that_diverges_costs_only_itself():
    click_job()
    write("job.yaml", "data: {train: train.csv, label: click}\ntrain: {epochs: 1, optimizer: {type: sgd}}")
    report = result(*TUNE, "--trials", 4, "--space", "train.optimizer.lr=[1e30]")
    failed = [trial for trial in report["trials"] if trial["state"] == "failed"]
    assert failed and all(trial["error"] and trial["value"] is None for trial in failed)
    assert len(report["trials"]) == 4 and "train.optimizer.lr" not in report["best"]["settings"]


def test_a_stopped_search_goes_on_as_if_it_had_not_been():
    click_job()
    search = [*TUNE, "--model", "lr"]
    whole = result(*search, "--trials", 12)
    assert "poor" in {trial["state"] for trial in whole["trials"]}
    assert "--resume" in error(*search, code=2)
    run(*search, "--trials", 3, "--overwrite")
    assert course(result(*search, "--trials", 12, "--resume")) == course(whole)
    assert "train.patience has changed" in error(*search, "--resume", "--set", "train.patience=9", code=2)


def test_ctrl_c_keeps_the_trials():
    click_job()
    with start(*TUNE, "--trials", 10_000) as search:
        wait_until(Path("search/search.json").exists)
        assert "another rectool" in error(*TUNE, "--resume", code=2)
        search.send_signal(signal.SIGINT)
        assert "--resume" in search.communicate()[1] and search.returncode == 130
    done = len(json.loads(Path("search/search.json").read_text())["trials"])
    assert len(result(*TUNE, "--trials", 1, "--resume")["trials"]) == done


def test_a_default_that_would_overrun_the_budget_is_stopped():
    click_job()
    assert "--budget" in error(*TUNE, "--budget", "1s", "--set", "train.epochs=1000000", code=2)


def test_a_model_that_recommends():
    shop_job()
    report = result(*TUNE, "--trials", 2, "--set", "train.max_steps=20", "model.embedding_dim=8")
    assert report["monitor"] == "product.ndcg@10" and "model.temperature" in report["space"]
    assert "model.embedding_dim" not in report["space"]
    run("recommend", "--run", "search/best")


def test_mistakes_are_found_before_any_trial():
    click_job()
    for option, message in [
        (["--space", "model.dropuot=[0.1]"], "did you mean 'dropout'"),
        (["--space", "model.dropout=0.1"], "needs a list"),
        (["--space", "data.holdout=[0.5]"], "cannot be searched"),
        (["--budget", "10"], "such as 30s"),
        (["--resume"], "nothing to resume"),
    ]:
        assert message in error(*TUNE, *option, code=2)
    write("search/best.yaml", "mine")
    assert "would be replaced" in error(*TUNE, "--overwrite", code=2)
    assert not Path("search/search.json").exists()


def test_a_group_is_searched_or_reserved_as_a_whole():
    write("train.csv", as_csv(row | {"visit": i} for i, row in enumerate(clicks(200)) for _ in range(7)))
    write("job.yaml", "data: {train: train.csv, label: click, sparse: [user], holdout_by: {group: visit}}")
    rows = result(*TUNE, *LINEAR, "--trials", 1)["best"]["against_default"]["rows"]
    assert rows > 0 and rows % 7 == 0


def test_a_resume_follows_moved_data_and_keeps_its_result_if_the_budget_is_spent():
    click_job()
    write("job.yaml", "data: {train: train.csv, label: click, pipe_command: ./read, pipe_directory: tools}")
    Path(write("tools/read", "#!/bin/sh\ncat")).chmod(0o755)
    run(*TUNE, *LINEAR, "--trials", 1)
    assert "too little" in error(*TUNE, *LINEAR, "--resume", "--budget", "0.001s", code=2)
    Path("train.csv").rename(write("moved/train.csv", ""))
    assert len(result(*TUNE, *LINEAR, "--resume", "--trials", 2, "--data", "moved/train.csv")["trials"]) == 2


def test_an_ensemble_is_tried_small_and_trained_whole():
    click_job()
    report = result(*TUNE, "--trials", 4, "--set", "model.members=4", "model.hidden=[4]", "train.epochs=1")
    assert [trial["settings"].get("model.members") for trial in report["trials"]] == [None, "1", "1", "1"]
    assert "model.members" not in report["best"]["settings"] and "members: 4" in Path("search/best.yaml").read_text()
