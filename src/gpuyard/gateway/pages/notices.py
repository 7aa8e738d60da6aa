"""The gateway's own answers, in place of a container's."""

from html import escape

from aiohttp import web

from gpuyard.gateway.pages.headers import OWN_ORIGIN_ONLY
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.shared.languages import language_of, translated

_QUICK_RETRY_S = 1
_SLOW_RETRY_S = 5
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_HEADERS = {**OWN_ORIGIN_ONLY, "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_SOON = {"starting": "Starting", "port-closed": "Waiting for the app"}
_LATER = {"queued": "Waiting in the queue", "not-running": "Not running"}
_PAGE = """<!doctype html>
<html lang="{language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="refresh" content="{retry_s}; url={path}">
<link rel="icon" href="data:,">
<title>{title} · gpuyard</title>
<style>
  body {{ max-width: 32em; margin: 28vh auto 0; padding: 0 24px; font: 15px/1.6 system-ui, sans-serif }}
  h1 {{ margin: 0; font-size: 20px; font-weight: 600 }}
  p {{ margin: 8px 0; overflow-wrap: anywhere }}
  p + p {{ opacity: .75 }}
</style>
<h1>{title}</h1>
<p>{detail}</p>
<p>{again} <a href="{hub_url}">{back}</a></p>
"""


def refusal(request: web.Request, status: int, sentence: str) -> web.Response:
    # Sandboxed, since a script of this origin could otherwise read, through this document, its path's cookies.
    headers = _HEADERS | {"Content-Security-Policy": f"{_POLICY}; sandbox"}
    said = translated(sentence, language_of(request.headers.get("Accept-Language", "")))
    return web.Response(status=status, text=f"{said}\n", headers=headers)


def waiting(request: web.Request, why: TunnelError, hub_url: str) -> web.Response:
    language = language_of(request.headers.get("Accept-Language", ""))
    text = _PAGE.format(
        language=language,
        retry_s=_QUICK_RETRY_S if why.code in _SOON else _SLOW_RETRY_S,
        path=escape(request.raw_path),  # with none, an address that has a fragment would only scroll
        title=translated((_SOON | _LATER).get(why.code, "No answer"), language),
        detail=escape(translated(str(why), language)),
        again=translated("This page tries again by itself, and opens the app once it answers.", language),
        back=translated("Back to gpuyard", language),
        hub_url=escape(hub_url),
    )
    headers = _HEADERS | {"Content-Security-Policy": f"{_POLICY}; img-src data:"}
    return web.Response(status=503, text=text, content_type="text/html", headers=headers)
