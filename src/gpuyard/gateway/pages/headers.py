"""Which headers cross between a browser and a container. Neither end is trusted with what is not its own."""

import re

from aiohttp import web
from multidict import CIMultiDict, MultiMapping

from gpuyard.gateway.pages.visits import COOKIE, Visit

_HOP_BY_HOP = r"connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|proxy-.*"
_NOT_INWARDS = re.compile(rf"{_HOP_BY_HOP}|cookie|forwarded|x-forwarded-.*|x-real-ip|x-scheme", re.IGNORECASE)
# These would open the page to other origins, or reach the whole host, which other owners and the hub share.
_NOT_OUTWARDS = re.compile(
    rf"{_HOP_BY_HOP}|set-cookie2|clear-site-data|strict-transport-security|alt-svc|access-control-.*"
    r"|timing-allow-origin|cross-origin-(resource|opener)-policy|origin-agent-cluster|x-accel-.*",
    re.IGNORECASE,
)
_COOKIE_PAIR = re.compile(r"[\w!#$%&'*+.^`|~-]+=[\x20-\x7e]*", re.ASCII)
_COOKIE_ATTRIBUTES = ("expires", "max-age", "secure", "httponly", "samesite")
# They hold in the browser also where it sends no Sec-Fetch-Site by which the gateway could refuse.
OWN_ORIGIN_ONLY = {
    "Content-Security-Policy": "frame-ancestors 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Origin-Agent-Cluster": "?1",
}


def inwards(request: web.Request, visit: Visit, scheme: str) -> CIMultiDict[str]:
    """Host stays the browser's, as Jupyter and code-server compare it with Origin."""
    headers = CIMultiDict((name, value) for name, value in request.headers.items() if not _NOT_INWARDS.fullmatch(name))
    if cookies := visit.own_cookies(request):
        headers["Cookie"] = "; ".join(cookies)
    headers["X-Forwarded-Proto"] = scheme
    headers["X-Forwarded-Host"] = request.host
    if not visit.page.keep_prefix:
        headers["X-Forwarded-Prefix"] = visit.base_path.rstrip("/")
    return headers


def outwards(given: MultiMapping[str], visit: Visit, origin: str) -> CIMultiDict[str]:
    headers: CIMultiDict[str] = CIMultiDict()
    for name, value in given.items():
        match name.lower():
            case "set-cookie":
                if cookie := _confined(value, visit):
                    headers.add(name, cookie)
            case "service-worker-allowed":
                headers[name] = visit.base_path
            case "location":
                path = value.removeprefix(origin)
                headers[name] = _below(visit, path) if re.match(r"/(?!/)", path) else value
            case _ if not _NOT_OUTWARDS.fullmatch(name):
                headers.add(name, value)
    headers.extend(OWN_ORIGIN_ONLY)
    return headers


def _below(visit: Visit, path: str) -> str:
    return path if f"{path}/".startswith(visit.base_path) else visit.base_path + path[1:]


def _confined(set_cookie: str, visit: Visit) -> str | None:
    """To this host and this app's path."""
    first, *attributes = (part.strip() for part in set_cookie.split(";"))
    if not _COOKIE_PAIR.fullmatch(first) or first.startswith(f"{COOKIE}="):
        return None
    visit.note_cookie(first)
    kept, path = [first], visit.base_path
    for attribute in attributes:
        name, _, value = (part.strip() for part in attribute.partition("="))
        if name.lower() in _COOKIE_ATTRIBUTES:
            kept.append(attribute)
        elif name.lower() == "path" and value.startswith("/"):
            path = _below(visit, value)
    return "; ".join([*kept, f"Path={path}"])
