"""Tasks on several servers, as the hub leads them."""

import asyncio
from ipaddress import IPv4Address

import pytest
from msgspec.structs import replace

from gpuyard.agent.edges import EdgeError
from gpuyard.agent.gangs.vxlan import Vxlan
from gpuyard.agent.host.local import LocalHost
from gpuyard.agent.workloads.spec import objection
from gpuyard.gpu.topology import Neighbours
from gpuyard.hub.gangs.leading import Absences
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.gangs import Gang, GangSupport, Member, Uplink
from gpuyard.protocol.variables import Members, launch_variables
from gpuyard.protocol.workloads import ContainerSpec, Owner
from tests.hub.harness import ok, refused
from tests.lab import Namespace, link, wait_until
from tests.tasks.story import once, placed, submit

MEMBERS = tuple(Member(server_name=f"gpu-0{n}", server_address=f"192.0.2.{n}") for n in (1, 2))
GANG = Gang(rank=1, members=MEMBERS, vni=7, port=8480, subnet="10.214.3.0/24", mtu=1450)
SPEC = ContainerSpec(name="train", owner=Owner(username="member1", uid=5000, gid=5000), image="busybox")


def gang_at(server, order):
    return server.orders[order.workload_id].spec.gang


def describe(hub, server, **inventory):
    """Returns once the hub has it, as it takes a link's messages in order."""
    server.set_inventory(**inventory, docker=replace(server.inventory.docker, version=(mark := str(inventory))))
    wait_until(lambda: ok(hub.admin.get(f"/servers/{server.id}"))["docker"]["version"] == mark)
    return ok(hub.admin.get(f"/servers/{server.id}"))


def test_each_gang_gets_a_network_of_its_own_that_suits_all_its_servers(hub):
    servers = hub.server("gpu-01"), hub.server("gpu-02")
    describe(hub, servers[0], gangs=GangSupport(uplink=Uplink(address="192.0.2.1", mtu=9000, taken=("10.0.0.0/8",))))
    one, other = (placed(hub, servers, submit(hub.admin, servers=2)) for _ in range(2))
    first, second = one[0].spec.gang, other[0].spec.gang
    assert replace(first, rank=1 - first.rank) == one[1].spec.gang
    assert (first.members[first.rank].server_address, first.mtu) == ("192.0.2.1", 1450)
    assert (first.subnet, second.subnet) == ("172.28.0.0/24", "172.28.1.0/24")
    assert first.port != second.port
    assert first.vni != second.vni


def test_no_member_is_told_to_take_a_step_before_all_have_done_the_last(hub):
    servers = hub.server("gpu-01"), hub.server("gpu-02")
    task = submit(hub.admin, servers=2)
    orders = placed(hub, servers, task)
    for done, following in (("prepare", "reach"), ("reach", "start")):
        servers[0].tell(orders[0], "starting", gang_step=done, problem=Problem(code="waiting", detail=done))
        wait_until(lambda done=done: done in [run["reason"] for run in once(hub, task, "starting")["runs"]])
        placed(hub, servers, submit(hub.admin, servers=2, gpus=0))  # so both have had orders since
        assert [gang.step for gang in map(gang_at, servers, orders)] == [done, done]
        servers[1].tell(orders[1], "starting", gang_step=done)
        wait_until(lambda step=following: {gang.step for gang in map(gang_at, servers, orders)} == {step})
    servers[1].tell(orders[1], "running", gang_step="start")
    servers[0].tell(orders[0], "exited", gang_step="start", exit_code=0)
    wait_until(lambda: not gang_at(servers[1], orders[1]).peers, "the server of an ended member to be shut out")


def test_a_member_that_stays_offline_fails_the_task_and_keeps_its_gpu_until_it_is_back(hub):
    hub.inside.service(Absences).limit_s = 0.2
    here, away = servers = hub.server("gpu-01", gpus=1), hub.server("gpu-02", gpus=1)
    task = submit(hub.admin, servers=2)
    orders = placed(hub, servers, task)
    for server, order in zip(servers, orders, strict=True):
        server.tell(order, "running")
    once(hub, task, "running")
    away.close()
    here.tell(here.order({"id": orders[0].workload_id}, "stopped"), "exited", exit_code=143)
    assert "Its server, gpu-02, was offline" in once(hub, task, "failed")["reason"]

    def availability():
        return ok(hub.admin.get(f"/servers/{away.id}"))["gpus"][0]["availability"]

    away.connect()
    stop = away.order({"id": orders[1].workload_id}, "stopped")
    assert availability() == "allocated"
    away.tell(stop, "exited", exit_code=143)
    wait_until(lambda: availability() == "free")


def test_a_server_that_cannot_join_a_network_says_why_and_is_left_out(hub):
    hub.server("gpu-01")
    unable = GangSupport(problem=Problem(code="no-vxlan", detail="The kernel makes no VXLAN."))
    assert "no VXLAN" in describe(hub, hub.server("gpu-02"), gangs=unable)["task_network_problem"]
    answer = hub.admin.post("/tasks", json={"image": "busybox", "servers": 2})
    refused(answer, 422, "too-few-servers")
    assert "gpu-02 cannot join" in answer.json()["detail"]


def test_an_agent_takes_the_address_that_it_is_given_or_else_that_of_its_link():
    with Namespace() as server, Namespace() as campus, Namespace() as fabric:
        (slow, _), (fast, _) = link(server, campus), link(server, fabric)
        server.ip("link", "set", server.ip("-o", "address", "show", "to", fast).split()[1], "mtu", 9000)

        def uplink(given, link_address):
            overlay = Vxlan(LocalHost(), given and IPv4Address(given))
            found = server.call(lambda: asyncio.run(overlay.uplink(link_address)))
            return found.address, found.mtu

        assert [uplink(None, slow), uplink(fast, slow)] == [(slow, 1500), (fast, 9000)]
        for given, link_address in ((None, "127.0.0.1"), ("192.0.2.9", slow)):
            with pytest.raises(EdgeError, match="--task-address"):
                uplink(given, link_address)


def test_two_gpus_are_a_bridged_pair(hub):
    server = hub.server(gpus=4)
    uuids = [gpu.uuid for gpu in server.gpus]
    describe(hub, server, topology={uuid: Neighbours(nvlink_group="0") for uuid in uuids[1::2]})
    [order] = placed(hub, [server], submit(hub.admin, gpus=2))
    assert sorted(order.spec.gpu_uuids) == uuids[1::2]


def test_the_variables_count_processes_only_where_that_is_certain():
    alone, single = launch_variables(SPEC, 1, None), launch_variables(SPEC, 1, Members.of(GANG))
    several = launch_variables(replace(SPEC, env={"MASTER_PORT": "1234"}), 2, Members.of(GANG))
    names = [f"PET_{name}" for name in ("NNODES", "NODE_RANK", "NPROC_PER_NODE", "MASTER_ADDR", "MASTER_PORT")]
    assert [alone[name] for name in names] == ["1", "0", "1", "127.0.0.1", "29500"]
    assert [several[name] for name in names] == ["2", "1", "2", "10.214.3.1", "1234"]
    assert [each.get("WORLD_SIZE") for each in (alone, single, several)] == [None, "2", None]


@pytest.mark.parametrize(
    "wrong",
    [
        {"port": 53},
        {"subnet": "192.0.2.0/24"},
        {"subnet": "10.214.0.0/16"},
        {"rank": 2},
        {"members": (MEMBERS[0], Member(server_name="gpu-02", server_address="192.0.2.2 -j ACCEPT"))},
    ],
)
def test_an_agent_makes_no_network_outside_its_own_ports_and_subnets(wrong):
    assert objection(replace(SPEC, gang=GANG)) is None
    assert objection(replace(SPEC, gang=replace(GANG, **wrong))).code == "invalid-spec"
