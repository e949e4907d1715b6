import pytest
from processes import Processes


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def processes():
    with Processes() as started:
        yield started
