"""Includes point one way, and each heavy library stays behind one part of the tree."""

import re
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT

# A folder may include those on the lines above its own.
LEVELS = [
    ["kernels"],
    *([f"core/{name}"] for name in ("base", "config", "data", "params", "model", "train", "checkpoint")),
    [f"core/{name}" for name in ("scoring", "onnx", "parquet", "word2vec", "gpu", "paddlerec", "diagnosis", "synth")],
    ["core/retrieval"],
    ["eval/metrics", "eval/vectors", "net/transport"],
    ["eval/uncertainty"],
    ["eval/watch", "eval/lists", "eval/html", "net/params", "net/http"],
    ["eval/profile", "net/rendezvous"],
    ["cli/launch"],
    ["cli/job"],
    ["cli/output", "cli/serve"],
    ["cli"],
]
LEVEL_OF = {folder: level for level, folders in enumerate(LEVELS) for folder in folders}
LIBRARIES = {
    "CLI/": "cli/",
    "zmq|sodium": "net/transport/",
    "boost/(?!math/)": "net/http/",
    "boost/math/": "eval/uncertainty/",
    "yaml-cpp/": "core/config/",
    "spdlog/": "core/base/",
    "onnx/|google/protobuf/": "core/onnx/",
    "arrow/|parquet/": "core/parquet/",
    "simdjson": "core/data/text/",
    "pugixml": "eval/html/",
    "Eigen/": "kernels/reference/",
    "hwy/": "kernels/",
    "cuda_|cub/|cublas|cudnn|curand|nccl": "kernels/cuda/",
}


def includes(opening):
    found = [
        (str(path.relative_to(ROOT)), name)
        for top in ("cli", "core", "eval", "kernels", "net")
        for path in (ROOT / top).rglob("*")
        if path.suffix in (".h", ".cpp", ".cu", ".cuh")
        for name in re.findall(rf'^#\s*include {opening}([^">]+)', path.read_text(), re.MULTILINE)
    ]
    assert len(found) > 300
    return found


def folder_of(path):
    return max((folder for folder in LEVEL_OF if path.startswith(f"{folder}/")), key=len)


def test_includes_point_one_way():
    backwards = [
        (source, header)
        for source, header in includes('"')
        if folder_of(source) != folder_of(header) and LEVEL_OF[folder_of(header)] >= LEVEL_OF[folder_of(source)]
    ]
    assert not backwards


@pytest.mark.parametrize(("library", "home"), LIBRARIES.items())
def test_a_library_stays_at_home(library, home):
    users = {source for source, header in includes("<") if re.match(library, header)}
    assert users and all(source.startswith(home) for source in users)
    # Nor does it leave through a header.
    assert not [(source, header) for source, header in includes('"') if header in users and not source.startswith(home)]


def test_eval_and_net_do_not_know_each_other():
    pairs = {(source.split("/")[0], header.split("/")[0]) for source, header in includes('"')}
    assert not pairs & {("eval", "net"), ("net", "eval")}


def test_no_folder_has_more_than_twenty_units():
    units = {Path(source).with_suffix("") for source, _ in includes('["<]')}
    assert max(Counter(unit.parent for unit in units).values()) <= 20
