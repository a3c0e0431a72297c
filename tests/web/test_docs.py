"""The examples in the docs, run as they are written but for the port."""

import json
import re
import shlex
import subprocess
import sys

from tests.streams.rig import ROOT
from tests.web.service import ENVIRONMENT, Client, Service

SHELL = f"""set -e
tagreuse() {{ {shlex.quote(sys.executable)} -m tagreuse "$@"; }}
curl() {{ command curl --silent --show-error --fail --noproxy '*' "$@"; }}
"""
NETSCAPE = """<!DOCTYPE NETSCAPE-Bookmark-file-1>
<DL><p>
<DT><A HREF="https://example.org/b" ADD_DATE="1700000100" PRIVATE="1" TAGS="diary">Dear</A>
<DT><A HREF="https://example.org/a" ADD_DATE="1700000000" TAGS="Python,{}">Loops</A>
<DT><A HREF="https://example.org/a" ADD_DATE="1600000000" TAGS="Python">Loops, saved before</A>
</DL><p>
"""
PINBOARD = [
    {
        "href": "https://example.org/a",
        "description": "Loops",
        "time": "2023-11-15T00:00:00Z",
        "shared": "yes",
        "tags": "python speed",
    }
]


def examples(page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)


def test_recommender_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(code for _, code in examples("recommender.md")), {})
    assert '"cy"' in (tmp_path / "posts.jsonl").read_text()


def test_http_and_operating_pages(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports" / "ada.html").write_text(NETSCAPE.format("loops"))
    (tmp_path / "exports" / "bob.json").write_text(json.dumps(PINBOARD))
    (tmp_path / "cy.html").write_text(NETSCAPE.format("Cython"))

    def follow(steps):
        for language, code in steps:
            code = code.replace("http://127.0.0.1:6066", service.url)
            if language == "python":
                exec(code, {})
            else:
                command = ["bash", "-c", SHELL + code]
                subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, check=True)

    start, *steps = examples("http.md")
    assert start == ("sh", "tagreuse serve --state tags\n")
    with Service(tmp_path / "tags") as service:
        follow(steps)
        bookmarks, app = Client(service.url, "bookmarks"), Client(service.url, "app")
        assert bookmarks.tags(user="cy", algorithm="recency") == ["diary", "Python", "Cython"]
        times = [json.loads(it)["time"] for it in bookmarks.get("posts", user="cy").iter_lines()]
        assert times == [1700000000, 1700000100]
        assert bookmarks.tags(user="stranger") == ["python"]
        assert app.tags(user="ada") == []

        (code,) = (code for language, code in steps if language == "python")
        without_history = code.replace("runs/bookmarks", "runs/new")
        follow(
            [("python", without_history.replace('\nsaved("', '\nsaved("a", "b", "", [])\nsaved("'))]
        )

        app.post("ada", "a", "Kept")
        follow(examples("operating.md"))
        for run in "app-restored", "app-2":
            assert Client(service.url, run).tags(user="ada") == ["Kept"]
