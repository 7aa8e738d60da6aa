"""Walks every route and WebSocket as every role. test_owners.py walks them against another owner's objects."""

import json
import re
from contextlib import closing

import pytest
from fastapi.routing import iter_route_contexts
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from gpuyard.hub.app import create_app
from gpuyard.hub.auth.rights import ROLES
from gpuyard.hub.log.refusals import PER_MINUTE
from tests.hub.harness import PASSWORD, RunningHub, ok, refused
from tests.lab.database import KINDS, with_tables

API = "/api/v1"
# From the router and not from OpenAPI, which lacks the WebSockets and the hidden routes.
ADDRESSES = {
    f"{verb} {route.path.removeprefix(API)}": route.path
    for route in iter_route_contexts(create_app().routes)
    for verb in sorted(getattr(route, "methods", None) or ["WS"])
    if verb != "HEAD"
}
ROUTES = [route for route in ADDRESSES if not route.startswith("WS")]
# These are written out, so that a wrong line in the table of rights cannot vouch for itself.
OPEN = {
    "POST /tokens",
    "POST /agents",
    "GET /sign-in",
    "GET /sign-in/oidc",
    "POST /sign-in/oidc",
    "GET /healthz",
    "GET /openapi.json",
    "GET /ca.pem",
    "GET /install.sh",
    "GET /install.whl",
}
OWN_SECRET = {"GET /calendar.ics"}  # no user's token opens these
ANY_ROLE = {
    "GET /alerts",
    "GET /alerts/summary",
    "GET /bookings",
    "GET /bookings/{id}",
    "GET /calendar",
    "GET /containers",
    "GET /containers/{id}",
    "GET /containers/{id}/logs",
    "GET /containers/{id}/ports",
    "POST /containers/{id}/ports/{port}/tickets",
    "GET /containers/{id}/load",
    "GET /folders",
    "GET /history",
    "GET /homes",
    "GET /homes/{id}",
    "GET /images",
    "GET /images/catalogue",
    "GET /images/servers",
    "GET /lagging-agents",
    "GET /restore",
    "GET /log",
    "GET /log/actions",
    "GET /log/export",
    "GET /usage",
    "GET /usage/export",
    "GET /me",
    "GET /me/calendar-feed",
    "PUT /me/password",
    "POST /me/tokens",
    "PUT /me/totp",
    "POST /me/totp/off",
    "GET /me/totp/secret",
    "GET /metrics",
    "GET /notices",
    "DELETE /notices/{id}",
    "GET /overview",
    "GET /own-images",
    "GET /own-images/{id}",
    "GET /own-images/{id}/logs",
    "GET /own-images/{id}/source",
    "GET /pools",
    "GET /pools/{id}",
    "GET /projects",
    "GET /queue",
    "POST /queue/preview",
    "GET /schedules",
    "GET /servers",
    "GET /fleet",
    "GET /servers/{id}",
    "GET /servers/{id}/checkup",
    "GET /servers/{id}/gpus",
    "GET /servers/{id}/gpus/{uuid}/history",
    "GET /servers/{id}/history",
    "GET /servers/{id}/images",
    "GET /servers/{id}/mig",
    "GET /shared-ports",
    "GET /ssh-keys",
    "DELETE /ssh-keys/{id}",
    "GET /sweeps",
    "GET /sweeps/{id}",
    "POST /sweeps/{id}/outputs/download",
    "GET /tasks",
    "GET /tasks/{id}",
    "GET /tasks/{id}/logs",
    "GET /tasks/{id}/logs/search",
    "GET /tasks/{id}/outputs",
    "POST /tasks/{id}/outputs/download",
    "GET /tasks/{id}/load",
    "GET /templates",
    "GET /tokens",
    "DELETE /tokens/{id}",
}
LOWEST_ROLE = {
    "GET /hubs": "admin",
    "GET /backups": "admin",
    "GET /backups/status": "admin",
    "POST /backups": "admin",
    "POST /restore/release": "admin",
    "GET /alert-channels": "admin",
    "POST /alert-channels": "admin",
    "PATCH /alert-channels/{id}": "admin",
    "DELETE /alert-channels/{id}": "admin",
    "POST /alert-channels/{id}/test": "admin",
    "POST /projects": "manager",
    "POST /homes/{id}/measure": "member",
    "POST /homes/{id}/move": "member",
    "POST /homes/{id}/move/cancel": "member",
    "POST /homes/{id}/accept": "admin",
    "DELETE /homes/{id}": "admin",
    "POST /folders": "admin",
    "PUT /folders/{id}": "admin",
    "DELETE /folders/{id}": "admin",
    "PATCH /projects/{id}": "manager",
    "DELETE /projects/{id}": "manager",
    "POST /templates": "admin",
    "PUT /templates/{id}": "admin",
    "DELETE /templates/{id}": "admin",
    "PATCH /containers/{id}/ports/{port}": "member",
    "DELETE /containers/{id}/ports/{port}": "member",
    "POST /sign-in-codes": "manager",
    "DELETE /users/{id}/totp": "admin",
    "DELETE /users/{id}/sign-in": "admin",
    "GET /sign-in/setup": "admin",
    "PUT /sign-in/secret": "admin",
    "POST /sign-in/ldap/test": "admin",
    "POST /sign-in/oidc/test": "admin",
    "GET /classes": "viewer",
    "GET /classes/{id}": "viewer",
    "GET /classes/{id}/lessons": "viewer",
    "POST /classes/{id}/start": "member",
    "POST /classes": "manager",
    "PATCH /classes/{id}": "manager",
    "DELETE /classes/{id}": "manager",
    "GET /classes/{id}/handouts": "manager",
    "POST /classes/{id}/handouts": "manager",
    "DELETE /classes/{id}/handouts/{handout_id}": "manager",
    "GET /classes/{id}/collections": "manager",
    "POST /classes/{id}/collections": "manager",
    "POST /classes/{id}/collections/{collection_id}/download": "manager",
    "DELETE /classes/{id}/collections/{collection_id}": "manager",
    "POST /classes/{id}/lessons": "manager",
    "PATCH /classes/{id}/lessons/{lesson_id}": "manager",
    "DELETE /classes/{id}/lessons/{lesson_id}": "manager",
    "GET /classes/{id}/readiness": "manager",
    "GET /classes/{id}/students": "manager",
    "POST /classes/{id}/restart": "manager",
    "POST /classes/{id}/extend": "manager",
    "POST /classes/{id}/stop": "manager",
    "GET /users": "manager",
    "POST /users/import": "manager",
    "POST /users": "manager",
    "PATCH /users/{id}": "admin",
    "POST /join-tokens": "admin",
    "GET /join-tokens": "admin",
    "DELETE /join-tokens/{id}": "admin",
    "PATCH /servers/{id}": "admin",
    "DELETE /servers/{id}": "admin",
    "POST /servers/{id}/images/prune": "admin",
    "PUT /images/pin": "admin",
    "POST /images/delete": "admin",
    "GET /image-pulls": "admin",
    "POST /image-pulls": "admin",
    "GET /image-pulls/{id}": "admin",
    "POST /image-pulls/{id}/cancel": "admin",
    "GET /pool-manifest": "admin",
    "GET /pools/{id}/watcher-manifest": "admin",
    "POST /pools": "admin",
    "PATCH /pools/{id}": "admin",
    "DELETE /pools/{id}": "admin",
    "GET /registries": "admin",
    "POST /registries": "admin",
    "PATCH /registries/{id}": "admin",
    "DELETE /registries/{id}": "admin",
    "POST /registries/{id}/test": "admin",
    "GET /servers/{id}/power": "admin",
    "POST /servers/{id}/power": "admin",
    "GET /servers/{id}/bmc": "admin",
    "PUT /servers/{id}/bmc": "admin",
    "DELETE /servers/{id}/bmc": "admin",
    "POST /servers/{id}/bmc/test": "admin",
    "PUT /servers/{id}/wake-on-lan": "admin",
    "DELETE /servers/{id}/wake-on-lan": "admin",
    "GET /power-operations": "admin",
    "GET /power-savings": "admin",
    "POST /power-operations": "admin",
    "POST /power-operations/preview": "admin",
    "GET /power-operations/{id}": "admin",
    "POST /power-operations/{id}/cancel": "admin",
    "POST /servers/{id}/checkup": "admin",
    "GET /servers/{id}/work": "admin",
    "PUT /servers/{id}/maintenance": "admin",
    "PUT /servers/{id}/gpus/{uuid}/maintenance": "admin",
    "PUT /servers/{id}/gpus/{uuid}/mig": "admin",
    "DELETE /servers/{id}/gpus/{uuid}": "admin",
    "PUT /servers/{id}/drills": "admin",
    "POST /containers/{id}/save": "member",
    "POST /own-images": "member",
    "POST /own-images/{id}/context": "member",
    "POST /own-images/{id}/cancel": "member",
    "PATCH /own-images/{id}": "member",
    "DELETE /own-images/{id}": "member",
    "POST /containers": "member",
    "POST /tasks": "member",
    "POST /tasks/{id}/cancel": "member",
    "POST /tasks/{id}/again": "member",
    "POST /code": "member",
    "POST /tasks/{id}/outputs/fetch": "member",
    "DELETE /tasks/{id}/outputs": "member",
    "POST /sweeps": "member",
    "POST /sweeps/{id}/cancel": "member",
    "POST /sweeps/{id}/retry": "member",
    "POST /bookings": "member",
    "POST /bookings/preview": "member",
    "PATCH /bookings/{id}": "member",
    "DELETE /bookings/{id}": "member",
    "PATCH /bookings/{id}/occurrences/{day}": "member",
    "PUT /me/calendar-feed": "member",
    "DELETE /me/calendar-feed": "member",
    "POST /schedules": "member",
    "PATCH /schedules/{id}": "member",
    "DELETE /schedules/{id}": "member",
    "POST /containers/{id}/exec": "member",
    "GET /ssh": "member",
    "POST /ssh-keys": "member",
    "POST /containers/{id}/keep": "member",
    "POST /containers/{id}/stop": "member",
    "POST /containers/{id}/files": "member",
    "POST /me/home/files": "member",
    "POST /containers/{id}/start": "member",
    "DELETE /containers/{id}": "member",
}
LOWEST_ROLE |= {route: "admin" for route in ROUTES if route.split()[1].startswith("/settings")}
LOWEST_ROLE |= dict.fromkeys(ANY_ROLE, "viewer")
CHANGES_NOTHING = {"POST /queue/preview"}


@pytest.fixture(scope="module", params=KINDS)
def hub(tmp_path_factory, request):
    with closing(RunningHub(with_tables(tmp_path_factory.mktemp("hub"), request.param))) as running:
        running.of_role = {role: running.user(f"some-{role}", role) for role in ROLES}
        yield running


def status_of(hub, client, route):
    return client.request(route.split()[0], hub.url + re.sub(r"{[\w:]+}", "0", ADDRESSES[route]), json={}).status_code


def token_of(client):
    return client.headers["Authorization"].removeprefix("Bearer ")


def streams_to(hub, token):
    with connect(hub.url.replace("http", "ws") + ADDRESSES["WS /live"]) as socket:
        socket.send(json.dumps({"token": token}))
        try:
            return "changed" in json.loads(socket.recv(30))
        except ConnectionClosed:
            return False


def links_as_a_server(hub, token, route="WS /agents/link"):
    url = hub.url.replace("http", "ws") + ADDRESSES[route].format(id=0)
    with connect(url, additional_headers={"Authorization": f"Bearer {token}"}) as socket:
        try:
            return "problem" not in json.loads(socket.recv(5))
        except TimeoutError:  # it waits for the agent's greeting
            return True


# Each WebSocket's way in, and the roles that it admits.
SOCKETS = {
    "WS /live": (streams_to, set(ROLES)),
    "WS /agents/link": (links_as_a_server, set()),
    "WS /pools/{id}/watchers": (lambda *given: links_as_a_server(*given, "WS /pools/{id}/watchers"), set()),
}


def test_every_route_and_websocket_is_in_one_of_the_tables_here():
    assert {*OPEN, *OWN_SECRET, *LOWEST_ROLE, *SOCKETS} == set(ADDRESSES)


def test_only_the_listed_routes_answer_without_a_token(hub):
    anonymous = hub.client()
    assert {route for route in ROUTES if route in OPEN or status_of(hub, anonymous, route) != 401} == OPEN


@pytest.mark.parametrize("role", ROLES)
def test_each_role_is_refused_exactly_the_routes_above_it(hub, role):
    statuses = {route: status_of(hub, hub.of_role[role], route) for route in ROUTES if route not in OPEN}
    above = {route for route, lowest in LOWEST_ROLE.items() if ROLES.index(lowest) > ROLES.index(role)}
    expected = dict.fromkeys(above, 403) | dict.fromkeys(OWN_SECRET, 401)
    assert {route: status for route, status in statuses.items() if status in (401, 403, 500)} == expected


@pytest.mark.parametrize("route", SOCKETS)
def test_each_websocket_admits_exactly_its_roles(hub, route):
    admits, roles = SOCKETS[route]
    tokens = {role: token_of(client) for role, client in hub.of_role.items()} | {"nobody": "made-up"}
    assert {role for role, token in tokens.items() if admits(hub, token)} == roles


def test_a_servers_credential_opens_nothing_that_is_for_people(hub):
    credential = hub.puppet("gpu-09").credential
    assert not streams_to(hub, credential)
    refused(hub.client(credential).get("/servers"), 401, "bad-token")


def test_every_route_that_changes_something_logs_its_refusal(hub):
    changing = [route for route in ROUTES if not route.startswith("GET") and route not in {*CHANGES_NOTHING, *OPEN}]
    for start in range(0, len(changing), PER_MINUTE - 1):  # no more are logged for one caller
        name, routes = f"refused{start}", changing[start : start + PER_MINUTE - 1]
        viewer = hub.user(name, "viewer")
        done = [route for route in routes if status_of(hub, viewer, route) < 400]
        entries = ok(hub.admin.get("/log", params={"limit": len(routes) + 10}))["items"]
        entries = [entry for entry in entries if entry["actor"] == name]  # an earlier test's backup may end now
        outcomes = [(entry["actor"], entry["outcome"]) for entry in reversed(entries)]
        assert (done, outcomes) == ([], [(name, "ok")] + [(name, "refused")] * len(routes))


def test_nobody_grants_a_role_above_their_own(hub):
    manager = hub.of_role["manager"]
    refused(manager.post("/users", json={"username": "x", "password": PASSWORD, "role": "admin"}), 403, "role-too-high")
    assert ok(manager.post("/users", json={"username": "x", "password": PASSWORD}))["role"] == "member"


def test_a_member_reads_only_their_own_part_of_the_log(hub):
    hub.server()
    member = hub.user("member1")
    container = hub.run(member, name="mine")
    hub.run(name="not mine")
    ok(hub.admin.post(f"/containers/{container['id']}/stop"))
    entries = ok(member.get("/log"))["items"]
    assert {entry["target"] for entry in entries} == {"mine", "member1"}
    assert (entries[0]["actor"], entries[0]["action"]) == ("admin", "container.stop")
