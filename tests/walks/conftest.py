"""The walks use only an installed `gpuyard` and its pages. `scripts/walks` installs one, for --installed."""

import itertools
from pathlib import Path

import pytest

from tests.walks.site import Machine, Person


@pytest.fixture
def installed(request):
    """The path of the command."""
    return Path(request.config.getoption("installed")).absolute()


@pytest.fixture
def machine(installed, cleanup, spawn, tmp_path):
    """machine(name, gpus=2) is a GPU server on which nothing of gpuyard runs yet."""
    return lambda name, gpus=2: Machine(installed, cleanup, spawn, tmp_path / name, gpus)


@pytest.fixture
def person(installed, tmp_path):
    """person() is someone at a computer of their own, who has not signed in."""
    numbers = itertools.count(1)
    return lambda: Person(installed, tmp_path / f"computer-{next(numbers)}")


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
