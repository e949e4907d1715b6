"""The manual has every key, default and flag, and no link that leads nowhere."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from harness import ROOT, as_csv, clicks, error, job, result, run, tensor_bytes, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# What NAME stands for in a section's heading.
NAMES = {"data.label": "click", "data.sparse": "user", "data.dense": "price"}
# And the placeholders of a setting.
STAND_INS = {"COMMAND": "cat", "DIR": "cache", "N": "2"}
CLICKS = "data: {train: train.csv, label: {click: {}}, sparse: [user, shop], dense: [price]}"
EVENTS = "data: {train: train.csv, user: user, item: shop}"
HISTORY = "data.sparse={user: {}, shop: {}, buy: {table: shop, sequence: 2}}"
TIMED = "data: {train: train.csv, user: user, item: shop, time: price}\nmodel: {type: sasrec}"
WORDS = "data: {train: text.txt}\nmodel: {type: word2vec}"


@dataclass
class Entry:
    """A row of docs/config.md, under one of the settings of its `With` column."""

    config: str
    section: str
    key: str
    default: str
    settings: tuple

    def __str__(self):
        return " ".join([f"{self.section}.{self.key}", *self.settings])


def tables(page):
    """Each row of a page's tables, by column, with its heading."""
    heading, columns = "", []
    for line in (ROOT / "docs" / page).read_text().splitlines():
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] if line.startswith("|") else []
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif cells and columns and cells[0] != "---":
            yield heading, dict(zip(columns, cells, strict=True))
        columns = (columns or cells) if cells else []


def code(text):
    return [each.replace("\\|", "|") for each in re.findall("`([^`]+)`", text)]


def entries():
    for heading, row in tables("config.md"):
        config = {"word2vec": WORDS, "two_tower": EVENTS, "sasrec": TIMED}.get(heading, CLICKS)
        section = heading.strip("`") if "`" in heading else ""
        if section.endswith(".NAME"):
            section = section.replace("NAME", NAMES[section.removesuffix(".NAME")])
        first, *others = code(row.get("With", "")) or [""]
        name, _, value = first.partition(": ")
        contexts = [(f"{section}.{name}={STAND_INS.get(each, each)}",) for each in (value, *others)] if first else [()]
        for key in code(row["Key"]):
            parent, _, leaf = f"{section}.{key}".strip(".").rpartition(".")
            yield from (Entry(config, parent, leaf, row["Default"], each) for each in contexts)


ENTRIES = list(entries())


@pytest.fixture(autouse=True)
def data():
    write("train.csv", as_csv(row | {"buy": row["click"] * (row["shop"] % 2)} for row in clicks(200)))
    write("text.txt", "a b c d e f g h\n" * 100)


def prepare(config, settings):
    write("job.yaml", config)
    needs = {
        "model.type=esmm": "data.label=[click, buy]",
        "model.type=din": HISTORY,
        "model.type=bst": HISTORY,
        "data.label.click.type=class": "data.label.click.classes=2",
        "train.schedule.type=linear": "train.max_steps=9",
    }
    return [*settings, *(needs[each] for each in settings if each in needs)]


def resolved(config, settings, section):
    settings = prepare(config, settings)
    if config != CLICKS:
        run(*job(*settings), "--overwrite")
    else:
        # The config is written even where the rows do not fit it.
        Path("run").mkdir(exist_ok=True)
        run(
            "check-data",
            "-c",
            "job.yaml",
            "--write-config",
            "run/config.yaml",
            "--set",
            "data.shuffle=",
            *settings,
            code=None,
        )
    node = yaml.load(Path("run/config.yaml").read_text(), yaml.BaseLoader)
    for name in filter(None, section.split(".")):
        node = node.get(name, {})
    return node


def same(written, documented):
    try:
        return float(written) == float(documented)
    except (TypeError, ValueError):
        return written in (documented, yaml.load(documented, yaml.BaseLoader))


def keys_in(config, settings, section):
    message = error(*job(*prepare(config, settings), f"{section}.zzz=1".lstrip(".")), code=2)
    return set(message.split("the keys here are ")[1].split(", "))


def choices_of(key):
    return error(*job(*prepare(CLICKS, ()), f"{key}=zzz"), code=2).split("one of ")[1].split(", ")


@pytest.mark.parametrize("entry", [each for each in ENTRIES if re.fullmatch("(`[^`]+`)?", each.default)], ids=str)
def test_a_default_is_as_documented(entry):
    written = resolved(entry.config, entry.settings, entry.section).get(entry.key)
    if not entry.default:
        assert written is None
    elif written is not None:
        assert same(written, *code(entry.default))
    else:
        # The saved config leaves out what most runs have no use for.
        write("job.yaml", entry.config)
        given = f"{entry.section}.{entry.key}={code(entry.default)[0]}"
        first, second = (
            result(*job(*entry.settings, "train.max_steps=3", *more, output=name))
            for name, more in {"first": [], "second": [given]}.items()
        )
        assert tensor_bytes(first) == tensor_bytes(second) and first["metrics"] == second["metrics"]


def test_the_documented_keys_are_exactly_those_that_are_read():
    documented = {(entry.section, entry.key) for entry in ENTRIES}
    documented |= {("train.sparse_optimizer", key) for section, key in documented if section == "train.optimizer"}
    contexts = {(entry.config, entry.settings, entry.section) for entry in ENTRIES}
    contexts |= {(WORDS, (), section) for section in ("", "train.schedule", "cluster")}
    for key in (
        "model.type",
        "train.optimizer.type",
        "train.sparse_optimizer.type",
        "train.schedule.type",
        "cluster.mode",
    ):
        values = set(choices_of(key)) - {"graph", "word2vec", "two_tower", "sasrec"}
        contexts |= {(CLICKS, (f"{key}={value}",), key.rpartition(".")[0]) for value in values}
    read = {
        (section, key)
        for config, settings, section in contexts
        if "model.type=graph" not in settings
        for key in keys_in(config, settings, section)
    }
    assert read == documented - {("model", "layers")}


def test_every_layer_and_option_is_documented():
    rows = [row for _, row in tables("models.md") if "Output" in row]
    options = {kind: code(row["Options"]) for row in rows for kind in code(row["Type"])}
    slots = "sparse: {user: {separator: '|'}, shop: {}, buy: {}, seen: {sequence: 2}}, dense: {price: {transform: quantile}}"
    write("train.csv", as_csv(row | {"buy": 1, "seen": 1} for row in clicks(200)))
    write("job.yaml", f"data: {{train: train.csv, label: click, {slots}}}")
    layers = "e: {type: embedding, dim: 2}, one: {type: linear, input: e, units: 1}, s: {type: split, input: e}"
    layers += ", two: {type: embedding, dim: 2, slots: [shop, buy]}, last: {type: pool, input: s}"
    graph = "model={type: graph, layers: {" + layers + ", it: %s, out: {type: head, input: it}}}"
    assert set(options) == set(error(*job(graph % "{type: zzz}"), code=2).split("one of ")[1].split(", "))
    needs = {
        "embedding": "dim: 2",
        "dense": "slots: price",
        "dense_embedding": "input: price, dim: 2",
        "quantile_embedding": "dim: 2",
        "pair_embedding": "dim: 2, slots: [shop, buy]",
        "bag_pairs": "input: e",
        "linear": "input: e, units: 2",
        "dropout": "input: e, rate: 0.1",
        "cross": "input: e, form: matrix",
        "mixture": "input: [e, e], gate: e",
        "head": "input: one",
        "ffm": "input: two",
        "cin": "input: e, units: 2",
        "sequence": "dim: 2",
        **dict.fromkeys(["flatten", "positions", "self_attention", "pool"], "input: s"),
        **dict.fromkeys(["append", "target_attention"], "input: s, target: last"),
    }
    del options["retrieval"]  # Its options are those of the preset, and it takes no data with a label.
    for kind, documented in options.items():
        message = error(*job(graph % f"{{type: {kind}, {needs.get(kind, 'input: [e, e]')}, zzz: 1}}"), code=2)
        read = set(message.split("the keys here are ")[1].split(", "))
        assert read - {"type", "input", "batch_norm", "activation", "dropout"} <= {
            each.split(":")[0] for each in documented
        }


def test_every_command_and_flag_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    commands = re.findall(r"^  ([a-z][-a-z0-9]+)  ", run("--help").stdout, re.MULTILINE)
    assert len(commands) == 13
    for command in commands:
        assert re.search(rf"^## .*\b{command}\b", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
        for spellings in re.findall(
            r"^ {2,10}(-[-\w, ]*?)(?:\s[A-Z]|  |$)", run(command, "--help").stdout, re.MULTILINE
        ):
            assert any(flag.strip() in manual for flag in spellings.split(",")), spellings


def test_every_warning_is_documented():
    sources = (path.read_text() for top in ("cli", "core", "eval", "net") for path in (ROOT / top).rglob("*.cpp"))
    given = {name for text in sources for name in re.findall(r'(?:warn|give_up)\(\s*"(\w+)"', text)}
    documented = {name for _, row in tables("metrics.md") if "Code" in row for name in code(row["Code"])}
    assert given == documented - {"shift_..."}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_files_that_the_architecture_page_names_exist():
    paths = re.findall(r"`(\w+/[\w/.-]*)`", (ROOT / "docs/architecture.md").read_text())
    assert len(paths) > 30 and not [path for path in paths if not (ROOT / path).exists()]
