from pathlib import Path

import pytest
from harness import SANITIZED, error, job, result, run, tensors, write
from processes import finish, mpirun, rectools_here, shape
from words import accuracy, text_job, vectors


@pytest.mark.parametrize(("mode", "workers", "servers"), [("geo", 2, 1), ("geo", 4, 2), ("async", 3, 2)])
def test_a_cluster_learns_the_analogies_from_every_word_once(mode, workers, servers):
    text_job()
    report = result(*job(f"cluster.mode={mode}", "train.batch_size=2000"), *shape(workers, servers))
    assert report["rows_trained"] == 5 * 12_000 * 16
    assert accuracy() > 0.75


@pytest.mark.skipif(SANITIZED, reason="too many processes for a sanitizer's memory")
@pytest.mark.parametrize("mode", ["geo", "async"])
def test_sixteen_workers_learn_the_analogies_with_default_settings(mode):
    text_job(60_000)
    result(*job(f"cluster.mode={mode}", "train.batch_size=", "train.epochs=2"), *shape(16, 2))
    assert accuracy() > 0.9


@pytest.mark.parametrize("mode", ["geo", "async"])
def test_one_worker_through_servers_is_the_local_run(mode):
    text_job(3000)
    settings = ["train.epochs=1", "model.embedding_dim=200", "model.min_count=1"]  # rows enough for several parts
    local = tensors(result(*job(*settings, output="local"))["checkpoint"])
    remote = tensors(result(*job(*settings, f"cluster.mode={mode}"), *shape(1, 2))["checkpoint"])
    assert list(local) == list(remote)
    for name, values in local.items():
        assert max(abs(a - b) for a, b in zip(values, remote[name], strict=True)) < 1e-4


def test_workers_with_their_own_files_share_one_vocabulary():
    write("parts/0", "a b c\n" * 3 + "c d\n" * 9)
    write("parts/1", "a b e\n" * 3)
    write("job.yaml", "data: {train: parts}\nmodel: {type: word2vec, embedding_dim: 2, subsample: 0}\n")
    report = result(*job("cluster.data_split=files"), *shape(3, 1))
    assert report["rows_trained"] == 5 * 36
    assert list(vectors()) == ["c", "d", "a", "b"]


def test_a_resume_without_another_workers_words_is_refused(processes):
    write("job.yaml", "data: {train: '0'}\nmodel: {type: word2vec, subsample: 0}\ncluster: {data_split: none}\n")
    server = processes.server()
    texts = [write("0", "a b\n" * 9), write("1", "c d\n" * 9)]
    for worker in [processes.worker([*job(), "--data", text], [server.address], int(text), 2) for text in texts]:
        finish(worker)
    assert "another vocabulary" in error(*job("train.epochs=6"), "--resume", code=2)


def test_a_bad_id_on_one_worker_ends_the_job_with_its_place():
    write("parts/0", "0 1\n")
    write("parts/1", "0 1\n1 2\n")
    write("counts.txt", "a 3\nb 2\n")
    write("job.yaml", "data: {train: parts, word_counts: counts.txt}\nmodel: {type: word2vec}\n")
    assert "parts/1:2: id 2 is outside [0, 2)" in error(*job("cluster.data_split=files"), *shape(2, 1), code=3)


def test_a_run_resumes_in_other_modes_and_on_other_shapes(processes):
    text_job()
    blocks = "train.batch_size=2000"
    result(*job(blocks, "train.max_steps=100"), *shape(2, 2))
    workers, _ = processes.cluster([*job(blocks, "cluster.mode=async", "train.max_steps=200"), "--resume"], 2, 1)
    assert [finish(worker)[0] for worker in workers][0]["stop_reason"] == "max_steps"
    result(*job(blocks, "train.max_steps=300"), "--resume", *shape(3, 1))
    assert result(*job(blocks), "--resume")["rows_trained"] == 5 * 12_000 * 16
    assert accuracy() > 0.75


def test_bench_runs_the_grid_and_labels_its_projection():
    text_job(2000)
    bench = ["bench-w2v", "--corpus", "text.txt", "--questions", "questions.txt", "--dim", 8, "--epochs", 1]
    runs = result(*bench, "--nodes", "1,2", "--threads", 1)["runs"]
    grid = [("local", 1), ("async", 1), ("async", 2), ("geo", 1), ("geo", 2)]
    assert [(each["mode"], each["nodes"]) for each in runs] == grid
    for each in runs:
        assert 0 < each["kept_words_per_second"] < each["words_per_second"] and 0 <= each["analogy_accuracy"] <= 1
        assert (each["bytes_per_word"] > 0) == (each["mode"] != "local")
    assert runs[4]["scaling"] == runs[4]["words_per_second"] / runs[3]["words_per_second"]
    assert "nodes x threads / CPU seconds per word" in run(*bench, "--modes", "local", "--threads", 600).stdout
    assert "--nodes: expected 1 to" in error(*bench, "--nodes", 0, code=2)
    assert not rectools_here() and not Path("runs").exists()


@pytest.mark.skipif(SANITIZED, reason="too many processes for a sanitizer's memory")
def test_thirty_two_nodes_run_to_the_end():
    text_job(2000)
    runs = result("bench-w2v", "-c", "job.yaml", "--epochs", 1, "--modes", "async,geo", "--nodes", 32)["runs"]
    assert [each["nodes"] for each in runs if each["words_per_second"] > 0] == [32, 32]


def test_under_mpirun_bench_measures_the_launchers_ranks():
    text_job(2000)
    runs = mpirun(2, "bench-w2v", "-c", "job.yaml", "--epochs", 1)["runs"]
    assert [(each["mode"], each["nodes"]) for each in runs] == [("async", 2), ("geo", 2), ("local", 1)]
    assert not list(Path().glob(".bench*"))
