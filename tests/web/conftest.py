"""One hub for each module, and browsers that are signed in to it."""

import contextlib
import itertools
from types import SimpleNamespace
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


@pytest.fixture(scope="module")
def tab(browser):
    """One for the module, since a tab that has compiled the UI loads it again at half the cost."""
    with browser.new_context() as context:
        tab, seen = context.new_page(), SimpleNamespace(hosts=set(), faults=[])
        context.on("weberror", lambda event: seen.faults.append(event.error))
        tab.on("request", lambda request: seen.hosts.add(urlsplit(request.url).hostname))
        tab.on("console", lambda line: "Content Security Policy" in line.text and seen.faults.append(line.text))
        yield tab, seen


@pytest.fixture
def page(tab):
    """Every test also proves that its pages raise no error, ask no other host and keep to the hub's policy."""
    page, seen = tab
    seen.hosts, seen.faults = set(), []
    page.set_viewport_size({"width": 1440, "height": 900})
    page.emulate_media(color_scheme="light")
    yield page
    hosts, faults = seen.hosts - {None}, list(seen.faults)
    page.unroute_all(behavior="ignoreErrors")
    if page.url.startswith("http"):
        page.evaluate("localStorage.clear(); sessionStorage.clear()")
        page.goto("about:blank")
    assert (len(hosts), faults) == (1, []), hosts


@pytest.fixture
def visit(page, hub):
    """visit(path) opens a page as the admin, or with another's `token`."""
    return lambda path, token=None: page.goto(f"{hub.url}{path}#token={token or token_of(hub)}")
