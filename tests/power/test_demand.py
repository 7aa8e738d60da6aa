"""Power follows demand. The servers are scripted, and every packet stays on loopback."""

import asyncio
import socket

import pytest
from msgspec.structs import replace

from gpuyard.agent.host.logins import count_logins
from gpuyard.gpu.reading import GpuProcess
from gpuyard.hub.bookings.keeper import Keeper
from gpuyard.hub.homes.tables import Home
from gpuyard.hub.power.demand import Demand
from gpuyard.hub.power.savings import energy_saved
from gpuyard.hub.power.tables import Sleep
from gpuyard.hub.power.work import _own_machine_id
from gpuyard.hub.servers.tables import Server
from gpuyard.power.bmc import GAP_S
from gpuyard.protocol.facts import ContainerFacts
from tests.bookings.story import HOUR, MINUTE, SOON, book, gpus_of, look, weeks
from tests.classes.school import USE, Room, lesson
from tests.hub.harness import ok, refused
from tests.lab import free_port, wait_until
from tests.power.desk import ask, done, machine, power
from tests.power.nights import NOBODY, idle_for_long, later, put_to_sleep, savings, turn_on, woken
from tests.tasks.command import gpuyard
from tests.web.pages import simulate


def test_nothing_is_switched_off_by_default_nor_while_anything_keeps_it_on(hub, wakeable):
    names = ["login", "unknown", "files", "work", "outside", "database", "cordoned", "hub", "exempt", "booked"]
    servers = {name: wakeable(name) for name in names}
    machine(hub, "no-way-back", allows_power=True)
    idle_for_long(hub)
    assert hub.log("server.sleep") == []

    servers["login"].presence = NOBODY | {"logins": 1}
    servers["unknown"].presence = NOBODY | {"logins": None}
    servers["files"].presence = NOBODY | {"connections": 1}
    hub.run(server_id=servers["work"].id, name="train")
    servers["outside"].set_gpu(0, processes=(GpuProcess(pid=7, name="python3", type="C"),))
    database = ContainerFacts(id="d", name="postgres", image="postgres", image_id="i", running=True)
    servers["database"].set_inventory(containers=(database,))
    ok(hub.admin.put(f"/servers/{servers['cordoned'].id}/maintenance", json={"state": "cordoned"}))
    own = {"machine_id": _own_machine_id() or None, "hostname": socket.gethostname()}
    hub.write(lambda db: set_host(db, servers["hub"], **own))
    book(hub.admin, later(55), name="lesson", server_ids=[servers["booked"].id])
    turn_on(hub, always_on=["exempt"])
    ok(hub.admin.patch(f"/servers/{servers['exempt'].id}", json={"name": "renamed"}))
    idle_for_long(hub)
    look(hub, Demand, later(0))
    assert {name: each["stays_on"] for name, each in savings(hub).items()} == {
        "login": "has someone logged in",
        "unknown": "cannot tell who is logged in (loginctl fails)",
        "files": "has files or a connection open",
        "work": "runs train of admin",
        "outside": "runs python3 (7)",
        "database": "runs the container postgres, from outside gpuyard",
        "cordoned": "is closed for maintenance",
        "hub": "runs the hub",
        "renamed": "is set to stay on",
        "booked": "is booked for lesson",
        "no-way-back": "has no BMC or Wake-on-LAN to wake it",
    }
    assert hub.log("server.sleep") == []


def set_host(db, server, **facts):
    db.get_one(Server, server.id).host = replace(server.host, **facts)


def test_a_login_starts_the_idle_time_anew(hub, wakeable):
    server = wakeable()
    turn_on(hub)
    look(hub, Demand, later(0))
    logins = [1]
    server.answers["read-presence"] = lambda _: NOBODY | {"logins": logins.pop() if logins else 0}
    look(hub, Demand, later(31), later(32))
    assert (logins, hub.log("server.sleep")) == ([], [])


def test_an_idle_server_sleeps_with_no_alert_and_only_one_is_woken_for_a_container(hub, wakeable):
    servers = {name: wakeable(name) for name in ("gpu-01", "gpu-02")}
    for index in (0, 1):
        servers["gpu-01"].set_gpu(index, power_w=60)
    put_to_sleep(hub, *servers.values())
    row = hub.row(servers["gpu-01"])
    assert (row["troubles"], row["closed"]) == ([], "gpu-01 is asleep, and is woken when work needs it.")
    assert ok(hub.admin.get("/overview"))["gpu_counts"]["asleep"] == 4
    saved = hub.inside.store.read_here(lambda db: energy_saved(db, later(-60), later(600), later(600)))
    assert [each.kwh for each in saved] == [pytest.approx(1.2, abs=0.01), None]

    hub.stop()  # a restarted hub knows only the names of their GPUs
    hub.start()
    preview = ok(hub.admin.post("/queue/preview", params={"kind": "container"}, json={"image": "busybox"}))
    assert preview["reason_code"] == "server-waking"
    first, second = hub.run(home=False), hub.run(home=False)
    assert first["reason_code"] == "server-waking"
    look(hub, Demand, later(3))
    [name] = woken(hub)
    assert name in first["reason"]
    assert len(servers[name].card.recv(200)) == 102
    servers[name].boot()
    for container in (first, second):
        hub.await_state(container, "starting")
    look(hub, Demand, later(3))
    assert woken(hub) == [name]


def test_a_failed_wake_is_reported_and_another_server_takes_the_work_and_the_booking(hub, wakeable):
    deaf, sound = wakeable("gpu-01"), wakeable("gpu-02")
    put_to_sleep(hub, deaf, sound)
    booking = book(hub.admin)
    look(hub, Demand, SOON - HOUR)
    assert woken(hub) == []
    look(hub, Demand, SOON - 30 * MINUTE)
    assert woken(hub) == ["gpu-01"]
    assert "gpu-01" in hub.run(home=False)["reason"]
    look(hub, Demand, SOON - 15 * MINUTE)
    assert "did not wake" in hub.row(deaf)["troubles"][0]["cause"]
    [failure] = [entry for entry in hub.log("server.wake") if entry["outcome"] == "failed"]
    assert "has not connected within 15 min" in failure["detail"]
    wait_until(lambda: "gpu-02" in ok(hub.admin.get("/containers"))["items"][0]["reason"], "another server")
    look(hub, Keeper, SOON - 15 * MINUTE)
    assert gpus_of(weeks(hub, booking)[0]) == {"GPU-gpu-02-0"}
    look(hub, Demand, SOON - 15 * MINUTE)
    assert sound.card.recv(200)
    deaf.boot()
    assert power(hub, deaf, wake_failed=False)["closed"] is None


def test_a_sleeping_server_is_woken_for_a_lesson_and_its_notebooks_run(hub, wakeable):
    server = wakeable()
    server.answers["read-load"] = lambda _: USE
    put_to_sleep(hub, server)
    room = Room.set_up(hub, ["s1", "s2"], 2, lesson(5 * MINUTE))
    assert "cannot-wake" not in room.findings()
    look(hub, Demand, later(3))  # a packet waits until the shutdown must be over
    assert server.card.recv(200)
    server.boot()
    # The board says "starting" before a notebook has its container.
    wait_until(lambda: len(server.orders) == 2, "an order for each notebook")
    for order in server.orders.values():
        server.tell(order, "running")
    assert len(room.await_states("running")) == 2


def test_a_home_wakes_its_server_but_one_that_an_admin_switched_off_stays_off(hub, wakeable):
    home, off = wakeable("gpu-01"), wakeable("gpu-02")
    ok(ask(hub, off, "off"))
    wait_until(lambda: off.calls, "the order to shut down")
    off.halt()
    put_to_sleep(hub, home)
    admin_id = ok(hub.admin.get("/me"))["user"]["id"]
    hub.write(lambda db: db.add(Home(user_id=admin_id, server_id=home.id, made=True)))
    assert "gpu-01" in refused(hub.admin.post("/me/home/files", json={}), 409, "server-waking")
    assert hub.run(server_id=off.id, home=False, wait=True)["reason"] == "gpu-02 is offline."
    look(hub, Demand, later(3))
    assert woken(hub) == ["gpu-01"]


def test_a_server_that_has_slept_often_today_stays_on(hub, wakeable):
    server, at = wakeable(), later(-300)
    past = {"server_id": server.id, "server_name": "gpu-01", "asked_at": at, "slept_at": at, "idle_watts": 500}
    hub.write(lambda db: db.add(Sleep(**past, woke_at=at + 2 * HOUR, ended_at=at + 2 * HOUR)))
    turn_on(hub, sleeps_a_day=1)
    idle_for_long(hub)
    row = savings(hub)["gpu-01"]
    assert (row["stays_on"], row["hours_asleep"], row["saved_kwh"]) == ("has slept as often as it may in a day", 2, 1)
    assert "1.00 kWh saved in 30 days" in gpuyard(hub, "power savings").stderr


def test_a_simulated_server_tells_that_nobody_is_there_and_its_idle_power_is_kept(hub, spawn):
    simulate(spawn, hub, servers=1, gpus=2)
    [server] = hub.servers()
    setup = {"mac_address": "02:00:5e:10:20:3a", "address": "127.0.0.1", "port": free_port()}
    ok(hub.admin.put(f"/servers/{server['id']}/wake-on-lan", json=setup))
    turn_on(hub)
    idle_for_long(hub)
    wait_until(lambda: savings(hub)[server["name"]]["hours_asleep"], "the server to sleep")
    row = savings(hub)[server["name"]]
    assert (row["state"], hub.servers()[0]["status"]) == ("asleep", "offline")
    assert 20 < 1000 * row["saved_kwh"] / row["hours_asleep"] < 400  # watts


def test_a_bmc_shuts_it_down_gracefully_and_an_admins_power_off_ends_its_sleep(hub, wakeable, ipmi, monkeypatch):
    monkeypatch.setitem(GAP_S, "ipmi", 1)
    server = wakeable(bmc=ipmi.body)
    power(hub, server, state="on")
    turn_on(hub)
    idle_for_long(hub)
    wait_until(lambda: not ipmi.is_on(), "the power to be off", timeout_s=30)
    server.halt()
    container = hub.run(home=False)  # while the hub has yet to see that it is off
    wait_until(ipmi.is_on, "the power to be on", timeout_s=60)
    assert ipmi.commands() == ["shutdown 1", "power 1"]
    power(hub, server, waking=True, operation=None)
    done(hub, server, "off")
    look(hub, Demand, later(20))
    assert (ipmi.is_on(), hub.row(server)["troubles"]) == (False, [])
    wait_until(lambda: hub.await_state(container, "queued")["reason"] == "gpu-01 is offline.", "the new reason")


@pytest.mark.parametrize(
    ("sessions", "classes", "logins"),
    [
        ("", "", 0),
        ("c1 120 gdm seat0 tty1\n 2 120 gdm - -\n", "greeter\n\nmanager-early\n", 0),
        ("4 1000 member1 - -\n5 1000 member1 - -\n", "user\n\nmanager\n", 1),
    ],
)
def test_the_agent_counts_the_sessions_of_people(tmp_path, sessions, classes, logins):
    loginctl = tmp_path / "loginctl"
    loginctl.write_text(f"#!/bin/sh\n[ $1 = list-sessions ] && printf '{sessions}' || printf '{classes}'\n")
    loginctl.chmod(0o755)
    assert asyncio.run(count_logins(str(loginctl))) == logins
    assert asyncio.run(count_logins(str(tmp_path / "missing"))) is None
