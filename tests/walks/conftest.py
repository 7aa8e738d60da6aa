"""The walks use only an installed `gpuyard` and its pages. `scripts/walks` installs one, for --installed."""

import itertools
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.lab import need_programs
from tests.lab.browser import FLAGS
from tests.walks.site import Machine, Office, Person


@pytest.fixture
def installed(request):
    """The path of the command."""
    return Path(request.config.getoption("installed")).absolute()


@pytest.fixture
def office(cleanup):
    return cleanup.enter_context(Office())


@pytest.fixture
def machine(installed, office, cleanup, spawn, tmp_path):
    """machine(name, gpus=2) is a GPU server on which nothing of gpuyard runs yet."""
    return lambda name, gpus=2: Machine(installed, office, cleanup, spawn, tmp_path / name, gpus)


@pytest.fixture
def person(installed, office, tmp_path):
    """person() is someone at a computer of their own, who has not signed in."""
    numbers = itertools.count(1)
    return lambda: Person(installed, office, tmp_path / f"computer-{next(numbers)}")


@pytest.fixture
def browser(office, cleanup, tmp_path):
    """The whole Chromium, in the office. The headless shell has no page that warns of a certificate."""
    need_programs("chromium")
    program = tmp_path / "chromium"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(office.wrap(["chromium"]))} "$@"\n')
    program.chmod(0o755)
    playwright = cleanup.enter_context(sync_playwright())
    return cleanup.enter_context(playwright.chromium.launch(executable_path=program, args=FLAGS))


@pytest.fixture
def new_page(browser, cleanup, tmp_path):
    """new_page() is one more person's browser. A script error fails the walk, and its last screens are kept."""
    errors, numbers = [], itertools.count(1)

    def open_one(**options):
        context = cleanup.enter_context(browser.new_context(viewport={"width": 1440, "height": 900}, **options))
        context.set_default_timeout(45_000)
        context.on("weberror", lambda event: errors.append(event.error))
        page = context.new_page()
        cleanup.callback(page.screenshot, path=tmp_path / f"browser-{next(numbers)}.png")
        return page

    yield open_one
    assert errors == []
