"""A quick set of the seeded faults. bench/faults.py has the long one, and takes every guard out."""

import pytest

from tests.faults.guards import GUARDS
from tests.faults.harness import Harness
from tests.faults.troubles import FAULTS


@pytest.fixture(scope="module")
def harness():
    with Harness() as harness:
        yield harness


def test_every_promise_holds_through_every_kind_of_fault(harness):
    struck, starts = set(), 0
    for seed in range(1, 10):
        run = harness.run(seed, 30)
        assert run.broken is None, f"{run.detail}\nReplay it: python bench/faults.py --seed {seed} --per-run 30"
        struck, starts = struck | {kind for kind, count in run.faults.items() if count}, starts + run.starts
        if struck == FAULTS.keys() and starts >= 10:
            return
    pytest.fail(f"Only {struck} struck, among {starts} starts.")


def test_a_seed_gives_the_same_trace_twice(harness):
    first, other, again = (harness.run(seed, faults) for seed, faults in ((11, 10), (12, 1), (11, 10)))

    assert first.starts
    assert (first.digest, first.trace) == (again.digest, again.trace)
    assert first.digest != other.digest


@pytest.mark.parametrize(
    "name",
    [
        "ledger-rule-and-check",
        "freeing-on-a-confirmed-exit",
        "journal-before-start",
        "result-kept-until-fetched",
        "ownership-by-journal",
        "idempotency-keys",
    ],
)
def test_the_harness_notices_a_guard_that_is_taken_out(harness, name):
    assert harness.catch(name).broken in GUARDS[name].caught_as


@pytest.mark.parametrize("name", GUARDS)
def test_each_guard_is_where_the_harness_looks_for_it(name):
    assert len(list(GUARDS[name].edited())) == len(GUARDS[name].edits)
