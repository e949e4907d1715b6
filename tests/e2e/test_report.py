"""The HTML reports, as a browser shows them."""

import csv
import io
import itertools
import json
import shutil
import signal
import unicodedata
from pathlib import Path

import pytest
from harness import (
    SMALL,
    as_csv,
    click_job,
    clicks,
    codes,
    error,
    history,
    job,
    result,
    run,
    scores,
    start,
    wait_until,
    write,
)
from processes import shape
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

OWN_TAGS = set(
    "h1 h2 header section p span strong code pre dl dt dd div small table tbody tr th td figure figcaption".split()
)
OWN_TAGS |= {"svg", "g", "line", "text", "polyline", "circle", "title"}
MARKUP = "</title></pre><script>alert(1)</script><img src=x>&amp;"
CONTROLS = "\x1b[31m\x07\x9b\u202e"


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path):
        """Also checks what holds for every page: it fetches nothing, and fits a desk and a phone."""
        self.driver.get(Path(path).resolve().as_uri())
        assert self.ask("performance.getEntriesByType('resource').length") == 0
        assert set(self.each("body *", "e.localName")) <= OWN_TAGS
        for width in (380, 1200):
            metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            assert self.ask("document.documentElement.scrollWidth") <= width
        inside = "(b => b.x >= 0 && b.y >= 0 && b.x + b.width <= 480 && b.y + b.height <= 280)(e.getBBox())"
        assert all(self.each("polyline, circle, svg > text", inside))
        assert not self.driver.get_log("browser")
        return self

    def ask(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def each(self, selector, expression="e.textContent"):
        return self.ask(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def verdict(self):
        ((tone, text),) = self.each(".verdict", "[e.classList[1], e.textContent]")
        return tone, text

    def lines(self, title):
        """A chart's lines as a reader would take them from its axes."""
        chart = f"svg[aria-label={json.dumps(title)}]"
        across = self.each(f"{chart} > .grid", "[e.x1.baseVal.value, e.x2.baseVal.value, e.y1.baseVal.value]")
        ticks = self.each(f"{chart} > .grid + text")
        xs = [(x1, float(tick)) for (x1, x2, _), tick in zip(across, ticks, strict=True) if x1 == x2]
        ys = [(y, float(tick)) for (x1, x2, y), tick in zip(across, ticks, strict=True) if x1 != x2]

        def read(place, axis):
            (start, low), (end, high) = axis[0], axis[-1]
            return low + (high - low) * (place - start) / (end - start)

        drawn = self.each(f"{chart} polyline", "[...e.points].map(p => [p.x, p.y])")
        return [[(read(x, xs), read(y, ys)) for x, y in line] for line in drawn]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in (
        "headless=new",
        "no-sandbox",
        "disable-dev-shm-usage",
        "no-proxy-server",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield Browser(driver)


def area_under(points):
    return sum((x2 - x1) * (y1 + y2) / 2 for (x1, y1), (x2, y2) in itertools.pairwise(points))


@pytest.mark.parametrize("cluster", [[], shape(2, 1)], ids=["local", "cluster"])
def test_a_run_shows_its_verdict_and_then_true_curves(browser, cluster):
    click_job()
    report = result(*job(*SMALL, "train.optimizer.lr=0.03"), *cluster)
    page = browser.open("run/report.html")
    tone, verdict = page.verdict()
    assert tone == "good" and f"best in epoch {report['best_epoch']}" in verdict
    assert page.each("h2") == ["Learning", "Scores", "Where the time went", "Model", "Config"]
    assert page.each("pre") == [Path("run/config.yaml").read_text()]

    auc = report["metrics"]["click"]["auc"]
    assert page.each("dd")[0].startswith(f"{auc:.4f}")
    _, validation = page.lines("click.auc")
    assert [y for _, y in validation] == pytest.approx(
        [line["metrics"]["click"]["auc"] for line in history("valid")], abs=1e-3
    )
    assert area_under(*page.lines("ROC curve of click")) == pytest.approx(auc, abs=2e-3)

    recent, _ = page.lines("Training loss")
    edges = [0, *(round(step) for step, _ in recent)]
    mean = (
        sum(loss * (end - start) for (start, end), (_, loss) in zip(itertools.pairwise(edges), recent, strict=True))
        / edges[-1]
    )
    assert len(recent) > 30 and edges[-1] == report["steps"]
    assert mean == pytest.approx(sum(line["loss"] for line in history("train")) / report["epochs"], abs=0.01)

    lines = map(json.loads, Path("run/curves.jsonl").read_text().splitlines())
    (bins,) = (
        line["scores"]["click"] for line in lines if line["kind"] == "valid" and line["epoch"] == report["best_epoch"]
    )
    assert sum(score * (yes + no) for score, yes, no in bins) == pytest.approx(sum(scores("run")))
    assert sum(yes for _, yes, _ in bins) == sum(row["click"] for row in clicks(500, seed=1))
    (calibration,) = page.lines("Calibration of click")
    assert len(calibration) >= 8 and all(abs(score - share) < 0.25 for score, share in calibration)


def test_what_is_undefined_or_unvalidated_is_said_first(browser):
    click_job()
    write("valid.csv", as_csv(row | {"click": 0} for row in clicks(100)))
    report = result(*job(*SMALL, "train.epochs=1"))
    page = browser.open("run/report.html")
    assert page.verdict()[0] == "doubtful"
    assert page.each("header .warning span") == [warning["message"] for warning in report["warnings"]] != []
    assert page.each("dd")[0] == "undefined0 positives, 100 negatives" and not page.lines("ROC curve of click")

    run(*job(*SMALL, "train.epochs=2", "data.valid="), "--overwrite")
    assert "Nothing was validated" in browser.open("run/report.html").verdict()[1]
    assert area_under(*page.lines("ROC curve of click")) == pytest.approx(
        history("train")[1]["metrics"]["click"]["auc"], abs=2e-3
    )


def test_a_failure_is_the_verdict_but_a_refusal_leaves_the_old_report(browser):
    click_job()
    run(*job(*SMALL, "train.epochs=1"))
    finished = Path("run/report.html").read_bytes()
    error(*job(*SMALL, "train.epochs=2", "train.seed=2"), "--resume", code=2)
    assert Path("run/report.html").read_bytes() == finished

    message = error(*job("train.optimizer={type: sgd, lr: 1e6}"), "--overwrite", code=4)
    assert browser.open("run/report.html").verdict() == ("bad", f"Failed{message}")
    assert Path("run/checkpoints/overwritten/report.html").read_bytes() == finished


def test_curves_go_on_across_an_interruption(browser):
    click_job()
    process = start(*job(*SMALL, "train.epochs=100000"))
    wait_until(lambda: len(list(Path("run").glob("checkpoints/step-*"))) > 1)
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert "Interrupted" in browser.open("run/report.html").verdict()[1]

    epochs = len(history("valid")) + 2
    with open("run/curves.jsonl", "a") as file:
        file.write('{"kind": "loss", "st')
    run(*job(*SMALL, f"train.epochs={epochs}"), "--resume")
    page = browser.open("run/report.html")
    assert [round(x) for x, _ in page.lines("click.auc")[1]] == list(range(1, epochs + 1))


@pytest.mark.parametrize("sample", ["format-1", "word2vec-format-1"])
def test_a_run_from_before_there_were_curves_gets_a_report(browser, sample):
    shutil.copytree(Path(__file__).parents[1] / "samples" / sample, ".", dirs_exist_ok=True)
    run(*job(), "--resume-or-start")
    assert "Finished" in browser.open("run/report.html").verdict()[1] and browser.lines("Training loss")


@pytest.mark.parametrize("label", ["{price: {type: number}}", "{shop: {classes: 10}}"])
def test_labels_without_a_roc_curve_say_so(browser, label):
    click_job(300)
    run(*job(*SMALL, "model.type=dnn", "train.epochs=2", f"data.label={label}"))
    assert any("whose auc is measured" in note for note in browser.open("run/report.html").each(".note"))


def test_check_data_shows_the_profile_and_the_errors(browser):
    click_job()
    report = result("check-data", "-c", "job.yaml", "--report", "data.html")
    page = browser.open("data.html")
    assert page.verdict()[0] == "good" and page.each("td:first-child") == list(report["slots"])
    assert "30 distinct" in page.each("td")

    message = error("check-data", "-c", "job.yaml", "--set", "data.sparse.shop.size=9", "--report", "data.html", code=3)
    tone, verdict = browser.open("data.html").verdict()
    assert tone == "bad" and message in verdict and page.each("pre")[0].startswith(message)


def test_bench_plots_speed_by_node_count(browser):
    run("synth", "--shape", "text", "--rows", 500, "--output", "words")
    flags = ["--corpus", "words/text.txt", "--dim", 8, "--epochs", 1, "--modes", "local,geo", "--nodes", "2,1"]
    local, two, one = (
        each["words_per_second"] for each in result("bench-w2v", *flags, "--report", "bench.html")["runs"]
    )
    shown = browser.open("bench.html").each("svg[aria-label='Measured speed'] circle")
    assert shown == [f"local: {local:.6g} at 1", f"geo: {one:.6g} at 1", f"geo: {two:.6g} at 2"]


def test_no_file_of_the_users_is_replaced():
    click_job(200)
    before = Path("train.csv").read_bytes()
    assert "train.csv exists" in error("check-data", "-c", "job.yaml", "--report", "train.csv", code=2)
    assert "does not exist" in error("bench-w2v", "--report", "absent/bench.html", code=1)
    assert Path("train.csv").read_bytes() == before
    assert "name one file" in error("check-data", "-c", "job.yaml", "--report", "x", "--write-config", "./x", code=2)

    write("run/report.html", "mine")
    for _ in range(2):
        assert "report_not_written" in codes(result(*job(*SMALL, "train.epochs=1"), "--overwrite"))
    assert Path("run/report.html").read_text() == "mine"


@pytest.mark.parametrize("flag", ["--report", "--write-config"])
def test_a_link_is_written_through(flag):
    click_job(200)
    Path("link").symlink_to(write("empty", ""))
    run("check-data", "-c", "job.yaml", flag, "link")
    assert Path("link").is_symlink() and "click" in Path("empty").read_text()


def test_a_page_that_cannot_be_written_costs_the_run_nothing():
    click_job()
    process = start(*job(*SMALL, "train.epochs=100000"))
    wait_until(lambda: list(Path("run").glob("checkpoints/step-*")))
    Path(f"run/.report.html.{process.pid}.partial").mkdir()
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert process.returncode == 143
    assert "report_not_written" in codes(json.loads(Path("run/result.json").read_text()))


def test_an_epoch_is_one_point_and_an_idle_start_says_so(browser):
    click_job()
    run(*job(*SMALL, "train.epochs=2", "train.max_steps=3"))
    run(*job(*SMALL, "train.epochs=2"), "--resume")
    assert len(browser.open("run/report.html").lines("Training loss")[1]) == 2
    run(*job(*SMALL, "train.epochs=2"), "--resume-or-start")
    assert "nothing left to train" in browser.open("run/report.html").verdict()[1]


def test_names_and_values_stay_text(browser):
    def nasty(word):
        return f"{word}{MARKUP}{CONTROLS}~/"

    def save(name, rows):
        text = io.StringIO()
        csv.writer(text).writerows([map(nasty, ["label", "user", "constant", "price"]), *rows])
        return write(name, text.getvalue())

    rows = [[nasty("ab"[row["click"]]), nasty(row["user"]), nasty("x"), row["price"]] for row in clicks(400)]
    directory = f"<b>{CONTROLS}"
    data = save(f"{directory}/rows.csv", rows)
    bad = save(f"{directory}/bad.csv", [[nasty("c"), *rows[0][1:3], nasty("1")], *rows])
    config = {
        "data": {"label": {nasty("label"): {"classes": [nasty("a"), nasty("b")]}}},
        "model": {"type": "dnn"},
        "eval": {"metrics": ["auc", "precision_recall"]},
    }
    write("job.yaml", json.dumps(config))
    output = f"run{directory}"

    outputs = [
        run(
            "train", "-c", "job.yaml", "--data", data, "--output", output, "--set", "train.epochs=2", "data.holdout=0.2"
        ),
        run("check-data", "-c", "job.yaml", "--data", data, "--report", "good.html", "--write-config", "written.yaml"),
        run("check-data", "--run", output, "--data", bad, "--report", "bad.html", code=3),
        run("eval", "--run", output, "--data", data, "--by", nasty("user")),
        run("eval", "--run", output, "--data", data, "--table", nasty("user"), "--similar", nasty("u1")),
        run("eval", "--run", output, "--data", bad, code=3),
        run("train", "--init-from", output, "--data", bad, "--output", "failed", *shape(2, 1), code=3),
        run("train", "-c", "job.yaml", "--data", data, "--set", f"{nasty('key')}=1", code=2),
    ]
    for done in outputs:
        assert not {c for c in done.stdout + done.stderr if unicodedata.category(c) in ("Cc", "Cf")} - {"\n"}
    for path in (f"{output}/report.html", "good.html", "bad.html", "failed/report.html"):
        (text,) = browser.open(path).each("body")
        assert MARKUP in text and not set(text) & set("\x1b\x07\x9b\u202e")
