import ctypes.util
import os
import subprocess
from pathlib import Path

import pytest
from harness import RECTOOL, SMALL, click_job, codes, error, job, result, run

WITH_CUDA = ", cuda" in run("--version").stdout
STUB = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64/stubs/libcuda.so")
needs_cuda_build = pytest.mark.skipif(not WITH_CUDA, reason="built without nvcc")


def diagnose(*options, code=6, **variables):
    report = result("diagnose-cuda", *options, code=code, env=variables)
    return report | {"checks": {check["name"]: check for check in report["checks"]}}


@needs_cuda_build
@pytest.mark.skipif(ctypes.util.find_library("cuda") is not None, reason="this machine has a driver")
def test_a_machine_without_a_driver_is_not_told_to_update_one():
    report = diagnose()
    assert (report["usable"], report["cause"]) == (False, "no_driver") and "update" not in str(report)
    click_job(10)
    assert f"(no_driver): {report['finding']}\n  {report['advice']}" in error(*job("train.device=cuda"), code=6)


@needs_cuda_build
@pytest.mark.skipif(not STUB.exists(), reason="the toolkit's stub is not installed")
def test_the_toolkits_stub_is_named_as_such():
    Path("libcuda.so.1").symlink_to(STUB)
    report = diagnose(LD_LIBRARY_PATH=os.getcwd())
    assert report["cause"] == "stub_driver" and "update" not in str(report)
    assert f"{os.getcwd()}/libcuda.so.1" in report["finding"]


@pytest.mark.skipif(WITH_CUDA, reason="built with nvcc")
def test_a_build_without_cuda_says_so_and_still_checks_the_driver():
    report = diagnose(LD_LIBRARY_PATH=str(Path(RECTOOL).parent / "stand_ins"), CUDA_VISIBLE_DEVICES="0")
    assert report["cause"] == "built_without_cuda" and "capability 9.0" in report["checks"]["gpu_0"]["detail"]
    click_job(10)
    assert "built_without_cuda" in error(*job("train.device=cuda"), code=6)


def test_work_on_the_cpu_loads_none_of_nvidias_libraries():
    click_job(50)
    loaded = subprocess.run(["ldd", RECTOOL], capture_output=True, text=True, check=True).stdout
    for command in (["--help"], ["--version"], ["check-data", "-c", "job.yaml"], job("train.epochs=1", *SMALL)):
        loaded += run(*command, env={"LD_DEBUG": "libs"}).stderr
    assert "find library=libzmq" in loaded
    assert not [
        name for name in ("libcuda", "libcublas", "libcudnn", "libcurand", "libnccl", "libnv") if name in loaded
    ]


@pytest.mark.usefixtures("emulated")
def test_a_working_gpu_passes_every_probe_and_names_each_library():
    report = diagnose(code=0)
    assert (report["usable"], report["cause"]) == (True, None)
    assert [report["checks"][name]["status"] for name in ("kernel", "cublas", "cudnn", "curand", "nccl")] == ["ok"] * 5
    assert "libemulator.so 0.1.2 was right" in report["checks"]["cublas"]["detail"]
    assert run("diagnose-cuda").stdout.endswith("verdict: GPU 0 works\nnext: train with --set train.device=cuda\n")


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize(
    ("variables", "cause", "finding", "advice"),
    [
        (
            {"STAND_IN_DRIVER": "12040"},
            "driver_too_old",
            "libemulator.so runs CUDA up to 12.4; this build's CUDA 13.0 needs driver 580",
            "update",
        ),
        ({"STAND_IN_cuInit": "34"}, "stub_driver", "stub", "LD_LIBRARY_PATH"),
        ({"STAND_IN_cuInit": "803"}, "driver_mismatch", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "reboot"),
        ({"STAND_IN_cuInit": "802"}, "driver_failed", "CUDA_ERROR_SYSTEM_NOT_READY", ""),
        ({"STAND_IN_GPUS": "0"}, "no_device", "sees 0 GPUs", ""),
        ({"CUDA_VISIBLE_DEVICES": "5"}, "device_hidden", "CUDA_VISIBLE_DEVICES='5'", "unset"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "device_hidden", "CUDA_VISIBLE_DEVICES=''", "unset"),
        (
            {"STAND_IN_CAPABILITY": "86"},
            "no_kernel_image",
            "capability 8.6: this build has code only for architectures 90",
            "rebuild",
        ),
        ({"STAND_IN_CAPABILITY": "61"}, "no_kernel_image", "capability 6.1", "needs CUDA 12"),
        (
            {"STAND_IN_cuDeviceGetCount": "999"},
            "probe_failed",
            "CUDA driver error 999",
            "in cuDeviceGetCount at kernels/",
        ),
        ({"STAND_IN_cudaSetDevice": "46"}, "device_busy", "cudaErrorDevicesUnavailable", "nvidia-smi"),
        (
            {"STAND_IN_cublasLtCreate": "crash"},
            "probe_crashed",
            "signal 6 starting cuBLAS, saying 'the stand-in's last words'",
            "reinstall",
        ),
        ({"STAND_IN_PRODUCT_ERROR": "1"}, "probe_failed", "gave 8 11 16 23 and not 7 10 15 22", "faulty"),
    ],
    ids=str,
)
def test_each_fault_has_its_own_cause(variables, cause, finding, advice):
    report = diagnose(**variables)
    assert (report["usable"], report["cause"]) == (False, cause)
    assert finding in report["finding"] and advice in report["advice"]


@pytest.mark.usefixtures("emulated")
def test_a_hanging_probe_is_a_finding():
    report = diagnose("--timeout", 3, STAND_IN_cuInit="hang")
    assert report["cause"] == "probe_hung" and "in cuInit" in report["finding"]
    assert report["checks"]["kernel"]["status"] == "skipped"


@pytest.mark.usefixtures("emulated")
def test_a_gpu_past_the_last_is_no_device():
    assert diagnose("--device", 1, code=0, STAND_IN_GPUS="2")["usable"]
    assert diagnose("--device", 2, STAND_IN_GPUS="2")["cause"] == "no_device"


def test_a_library_is_required_only_by_the_runs_that_use_it(emulated):
    click_job(50)
    train = [*job("train.device=cuda", "train.epochs=1", *SMALL), "--overwrite"]
    for name in ("cudnn", "curand", "nccl"):
        (emulated / f"lib{name}.so.0").unlink()
    assert codes(diagnose(code=0)) >= {"cudnn", "curand", "nccl"}
    assert result(*train)["steps"] == 1
    assert result(*train, "--set", "model.batch_norm=true")["steps"] == 1
    (emulated / "libcublasLt.so.0").unlink()
    report = diagnose()
    assert report["cause"] == "library_missing" and "install cuBLAS" in report["advice"]
    assert report["finding"] in error(*train, code=6)


@pytest.mark.usefixtures("emulated")
def test_training_never_falls_back_to_the_cpu():
    click_job(50)
    assert "CUDA_VISIBLE_DEVICES=''" in error(*job("train.device=cuda"), code=6, env={"CUDA_VISIBLE_DEVICES": ""})
    assert not list(Path().rglob("*.safetensors"))


@pytest.mark.usefixtures("emulated")
def test_every_librarys_failure_has_one_form():
    click_job(50)
    lines = error(*job("train.device=cuda"), code=6, env={"STAND_IN_cublasLtCreate": "3"}).split("\n  ")
    assert lines[0] == "cuBLAS error 3 (CUBLAS_STATUS_ALLOC_FAILED): cuBLAS found no memory on the GPU"
    assert lines[1].startswith("what to do: ") and lines[2].startswith("in cublasLtCreate at kernels/cuda/blas.cpp:")
    nccl = diagnose(code=0, STAND_IN_ncclCommInitRankConfig="2")["checks"]["nccl"]["detail"]
    assert "NCCL error 2 (ncclSystemError)" in nccl and "which says: the stand-in's account" in nccl


@pytest.mark.usefixtures("emulated")
def test_a_kernels_failure_is_not_blamed_on_the_call_after_it():
    click_job(50)
    faults = [{"STAND_IN_kernel": "710", "STAND_IN_kernel_AFTER": str(spared)} for spared in range(12)]
    messages = [error(*job("train.device=cuda", "model.type=dnn", *SMALL), code=6, env=fault) for fault in faults]
    assert all(message.startswith("CUDA runtime error 710 (cudaErrorAssert)") for message in messages)
    (blamed, *_) = [message for message in messages if "CUBLAS" in message]
    assert "\n  in one of the kernels " in blamed and "embed" in blamed
    assert "\n  a consequence: cuBLAS error 13 (CUBLAS_STATUS_EXECUTION_FAILED) in cublasLtMatmul at " in blamed
