"""A saved model that scores in Python's own process."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, cast

from numpy.typing import NDArray

from . import _core
from ._arguments import Data, File, Settings, Table, assignments, files_in

Columns = dict[str, NDArray[Any]]
Ids = str | int | Iterable[Any]


def texts(ids: Ids) -> list[str]:
    return [str(each) for each in (ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids])]


class Model:
    """Any number of threads may use it at once. It does not hold the GIL while it works."""

    def __init__(self, loaded: _core.LoadedModel) -> None:
        self._loaded = loaded

    def __repr__(self) -> str:
        return f"<rectool.Model of {self.checkpoint}>"

    @property
    def checkpoint(self) -> str:
        return os.fsdecode(self._loaded.checkpoint)

    def predict(self, data: Data) -> Columns:
        """Gives the columns of `rectool predict`, with a value for each row. A skipped row has NaN."""
        if (files := files_in(data)) is not None:
            return self._loaded.score_files(list(map(os.fsencode, files)))
        return self._loaded.score_table(cast(Table, data).__arrow_c_stream__())

    def recommend(
        self,
        users: Ids = "",
        *,
        history: Iterable[Mapping[str, Any]] = (),
        top: int = 10,
        seen: Literal["keep", "drop"] | None = None,
        among: Ids | None = None,
        exclude: Ids = (),
    ) -> Columns:
        """Gives the columns of `rectool recommend`. Each event of `history` has an `item`, and may have a `time`."""
        events = [(str(each["item"]), None if each.get("time") is None else str(each["time"])) for each in history]
        listed = None if among is None else texts(among)
        return self._loaded.recommend(texts(users), events, [], top, seen, listed, texts(exclude))

    def similar(self, items: Ids, *, top: int = 10, among: Ids | None = None, exclude: Ids = ()) -> Columns:
        """Gives the columns of `rectool recommend --similar`."""
        listed = None if among is None else texts(among)
        return self._loaded.recommend([], [], texts(items), top, None, listed, texts(exclude))


def load(run: File, *, checkpoint: str | int | None = None, settings: Settings | None = None) -> Model:
    """Opens a run's model. `settings` takes the keys that `rectool predict --set` does."""
    which = None if checkpoint is None else str(checkpoint)
    return Model(_core.LoadedModel(os.fsencode(run), which, assignments(settings)))
