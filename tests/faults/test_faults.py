"""A quick set of the seeded faults. bench/faults.py has the long one, and takes every guard out."""

import re
from pathlib import Path

import pytest

from tests.faults.guards import GUARDS
from tests.faults.harness import Harness


@pytest.fixture(scope="module")
def harness():
    with Harness() as harness:
        yield harness


def test_every_promise_holds_under_faults(harness):
    run = harness.run(1, 50)

    assert run.broken is None, f"{run.detail}\nReplay it: python bench/faults.py --seed 1 --per-run 50"
    assert sum(run.faults.values()) == 50
    assert run.starts


def test_a_seed_gives_the_same_trace_twice(harness):
    first, again = (harness.run(11, 6, work=["sweep", "container"]) for _ in range(2))

    assert first.starts
    assert first.trace == again.trace
    assert first.digest == again.digest


@pytest.mark.parametrize(
    "name",
    [
        "ledger-rule-and-check",
        "freeing-on-a-confirmed-exit",
        "journal-before-start",
        "outside-work-is-not-free",
        "ownership-by-journal",
        "idempotency-keys",
    ],
)
def test_the_harness_notices_a_guard_that_is_taken_out(harness, name):
    assert harness.catch(name).broken in GUARDS[name].caught_as


@pytest.mark.parametrize("name", GUARDS)
def test_each_guard_is_where_the_harness_looks_for_it(name):
    assert len(list(GUARDS[name].edited())) == len(GUARDS[name].edits)


def test_each_breach_has_a_guard_that_shows_it_can_be_found():
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("*.py"))
    breaches = set(re.findall(r'(?:yield |broken\()"([a-z-]+)"', sources))

    assert breaches == {breach for guard in GUARDS.values() for breach in guard.caught_as}
