"""Turns Python's values into what the command line takes."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol


class Table(Protocol):
    """A table of pandas, Polars, Arrow or any other library that has Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


File = str | os.PathLike[str]
Data = File | Sequence[File] | Table
Settings = Mapping[str, Any]


def files_in(data: Data) -> list[str] | None:
    """Gives None for a table."""
    if hasattr(data, "__arrow_c_stream__"):
        return None
    files = data if isinstance(data, list | tuple) else [data]
    if not files or not all(isinstance(each, str | os.PathLike) for each in files):
        raise TypeError("expected a path, a list of paths, or a table of pandas, Polars or Arrow")
    return [os.path.abspath(each) for each in files]


def plain(value: Any) -> Any:
    """Paths and NumPy's values are not JSON."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def assignments(settings: Settings | None) -> list[str]:
    """JSON is YAML too. None unsets a key."""
    return [
        f"{key}={'' if value is None else json.dumps(value, default=plain, ensure_ascii=False)}"
        for key, value in (settings or {}).items()
    ]
