"""Writes one table as each library saves it: python write_tables.py ROWS. It needs the tests' virtual environment."""

import datetime
import decimal
import json
import math
import random
import sys

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.parquet


def make_rows(count):
    draw = random.Random(0)
    for number in range(count):
        shop, cents = draw.randrange(-5, 25), draw.randrange(50, 9000)
        yield {
            "user_id": 2**40 + draw.randrange(50),
            "shop_id": None if number % 11 == 0 else shop,
            "town": None if number % 7 == 0 else draw.choice(["Köln", "Oslo", "a, b", "北京"]),
            "price": None if number % 13 == 0 else cents / 100,
            "fee": decimal.Decimal(cents % 700) / 100,
            "shelf_id": number % 9 - (number == 1500),
            "views": number % 40,
            "member": draw.random() < 0.3,
            "tags": [f"t{tag}" for tag in draw.sample(range(20), draw.randrange(4))],
            "look": [draw.randrange(-64, 64) / 32 for _ in range(3)],
            "born": datetime.date(1980, 1, 1) + datetime.timedelta(days=draw.randrange(9000)),
            "seen_at": datetime.datetime(2026, 1, 1) + datetime.timedelta(seconds=901.5 * number),
            "click": int(draw.random() < 1 / (1 + math.exp(cents / 3000 - shop % 3))),
        }


rows = list(make_rows(int(sys.argv[1])))
table = pyarrow.Table.from_pylist(rows)
with open("rows.jsonl", "w") as file:
    for row in rows:
        print(json.dumps(row | {"fee": float(row["fee"])}, default=str), file=file)
pandas.DataFrame(rows).to_csv("pandas.csv", index=False)
pandas.DataFrame(rows, index=[f"r{n}" for n in range(len(rows))]).astype({"town": "category"}).to_parquet(
    "pandas.parquet"
)
polars.from_arrow(table).write_parquet("polars.parquet")
polars.from_arrow(table).with_columns(polars.col("fee").cast(float)).write_ndjson("polars.jsonl")
duckdb.sql("copy (select * from 'polars.parquet') to 'duckdb.parquet'")
duckdb.sql("copy (select * from 'polars.parquet') to 'duckdb.csv'")
duckdb.sql("copy (select * from 'polars.parquet') to 'by_member' (format parquet, partition_by member)")
for codec in ("none", "gzip", "brotli", "lz4", "zstd"):
    pyarrow.parquet.write_table(table, f"{codec}.parquet", compression=codec, row_group_size=700)
pyarrow.parquet.write_table(table, "spark.parquet", use_deprecated_int96_timestamps=True, use_dictionary=False)

pairs = pyarrow.array([[("k", 1)]] * len(rows), pyarrow.map_(pyarrow.string(), pyarrow.int8()))
pyarrow.parquet.write_table(table.append_column("extras", pairs), "with_map.parquet")
labels = pyarrow.array([None if number == 1234 else row["click"] for number, row in enumerate(rows)])
pyarrow.parquet.write_table(
    table.drop_columns("click").append_column("click", labels), "bad.parquet", row_group_size=500
)
