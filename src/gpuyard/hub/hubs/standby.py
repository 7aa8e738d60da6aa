"""What a standby answers."""

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from gpuyard.hub.api.problems import problem
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.protocol.join import CA_PATH, STANDBY_HEADER
from gpuyard.shared.languages import language_of, translated

DETAIL = "This hub is a standby, and did nothing; use the active hub's address, or try again in a few seconds."
_HEADERS = {"Cache-Control": "no-store", "Retry-After": "5", STANDBY_HEADER: "1", "X-Content-Type-Options": "nosniff"}
_PAGE = """<!doctype html>
<html lang="{}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<meta http-equiv="refresh" content="5">
<title>{} · gpuyard</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 34em; margin: 20vh auto; padding: 0 24px">
<h1 style="font-size: 24px">{}</h1>
<p>{}</p>
<p>{}</p>
"""
_WORDS = (
    "Standby",
    "This hub is a standby",
    "It takes over when the active hub stops. Until then, use the active hub's address.",
    "This page tries again by itself. Containers and tasks keep running.",
)


def standby_app(authority: OwnAuthority | None) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        response: Response
        if scope["path"] == CA_PATH and authority:
            response = Response(authority.pem, media_type="application/x-pem-file")
        elif "text/html" in Headers(scope=scope).get("Accept", "") and not scope["path"].startswith("/api/"):
            language = language_of(Headers(scope=scope).get("Accept-Language", ""))
            page = _PAGE.format(language, *(translated(text, language) for text in _WORDS))
            response = HTMLResponse(page, 503, _HEADERS)
        else:
            response = problem(503, "standby", DETAIL, _HEADERS)
        await response(scope, receive, send)

    return answer
