"""Walks every route that names an object against a real one of someone else's."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from gpuyard.hub.app import create_app
from gpuyard.hub.auth.rights import ROLES
from gpuyard.hub.classes.tables import Handout
from gpuyard.hub.notices.tables import Notice
from tests.hub.harness import RunningHub, ok
from tests.hub.test_rights import ADDRESSES, LOWEST_ROLE
from tests.lab.database import KINDS, with_tables

DAY = (datetime.now(UTC) + timedelta(days=2)).date().isoformat()
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
WORK = {"image": "busybox"}
# The owner makes one of each with this body. The key is the start of its routes.
MADE_WITH = {
    "/containers": WORK,
    "/tasks": WORK,
    "/sweeps": WORK | {"grid": {"seed": [1]}},
    "/schedules": WORK | {"cron": "0 0 1 1 *"},
    "/own-images": {"name": "thesis", "dockerfile": "FROM busybox"},
    "/ssh-keys": {"public_key": KEY},
    "/projects": {"name": "theirs"},
    "/bookings": {"start": f"{DAY}T09:00", "end": f"{DAY}T10:00"},
}
FOUND_OTHERWISE = {"/classes", "/homes", "/notices", "/tokens"}  # see `yard`
NOBODY_OWNS = {"/servers", "/images", "/pools"}
OTHER_PARAMETERS = {"port": 80, "day": DAY}
PARTS_OF_A_CLASS = {"lesson_id", "handout_id", "collection_id"}
# A body that passes, so that the answer is about the object. Absent: {}.
BODIES = {
    "POST /containers/{id}/save": {"name": "taken"},
    "PATCH /own-images/{id}": {"visibility": "private"},
    "PATCH /schedules/{id}": {"paused": True},
    "POST /homes/{id}/move": {"server_id": "0"},
    "PATCH /bookings/{id}/occurrences/{day}": {"skipped": True},
    "POST /classes/{id}/handouts": {"name": "week 2"},
    "POST /classes/{id}/collections": {"name": "lab 2", "due_at": f"{DAY}T23:00:00Z"},
    "POST /classes/{id}/lessons": {"start": f"{DAY}T15:00", "end": f"{DAY}T16:00"},
    "PATCH /classes/{id}/lessons/{lesson_id}": {"skipped": True},
    "POST /queue/preview": WORK,
    "POST /bookings/preview": MADE_WITH["/bookings"],
}
QUERIES = {"GET /tasks/{id}/logs/search": {"text": "x"}}
SHOWN_TO_ALL = {"GET /queue", "GET /calendar", "GET /overview", "GET /users"}  # they list everyone's, by design


def kind_of(route):
    return "/" + route.split("/")[1]


BELOW_ADMIN = [route for route, lowest in LOWEST_ROLE.items() if lowest != "admin"]
OWNED = [route for route in BELOW_ADMIN if "{" in route and kind_of(route) not in NOBODY_OWNS]


def add_class(hub, teacher, name):
    template_id = ok(teacher.get("/templates"))["items"][0]["id"]
    lessons = [{"start": f"{DAY}T12:00", "end": f"{DAY}T13:00", "gpus": 1}]
    body = {"name": name, "template_id": template_id, "students_per_gpu": 4, "lessons": lessons}
    made = ok(teacher.post("/classes", json=body))
    class_id, handout_id = made["id"], made["id"][::-1]
    due = ok(teacher.post(f"/classes/{class_id}/collections", json={"name": "lab 1", "due_at": f"{DAY}T22:00:00Z"}))
    hub.write(lambda db: db.add(Handout(id=handout_id, class_id=class_id, name="week 1", file_count=0, size_bytes=0)))
    return class_id, {"lesson_id": made["lesson"]["id"], "handout_id": handout_id, "collection_id": due["id"]}


@pytest.fixture(scope="module", params=KINDS)
def yard(tmp_path_factory, request):
    """The owner is a manager, so as to own every kind. The strangers are in a project with them."""
    with closing(RunningHub(with_tables(tmp_path_factory.mktemp("hub"), request.param))) as hub:
        server, hub.owner = hub.server(gpus=4), hub.user("owner", "manager")
        server.answers["begin-build"] = lambda _: None
        server.answers["follow-build"] = lambda _: {"log": {}}
        hub.strangers = {role: hub.user(f"other-{role}", role) for role in ROLES if role != "admin"}
        everyone = {"name": "common", "members": ["owner", "other-viewer", "other-member"]}
        ok(hub.strangers["manager"].post("/projects", json=everyone))
        hub.ids = {kind: ok(hub.owner.post(kind, json=body))["id"] for kind, body in MADE_WITH.items()}
        user_id = hub.ids["/homes"] = ok(hub.owner.get("/me"))["user"]["id"]
        hub.ids["/tokens"] = ok(hub.owner.post("/me/tokens", json={"name": "script"}))["id"]
        hub.write(lambda db: db.add(Notice(user_id=user_id, code="hello", detail="Hello.")))
        hub.ids["/notices"] = hub.write(lambda db: db.scalar(select(Notice.id).where(Notice.code == "hello")))
        hub.ids["/classes"], hub.parts = add_class(hub, hub.owner, "their class")
        hub.other_class_id, _ = add_class(hub, hub.strangers["manager"], "other class")
        server.close()  # so that the owner's own requests wait for no agent
        hub.await_status(server, "offline")
        yield hub


def ask(hub, client, route, body=None, id=None):
    path = ADDRESSES[route].format(id=id or hub.ids.get(kind_of(route)), **hub.parts, **OTHER_PARAMETERS)
    answer = client.request(
        route.split()[0], hub.url + path, params=QUERIES.get(route), json=body or BODIES.get(route, {})
    )
    return answer, (answer.status_code, None if answer.is_success else answer.json()["code"])


def allowed(hub, route):
    return [client for role, client in hub.strangers.items() if ROLES.index(role) >= ROLES.index(LOWEST_ROLE[route])]


def test_every_kind_of_object_in_a_route_has_a_real_one_here():
    assert {kind_of(route) for route in OWNED} == {*MADE_WITH, *FOUND_OTHERWISE}
    assert {name for route in OWNED for name in re.findall(r"{(\w+)}", route)} == {
        "id",
        *OTHER_PARAMETERS,
        *PARTS_OF_A_CLASS,
    }


def test_no_list_shows_another_owners_objects(yard):
    lists = [route for route in BELOW_ADMIN if re.fullmatch("GET [^{]+", route) and route not in SHOWN_TO_ALL]
    ids = {kind: id for kind, id in yard.ids.items() if kind not in ("/notices", "/homes")}

    def seen_by(client):
        texts = {route: ask(yard, client, route)[0].text for route in lists}
        return {(route, kind) for route, text in texts.items() for kind, id in ids.items() if id in text}

    assert {(f"GET {kind}", kind) for kind in ids} <= seen_by(yard.owner)
    assert seen_by(yard.strangers["manager"]) == set()


def test_nobody_names_another_managers_project_in_a_body(yard):
    spec = create_app().openapi()
    answers = {}
    for route in BELOW_ADMIN:
        operation = spec["paths"].get(ADDRESSES[route], {}).get(route.split()[0].lower(), {})
        shape = re.search(r"schemas/([\w-]+)", str(operation.get("requestBody")))
        if shape and "{" not in route and "project_id" in spec["components"]["schemas"][shape[1]]["properties"]:
            body = (BODIES.get(route) or MADE_WITH[kind_of(route)]) | {"project_id": yard.ids["/projects"]}
            answers[route] = ask(yard, yard.strangers["manager"], route, body)[0].text
    assert "POST /containers" in answers
    assert [route for route, text in answers.items() if "no project with that" not in text] == []


def test_ones_own_class_does_not_lead_to_the_parts_of_another(yard):
    routes = [route for route in OWNED if any(part in route for part in PARTS_OF_A_CLASS)]
    statuses = {route: ask(yard, yard.strangers["manager"], route, id=yard.other_class_id)[1][0] for route in routes}
    assert statuses == dict.fromkeys(routes, 404)


def test_every_route_refuses_another_owners_object_and_not_ones_own(yard):
    """The owner asks too, or a mistyped id would pass for a refusal. What ends an object comes last."""
    wrong = {}
    for route in sorted(OWNED, key=lambda route: (route.startswith("DELETE"), -route.count("/"))):
        refusals = {ask(yard, client, route)[1] for client in allowed(yard, route)}
        own = ask(yard, yard.owner, route)[1]
        if own in refusals or own[0] == 500 or {status for status, _ in refusals} - {403, 404}:
            wrong[route] = (refusals, own)
    assert wrong == {}
