"""The forms of the report, the manual, and mistakes in the command line."""

import csv
import io
import json
import re
import shlex
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

MANUAL = (Path(__file__).parents[4] / "docs" / "loadtest.md").read_text()
QUICK = ["loadtest", "--warmup", "0", "--requests", "20"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], {}, ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= attrs

    def handle_data(self, data):
        self.text += data


def test_the_text_has_every_figure(cli):
    text = cli(*QUICK, "--op", "select,get", "--verify")
    assert re.search(r"^Test +select 50%, get 50% on float32 \(1024,\)$", text, re.M)
    assert re.search(r"^Requests +20 in .*; 0 errors", text, re.M)
    for start in (
        "Throughput",
        "latency",
        "server queue",
        "server compute",
        "server memory",
        "get",
    ):
        assert re.search(rf"^{start} +\d", text, re.M)
    assert "p99.99" in text
    assert text.endswith("Passed: every reply matched the reference")


def test_one_run_gives_a_file_and_another_format(cli):
    report = json.loads(cli(*QUICK, "--format", "json", "-o", "Report.CSV"))
    total, operation, server = csv.DictReader(Path("Report.CSV").read_text().splitlines())
    assert [row["name"] for row in (operation, server)] == ["select", cli.env["TENSIFT_SERVER"]]
    assert (total["outcome"], int(total["requests"])) == ("passed", 20)
    assert float(total["latency_ms_p99_9"]) == pytest.approx(report["latency_ms"]["p99_9"])
    assert cli(*QUICK, "--format", "json", "-o", "report").startswith("Test ")
    assert json.loads(Path("report").read_text())["requests"] == 20


@pytest.mark.parametrize("name", ['=cmd|"a,b"\n.npy', "+1.npy"])
def test_a_users_text_stays_text_in_a_spreadsheet(cli, name):
    np.save(name, np.ones((2, 3)))
    code, output, _ = cli.run(*QUICK, name, "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(output)))
    assert code == 0
    assert [(row["x"], row["shape"]) for row in rows] == [(f"'{name}", "2x3")] * 3


def test_the_page_stands_alone_and_escapes_a_users_text(cli):
    name = "<img src=a onerror=alert(1)>&amp;.npy"
    np.save(name, np.ones(3))
    words = ["--sweep", "--rate", "200", "--max-p99", "1us", "--duration", "50ms", "--warmup", "0"]
    assert cli.run("loadtest", name, *words, "-o", "report.html")[0] == 13
    html = Path("report.html").read_text()
    page = Page(html)
    assert name in page.text
    assert page.tags.count("svg") == 5
    assert not {"img", "script", "link"} & set(page.tags)
    assert not {"src", "href"} & set(page.attributes)
    assert not re.search(r"url\(|\bnan\b|\binf\b", html)


def test_shows_progress_on_a_terminal(cli):
    shown = cli.on_a_terminal("loadtest", "--warmup", "100ms", "--duration", "200ms")
    assert "warming up" in shown
    assert re.search(r"measuring +\[#+ *\] [\d,.]+/s +p99 .* 0 errors", shown)
    assert shown.endswith("\r\x1b[K")


def test_the_manual_has_every_option_operation_and_key(cli):
    shared = set(re.findall(r"--[\w-]+", cli("info", "--help")))
    for option in set(re.findall(r"--[\w-]+", cli("loadtest", "--help"))) - shared - {"--output"}:
        assert f"`{option}" in MANUAL, option
    operations = re.search("from (.*); not", cli.refusal(2, "loadtest", "--op", "?"))[1].split(", ")
    for name in [*operations, *cli.loadtest("--requests 1")]:
        assert f"`{name}`" in MANUAL, name


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("--op masked_select", 2, "--op: choose from select, select-grad"),
        ("--op select,select", 2, "select is listed twice"),
        ("--op select=0", 2, "from 0.001"),
        ("--density 50", 2, "--density: expected a number from 0 to 1"),
        ("--density nan", 2, "from 0 to 1"),
        ("--rate 0", 2, "from 0.001 to 1000000"),
        ("--rate 1e12", 2, "from 0.001 to 1000000"),
        ("--rate 0.01 --requests 1000000", 2, "take more than 168h"),
        ("--concurrency 1000000", 2, "from 1 to 4096"),
        ("--concurrency 1 --connections 2", 2, "connections idle"),
        ("--connections 1000 --server 127.0.0.1:1,127.0.0.1:2", 2, "2000 connections"),
        ("--requests 0", 2, "from 1 to"),
        ("--duration 10", 2, "with its unit"),
        ("--duration 0", 2, "above zero"),
        ("--duration inf", 2, "more than 168h"),
        ("--max-errors 0.01", 2, "such as 0.1%"),
        ("--sweep", 2, "--sweep needs a bound"),
        ("--sweep --max-p99 1s --requests 5", 2, "not --requests"),
        ("--arrivals poisson", 2, "needs --rate"),
        ("--format yaml", 2, "choose from text, json, csv, html"),
        ("-o report.pdf", 2, "must end in .txt"),
        ("-o x.npy --format json", 2, "not a report"),
        ("--rpc fast", 2, "choose from auto, unary"),
        ("[1,2] --shape 3", 2, "--shape cannot change"),
        ("[1,2] [True,False] --density 1", 2, "cannot change MASK"),
        ("-o nowhere/report.html", 3, "nowhere/report.html"),
        ("missing.npy", 3, "missing.npy"),
        ("[1,2] [1,0]", 4, "MASK must be bool, not int64"),
        ("[[1,2]] [True,False]", 4, "neither X's shape (1, 2)"),
        ("--shape 4,0", 4, "needs an axis and an element"),
        ("--shape -4", 4, "-4"),
        ("--shape 4294967296,4294967296", 4, "4294967296"),
        ("--server unix:nothing.sock", 5, "no server answers"),
        ("--shape 1000000,1000000", 8, "half of this machine's"),
        ("--shape 2000000 --rpc unary", 8, "the first select"),
        ("--device cuda:99", 10, "cuda:99"),
    ],
)
def test_a_mistake_has_its_code_and_its_cause(cli, line, code, message):
    assert message in cli.refusal(code, "loadtest", *shlex.split(line))
