"""Walks every route and WebSocket of the gateway, as its own routers list them, with all that must not open it."""

import asyncio
import base64
import json
import secrets
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from gpuyard.gateway.__main__ import _start
from gpuyard.gateway.messages import Setup
from gpuyard.gateway.pages.messages import Layout, ListenFor
from gpuyard.gateway.pages.visits import COOKIE
from gpuyard.gateway.state import Gateway
from gpuyard.hub.auth.rights import ROLES
from gpuyard.hub.gateway.tickets import Tickets
from gpuyard.protocol.calls import TUNNEL_PATH
from tests.hub.harness import ok
from tests.hub.test_owners import add_class
from tests.lab import wait_until
from tests.limits.wire import MEASURES, Tunnels, open_socket, token_of

OPEN_TO_ALL = {"GET /healthz"}
TUNNEL, PAGES = f"GET {TUNNEL_PATH}", "* /{path}"
ENTER = "GET /enter/{ticket}"  # a part of PAGES
SOCKETS = {"GET /tickets/{ticket}", "GET /code/{ticket}", "GET /handouts/{ticket}"}
# The hub's route that gives a ticket for each, and its body.
GIVEN_BY = {
    "GET /tickets/{ticket}": ("/containers/{container}/exec", {}),
    "GET /code/{ticket}": ("/code", {"id": "0" * 64, "size_bytes": 1}),
    "GET /handouts/{ticket}": ("/classes/{class_}/handouts", {"name": "week 2"}),
    "GET /downloads/{ticket}": ("/containers/{container}/files", {"download": base64.b64encode(b"a").decode()}),
    "GET /outputs/{ticket}": ("/sweeps/{sweep}/outputs/download", None),
    "GET /collections/{ticket}": ("/classes/{class_}/collections/{collection}/download", None),
    ENTER: ("/containers/{container}/ports/80/tickets", None),
}
each_route = pytest.mark.parametrize("route", GIVEN_BY)


@pytest.fixture(scope="module")
def yard(hub):
    hub.gpu_server, hub.other_server, hub.owner = hub.server(gpus=4), hub.server("gpu-02"), hub.user("owner", "manager")
    hub.other_server.answers |= MEASURES
    hub.others = {role: hub.user(f"other-{role}", role) for role in ROLES}
    container = hub.running(hub.gpu_server, hub.owner, server_id=hub.gpu_server.id)["id"]
    class_, _ = add_class(hub, hub.owner, "their class")
    collection = ok(hub.owner.post(f"/classes/{class_}/collections", json={"name": "now"}))["id"]
    sweep = ok(hub.owner.post("/sweeps", json={"image": "busybox", "grid": {"seed": [1]}}))["id"]
    hub.ids = {"container": container, "class_": class_, "collection": collection, "sweep": sweep}
    hub.browser = hub.client()
    hub.bases = {route: new_ticket(hub, route)[0] for route in GIVEN_BY}
    with closing(Tunnels(hub.gpu_server)) as hub.tunnels:
        yield hub


def new_ticket(hub, route, client=None):
    """The address before it, and the ticket."""
    path, body = GIVEN_BY[route]
    given = ok((client or hub.owner).post(path.format(**hub.ids), json=body))
    base, _, ticket = (given.get("url") or given["upload_url"]).rpartition("/")
    assert base.endswith(route.split()[1].removesuffix("/{ticket}"))
    return base, ticket


def opens(hub, route, base, ticket, headers=None):
    """Anything but a way in or a plain refusal fails the test."""
    if route in SOCKETS:
        with open_socket(f"{base}/{ticket}", additional_headers=headers) as socket:
            note = json.loads(socket.recv(30))
        assert note["type"] == "ready" or note["problem"]["code"] in ("bad-ticket", "bad-token")
        return note["type"] == "ready"
    with hub.browser.stream("GET", f"{base}/{ticket}", headers=headers) as answer:
        hub.browser.cookies.clear()
        assert answer.status_code in (200, 303, 401, 403)
        assert answer.status_code == 303 or "Set-Cookie" not in answer.headers
        return answer.status_code < 400


def other_secrets(hub):
    users = [hub.owner, *hub.others.values()]
    return [*map(token_of, users), hub.gpu_server.credential, hub.other_server.credential, secrets.token_urlsafe(32)]


def visit(hub, client, container):
    """The page's address, and the cookie's value."""
    url = httpx.URL(ok(client.post(f"/containers/{container}/ports/80/tickets"))["url"])
    entered = hub.browser.get(url)
    hub.browser.cookies.clear()
    return url.join(entered.headers["Location"]), entered.cookies[COOKIE]


def socket_status(url, headers):
    with pytest.raises(InvalidStatus) as refusal:
        open_socket(url, additional_headers=headers)
    return refusal.value.response.status_code


@pytest.mark.parametrize("domain", [None, "pages.example.org"])
async def test_the_walk_has_every_route_of_the_gateway(tmp_path, domain):
    apps = []

    class Unserved(Gateway):
        async def serve(self, app, listener):
            apps.append(app)

    async def layout(*_):
        return Layout(domain=domain, scheme="http", hub_url=None, hub_port=1)

    closers = []
    setup = Setup(line_fd=0, folder=str(tmp_path), host="", first_port=1, last_port=1, tls_cert=None, tls_key=None)
    gateway = Unserved(setup, SimpleNamespace(ask=layout), SimpleNamespace(push_async_callback=closers.append))
    gateway.ports = SimpleNamespace(listen=lambda _: None, uses=set)
    await _start(gateway)
    if not domain:
        await gateway.answerers[ListenFor](ListenFor("0" * 16))
    await asyncio.gather(*(close() for close in closers))
    routes = [route for app in apps for route in app.router.routes()]
    found = {f"{route.method.replace('HEAD', 'GET')} {route.resource.canonical}" for route in routes}
    assert found == {*OPEN_TO_ALL, TUNNEL, *GIVEN_BY, *[PAGES] * (not domain)} - {ENTER}
    assert [each.__name__ for app in apps for each in app.middlewares] == ["by_host"] * bool(domain)


@each_route
def test_no_token_or_credential_stands_for_a_ticket(yard, route):
    base, ticket = new_ticket(yard, route)
    for secret in other_secrets(yard):
        headers = {"Authorization": f"Bearer {secret}", "Cookie": f"{COOKIE}={secret}"}
        assert not opens(yard, route, base, secret, headers)
    assert [yard.browser.get(url).status_code for url in (base, f"{base}/")] in ([404, 404], [404, 401])
    assert opens(yard, route, base, ticket)


@each_route
def test_a_ticket_opens_no_route_of_another_kind(yard, route):
    _, ticket = new_ticket(yard, route)
    for other in GIVEN_BY.keys() - {route}:
        assert not opens(yard, other, yard.bases[other], ticket)
    assert yard.client(ticket).get("/me").status_code == 401


@each_route
def test_a_ticket_works_once_but_a_download_can_be_resumed(yard, route):
    base, ticket = new_ticket(yard, route)
    assert [opens(yard, route, base, ticket) for _ in range(2)] == [True, route == "GET /downloads/{ticket}"]


@each_route
def test_a_ticket_is_void_once_it_has_expired(yard, route):
    base, ticket = new_ticket(yard, route)
    yard._loop.call_soon_threadsafe(yard.inside.service(Tickets)._expire, ticket)  # as its timer will
    assert not opens(yard, route, base, ticket)


@each_route
def test_a_ticket_ends_with_its_holders_sign_in_whether_used_or_not(yard, route):
    owner = yard.sign_in("owner")
    (base, used), (_, unused) = (new_ticket(yard, route, owner) for _ in range(2))
    assert opens(yard, route, base, used)
    ok(owner.delete("/tokens/current"))
    wait_until(lambda: not {used, unused} & set(yard.inside.service(Tickets)._issued), "the hub to see it")
    assert not opens(yard, route, base, unused)
    assert not opens(yard, route, base, used)


def test_only_an_admin_gets_a_ticket_to_what_is_anothers(yard):
    for path, body in GIVEN_BY.values():
        for role, client in yard.others.items() if "{" in path else ():
            status = client.post(path.format(**yard.ids), json=body).status_code
            assert status in ((200, 201) if role == "admin" else (403, 404)), (path, role)


def test_a_tunnel_takes_only_the_secret_that_its_agent_was_just_told(yard):
    base, ticket = new_ticket(yard, "GET /tickets/{ticket}")
    assert opens(yard, "GET /tickets/{ticket}", base, ticket)
    url, used = base.removesuffix("/tickets") + TUNNEL_PATH, yard.tunnels.secrets[-1]
    told = []
    dial, yard.gpu_server.answers["open-tunnel"] = yard.gpu_server.answers["open-tunnel"], told.append
    try:
        with open_socket("/".join(new_ticket(yard, "GET /tickets/{ticket}"))) as waiting:
            wait_until(lambda: told, "the agent to be asked")
            tickets = [new_ticket(yard, route)[1] for route in GIVEN_BY]
            for secret in (used, *tickets, *other_secrets(yard)):
                assert socket_status(url, {"Authorization": f"Bearer {secret}"}) == 401
            assert socket_status(url, {}) == 401
            dial(told[0])
            assert json.loads(waiting.recv(30)) == {"type": "ready"}
    finally:
        yard.gpu_server.answers["open-tunnel"] = dial


def test_a_page_takes_only_the_cookie_of_that_very_port(yard):
    page, cookie = visit(yard, yard.owner, yard.ids["container"])
    neighbour = yard.others["member"]
    their_page, their_cookie = visit(yard, neighbour, yard.run(neighbour, gpus=0)["id"])
    _, of_own_other = visit(yard, yard.owner, yard.run(yard.owner, gpus=0)["id"])
    tickets = [new_ticket(yard, route)[1] for route in GIVEN_BY]
    wrong = [(page, secret) for secret in ("", their_cookie, of_own_other, *tickets, *other_secrets(yard))]
    wrong += [(their_page, cookie), (their_page.join(page.path), cookie), (page.join("../81/"), cookie)]
    for url, secret in wrong:
        headers = {"Authorization": f"Bearer {secret}".strip(), "Cookie": f"{COOKIE}={secret}"}
        assert {yard.browser.request(method, url, headers=headers).status_code for method in ("GET", "POST")} == {401}
        assert socket_status(url, headers) == 401
    assert not opens(yard, ENTER, str(their_page.join("/enter")), new_ticket(yard, ENTER)[1])
    own = {"Cookie": f"{COOKIE}={cookie}"}
    assert socket_status(page, own | {"Origin": str(their_page.join("/")).rstrip("/")}) == 403
    assert yard.browser.get(page, headers=own).text == "page"
