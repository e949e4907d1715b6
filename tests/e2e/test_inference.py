"""With no config, each column is read as a careful person would read it."""

import datetime
import gzip
import math
import random
import shlex
from pathlib import Path

import pytest
from harness import clicks, codes, error, result, run, scores, tensor_bytes, write
from logs import auc, coin, effect, measured, save, saved_data, train, training, warning

START = datetime.datetime(2026, 3, 2)


def kinds(data, *options):
    report = result("check-data", "--data", data, "--label", "click", *options)
    return {name: choice["kind"] for name, choice in report["inferred"].items()}


def rents(count=6000):
    draw = random.Random(1)
    drawn = [(draw.randrange(80), math.exp(draw.gauss(6, 1))) for _ in range(count)]
    return [(town, rent, coin(draw, effect(town) / 2 - 2 * (math.log(rent) - 6))) for town, rent in drawn]


def test_each_kind_is_told_by_its_values():
    draw = random.Random(2)
    words = ["red", "blue", "wool", "coat", "for", "the", "winter", "small", "warm", "shoe"]
    rows = []
    for number, (town, rent, click) in enumerate(rents()):
        rows.append(
            {
                "a": town,
                "b": round(rent),
                "c": f"{town:05}",
                "d": "|".join(map(str, draw.sample(range(50), draw.randint(1, 4)))),
                "e": " ".join(f"{draw.gauss(0, 1):.3f}" for _ in range(3)),
                "f": " ".join(draw.sample(words, draw.randint(3, 7))),
                "g": (START + datetime.timedelta(minutes=7 * number)).isoformat(),
                "h": f"{draw.randint(1, 12)}/{draw.randint(1, 28)}/1990",
                "i": draw.randint(1, 5),
                "j": round(math.exp(draw.gauss(9, 1))),
                "k": f"New Town {town % 9}",
                "l": f"{draw.randrange(256)}.{draw.randrange(256)}.0.1",
                "m": draw.randrange(10**6),
                "click": click,
            }
        )
    assert kinds(save("rows.csv", rows)) == {
        **dict.fromkeys("aciklm", "id"),
        **dict.fromkeys("bj", "quantity"),
        "d": "list",
        "e": "vector",
        "f": "text",
        "g": "time",
        "h": "left out",
        "g_hour": "id",
        "g_weekday": "id",
    }


def test_each_choice_is_shown_with_a_setting_that_changes_it():
    save("rows.csv", ({"town": town, "rent": round(rent), "click": click} for town, rent, click in rents()))
    report = result("check-data", "--data", "rows.csv", "--label", "click")
    shown = run(*training("rows.csv", "train.epochs=1")).stderr
    settings = []
    for choice in report["inferred"].values():
        assert choice["reason"] in shown and choice["change_with"] in shown
        settings.append(choice["change_with"].removeprefix("--set "))
    train("rows.csv", "train.epochs=1", "data.infer=true", *settings)
    assert (list(saved_data()["sparse"]), list(saved_data()["dense"])) == (["rent"], ["town"])


@pytest.mark.parametrize(
    ("spell", "least"),
    [
        (lambda row, rent: f"{rent:.0f}", 0.83),
        (lambda row, rent: f"{rent:.0f}" if row < 11_000 else f"{rent:.2f}", 0.83),
        (lambda row, rent: "" if row < 11_000 else f"{rent:.2f}", 0.7),
        (lambda row, rent: ["NaN", "None"][row % 2] if row % 45 == 0 else f"{rent:.2f}", 0.82),
    ],
    ids=["whole", "late_fractions", "late_column", "missing"],
)
def test_a_number_is_learned_however_it_is_written(spell, least):
    rows = enumerate(rents(24_000))
    save("rows.csv", ({"town": town, "x": spell(row, rent), "click": y} for row, (town, rent, y) in rows))
    assert auc(train("rows.csv")) > least
    cells = [line.split(",")[1] for line in Path("rows.csv").read_text().splitlines()]
    report = result("check-data", "--data", "rows.csv", "--label", "click")
    assert report["slots"]["x"]["missing"] == sum(cell in ("", "NaN", "None") for cell in cells)


def test_the_sample_reaches_the_end_of_a_large_file_and_the_last_file():
    padding = "x" * 200
    early = "".join(f"{row % 2},{padding},\n" for row in range(120_000))
    write("large.csv", "click,note,x\n" + early + f"1,{padding},0.5\n" * 300)
    assert kinds("large.csv")["x"] == "quantity"
    for day in range(200):
        write(f"days/{day:03}.csv.gz", gzip.compress(f"click,x\n0,1\n1,{2.5 if day == 199 else 2}\n".encode()))
    assert kinds("days")["x"] == "quantity"


@pytest.mark.parametrize(("missing", "suffix"), [("\\N", ""), ("NULL", ""), ("", ".0")])
def test_ids_as_other_tools_write_them_give_the_same_model(missing, suffix):
    def rows(gap, end):
        return ({"town": gap if town < 9 else f"{town}{end}", "click": y} for town, _, y in rents(2000))

    clean = tensor_bytes(train(save("clean.csv", rows("", "")), "train.epochs=1", output="clean"))
    assert tensor_bytes(train(save("other.csv", rows(missing, suffix)), "train.epochs=1")) == clean


@pytest.mark.parametrize(
    ("trained", "scored"), [("True False", "true false"), ("t f", "TRUE FALSE"), ("yes no", "1 0")]
)
def test_booleans_are_the_same_in_any_spelling(trained, scored):
    def rows(words):
        return ({"member": words.split()[y], "town": town, "click": y} for town, _, y in rents(500))

    train(save("train.csv", rows(trained)), "train.epochs=1")
    assert scores("run", save("new.csv", rows(scored))) == scores("run", "train.csv")


def test_a_libsvm_index_is_a_number():
    write("train.svm", "1 7:1 12:0.5\n0 3:1\n" * 20)
    run("train", "--data", "train.svm", "--output", "run", "--set", "model.type=lr", "train.epochs=3")
    padded = scores("run", write("new.svm", "1 007:1 012:0.5\n0 003:1\n"), "label_score")
    assert padded == scores("run", "train.svm", "label_score")[:2]


def test_lists_in_any_notation_give_the_same_model():
    draw = random.Random(3)
    drawn = [draw.sample(range(60), draw.randint(1, 3)) for _ in range(4000)]
    rows = [([f"t{tag}" for tag in tags], coin(draw, 2 * sum(map(effect, tags)))) for tags in drawn]
    notations = [
        "|".join,
        ",".join,
        " ".join,
        str,
        lambda tags: str(tuple(tags)),
        lambda tags: str(tags).replace(",", ""),
        lambda tags: "{" + ",".join(tags) + "}",
    ]
    reports = [
        train(save("rows.csv", ({"tags": spell(tags), "click": y} for tags, y in rows)), output=f"run{number}")
        for number, spell in enumerate(notations)
    ]
    assert reports[0]["tables"]["tags"]["rows"] == 60 and auc(reports[0]) > 0.85
    assert all(tensor_bytes(report) == tensor_bytes(reports[0]) for report in reports)


@pytest.mark.parametrize("settings", [[], ["data.infer=true", "data.dense.look={}"]])
def test_a_vector_in_one_field_describes_new_items(settings):
    def rows(first):
        draw = random.Random(first)
        for _ in range(4000):
            item = first + draw.randrange(400)
            look = [round(effect(3 * item + part), 3) for part in range(3)]
            yield {"look": look, "click": coin(draw, 2 * look[0] - look[2])}

    train(save("train.csv", rows(0)), *settings)
    assert saved_data()["dense"]["look"]["dim"] == 3
    assert auc(measured(save("test.csv", rows(1000)))) > 0.85


def test_free_text_is_learned_by_its_words():
    def rows(seed):
        draw = random.Random(seed)
        for _ in range(3000):
            words = draw.sample(range(26), 5)
            title = " ".join(chr(97 + word) * 3 for word in words).capitalize() + "!"
            yield {"title": title, "click": coin(draw, sum(map(effect, words)))}

    assert train(save("train.csv", rows(0)))["tables"]["title"]["rows"] == 26
    assert auc(measured(save("test.csv", rows(1)))) > 0.8


@pytest.mark.parametrize(
    "spell", [lambda time: f"{time}", lambda time: int(time.replace(tzinfo=datetime.UTC).timestamp() * 1000)]
)
def test_a_time_gives_its_hour_and_weekday_and_is_no_id(spell):
    draw = random.Random(4)
    times = [START + datetime.timedelta(minutes=13 * row) for row in range(6000)]
    rows = [
        {"ts": spell(time), "click": coin(draw, 2 * (time.hour > 17) + 2 * (time.weekday() > 4) - 1)} for time in times
    ]
    report = train(save("rows.csv", rows))
    assert {name: table["rows"] for name, table in report["tables"].items()} == {"ts_hour": 24, "ts_weekday": 7}
    assert report["split"]["by"] == "time" and auc(measured("rows.csv")) > 0.72


def test_a_birthday_does_not_decide_the_holdout():
    draw = random.Random(5)
    rows = [{"born": f"19{draw.randint(50, 99)}-05-17", "town": town, "click": y} for town, _, y in rents(1000)]
    assert train(save("rows.csv", rows))["split"]["by"] == "random"
    assert "born" not in saved_data()["sparse"]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y %H:%M", "%d.%m.%Y", "%d %b %Y %H:%M:%S", "%B %d, %Y"])
def test_local_dates_are_neither_guessed_nor_ids(form):
    times = [START + datetime.timedelta(hours=7 * row) for row in range(200)]
    save("rows.csv", ({"sold": f"{time:{form}}", "till": time.day % 3, "click": time.day % 2} for time in times))
    assert f"'{START:{form}}' at rows.csv:2" in warning(train("rows.csv"), "unread_dates")
    assert list(saved_data()["sparse"]) == ["till"]


@pytest.mark.parametrize("odd", ["", "0000-00-00 00:00:00"])
def test_a_few_rows_without_a_time_do_not_hide_the_time_column(odd):
    times = [f"{START + datetime.timedelta(hours=row):%Y-%m-%d %H:%M:%S} +0000 UTC" for row in range(500)]
    save("rows.csv", ({"ts": odd if row == 77 else time, "click": row % 2} for row, time in enumerate(times)))
    if odd:
        assert "rows.csv:79" in error(*training("rows.csv"), code=3)
    assert train("rows.csv", f"data.missing=['{odd}']", output="second")["split"]["by"] == "time"


def test_a_rows_own_id_is_left_out_and_a_rare_user_is_not():
    save("rows.csv", ({"event_id": f"e{row}", "user": f"u{row}", "click": row % 2} for row in range(200)))
    assert kinds("rows.csv") == {"event_id": "left out", "user": "id"}


def test_partition_folders_give_columns():
    draw = random.Random(6)
    rows = [{"town": town, "land": draw.choice(["de", "south africa"])} for town, _, _ in rents(3000)]
    rows = sorted(
        (row | {"click": coin(draw, 2 if row["land"] == "de" else -2)} for row in rows), key=lambda row: row["land"]
    )
    for land, folder in (("de", "de"), ("south africa", "south%20africa")):
        part = ({"town": row["town"], "click": row["click"]} for row in rows if row["land"] == land)
        save(f"logs/version=2/land={folder}/part-0.csv", part)
    train("logs")
    assert list(saved_data()["sparse"]) == ["town", "land"]
    assert scores("run", save("flat.csv", rows)) == scores("run", "logs")
    assert auc(measured("flat.csv")) > 0.85


def test_a_word_among_numbers_is_named_and_can_be_declared_missing():
    rows = ({"x": "?" if row == 7 else f"{rent:.1f}", "click": y} for row, (_, rent, y) in enumerate(rents(500)))
    assert "'?' at rows.csv:9" in warning(train(save("rows.csv", rows), "train.epochs=1"), "mixed_column")
    assert "mixed_column" not in codes(train("rows.csv", "train.epochs=1", "data.missing=['?']"))
    assert list(saved_data()["dense"]) == ["x"]


def test_thousands_marks_give_the_number_or_a_message():
    def write_prices(spell):
        return write("rows.csv", "x;click\n" + "".join(f"{spell(1000 + rent)};{y}\n" for _, rent, y in rents(300)))

    def largest(*settings):
        return result("check-data", "--data", "rows.csv", "--label", "click", *settings)["slots"]["x"]["max"]

    expected = pytest.approx(1000 + max(rent for _, rent, _ in rents(300)), abs=0.6)
    write_prices(lambda price: f"{price:,.2f}".replace(",", " ").replace(".", ","))
    assert largest() == expected
    write_prices(lambda price: f"{price:,.0f}".replace(",", "."))
    assert "data.decimal" in error(*training("rows.csv"), code=3)
    assert largest("--set", 'data.decimal=","') == expected


def test_a_number_can_be_a_binary_label():
    rows = [(town, 2.5 + 1.5 * y) for town, _, y in rents(500)]
    save("stars.csv", ({"town": town, "click": stars} for town, stars in rows))
    save("plain.csv", ({"town": town, "click": int(stars >= 4)} for town, stars in rows))
    assert "positive_from" in error(*training("stars.csv"), code=3)
    stars = train("stars.csv", "data.label.click.positive_from=4", output="stars")
    assert tensor_bytes(stars) == tensor_bytes(train("plain.csv"))


@pytest.mark.parametrize("name", ["Unnamed: 0", "index", "line"])
def test_a_column_that_numbers_the_rows_is_left_out(name):
    rows = ({name: number} | row for number, row in enumerate(clicks(2000)))
    train(save("log.csv", rows), "train.epochs=1")
    assert name in saved_data()["ignore"]


def test_a_setting_that_is_shown_can_be_pasted_into_a_shell():
    save("log.csv", (row | {"the buyer's town": row["user"]} for row in clicks(200)))
    shown = run("check-data", "--data", "log.csv", "--label", "click").stderr
    (line,) = (line for line in shown.splitlines() if "the buyer's town" in line and "--ignore" in line)
    assert shlex.split(line[line.index("--ignore") :]) == ["--ignore", "the buyer's town"]
