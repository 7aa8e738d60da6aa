"""One hub for each module, and one browser tab for them all, since loading the UI costs more than most tests do."""

import contextlib
import functools
import itertools
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.hub.harness import RunningHub
from tests.lab import Process, free_port, wait_until
from tests.lab.browser import chromium
from tests.web.pages import token_of
from tests.web.tour import FOLLOW, SIGN_OUT

_open = contextlib.ExitStack()

IS_BARE_SIGN_IN = """!!document.querySelector("[autocomplete=username]")
    && !document.querySelector(".ant-modal-wrap, .ant-message-notice, .ant-notification-notice")"""


@pytest.fixture(scope="module")
def spawn_for_module(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:
        yield lambda argv, **options: stack.enter_context(Process(argv, folder / f"{next(numbers)}.log", **options))


@pytest.fixture(scope="session")
def port():
    """One for all the hubs in turn, so that the UI that is loaded serves the next one too."""
    return free_port()


@pytest.fixture(scope="module")
def hub(tmp_path_factory, port):
    with contextlib.closing(RunningHub(tmp_path_factory.mktemp("hub"), port)) as running:
        yield running


@pytest.fixture
def new_hub(tmp_path, port):
    """For a module to give as its `hub`, where each test needs an empty one."""
    with contextlib.closing(RunningHub(tmp_path / "hub", port)) as running:
        yield running


@functools.cache
def _tab():
    context = _open.enter_context(_open.enter_context(chromium()).new_context(locale="en-US", timezone_id="UTC"))
    context.set_default_timeout(45_000)
    _open.callback(_tab.cache_clear)
    tab, seen = context.new_page(), SimpleNamespace(hosts=set(), faults=[], scripts=set())
    context.on("weberror", lambda event: seen.faults.append(event.error))
    tab.on("request", lambda request: seen.hosts.add(urlsplit(request.url).hostname))
    tab.on("request", lambda request: "/assets/" in request.url and seen.scripts.add(request))
    for end in ("requestfinished", "requestfailed"):
        tab.on(end, lambda request: seen.scripts.discard(request))
    tab.on("domcontentloaded", lambda _: seen.scripts.clear())  # the last document's requests may never end
    tab.on("console", lambda line: "Content Security Policy" in line.text and seen.faults.append(line.text))
    return tab, seen


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """Playwright holds the thread's event loop while it is open, which would break another folder's async tests."""
    try:
        return (yield)
    finally:
        if nextitem is None or nextitem.path.parent != item.path.parent:
            _open.close()


@pytest.fixture
def page():
    """Every test also proves that its pages raise no error, ask no other host and keep to the hub's policy."""
    page, seen = _tab()
    seen.hosts, seen.faults = set(), []
    page.set_viewport_size({"width": 1440, "height": 900})
    page.emulate_media(color_scheme="light", media="screen")
    page.mouse.move(0, 0)  # where the last test left it, it would open tooltips and hold the log still
    yield page
    hosts, faults = seen.hosts - {None}, list(seen.faults)
    if page.url.startswith("http"):
        page.evaluate(SIGN_OUT)
    page.unroute_all(behavior="ignoreErrors")
    assert (len(hosts), faults) == (1, []), hosts


@pytest.fixture
def browser():
    return _tab()[0].context.browser


@pytest.fixture
def visit(page, hub):
    """visit(path) opens a page as the admin, or with another's `token`. It loads the UI only where it must."""

    def is_loaded_and_bare():
        if not page.url.startswith(f"{hub.url}/"):
            return False
        page.evaluate(SIGN_OUT)
        return page.evaluate(IS_BARE_SIGN_IN)

    def go(path, token=None):
        address = f"{hub.url}{path}#token={token or token_of(hub)}"
        if is_loaded_and_bare():
            page.evaluate(FOLLOW, address)
        else:
            page.goto("about:blank")
            page.goto(address)

    yield go
    # While the hub is still there: a script that it fails to send makes the UI reload, two seconds into the next test.
    if page.url.startswith("http"):
        wait_until(lambda: page.evaluate(SIGN_OUT) or not _tab()[1].scripts, "the UI's scripts")
