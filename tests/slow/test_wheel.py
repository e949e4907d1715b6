"""The README's Python example, in a new environment outside the checkout. Each case compiles rectool."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, as_csv, clicks, write


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readme_runs(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_of(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        output_of("venv/bin/pip", "wheel", "--no-deps", ROOT)
    output_of("venv/bin/pip", "install", "polars", *(list(Path().glob("*.whl")) or [f"git+file://{ROOT}"]))
    write("clicks.csv", as_csv(clicks(2000)))
    write("new.csv", as_csv(clicks(3, seed=1)))
    (example,) = re.findall("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert re.fullmatch(r"\[(0\.\d+ *){3}\]\n", output_of("venv/bin/python", "-c", example))
    table = "import polars, rectool; rectool.train(polars.read_csv('clicks.csv'), label='click', output='table')"
    output_of("venv/bin/python", "-c", table)
    assert "click.auc" in output_of("venv/bin/rectool", "eval", "--run", "table", "--data", "clicks.csv")

    (package,) = Path("venv").absolute().glob("lib/*/site-packages/rectool")
    for program in (package / "bin/rectool", *package.glob("_core*.so")):
        lines = [line for line in output_of("ldd", program).splitlines() if "=>" in line and str(package) not in line]
        outside = {line.split()[0].split(".so")[0] for line in lines}
        assert outside <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libgcc_s", "libstdc++"}
