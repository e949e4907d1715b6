"""Parquet and JSON lines mean what the same rows mean in CSV."""

import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from harness import PYTHON, error, predictions, result, run, scores, tensor_bytes, write
from logs import saved_data, train, training

ROWS = 3000
SAME_ROWS = [
    *("duckdb.csv", "rows.jsonl", "polars.jsonl"),
    *(f"{name}.parquet" for name in ("pandas", "polars", "duckdb", "spark", "none", "gzip", "brotli", "lz4", "zstd")),
]
SHORT = ["train.epochs=2", "data.holdout=0.1"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    subprocess.run([PYTHON, Path(__file__).with_name("write_tables.py"), str(ROWS)], cwd=directory, check=True)
    return directory


@pytest.fixture(autouse=True)
def tables(written, in_scratch_directory):
    for file in written.iterdir():
        os.symlink(file, file.name)


def read_parquet(name):
    script = f"import json, pyarrow.parquet as p; print(json.dumps(p.read_table('{name}').to_pydict()))"
    return json.loads(subprocess.run([PYTHON, "-c", script], capture_output=True, check=True).stdout)


def test_every_format_gives_the_same_model_and_the_same_scores():
    expected = train("pandas.csv", *SHORT, output="first")
    data = saved_data("first")
    assert (data["time"], list(data["dense"])) == ("seen_at", ["price", "fee", "views", "look"])
    assert expected["tables"]["tags"]["rows"] == 20 and expected["tables"]["shop_id"]["rows"] == 30
    expected_scores = scores("first", "pandas.csv")
    for name in SAME_ROWS:
        assert tensor_bytes(train(name, *SHORT)) == tensor_bytes(expected), name
        assert scores("first", name) == expected_scores, name
    assert scores("run", "pandas.csv") == expected_scores
    assert sorted(scores("first", "by_member")) == sorted(expected_scores)


def test_the_cache_a_resume_and_a_cluster_take_parquet():
    expected = tensor_bytes(train("zstd.parquet", *SHORT, output="whole"))
    for _ in range(2):
        assert tensor_bytes(train("zstd.parquet", *SHORT, "data.cache=cache")) == expected
    train("zstd.parquet", *SHORT, "train.max_steps=15")
    assert tensor_bytes(result("train", "--output", "run", "--resume", "--set", "train.max_steps=")) == expected
    report = result(*training("by_member", "train.epochs=1", output="cluster"), "--worker-num", 2, "--server-num", 1)
    assert report["rows_trained"] == ROWS
    assert result("check-data", "--run", "whole", "--data", "duckdb.parquet")["shifts"] == []


def test_predict_writes_parquet():
    train("polars.parquet", *SHORT)
    arguments = ["--run", "run", "--data", "polars.parquet", "--keep", "user_id", "shop_id", "town"]
    run("predict", *arguments, "--output", "scores.parquet")
    found, expected = read_parquet("scores.parquet"), predictions(*arguments)
    assert found["click_score"] == pytest.approx([float(row["click_score"]) for row in expected], rel=1e-8)
    assert found["user_id"] == [int(row["user_id"]) for row in expected]
    assert found["shop_id"] == [int(row["shop_id"]) if row["shop_id"] else None for row in expected]
    assert found["town"] == [row["town"] or None for row in expected]


def test_an_unsupported_type_is_named_and_is_not_read_unless_it_is_used():
    inferred = result("check-data", "--data", "with_map.parquet", "--label", "click")["inferred"]
    assert inferred["extras"]["kind"] == "left out" and "map" in inferred["extras"]["reason"]
    message = error(*training("with_map.parquet", "data.sparse=[extras]"), code=3)
    assert "'extras'" in message and "map" in message


def test_an_error_names_the_row():
    assert error(*training("bad.parquet"), code=3).startswith("bad.parquet: row 1235: label 'click'")
    assert "bad.parquet: row 1235" in run("check-data", "--data", "bad.parquet", "--label", "click", code=3).stdout
    assert train("bad.parquet", "data.on_bad_row=skip", "train.epochs=1")["rows_skipped"] == 1


def test_a_damaged_file_is_refused_or_read_and_never_crashes():
    train("none.parquet", "train.epochs=1")
    sound = Path("none.parquet").read_bytes()
    assert "cut off" in error("eval", "--run", "run", "--data", write("cut.parquet", sound[:-100]), code=3)
    draw = random.Random(0)
    for number in range(60):
        damaged = bytearray(sound)
        damaged[draw.randrange(len(sound) - 8000 if number % 2 else 0, len(sound))] ^= 1 << draw.randrange(8)
        assert run("eval", "--run", "run", "--data", write("x.parquet", bytes(damaged)), code=None).returncode in (0, 3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"click": 1, "page": ', "JSON"), ("[1, 2]", "object"), ('{"click": 1, "page": [[1]]}', "list of lists")],
)
def test_a_bad_json_line_is_named(line, cause):
    write("bad.jsonl", '{"click": 0, "page": "a"}\n\n' + line + "\n")
    message = error(*training("bad.jsonl", "train.epochs=1", "data.sparse=[page]"), code=3)
    assert message.startswith("bad.jsonl:3:") and cause in message


def test_json_objects_give_dotted_columns_and_absent_keys_are_missing():
    write("nested.txt", '{"click": true, "user": {"land": "de"}}\n{"click": false, "page": 7}\n' * 10)
    assert set(train("nested.txt", "train.epochs=1")["tables"]) == {"user.land", "page"}
