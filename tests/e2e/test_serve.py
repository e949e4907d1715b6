"""What the server answers: the scores of `predict`, and the lists of `recommend`."""

import pytest
from harness import as_csv, job, predictions, run, write
from presets import ONE_LABEL, TWO_LABELS, preset_job, rows_with_gaps
from server import API, Server
from shop import recommended, rows_of, shop_job


@pytest.mark.parametrize("preset", ONE_LABEL + TWO_LABELS)
def test_scores_are_those_of_predict(preset, processes):
    run(*job(*preset_job(preset)))
    expected = predictions("--run", "run", "--data", "new.csv")
    server = Server(processes)
    rows = list(rows_with_gaps(300, 1))
    answer = server.call("/score", {"rows": rows})
    assert list(answer["scores"]) == list(expected[0]) and not answer["errors"]
    for name, found in answer["scores"].items():
        assert found == pytest.approx([float(row[name]) for row in expected], abs=1e-6)

    for shared in (["user", "at", "tags", "age"], ["item", "price", "place", "shop"]):
        context = {name: rows[1][name] for name in shared}
        apart = [{name: value for name, value in row.items() if name not in shared} for row in rows[:9]]
        whole = server.call("/score", {"rows": [row | context for row in apart]})
        assert server.call("/score", {"context": context, "rows": apart}) == whole
    server.stop()


def test_a_spelling_of_missing_can_be_set_for_the_server(processes):
    run(*job(*preset_job("deepfm")))
    server = Server(processes, "--set", "data.missing=[unknown]")
    answer = server.call("/score", {"rows": [{"item": 3, "price": "unknown"}, {"item": 3}]})
    spelt, absent = answer["scores"]["click_score"]
    assert spelt == absent and not answer["errors"]
    server.stop()


def test_a_row_of_only_misspelt_names_gets_no_score(processes):
    run(*job(*preset_job("deepfm")))
    server = Server(processes)
    answer = server.call("/score", {"context": {"user": "u1"}, "rows": [{"itme": 3}, {"trace": "a", "item": 3}, {}]})
    assert [score is None for score in answer["scores"]["click_score"]] == [True, False, False]
    (problem,) = answer["errors"]
    assert (problem["row"], problem["slot"]) == (0, "itme") and "takes no column of this row" in problem["message"]
    server.stop()


def test_a_bad_row_costs_only_itself_and_drift_shows(processes):
    run(*job(*preset_job("deepfm")))
    server = Server(processes)
    rows = [{"item": 3}, {"item": 40}, {"item": 39, "price": "secret"}, {"item": 39, "price": 2}, {"user": "u2"}]
    answer = server.call("/score", {"context": {"user": "u1"}, "rows": rows})
    assert [score is None for score in answer["scores"]["click_score"]] == [False, True, True, False, True]
    assert [(each["row"], each["slot"]) for each in answer["errors"]] == [(1, "item"), (2, "price"), (4, "user")]
    assert answer["errors"][0]["message"] == "slot 'item': id 40 is outside [0, 40)"
    assert "the context: slot 'age'" in server.call("/score", {"context": {"age": "x"}, "rows": []}, 400)["error"]
    assert server.call("/score", {"rows": []})["scores"] == {"click_score": []}
    assert "does not retrieve" in server.call("/recommend", {"user": "u1"}, 400)["error"]

    found = server.metrics()
    assert (found["rows_total",], found["bad_rows_total",]) == (2, 3)
    assert (found["slot_unseen_share", "item"], found["slot_unseen_share", "user"]) == (0.5, 0)
    assert (found["slot_missing_share", "price"], found["slot_missing_share", "shop"]) == (0.5, 1)
    assert (found["requests_total", "/score", "200"], found["request_seconds_count", "/score"]) == (2, 3)
    columns = server.call("/schema")["columns"]
    assert set(columns) == {"user", "item", "shop", "tags", "at", "price", "age", "place"}
    assert columns["item"] == {"kind": "id", "size": 40}
    assert server.call("/nowhere", status=404)["error"] == "the routes are " + ", ".join(API["paths"])
    assert "secret" not in server.stop()


@pytest.mark.parametrize("model", ["two_tower", "sasrec"])
def test_lists_are_those_of_recommend(model, processes):
    shop_job()
    run(*job(f"model.type={model}", "train.epochs=2"))
    server = Server(processes)
    events = rows_of("purchases.csv")
    user, (a, b, c) = events[0]["customer"], sorted({event["product"] for event in events})[:3]

    def agree(request, *options):
        answer, expected = server.call("/recommend", request), recommended(*options)
        assert [(each["item"], each["score"]) for each in answer["items"]] == [
            (row["product"], pytest.approx(float(row["score"]), abs=1e-6)) for row in expected
        ]
        assert answer["source"] == expected[0]["source"]

    users = ["--users", write("users.txt", user)]
    agree({"user": user}, *users)
    agree({"user": user, "top": 3, "seen": "drop"}, *users, "--top", 3, "--seen", "drop")
    filters = ["--among", write("among.txt", f"{a}\n{b}\n{c}\n"), "--exclude", write("exclude.txt", b)]
    agree({"user": user, "among": [a, b, c, "nothing"], "exclude": [b]}, *users, *filters)
    agree({"user": "nobody"}, "--users", write("users.txt", "nobody"))
    agree({"similar": a}, "--similar", a)
    # The first event is one that the run has already.
    history = [(events[0]["product"], events[0]["bought_at"]), (b, "2031-01-02"), ("new", "2031-01-03")]
    for owner in ({"user": user}, {"user": "stranger"}, {}):
        added = as_csv({"customer": owner.get("user", "x"), "product": i, "bought_at": t} for i, t in history)
        agree(owner | {"history": [{"item": i, "time": t} for i, t in history]}, "--data", write("new.csv", added))
    agree({"history": [{"item": a}, {"item": c}]}, "--data", write("new.csv", f"customer,product\nx,{a}\nx,{c}\n"))

    for request in ({}, {"user": user, "top": 0}, {"similar": "nothing"}, {"usr": 1}, {"user": 1.5}, {"history": [a]}):
        server.call("/recommend", request, 400)
    assert server.metrics()["lists_total", "recent"] == 1 and server.call("/schema")["route"] == "/recommend"
    server.stop()
