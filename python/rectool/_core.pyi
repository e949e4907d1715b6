from typing import Any

from numpy.typing import NDArray

def write_parquet(table: object, path: bytes, /) -> None: ...

class LoadedModel:
    def __init__(self, run: bytes, checkpoint: str | None, settings: list[str], /) -> None: ...
    @property
    def checkpoint(self) -> bytes: ...
    def score_files(self, files: list[bytes], /) -> dict[str, NDArray[Any]]: ...
    def score_table(self, table: object, /) -> dict[str, NDArray[Any]]: ...
    def recommend(
        self,
        users: list[str],
        history: list[tuple[str, str | None]],
        similar: list[str],
        top: int,
        seen: str | None,
        among: list[str] | None,
        exclude: list[str],
        /,
    ) -> dict[str, NDArray[Any]]: ...
