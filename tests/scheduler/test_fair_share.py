import pytest

from gpuyard.scheduler.fairness import use_after
from tests.scheduler.yard import HOUR, Yard, codes


def test_after_one_person_queues_500_runs_a_newcomer_gets_the_next_free_gpu():
    yard = Yard({"gpu-01": 4})
    for number in range(500):
        yard.queued(f"sweep-{number}", owner="regular")
    yard.step()
    yard.move_to(24 * HOUR)
    yard.queued("homework", owner="newcomer")
    yard.end("sweep-0")
    result = yard.plan()
    assert list(result.starts) == ["homework"]
    assert codes(result)["sweep-4"] == "fair-share"


def test_what_a_pass_starts_counts_at_once():
    yard = Yard({"gpu-01": 4})
    for owner in "ab":
        for number in range(4):
            yard.queued(f"{owner}{number}", owner=owner)
    assert list(yard.plan().starts) == ["a0", "b0", "a1", "b1"]


def test_recent_use_counts_even_with_nothing_running():
    yard = Yard({"gpu-01": 1})
    yard.running("last-night", owner="regular", takes_s=8 * HOUR)
    yard.move_to(8 * HOUR)
    yard.queued("again", owner="regular")
    yard.queued("first", owner="newcomer")
    assert list(yard.plan().starts) == ["first"]


def test_use_halves_in_a_half_life_however_often_it_is_brought_up_to_date():
    assert use_after(800, 0, HOUR, HOUR) == 400
    assert use_after(use_after(800, 2000, 10, HOUR), 2000, 990, HOUR) == pytest.approx(use_after(800, 2000, 1000, HOUR))
    assert use_after(800, 0, -HOUR, HOUR) == 800


def test_a_priority_orders_ones_own_work_and_passes_nobody():
    yard = Yard({"gpu-01": 2})
    yard.usage = {"regular": 500}
    yard.queued("usual", owner="regular")
    yard.queued("urgent", owner="regular", priority=99)
    yard.queued("homework", owner="newcomer")
    assert list(yard.plan().starts) == ["homework", "urgent"]


def test_an_admins_urgent_work_passes_everyone_and_preempts_nobody():
    yard = Yard({"gpu-01": 2})
    yard.running("sweep", owner="regular", preemptible=True)
    yard.queued("homework", owner="newcomer")
    yard.queued("deadline", owner="regular", urgency=1)
    yard.queued("deadline-2", owner="regular", urgency=1)
    result = yard.plan()
    assert (list(result.starts), result.preemptions) == (["deadline"], {})
    assert codes(result)["homework"] == "urgent-first"


def test_a_sweep_runs_no_more_than_its_cap_and_knows_when_the_next_run_starts():
    yard = Yard({"gpu-01": 8})
    for number in range(5):
        yard.queued(f"run-{number}", sweep_id="sweep", max_running=2, time_limit_s=HOUR, preemptible=True)
    result = yard.plan()
    assert (len(result.starts), set(codes(result).values()), result.holds) == (2, {"sweep-cap"}, {})
    assert [estimate.at for estimate in result.estimates.values()] == [HOUR, HOUR, 2 * HOUR]
