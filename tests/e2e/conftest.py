import shutil
from pathlib import Path

import harness
import pytest
from processes import Processes


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def emulated(monkeypatch, tmp_path):
    """From here on `rectool` is the build on an emulated GPU. Gives the directory of the stand-in libraries."""
    build = Path(harness.RECTOOL).parent
    libraries = shutil.copytree(build / "stand_ins", tmp_path / "libraries", symlinks=True)
    monkeypatch.setattr(harness, "RECTOOL", str(build / "tests" / "rectool_emulated"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return libraries


@pytest.fixture
def processes():
    with Processes() as started:
        yield started
