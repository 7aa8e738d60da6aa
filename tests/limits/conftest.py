from contextlib import closing

import pytest

from tests.hub.harness import RunningHub


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with closing(RunningHub(tmp_path_factory.mktemp("hub"))) as running:
        yield running
