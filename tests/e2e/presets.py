"""A job with every kind of column, which any preset of labels can be trained on."""

import random

from harness import as_csv, write

CONFIG = """data:
  train: train.csv
  label: click
  user: user
  item: item
  time: at
  join: {item: items.csv}
  negative_sample_rate: 0.25
  sparse:
    user:
    item: {size: 40}
    shop: {hash: 7}
    tags: {separator: "|"}
    brand:
    hour: {hour_of: at}
  dense: {price: {transform: quantile}, age: {transform: log1p}, place: {dim: 2}}
train: {epochs: 1, batch_size: 32}
"""
ONE_LABEL = ["lr", "fm", "ffm", "dnn", "wide_deep", "deepfm", "xdeepfm", "dcn", "dcn_v2", "dlrm", "autoint"]
ONE_LABEL += ["final_mlp", "ncf", "din", "bst"]
TWO_LABELS = ["shared_bottom", "mmoe", "ple", "esmm"]


def rows_with_gaps(count, seed):
    draw = random.Random(seed)
    for i in range(count):
        click = draw.randrange(2)
        yield {
            "click": click,
            "buy": click * draw.randrange(2),
            "user": f"u{draw.randrange(8 + seed)}",
            "item": draw.randrange(30 + 9 * seed),
            "at": f"2026-01-{1 + draw.randrange(28):02} {draw.randrange(24):02}:00:00",
            "shop": None if i % 5 == 0 else f"shop é{draw.randrange(20)}",
            "tags": [f"t{tag}" for tag in draw.sample(range(9), i % 4)],
            "price": None if i % 7 == 0 else round(draw.uniform(0, 50), 2),
            "age": draw.randrange(90),
            "place": [i % 3 / 2, -0.25],
        }


def as_cells(row):
    cells = {name: "|".join(map(str, value)) if isinstance(value, list) else value for name, value in row.items()}
    return {name: "" if value is None else value for name, value in cells.items()}


def preset_job(preset):
    """Writes the job and new.csv, and gives the settings of that preset."""
    write("train.csv", as_csv(map(as_cells, rows_with_gaps(300, 0))))
    write("new.csv", as_csv(map(as_cells, rows_with_gaps(300, 1))))
    write("items.csv", as_csv({"item": item, "brand": f"b{item % 4}"} for item in range(35)))
    write("job.yaml", CONFIG)
    labels = ["data.label=[click, buy]", "data.negative_sample_rate="] if preset in TWO_LABELS else []
    return [f"model.type={preset}", *labels]
