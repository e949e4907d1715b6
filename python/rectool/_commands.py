"""The commands that run in a process of their own, so that signals, clusters and crashes behave as in a shell."""

import ctypes
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, cast

from . import _core
from ._arguments import Data, File, Settings, Table, assignments, files_in
from ._errors import error_for

EXECUTABLE = Path(__file__).parent / "bin" / "rectool"
PR_SET_PDEATHSIG = 1
Result = dict[str, Any]
Columns = str | Sequence[str]


def main() -> NoReturn:
    os.execv(EXECUTABLE, ["rectool", *sys.argv[1:]])


def as_flags(options: dict[str, Any]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            flags += [f"{flag}={each}" for each in (value if isinstance(value, list | tuple) else [value])]
    return flags


def start(command: list[str]) -> "subprocess.Popen[bytes]":
    """In a session of its own, rectool gets a Ctrl-C only from here. With the terminal's as well, it would not save.

    If Python is killed, rectool saves and stops too, so that it does not keep its run locked.
    """
    stop_with_parent = functools.partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, int(signal.SIGTERM))
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True, preexec_fn=stop_with_parent
    )


def finish(process: "subprocess.Popen[bytes]") -> bytes:
    """A first Ctrl-C lets rectool save and stop, and a second ends it at once."""
    try:
        return process.communicate()[0]
    except BaseException:
        process.send_signal(signal.SIGINT)
        try:
            process.communicate()
        finally:
            process.kill()
        raise


def run_command(words: list[str], tables: dict[str, Data | None], settings: Settings | None, **options: Any) -> Result:
    with tempfile.TemporaryDirectory(prefix="rectool-") as directory:
        for name, data in tables.items():
            options[name] = None if data is None else files_in(data)
            if data is not None and options[name] is None:
                options[name] = os.path.join(directory, f"{name}.parquet")
                _core.write_parquet(cast(Table, data).__arrow_c_stream__(), os.fsencode(options[name]))
        command = [str(EXECUTABLE), *words, *as_flags(options | {"set": assignments(settings), "json": True})]
        with start(command) as process:
            output = finish(process)
    result: Result = json.loads(output or "{}")
    if process.returncode != 0:
        raise error_for(process.returncode, result.get("error", f"rectool ended with status {process.returncode}"))
    return result


def train(
    data: Data | None = None,
    *,
    label: Columns | None = None,
    user: str | None = None,
    item: str | None = None,
    time: str | None = None,
    ignore: Columns | None = None,
    valid: Data | None = None,
    model: str | None = None,
    config: File | None = None,
    settings: Settings | None = None,
    output: File | None = None,
    init_from: File | None = None,
    overwrite: bool = False,
    resume: bool = False,
) -> Result:
    """Runs `rectool train`, and gives its JSON. The arguments are its flags, and `settings` is its --set."""
    columns = {"label": label, "user": user, "item": item, "time": time, "ignore": ignore}
    run = {"output": output, "init_from": init_from, "overwrite": overwrite, "resume": resume}
    return run_command(
        ["train"], {"data": data, "valid": valid}, settings, model=model, config=config, **columns, **run
    )


def evaluate(
    run: File,
    data: Data | None = None,
    *,
    by: str | None = None,
    importance: bool = False,
    groups: Sequence[Sequence[str]] = (),
    report: File | None = None,
    checkpoint: str | int | None = None,
    settings: Settings | None = None,
) -> Result:
    """Runs `rectool eval`, and gives its JSON. Each of the `groups` has columns that are permuted together."""
    permuting = {"importance": importance, "group": [",".join(group) for group in groups], "report": report}
    return run_command(["eval"], {"data": data}, settings, run=run, by=by, checkpoint=checkpoint, **permuting)


def compare(
    a: File,
    b: File,
    data: Data | None = None,
    *,
    seeds: int | None = None,
    report: File | None = None,
    settings: Settings | None = None,
) -> Result:
    """Runs `rectool compare` on two configs or two runs, and gives its JSON."""
    return run_command(
        ["compare", os.path.abspath(a), os.path.abspath(b)], {"data": data}, settings, seeds=seeds, report=report
    )


def tune(
    data: Data | None = None,
    *,
    label: Columns | None = None,
    user: str | None = None,
    item: str | None = None,
    time: str | None = None,
    ignore: Columns | None = None,
    valid: Data | None = None,
    model: str | None = None,
    config: File | None = None,
    settings: Settings | None = None,
    trials: int | None = None,
    budget: str | None = None,
    space: Settings | None = None,
    output: File | None = None,
    overwrite: bool = False,
    resume: bool = False,
) -> Result:
    """Runs `rectool tune`, and gives its JSON. `space` has a list of values for each key."""
    job = {"label": label, "user": user, "item": item, "time": time, "ignore": ignore, "model": model, "config": config}
    search = {"trials": trials, "budget": budget, "space": assignments(space)}
    place = {"output": output, "overwrite": overwrite, "resume": resume}
    return run_command(["tune"], {"data": data, "valid": valid}, settings, **job, **search, **place)
