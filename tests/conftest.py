"""Fixtures for the lab, and the rule that CI skips nothing."""

import contextlib
import gc
import itertools
import os
import signal
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, settings

from gpuyard.power.bmc import GAP_S
from tests.lab import Engine, Namespace, Process, Registry, lag
from tests.lab.database import KINDS, using
from tests.lab.order import arrange_for_workers
from tests.lab.summary import list_failures

gc.disable()  # until everything that the tests import is there, and frozen

settings.register_profile(
    "quick", derandomize=True, max_examples=50, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")

GAP_S.update(ipmi=0.1, redfish=0.1)  # the simulators need no rest between two commands

# A developer's own hub, token or proxy must not leak into the programs that tests start.
for name in list(os.environ):
    if name.startswith("GPUYARD_"):
        del os.environ[name]
os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(
    filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])
)

# A run that is told to end still unwinds its fixtures, so that it leaves no engine or hub behind.
signal.signal(signal.SIGTERM, signal.default_int_handler)

# A background job ignores Ctrl+C, and nohup a hang-up. The programs that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in (signal.SIGHUP, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def fail_skip_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Only a test marked gpu may skip in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("gpu") else fail_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


def pytest_addoption(parser):
    parser.addoption("--database", choices=KINDS, help="Run every test's hub on this kind of database.")
    parser.addoption("--lag", choices=lag.PARTIES, help="Hold that party back, to find the tests that race.")
    parser.addoption("--installed", metavar="GPUYARD", help="The command that tests/walks uses; see scripts/walks.")


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "walks" and not config.getoption("installed")) or None


def pytest_configure(config):
    if party := config.getoption("lag"):
        os.environ[lag.VARIABLE] = party
        lag.hold_back()
    config.add_cleanup((stack := contextlib.ExitStack()).close)
    stack.enter_context(using(config.getoption("database") or "sqlite"))  # for the hubs that a module shares


def pytest_generate_tests(metafunc):
    test, hubs = metafunc.definition, metafunc._arg2fixturedefs.get("hub")
    of_the_hub = test.path.parent.name == "hub" and hubs and hubs[-1].scope == "function"
    on_both = test.get_closest_marker("on_both_databases") or (of_the_hub and not test.get_closest_marker("on_sqlite"))
    if on_both and not metafunc.config.getoption("database"):
        metafunc.parametrize("database", KINDS, indirect=True)


@pytest.fixture(autouse=True)
def database(request):
    """The kind that this test's hubs get."""
    asked = getattr(request, "param", None) or request.config.getoption("database") or "sqlite"
    with using("sqlite" if request.node.get_closest_marker("on_sqlite") else asked) as kind:
        yield kind


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def spawn(cleanup, tmp_path):
    """spawn(argv, env=None, cwd=None) starts a Process that ends with the test. A failure shows its log."""
    numbers = itertools.count(1)

    def start(argv, **options):
        process = Process(argv, tmp_path / f"process-{next(numbers)}.log", **options)
        cleanup.callback(lambda: print(f"{process.argv}\n{process.output()[-8000:]}"))
        return cleanup.enter_context(process)

    return start


@pytest.fixture
def quick_alerts(monkeypatch):
    """For a hub on the real clock. tests/alerts/test_stories.py has the real pauses, on a clock of its own."""
    monkeypatch.setattr("gpuyard.hub.alerts.watcher.LOOK_INTERVAL_S", 0.2)
    monkeypatch.setattr("gpuyard.hub.alerts.courier.QUIET", timedelta(seconds=0.2))
    monkeypatch.setattr("gpuyard.hub.alerts.rules.CALM_S", (0.2,))


@pytest.fixture
def make_namespace(cleanup):
    return lambda: cleanup.enter_context(Namespace())


@pytest.fixture
def make_engine(cleanup):
    """make_engine(live_restore=False, nvidia_hook=True) starts another Engine."""
    return lambda **options: cleanup.enter_context(Engine(**options))


@pytest.fixture
def engine(make_engine):
    return make_engine()


@pytest.fixture
def registry(cleanup, engine):
    return cleanup.enter_context(Registry(engine))


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A RealYard. The module's tests share it, so each makes users and containers of its own."""
    from tests.lab.yard import RealYard

    with contextlib.ExitStack() as stack:
        yard = RealYard(stack, tmp_path_factory.mktemp("real"))
        yield yard
        assert "Traceback" not in yard.server.agent.output()


PLANES = []


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    from tests.lab.control_plane import ControlPlane

    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        PLANES.append(plane)
        yield plane
        PLANES.clear()


@pytest.fixture
def cluster(control_plane):
    """A Cluster: a namespace of the test's own, and no nodes yet."""
    from tests.lab.kubernetes import Cluster

    with Cluster(control_plane) as cluster:
        yield cluster


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(nextitem):
    """An idle control plane would take CPU from the tests that follow, so it is frozen until one needs it."""
    try:
        return (yield)
    finally:
        for plane in PLANES:
            (plane.wake if "control_plane" in getattr(nextitem, "fixturenames", ()) else plane.rest)()


# Playwright holds the thread's event loop while it is open, so a session-wide browser would break every later async
# test. A module that uses the browser has no async tests.
@pytest.fixture(scope="module")
def browser():
    from tests.lab.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page in a fresh profile. An uncaught script error fails the test."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        errors = []
        context.on("weberror", lambda event: errors.append(event.error))
        yield context.new_page()
    assert errors == []


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    gc.enable()


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        arrange_for_workers(items)


def pytest_terminal_summary(terminalreporter):
    list_failures(terminalreporter)
