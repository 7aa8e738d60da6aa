"""A hub's past in bulk, and all that must cost no more for it. bench/lists.py times what the tests count."""

import json
import sqlite3
import time
from contextlib import closing

import msgspec

from gpuyard.hub.builds.carrying import builds_in_use
from gpuyard.hub.health.xids import recent_attempts
from gpuyard.hub.homes.sizes import Meter
from gpuyard.hub.metrics import figures
from gpuyard.hub.results import retention
from gpuyard.hub.results.storage import room_bytes
from gpuyard.hub.workloads.tables import Wish
from gpuyard.protocol.workloads import ContainerSpec, Owner
from tests.hub.harness import ok

EVERY_S = 315  # 100,000 in a year
IMAGE = "pytorch/pytorch:2.5"
RUNNING, ENDED = ["starting", "running", "cancelling"], ["succeeded", "failed", "cancelled"]
SWEEP, SCHEDULE = "sweep-1", "schedule-1"


def add_finished(database, count, server_ids, *, people, ended_s_ago=0):
    """So many more tasks, each with its run, attempt and result, and a deleted container for every tenth.

    The user `busy` owns a third, `quiet` the oldest three, and so many other `people` the rest. Each second hundred is
    a sweep. One in twenty has failed, and only the oldest was cancelled.
    """
    wish, spec = (
        Wish(image=IMAGE),
        ContainerSpec(name="run", image=IMAGE, owner=Owner(username="busy", uid=2000, gid=2000)),
    )
    given = {"wish": msgspec.json.encode(wish).decode(), "spec": msgspec.json.encode(spec).decode()}
    given |= {"count": count, "people": people, "servers": json.dumps(server_ids), "every_s": EVERY_S}
    given |= {"newest_s": time.time() - ended_s_ago}
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        db.execute("PRAGMA cache_size=-200000")
        given |= dict(db.execute("SELECT username, id FROM users WHERE username IN ('busy', 'quiet')"))
        own = {"id": "printf('%016x', value)", "username": "'student-' || value", "uid": "1000000 + value"}
        columns = [column[1] for column in db.execute("PRAGMA table_info(users)")]
        copies = f"SELECT {', '.join(own.get(name, f'users.{name}') for name in columns)} FROM users, json_each(?)"
        db.execute(f"INSERT OR IGNORE INTO users {copies} WHERE username = 'busy'", [json.dumps([*range(people)])])
        for statement in _FILLING.split(";"):
            db.execute(statement, given)


_FILLING = """
    CREATE TEMP TABLE made AS
    WITH RECURSIVE counted(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM counted LIMIT :count),
    numbered AS (SELECT i, i + (SELECT count(*) FROM tasks) AS n FROM counted),
    keyed AS (SELECT *, n / 100 % 2 AS swept, iif(n / 100 % 2, n / 100, n) AS turn,
                     n * 2654435761 % 4294967291 AS k, :newest_s - (:count - i) * :every_s AS at_s FROM numbered)
    SELECT n, printf('%08x%07x', k, n) AS id, iif(swept, 'sweep-' || turn, NULL) AS sweep_id,
        iif(NOT swept AND n % 30 = 3, 'schedule-1', NULL) AS schedule_id,
        CASE WHEN n = 0 THEN 'zanzibar' WHEN swept THEN 'grid' || turn || '-' || (n % 100)
            WHEN n % 30 = 3 THEN 'nightly' ELSE printf('train-resnet-%08x', k) END AS name,
        CASE WHEN n < 3 THEN :quiet WHEN turn % 3 = 0 OR turn = 1 THEN :busy
            ELSE printf('%016x', turn * 7919 % 1000003 % :people) END AS owner_id,
        CASE WHEN n = 0 THEN 'cancelled' WHEN k % 20 = 0 THEN 'failed' ELSE 'succeeded' END AS state,
        json_extract(:servers, printf('$[%d]', k % json_array_length(:servers))) AS server_id,
        (strftime('%s') - at_s) / 86400 AS age_days,
        strftime('%Y-%m-%d %H:%M:%f000', at_s - 600, 'unixepoch') AS began,
        strftime('%Y-%m-%d %H:%M:%f000', at_s, 'unixepoch') AS ended
    FROM keyed;

    INSERT OR IGNORE INTO sweeps (id, name, owner_id, created_at, ended_at)
    SELECT sweep_id, 'grid' || (n / 100), owner_id, began, ended FROM made WHERE sweep_id IS NOT NULL;

    INSERT INTO tasks (id, name, owner_id, wish, sweep_id, schedule_id, retries, failures, attempt, state, exit_code,
                       created_at, ended_at)
    SELECT id || 'a', name, owner_id, :wish, sweep_id, schedule_id, 0, 0, 1, state, state = 'failed', began, ended
    FROM made;

    INSERT INTO workloads (id, name, owner_id, task_id, task_attempt, rank, wish, state, reason_code,
        assigned_server_id, attempt_id, docker_id, generation, deleting, created_at, queued_at, deleted_at)
    SELECT id || 'b', name, owner_id, id || 'a', 1, 0, :wish, iif(state = 'failed', 'failed', 'stopped'), 'finished',
        server_id, id || 'c', id, 2, 1, began, began, ended FROM made
    UNION ALL SELECT id || 'd', 'notebook', owner_id, NULL, NULL, NULL, :wish, 'stopped', NULL,
        server_id, NULL, id, 2, 1, began, began, ended FROM made WHERE n % 10 = 0;

    INSERT INTO attempts (id, workload_id, server_id, spec, docker_id, exit_code, placed_at, started_at, ended_at)
    SELECT id || 'c', id || 'b', server_id, :spec, id, state = 'failed', began, began, ended FROM made;

    INSERT INTO results (run_id, task_id, owner_id, log, log_bytes, outputs, output_bytes, created_at)
    SELECT id || 'b', id || 'a', owner_id, iif(age_days < 89, 'kept', 'deleted'), iif(age_days < 89, 4000, 0),
        iif(age_days < 29, 'kept', 'deleted'), iif(age_days < 29, 90000, 0), ended FROM made;

    INSERT OR IGNORE INTO code (owner_id, id, size_bytes, used_at)
    VALUES (:busy, 'old', 1, '2020-01-01 00:00:00.000000')
"""


def lists():
    """Groups of paths with their queries: what the pages and the CLI ask for."""
    states = [{}, *({"state": each} for each in (["queued"], RUNNING, ["succeeded"], ["failed"], ["cancelled"]))]
    places = [{}, {"in_sweep": False}, {"sweep_id": SWEEP}]
    others = [{"state": ENDED}, {"state": ["queued", "cancelled"]}, {"in_sweep": True}]
    others += [{"owner": name, **state} for name in ("busy", "quiet", "absent") for state in (states[0], states[4])]
    others += [{"name": name} for name in ("nightly", "zanzibar", "absent")]
    others += [{"schedule_id": id_} for id_ in (SCHEDULE, "absent")]
    words = ["zanzibar", "absent", "z", "grid1-", "quiet", "busy", "student", "train"]
    return {
        "Tasks, by state and sweep": [("/tasks", place | state) for place in places for state in states],
        "Tasks, by owner, name and schedule": [("/tasks", query) for query in others],
        "Tasks, searched": [("/tasks", {"search": word} | place) for word in words for place in places[:2]],
        "Sweeps, containers, queue and Overview": [
            (path, {}) for path in ("/sweeps", "/containers", "/queue", "/overview", "/notices", "/schedules")
        ],
    }


def chores(inside, server_id, owner_id):
    """What a hub reads work for unasked. In a reader's session, which is never committed, each can be repeated."""
    return {
        "whose disk use to measure": Meter(inside)._due,
        "which results have expired": retention._expire_results,
        "which runs a server has lost": lambda db: retention._let_go(db, inside),
        "which code has expired": lambda db: retention._expire_code(db, inside),
        "which images are in use": builds_in_use,
        "whom an Xid concerns": lambda db: recent_attempts(db, server_id),
        "an owner's room for outputs": lambda db: room_bytes(db, owner_id),
        "the counts of /metrics": lambda db: figures.count(db, inside.fleet),
    }


def submit_and_cancel(client):
    """Each wakes the queue, and the task's answer waits for that pass."""
    path = f"/tasks/{ok(client.post('/tasks', json={'image': IMAGE, 'gpus': 0}))['id']}"
    ok(client.get(path))
    ok(client.post(f"{path}/cancel"))
