"""A bookmark app with a tag field. Start `tagreuse serve --state tags`, then run this file."""

import os
from html import escape

from aiohttp import ClientError, ClientSession, ClientTimeout, web

SERVICE = os.environ.get("TAGREUSE_URL", "http://127.0.0.1:6066")
TOKEN = os.environ.get("TAGREUSE_TOKEN", "")
USER = "ada"  # A real app takes this from its login, and never from what the browser sends.
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Bookmarks</title><link rel="icon" href="data:,"><link rel="stylesheet" href="tag-field.css">
<style>
  body { max-width: 36em; margin: 2em auto; padding: 0 1em; font: 1rem/1.5 system-ui }
  form { display: grid; grid-template-columns: auto 1fr auto; gap: .5em; align-items: baseline }
  form > input { grid-column: span 2 } input, button { font: inherit; min-width: 0 }
</style>
<main><h1>Bookmarks</h1>
<form method="post">
  <label for="url">Address</label> <input id="url" name="url" type="url" required>
  <label for="title">Title</label> <input id="title" name="title" dir="auto">
  <label for="tags">Tags</label> <input id="tags" name="tags" required> <button>Save</button>
</form>
<ul id="saved">SAVED</ul></main>
<script type="module">
  import { TagField } from "./tag-field.js";

  const { url, title, tags } = document.forms[0].elements;
  new TagField(tags, {
    async suggest({ prefix, given }, signal) {
      const body = JSON.stringify({ resource: url.value, title: title.value, prefix, given });
      const response = await fetch("suggest", { method: "POST", body, signal });
      return (await response.json()).suggestions;
    },
  });
</script>"""
bookmarks = {}  # Your database.


async def tagreuse(method, path, body=None):
    """Only this server talks to the service, and only it knows the token."""
    headers = {"Authorization": f"Bearer {TOKEN}"}
    try:
        async with ClientSession(SERVICE, headers=headers, timeout=ClientTimeout(10)) as session:
            it = await session.request(method, path, json=body)
            return web.Response(
                body=await it.read(), status=it.status, content_type=it.content_type
            )
    except ClientError, TimeoutError:
        return web.json_response({"error": "tagreuse does not answer"}, status=502)


async def page(request):
    lines = (
        f"<li>{escape(title)}: {escape(', '.join(tags))}" for title, tags in bookmarks.values()
    )
    return web.Response(text=PAGE.replace("SAVED", "".join(lines)), content_type="text/html")


async def field(request):
    return await tagreuse("GET", request.path)


async def suggest(request):
    asked = await request.json()
    question = {name: asked.get(name) for name in ("resource", "title", "prefix", "given")}
    return await tagreuse("POST", "/runs/bookmarks/suggest", question | {"user": USER})


async def save(request):
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        raise web.HTTPForbidden(text="Other sites may not save bookmarks.")
    form = await request.post()
    url, title, tags = form.get("url"), form.get("title"), form.getall("tags", [])
    post = {"user": USER, "resource": url, "title": title, "tags": tags}
    if (answer := await tagreuse("POST", "/runs/bookmarks/posts", post)).status != 200:
        return answer
    bookmarks[url] = title or url, tags
    raise web.HTTPSeeOther("/")


app = web.Application()
app.add_routes([web.get("/", page), web.post("/", save), web.post("/suggest", suggest)])
app.add_routes([web.get("/tag-field.js", field), web.get("/tag-field.css", field)])
web.run_app(app, host="127.0.0.1", port=int(os.environ.get("PORT", 8000)))
