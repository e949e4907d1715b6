"""What the word2vec tests share: a text with planted analogies, and reading exported vectors."""

from pathlib import Path

from harness import result, run, write


def text_job(lines=12_000):
    run("synth", "--shape", "text", "--rows", lines, "--output", ".")
    write("job.yaml", "data: {train: text.txt}\nmodel: {type: word2vec, embedding_dim: 24}\ntrain: {threads: 1}\n")


def accuracy(directory="run"):
    return result("eval", "--run", directory, "--questions", "questions.txt")["metrics"]["analogy"]["accuracy"]


def vectors(directory="run", *options):
    run("export", "--run", directory, "--format", "word2vec-text", "--output", "vectors.txt", *options)
    header, *lines = Path("vectors.txt").read_text().splitlines()
    found = {name: [float(value) for value in values] for name, *values in (line.split(" ") for line in lines)}
    assert header == f"{len(found)} {len(next(iter(found.values())))}"
    return found
