import gzip
import math
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, TSAN, checkpoints, codes, error, history, job, result, run, tensor_bytes, tensors, write
from words import accuracy, text_job, vectors

TEXT = "the cat sat on the mat\nthe dog sat on the log\n\nκαι the cat saw the dog\n" * 20


def train(path, *settings, output="run"):
    small = ["model.embedding_dim=4", "model.subsample=0", "train.threads=1"]
    return ["train", "--model", "word2vec", "--data", path, "--output", output, "--set", *small, *settings]


@pytest.mark.parametrize("threads", [1] if TSAN else [1, 3])
def test_it_learns_the_planted_analogies_and_reports_its_loss(threads):
    text_job()
    report = result(*job(f"train.threads={threads}", "train.log_every=1"))
    assert report["rows_trained"] == 5 * 12_000 * 16
    assert 0.4 < report["kept_words_per_second"] / report["words_per_second"] < 0.9
    losses = [line["loss"] for line in history("interval")]
    assert losses[0] == pytest.approx(6 * math.log(2), abs=0.4) and losses[-1] < 2.6
    assert accuracy() > 0.75


def test_one_thread_repeats_and_resumes_to_the_same_bytes():
    text_job(2000)
    settings = ["train.epochs=2", "train.batch_size=5000"]
    straight = result(*job(*settings, output="straight"))
    assert result(*job(*settings, "train.max_steps=9"))["stop_reason"] == "max_steps"
    resumed = result("train", "--output", "run", "--resume", "--set", "train.max_steps=", "train.threads=1")
    assert resumed["steps"] == 14 and tensor_bytes(resumed) == tensor_bytes(straight)
    assert tensor_bytes(result(*job(*settings, "train.seed=2", output="other"))) != tensor_bytes(straight)
    assert "model.window was 5 and is now 2" in error(*job(*settings, "model.window=2"), "--resume", code=2)


def test_an_exponential_schedule_counts_words_and_by_default_epochs():
    write("a.txt", TEXT)
    decay = "train.schedule={type: exponential, factor: 0.5%s}"
    by_default = tensor_bytes(result(*train("a.txt", decay % "")))
    assert tensor_bytes(result(*train("a.txt", decay % ", steps: 360", output="same"))) == by_default
    assert tensor_bytes(result(*train("a.txt", decay % ", steps: 100", output="faster"))) != by_default


@pytest.mark.parametrize(
    "files",
    [
        {"a.gz": gzip.compress(TEXT.encode())},
        {"a": "\ufeff" + TEXT.replace("\n", "\r\n")},
        {"a": TEXT.replace("\n", "\r").replace(" ", " \t ")},
        {"a": TEXT[: len(TEXT) // 2].strip(), "b": "", "c": TEXT[len(TEXT) // 2 :], "_SUCCESS": "x"},
    ],
    ids=["gzip", "windows", "returns", "parts"],
)
def test_a_text_gives_the_same_model_however_it_is_saved(files):
    for name, content in files.items():
        write(f"parts/{name}", content)
    assert tensor_bytes(result(*train("parts"))) == tensor_bytes(result(*train(write("a.txt", TEXT), output="clean")))


def test_item_sequences_with_commas_on_one_long_compressed_line():
    write("items.csv", ",".join(str(1000 + i * i % 50) for i in range(200_000)))
    subprocess.run(["zstd", "-q", "items.csv"], check=True)
    assert "set data.delimiter" in error(*train("items.csv.zst"), code=3)
    report = result(*train("items.csv.zst", 'data.delimiter=","', "train.epochs=1"))
    assert (report["rows_trained"], report["vocabulary"]) == (200_000, 22)
    assert tensors(report["checkpoint"])["table/input/keys"][:2] == [1000, 1001]


def test_the_vocabulary_is_the_words_that_reach_min_count_commonest_first():
    result(*train(write("a.txt", "b c a b rare c\nc a\n"), "model.min_count=2"))
    assert list(vectors()) == ["c", "a", "b"]
    assert result("check-data", "--model", "word2vec", "--data", write("b.txt", TEXT))["vocabulary"] == 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the text has 0 words"),
        ("ant bee cat\n", "no word reaches model.min_count (5): of 3 words, 3 different"),
        ("ant " * 50 + "bee", "the vocabulary has 1 word, 'ant' (50 of 51 words)"),
        ("ant\nbee\n" * 50, "of 100 words, no two that were kept are on one line"),
        ("a b\nc\0d\n", "a.txt:2: a NUL byte"),
        (TEXT.encode("utf-16"), "a.txt:1: the file is UTF-16"),
        ("a b\r\n" + "x" * 70_000, "a.txt:2: a word is longer than the limit"),
    ],
    ids=["empty", "rare", "one word", "no pairs", "nul", "utf-16", "long word"],
)
def test_a_text_that_cannot_be_learnt_from_says_why(text, message):
    assert message in error(*train(write("a.txt", text)), code=3)
    assert checkpoints() == []


@pytest.mark.parametrize("rate", ["1e30", "50"])
def test_divergence_stops_the_run_and_saves_nothing(rate):
    message = error(*train(write("a.txt", "red blue green\n" * 500), f"train.optimizer.lr={rate}"), code=4)
    assert "diverged at step 1" in message and "lower train.optimizer.lr" in message
    assert checkpoints() == []


def test_subsampling_that_drops_nearly_all_is_warned_of():
    report = result(*train(write("a.txt", "red blue green " * 5000), "model.subsample=1e-4"))
    assert codes(report) == {"heavy_subsampling"}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.hidden=[4]", "model.hidden: not a key of word2vec"),
        ("data.label=click", "data.label: not a key of word2vec"),
        ("train.optimizer=adam", "sgd"),
        ("train.schedule=plateau", "no validation"),
        ("cluster.mode=sync", "only async and geo"),
        ("data.format=ids", "ids need a dictionary"),
        ("model.window=256", "model.window"),
    ],
)
def test_settings_that_do_not_apply_are_refused(setting, message):
    assert message in error(*train(write("a.txt", TEXT), setting), code=2)


def paddle_job():
    counts = sorted(((TEXT.split().count(word), word) for word in set(TEXT.split())), reverse=True)
    ids = {word: number for number, (_, word) in enumerate(counts)}
    write("counts.txt", "".join(f"{word} {count}\n" for count, word in counts))
    write("ids.txt", "".join(f"{word} {number}\n" for word, number in sorted(ids.items())))
    write(
        "parts/part-0", "".join("".join(f"{ids[word]} " for word in line.split()) + "\n" for line in TEXT.split("\n"))
    )


@pytest.mark.parametrize("names", [["counts"], ["ids"], ["counts", "ids"]])
def test_paddles_ids_give_the_model_of_their_text(names):
    paddle_job()
    report = result(*train("parts", *(f"data.word_{name}={name}.txt" for name in names)))
    assert tensor_bytes(report) == tensor_bytes(result(*train(write("a.txt", TEXT), output="text")))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("parts/part-1", "0 1\n2 9 3\n", "parts/part-1:2: id 9 is outside [0, 9)"),
        ("parts/part-1", "0 -1\n", "parts/part-1:1: '-1' is not an id in [0, 9)"),
        ("counts.txt", "the 5\ncat\n", "counts.txt:2: expected a word and its count"),
        ("counts.txt", "the 5\nthe 4\n", "counts.txt:2: 'the' is listed twice"),
        ("counts.txt", "the 5\n", "counts.txt: 'sat' is missing, though ids.txt has it"),
        ("counts.txt", "the 0\ncat 2\nsat 1\n", "give this file as data.word_ids"),
        ("ids.txt", "the 0\ncat 2\n", "'cat' has id 2, and 2 words must have the ids 0 to 1"),
    ],
)
def test_every_id_is_checked_before_training(name, text, message):
    paddle_job()
    write(name, text)
    assert message in error(*train("parts", "data.word_counts=counts.txt", "data.word_ids=ids.txt"), code=3)
    assert checkpoints() == []


def test_eval_scores_sections_and_lists_neighbours():
    text_job()
    result(*job())
    known = "THING0_role0 thing0_role1 thing1_role0 thing1_role1\r\n"
    write("q.txt", f"\ufeff: first part\r\n{known}\r\n{known}a b c d\r\n: second\r\na b c d")
    report = result("eval", "--run", "run", "--questions", "q.txt", "--similar", "t3_0", "--top", 3)
    assert report["analogies"]["sections"] == [
        {"name": "first part", "questions": 3, "covered": 2, "correct": 2, "accuracy": 1},
        {"name": "second", "questions": 1, "covered": 0, "correct": 0, "accuracy": None},
    ]
    assert result("eval", "--run", "run", "--questions", "q.txt", "--scoring", "paddle")["analogies"]["accuracy"] == 0.5
    uncovered = result("eval", "--run", "run", "--questions", "q.txt", "--commonest", 3)
    assert uncovered["undefined"] == {"analogy.accuracy": "the vocabulary covers 0 of 4 questions"}

    table = vectors()

    def cosine(word):
        pair = table[word], table["t3_0"]
        return sum(a * b for a, b in zip(*pair, strict=True)) / math.hypot(*pair[0]) / math.hypot(*pair[1])

    nearest = sorted(table, key=cosine, reverse=True)[1:4]
    assert report["similar"]["t3_0"] == [
        {"word": word, "cosine": pytest.approx(cosine(word), 1e-5)} for word in nearest
    ]
    assert "did you mean 'thing3_role1'" in error("eval", "--run", "run", "--similar", "Thing3_role1", code=2)
    assert "q.txt:2: expected four" in error(
        "eval", "--run", "run", "--questions", write("q.txt", ": a\na,b,c,d"), code=3
    )
    assert "--questions" in error("eval", "--run", "run", code=2)
    assert "rectool export" in run("predict", "--run", "run", "--data", "text.txt", code=2).stderr


def test_the_binary_export_holds_the_same_vectors_as_the_text():
    result(*train(write("a.txt", TEXT)))
    run("export", "--run", "run", "--format", "word2vec", "--output", "vectors.bin")
    rows = b"".join(name.encode() + b" " + struct.pack("<4f", *values) + b"\n" for name, values in vectors().items())
    assert Path("vectors.bin").read_bytes() == b"9 4\n" + rows
    assert vectors("run", "--table", "output") != vectors()


def test_words_that_are_not_utf8_are_warned_of_and_exported_escaped():
    assert codes(result(*train(write("a.txt", "café au lait\n".encode("latin-1") * 9)))) == {"not_utf8"}
    assert list(vectors()) == ["au", "caf\\xe9", "lait"]


def test_gensims_scoring_reaches_past_30000_words():
    write("text.txt", " ".join(f"w{number}" for number in range(30_010)))
    settings = ["model.min_count=1", "model.embedding_dim=2", "train.epochs=1"]
    result("train", "--model", "word2vec", "--data", "text.txt", "--output", "run", "--set", *settings)
    write("q.txt", f": rare\n{' '.join(list(vectors())[-4:])}\n")
    assert result("eval", "--run", "run", "--questions", "q.txt")["analogies"]["covered"] == 1


def test_the_stored_run_exports_and_resumes():
    shutil.copytree(ROOT / "tests/samples/word2vec-format-1", ".", dirs_exist_ok=True)
    vectors()
    assert Path("vectors.txt").read_text() == Path("expected.txt").read_text()
    assert result(*job("train.epochs=3"), "--resume")["epochs"] == 3
    lines = map(str.split, Path("resumed.txt").read_text().splitlines()[1:])
    assert vectors() == {word: pytest.approx(list(map(float, values)), abs=1e-6) for word, *values in lines}
