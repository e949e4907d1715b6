"""Training on events: what is learned, and that it resumes, continues and runs on clusters and the GPU's backend."""

import random
from pathlib import Path

import pytest
from harness import as_csv, codes, error, job, result, run, tensor_bytes, write
from processes import shape
from shop import grouped, lists, recommended, rows_of, shop_job

FLAGS = ["train", "--data", "purchases.csv", "--user", "customer", "--item", "product", "--output", "run"]
STEADY = ["train.epochs=2", "train.optimizer=momentum", "model.negatives=40", "data.holdout=0.1"]


def all_scores(directory):
    return {
        (row["customer"], row["product"]): float(row["score"]) for row in recommended("--top", 100, directory=directory)
    }


def test_three_columns_give_a_model_that_beats_every_baseline():
    shop_job(20_000)
    report = result(*FLAGS)
    assert (report["split"]["by"], report["seen"], report["rows_refitted"]) == ("time", "keep", report["rows_held_out"])
    assert report["rows_trained"] == report["epochs"] * (20_000 - report["rows_held_out"]) + report["rows_refitted"]
    later = result("eval", "--run", "run", "--data", "later.csv")
    best = max(metrics["ndcg@10"] for metrics in later["baselines"].values())
    assert later["metrics"]["product"]["ndcg@10"] > 1.05 * best and not codes(later)
    assert "seen: keep" in Path("run/config.yaml").read_text()
    page = Path("run/report.html").read_text()
    assert "Against simple rules" in page and "and gets" in page


@pytest.mark.parametrize("has_time", [True, False])
def test_nothing_is_learned_from_random_events(has_time):
    """A held-out event in a history, a count or the repeat term would lift the figure far above chance."""
    draw = random.Random(1)
    events = ({"customer": draw.randrange(1000), "product": draw.randrange(200), "t": t} for t in range(10_000))
    write("purchases.csv", as_csv(events))
    report = result(*FLAGS, *(["--time", "t"] if has_time else []), "--set", "eval.seen=keep", "model.embedding_dim=8")
    for metrics in [report["metrics"]["product"], *report["baselines"].values()]:
        assert metrics["recall@10"] == pytest.approx(10 / 200, abs=0.03)


def test_without_repeats_or_times_seen_items_are_dropped():
    draw = random.Random(2)
    events = [(user, user % 8 * 12 + item) for user in range(300) for item in draw.sample(range(12), 6)]
    write("purchases.csv", as_csv({"customer": user, "product": item} for user, item in events))
    report = result(*FLAGS, "--set", "model.embedding_dim=16")
    assert (report["seen"], report["split"]["by"]) == ("drop", "random")
    assert report["metrics"]["product"]["recall@10"] > 0.95 > 0.3 > report["baselines"]["popular"]["recall@10"]


def test_threads_a_resume_and_the_printed_graph_change_no_bit():
    shop_job()
    write("purchases.csv", Path("purchases.csv").read_text() + ",P1,2026-02-02\n")
    whole = result(*job(*STEADY, "train.threads=1", output="whole"))
    assert whole["rows_skipped"] == 1 and "rows_without_id" in codes(whole)
    result(*job(*STEADY, "train.max_steps=150", "train.threads=3"))
    resumed = result(*job(*STEADY), "--resume")
    assert tensor_bytes(resumed) == tensor_bytes(whole) and resumed["metrics"] == whole["metrics"]
    assert len({path.stat().st_ino for path in Path("whole").glob("checkpoints/*/events.bin")}) == 1

    graph = run(*job(*STEADY), "--print-graph").stdout
    write("graph.yaml", Path("job.yaml").read_text().splitlines()[0] + "\n" + graph)
    settings = [each for each in STEADY if not each.startswith("model")]
    assert tensor_bytes(result(*job(*settings, config="graph.yaml", output="graph"))) == tensor_bytes(whole)


def test_a_run_with_no_config_resumes_with_its_own_command():
    shop_job()
    whole = result(*FLAGS[:-1], "whole")
    result(*FLAGS, "--set", "train.max_steps=130")
    assert tensor_bytes(result(*FLAGS, "--resume")) == tensor_bytes(whole)


@pytest.mark.parametrize(("workers", "seen"), [(3, "keep"), (2, "drop")])
def test_sync_equals_a_local_run(workers, seen):
    shop_job(1500)
    settings = [*STEADY, f"eval.seen={seen}"]
    local = result(*job(*settings, output="local"))
    remote = result(*job(*settings), *shape(workers, 2))
    assert (remote["rows_trained"], remote["steps"]) == (local["rows_trained"], local["steps"])
    assert remote["metrics"]["product"] == pytest.approx(local["metrics"]["product"], abs=0.01)
    assert all_scores("run") == pytest.approx(all_scores("local"), abs=2e-3)


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("tables", ["cuda", "cpu"])
def test_the_gpu_backend_learns_what_the_cpu_does(tables):
    shop_job(500)
    settings = [*STEADY, "train.epochs=1"]
    result(*job(*settings, output="local"))
    result(*job(*settings, "train.device=cuda", f"train.table_device={tables}"))
    assert all_scores("run") == pytest.approx(all_scores("local"), abs=1e-3)
    assert lists("--set", "train.device=cuda", "--top", 1) == lists("--top", 1)


def test_a_continued_run_knows_old_and_new_users_and_items():
    shop_job()
    result(*job(output="monday"))
    header, *later = Path("later.csv").read_text().splitlines(keepends=True)
    fresh = [f"N{n},novelty,2026-11-0{1 + n}T10:00\n" for n in range(8)]
    write("new.csv", header + "".join(fresh + later))
    write("all.csv", Path("purchases.csv").read_text() + "".join(fresh + later))
    for name in ("new", "all"):
        done = run("train", "--init-from", "monday", "--data", f"{name}.csv", "--output", name)
        assert "4,808 events" in done.stderr and "epoch 0  valid" in done.stderr
        ours = lists("--seen", "drop", "--top", 101, directory=name)
        histories = grouped(rows_of("all.csv"))
        assert {user: len(items) for user, items in ours.items()} == {
            user: 101 - len(set(items)) for user, items in histories.items()
        }
    again = result("train", "--init-from", "all", "--data", "all.csv", "--output", "again")
    assert "no_fresh_rows" in codes(again) and again["metrics"] == {}


def test_validation_files_and_weights_are_used():
    shop_job()
    rows = rows_of("purchases.csv")
    write("purchases.csv", as_csv(row | {"w": 100 if row["product"] == "P5" else 1} for row in rows))
    report = result(*job("data.valid=later.csv", "data.weight=w", "train.epochs=3"))
    assert report["metrics"] == result("eval", "--run", "run", "--data", "later.csv")["metrics"]
    result(*job("train.epochs=3", output="plain"))
    count = {name: sum("P5" in items for items in lists(directory=name).values()) for name in ("run", "plain")}
    assert count["run"] > 2 * count["plain"] > 0


TOWERS = (
    "model={type: graph, layers: {a: {type: embedding, dim: 2, slots: %s}, out: {type: retrieval, user: a, item: a}}}"
)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("cluster.mode=geo", "only in sync"),
        ("cluster.data_split=files", "whole histories"),
        ("data.cache=cache", "does not apply to events"),
        ("data.user=", "--user"),
        ("data.user=product", "is also data.user"),
        ("data.sparse.product.hash=9", "take no options"),
        ("data.sparse.colour={}", "is in no side file"),
        ("model.type=deepfm", "predicts a label"),
        ("eval.metrics=auc", "retrieves items"),
        (TOWERS % "product", "does not describe the user"),
        (TOWERS % "customer", "both towers"),
    ],
)
def test_what_does_not_apply_is_refused_by_name(setting, message):
    shop_job(300)
    assert message in error(*job(setting), code=2)


def test_bad_data_is_named():
    shop_job(300)
    assert result("check-data", "-c", "job.yaml")["rows"] == 300
    write("products.csv", Path("products.csv").read_text() + "P999,odd thing,1e99\n")
    assert error(*job(), code=3).startswith("products.csv: product 'P999': slot 'price'")
    write("purchases.csv", Path("purchases.csv").read_text() + "C1,P1,soon\n")
    assert error("check-data", "-c", "job.yaml", code=3).startswith("purchases.csv:302: time 'bought_at'")
    write("events.jsonl", '{"customer": 1, "product": [1, 2]}\n')
    assert "its own row" in error(*FLAGS[:2], "events.jsonl", *FLAGS[3:], code=3)


def test_the_batch_follows_the_number_of_events_also_from_a_command():
    run("synth", "--shape", "shop", "--rows", 20_000, "--output", "shop")
    settings = ["train.max_steps=1", "data.join=", "data.valid="]
    for name, more in {"file": [], "piped": ["data.pipe_command=cat"]}.items():
        run(*job(*settings, *more, config="shop/config.yaml", output=name))
        assert "batch_size: 128" in Path(name, "config.yaml").read_text()


def test_a_log_of_sessions_is_told_what_its_times_and_its_holdout_need():
    draw = random.Random(0)
    rows = (
        {"customer": visit, "product": draw.randrange(50), "day": visit // 20, "second": 10 * visit + step}
        for visit in range(400)
        for step in range(4)
    )
    write("purchases.csv", as_csv(rows))
    flags = [*FLAGS, "--overwrite", "--set", "train.max_steps=3", "--time"]
    assert {"tied_times", "few_to_judge_by"} <= codes(result(*flags, "day"))
    assert "would hold out 1,600 of 1,600 rows" in error(*flags, "day", "--set", "data.holdout_by=last", code=3)
    report = result(*flags, "second", "--set", "data.holdout_by=last", "eval.seen=keep")
    assert report["users"] == 400 and not {"tied_times", "few_to_judge_by"} & codes(report)
