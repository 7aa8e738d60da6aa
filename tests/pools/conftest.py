import logging
from contextlib import closing

import pytest
from msgspec.structs import replace

from gpuyard.protocol.results import Left
from gpuyard.protocol.workloads import ENDED
from tests.hub.harness import RunningHub
from tests.lab.node import Nodes
from tests.pools.site import Site


@pytest.fixture
def bare_site(tmp_path, cluster, caplog):
    with closing(RunningHub(tmp_path / "hub")) as hub:
        yield Site(hub, cluster)
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def site(bare_site, monkeypatch):
    """Its pods only have statuses, so no run leaves a log or outputs."""

    def with_no_files(status, _pod, _spec):
        return replace(status, left=Left()) if status.phase in ENDED else status

    monkeypatch.setattr("gpuyard.hub.pools.reach.with_files", with_no_files)
    return bare_site


@pytest.fixture
def live_site(bare_site, cluster, tmp_path, capfd):
    """Its pods really run, on the nodes n1 and n2, and its gateway may log no traceback."""
    with Nodes(cluster, tmp_path / "nodes") as nodes:
        bare_site.nodes = nodes
        for name in ("n1", "n2"):
            nodes.add(name)
        yield bare_site.add()
        assert "Traceback" not in capfd.readouterr().err
