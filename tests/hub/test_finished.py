"""Finished work must slow nothing. SQLite's own count of steps says so on any machine."""

import re

import pytest
from sqlalchemy import delete, event

from gpuyard.hub.tasks.finding import MOST_NAMED
from gpuyard.hub.tasks.tables import Task
from tests.hub import finished
from tests.hub.harness import ok
from tests.tasks.story import submit

FIRST, MORE, YEAR_S = 3 * MOST_NAMED, 6000, 365 * 86_400
SLACK = 1000  # steps. Walking the added deleted containers alone takes twice that
OF_WORK = re.compile(r"\b(tasks|workloads|attempts|results)\b")


def counting_steps(hub):
    steps = [0]

    def count():
        steps[0] += 20

    @event.listens_for(hub.inside.store.engine, "before_cursor_execute")
    def watch(_connection, cursor, statement, *_):
        cursor.connection.set_progress_handler(count if OF_WORK.search(statement) else None, 20)

    def steps_of(action):
        before = steps[0]
        action()
        return steps[0] - before

    return steps_of


@pytest.mark.on_sqlite
def test_no_list_and_no_chore_takes_more_steps_for_more_finished_work(hub):
    server, busy, _ = hub.server(), hub.user("busy"), hub.user("quiet")
    actions = {"submit": lambda: finished.submit_and_cancel(busy)}
    for name, chore in finished.chores(hub.inside, server.id, ok(busy.get("/me"))["user"]["id"]).items():
        actions[name] = lambda chore=chore: hub.inside.store.read_here(chore)
    for who, client in (("admin", hub.admin), ("member", busy)):
        for path, query in (each for group in finished.lists().values() for each in group):
            asked = query | {"limit": 1}
            actions[f"{who} {path} {query}"] = lambda c=client, p=path, asked=asked: ok(c.get(p, params=asked))
    steps_of = counting_steps(hub)

    finished.add_finished(hub.data / "gpuyard.db", FIRST, [server.id], people=5, ended_s_ago=YEAR_S)
    ok(busy.get("/tasks?search=a"))
    before = {name: steps_of(action) for name, action in actions.items()}
    finished.add_finished(hub.data / "gpuyard.db", MORE, [server.id], people=5, ended_s_ago=YEAR_S / 2)

    # A second try leaves out what the hub happened to do meanwhile, and the first search's reading of the new names.
    grown = {
        name: (before[name], steps)
        for name, action in actions.items()
        if steps_of(action) > before[name] + SLACK and (steps := steps_of(action)) > before[name] + SLACK
    }
    assert grown == {}
    assert steps_of(lambda: hub.inside.store.read_here(lambda db: db.query(Task.wish).all())) > MORE


def names_found(client, **query):
    names, cursor = [], {}
    while True:
        page = ok(client.get("/tasks", params=query | cursor))
        names += [task["name"] for task in page["items"]]
        if not page["next"]:
            return names
        cursor = {"cursor": page["next"]}


@pytest.mark.on_sqlite
def test_a_search_finds_a_name_behind_any_number_of_other_peoples(hub):
    busy, quiet = hub.user("busy"), hub.user("quiet")
    finished.add_finished(hub.data / "gpuyard.db", FIRST, ["gone"], people=5)
    own = names_found(quiet)
    assert names_found(quiet, search="RESNET", limit=1) == own[:2]
    assert names_found(quiet, search="uie") == own == names_found(hub.admin, search="uie", limit=2)
    assert names_found(busy, search="zanzibar") == names_found(busy, owner="quiet") == []
    assert names_found(hub.admin, search="zanzibar", state=["queued", "cancelled"]) == ["zanzibar"]


def test_a_search_knows_a_new_task_that_has_a_deleted_ones_number_and_ignores_case_in_any_script(hub):
    hub.server()
    submit(hub.admin, name="kept", start_at="2099-01-01T00:00Z")
    gone = submit(hub.admin, name="gone", start_at="2099-01-01T00:00Z")
    assert names_found(hub.admin, search="gone") == ["gone"]
    hub.write(lambda db: db.execute(delete(Task).where(Task.id == gone["id"])))
    submit(hub.admin, name="Étude")
    assert names_found(hub.admin, search="éTU") == ["Étude"]
    assert names_found(hub.admin, search="gone") == names_found(hub.admin, search="pté") == []
