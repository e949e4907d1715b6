"""Side files give each row the columns of its user or item."""

import json
import random

from harness import codes, error, result, run, scores, tensor_bytes, write
from logs import auc, coin, effect, measured, save, train, training, warning

ITEMS = [{"item": item, "genre": f"g{item % 7}", "cost": item % 13 + 0.5} for item in range(900)]
JOIN = "data.join={item: items.csv}"


def views(first, count=3000):
    draw = random.Random(first)
    items = [first + draw.randrange(400) for _ in range(count)]
    return [{"item": item, "click": coin(draw, 2 * effect(item % 7))} for item in items]


def test_a_join_is_the_same_as_the_joined_table():
    save("items.csv", ITEMS)
    save("flat.csv", (row | ITEMS[row["item"]] for row in views(0)))
    joined = train(save("views.csv", views(0)), JOIN)
    assert tensor_bytes(joined) == tensor_bytes(train("flat.csv", output="flat"))
    assert auc(measured(save("new.csv", views(500)))) > 0.75


def test_a_repeated_key_is_an_error_that_names_both_lines():
    save("items.csv", [*ITEMS, ITEMS[3] | {"item": "3.0"}])
    message = error(*training(save("views.csv", views(0)), JOIN), code=3)
    assert "items.csv:902" in message and "items.csv:5" in message


def test_keys_without_a_match_are_counted():
    save("items.csv", ITEMS[20:])
    rows = views(0)
    unmatched = sum(row["item"] < 20 for row in rows)
    report = train(save("views.csv", rows), JOIN, "train.epochs=2")
    assert warning(report, "join_unmatched").startswith(f"{unmatched} of 3,000 training rows")
    assert result("check-data", "--data", "views.csv", "--label", "click", "--set", JOIN)["unmatched"] == {
        "item": unmatched
    }
    assert f"{unmatched} of 3,000 scored rows" in run("predict", "--run", "run", "--data", "views.csv").stderr


def test_scoring_takes_a_newer_side_file_in_any_format():
    save("items.csv", ITEMS)
    train(save("views.csv", views(0)), JOIN, "train.epochs=1", "data.cache=cache")
    write("newer.jsonl", "".join(json.dumps(item) + "\n" for item in ITEMS))
    newer = run("predict", "--run", "run", "--data", "views.csv", "--set", "data.join={item: newer.jsonl}").stdout
    assert list(map(float, newer.split()[1:])) == scores("run", "views.csv")


def test_a_changed_side_file_stops_a_resume_and_renews_the_cache():
    save("items.csv", ITEMS)
    settings = [JOIN, "train.epochs=1", "data.cache=cache"]
    before = tensor_bytes(train(save("views.csv", views(0)), *settings))
    save("items.csv", (item | {"cost": -item["cost"]} for item in ITEMS))
    assert "items.csv has changed" in error("train", "--output", "run", "--resume", "--set", "train.epochs=2", code=2)
    assert tensor_bytes(train("views.csv", *settings)) != before


def test_a_column_that_both_have_is_named():
    save("items.csv", ITEMS)
    save("views.csv", (row | {"cost": 1.5 + row["click"]} for row in views(0, 100)))
    assert "join_shadowed" in codes(train("views.csv", JOIN, "train.epochs=1"))
