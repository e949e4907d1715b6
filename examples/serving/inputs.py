"""Turns rows of text into the inputs of an exported model, by the rules under "Values" in docs/data.md."""

import itertools
import re
import unicodedata
from datetime import UTC, datetime
from typing import Any

import numpy as np
import xxhash

Row = dict[str, str]
Slot = dict[str, Any]

TRUTHS = {"true": "1", "false": "0"}
SHORT_TRUTHS = {"t": "1", "yes": "1", "y": "1", "f": "0", "no": "0", "n": "0"}
QUOTED_ITEM = r"'(?:\\.|[^'\\])*'" + r'|"(?:\\.|[^"\\])*"'


def is_id(text: str) -> bool:
    return bool(re.fullmatch("0|[1-9][0-9]{0,19}", text)) and int(text) < 2**64


def key(text: str, buckets: int | None) -> int:
    if is_id(text) and not buckets:
        return int(text)
    return int(xxhash.xxh3_64_intdigest(text.encode())) % (buckets if text and buckets else 2**64)


def list_items(text: str) -> list[str]:
    """Cuts a list as JSON, Python, NumPy or PostgreSQL prints it."""
    plain = r"[^,\s][^,]*" if text[0] == "{" or "," in text else r"\S+"
    items: list[str] = re.findall(f"{QUOTED_ITEM}|{plain}", text[1:-1])
    return [re.sub(r"\\(.)", r"\1", item[1:-1]) if item[0] in "'\"" else item for item in items]


def words(text: str) -> list[str]:
    """Gives the runs of letters and digits. Each Chinese or Japanese character is a word."""
    found: list[str] = []
    for is_word, run in itertools.groupby(text.casefold(), lambda each: unicodedata.category(each)[0] in "LMN"):
        if is_word:
            found += re.findall("[\u3040-\u9fff]|[^\u3040-\u9fff]+", "".join(run))
    return found


def instant(text: str) -> datetime:
    if not re.fullmatch(r"[0-9.]+", text):
        time = datetime.fromisoformat(text.replace("/", "-").removesuffix("UTC").strip())
        return time.astimezone(UTC) if time.tzinfo else time
    seconds = float(text)
    while seconds >= 4.1e9:  # It counts milliseconds, microseconds or nanoseconds.
        seconds /= 1000
    return datetime.fromtimestamp(seconds, UTC)


class InputMaker:
    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = schema
        self.normalizes = schema["keys"] == "normalized"
        self.missing_numbers = {"", *(word.casefold() for word in schema["missing"])}

    def inputs(self, rows: list[Row]) -> dict[str, Any]:
        inputs: dict[str, Any] = {}
        for name, slot in self.schema["sparse"].items():
            bags = [self.entries(row, name) for row in rows]
            keys = np.zeros((len(rows), max([1, *map(len, bags)])), np.uint64)
            weights = np.zeros(keys.shape, np.float32)
            for row, bag in enumerate(bags):
                for place, (text, weight) in enumerate(bag):
                    keys[row, place], weights[row, place] = key(text, slot["hash"]), weight
            inputs[f"keys/{name}"] = keys.view(np.int64)
            inputs[f"counts/{name}"] = np.array([len(bag) for bag in bags], np.int64)
            if slot["weighted"]:
                inputs[f"weights/{name}"] = weights
        for name, slot in self.schema["dense"].items():
            inputs[f"dense/{name}"] = np.array([self.vector(row[name].strip(), slot) for row in rows], np.float32)
        return inputs

    def entries(self, row: Row, name: str) -> list[tuple[str, float]]:
        slot = self.schema["sparse"][name]
        bag = self.bag(self.cell(row, name, slot), slot)
        if "weights" in slot and bag:
            cell = row[slot["weights"]]
            weights = filter(None, self.pieces(cell, slot["separator"]) if slot["separator"] else [cell])
            bag = [(text, float(weight)) for (text, _), weight in zip(bag, weights, strict=True)]
        if "aligned_with" in slot and not bag:
            return [("", 1.0)] * len(self.entries(row, slot["aligned_with"]))
        return bag[-slot.get("sequence", 0) :]

    def cell(self, row: Row, name: str, slot: Slot) -> str:
        text = row[slot.get("hour_of") or slot.get("weekday_of") or name].strip(" \t")
        if "hour_of" not in slot and "weekday_of" not in slot:
            return text
        if text.casefold() in self.missing_numbers:
            return ""
        return str(instant(text).hour if "hour_of" in slot else instant(text).isoweekday())

    def pieces(self, text: str, separator: str) -> list[str]:
        is_list = self.normalizes and re.fullmatch(r"\[.*\]|\{.*\}|\((.*,.*)?\)", text, re.DOTALL)
        return [piece.strip(" \t") for piece in (list_items(text) if is_list else text.split(separator))]

    def canonical(self, text: str, slot: Slot) -> str:
        """Gives the text that the key is made from. It is empty for a missing value."""
        if not self.normalizes:
            return text
        whole = re.fullmatch(r"(-?([0-9]+))\.0+", text)
        text = whole[1] if whole and is_id(whole[2]) else text
        if text in self.schema["missing"]:
            return ""
        truths = TRUTHS | SHORT_TRUTHS if slot["boolean"] else TRUTHS
        return truths.get(text.lower(), unicodedata.normalize("NFC", text))

    def bag(self, cell: str, slot: Slot) -> list[tuple[str, float]]:
        if not self.canonical(cell, slot):
            return []
        keeps_places = "sequence" in slot and not slot["words"]
        bag = []
        for piece in self.pieces(cell, slot["separator"]) if slot["separator"] else [cell]:
            if not piece and not (keeps_places and slot["separator"].strip()):
                continue
            has_weight = slot["weighted"] and "weights" not in slot and ":" in piece
            value, weight = piece.rsplit(":", 1) if has_weight else (piece, "1")
            text = self.canonical(value, slot)
            texts = words(text) if slot["words"] else [text]
            bag += [(each, float(weight)) for each in texts if each or keeps_places]
        return bag

    def vector(self, cell: str, slot: Slot) -> list[float]:
        pieces = [] if cell.casefold() in self.missing_numbers else self.pieces(cell, slot["separator"] or ",")
        missing = "nan" if slot["quantile"] else "0"
        texts = [missing if piece.casefold() in self.missing_numbers else piece for piece in pieces]
        return [float((TRUTHS | SHORT_TRUTHS).get(text.lower(), text)) for text in texts or [missing] * slot["dim"]]
