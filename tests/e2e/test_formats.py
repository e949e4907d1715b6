"""The formats beyond CSV and slot text, files as spreadsheets save them, standard input, and commands."""

import gzip
import resource
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import RECTOOL, SANITIZED, SMALL, as_csv, clicks, error, job, result, run, tensor_bytes, write

ROWS = [row | {"user": int(row["user"][1:]) + 10**12} for row in clicks(300)]
CLEAN = as_csv(ROWS)
GERMAN = as_csv(ROWS, ";").replace(".", ",")
NAMED = "data: {label: click, sparse: [user, shop], dense: [price]}\ntrain: {epochs: 1, batch_size: 50}"


def lines(form):
    return "".join(form.format(**row) + "\n" for row in ROWS)


def model_of(path, *settings, config=NAMED):
    write("job.yaml", config)
    return tensor_bytes(result(*job(*SMALL, *settings), "--overwrite", "--data", path))


FORMS = {
    "semicolons": ("a.csv", as_csv(ROWS, ";"), []),
    "decimal commas": ("a.csv", GERMAN, []),
    "no extension": ("a", "Bericht\n" + GERMAN, []),
    "bars": ("a.csv", as_csv(ROWS, "|"), []),
    "tabs in a .csv": ("a.csv", as_csv(ROWS, "\t"), []),
    "tabs and decimal commas": ("a.tsv", GERMAN.replace(";", "\t"), ["data.decimal=,"]),
    "quoted decimal commas": ("a.csv", '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1], ["data.decimal=,"]),
    "excel's hint": ("a.csv", "\ufeffsep=;\r\n" + GERMAN.replace("\n", "\r\n"), []),
    "titles": ("a.csv", 'Clicks of May,,,\n"Exported 1 May, 9:00"\n\nclick\n' + CLEAN, []),
    "a full title": ("a.csv", "one,two,three,four\n" + CLEAN, ["data.skip_lines=1"]),
    "letter case": ("a.csv", CLEAN.replace("click,user,shop,price", "Click,USER,Shop,PRICE"), []),
    "returns alone": ("a.csv", CLEAN.replace("\n", "\r"), []),
    "joined with marks": ("a.csv", "\ufeff" + as_csv(ROWS[:9]) + "\ufeff" + as_csv(ROWS[9:]), []),
    "any script": ("данные 東京/a b.csv", CLEAN, []),
    "no header": ("a", CLEAN.partition("\n")[2], ["data.columns=[click,user,shop,price]"]),
    "feasigns": ("a", lines("{click}:click {user}:user {shop}:shop {price}:price"), ["data.format=feasign"]),
    "multislot": (
        "a",
        lines("1 {click} 1 {user} 0 1 {shop} 1 {price}"),
        ["data.format=multislot", "data.columns=[click,user,none,shop,price]"],
    ),
    "a command": ("a; touch $(oops)", CLEAN.replace(",", "#"), ["data.pipe_command=\"tr '#' ,\""]),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_rows_in_another_form_give_the_same_model(form):
    name, text, settings = FORMS[form]
    assert model_of(write(name, text), *settings) == model_of(write("clean.csv", CLEAN))


@pytest.mark.parametrize("form", ["semicolons", "decimal commas", "titles", "no header"])
def test_inference_sees_through_the_form_too(form):
    name, text, settings = FORMS[form]
    inferred = "data: {label: click}\ntrain: {epochs: 1}"
    assert model_of(write(name, text), *settings, config=inferred) == model_of(write("b.csv", CLEAN), config=inferred)


def test_a_model_of_headerless_files_still_understands_a_header():
    write("bare.csv", "1,a,x\n0,b,y\n" * 20)
    run("train", "--data", "bare.csv", "--output", "run", "--set", "data.columns=[label,user,item]", "train.epochs=1")
    expected = run("predict", "--run", "run", "--data", write("two.csv", "1,a,x\n0,b,y\n")).stdout
    assert run("predict", "--run", "run", "--data", write("named.csv", "Item,user\nx,a\ny,b\n")).stdout == expected


def test_libsvm_rows_need_no_label_to_be_scored():
    run("train", "--data", write("a", "1 3:1 4:0.5\n0 5:1\n"), "--output", "run", "--set", "train.epochs=1")
    expected = run("predict", "--run", "run", "--data", "a").stdout
    assert run("predict", "--run", "run", "--data", write("b", "3:1 4:0.5\n5:1\n")).stdout == expected


def test_files_that_spell_a_column_differently_give_one_slot():
    write("parts/0.csv", as_csv(ROWS[:9]))
    write("parts/1.csv", as_csv(ROWS[9:]).replace("shop", "SHOP"))
    assert result("check-data", "--data", "parts", "--label", "CLICK")["slots"]["shop"]["rows"] == 300


def test_a_column_with_three_ids_in_a_cell_is_a_list_even_beside_decimal_commas():
    rows = [f"{i % 2};{i % 9},5;{i % 30},{i % 7 + 10}{',7' * (i % 50 == 0)}" for i in range(400)]
    write("a.csv", "\n".join(["label;price;tags", *rows]))
    run("check-data", "--data", "a.csv", "--write-config", "job.yaml")
    data = yaml.safe_load(Path("job.yaml").read_text())["data"]
    assert list(data["dense"]) == ["price"] and data["sparse"]["tags"]["separator"] == ","


def test_a_list_with_commas_is_not_a_decimal():
    write("a.csv", "label;tags;x\n1;1,5;0,5\n0;5;1,25\n")
    slots = result("check-data", "--data", "a.csv", "--set", "data.sparse.tags.separator=,", "data.dense=[x]")["slots"]
    assert (slots["tags"]["values"], slots["tags"]["distinct"], slots["x"]["max"]) == (3, 2, 1.25)


def test_libsvm_and_libffm_are_weighted_bags():
    plain = "data: {}\ntrain: {epochs: 1}"
    weighted = "data: {sparse: {%s}}\ntrain: {epochs: 1}"
    libsvm = "# made by a test\n" + lines("{click} qid:7 {shop}:1 {user}:{price} # a comment")
    slots = lines("label:{click} features:{shop}:1 features:{user}:{price}")
    assert model_of(write("a", libsvm), config=plain) == model_of(
        write("b", slots), config=weighted % "features: {weighted: true}"
    )
    libffm = lines("{click} 0:{shop}:1 5:{user}:{price}")
    both = "'0': {weighted: true}, '5': {weighted: true}"
    assert model_of(write("a", libffm), config=plain) == model_of(
        write("b", lines("label:{click} 0:{shop}:1 5:{user}:{price}")), config=weighted % both
    )


def test_feasigns_are_told_by_their_length_and_keep_all_64_bits():
    report = result(
        "check-data", "--data", write("a", "1:1 18446744073709551615:4 18446744073709551614:4\n0:1\n"), "--label", 1
    )
    assert report["slots"]["4"]["distinct"] == 2


def test_columns_with_a_count_are_a_vector():
    write("a", "1,0.5,NA,2\n0,1,2,3\n")
    slots = result("check-data", "--data", "a", "--set", "data.columns={label: 1, x: 3}")["slots"]
    assert (slots["x"]["values"], slots["x"]["missing"], slots["x"]["max"]) == (5, 1, 3)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("1,2,3\n0,2,4\n", [], "set data.columns"),
        ("1,5\nlabel,x\n0,2\n", [], "a:1: this looks like a row, and the header seems to be line 2"),
        ("label;x\n1;1,500\n", ["data.dense=[x]"], "set data.decimal"),
        (
            "label;x\n1;1,5\n0;2,5\n0;1.50\n",
            [],
            "a:4: '1.50' of 'x' has a point, and the file's decimal mark is a comma",
        ),
        ("label;x\n1;1,5\n0;12.34,5\n", ["data.dense=[x]"], "'12.34,5' of 'x' has a point"),
        ("label,x\n1,2\n".encode("utf-16-le"), [], "a:1: the file is UTF-16"),
        (b"PAR1\x15\x04", [], "Parquet"),
        ("1\t#REF!" + "\t1" * 38 + "\n", [], "a:1: slot 'I1': '#REF!' is not a number"),
        (CLEAN, ["data.pipe_command=no-such-tool | cat"], "no-such-tool: command not found"),
        ("1 3:1\n0 4\n", [], "a:2: column 3: '4' is not of the form index:value"),
        ("1 3:1\n0 4:x\n", [], "a:2: slot 'features': 'x' is not a number"),
        ("1 0:3:1\n0 4:1\n", [], "a:2: column 3: '4:1' is not of the form field:index:value"),
        ("1 1 1 5\n1 0 3 5\n", ["data.format=multislot", "data.columns=[label,x]"], "a:2: the row ends within 'x'"),
        (
            "1 1 1 5\n1 0 1 5 6\n",
            ["data.format=multislot", "data.columns=[label,x]"],
            "a:2: column 9: '6' comes after the last",
        ),
        ("1 1 1 5\n1 0 -1 5\n", ["data.format=multislot", "data.columns=[label,x]"], "'-1' is not a count"),
        (
            CLEAN,
            ["data.pipe_command=echo label,x; echo 1,2; echo no such codec >&2; exit 7"],
            "failed with exit code 7\n  | no such codec",
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_what_is_ambiguous_or_malformed_names_the_way_out(text, settings, message):
    assert message in error("train", "--data", write("a", text), "--set", "train.epochs=1", *settings, code=3)


def piped(arguments, data, code=0):
    done = subprocess.run([RECTOOL, *arguments], input=data, capture_output=True, check=False)
    assert done.returncode == code, done.stderr
    return done


def test_standard_input_is_one_pass_with_inference():
    expected = model_of(write("clean.csv", CLEAN), config="data: {label: click}\ntrain: {epochs: 1}")
    train = ["train", "--data", "-", "--label", "click", "--output", "piped", "--set", *SMALL]
    piped(train, gzip.compress(CLEAN.encode()))
    assert tensor_bytes({"checkpoint": "piped/checkpoints/step-000000002"}) == expected
    scores = piped(["predict", "--run", "piped", "--data", "-"], CLEAN.encode()).stdout.decode()
    assert scores == run("predict", "--run", "run", "--data", "clean.csv").stdout
    for more, message in [
        (["train.epochs=2", "--overwrite"], b"standard input is read once"),
        (["data.holdout=0.1", "--overwrite"], b"none of it can be held out"),
        (["--worker-num", "2", "--overwrite"], b"cannot be shared among 2 workers"),
        (["--resume-or-start"], b"cannot resume: the run read standard input"),
    ]:
        assert message in piped(train + more, CLEAN.encode(), code=2).stderr


@pytest.mark.skipif(SANITIZED, reason="it is long")
def test_standard_input_may_be_longer_than_what_is_kept_of_it():
    row = b"label:0 a:1 pad:" + b"x" * 50_000 + b"\n"  # one label for ever, so the survey would like to read it all
    assert b"ok: 3,000 rows" in piped(["check-data", "--data", "-"], row * 3000).stdout


def test_a_command_is_announced_runs_beside_its_config_and_is_never_taken_from_a_run():
    write("jobs/convert.sh", "echo ran >> ../ran; tr '#' ,")
    write(
        "jobs/job.yaml",
        yaml.safe_dump({"data": {"train": "../a", "valid": "../a", "label": "click", "pipe_command": "sh convert.sh"}}),
    )
    write("a", CLEAN.replace(",", "#"))
    assert "goes through a shell command, in jobs" in run(*job("train.epochs=1", config="jobs/job.yaml")).stderr
    Path("ran").unlink()
    for command in (["eval"], ["eval", "-c", "run/config.yaml"]):
        assert "a command from a run directory is never run" in error(*command, "--run", "run", code=2)
    assert "the data is read as it is" in run("predict", "--run", "run", "--data", write("b.csv", CLEAN)).stderr
    assert not Path("ran").exists()
    assert result("eval", "--run", "run", "-c", "jobs/job.yaml")["rows"] == 300


def test_a_command_that_never_ends_is_stopped_after_a_look():
    settings = ["data.pipe_command=yes label:1 a:1 | sed '2~2s/l:1/l:0/'", "train.max_steps=2", "train.epochs=1"]
    assert result("train", "--data", write("a", "x"), "--set", *settings)["steps"] == 2


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))
LIMITS = {
    "line": ("label:1 a:" + "x" * (40 << 20), "{}", "longer than the limit of 16.0 MiB"),
    "tokens": (
        "label:0 a:1\nlabel:1" + " a:1" * 4_000_000,
        "{}",
        "a:2: the row has more than the limit of 1,000,000 values",
    ),
    "bag": ("label,a\n1," + "1|" * 8_000_000, "{data: {sparse: {a: {separator: '|'}}}}", "limit of 1,000,000 values"),
    "header": ("label" + ",x" * 8_000_000, "{data: {format: csv}}", "limit of 1,000,000 values"),
    "count": ("1 1 99999999999999 1", "{data: {format: multislot, columns: [label, a]}}", "the row ends within 'a'"),
    "config size": (CLEAN, "#" * (5 << 20), "larger than the limit of 4.0 MiB"),
    "nesting": (CLEAN, "a: " + "[" * 100_000, "nested deeper than the limit of 16"),
    "aliases": (CLEAN, BOMB, "limit of 200,000 values, aliases included"),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_input_past_a_limit_is_refused_within_a_gigabyte(limit):
    text, config, message = LIMITS[limit]

    def cap_memory():
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    command = [
        RECTOOL,
        *job("train.threads=2", "train.epochs=1", config=write("job.yaml", config)),
        "--data",
        write("a", text),
    ]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap_memory, check=False)
    assert done.returncode in (2, 3) and message in done.stderr, done.stderr


def test_a_vocabulary_as_a_spreadsheet_saves_it():
    write("v.csv", '\ufeff"Paris, TX"\rköln\r')
    write("a.csv", 'label,city\n1,"Paris, TX"\n0,köln\n')
    assert result("check-data", "--data", "a.csv", "--set", "data.sparse.city.vocab=v.csv")["ok"]
