"""A faulty watcher cannot crash the hub, fill it, or speak for another node."""

import asyncio
import json
import random
import time
from contextlib import ExitStack, suppress

from websockets.exceptions import ConnectionClosed

from gpuyard.hub.agents import allowance
from gpuyard.hub.alerts.watcher import Watcher
from gpuyard.hub.history.service import recorder_of
from gpuyard.hub.store.base import now
from gpuyard.hub.usage.meter import meter_of
from gpuyard.protocol import link
from tests.fuzz.absurd import Absurd
from tests.fuzz.faulty import MESSAGES
from tests.lab import wait_until
from tests.pools.test_watchers import Daemons, dialled, report

OTHERS = [each for each in MESSAGES if each is not link.Report]


def is_taken(socket, node, *messages):
    """Sends them, and waits until the hub shows the last, a report, or has hung up."""
    with suppress(ConnectionClosed):
        before = node.heard_at
        for message in messages:
            socket.send(json.dumps(message, separators=",:"))
        wait_until(lambda: socket.close_code or (node.watched and node.heard_at != before))
        return not socket.close_code
    return False


async def chores(hub, node):
    """What they would do with its figures in the next seconds."""
    (recorder := hub.service(recorder_of)).sample(time.time(), {node.id: node.readings_by_device()})
    recorder.end_minute()
    hub.service(meter_of).sample(hub.fleet.servers(), now())
    await Watcher(hub, now()).look(now())


def test_after_absurd_messages_every_page_works_and_the_other_node_and_all_work_are_as_before(site, monkeypatch):
    monkeypatch.setattr(allowance, "LINKS_PER_S", 1000)
    site.add("n1", "n2")
    hub, daemons, (task, _) = site.hub, Daemons(site), site.running(gpus=1)
    own, other = sorted(("n1", "n2"), key=lambda name: name != task["server_name"])
    token, node = daemons.token(daemons.pod_on(own)), hub.inside.fleet.get(site.node(own)["id"])
    before, run = site.node(other), task["runs"][0]
    real = {"uuid": ["slot-1", "slot-2", "GPU-0"], "workload_id": [run["id"]], "profile": ["1g.5gb"]}
    real["container_id"] = [holding.docker_id for holding in node.record.holdings]
    chance, taken = random.Random(1), []
    absurd = Absurd(chance, real)
    paths = ["/servers", "/overview", "/queue", "/pools", "/alerts", f"/servers/{node.id}", f"/servers/{node.id}/gpus"]
    with ExitStack() as links:
        for number in range(40):
            if not any(taken[-1:]):
                socket, _ = links.enter_context(dialled(site, token))
            others = absurd.of(chance.choice([link.Hello, *OTHERS]))
            taken.append(is_taken(socket, node, others, absurd.of(link.Report, chance.choice([0, 0, 0, 0.05]))))
            if number % 5 == 0:
                asyncio.run_coroutine_threadsafe(chores(hub.inside, node), hub._loop).result()
                assert all(map(site.get, paths))
                assert hub.admin.get(f"{hub.url}/metrics").status_code == 200
    assert 20 < taken.count(True) < len(taken)
    assert [site.node(other)[key] for key in ("gpus", "troubles", "watched")] == [before["gpus"], [], False]
    assert [site.now(task)[key] for key in ("state", "attempt")] == ["running", 1]
    site.running(gpus=2)


def test_ever_new_gpus_are_refused_also_on_a_new_link_and_a_small_report_has_its_limits_too(site, monkeypatch):
    monkeypatch.setitem(allowance.PER_HOUR, "GPUs", 3)
    site.add("n1")
    daemons = Daemons(site)
    token = daemons.token(daemons.pod_on("n1"))
    for last in (b"GPU-b", b"GPU-c"):
        with dialled(site, token) as (socket, _):
            for name in (b"GPU-a", last):
                socket.send(report({}, {}).replace(b"GPU-", name))
            assert json.loads(socket.recv(30))["problem"]["code"] == "faulty-agent"
    with dialled(site, token) as (socket, _):
        socket.send(report({"processes": [{"pid": 1}] * 129}).replace(b"GPU-", b"GPU-a"))
        assert list(socket) == []
    assert not site.node("n1")["watched"]
