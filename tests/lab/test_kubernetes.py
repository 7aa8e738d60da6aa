import json

import httpx
import pytest
import yaml

from tests.lab import wait_until
from tests.lab.control_plane import path_of


def test_the_pools_account_is_cut_off_alone_and_its_watch_then_expires(cluster):
    server = yaml.safe_load(cluster.kubeconfig)["clusters"][0]["cluster"]["server"]
    with cluster.plane.client(cluster.token) as pool:
        nodes = server + path_of("nodes")
        version = pool.get(nodes).json()["metadata"]["resourceVersion"]
        with cluster.cut_off(expire=True):
            cluster.kubelet.add_node("gpu-01")
            with pytest.raises(httpx.TransportError):
                pool.get(nodes)
        with pool.stream("GET", nodes, params={"watch": "true", "resourceVersion": version}) as answer:
            assert json.loads(next(answer.iter_lines()))["object"]["code"] == 410
    wait_until(lambda: ("watch", "nodes", 200) in cluster.requests())
