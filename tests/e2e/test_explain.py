import gzip
import os
import re
from pathlib import Path

import pytest
from harness import error, result, run, write

INCLUDE = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")


def explain(query):
    return [(each["library"], each["code"]) for each in result("diagnose-cuda", "--explain", query)["statuses"]]


def scan(text):
    return result("diagnose-cuda", "--explain-log", write("log", text))["statuses"]


def test_a_status_is_found_by_number_by_library_and_by_name():
    assert explain(35) == [("cuda", 35)]
    assert explain(13) == [("cuda", 13), ("cublas", 13)]
    assert explain(999) == [("cuda", 999), ("driver", 999), ("curand", 999)]
    assert explain("cuBLAS:13") == [("cublas", 13)]
    assert explain("CUDNN_STATUS_INTERNAL_ERROR") == explain("cudnn:4") == [("cudnn", 4000)]
    assert explain("ncclsystemerror") == [("nccl", 2)]
    text = run("diagnose-cuda", "--explain", 35).stdout
    assert text.startswith("CUDA runtime error 35 (cudaErrorInsufficientDriver): there is no NVIDIA driver at all, or")
    assert "\n  what to do: " in text


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("12345", "none of the libraries has a status 12345"),
        ("cublas:2", "no version of cuBLAS known here has a status 2"),
        ("cufft:2", "one of cuda, driver, cublas"),
        ("cudaErrorNoDevise", "did you mean 'cudaErrorNoDevice'"),
        ("99999999999999999999", "is not a status"),
    ],
)
def test_what_is_no_status_is_refused(query, message):
    assert message in error("diagnose-cuda", "--explain", query, code=2)


@pytest.mark.parametrize(
    ("library", "header", "prefix"),
    [
        ("cuda", "driver_types.h", "cudaSuccess|cudaError"),
        ("driver", "cuda.h", "CUDA_SUCCESS|CUDA_ERROR_"),
        ("cublas", "cublas_api.h", "CUBLAS_STATUS_"),
        ("cudnn", "cudnn_graph.h", "CUDNN_STATUS_"),
        ("curand", "curand.h", "CURAND_STATUS_"),
        ("nccl", "nccl.h", r"nccl(?=Success|\w+Error|Invalid|InProgress)"),
    ],
)
def test_the_catalogue_has_every_status_of_the_installed_headers(library, header, prefix):
    if not (INCLUDE / header).exists():
        pytest.skip(f"{header} is not installed")
    code = re.sub(r"/\*.*?\*/|//.*?$", "", (INCLUDE / header).read_text(), flags=re.DOTALL | re.MULTILINE)
    values = dict(re.findall(rf"\b((?:{prefix})\w*)\s*(?:CUDNN_DEPRECATED_ENUM\s*)?=\s*(\w+)", code))
    assert len(values) >= 8
    found = {each["name"]: [(each["library"], each["code"])] for each in scan("\n".join(values))}
    for name, value in values.items():
        if name != "cudaErrorApiFailureBase":  # not a status, but where a range of them once began
            assert (found.get(name) or explain(name)) == [(library, int(values.get(value, value)))], name


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("cudaGetDeviceCount failed, error code 35", ["cudaErrorInsufficientDriver"]),
        ("OSError: (External) CUBLAS error(13).", ["CUBLAS_STATUS_EXECUTION_FAILED"]),
        ("OSError: (External) CUDNN error(8), see the hint", ["CUDNN_STATUS_EXECUTION_FAILED"]),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", ["cudaErrorMemoryAllocation"]),
        ("cuda runtime error (59) : device-side assert triggered at THC.cu:20", ["cudaErrorAssert"]),
        (
            "E driver.cc:266] failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device",
            ["CUDA_ERROR_NO_DEVICE"],
        ),
        ("NCCL error in: ProcessGroup.cpp:911, unhandled system error, NCCL version 2.7.8", ["ncclSystemError"]),
        ("cuDNN error: CUDNN_STATUS_MAPPING_ERROR", ["CUDNN_STATUS_INTERNAL_ERROR_TEXTURE_CREATION_FAILED"]),
        ("\x1b[31mCUDA error 4242\x1b[0m", ["no known name"]),
        (b"caf\xe9 CUDA error: an illegal memory access was encountered", ["cudaErrorIllegalAddress"]),
        ("CUDA\u00a0error:\u00a0out\u00a0of\u00a0memory", ["cudaErrorMemoryAllocation"]),
        ("using cuda:0, CUDA 12.4, cuDNN 9; error rate 35; cudaSuccess; cuda status 0", []),
        ("the host is out of memory, says a document", []),
    ],
)
def test_a_logs_errors_are_known_by_name_phrase_or_number(line, names):
    assert [each["name"] for each in scan(line)] == names


def test_a_log_gives_its_first_error_first_and_marks_what_follows_from_it():
    log = "step 1\r\n" * 300_000 + "10%\r20% CUDA error: device-side assert triggered\n"
    log += "CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm`\n" * 2
    found = [
        (each["code"], each["line"], each["count"], each["consequence"]) for each in scan(gzip.compress(log.encode()))
    ]
    assert found == [(710, 300_001, 1, False), (13, 300_002, 2, True)]
    assert run("diagnose-cuda", "--explain-log", "log").stdout.startswith("log:300001: the first error\n  > 20% CUDA")
    assert "no NVIDIA error" in run("diagnose-cuda", "--explain-log", write("log", "")).stdout
    assert "UTF-16" in error("diagnose-cuda", "--explain-log", write("log", log.encode("utf-16")), code=3)
