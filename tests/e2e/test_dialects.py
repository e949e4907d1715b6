"""Quotes, delimiters and encodings as other tools write them."""

import pytest
from harness import error, result, run, scores, tensor_bytes, write
from logs import events, save, train, training

ROWS = events(600, 0)
ONE_EPOCH = "train.epochs=1"


def joined(delimiter, rows):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def with_titles(titles):
    lines = [(row["page"], titles.get(number, "plain"), row["click"]) for number, row in enumerate(ROWS)]
    return [("page", "title", "click"), *lines]


def test_a_stray_quote_does_not_swallow_rows():
    write("rows.tsv", joined("\t", with_titles({10: '"Once upon', 200: 'a 7"'})))
    message = error(*training("rows.tsv"), code=3)
    assert "rows.tsv:12" in message and "line 202" in message and "data.quote" in message
    assert train("rows.tsv", ONE_EPOCH, "data.quote=none")["rows_trained"] == len(ROWS)


@pytest.mark.parametrize(
    ("delimiter", "title"), [("\t", '"Live" in town'), (",", '"a 7\\" single, worn"'), (",", '"two\nlines"')]
)
def test_quotes_within_fields_lose_no_row(delimiter, title):
    write("rows.txt", joined(delimiter, with_titles({3: title, 300: title})))
    report = train("rows.txt", ONE_EPOCH)
    assert (report["rows_trained"], report["tables"]["title"]["rows"]) == (len(ROWS), 2)


@pytest.mark.parametrize(
    ("delimiter", "header", "settings"),
    [
        ("\x01", [], ["data.columns=[visitor, page, basket, click]"]),
        ("::", [], ["data.columns=[visitor, page, basket, click]"]),
        ("\t", [("visitor:token", "page:token", "basket:float", "click:float")], []),
        ("<|>", [ROWS[0]], ["data.delimiter=<|>"]),
    ],
)
def test_other_delimiters_give_the_same_model(delimiter, header, settings):
    write("rows.dat", joined(delimiter, [*header, *(row.values() for row in ROWS)]))
    clean = train(save("clean.csv", ROWS), ONE_EPOCH, output="clean")
    assert tensor_bytes(train("rows.dat", ONE_EPOCH, *settings)) == tensor_bytes(clean)


@pytest.mark.parametrize(("encoding", "word"), [("cp1252", "Köln"), ("gbk", "北京"), ("utf-16", "Łódź")])
def test_an_encoding_is_never_guessed(encoding, word):
    rows = [row | {"page": word + row["page"]} for row in ROWS]
    train(save("clean.csv", rows), ONE_EPOCH)
    save("other.csv", rows, encoding)
    message = error("eval", "--run", "run", "--data", "other.csv", code=3)
    assert message.startswith(f"other.csv:{1 if encoding == 'utf-16' else 2}:") and "data.encoding" in message
    named = ["--data", "other.csv", "--set", f"data.encoding={encoding}"]
    assert run("predict", "--run", "run", *named).stdout == run("predict", "--run", "run", "--data", "clean.csv").stdout


def test_composed_and_decomposed_letters_are_one_id():
    train(save("clean.csv", (row | {"page": "\u00e9" + row["page"]} for row in ROWS)), ONE_EPOCH)
    save("mac.csv", (row | {"page": "e\u0301" + row["page"]} for row in ROWS))
    assert scores("run", "mac.csv") == scores("run", "clean.csv")


def test_ids_that_are_numbered_anew_are_a_shift():
    rows = [row | {"page": row["page"].removeprefix("p")} for row in events(4000, 0)]
    train(save("train.csv", rows), ONE_EPOCH, "data.ignore=[visitor]")
    save("new.csv", (row | {"page": int(row["page"]) + 1000} for row in rows))
    assert [shift["column"] for shift in result("check-data", "--run", "run", "--data", "new.csv")["shifts"]] == [
        "page"
    ]


@pytest.mark.parametrize("name", ["events.csv", "events.txt"])
def test_word2vec_refuses_a_table_of_events(name):
    save(name, (row | {"land": "New Zealand"} for row in ROWS))
    message = error("train", "--data", name, "--set", "model.type=word2vec", code=3)
    assert "this is a table" in message and "one line for each user" in message
