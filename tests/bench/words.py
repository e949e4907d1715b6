"""word2vec against gensim, and on clusters. CORPUS and QUESTIONS name the files; by default they are generated."""

import copy
import subprocess
import time
from pathlib import Path

import gensim
from common import ROOT, THREADS, Figure, corpus_files, in_turn, medians, rectool, verdict

EPOCHS = 3
SCORED_WORDS = 30_000
# Speed is timed over so many of the 32 or more steps of an epoch, with the whole vocabulary.
TIMED_STEPS = 8
CONFIG = ROOT / "configs" / "word2vec.yaml"


def files():
    """Both sides read plain text, which is all that gensim's fastest mode takes."""
    corpus, questions = corpus_files()
    with open("corpus.txt", "wb") as file:
        subprocess.run(["zstd", "-dcf", corpus], stdout=file, check=True)
    return "corpus.txt", questions


def accuracy_by_gensim(vectors, questions):
    return vectors.evaluate_word_analogies(questions, restrict_vocab=SCORED_WORDS)[0]


def run_rectool(corpus, *settings, threads=THREADS):
    job = ["train", "-c", CONFIG, "--data", corpus, "--output", "run", "--overwrite"]
    return rectool(*job, "--set", f"train.threads={threads}", *settings, cores=threads)


def gensim_model(corpus):
    model = gensim.models.Word2Vec(
        vector_size=300, window=5, negative=5, sample=1e-4, min_count=5, sg=1, workers=THREADS
    )
    model.build_vocab(corpus_file=corpus)
    return model


def word2vec():
    corpus, _ = files()
    untrained = gensim_model(corpus)
    words = run_rectool(corpus, f"train.max_steps={TIMED_STEPS}")["rows_trained"]

    def ours(threads):
        return run_rectool(corpus, f"train.max_steps={TIMED_STEPS}", threads=threads)["words_per_second"]

    def theirs():
        model = copy.deepcopy(untrained)
        start = time.perf_counter()
        _, read = model.train(corpus_file=corpus, total_words=words, epochs=1)
        return read / (time.perf_counter() - start)

    rounds = in_turn(lambda: ours(1), lambda: ours(THREADS), theirs)
    alone, both, peer = medians(rounds)
    detail = f"{both:,.0f} words/s against {peer:,.0f} for gensim {gensim.__version__}"
    yield Figure("word2vec against gensim", [two / their for _, two, their in rounds], 10, detail)
    detail = f"{both:,.0f} words/s against {alone:,.0f}"
    gains = [two / one for one, two, _ in rounds]
    yield Figure("Two threads against one: word2vec", gains, 1.8, detail)
    yield Figure("The same, in its worst round", [min(gains)], 1.6, f"Of {len(gains)}")


def word2vec_accuracy():
    corpus, questions = files()
    model = gensim_model(corpus)
    model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=EPOCHS)
    theirs = accuracy_by_gensim(model.wv, questions)
    run_rectool(corpus, f"train.epochs={EPOCHS}")
    accuracy = rectool("eval", "--run", "run", "--questions", questions, "--commonest", SCORED_WORDS)["analogies"][
        "accuracy"
    ]
    yield Figure("word2vec's accuracy", [accuracy], theirs - 0.01, f"gensim's is {theirs:.1%}", "{:.1%}")
    for form in ("word2vec", "word2vec-text"):
        rectool("export", "--run", "run", "--format", form, "--output", "vectors")
        loaded = gensim.models.KeyedVectors.load_word2vec_format(Path("vectors"), binary=form == "word2vec")
        difference = abs(accuracy_by_gensim(loaded, questions) - accuracy)
        yield f"  gensim scores the {form} export as `eval` does, to {difference:.1e}: {verdict(difference < 2e-4)}"


def word2vec_cluster():
    corpus, questions = files()
    bench = ["bench-w2v", "--corpus", corpus, "--questions", questions, "--dim", 100]

    def runs(modes, nodes, threads):
        return rectool(*bench, "--modes", modes, "--nodes", nodes, "--threads", threads)["runs"]

    rounds = in_turn(lambda: runs("geo", "2", 1)[0], lambda: runs("local", "1", THREADS)[0])
    shares = [geo["words_per_second"] / local["words_per_second"] for geo, local in rounds]
    yield Figure("word2vec in `geo` on two nodes against a local run", shares, 0.7, "of one thread each", "{:.0%}")
    local = rounds[0][1]
    for run in [local, *runs("geo,async", "2,4,8,16,32", 1)]:
        accuracy = run["analogy_accuracy"]
        cost = f"{run.get('bytes_per_word', 0):,.0f} bytes and {run['cpu_seconds_per_word'] * 1e6:.2f} CPU µs a word"
        holds = accuracy >= local["analogy_accuracy"] - 0.03
        yield f"  {run['mode']} on {run['nodes']}: {cost}; accuracy {accuracy:.1%}: {verdict(holds)}"
