"""Who may ask: programs that can reach the port or know the token, and no other site's pages."""

import hmac
import ipaddress
import os
from base64 import b64decode
from contextlib import suppress

from aiohttp import web

from streams.web.backend import Refusal
from tagreuse_state.errors import TagreuseError

TOKEN_VARIABLE = "TAGREUSE_TOKEN"

RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def token_from_environment() -> str | None:
    """Never from the command line, which other users of the machine can read."""
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    if not token and not is_loopback(host):
        raise TagreuseError(
            f"Listening on {host or 'every address'} would open everyone's posts to the network. "
            f"Set {TOKEN_VARIABLE} to a secret that clients must send, or listen on 127.0.0.1."
        )


def has_token(request: web.Request, token: str | None) -> bool:
    """Programs send it as a bearer token. Browsers ask for it, as the password of any user."""
    if not token:
        return True
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    offered = value.strip().encode(errors="surrogateescape")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            offered = b64decode(offered).partition(b":")[2]
    return hmac.compare_digest(offered, token.encode(errors="surrogateescape"))


def admit(request: web.Request, token: str | None) -> None:
    """Refuse the request, unless it may be answered."""
    # Without this, a site could point its own name at 127.0.0.1 and be of the same origin.
    if not token and not is_loopback(_host_name(request)):
        raise Refusal(403, f"ask for localhost or 127.0.0.1; other names need {TOKEN_VARIABLE}")
    if _is_cross_origin(request):
        raise Refusal(403, "pages from other origins may not use this service")
    if request.path != "/health" and not has_token(request, token):
        raise Refusal(401, "send the service's token, as in Authorization: Bearer TOKEN")


def _host_name(request: web.Request) -> str:
    host = request.headers.get("Host", "localhost")
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_cross_origin(request: web.Request) -> bool:
    """Browsers say where a request comes from, and pages can't alter that. Programs don't say."""
    if site := request.headers.get("Sec-Fetch-Site"):
        follows_link = request.headers.get("Sec-Fetch-Dest") == "document" and request.path == "/"
        return site not in ("same-origin", "none") and not follows_link
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")
