"""One hub for each module, and browsers that are signed in to it."""

import contextlib
import itertools
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.hub.harness import RunningHub
from tests.lab import Process
from tests.web.pages import token_of

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def spawn_for_module(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:
        yield lambda argv, **options: stack.enter_context(Process(argv, folder / f"{next(numbers)}.log", **options))


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with contextlib.closing(RunningHub(tmp_path_factory.mktemp("hub"))) as running:
        yield running


@pytest.fixture
def page(page):
    """Every test also proves that its pages ask no other host, and that the hub's policy blocks nothing of theirs."""
    hosts, blocked = set(), []
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    page.on("console", lambda line: "Content Security Policy" in line.text and blocked.append(line.text))
    yield page
    assert len(hosts - {None}) == 1, hosts
    assert blocked == []


@pytest.fixture
def visit(page, hub):
    """visit(path) opens a page as the admin, or with another's `token`."""
    return lambda path, token=None: page.goto(f"{hub.url}{path}#token={token or token_of(hub)}")
