import logging
from contextlib import closing

import pytest

from tests.hub.harness import RunningHub
from tests.pools.site import Site


@pytest.fixture
def site(tmp_path, cluster, caplog):
    with closing(RunningHub(tmp_path / "hub")) as hub:
        yield Site(hub, cluster)
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []
