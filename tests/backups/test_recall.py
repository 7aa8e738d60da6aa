"""An agent's answer, where its journal is long."""

import asyncio
import os

import msgspec
from msgspec.structs import replace

from gpuyard.agent import folder
from gpuyard.agent.homes.roots import LocalRoot
from gpuyard.agent.settings import Settings
from gpuyard.agent.workloads.journal import Entry, Journal
from gpuyard.agent.workloads.recall import recall
from gpuyard.agent.workloads.record import first_status
from gpuyard.protocol import bounds
from gpuyard.protocol.recall import Recall, Recalled
from gpuyard.protocol.workloads import ContainerSpec, Order, Owner


def entry(workload_id, phase, **spec):
    spec = ContainerSpec(name="work", owner=Owner(username="member1", uid=50_001, gid=50_001), image="busybox", **spec)
    order = Order(workload_id=workload_id, generation=1, attempt_id=workload_id, want="running", spec=spec)
    return Entry(order=order, status=replace(first_status(order), phase=phase))


def test_each_recent_workload_is_told_once_and_whole_and_the_removed_ones_first(tmp_path):
    journal, removed = Journal(tmp_path), tmp_path / "removed"
    removed.mkdir()
    for number in range(2500):
        content = {"format": folder.FORMAT, "content": entry(f"gone-{number}", "removed")}
        (path := removed / f"{number:04}.json").write_bytes(msgspec.json.encode(content))
        if number % 10:
            os.utime(path, (0, 0))
    env = {f"NAME_{number}": "x" * 5000 for number in range(100)}
    live = [entry(f"live-{number}", "running", env=env) for number in range(20)]
    homes = LocalRoot(Settings(data=tmp_path))
    homes.make("member1", ())
    for name in ("member1", "moved-away"):
        homes.keep_deeds({name: f"deed of {name}"})

    told, page = [], None
    while page is None or page.next:
        answer = asyncio.run(
            recall(Recall(removed_within_s=3600, after=page and page.next), journal, lambda: live, homes)
        )
        page = bounds.decode(bounds.encode(answer), Recalled)
        told += [msgspec.json.decode(each.order, type=Order) for each in page.workloads]
    assert [order.workload_id for order in told[:250]] == [f"gone-{number}" for number in range(0, 2500, 10)]
    assert told[250:] == sorted((each.order for each in live), key=lambda order: order.workload_id)
    assert page.deeds == {"member1": "deed of member1"}
