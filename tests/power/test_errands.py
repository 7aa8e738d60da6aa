"""What wakes a server, or keeps it on, besides work. The only packets that are sent stay on loopback."""

from gpuyard.hub.classes.courier import begin_due
from gpuyard.hub.homes.tables import Home, Move
from gpuyard.hub.power.demand import Demand
from gpuyard.protocol.facts import Interface
from tests.bookings.story import look
from tests.classes.school import Room
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.power.desk import machine, power
from tests.power.nights import NOBODY, idle_for_long, later, put_to_sleep, savings, turn_on, woken

BUILD = {"name": "tools", "dockerfile": "FROM busybox\n"}


def give_home(hub, server, username="admin"):
    [id_] = [each["id"] for each in ok(hub.admin.get("/users"))["items"] if each["username"] == username]
    hub.write(lambda db: db.add(Home(user_id=id_, server_id=server.id, made=True)))
    return id_


def test_a_pull_a_build_and_a_move_keep_their_servers_on(hub, wakeable):
    servers = {name: wakeable(name) for name in ("pulls", "source", "target")}
    for server in servers.values():
        server.silent = True  # so nothing ends
    builder = wakeable("builds")
    builder.answers["begin-build"] = lambda _: setattr(builder, "silent", True)
    ok(hub.admin.post("/image-pulls", json={"image": "busybox", "server_ids": [servers["pulls"].id]}))
    ok(hub.admin.post("/own-images", json=BUILD | {"server_id": builder.id}))
    user_id = give_home(hub, servers["source"])
    hub.write(lambda db: db.add(Move(user_id=user_id, source_id=servers["source"].id, target_id=servers["target"].id)))
    turn_on(hub)
    idle_for_long(hub)
    assert {name: each["stays_on"] for name, each in savings(hub).items()} == {
        "pulls": "has an image to pull",
        "builds": "is building an image",
        **dict.fromkeys(["source", "target"], "is moving a home"),
    }


def test_a_pull_a_build_a_move_and_a_deadline_each_wake_only_the_servers_that_they_need(hub, wakeable):
    servers = {name: wakeable(name) for name in ("builds", "collects", "pulls", "source", "spare", "target")}
    room = Room.set_up(hub, ["s1"], 1)
    put_to_sleep(hub, *servers.values())
    user_id, seen = give_home(hub, servers["source"]), set()
    give_home(hub, servers["collects"], "s1")

    def newly_woken():
        look(hub, Demand, later(3))
        seen.update(new := set(woken(hub)) - seen)
        return new

    ok(room.teacher.post(f"{room.path}/collections", json={"name": "Lab 1", "due_at": later(60).isoformat()}))
    assert newly_woken() == set()
    assert "builds" in refused(hub.admin.post("/own-images", json=BUILD), 409, "server-waking")
    assert newly_woken() == {"builds"}
    ok(hub.admin.post("/image-pulls", json={"image": "busybox", "server_ids": [servers["pulls"].id]}))
    assert newly_woken() == {"pulls"}
    refused(hub.admin.post(f"/homes/{user_id}/move", json={"server_id": servers["target"].id}), 409, "server-waking")
    assert newly_woken() == {"source", "target"}
    hub.write(lambda db: begin_due(db, later(60)))
    assert wait_until(newly_woken, "the deadline's wake") == {"collects"}

    servers["pulls"].answers["pull-image"] = lambda _: {"ended": True}
    servers["pulls"].boot()
    assert wait_until(lambda: hub.log("image.pulled"), "the pull")[0]["outcome"] == "ok"


def test_the_last_server_that_could_send_a_packet_on_its_network_stays_on(hub, cleanup):
    """Nothing is woken here, so no packet goes to that network."""
    servers = {}
    for number in (1, 2):
        card = Interface(name="eno1", mac_address=f"02:00:5e:10:20:0{number}", addresses=(f"203.0.113.{number}/24",))
        servers[f"gpu-0{number}"] = server = machine(hub, f"gpu-0{number}", allows_power=True, interfaces=(card,))
        cleanup.callback(server.close)
        server.answers["read-presence"] = lambda _: NOBODY
        setup = {"mac_address": card.mac_address, "address": "203.0.113.255"}
        ok(hub.admin.put(f"/servers/{server.id}/wake-on-lan", json=setup))
    turn_on(hub)
    idle_for_long(hub)
    [entry] = hub.log("server.sleep")
    sleeper = servers.pop(entry["target"])
    wait_until(lambda: sleeper.calls, "the order to shut down")
    sleeper.halt()
    power(hub, sleeper, asleep=True, operation=None)
    idle_for_long(hub)
    [last] = servers
    assert savings(hub)[last]["stays_on"] == "is the last server on its network that could send a Wake-on-LAN packet"
    assert len(hub.log("server.sleep")) == 1
