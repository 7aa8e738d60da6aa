"""Decides what becomes of each request to an owner's origin."""

import re
from urllib.parse import urlsplit

from aiohttp import web

from gpuyard.gateway.pages import notices
from gpuyard.gateway.pages.messages import ENTER_PATH, Layout, OpenPage, base_path
from gpuyard.gateway.pages.proxy import Proxy
from gpuyard.gateway.pages.visits import COOKIE, MAX_REQUESTS_OF_A_VISIT, Visits
from gpuyard.gateway.state import Gateway
from gpuyard.gateway.strangers import trust
from gpuyard.protocol.tunnel import TunnelError

_PAGE = re.compile(r"/c/(?P<workload_id>[0-9a-f]{16})/(?P<port>[1-9][0-9]{0,4})(?P<rest>[/?].*)?")


class Door:
    def __init__(self, gateway: Gateway, layout: Layout) -> None:
        self._layout = layout
        self._permits = gateway.permits
        self.visits = Visits()
        self._proxy = Proxy(gateway, layout.scheme)

    async def answer(self, owner_id: str, request: web.Request) -> web.StreamResponse:
        origin = f"{self._layout.scheme}://{request.host}"
        if _is_foreign(request, origin):
            return notices.refusal(request, 403, "Another site cannot use this page.")
        if request.path.startswith(f"{ENTER_PATH}/"):
            return await self._enter(request, owner_id, request.path.removeprefix(f"{ENTER_PATH}/"))
        if (asked := _PAGE.fullmatch(request.raw_path)) is None:
            return _stray(request, origin)
        workload_id, port, rest = asked["workload_id"], int(asked["port"]), asked["rest"] or ""
        if not rest.startswith("/"):
            return _redirect(307, base_path(workload_id, port) + rest)
        visit = self.visits.find(request, owner_id, workload_id, port)
        if visit is None:
            if _is_navigation(request):
                return _redirect(303, f"{self._hub_url(request)}/open/{workload_id}/{port}{rest}")
            return notices.refusal(request, 401, "You are not signed in to this page; open it again from gpuyard.")
        if visit.requests >= MAX_REQUESTS_OF_A_VISIT:
            return notices.refusal(
                request, 429, f"You have {MAX_REQUESTS_OF_A_VISIT:,} requests to this page under way."
            )
        trust(request, visit.permit.user_id)
        try:
            with visit.in_use():
                return await visit.permit.run(self._proxy.forward(request, visit, rest))
        except TunnelError as error:
            if _is_navigation(request):
                return notices.waiting(request, error, f"{self._hub_url(request)}/containers")
            return notices.refusal(request, 503, str(error))

    async def _enter(self, request: web.Request, owner_id: str, ticket: str) -> web.Response:
        try:
            permit = await self._permits.redeem(ticket, OpenPage)
        except TunnelError as error:
            return notices.refusal(request, 401, str(error))
        page = permit.purpose
        if page.owner_id != owner_id:  # or one owner could have their page run on another's origin
            permit.release()
            return notices.refusal(request, 403, "This link is for another address; open it again from gpuyard.")
        visit = self.visits.begin(permit)
        response = _redirect(303, visit.base_path + page.path)
        secure = self._layout.scheme == "https"
        response.set_cookie(COOKIE, visit.secret, path=visit.base_path, httponly=True, secure=secure, samesite="Lax")
        return response

    def _hub_url(self, request: web.Request) -> str:
        host = re.sub(r":[0-9]+$", "", request.host)
        return self._layout.hub_url or f"{self._layout.scheme}://{host}:{self._layout.hub_port}"


def _is_navigation(request: web.Request) -> bool:
    """Of a whole tab. Over plain HTTP off loopback, browsers send no Sec-Fetch headers."""
    destination = request.headers.get("Sec-Fetch-Dest")
    wants_page = destination == "document" if destination else "text/html" in request.headers.get("Accept", "")
    return request.method == "GET" and wants_page


def _is_foreign(request: web.Request, own_origin: str) -> bool:
    """SameSite is no help: to a browser, all owners' origins are one site. Only a link may lead in from outside."""
    site = request.headers.get("Sec-Fetch-Site")
    if site in ("same-origin", "none"):
        return False
    if request.headers.get("Origin", own_origin) != own_origin:
        return True
    return site is not None and not _is_navigation(request)


def _stray(request: web.Request, origin: str) -> web.Response:
    """An app that believes itself at the root asks for /static/app.js. The page that asks tells which app it is."""
    referrer = request.headers.get("Referer", "")
    if referrer.startswith(f"{origin}/") and (page := _PAGE.fullmatch(urlsplit(referrer).path)):
        return _redirect(307, base_path(page["workload_id"], int(page["port"])) + request.raw_path[1:])
    return notices.refusal(request, 404, "Nothing is at this address; open the page from gpuyard.")


def _redirect(status: int, location: str) -> web.Response:
    return web.Response(status=status, headers={"Location": location, "Cache-Control": "no-store"})
