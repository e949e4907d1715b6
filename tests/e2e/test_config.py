"""No setting is ignored or guessed at, and the command line explains itself."""

import re
from pathlib import Path

import pytest
import yaml
from harness import ROOT, SMALL, as_csv, click_job, clicks, error, job, result, run, tensor_bytes, write

DATA = "data: {train: absent.csv, label: click, sparse: [user, shop]}\n"
BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{b}: &{b} [{', '.join(['*' + a] * 9)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "train:\n  optimizer: {learning_rte: 0.5}",
            "job.yaml:3: train.optimizer.learning_rte: not a key of adam; did you mean 'lr'?",
        ),
        ("train:\n  epochs: 1\n  epochs: 2", "job.yaml:4: 'epochs' is given twice, first at job.yaml:3"),
        ("train: {optimizer: {type: adagrad, momentum: 0.9}}", "train.optimizer.momentum: not a key of adagrad"),
        ("train: {epoch: 2}", "job.yaml:2: train.epoch: unknown key; did you mean 'epochs'?"),
        ("trian: {epochs: 2}", "job.yaml:2: trian: unknown key; did you mean 'train'?"),
        ("train: {epochs: 2, patience: 1}", "train.patience: does not apply"),
        ("train: {optimizer: {lr: .nan}}", "train.optimizer.lr: expected a finite number > 0, found '.nan'"),
        ("train: {optimizer: {lr: inf}}", "train.optimizer.lr: expected a finite number > 0, found 'inf'"),
        ("train: {batch_size: 010}", "train.batch_size: expected a whole number from 1 to 16777216, found '010'"),
        ("train: {batch_size: 0}", "train.batch_size: expected a whole number from 1 to 16777216, found '0'"),
        ("train: {checkpoint_every: 5min}", "a time such as 30s"),
        ("train: {monitor: click.acu}", "did you mean 'click.auc'?"),
        ("train: {epochs: 1, schedule: plateau}", "needs validation data"),
        ("train: {schedule: linear}", "needs an end"),
        ("train: 3", "job.yaml:2: train: expected `key: value` pairs, found '3'"),
        ("model: {type: lr, hidden: [8]}", "model.hidden: not a key of lr"),
        ("model: {type: deepmf}", "did you mean 'deepfm'?"),
        ("model: {dropout: 1}", "model.dropout: expected a number in [0, 1), found '1'"),
        ("model: {type: mmoe, task_weights: {clik: 2}}", "did you mean 'click'?"),
        ("model: {type: esmm}", "two binary labels"),
        ("eval: {metrics: [gauc]}", "eval.group_by: required"),
        ("eval: {metrics: [acu]}", "did you mean 'auc'?"),
        ("---\ntrain: {}", "a second starts here"),
        ("train: {epochs: [1", "not valid YAML"),
        ("train:\n\tepochs: 1", "indent with spaces"),
        ("train:\n  seed:\u00a01\n  epochs: 1", "has a no-break space after its colon"),
        ("x: &x [*x]", "an alias refers to the value that holds it"),
        ("x: " + "[" * 600 + "]" * 600, "nested deeper than the limit"),
        (BOMB, "more than the limit of 200,000 values"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_config_is_refused_before_any_data_is_read(text, message):
    write("job.yaml", DATA + text)
    assert message in error(*job(), code=2)
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train.epochs", "expected key=value"),
        ("train.epochs=x", "--set: train.epochs: expected a whole number"),
        ("data.sparse.user={size: 3, hash: 4}", "exclude each other"),
        ("data.sparse.user.table=shpo", "did you mean 'shop'?"),
        ("data.dense=[user]", "'user' is already in data.sparse"),
        ("data.label=[click, buy]", "use shared_bottom, mmoe or ple"),
    ],
)
def test_a_bad_override_is_refused(setting, message):
    write("job.yaml", DATA)
    assert message in error(*job(setting), code=2)


def test_a_metric_that_does_not_fit_the_label_is_refused():
    write("job.yaml", DATA + "eval: {metrics: [auc]}")
    assert "auc does not fit label 'click', which is a number" in error(
        *job("data.label={click: {type: number}}"), code=2
    )


def test_a_model_that_cannot_fit_is_refused_with_the_bytes():
    click_job(100)
    message = error(*job("model.hidden=[1000000, 1000000]"), code=2)
    assert re.search(r"needs [\d.]+ TiB of memory, and [\d.]+ .iB is available", message)


def test_paths_are_relative_to_the_file_and_the_resolved_config_reproduces_the_run():
    write("jobs/rows.csv", as_csv(clicks(200)))
    write(
        "jobs/job.yaml", "data: {train: rows.csv, label: click}\ntrain: {epochs: 9, optimizer: {lr: 2e-4}}\noutput: out"
    )
    first = result("train", "-m", "jobs/job.yaml", "-o", "train.epochs=3", *SMALL, "--set", "train.epochs=2")
    resolved = yaml.safe_load(Path("jobs/out/config.yaml").read_text())
    assert (resolved["train"]["epochs"], resolved["train"]["sparse_optimizer"]["lr"]) == (2, 2e-4)
    assert tensor_bytes(result(*job(config="jobs/out/config.yaml"))) == tensor_bytes(first)


def test_help_has_an_example_for_each_command_and_usage_errors_exit_2():
    commands = re.findall(r"^  ([a-z][a-z0-9-]+)  +[A-Z]", run("--help").stdout, re.MULTILINE)
    assert {"train", "eval", "predict", "check-data", "synth"} <= set(commands)
    for command in commands:
        assert f"Example: rectool {command}" in " ".join(run(command, "--help").stdout.split())
    assert "instruction sets" in run("--version").stdout
    assert "did you mean 'train'?" in error("trian", code=2)
    assert "--bogus" in error("train", "--bogus", code=2)
    assert "--data PATH" in error("train", code=2)
    assert "whole number" in error("synth", "--shape", "criteo", "--output", "x", "--rows=-1", code=2)
    run(code=2)


@pytest.mark.parametrize("config", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_config_trains(config):
    data = yaml.safe_load(config.read_text())["data"]
    if config.stem.startswith("word2vec"):
        text = write("text.txt", "0 1 2 3\n" * 500)
        write("counts.txt", "a 9\nb 8\nc 7\nd 6\n")
        dictionaries = ["data.word_counts=counts.txt"] if "word_counts" in data else []
        assert (
            result(*job("train.max_steps=1", "model.subsample=0", *dictionaries, config=config), "--data", text)[
                "steps"
            ]
            == 1
        )
        return
    if data.get("format") == "criteo":
        lines = ("\t".join(map(str, [row["click"], *[row["shop"]] * 13, *[row["user"]] * 26])) for row in clicks(100))
        assert result(*job(config=config), "--data", write("day_0", "\n".join(lines)))["steps"] == 1
        return
    if "item" in data:
        rows = ({"user": row["user"], "item": row["shop"], "at": row["price"]} | row for row in clicks(100))
        events = write("events.csv", as_csv(rows))
        assert result(*job("train.max_steps=1", config=config), "--data", events)["steps"] == 1
        return
    labels = [data["label"]] if isinstance(data["label"], str) else data["label"]
    rows = [
        {
            name: row[source]
            for source, names in [
                ("click", labels),
                ("shop", data.get("sparse", ["a", "b"])),
                ("price", data.get("dense", [])),
            ]
            for name in names
        }
        for row in clicks(100)
    ]
    path = write("rows.csv", as_csv(rows))
    assert (
        result(
            *job("train.max_steps=1", config=config), "--data", path, *(["--valid", path] if "valid" in data else [])
        )["steps"]
        == 1
    )


@pytest.mark.parametrize("quote", "\"'")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_quote_that_is_never_closed_is_an_error(quote, encoding):
    write("job.yaml", f"{DATA}output: {quote}run\nmodel: {{type: lr}}\n".encode(encoding))
    assert "job.yaml:2: not valid YAML: the quote that opens here is never closed" in error(
        "train", "-c", "job.yaml", code=2
    )


@pytest.mark.parametrize("command", ["sed 's/ #.*//'", "cat # all", "awk '{print}' | grep -v 'a: b'", "! ! cat"])
def test_a_typed_value_is_taken_as_typed(command):
    click_job(10)
    result(*job("train.epochs=1", f"data.pipe_command={command}"))
    assert yaml.safe_load(Path("run/config.yaml").read_text())["data"]["pipe_command"] == command


def test_brackets_are_never_dropped():
    write("a.csv", as_csv({"[y]": row["click"], "[a;b]": row["user"], "c": 1} for row in clicks(20)))
    command = ["check-data", "--data", "a.csv", "--label", "[y]"]
    assert list(result(*command, "--ignore=[a;b]")["slots"]) == ["[y]", "c"]
    assert "something follows the value in '[c],d'" in error(*command, "--set", "data.ignore=[c],d", code=2)


def test_merge_keys_fill_in_what_a_map_lacks():
    click_job(10)
    optimizers = "train:\n  optimizer: &dense {type: sgd, lr: 0.5, l2: 0.25}\n  sparse_optimizer: {l2: 0, <<: *dense}"
    write("job.yaml", "data: {train: train.csv, label: click}\n" + optimizers)
    result(*job("train.max_steps=1"))
    assert yaml.safe_load(Path("run/config.yaml").read_text())["train"]["sparse_optimizer"] == {
        "type": "sgd",
        "lr": 0.5,
        "l2": 0,
        "lazy": True,
    }


@pytest.mark.parametrize(
    "typed",
    [
        ["--set", "train.epochs=1"],
        ["--model", "lr"],
        ["--model", "dcn_v2"],
        ["--valid", "valid.csv"],
        ["--set", "train.optimizer.type=ftrl"],
    ],
    ids=" ".join,
)
def test_a_written_config_gives_way_to_what_is_typed(typed):
    click_job(100)
    result("check-data", "--data", "train.csv", "--label", "click", "--write-config", "written.yaml")
    assert result(*job("train.max_steps=1", config="written.yaml"), *typed)["steps"] == 1


def test_a_slip_is_an_error_even_under_another_model():
    write("job.yaml", DATA + "model: {type: deepfm, hiden: [8]}")
    assert "did you mean 'hidden'?" in error(*job(), "--model", "dnn", code=2)


@pytest.mark.parametrize("model", ["deepfm", "word2vec"])
def test_a_key_of_no_model_is_an_error_even_under_another(model):
    data = "data: {train: train.csv}\n" if model == "word2vec" else DATA
    write("job.yaml", data + "model: {hidden_units: [512]}")
    assert "model.hidden_units" in error(*job(), "--model", model, code=2)


def test_the_keys_that_give_way_to_another_model_are_all_the_documented_ones():
    page = (ROOT / "docs/config.md").read_text()
    cells = re.findall(r"^\| (`.*?) \|", page[page.index("## `model`") : page.index("## `train`")], re.MULTILINE)
    keys = set(re.findall(r"`(\w+)`", "".join(cells))) | set(re.findall(r"`model\.(\w+)`", page))
    listed = re.findall(r'"(\w+)"', (ROOT / "core/model/model_keys.h").read_text())
    assert set(listed) == keys - {"type"}


def test_a_setting_goes_inside_a_short_form():
    click_job(100)
    write("job.yaml", "data: {train: train.csv, label: click}\ntrain: {optimizer: adagrad, schedule: linear}")
    settings = ["train.optimizer.lr=0.25", "train.schedule.warmup_steps=2", "data.label.click.type=number"]
    result(*job("train.epochs=1", *settings))
    saved = yaml.safe_load(Path("run/config.yaml").read_text())
    assert saved["train"]["optimizer"].items() >= {"type": "adagrad", "lr": 0.25}.items()
    assert saved["train"]["schedule"].items() >= {"type": "linear", "warmup_steps": 2}.items()
    assert saved["data"]["label"]["click"]["type"] == "number"


def test_a_model_that_rectool_lacks_is_not_taken_for_a_slip():
    write("job.yaml", DATA)
    message = error(*job(), "--model", "dien", code=2)
    assert "does not have 'dien'" in message and "did you mean" not in message


def test_esmm_notices_its_labels_in_the_wrong_order():
    write("a.csv", as_csv(row | {"buy": row["click"] * (row["shop"] < 3)} for row in clicks(200)))
    for command in ("check-data", "train"):
        arguments = [command, "--data", "a.csv", "--model", "esmm", "--set", "train.epochs=1", "--label"]
        assert "give the click first" in error(*arguments, "buy", "click", code=2)
        result(*arguments, "click", "buy")


def test_a_model_that_was_trained_from_a_cache_scores_through_a_command():
    click_job(100)
    result(*job("train.epochs=1", "data.cache=cache"))
    command = ["predict", "--run", "run", "--data", "valid.csv"]
    assert run(*command, "--set", "data.pipe_command=cat").stdout == run(*command).stdout


def test_a_run_that_continues_another_is_told_how_to_add_a_column():
    click_job(100)
    result(*job("train.epochs=1"))
    write("more.csv", as_csv(row | {"city": 1} for row in clicks(50)))
    log = run("train", "--init-from", "run", "--data", "more.csv").stderr
    assert "not used: city; data.infer: true adds them to the parent's model" in log
