"""Prints the vectors of one value, from the stored files alone: python embedding.py RUN_OR_CHECKPOINT SLOT VALUE

It needs numpy, safetensors and xxhash, and uses only the format that docs/checkpoints.md describes.
"""

import json
import re
import sys
import unicodedata
from pathlib import Path

import numpy as np
import xxhash
from safetensors import safe_open


def normalized(value: str, is_boolean: bool) -> str:
    truths = {"true": "1", "false": "0"}
    if is_boolean:
        truths |= {"t": "1", "yes": "1", "y": "1", "f": "0", "no": "0", "n": "0"}
    whole = re.fullmatch(r"(-?(0|[1-9][0-9]{0,19}))\.0+", value)
    if whole and int(whole[2]) < 2**64:
        return whole[1]
    return truths.get(value.lower(), unicodedata.normalize("NFC", value))


def key_of(value: str, buckets: int | None) -> int:
    digest = int(xxhash.xxh3_64_intdigest(value.encode()))
    if buckets:
        return digest % buckets
    is_id = value.isascii() and value.isdigit() and str(int(value)) == value and int(value) < 2**64
    return int(value) if is_id else digest


def part_of(key: int, parts: int) -> int:
    mask = 2**64 - 1
    mixed = key ^ 0x9E3779B97F4A7C15
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 & mask
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB & mask
    return (mixed ^ mixed >> 31) * parts >> 64


def checkpoint_of(path: Path) -> Path:
    if (path / "manifest.json").exists():
        return path
    if not (path / "result.json").exists():
        sys.exit(f"{path} is neither a checkpoint nor a run that has ended")
    kept = Path(json.loads((path / "result.json").read_text(encoding="utf-8"))["checkpoint"])
    return path / "checkpoints" / kept.name  # the run may have been moved


def vectors_of(checkpoint: Path, slot: str, value: str) -> dict[str, list[float]]:
    """By embedding layer."""
    manifest = json.loads((checkpoint / "manifest.json").read_text(encoding="utf-8"))
    tables = manifest["tables"]
    name = next((name for name, table in tables.items() if slot in table["slots"]), None)
    if name is None:
        sys.exit(f"the model has no sparse slot {slot!r}")
    if tables[name].get("keys") == "normalized":
        value = normalized(value, slot in tables[name].get("boolean_slots", []))
    key = np.uint64(key_of(value, tables[name].get("hash")))

    parts = manifest.get("parts")
    stem = f"model-{part_of(int(key), parts):05}-of-{parts:05}" if parts else "model"
    with safe_open(checkpoint / f"{stem}.safetensors", framework="numpy") as tensors:
        keys = tensors.get_tensor(f"table/{name}/keys")
        row = int(np.searchsorted(keys, key))
        if row == len(keys) or keys[row] != key:
            sys.exit(f"{value!r} has no row, so the model reads it as zeros")
        weights = tensors.get_slice(f"table/{name}/weights")[row : row + 1][0]  # reads only this row
    return {layer: weights[first:end].tolist() for layer, (first, end) in tables[name]["columns"].items()}


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    print(json.dumps(vectors_of(checkpoint_of(Path(sys.argv[1])), sys.argv[2], sys.argv[3])))
