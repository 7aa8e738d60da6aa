"""What one can have. Each limit is lowered to leave room for one more, so that no test makes a thousand."""

import base64
import secrets
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from tests.hub.harness import PASSWORD, ok, refused
from tests.hub.puppet import SHARED_STORAGE
from tests.hub.test_owners import add_class
from tests.limits.wire import MEASURES

WORK = {"image": "busybox", "gpus": 0, "home": False}
DAY = (datetime.now(UTC) + timedelta(days=3)).date()


def public_key():
    return "ssh-ed25519 " + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0 " + secrets.token_bytes(32)).decode()


# By constant: who asks, the request, its body for a number, and what there are too many of.
COUNTS = {
    "workloads.rules.MAX_CONTAINERS_OF_A_USER": ("member", "POST /containers", lambda n: WORK, "containers"),
    "tasks.rules.MAX_UNENDED_OF_A_USER": ("member", "POST /tasks", lambda n: WORK, "tasks"),
    "schedules.rules.MAX_SCHEDULES_OF_A_USER": (
        "member",
        "POST /schedules",
        lambda n: WORK | {"cron": "0 0 29 2 *"},
        "schedules",
    ),
    "auth.rules.MAX_PERSONAL_TOKENS": ("member", "POST /me/tokens", lambda n: {"name": f"t{n}"}, "tokens"),
    "ssh.rules.MAX_KEYS_OF_A_USER": ("member", "POST /ssh-keys", lambda n: {"public_key": public_key()}, "keys"),
    "bookings.rules.MAX_TIMES_OF_A_USER": (
        "admin",
        "POST /bookings",
        lambda n: {"start": f"{DAY}T1{n}:00", "end": f"{DAY}T1{n}:30"},
        "bookings",
    ),
    "projects.rules.MAX_PROJECTS_OF_A_MANAGER": ("manager", "POST /projects", lambda n: {"name": f"p{n}"}, "projects"),
    "folders.rules.MAX_FOLDERS_OF_A_PROJECT": (
        "admin",
        "POST /folders",
        lambda n: {"name": f"f{n}", "path": f"/data/{n}"},
        "folders",
    ),
    "registries.rules.MAX_REGISTRIES": (
        "admin",
        "POST /registries",
        lambda n: {"address": f"r{n}.invalid", "username": "robot", "password": PASSWORD},
        "registries",
    ),
    "alerts.channels.MAX_CHANNELS": (
        "admin",
        "POST /alert-channels",
        lambda n: {"name": f"c{n}", "url": "json://127.0.0.1:{port}/", "kinds": ["heat"]},
        "channels",
    ),
    "images.rules.MAX_PINS": ("admin", "PUT /images/pin", lambda n: {"image": f"app:{n}"}, "pins"),
    "images.pulls.MAX_UNFINISHED": ("admin", "POST /image-pulls", lambda n: {"image": f"app:{n}"}, "pulls"),
}


@pytest.fixture(scope="module")
def yard(hub):
    hub.gpu_server = hub.server(gpus=4)
    hub.gpu_server.answers |= MEASURES
    hub.gpu_server.answers |= {"pull-image": lambda _: {"ended": False}, "cancel-pull": lambda _: None}
    hub.gpu_server.set_inventory(storage=replace(SHARED_STORAGE, allowed_paths=("/data",)))
    hub.clients = {"admin": hub.admin, "member": hub.user("member1"), "manager": hub.user("manager1", "manager")}
    return hub


def takes_one_more(monkeypatch, constant, limit, ask, code):
    monkeypatch.setattr(f"gpuyard.hub.{constant}", limit)
    ok(ask(0))
    assert str(limit) in refused(ask(1), 409, f"too-many-{code}")


@pytest.mark.parametrize("constant", COUNTS)
def test_the_last_one_is_taken_and_the_next_is_refused_with_the_limit(yard, monkeypatch, constant):
    who, route, body_for, code = COUNTS[constant]

    def ask(number):
        body = body_for(number)
        body = body | {"url": body["url"].format(port=yard.port)} if "url" in body else body
        return yard.clients[who].request(*route.split(), json=body)

    takes_one_more(monkeypatch, constant, 1, ask, code)
    if code == "pulls":
        ok(yard.admin.post(f"/image-pulls/{ok(yard.admin.get('/image-pulls'))['items'][0]['id']}/cancel"))


def test_templates_ports_and_a_classs_files_have_counts(yard, monkeypatch):
    admin, teacher = yard.admin, yard.user("teacher", "manager")
    container, (class_, _) = yard.run(**WORK)["id"], add_class(yard, teacher, "counted")
    takes_one_more(
        monkeypatch,
        "templates.rules.MAX_TEMPLATES",
        len(ok(admin.get("/templates"))["items"]) + 1,
        lambda n: admin.post("/templates", json={"name": f"t{n}", "image": "busybox"}),
        "templates",
    )
    takes_one_more(
        monkeypatch,
        "ports.rules.MAX_PORTS_OF_A_CONTAINER",
        1,
        lambda n: admin.patch(f"/containers/{container}/ports/{8000 + n}", json={"keep_prefix": True}),
        "ports",
    )
    takes_one_more(
        monkeypatch,
        "classes.files.MAX_COLLECTIONS",
        2,
        lambda n: teacher.post(f"/classes/{class_}/collections", json={"name": f"c{n}"}),
        "collections",
    )
    monkeypatch.setattr("gpuyard.hub.classes.files.MAX_HANDOUTS", 1)
    refused(teacher.post(f"/classes/{class_}/handouts", json={"name": "second"}), 409, "too-many-handouts")
