"""word2vec against gensim, and on clusters. CORPUS and QUESTIONS name the files; by default they are generated."""

import os
import statistics
import subprocess
import time
from pathlib import Path

import gensim
from common import ROOT, ROUNDS, THREADS, rectool, verdict

EPOCHS = 3
CONFIG = ROOT / "configs" / "word2vec.yaml"


def files():
    """Both sides read plain text, which is all that gensim's fastest mode takes."""
    if "CORPUS" not in os.environ:
        rectool("synth", "--shape", "text", "--rows", 200_000, "--output", "words")
        return "words/text.txt", "words/questions.txt"
    with open("corpus.txt", "wb") as file:
        subprocess.run(["zstd", "-dcf", os.environ["CORPUS"]], stdout=file, check=True)
    return "corpus.txt", os.environ["QUESTIONS"]


def accuracy_by_gensim(vectors, questions):
    return vectors.evaluate_word_analogies(questions, restrict_vocab=30_000)[0]


def run_rectool(corpus, questions):
    start = time.perf_counter()
    report = rectool(
        "train", "-c", CONFIG, "--data", corpus, "--output", "run", "--overwrite", "--set", f"train.threads={THREADS}"
    )
    seconds = time.perf_counter() - start
    accuracy = rectool("eval", "--run", "run", "--questions", questions)["analogies"]["accuracy"]
    return report["words_per_second"], seconds, accuracy


def run_gensim(corpus, questions):
    start = time.perf_counter()
    model = gensim.models.Word2Vec(
        vector_size=300, window=5, negative=5, sample=1e-4, min_count=5, sg=1, workers=THREADS
    )
    model.build_vocab(corpus_file=corpus)
    counted = time.perf_counter()
    model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=EPOCHS)
    end = time.perf_counter()
    return EPOCHS * model.corpus_total_words / (end - counted), end - start, accuracy_by_gensim(model.wv, questions)


def medians(rows):
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def word2vec():
    corpus, questions = files()
    pairs = [(run_rectool(corpus, questions), run_gensim(corpus, questions)) for _ in range(ROUNDS)]
    ours, theirs = map(medians, zip(*pairs, strict=True))
    speed, whole = medians((a[0] / b[0], b[1] / a[1]) for a, b in pairs)
    yield f"word2vec: {ours[0]:,.0f} words/s against {theirs[0]:,.0f} for gensim {gensim.__version__}: {speed:.2f} x, at least 5: {verdict(speed >= 5)}"
    yield f"  start to exit: {ours[1]:.1f} s against {theirs[1]:.1f} s: {whole:.2f} x, at least 4: {verdict(whole >= 4)}"
    yield f"  accuracy: {ours[2]:.2%} against {theirs[2]:.2%}, at most a point below: {verdict(ours[2] >= theirs[2] - 0.01)}"
    for form in ("word2vec", "word2vec-text"):
        rectool("export", "--run", "run", "--format", form, "--output", "vectors")
        loaded = gensim.models.KeyedVectors.load_word2vec_format(Path("vectors"), binary=form == "word2vec")
        difference = abs(accuracy_by_gensim(loaded, questions) - pairs[-1][0][2])
        yield f"  gensim scores the {form} export as `eval` does, to {difference:.1e}: {verdict(difference < 2e-4)}"


def word2vec_cluster():
    corpus, questions = files()
    bench = ["bench-w2v", "--corpus", corpus, "--questions", questions]
    rounds = []
    for _ in range(ROUNDS):
        (local,) = rectool(*bench, "--modes", "local", "--threads", THREADS)["runs"]
        runs = rectool(*bench, "--modes", "geo,async", "--nodes", "2,4", "--threads", 1)["runs"]
        rounds.append([run | {"local": local} for run in runs])
    for runs in zip(*rounds, strict=True):
        share, accuracy, local, traffic = medians(
            (
                run["words_per_second"] / run["local"]["words_per_second"],
                run["analogy_accuracy"],
                run["local"]["analogy_accuracy"],
                run["bytes_per_word"],
            )
            for run in runs
        )
        mode, nodes = runs[0]["mode"], runs[0]["nodes"]
        least = {"geo": 0.7, "async": 0.25}[mode]
        target = f", at least {least:.0%}: {verdict(share >= least)}" if nodes == 2 else ""
        yield f"word2vec, {mode} on {nodes} nodes: {traffic:,.0f} bytes a word, {share:.0%} of the local speed{target}"
        yield f"  accuracy: {accuracy:.2%} against {local:.2%}, within 3 points: {verdict(accuracy >= local - 0.03)}"
