"""Keys that are too rare to get a row."""

import random
from collections import Counter

import pytest
from harness import SMALL, as_csv, clicks, codes, error, job, result, scores, tensor_bytes, tensors, write
from processes import in_mode, shape

CONFIG = """
data: {train: train, label: click, sparse: {user: {}, item: {min_count: 3, separator: "|"}, last: {table: item}}}
train: {epochs: 3, batch_size: 64}
"""


def day(seed, rows=1200):
    draw = random.Random(seed)

    def item():
        return str(int(2000 ** draw.random()))

    return [
        {"click": row["click"], "user": row["user"], "item": f"{item()}|{item()}", "last": item()}
        for row in clicks(rows, seed)
    ]


def common(rows):
    counts = Counter(int(key) for row in rows for key in [*row["item"].split("|"), row["last"]])
    return {key for key, count in counts.items() if count >= 3}


def items_of(report):
    return set(tensors(report["checkpoint"])["table/item/keys"])


@pytest.fixture
def rows():
    rows = day(0)
    write("train/0.csv", as_csv(rows[:500]))
    write("train/1.csv", as_csv(rows[500:]))
    write("job.yaml", CONFIG)
    return rows


@pytest.mark.parametrize("settings", [None, [], ["cluster.data_split=files"], in_mode("geo")], ids=str)
def test_exactly_the_common_keys_get_rows_however_many_epochs_and_workers(rows, settings):
    report = result(*job(*SMALL, *(settings or [])), *([] if settings is None else shape(2, 2)))
    assert items_of(report) == common(rows) and 50 < len(common(rows)) < 400


def test_a_rare_key_trains_as_an_unseen_one_predicts(rows):
    """The loss of a step that moves nothing is that of evaluation, also where a mean counts the rare keys."""
    layers = "{e: {type: embedding, dim: 1, pooling: mean, merge: sum, init_std: 1}, out: {type: head, input: e}}"
    report = result(*job(f"model={{type: graph, layers: {layers}}}", "train.optimizer={type: sgd, lr: 1e-20}"))
    evaluated = result("eval", "--run", "run", "--data", "train")["metrics"]["click"]["logloss"]
    assert report["train_loss"] == pytest.approx(evaluated, abs=1e-6)


def test_resuming_and_caching_change_nothing(rows):
    expected = tensor_bytes(result(*job(*SMALL, output="whole")))
    result(*job(*SMALL, "train.max_steps=9"))
    assert tensor_bytes(result(*job(*SMALL, "data.cache=cache"), "--resume")) == expected


def test_a_key_that_has_a_row_goes_on_learning_when_it_becomes_rare(rows):
    result(*job(*SMALL))
    later = day(1, 300)
    write("later.csv", as_csv(later))
    assert not codes(result("check-data", "--run", "run", "--data", "later.csv"))
    report = result("train", "--init-from", "run", "--data", "later.csv", "--output", "next")
    assert items_of(report) == common(rows) | common(later)

    rare = min({int(row["last"]) for row in later} & common(rows) - common(later))
    before, after = (
        tensors(each)
        for each in (result("eval", "--run", "run", "--data", "later.csv")["checkpoint"], report["checkpoint"])
    )
    weights = [each["table/item/weights"][5 * each["table/item/keys"].index(rare)] for each in (before, after)]
    assert weights[0] != weights[1]


def test_a_slot_with_no_common_key_is_a_warning(rows):
    report = result(*job(*SMALL, "data.sparse.item.min_count=100000"))
    assert "nothing_admitted" in codes(report) and not items_of(report)
    assert len(scores("run", "train")) == len(rows)


def test_min_count_belongs_to_the_table_and_needs_files(rows):
    assert "owns the table" in error(*job("data.sparse.last.min_count=2"), code=2)
    assert "standard input" in error(*job("train.epochs=1"), "--data", "-", code=2)
