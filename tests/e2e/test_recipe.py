"""What rectool chooses when the config says nothing of how to train."""

import math
import random
from pathlib import Path

import pytest
import yaml
from harness import result, run, scores, tensor_bytes, tensors
from logs import auc, coin, effect, events, measured, save
from processes import shape

CHOSEN = "chosen for the size of the data: "


def training(data, *settings, output="run"):
    return ["train", "--data", data, "--label", "click", "--output", output, "--set", "train.seed=1", *settings]


def train(data, *settings, output="run"):
    return result(*training(data, *settings, output=output))


def saved(run="run"):
    return yaml.safe_load(Path(run, "config.yaml").read_text())


def chosen(*settings):
    log = run(*training("rows.csv", *settings), "--print-graph").stderr
    return log.partition(CHOSEN)[2].partition("\n")[0].split()


def test_the_recipe_is_only_for_what_the_user_left_open():
    save("rows.csv", events(4000, 0))
    assert {"model.members=8", "train.refit=true", "train.batch_size=512"} <= set(chosen())
    assert "train.batch_size=512" not in chosen("train.batch_size=64")
    assert "train.refit=true" not in chosen("data.valid=rows.csv")
    for setting in ("train.epochs=2", "model.hidden=[8]", "train.optimizer=sgd", "model.type=lr"):
        assert chosen(setting) == []
    save("rows.csv", events(3999, 0))
    assert chosen() == []


def test_a_long_log_keeps_its_speed():
    rows = "".join(f"u{row % 99},i{row % 77},{row % 13 / 4},{row % 2}\n" for row in range(10_000))
    Path("rows.csv").write_text("user,item,price,click\n" + rows * 220)
    assert chosen() == ["model.embed_quantiles=false"]


def test_a_run_by_the_recipe_is_saved_resumed_repeated_and_continued():
    save("rows.csv", events(4000, 0))
    whole = tensor_bytes(train("rows.csv", "train.max_steps=6", output="whole"))
    assert saved("whole")["model"]["members"] == 8
    train("rows.csv", "train.max_steps=3")
    assert tensor_bytes(result(*training("rows.csv", "train.max_steps=6", "train.epochs=5"), "--resume")) == whole
    assert tensor_bytes(result("train", "-c", "whole/config.yaml", "--output", "again")) == whole
    later = save("later.csv", events(500, 1))
    run("train", "--init-from", "whole", "--data", later, "--output", "next", "--set", "train.epochs=1")
    assert saved("next")["model"] == saved("whole")["model"]
    Path("job.yaml").write_text("data: {train: later.csv, label: click}")
    run("train", "-c", "job.yaml", "--init-from", "whole", "--output", "daily", "--set", "train.max_steps=2")
    assert (saved("daily")["train"]["refit"], saved("daily")["train"]["batch_size"]) == (True, 512)


def test_what_was_chosen_can_be_overruled_in_a_written_config():
    run("check-data", "--data", save("rows.csv", events(4000, 0)), "--label", "click", "--write-config", "job.yaml")
    settings = ["model.type=lr", "data.dense.basket.transform=log1p", "data.valid=rows.csv", "train.epochs=1"]
    run("train", "-c", "job.yaml", "--output", "run", "--set", *settings)
    assert saved()["model"] == {"type": "lr"} and "edges" not in saved()["data"]["dense"]["basket"]


def test_each_member_learns_as_if_alone_and_the_score_is_from_their_mean_logit():
    save("rows.csv", events(500, 0))
    settings = ["train.epochs=2", "model.hidden=[8]", "model.field_dropout=0.2"]
    alone = tensors(train("rows.csv", *settings, output="alone")["checkpoint"])
    both = tensors(train("rows.csv", *settings, "model.members=2")["checkpoint"])
    assert both["dense/deep.weight"] == pytest.approx(alone["dense/deep.weight"], abs=1e-6)
    assert both["dense/member2_deep.weight"] != both["dense/deep.weight"]

    def logits(layer):
        lines = run("predict", "--run", "run", "--data", "rows.csv", "--layer", layer).stdout.split()
        return map(float, lines[1:])

    means = [(first + second) / 2 for first, second in zip(logits("logit"), logits("member2_logit"), strict=True)]
    assert scores("run", "rows.csv") == pytest.approx([1 / (1 + math.exp(-mean)) for mean in means], abs=1e-6)


def test_a_cluster_trains_an_ensemble_as_one_process_does():
    save("rows.csv", events(500, 0))
    settings = ["train.epochs=2", "train.optimizer=momentum", "model={hidden: [8], members: 2, field_dropout: 0.2}"]
    train("rows.csv", *settings)
    run(*training("rows.csv", *settings, output="cluster"), *shape(2, 2))
    assert scores("cluster", "rows.csv") == pytest.approx(scores("run", "rows.csv"), abs=1e-5)


def triples(count, seed):
    """Only a user and a shop together tell the label, and no product of short vectors can say how."""
    draw = random.Random(seed)
    for _ in range(count):
        user = draw.randrange(300)
        shop = (user * 7 + draw.randrange(4) * 31) % 200
        label = coin(draw, 4 * effect(1000 * user + shop))
        yield {"user": f"u{user}", "shop": f"s{shop}", "town": f"t{draw.randrange(150)}", "click": label}


def test_pairs_are_chosen_where_three_slots_have_many_values():
    save("rows.csv", triples(4000, 0))
    assert "model.pair_slots=[user,shop,town]" in chosen()
    assert not any("pair_slots" in choice for choice in chosen("data.ignore=[town]"))


@pytest.mark.parametrize("cluster", [[], shape(2, 2)], ids=["local", "cluster"])
def test_the_pair_member_learns_pairs_by_heart(cluster):
    save("rows.csv", triples(6000, 0))
    save("test.csv", triples(1000, 1))
    settings = ["train.epochs=2", "model={embedding_dim: 1, hidden: [2]}"]
    train("rows.csv", *settings, output="without")
    report = result(*training("rows.csv", *settings, "model.pair_slots=[user,shop]"), *cluster)
    assert report["tables"]["pair_weights"]["rows"] == len({(row["user"], row["shop"]) for row in triples(6000, 0)})
    assert auc(measured("test.csv")) > auc(measured("test.csv", "without")) + 0.05
    assert result("check-data", "--run", "run", "--data", "test.csv")["rows"] == 1000
