"""What the two databases would do differently, if they were left to themselves."""

import random
from datetime import UTC, datetime

import msgspec
import pytest
from sqlalchemy import func, select

from gpuyard.hub.alerts.tables import Alert
from gpuyard.hub.builds.tables import OwnImage
from gpuyard.hub.images.tables import Need
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.results.tables import Code
from gpuyard.hub.store.statements import among
from gpuyard.hub.tasks import finding
from gpuyard.hub.users.tables import User
from gpuyard.protocol import bounds
from tests.hub.harness import ok, refused
from tests.hub.test_finished import names_found
from tests.lab import wait_until
from tests.tasks.story import submit

pytestmark = pytest.mark.on_both_databases


def noise(length, first=0x20000, last=0x2A000):
    """Four bytes to a character, and nothing to compress."""
    return "".join(map(chr, random.Random(length).choices(range(first, last), k=length)))


def test_numbers_times_and_names_come_back_as_they_went_in_and_in_the_same_order(hub):
    owner_id, at = ok(hub.admin.get("/me"))["user"]["id"], datetime(2026, 3, 29, 1, 30, 0, 1, UTC)
    hub.write(lambda db: db.add_all(Code(owner_id=owner_id, id=id_, size_bytes=2**52 + 1, used_at=at) for id_ in "ab"))
    total, latest = hub.write(lambda db: db.execute(select(func.sum(Code.size_bytes), func.max(Code.used_at))).one())
    assert (total, type(total), latest) == (2**53 + 2, int, at)
    hub.write(lambda db: setattr(db.get(User, owner_id), "uid", 2**32 - 2))
    assert hub.write(lambda db: db.scalar(select(User.id).where(among(User.uid, {1, 2**32 - 2})))) == owner_id
    assert hub.write(lambda db: db.scalars(select(User.id).where(~among(User.id, []))).all()) == [owner_id]

    names = ["a b", "B", "a-c", "É", "ab", "_"]
    for name in names:
        ok(hub.admin.post("/projects", json={"name": name}))
    first = ok(hub.admin.get("/projects", params={"limit": 3}))
    rest = ok(hub.admin.get("/projects", params={"cursor": first["next"]}))
    assert [each["name"] for each in first["items"] + rest["items"]] == sorted(names)


def test_a_nul_or_the_longest_text_fails_neither_a_query_nor_an_index(hub, quick_alerts):
    assert not hub.client().post("/tokens", json={"username": "ad\0min", "password": "a password"}).is_server_error
    for path, name in (("/tasks", "name"), ("/tasks", "search"), ("/log", "search"), ("/log", "about")):
        answer = hub.admin.get(path, params={name: "x\0y"})
        assert answer.status_code == 422 or ok(answer)["items"] == []
    refused(hub.admin.get("/log?user=ad%00min"), 422, "invalid")

    swelling = "".join(f"{letter}\u337f" for letter in noise(1000, 0x4E00, 0x9FFF))  # each second one unfolds to four
    hub.write(lambda db: record_event(db, "odd", Target("image", None, noise(500)), f"zanzibar a\0b {swelling}"))
    assert [each["action"] for each in ok(hub.admin.get("/log?search=zanzibar"))["items"]] == ["odd"]

    hub.write(lambda db: db.add(Need(name=noise(bounds.MAX_LENGTHS["tags"]), claims={})))
    server = hub.server()
    uuid = noise(bounds.MAX_LENGTHS["uuid"])
    server.gpus[0] = msgspec.structs.replace(server.gpus[0], uuid=uuid)
    server.set_gpu(0, health="lost")
    keys = select(Alert.key)
    wait_until(lambda: [key for key in hub.write(lambda db: db.scalars(keys).all()) if uuid[:50] in key])


def test_a_search_for_tasks_or_an_own_image_takes_no_wildcard_and_no_notice_of_case(hub, monkeypatch):
    monkeypatch.setattr(finding, "MOST_NAMED", 1)  # so that the database finds the rest
    hub.server()
    for name in ("Run_1", "runx2", "RUN_3"):
        submit(hub.admin, name=name, start_at="2099-01-01T00:00Z")
    assert names_found(hub.admin, search="ruN_") == ["RUN_3", "Run_1"]
    assert len(names_found(hub.admin, search="ADM")) == 3
    assert names_found(hub.admin, search="%") == []

    own = {"id": "1", "latest_id": "1", "owner_id": ok(hub.admin.get("/me"))["user"]["id"]}
    hub.write(lambda db: db.add(OwnImage(name="gpuyard.local/admin/my-app:V1", **own)))
    assert "my-app:V1" in refused(hub.ask_for_one(image="my-app"), 422, "image-ambiguous")
    ok(hub.ask_for_one(image="my_app"))
