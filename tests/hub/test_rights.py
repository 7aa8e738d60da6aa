import re

import pytest

from gpuyard.hub.app import create_app
from gpuyard.hub.auth.rights import ROLES
from tests.hub.harness import PASSWORD, ok, refused

ROUTES = [(verb.upper(), path) for path, verbs in create_app().openapi()["paths"].items() for verb in verbs]
OPEN = {("POST", "/api/v1/tokens"), ("POST", "/api/v1/agents"), ("GET", "/healthz")}
OPEN |= {("GET", "/api/v1/sign-in"), ("GET", "/api/v1/sign-in/oidc"), ("POST", "/api/v1/sign-in/oidc")}
# Written out by hand, so that a wrong line in the table of rights cannot vouch for itself. Absent: any role.
LOWEST_ROLE = {
    "GET /alert-channels": "admin",
    "POST /alert-channels": "admin",
    "PATCH /alert-channels/{id}": "admin",
    "DELETE /alert-channels/{id}": "admin",
    "POST /alert-channels/{id}/test": "admin",
    "POST /projects": "manager",
    "POST /homes/{id}/measure": "member",
    "POST /homes/{id}/move": "member",
    "POST /homes/{id}/move/cancel": "member",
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
    "GET /users": "manager",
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


LOWEST_ROLE |= {f"{verb} {path[7:]}": "admin" for verb, path in ROUTES if path.startswith("/api/v1/settings")}


BODIES = {"/api/v1/containers/{id}/save": {"name": "theirs"}}


def status_of(hub, client, verb, path):
    return client.request(verb, hub.url + re.sub(r"{\w+}", "0", path), json={}).status_code


def test_only_the_listed_routes_answer_without_a_token(hub):
    anonymous = hub.client()
    assert {route for route in ROUTES if status_of(hub, anonymous, *route) != 401} == OPEN


@pytest.mark.parametrize("role", ROLES)
def test_each_role_is_refused_exactly_the_routes_above_it(hub, role):
    client = hub.user("someone", role)
    forbidden = {
        f"{verb} {path.removeprefix('/api/v1')}" for verb, path in ROUTES if status_of(hub, client, verb, path) == 403
    }
    assert forbidden == {route for route, lowest in LOWEST_ROLE.items() if ROLES.index(lowest) > ROLES.index(role)}


def test_every_route_that_changes_something_logs_its_refusal(hub):
    viewer = hub.user("viewer1", "viewer")
    for verb, path in ROUTES:
        before = len(hub.log())
        assert status_of(hub, viewer, verb, path) < 500
        if verb != "GET" and not path.endswith("/queue/preview"):  # it changes nothing
            entries = hub.log()
            assert (len(entries), entries[0]["outcome"]) == (before + 1, "refused"), (verb, path)


def test_a_member_cannot_see_or_touch_the_container_of_another(hub):
    hub.server()
    container = hub.run(hub.user("member1"))
    other = hub.user("member2")
    assert ok(other.get("/containers"))["items"] == []
    for verb, path in ROUTES:
        if path.startswith("/api/v1/containers/{id}"):
            refused(
                other.request(verb, hub.url + path.format(id=container["id"], port=80), json=BODIES.get(path, {})),
                404,
                "no-such-container",
            )
    assert [item["owner"] for item in ok(hub.admin.get("/containers"))["items"]] == ["member1"]


def test_nobody_grants_a_role_above_their_own(hub):
    manager = hub.user("manager1", "manager")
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
