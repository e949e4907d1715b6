"""rectool as it is installed and packaged: from another directory, and as a user who is not root."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import RECTOOL, ROOT, SANITIZED

BUILD = Path(RECTOOL).parent
pytestmark = pytest.mark.skipif(SANITIZED, reason="only the release build is packaged")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def place():
    """A directory that any user can enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def check_installation(prefix, place):
    work = place / "work"
    work.mkdir()
    work.chmod(0o777)
    stranger = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    shared = prefix / "share/rectool"
    output_of(shared / "examples/clicks.sh", cwd=work, env={"PATH": f"{prefix}/bin:/usr/bin:/bin"}, **stranger)
    assert json.loads((work / "example-clicks/runs/clicks/result.json").read_text())["metrics"]["click"]["auc"] > 0.75
    assert (work / "example-clicks/runs/clicks/report.html").stat().st_uid != 0
    predict = ["predict", "--run", "example-clicks/runs/clicks", "--data", "example-clicks/new.csv"]
    output_of(prefix / "bin/rectool", *predict, "--output", "scores.parquet", cwd=work, env={}, **stranger)
    assert (work / "scores.parquet").read_bytes().startswith(b"PAR1")
    assert sorted(os.listdir(shared / "configs")) == sorted(os.listdir(ROOT / "configs"))
    assert (prefix / "share/bash-completion/completions/rectool").exists()


def test_no_library_is_taken_from_the_working_directory():
    Path("libzmq.so.5").write_text("not a library")
    assert "rectool" in output_of(RECTOOL, "--version")


def test_cmake_installs(place):
    output_of("cmake", "--install", BUILD, "--prefix", place / "prefix")
    check_installation(place / "prefix", place)


def test_the_tarball_brings_its_libraries(place):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", "made")
    output_of("tar", "-xf", *Path("made").glob("*.tar.gz"), "-C", place)
    (prefix,) = place.iterdir()
    check_installation(prefix, place)
    lines = output_of("ldd", prefix / "bin/rectool").splitlines()
    from_the_system = {line.split()[0].split(".so")[0] for line in lines if "=>" in line and str(prefix) not in line}
    assert from_the_system <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libgcc_s", "libstdc++"}


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="not a Debian system")
def test_the_deb_depends_on_its_libraries(place):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", "made")
    (package,) = Path("made").glob("*.deb")
    assert "libzmq5" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--extract", package, place / "root")
    carried = {path.name.split(".")[0] for path in (place / "root/usr/lib").rglob("*.so*")}
    assert carried == {"librectool_parquet", "libarrow", "libparquet"}
    check_installation(place / "root/usr", place)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["e"], ["eval", "export"]),
        (["bench"], ["bench-w2v"]),
        (["train", "--res"], ["--resume", "--resume-or-start"]),
        (["train", "--worker"], ["--worker-num", "--workers"]),
        (["check-data", "--strict", "--re"], ["--report"]),
        (["export", "--format", "w"], ["word2vec", "word2vec-text"]),
        (["train", "--model", "s"], ["shared_bottom", "sasrec"]),
        (["t"], ["train", "tune"]),
        (["train", "--data", ""], []),
    ],
    ids=str,
)
def test_completion(words, expected):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _rectool "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    assert output_of("bash", "-c", script, ROOT / "cli/completion.bash", RECTOOL, *words).split() == expected


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no toolkit to spoil")
def test_a_toolkit_that_refuses_the_compiler_costs_only_the_gpu():
    Path("too-new-g++").write_text("#!/bin/sh\necho unsupported GNU version >&2; exit 1\n")
    Path("too-new-g++").chmod(0o755)
    variables = os.environ | {"CUDAHOSTCXX": os.path.abspath("too-new-g++")}
    done = subprocess.run(["cmake", "-S", ROOT, "-B", "."], capture_output=True, text=True, env=variables)
    assert done.returncode == 0 and "Building without CUDA" in done.stderr, done.stderr
    assert "kernels/no_cuda/gpu.cpp" in Path("CMakeFiles/rectool_gpu.dir/Unity/unity_0_cxx.cxx").read_text()
