from contextlib import closing

import pytest

from tests.hub.harness import RunningHub


@pytest.fixture
def hub(tmp_path):
    with closing(RunningHub(tmp_path / "hub")) as running:
        yield running
