import dataclasses
import html
import re

import polars as pl
import pytest
from matplotlib.text import Text

import tagreuse
from tagreuse.api import arranged
from tagreuse.evaluating import feeding
from tagreuse.evaluating.ranked import run_together
from tagreuse.reporting import verdicts
from tagreuse.reporting.findings import investigate
from tagreuse.reporting.sections import grade
from tagreuse_state.algorithms import FORMULAS, choose
from tagreuse_state.settings import Split
from tests.research.helpers import SMALL, cli, dataset_of

HOSTILE = "<img src=x onerror=alert(1)> $a_$ & co"


def opened(browser, path):
    """The page, which must load with no error and no other file."""
    page, trouble = browser.new_page(offline=True), []
    page.on("request", lambda it: it.url == path.as_uri() or trouble.append(it.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.goto(path.as_uri())
    assert trouble == []
    return page


def rows_of(page, caption):
    rows = page.locator(f"table:has(caption:has-text('{caption}')) tr").all_inner_texts()
    head, *body = (row.split("\t") for row in rows)
    return [dict(zip(head, row, strict=len(row) > 1)) for row in body]


@pytest.mark.browser
def test_the_page_works_offline_and_keeps_names_as_text(browser, tmp_path):
    data = dataclasses.replace(tagreuse.load(SMALL), name=HOSTILE)
    narrow = tagreuse.load("sim:flickr:scale=0.01", sample_users=0.3)
    tagreuse.report([data, narrow], tmp_path / "a.html", figures=tmp_path / "figures")
    page = opened(browser, tmp_path / "a.html")

    assert page.locator(".card h3").first.inner_text() == f"{HOSTILE} (simulated)"
    assert "no context factor" in page.locator(".card").last.inner_text()
    assert "not the paper's" in page.locator("header").inner_text()
    assert page.locator("th:has-text('published')").count() == 0
    images = page.evaluate("[...document.images].map(it => [it.naturalWidth, it.alt])")
    assert all(width > 500 and alt for width, alt in images)
    assert len(list((tmp_path / "figures").iterdir())) == 2 * len(images) == 14
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    for name, start in (
        ("reuse.pdf", b"%PDF"),
        ("reuse.svg", b"<?xml"),
        ("accuracy.tex", b"\\begin"),
    ):
        with page.expect_download() as download:
            page.click(f"a[download='{name}']")
        assert download.value.path().read_bytes().startswith(start)

    expected = tagreuse.evaluate(data, "bll", protocol="paper")["bll"]["f1@5"]
    bll = next(row for row in rows_of(page, "Table 2") if row["algorithm"] == "bll")
    assert bll["f1@5"].startswith(f"{expected:.4f} [")
    assert {"folkrank", "pitf", "adaptive"} < {row["algorithm"] for row in rows_of(page, "Table 4")}
    assert rows_of(page, "Table 3")[4]["Context"] == "− 0%"
    assert "sim:flickr:scale=0.01" in page.locator("#again pre").inner_text()
    assert "30% of the users, sample seed 0" in page.locator("h1").inner_text()

    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    heading = page.locator("#accuracy tbody th b").first.bounding_box()
    assert 250 < heading["width"] < 340 and heading["height"] < 50
    page.wait_for_function("() => document.images[0].naturalWidth < document.images[0].width")
    cue = "it => parseFloat(getComputedStyle(it, '::before').fontSize)"
    assert page.locator("#future .tagreuse-table").evaluate(cue) > 10

    page.set_viewport_size({"width": 680, "height": 800})  # A4, less its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 680
    assert page.locator("details table").first.evaluate("it => it.checkVisibility()")


@pytest.mark.browser
@pytest.mark.real_data
def test_the_papers_data_gets_the_published_values(browser, real_data, tmp_path):
    out = tmp_path / "a.html"
    done = cli("report", real_data / "lastfm-2k", "--algorithms", "counting", "--out", out)
    assert done.exit_code == 0
    page = opened(browser, out)
    counts = [(row["data"], row["posts"]) for row in rows_of(page, "Table 1")]
    assert counts == [("lastfm-2k", "71,062"), ("published", "71,062")]
    card = page.locator(".card").inner_text()
    assert "In part. The counts equal" in card and "as in the paper: folkrank and pitf" in card
    accuracy = {row["algorithm"]: row for row in rows_of(page, "Table 2")}
    assert accuracy["bll_ac"]["published F1"] == "0.251"
    assert accuracy["bll_ac"]["f1@5"].startswith("0.251")
    # LastFM's times depend on the protocol, so these two would differ if the sides' times did.
    below_headings = [row for row in rows_of(page, "Table 4") if len(row) > 1]
    gains = {row["algorithm"]: row["nDCG gained"] for row in below_headings}
    assert gains["bll"] == gains["recency"] == "0"
    assert gains["mp_r"].startswith("+0.03")
    assert "last two have the same time" in page.locator("#cautions").inner_text()


@pytest.mark.parametrize("options", [{}, {"shuffle_ties": True, "sample": 20, "seed": 4}])
def test_hiding_the_future_changes_only_the_order(options):
    data = tagreuse.load(SMALL)
    coarse = data.posts.with_columns(last_row_time=pl.col("time") // 1e6 * 1e6)
    paper = arranged(dataclasses.replace(data, posts=coarse), Split("paper", **options))
    sides = paper.stream.frame, paper.without_future().stream.frame
    first, second = (side.sort("user", maintain_order=True) for side in sides)
    assert first.equals(second)
    assert sides[1]["time"].is_sorted()
    assert not sides[0]["time"].is_sorted()


def test_the_guidelines_rule():
    assert [grade(share) for share in (1, 0.9, 0.89, 0.5, 0.49)] == ["+", "+", "+/−", "+/−", "−"]


def test_a_tiny_log_gets_a_report_or_the_reason_why_not(tmp_path):
    posts = [("me", "a", 1, ["x"]), ("me", "b", 2, ["y"])]
    tagreuse.report(dataset_of(posts), tmp_path / "a.html", algorithms="mp_r")
    assert "no slope for recency" in (tmp_path / "a.html").read_text("utf-8")
    with pytest.raises(tagreuse.TagreuseError, match="two or more posts"):
        tagreuse.report(dataset_of(posts[:1]), tmp_path / "b.html")


def text_of(path):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", path.read_text("utf-8"))).split())


def test_on_ten_posts_it_cannot_tell(tmp_path):
    rows = "".join(f"u{n % 5},r{n},t{n % 5 % 3},{10**9 + n}\n" for n in range(10))
    logs = [tmp_path / folder / "log.csv" for folder in "ab"]
    for log in logs:
        log.parent.mkdir()
        log.write_text(f"user,resource,tag,time\n{rows}")
    tagreuse.report(logs, tmp_path / "a.html", algorithms="frequency,bll:d=0.3,bll:d=0.9")
    text = text_of(tmp_path / "a.html")
    assert "Tag reuse in a/log.csv and b/log.csv" in text
    assert text.count("We can't tell which algorithm predicts best") == 2
    assert "Reuse rises" not in text and "Reuse falls" not in text
    assert "from these results ? 100% not run not run ? 100% not run" in text
    assert "compared on the test posts" in text


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "Reuse falls with frequency (k = −0.50"),
        ({"r2": 0.01}, "explains too little"),
        ({"reused": 3}, "fewer than 20 reuses"),
        ({"k_interval": None}, "too few users"),
        ({"k_interval": [-1, 0.1]}, "can't be told from 0"),
        ({"k": -1e-9, "k_interval": [-1e-9, -1e-9]}, "can't be told from 0"),
    ],
)
def test_a_trend_needs_evidence(changes, expected):
    fit = {"k": -0.5, "k_interval": [-0.6, -0.4], "r2": 0.8, "reused": 500} | changes
    said = verdicts.reuse({"type": "narrow", "frequency": fit, "recency": None, "context": None})
    assert expected in said and ("can't tell" in said) == bool(changes)


@pytest.mark.real_data
def test_the_card_says_what_titles_are_worth_and_only_if_they_were_read(real_data):
    posts = [arranged(real_data / "stackexchange-cardano", Split("paper"))]
    (found,) = investigate(posts, choose("all"), {})
    assert "of its lead over" in verdicts.in_brief(found)["Content"]
    assert not [note for note in found.cautions if "test posts" in note]
    (blind,) = investigate(posts, ("mp", "adaptive:titles=0:text=0"), {})
    assert "Content" not in verdicts.in_brief(blind)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_figures_stay_legible_with_any_names_and_in_grey():
    data = dataclasses.replace(tagreuse.load(SMALL), name="日本語の長い名前 " + "w" * 300)
    result = tagreuse.evaluate(data, [*FORMULAS, "bll_ac_mp_r:d=0.123456:beta=0.654321"])
    for kind, narrow in ("scores", False), ("precision-recall", False), ("history", True):
        figure = result.plot(kind, narrow=narrow)
        assert "日本語" in figure.as_files()["svg"].decode()
        figure.draw_without_rendering()
        assert figure.get_tightbbox().width <= figure.get_figwidth() + 0.01 <= 6.01
        assert min(it.get_fontsize() for it in figure.findobj(Text) if it.get_text()) >= 8
    for axes in figure.axes:
        assert len({line.get_marker() for line in axes.lines}) == len(axes.lines) <= 6


def test_a_failed_run_stops_the_others(monkeypatch):
    def endless_or_failing(stream, settings, on_progress, **_):
        if stream is streams[0].stream:
            raise MemoryError
        while True:
            on_progress(1)

    streams = [arranged(SMALL, Split()) for _ in range(2)]
    monkeypatch.setattr(feeding, "run", endless_or_failing)
    with pytest.raises(MemoryError):
        run_together(streams, ("bll",), {})


def test_a_tiny_log_with_a_japanese_name_gives_no_winner_and_no_warnings(tmp_path, recwarn):
    (log := tmp_path / "日本.csv").write_text("user,tag,time\nann,a,1\nann,b,2\n")
    tagreuse.report(log, tmp_path / "report.html", algorithms="bll")
    assert "No algorithm offered a right tag" in (tmp_path / "report.html").read_text("utf-8")
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
