"""The dashboard, and other sites' pages, in Chromium."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tagreuse_state.settings import LIVE_SETTINGS, SERVED
from tests.web.service import Client, Service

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

    page.get_by_label("User").fill("<b>ada</b>")
    expect(page.locator("#suggestions .tag")).to_have_count(3)
    assert sorted(page.locator("#suggestions .tag").all_text_contents()) == sorted(MARKUP)
    expect(page.locator("#suggestions .why").first).to_contain_text("you")
    expect(page.locator("main img, main script, main b")).to_have_count(0)
    page.get_by_label("Typing").fill("SRC")
    expect(page.locator("#suggestions .tag")).to_have_text([MARKUP[0]])

    line = page.locator("svg polyline").first
    flat = line.get_attribute("points")
    page.locator("#suggestions .tag").select_text()
    embedded.post("<b>ada</b>", "b", *MARKUP)
    expect(page.locator("#runs .chosen td").nth(4)).to_have_text("2")
    expect(line).not_to_have_attribute("points", flat)
    f1 = embedded.get("metrics").json()["results"]["girp"]["f1@5"]
    expect(page.locator("#results tr", has_text="girp")).to_contain_text(f"{f1:.3f}")
    expect(page.locator("#suggestions .why")).to_contain_text("frequent")
    assert page.evaluate("getSelection().toString()") == MARKUP[0]
    assert trouble == []


def test_it_asks_for_the_token_and_says_when_the_service_is_gone(browser, tmp_path):
    login = {"username": "", "password": "sesame"}
    with browser.new_context(http_credentials=login) as context:
        page = context.new_page()
        with Service(tmp_path / "state", TAGREUSE_TOKEN="sesame") as service:
            page.goto(service.url)
            expect(page.get_by_text("There are no runs yet")).to_be_visible()
            Client(service.url, "app", token="sesame").post("ada", "a", "python")
            expect(page.get_by_role("link", name="app")).to_be_visible()
        expect(page.locator("#trouble")).to_contain_text("Not up to date")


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
