"""word2vec against gensim, and on clusters. CORPUS and QUESTIONS name the files; by default they are generated."""

import os
import subprocess
import time
from pathlib import Path

import gensim
from common import ROOT, ROUNDS, THREADS, Figure, in_turn, medians, rectool, verdict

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


def run_rectool(corpus, epochs, threads=THREADS):
    job = ["train", "-c", CONFIG, "--data", corpus, "--output", "run", "--overwrite"]
    return rectool(*job, "--set", f"train.threads={threads}", f"train.epochs={epochs}", cores=threads)[
        "words_per_second"
    ]


def run_gensim(corpus, epochs):
    model = gensim.models.Word2Vec(
        vector_size=300, window=5, negative=5, sample=1e-4, min_count=5, sg=1, workers=THREADS
    )
    model.build_vocab(corpus_file=corpus)
    start = time.perf_counter()
    model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=epochs)
    return epochs * model.corpus_total_words / (time.perf_counter() - start), model.wv


def word2vec():
    """Speed is of one epoch, since all cost the same. Accuracy is of one whole run."""
    corpus, questions = files()
    rounds = in_turn(
        lambda: run_rectool(corpus, 1, 1), lambda: run_rectool(corpus, 1), lambda: run_gensim(corpus, 1)[0]
    )
    alone, ours, theirs = medians(rounds)
    their_accuracy = accuracy_by_gensim(run_gensim(corpus, EPOCHS)[1], questions)
    run_rectool(corpus, EPOCHS)
    accuracy = rectool("eval", "--run", "run", "--questions", questions)["analogies"]["accuracy"]
    detail = f"{ours:,.0f} words/s against {theirs:,.0f} for gensim {gensim.__version__}"
    yield Figure("word2vec against gensim", [two / peer for _, two, peer in rounds], 7, detail)
    yield Figure(
        "word2vec's accuracy", [accuracy], their_accuracy - 0.01, f"gensim's is {their_accuracy:.1%}", "{:.1%}"
    )
    detail = f"{ours:,.0f} words/s against {alone:,.0f}"
    yield Figure("Two threads against one: word2vec", [two / one for one, two, _ in rounds], 1.8, detail)
    for form in ("word2vec", "word2vec-text"):
        rectool("export", "--run", "run", "--format", form, "--output", "vectors")
        loaded = gensim.models.KeyedVectors.load_word2vec_format(Path("vectors"), binary=form == "word2vec")
        difference = abs(accuracy_by_gensim(loaded, questions) - accuracy)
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
