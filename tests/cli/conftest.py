from contextlib import closing

import pytest

from tests.hub.harness import RunningHub
from tests.lab.database import with_tables


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """With the server gpu-01. The module's tests share it."""
    with closing(RunningHub(with_tables(tmp_path_factory.mktemp("hub")))) as hub:
        hub.server()
        yield hub
