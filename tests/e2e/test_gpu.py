"""train.device: cuda, through the CUDA sources on the emulated GPU."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from harness import (
    ROOT,
    SMALL,
    as_slots,
    checkpoints,
    click_job,
    error,
    job,
    predictions,
    result,
    run,
    tensor_bytes,
    tensors,
    write,
)
from processes import in_mode, shape
from words import accuracy, text_job

pytestmark = pytest.mark.usefixtures("emulated")
GPU = "train.device=cuda"
MOMENTUM = ["train.epochs=2", "train.optimizer=momentum", *SMALL]
# A large row makes `square` infinite, and so the second hidden layer NaN before its ReLU.
OVERFLOWING_JOB = """
data: {train: train.txt, dense: [a, b]}
model:
  type: graph
  layers:
    square: {type: multiply, input: [a, b]}
    hidden: {type: linear, input: square, units: [16, 16], activation: relu}
    logit: {type: linear, input: hidden, units: 1}
    output: {type: head, input: logit}
"""


def assert_same_model(first, second, tolerance=1e-4):
    a, b = tensors(first["checkpoint"]), tensors(second["checkpoint"])
    assert list(a) == list(b) and first["rows_trained"] == second["rows_trained"]
    for name, values in a.items():
        assert b[name] == (values if name.endswith("keys") else pytest.approx(values, abs=tolerance)), name
    assert second["train_loss"] == pytest.approx(first["train_loss"], abs=tolerance)


def run_check_script(*stages, **variables):
    """In a bundle whose rectool is the emulated one, and whose backend tests fail. Gives the exit code and the report."""
    write("bundle/bin/rectool_gpu_tests", "#!/bin/sh\necho the failing operation; exit 1\n")
    Path("bundle/bin/rectool_gpu_tests").chmod(0o755)
    Path("bundle/bin/rectool").symlink_to(harness.RECTOOL)
    Path("bundle/tests").symlink_to(ROOT / "tests")
    script = shutil.copy(ROOT / "tests/gpu/check.sh", "bundle")
    done = subprocess.run(
        [script, *stages], env=os.environ | {"ROWS": "1000"} | variables, capture_output=True, check=False
    )
    return done.returncode, Path("gpu-report.txt").read_text()


def test_every_preset_reaches_the_cpus_auc_by_the_bundles_script_which_goes_on_after_a_failure():
    code, report = run_check_script("tests", "agreement", STAND_IN_cudnnCreate="crash")
    assert code == 1 and "the failing operation" in report and "FAILED: backend tests" in report
    presets = error("train", "--data", write("a.csv", "label,a\n1,1\n"), "--set", "model.type=zzz", code=2)
    presets = set(presets.split("one of ")[1].split(", ")) - {"graph", "word2vec"}
    assert set(re.findall(r"^(\w+): (?:AUC|NDCG@10) .* within 0.002: ok$", report, re.MULTILINE)) == presets, report


def test_quantiles_bags_members_and_a_scaled_label_train_as_on_the_cpu():
    rows = [
        f"y:{100 + row % 7} a:{row % 5} {f'x:{row % 11 / 3}' * (row % 4 > 0)} "
        + " ".join(f"bag:{(row + k) % 6}:{k - 0.5}" for k in range(row % 4 if row > 40 else 0))
        for row in range(100)
    ]
    write("train.txt", "\n".join(rows))
    slots = "sparse: {bag: {weighted: true}, a: {}}, dense: {x: {transform: quantile}}"
    write("job.yaml", f"data: {{train: train.txt, shuffle: false, label: {{y: {{type: number}}}}, {slots}}}")
    settings = [*MOMENTUM, "train.batch_size=20", "model.members=2", "model.field_dropout=0.2"]
    assert_same_model(result(*job(*settings, output="cpu")), result(*job(*settings, GPU)))


def test_the_bundles_script_skips_where_there_is_no_gpu():
    code, report = run_check_script("tests", STAND_IN_GPUS="0")
    assert code == 77 and "skipped: backend tests (no usable GPU)" in report


def test_time_by_kernel_names_each_product_by_its_shape_and_changes_nothing():
    click_job(64 * 5)
    plain = result(*job(*MOMENTUM, GPU, "data.valid=", output="plain"))
    timed = result(*job(*MOMENTUM, GPU, "data.valid="), env={"RECTOOL_TIME_KERNELS": "1"})
    assert "kernels" not in plain and tensor_bytes(timed) == tensor_bytes(plain)
    kernels = {kernel["name"]: kernel for kernel in timed["kernels"]}
    # The first batch does not count, and the emulated card takes a millisecond for anything.
    assert kernels["product 64x8x13"]["launches"] == timed["steps"] - 1
    assert kernels["loss"]["seconds"] == pytest.approx(0.001 * (timed["steps"] - 1))
    # Saving is no part of a step.
    assert kernels["read_rows"]["launches"] % (timed["steps"] - 1) == 0 and kernels["export_rows"]["launches"] > 0


def test_time_by_kernel_has_one_line_for_a_product_whose_size_varies():
    click_job(64 * 5 + 7)
    timed = result(*job(*MOMENTUM, GPU, "data.valid="), env={"RECTOOL_TIME_KERNELS": "1"})
    launches = {kernel["name"]: kernel["launches"] for kernel in timed["kernels"]}
    assert launches["product nx8x13"] == timed["steps"] - 1 and "product 64x8x13" not in launches


@pytest.mark.parametrize(
    "settings",
    [
        ["train.optimizer={type: momentum, l2: 0.01}", "model.dropout=0.2"],
        ["train.optimizer={type: ftrl, l1: 0.001}"],
        ["train.optimizer={type: adagrad, l2: 0.1}", "train.sparse_optimizer.lazy=false"],
        ["train.optimizer=sgd", "train.clip_norm=0.05", "model.batch_norm=true"],
        ["train.optimizer=momentum", "train.table_device=cpu"],
        ["train.optimizer=sgd", "train.clip_norm=0.05", "train.table_device=cpu"],
    ],
    ids=" ".join,
)
def test_the_weights_are_the_cpus(settings):
    click_job(129)  # the last batch has one row
    common = ["train.epochs=2", "train.batch_size=16", *SMALL, *settings]
    assert_same_model(result(*job(*common, output="cpu")), result(*job(*common, GPU)))


@pytest.mark.parametrize("tables", ["cuda", "cpu"])
def test_rows_that_expire_make_room_for_new_ones(tables):
    write("rows.txt", as_slots({"label": i % 2, "a": i // 3 % 40, "b": i % 5} for i in range(200)))
    write("job.yaml", "data: {train: rows.txt, shuffle: false, sparse: {a: {expire_after: 2}, b: }}")
    cpu = result(*job(*MOMENTUM, "train.batch_size=10", output="cpu"))
    gpu = result(*job(*MOMENTUM, "train.batch_size=10", GPU, f"train.table_device={tables}"))
    assert_same_model(cpu, gpu)
    assert gpu["tables"] == cpu["tables"] and cpu["tables"]["a"]["dropped"] > 100


def test_bags_that_are_weighted_empty_or_share_a_table():
    rows = [{"y": i % 3, "a": f"{i % 7}:0.5|{i % 2}:2", **({"b": i % 5} if i % 4 else {})} for i in range(200)]
    write("rows.txt", as_slots(rows))
    write(
        "job.yaml",
        'data: {train: rows.txt, label: {y: {classes: 3}}, sparse: {a: {separator: "|", weighted: true}, b: {table: a}}}',
    )
    settings = [*MOMENTUM, "model.type=dnn", "train.batch_size=96"]
    assert_same_model(result(*job(*settings, output="cpu")), result(*job(*settings, GPU)))


def test_a_slot_that_is_empty_in_most_batches_leaves_the_next_its_gradients():
    rows = [{"label": i % 2, **({"a": 1} if i % 50 == 0 else {}), "b": i % 4, "c": i % 3} for i in range(200)]
    write("rows.txt", as_slots(rows))
    write("job.yaml", "data: {train: rows.txt, sparse: [a, b, c]}")
    settings = [*MOMENTUM, "train.batch_size=8"]
    assert_same_model(result(*job(*settings, output="cpu")), result(*job(*settings, GPU)))


@pytest.mark.parametrize("model", ["dlrm", "deepfm", "dcn_v2"])
def test_layers_that_are_wide_enough_to_be_written_in_place_and_in_packs(model):
    click_job(129)
    settings = [
        "train.epochs=1",
        "train.optimizer=sgd",
        f"model={{type: {model}, embedding_dim: 16, hidden: [24, 16]}}",
    ]
    assert_same_model(result(*job(*settings, output="cpu")), result(*job(*settings, GPU)))


def test_a_run_repeats_resumes_and_moves_between_devices():
    click_job(300)
    straight = result(*job(*MOMENTUM, GPU, output="straight"))
    result(*job(*MOMENTUM, GPU, "train.max_steps=3"))
    assert tensor_bytes(result(*job(*MOMENTUM, GPU), "--resume")) == tensor_bytes(straight)
    result(*job(*MOMENTUM, "train.max_steps=2", output="moved"))
    resume = ["train", "--output", "moved", "--resume", "--set"]
    result(*resume, GPU, "train.max_steps=4")
    result(*resume, "train.table_device=cpu", "train.max_steps=7")
    assert_same_model(straight, result(*resume, "train.device=cpu", "train.max_steps="))


def test_eval_and_predict_use_the_gpu_only_when_asked():
    click_job(40)  # so that some keys of the validation data are unseen
    trained = result(*job(*MOMENTUM, GPU))
    no_gpu = {"STAND_IN_GPUS": "0"}
    assert result("eval", "--run", "run", env=no_gpu)["metrics"]["click"] == pytest.approx(
        trained["metrics"]["click"], abs=1e-5
    )
    assert "no_device" in error("eval", "--run", "run", "--set", GPU, code=6, env=no_gpu)
    assert result("eval", "--run", "run", "--set", GPU)["metrics"] == trained["metrics"]
    assert result("eval", "--run", "run", "--set", GPU, *shape(2, 1))["metrics"]["click"] == pytest.approx(
        trained["metrics"]["click"]
    )
    cpu, gpu = (predictions("--run", "run", "--data", "valid.csv", *more) for more in ([], ["--set", GPU]))
    assert [float(row["click_score"]) for row in gpu] == pytest.approx(
        [float(row["click_score"]) for row in cpu], abs=1e-5
    )


def test_a_steady_step_allocates_nothing_and_never_waits_for_all_the_gpus_work():
    click_job(64 * 30)

    def events(steps):
        trace = Path(f"trace-{steps}")
        result(*job(*SMALL, GPU, f"train.max_steps={steps}", output=f"run-{steps}"), env={"STAND_IN_TRACE": str(trace)})
        return [trace.read_text().split().count(event) for event in ("allocate", "wait_for_all", "launch")]

    short, long = events(8), events(28)
    assert short[:2] == long[:2] and long[2] > short[2]


def test_a_bad_id_is_the_same_error_on_both_devices():
    write("rows.txt", "label:0 shop:1\nlabel:1 shop:40\n")
    write("job.yaml", "data: {train: rows.txt, sparse: {shop: {size: 2}}}\ntrain: {epochs: 1}")
    message = error(*job(), code=3)
    assert "rows.txt:2: slot 'shop': id 40 is outside [0, 2)" in message and error(*job(GPU), code=3) == message


@pytest.mark.parametrize(
    ("price", "model", "message"),
    [
        ("3e38", "{type: fm, embed_dense: true}", "rows.txt:3"),
        ("1e25", "{type: lr}", "step 3: the gradient is not finite"),
    ],
    ids=["loss", "gradient"],
)
@pytest.mark.parametrize("rows_after", [0, 5])
def test_divergence_is_reported_and_never_saved(price, model, message, rows_after):
    fine = "label:0 a:1 b:1\n"
    write("rows.txt", fine * 2 + f"label:1 a:{price} b:{price}\n" + fine * rows_after)
    write(
        "job.yaml",
        f"data: {{train: rows.txt, dense: [a, b], shuffle: false}}\nmodel: {model}\ntrain: {{epochs: 1, batch_size: 1}}",
    )
    assert message in error(*job(GPU, "train.checkpoint_every=2", "train.optimizer={type: sgd, lr: 10}"), code=4)
    assert checkpoints() == [2]


def test_what_does_not_fit_the_card_is_refused_with_the_way_out():
    click_job(200)
    assert "set train.table_device to cpu" in error(*job(GPU, "train.table_memory_gib=1e-6"), code=2)
    assert "needs 1.0 GiB of GPU memory" in error(*job(GPU, "train.table_memory_gib=1"), code=2)
    assert "of GPU memory" in error(*job(GPU, "train.batch_size=1000000"), code=2)
    assert "only with train.device: cuda" in error(*job("train.precision=tf32"), code=2)
    assert "expected cpu, cuda or cuda:N" in error(*job("train.device=gpu"), code=2)


def test_tensor_cores_change_the_rounding_and_little_else():
    click_job(300)
    exact, rounded = (result(*job(*MOMENTUM, GPU, f"train.precision={name}", output=name)) for name in ("fp32", "bf16"))
    assert tensor_bytes(exact) != tensor_bytes(rounded)
    assert rounded["train_loss"] == pytest.approx(exact["train_loss"], abs=0.005)


def test_a_layer_that_is_stored_as_bf16_reads_as_its_numbers():
    click_job(100)
    run(*job(*MOMENTUM, "data.infer=true", "data.dense.price.transform=log1p"))
    exact, rounded = (
        [
            float(value)
            for row in predictions("--run", "run", "--data", "valid.csv", "--layer", "deep", *more)
            for value in row.values()
        ]
        for more in ([], ["--set", GPU, "train.precision=bf16"])
    )
    assert rounded != exact and rounded == pytest.approx(exact, abs=0.05) and max(exact) > 1


def test_scoring_does_not_let_a_relu_hide_an_overflow():
    write("train.txt", "label:0 a:1 b:1\nlabel:1 a:2 b:1\n")
    write("huge.txt", "label:0 a:3e38 b:3e38\n")
    write("job.yaml", OVERFLOWING_JOB)
    run(*job("train.epochs=1"))
    refused = run("predict", "--run", "run", "--data", "huge.txt", "--set", GPU, code=4)
    assert "a prediction is not finite" in refused.stderr


def test_training_does_not_let_a_relu_hide_an_overflow():
    write("train.txt", "label:0 a:1 b:1\nlabel:1 a:3e38 b:3e38\n")
    write("job.yaml", OVERFLOWING_JOB)
    assert "diverged at step 1" in error(*job("train.epochs=1", GPU), code=4) and checkpoints() == []


@pytest.mark.parametrize(
    ("gpus", "settings", "by_nccl"),
    [(3, [], True), (2, [], False), (3, ["cluster.nccl=false"], False), (3, ["train.clip_norm=0.05"], False)],
)
def test_several_gpus_take_the_local_step(gpus, settings, by_nccl, monkeypatch):
    monkeypatch.setenv("STAND_IN_GPUS", str(gpus))
    click_job(129)  # the last batch leaves two workers without a row
    common = [*MOMENTUM, *settings]
    result(*job(*common, GPU, "train.max_steps=2"), *shape(3, 2))
    assert_same_model(result(*job(*common, output="cpu")), result(*job(*common, GPU), "--resume", *shape(3, 2)))
    assert bool(list(Path().glob(".nccl-*"))) == by_nccl
    assert f"cuda:{2 % gpus} (stand-in)" in Path("run/logs/worker-2.log").read_text()


def test_a_sum_that_never_ends_fails_by_its_deadline():
    click_job(500)
    lost = {"STAND_IN_GPUS": "2", "STAND_IN_lost_sum": "1", "STAND_IN_lost_sum_AFTER": "2"}
    assert "ncclAllReduce did not finish within 4s" in error(
        *job(*MOMENTUM, GPU, "cluster.timeout_s=4"), *shape(2, 1), code=6, env=lost
    )


@pytest.mark.parametrize("mode", ["async", "geo"])
def test_one_worker_in_any_mode_is_the_cpus(mode):
    click_job(300)
    common = [*MOMENTUM, *in_mode(mode)]
    assert_same_model(result(*job(*common, output="cpu"), *shape(1, 2)), result(*job(*common, GPU), *shape(1, 2)))


@pytest.mark.parametrize(
    "where", [[], shape(1, 1), ["--set", "train.table_device=cpu"]], ids=["gpu", "servers", "host"]
)
def test_word2vec_takes_the_cpus_steps(where):
    text_job(100)
    small = ["train.epochs=1", "train.batch_size=60", "model.min_count=1", "model.subsample=0"]  # a step is one warp's
    result(*job(*small, GPU, "train.max_steps=9"), *where)
    assert_same_model(result(*job(*small, output="cpu")), result(*job(*small, GPU), "--resume", *where))


@pytest.mark.skipif(harness.SANITIZED, reason="the emulated warps are too slow under a sanitizer")
def test_word2vec_learns_with_many_warps():
    text_job()
    run(*job(GPU))
    assert accuracy() > 0.75
