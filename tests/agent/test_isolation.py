"""Every address here belongs to a namespace that the test made, and none of them has a route to the outside."""

import socket

from gpuyard.agent.host.firewall import resolvers
from gpuyard.protocol.link import Inventory, NetworkRules
from tests.agent.orders import MEMBER2, remove, start
from tests.agent.scripted_hub import ScriptedHub
from tests.lab import BUSYBOX, GPUYARD, link, run, wait_until

PORT = 8000
SERVE = f"httpd -f -p {PORT}"


def address(engine, container_id):
    [network] = engine.inspect(container_id)["NetworkSettings"]["Networks"].values()
    return network["IPAddress"], network["Gateway"]


def reaches(engine, container_id, target, port=PORT):
    return (
        engine.docker("exec", container_id, "sh", "-c", f"nc -w 2 {target} {port} -e true 2>/dev/null; echo $?") == "0"
    )


def listen(cleanup, namespace):
    cleanup.enter_context(namespace.call(lambda: socket.create_server(("", PORT))))


def rules(engine):
    return run(*engine.namespace.wrap(["iptables", "-S"])).splitlines()


def test_a_container_reaches_its_owner_the_internet_and_listed_networks_alone(
    make_rig, engine, make_namespace, cleanup
):
    outside = make_namespace()
    host, internet = link(engine.namespace, outside)
    bmc, mirror = "192.168.77.5", "192.168.78.5"
    for private in (bmc, mirror):
        outside.ip("address", "add", f"{private}/32", "dev", "lo")
        engine.namespace.ip("route", "add", f"{private}/32", "via", internet)
    listen(cleanup, outside)
    listen(cleanup, engine.namespace)
    rig = make_rig(engine, "--allow-network", "192.168.78.0/24")
    orders = start(), start(SERVE), start(SERVE, owner=MEMBER2)
    rig.hub.order(*orders)
    me, mine, theirs = (rig.hub.status(order, "running").docker_id for order in orders)
    by_hand = engine.docker("run", "-d", "-p", f"8001:{PORT}", BUSYBOX, *SERVE.split())
    own_address, gateway = address(engine, mine)

    wait_until(lambda: reaches(engine, me, own_address))
    wait_until(lambda: reaches(engine, theirs, address(engine, theirs)[0]))
    targets = {"internet": internet, "mirror": mirror, "bmc": bmc, "host": host, "gateway": gateway}
    targets |= {"other owner": address(engine, theirs)[0], "by hand": address(engine, by_hand)[0]}
    assert {name for name, target in targets.items() if reaches(engine, me, target)} == {"internet", "mirror"}
    assert not reaches(engine, me, host, 8001)
    assert "eth0" not in engine.docker("exec", me, "sh", "-c", "cat /proc/net/if_inet6; true")
    assert [reaches(engine, by_hand, target) for target in (bmc, host)] == [True, True]
    assert engine.namespace.call(lambda: socket.socket().connect_ex((own_address, PORT))) == 0
    assert rig.hub.latest(Inventory).isolation_problem is None

    rig.hub.send(NetworkRules(reachable=("192.168.77.0/24",), closed=(mirror, internet)))
    wait_until(lambda: {name for name, target in targets.items() if reaches(engine, me, target)} == {"bmc"})

    bridge = engine.inspect(me)["HostConfig"]["NetworkMode"]
    outwards = [rule for rule in rules(engine) if rule.startswith(f"-A {bridge}-out")]
    assert any("-d 169.254.0.0/16 -j REJECT" in rule for rule in outwards)
    for resolver in resolvers():
        assert f"-A {bridge}-out -d {resolver}/32 -p udp -m udp --dport 53 -j RETURN" in outwards


def test_rules_are_restored_once_and_go_with_the_owners_last_container(make_rig, engine):
    engine.namespace.ip("route", "add", "10.0.0.0/8", "dev", "lo")
    before = rules(engine), engine.docker("network", "ls")
    rig = make_rig(engine)
    status = rig.hub.carry_out(order := start(), "running")
    assert address(engine, status.docker_id)[0] == "172.29.0.2"
    fenced = sorted(rules(engine))
    run(*engine.namespace.wrap(["iptables", "-F", "INPUT"]))
    rig.agent.stop()
    rig.start()
    assert sorted(rules(engine)) == fenced

    rig.hub.carry_out(remove(order), "removed")
    wait_until(lambda: (rules(engine), engine.docker("network", "ls")) == before)


def test_an_agent_that_cannot_see_the_bridge_makes_no_rule_and_says_so(
    engine, make_namespace, spawn, cleanup, tmp_path
):
    elsewhere, hub = make_namespace(), ScriptedHub()
    cleanup.callback(hub.close)
    elsewhere.reach(hub.port)
    argv = [*GPUYARD, "agent", "--hub", hub.url, "--token", hub.invite(), "--data", tmp_path / "data"]
    spawn(elsewhere.wrap(argv), env={"DOCKER_HOST": engine.docker_host})
    hub.wait_online()
    hub.carry_out(start(), "running")
    assert hub.latest(Inventory, lambda m: m.isolation_problem).isolation_problem.code == "bridge-not-here"
    assert "gy" not in run(*elsewhere.wrap(["iptables", "-S"]))
