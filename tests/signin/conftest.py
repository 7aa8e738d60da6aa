from contextlib import ExitStack, closing

import pytest

from tests.hub.harness import RunningHub


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """Shared, so each test makes users of its own."""
    with closing(RunningHub(tmp_path_factory.mktemp("hub"))) as running:
        running.anonymous = running.client()
        yield running


@pytest.fixture(scope="module")
def stack():
    with ExitStack() as stack:
        yield stack
