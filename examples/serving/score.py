"""Scores a CSV file with an exported model, as `rectool predict` does: python score.py MODEL.onnx ROWS.csv"""

import csv
import json
import sys

import onnxruntime
from inputs import InputMaker

session = onnxruntime.InferenceSession(sys.argv[1])
schema = json.loads(session.get_modelmeta().custom_metadata_map["rectool.schema"])
with open(sys.argv[2], newline="", encoding="utf-8-sig") as file:
    rows = [row for row in csv.DictReader(file, skipinitialspace=True) if any(row.values())]

matrices = session.run(None, InputMaker(schema).inputs(rows))
scores = {output.name: matrix.tolist() for output, matrix in zip(session.get_outputs(), matrices, strict=True)}
json.dump(scores, sys.stdout)
