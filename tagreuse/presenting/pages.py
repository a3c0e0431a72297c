"""HTML pages that open offline, with their figures and downloads inside them."""

import base64
from pathlib import Path

import jinja2

from tagreuse_state.files import replacing

_MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "csv": "text/csv"}


def write_html(template: str, out: Path, /, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tagreuse", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["data_url"] = _data_url
    page = environment.get_template(template).render(values)
    with replacing(out) as file:
        file.write(page.encode(errors="replace"))


def _data_url(content: bytes | str, kind: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{_MEDIA_TYPES.get(kind, 'text/plain;charset=utf-8')};base64,{encoded.decode()}"
