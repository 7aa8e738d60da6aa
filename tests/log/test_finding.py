import csv
import io
import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import delete, insert

from gpuyard.client import Client
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.log.index import FILE_NAME, PART
from gpuyard.hub.log.tables import LogEntry
from gpuyard.shared.csv_text import csv_text
from tests.hub.harness import ok, refused
from tests.lab import wait_until

START = datetime(2026, 3, 1, tzinfo=UTC)


def found(client, **filters):
    return ok(client.get("/log", params=filters))["items"]


def every_id(client, **filters):
    ids, cursor = [], {}
    while True:
        page = ok(client.get("/log", params={**filters, **cursor, "limit": 300}))
        ids += [entry["id"] for entry in page["items"]]
        if not page["next"]:
            return ids
        cursor = {"cursor": page["next"]}


def happened(hub, *details, name="gpu-01"):
    hub.write(lambda db: [record_event(db, "gpu.xid", Target("server", "1", name), detail) for detail in details])


def python_client(hub):
    return Client(hub.url, hub.admin.headers["Authorization"].removeprefix("Bearer "))


@pytest.mark.on_both_databases
def test_any_filters_together_find_exactly_what_reading_every_entry_finds(hub):
    member, chance = hub.user("member1"), random.Random(1)
    me = ok(member.get("/me"))["user"]["id"]
    rows = [
        {
            "id": id,
            "at": START + timedelta(minutes=id % 700),  # the clock was set back twice
            "actor": chance.choice(["(gpuyard)", "someone"]),
            "actor_id": chance.choice([me, None, None]),
            "owner_id": chance.choice([me, "another", None]),
            "action": chance.choice(["task.failed", "task.submit", "tasks.other"]),
            "server_id": chance.choice(["s1", "s10"]),
            "target_id": chance.choice(["t1", "t2"]),
            "outcome": chance.choice(["ok", "failed"]),
            "detail": chance.choice(["Out of memory.", "It ended."]),
        }
        for id in range(PART - 800, PART + 800)
    ]
    hub.write(lambda db: (db.execute(delete(LogEntry)), db.execute(insert(LogEntry), rows)))
    since, until = START + timedelta(minutes=100), START + timedelta(minutes=400)
    filters = {
        ("since", since.isoformat()): lambda row: row["at"] >= since,
        ("until", until.isoformat()): lambda row: row["at"] < until,
        ("user", "Member1"): lambda row: me in (row["actor_id"], row["owner_id"]),
        ("server_id", "s1"): lambda row: row["server_id"] == "s1",
        ("about", "t2"): lambda row: row["target_id"] == "t2",
        ("action", "task"): lambda row: row["action"].startswith("task."),
        ("source", "system"): lambda row: row["actor"] == "(gpuyard)",
        ("outcome", "failed"): lambda row: row["outcome"] == "failed",
        ("search", "memory out"): lambda row: "memory" in row["detail"],
        ("after", PART - 100): lambda row: row["id"] > PART - 100,
    }
    for chosen in [[one] for one in filters] + [chance.sample(list(filters), chance.randint(2, 5)) for _ in range(8)]:
        fitting = [row for row in reversed(rows) if all(filters[each](row) for each in chosen)]
        assert every_id(hub.admin, **dict(chosen)) == [row["id"] for row in fitting], chosen
        own = [row["id"] for row in fitting if me in (row["actor_id"], row["owner_id"])]
        assert len(chosen) == 1 or every_id(member, **dict(chosen)) == own, chosen


@pytest.mark.on_both_databases
def test_a_search_word_begins_a_word_in_any_script_and_is_never_a_query(hub):
    texts = [
        "Pulled nvcr.io/PyTorch:24.05.",
        "Zoë's café",
        "训练模型v2 ended",
        'It said "OR" (=ofailed)',
        "On a100-02.",
    ]
    happened(hub, *texts)
    searches = {"pytorch:24": 0, "NVCR.io pull": 0, "zoe CAFÉ": 1, "模型": 2, "v2": 2, '"or"': 3, "a100-02,": 4}
    for search, place in searches.items():
        assert [entry["detail"] for entry in found(hub.admin, search=search)] == [texts[place]], search
    for search in ("torch", "a100-01", "*", '"', "pulled OR zoe", "NEAR(a b)", "terms:pulled", "%"):
        assert found(hub.admin, search=search) == [], search
    happened(hub, *(f"run-1{n}" for n in range(5)), "run-20", "run-21", "run-3")
    assert [len(found(hub.admin, search=search)) for search in ("run-1", "run-2", "run-3", "run-4")] == [5, 2, 1, 0]
    assert found(hub.admin, outcome="failed") == []
    assert "at most 6 words" in refused(hub.admin.get("/log?search=a+b+c+d+e+f+g"), 422, "invalid")
    refused(hub.admin.get("/log?user=nobody"), 422, "no-such-user")
    refused(hub.admin.get("/log?since=0001-01-01T00:00:00%2B14:00"), 422, "invalid")


def test_each_object_has_its_own_history(hub):
    server, other = hub.server(), hub.server("gpu-02")
    manager = hub.user("manager1", "manager")
    container = hub.running(server, server_id=server.id)
    sweep = ok(hub.admin.post("/sweeps", json={"image": "busybox", "command": ["{n}"], "grid": {"n": [1]}}))
    project = ok(hub.admin.post("/projects", json={"name": "vision", "managers": ["manager1"]}))
    ok(hub.admin.put("/images/pin", json={"image": "busybox:latest", "pinned": True}))

    def actions(client=hub.admin, **filters):
        return {entry["action"] for entry in found(client, **filters)}

    assert actions(about=container["id"]) == {"container.create", "container.starting", "container.running"}
    newest = found(hub.admin, about=container["id"])[0]
    assert (newest["server_name"], newest["owner"]) == ("gpu-01", "admin")
    assert actions(server_id=server.id) >= {"server.join", "server.online", "container.running"}
    assert "container.running" not in actions(server_id=other.id)
    wait_until(lambda: actions(about=sweep["id"]) == {"task.submit", "task.starting"})
    assert actions(about="busybox:latest") == {"image.pin"}
    assert actions(manager, about=project["id"]) == {"project.manage"}
    assert actions(manager, about=container["id"]) == actions(manager, user="admin", action="container") == set()
    assert set(ok(hub.admin.get("/log/actions"))["items"]) == actions(limit=1000)


@pytest.mark.on_sqlite
def test_the_index_is_made_again_when_it_is_damaged_or_of_another_log(hub):
    happened(hub, "before")
    [old] = found(hub.admin, search="before")
    hub.write(lambda db: db.execute(delete(LogEntry).where(LogEntry.id == old["id"])))  # as an older backup has it
    happened(hub, "after")
    assert found(hub.admin, search="before") == []
    assert [entry["id"] for entry in found(hub.admin, search="after")] == [old["id"]]

    hub.stop()
    (hub.data / FILE_NAME).write_bytes(b"not a database" * 100)
    hub.start()
    assert found(hub.admin)
    assert len(wait_until(lambda: hub.admin.get("/log?search=after").json().get("items"))) == 1


@pytest.mark.on_both_databases
def test_old_entries_go_once_a_time_is_set_and_the_log_says_so(hub):
    now = datetime.now(UTC)
    rows = [{"at": now - timedelta(days), "detail": f"aged{days}"} for days in (29, *[32] * 2100)]
    hub.write(lambda db: db.execute(insert(LogEntry).values(actor="x", action="x", outcome="ok"), rows))
    assert len(found(hub.admin, search="aged")) == 100
    ok(hub.admin.patch("/settings/log", json={"entry_days": 30}))
    wait_until(lambda: [entry["detail"] for entry in found(hub.admin, search="aged")] == ["aged29"])
    assert len(hub.log("log.trimmed")) == 1


def test_an_export_holds_every_match_and_no_formula(hub):
    happened(hub, *["=1+1"] * 1200, name="@gpu")
    with python_client(hub) as client:
        client.log.export(as_csv := io.BytesIO(), action="gpu")
        client.log.export(as_json := io.BytesIO(), "jsonl", action="gpu", since=START.replace(year=2001))
    rows = list(csv.DictReader(io.StringIO(as_csv.getvalue().decode("utf-8-sig"))))
    assert len({row["id"] for row in rows}) == len(rows) == 1200
    assert {(row["target"], row["detail"]) for row in rows} == {("'@gpu", "'=1+1")}
    assert [json.loads(line)["detail"] for line in as_json.getvalue().splitlines()] == ["=1+1"] * 1200
    assert "gpu.xid" not in hub.user("member1").get("/log/export").text


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_starts_a_formula_whatever_a_spreadsheet_splits_at(separator):
    texts = ["=1", "+1", "-1", "@a", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1', "a\t=1", "a\n=1", "a,=1", "\uff1d1"]
    cells = [
        cell for row in csv.reader(io.StringIO(csv_text([texts]), newline=""), delimiter=separator) for cell in row
    ]
    assert [cell for cell in cells if cell.strip().startswith((*"=+-@", "\uff1d"))] == []
    assert csv_text([[-1.5, None, "a-b"]]) == "-1.5,,a-b\r\n"


def test_following_gives_the_last_entries_and_then_each_new_one_in_order(hub):
    happened(hub, "one", "two")
    with python_client(hub) as client:
        entries = client.log.follow(1, action="gpu.xid")
        happened(hub, "three", "four")
        assert [next(entries).detail for _ in range(3)] == ["two", "three", "four"]
