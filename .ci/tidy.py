"""Runs clang-tidy on every translation unit of a build, except those that passed before exactly as they are now."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rectool" / "tidy"
TIDY = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]
LEFT_OUT = {"-Werror", "-fvect-cost-model=dynamic"}  # clang does not know the second


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def command_of(unit: dict[str, str]) -> list[str]:
    words = shlex.split(unit["command"])
    return [word for word in words[: words.index("-o")] if word not in LEFT_OUT]


def fingerprint(unit: dict[str, str], version: str) -> str:
    """Covers the linter, its settings, the flags and every file that the unit includes, wherever the checkout is."""
    flags = command_of(unit)
    included = shlex.split(output_of([*flags, "-M", unit["file"]]).replace("\\\n", ""))[1:]
    digest = hashlib.sha256((version + " ".join(flags).replace(str(ROOT), "")).encode())
    for path in [ROOT / ".clang-tidy", ROOT / "tests" / ".clang-tidy", *map(Path, included)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(unit: dict[str, str], version: str) -> bool:
    stamp = PASSED / fingerprint(unit, version)
    if stamp.exists():
        return True
    result = subprocess.run(
        [*TIDY, unit["file"], "--", *command_of(unit)[1:]], check=False, capture_output=True, text=True
    )
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(build: str) -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    units = json.loads(Path(build, "compile_commands.json").read_text())
    version = output_of([*TIDY, "--version"])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: passes(unit, version), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
