"""Scores a CSV file with an exported model, as `rectool predict` does: python score.py MODEL.onnx ROWS.csv"""

import csv
import json
import re
import sys

import numpy as np
import onnxruntime
import xxhash


def key(text: str, buckets: int | None) -> int:
    if not buckets and re.fullmatch("0|[1-9][0-9]{0,19}", text) and int(text) < 2**64:
        return int(text)
    return int(xxhash.xxh3_64_intdigest(text.encode())) % (buckets or 2**64)


def pieces(cell: str, separator: str) -> list[str]:
    stripped = (piece.strip(" \t") for piece in (cell.split(separator) if separator else [cell]))
    return [piece for piece in stripped if piece]


def number(text: str) -> float:
    return 0.0 if text.upper() in ("NA", "N/A", "NULL", "\\N") else float(text)


session = onnxruntime.InferenceSession(sys.argv[1])
schema = json.loads(session.get_modelmeta().custom_metadata_map["rectool.schema"])
with open(sys.argv[2], newline="", encoding="utf-8-sig") as file:
    rows = [row for row in csv.DictReader(file, skipinitialspace=True) if any(row.values())]

inputs = {}
for name, slot in schema["sparse"].items():
    bags = [pieces(row[name], slot["separator"]) for row in rows]
    keys = np.zeros((len(rows), max([1, *map(len, bags)])), np.uint64)
    weights = np.zeros(keys.shape, np.float32)
    for r, bag in enumerate(bags):
        for i, value in enumerate(bag):
            text, weight = value.rsplit(":", 1) if slot["weighted"] else (value, "1")
            keys[r, i], weights[r, i] = key(text, slot["hash"]), float(weight)
    inputs[f"keys/{name}"] = keys.view(np.int64)
    inputs[f"counts/{name}"] = np.array([len(bag) for bag in bags], np.int64)
    if slot["weighted"]:
        inputs[f"weights/{name}"] = weights
for name, slot in schema["dense"].items():
    values = [[number(text) for text in pieces(row[name], slot["separator"])] for row in rows]
    inputs[f"dense/{name}"] = np.array([each if any(each) else [0] * slot["dim"] for each in values], np.float32)

scores = dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))
json.dump({name: matrix.tolist() for name, matrix in scores.items()}, sys.stdout)
