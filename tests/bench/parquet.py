"""Training from Parquet, against the row cache."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
from common import DENSE, Figure, in_turn, medians, ratios_of, rectool
from scale import peak_bytes
from speed import lr_job


def as_table(slot_text):
    """The rows of `synth --shape criteo`, with the types that a warehouse would give them."""
    values = defaultdict(list)
    for token in slot_text.split():
        name, _, value = token.partition(":")
        values[name].append(value)
    numbers = np.array(values.pop("dense_feature"), np.float32)
    columns = {name: np.array(texts, np.int64) for name, texts in values.items()}
    return pyarrow.table(columns | {"dense_feature": pyarrow.FixedSizeListArray.from_arrays(numbers, DENSE)})


def parquet():
    cached = [*lr_job(), "data.cache=cache"]
    rectool(*cached)
    table = pyarrow.concat_tables(as_table(part.read_text()) for part in sorted(Path("long/train").iterdir()))
    pyarrow.parquet.write_table(table, "rows.parquet")
    from_parquet = [*lr_job(), "data.train=rows.parquet", "data.format=parquet"]
    rounds = in_turn(*(lambda job=job: rectool(*job)["rows_per_second"] for job in (from_parquet, cached)))
    detail = "{:,.0f} rows/s against {:,.0f}".format(*medians(rounds))
    yield Figure("Logistic regression from Parquet against the cache", ratios_of(rounds), 1, detail)

    pyarrow.parquet.write_table(pyarrow.concat_tables([table] * 10), "longer.parquet")
    peaks = [peak_bytes([*from_parquet, f"data.train={name}.parquet"]) / 2**20 for name in ("longer", "rows")]
    detail = "{:.0f} MiB against {:.0f}".format(*peaks)
    yield Figure("Peak memory on ten times the rows of Parquet", ratios_of([peaks]), 1.2, detail, at_most=True)
