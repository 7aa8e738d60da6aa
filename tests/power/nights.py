"""Servers that sleep, at whatever time a test says it is."""

from datetime import UTC, datetime

from gpuyard.hub.power.demand import Demand
from tests.bookings.story import MINUTE, look
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.power.desk import power

NOBODY = {"logins": 0, "connections": 0}


def later(minutes):
    return datetime.now(UTC) + minutes * MINUTE


def turn_on(hub, **settings):
    ok(hub.admin.patch("/settings/power", json={"follows_demand": True, "busy_cpu_percent": 20, **settings}))


def savings(hub):
    return {each["server_name"]: each for each in ok(hub.admin.get("/power-savings"))["items"]}


def idle_for_long(hub):
    look(hub, Demand, later(1), later(32))


def put_to_sleep(hub, *servers):
    turn_on(hub)
    idle_for_long(hub)
    for server in servers:
        assert wait_until(lambda s=server: s.calls, "the order to shut down") == [
            {"type": "shut-down", "reboot": False}
        ]
        server.halt()
        power(hub, server, asleep=True, operation=None)
    look(hub, Demand, later(0))


def woken(hub):
    return [entry["target"] for entry in hub.log("server.wake") if entry["outcome"] == "ok"]
