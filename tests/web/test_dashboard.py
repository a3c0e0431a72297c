"""The dashboard, and other sites' pages, in Chromium."""

import functools
import json
import signal
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tagreuse_state.algorithms import ALGORITHMS
from tagreuse_state.settings import LIVE_SETTINGS, SERVED
from tests.web.service import ENVIRONMENT, Client, Service, tagreuse

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

MARKUP = ["<img src=x onerror=alert(1)>", "</span><script>alert(1)</script>", "&amp; \"'"]


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


def test_it_follows_a_run_and_shows_markup_as_text(page, embedded):
    trouble = []
    page.on("dialog", trouble.append)
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("request", lambda it: it.url.startswith(embedded.url) or trouble.append(it.url))
    embedded.post("<b>ada</b>", "a", *MARKUP)
    page.goto(f"{embedded.url}/#{embedded.run}")
    expect(page.locator("#about")).to_contain_text(f"{embedded.run} · protocol all · 1 scored")
    expect(page.locator("svg polyline")).to_have_count(2 * len([*LIVE_SETTINGS.algorithms, SERVED]))

    expect(page.get_by_label("User")).to_have_value("<b>ada</b>")
    expect(page.locator("[role=option] .tag")).to_have_count(3)
    assert sorted(page.locator("[role=option] .tag").all_text_contents()) == sorted(MARKUP)
    expect(page.locator("[role=option] .why").first).to_contain_text("you")
    expect(page.locator("main img, main script, main b")).to_have_count(0)
    page.get_by_role("combobox", name="Tags").fill("SRC")
    expect(page.locator("[role=option] .tag")).to_have_text([MARKUP[0]])

    line = page.locator("svg polyline").first
    flat = line.get_attribute("points")
    page.locator("#runs .chosen a").select_text()
    embedded.post("<b>ada</b>", "b", *MARKUP)
    expect(page.locator("#runs .chosen td").nth(4)).to_have_text("2")
    expect(line).not_to_have_attribute("points", flat)
    f1 = embedded.get("metrics").json()["results"]["girp"]["f1@5"]
    expect(page.locator("#results tr", has_text="girp")).to_contain_text(f"{f1:.3f}")
    expect(page.locator("[role=option] .why")).to_contain_text("frequent")
    assert page.evaluate("getSelection().toString()") == embedded.run
    assert trouble == []


def test_it_asks_for_the_token_and_says_when_the_service_is_gone(browser, tmp_path):
    login = {"username": "", "password": "sesame"}
    with browser.new_context(http_credentials=login) as context:
        page = context.new_page()
        with Service(tmp_path / "state", TAGREUSE_TOKEN="sesame") as service:
            page.goto(service.url)
            expect(page.get_by_text("There are no runs yet")).to_be_visible()
            environment = ENVIRONMENT | {"TAGREUSE_TOKEN": "sesame", "no_proxy": "127.0.0.1"}
            command = page.locator("#first-post").text_content()
            subprocess.run(["sh", "-c", command], env=environment, check=True)
            expect(page.locator("[role=option] .tag")).to_have_count(2)

            status = page.locator("#runs .chosen td").nth(1)
            expect(status).to_have_text("live")
            service.process.send_signal(signal.SIGSTOP)
            expect(page.locator("#trouble")).to_contain_text("Not up to date")
            expect(status).to_have_text("unknown")


def test_a_post_can_be_saved_and_users_are_named(page, embedded):
    embedded.post("ada", "a", "python")
    page.goto(f"{embedded.url}/#{embedded.run}")
    field, offered = page.get_by_role("combobox", name="Tags"), page.locator("[role=option] .tag")
    expect(page.locator("#who")).to_have_text("ada has 1 post.")
    page.get_by_label("User").fill("bob")
    expect(page.locator("#who")).to_contain_text("bob is unknown")
    expect(page.locator("#answered")).to_contain_text("3 people")
    field.press_sequentially("tea,")
    page.get_by_role("button", name="Save post").click()
    expect(offered).to_have_text(["tea"])
    page.mouse.move(0, 0)
    expect(page.locator("#users button")).to_have_text(["bob", "ada"])  # They have then moved.
    page.get_by_role("button", name="ada", exact=True).click()
    expect(offered).to_have_text(["python"])

    posts = page.locator("#runs .chosen [data-label=Posts]")
    expect(posts).to_have_text("2")
    embedded.change("DELETE", "users/bob")
    expect(posts).to_have_text("1")


def test_it_never_shows_another_run_than_the_one_named(page, embedded):
    def hide(hidden):
        page.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", {value, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    def fill(*tags):
        for resource, tag in enumerate(tags):
            embedded.post("ada", str(resource), tag)

    fill("same", "same")
    page.goto(f"{embedded.url}/#{embedded.run}")
    value = page.locator("#results tr", has_text="frequency").locator("td").nth(2)
    expect(value).to_have_text("0.500")
    hide(True)
    embedded.change("DELETE", f"/runs/{embedded.run}")
    fill("one", "other")
    hide(False)
    expect(value).to_have_text("0.000")

    page.goto(f"{embedded.url}/#nothing")
    expect(page.get_by_text("There is no run named nothing.")).to_be_visible()
    expect(page.locator("#accuracy")).to_be_hidden()


def test_a_paper_run_reads_as_evaluate_prints_it_even_on_a_phone(page, service, tmp_path):
    wide = [f"t{number}" for number in range(15)]  # Past ten tags, the two nDCGs differ.
    posts = [{"user": "u", "resource": f"r{n}", "tags": wide, "time": 1e9 + n} for n in range(3)]
    (file := tmp_path / "wide.jsonl").write_text("\n".join(map(json.dumps, posts)))
    options = "--protocol=paper", f"--state={service.state}", "--run=on-paper", "--json"
    summary = json.loads(tagreuse("evaluate", file, *options))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{service.url}/#on-paper")
    row, results = page.locator("#results tr", has_text="girp"), summary["results"]["girp"]
    assert results["ndcg@10_paper"] < results["ndcg@10"] - 0.01
    expect(row.locator("td").nth(2)).to_have_text(f"{results['ndcg@10_paper']:.3f}")
    expect(page.locator("#definitions")).to_contain_text("later ones included")
    expect(page.locator("#runs .chosen")).to_contain_text(summary["data"])
    expect(page.get_by_role("button", name="Save post")).to_be_disabled()
    edges = "(all) => all.map((it) => it.getBoundingClientRect().right)"
    assert max(page.locator("main *").evaluate_all(edges)) <= 390

    row.get_by_role("button").click()
    expect(page.locator("polyline:not(.faint)")).to_have_count(2)
    page.locator("figure > svg").last.focus()
    expect(page.locator(".readout:visible")).to_contain_text(f"girp {results['ndcg@10_paper']:.3f}")


def test_each_algorithm_has_a_colour_of_its_own_in_every_run(page, embedded):
    page.goto(f"{embedded.url}/#nothing")

    def colours(names):
        return page.evaluate(
            """async (names) => {
                const values = {"f1@5": 0, "ndcg@10": 0};
                const results = Object.fromEntries(names.map((it) => [it, values]));
                const report = {scored: 1, results, headline: Object.keys(values), notes: []};
                report.sources = [];
                (await import("/accuracy.js")).showAccuracy({}, {...report, recent: report});
                return [...document.querySelectorAll("#results path")]
                    .map((it) => it.getAttribute("stroke"));
            }""",
            names,
        )

    names = [*ALGORITHMS, SERVED, "bll:d=0.3", "bll:d=0.4", "Mine"]
    assert len(set(colours(names))) == len(names)
    assert colours(names[::-2]) == colours(names)[::-2]


def test_a_page_from_another_origin_can_neither_post_nor_read(page, embedded, tmp_path):
    embedded.post("ada", "a", "python")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other_site:
        threading.Thread(target=other_site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other_site.server_port}/")
        other_site.shutdown()
    outcomes = page.evaluate(
        """async (posts) => {
            const body = '{"user": "eve", "resource": "b", "tags": ["spam"]}';
            const tries = [fetch(posts), fetch(posts, {method: "POST", mode: "no-cors", body})];
            return (await Promise.allSettled(tries)).map((it) => it.status);
        }""",
        f"{embedded.url}/runs/{embedded.run}/posts",
    )
    assert outcomes[0] == "rejected"
    assert "eve" not in embedded.get("posts").text


def test_a_run_that_was_built_from_a_sample_says_so(page, tmp_path):
    state, out = tmp_path / "state", tmp_path / "posts.jsonl"
    options = "--protocol=all", "--algorithms=bll", "--sample-users=0.5", "--json"
    built = tagreuse("evaluate", "sim:demo:scale=0.05", f"--state={state}", *options)
    origin, beside = json.loads(built)["provenance"], tmp_path / "posts.jsonl.provenance"
    tagreuse("backup", f"--state={state}", f"--out={tmp_path}/backup")
    tagreuse("restore", tmp_path / "backup", f"--state={state}", "--run=restored")
    with Service(state) as service:
        for run in "default", "restored":
            assert Client(service.url, run).get("metrics").json()["provenance"] == origin
        page.goto(service.url)
        for place in "#runs .chosen", "#about":
            expect(page.locator(place)).to_contain_text("(simulated; 50% of the users, sample seed")
        expect(page.locator("#sources")).to_contain_text(origin["command"])
        expect(page.locator("#sources")).to_contain_text(origin["sha256"]["posts"])
        tagreuse("export", f"--url={service.url}", f"--out={out}")
    assert json.loads(beside.read_text()).items() >= origin.items()
    tagreuse("export", f"--state={state}", f"--out={out}", "--user=u1")
    assert not beside.exists()
