"""A watch that expires, against the real API server."""

import asyncio

from gpuyard.kube.api import Api, path_of
from gpuyard.kube.config import credentials_of
from gpuyard.kube.mirror import Mirror
from gpuyard.kube.seen import Node
from tests.lab.waiting import eventually


async def test_a_watch_that_expires_inside_its_stream_lists_again_and_finds_what_was_deleted(cluster, monkeypatch):
    monkeypatch.setattr("gpuyard.kube.mirror.PAGE_LENGTH", 2)
    for name in ("a", "b", "c"):
        cluster.kubelet.add_node(name)
    api, changes, problems = Api(credentials_of(cluster.kubeconfig)), [], []
    mirror = Mirror(
        api, path_of("nodes"), Node, lambda node: node.metadata.name, lambda *change: changes.append(change)
    )

    def fall_behind():
        problems.append(mirror.problem)
        if len(problems) == 1:  # between its list and its watch
            cluster.delete("nodes", "b")
            cluster.kubelet.add_node("d")
            cluster.plane.compact()

    task = asyncio.create_task(mirror.run(fall_behind))
    try:
        await eventually(lambda: len(problems) == 2)
        cluster.delete("nodes", "a")
        await eventually(lambda: ("a", None) in changes)
    finally:
        task.cancel()
        await api.close()
    assert changes == [(None, "a"), (None, "b"), (None, "c"), ("b", None), (None, "d"), ("a", None)]
    assert problems == [None, None]
    assert {status for verb, _, status in cluster.requests() if verb == "watch"} <= {200, None}
