from dataclasses import replace

import pytest

from gpuyard.scheduler.model import Request, Slot
from gpuyard.scheduler.offers import nearest, offers
from tests.scheduler.yard import HOUR, Yard


def offered(yard, gpus, **fields):
    return offers(yard.fleet(), list(yard.queue.values()), Request("new", "app:1", gpus, **fields), yard.context())


def test_the_forecast_gives_each_person_their_turn_and_prefers_expected_times_to_limits():
    yard = Yard({"s": 1})
    yard.running("current", owner="a", time_limit_s=9 * HOUR, expected_s=HOUR)
    for id in ("b1", "b2", "b3", "a1"):
        yard.queued(id, owner=id[0], time_limit_s=HOUR)
    result = yard.plan()
    assert [(id, each.at / HOUR) for id, each in result.estimates.items()] == [
        ("b1", 1),
        ("b2", 2),
        ("a1", 3),
        ("b3", 4),
    ]
    assert result.forecast[0] == Slot("b1", "s", ("s/0",), 1000, HOUR, 2 * HOUR)


def test_work_that_outruns_its_expected_time_is_counted_until_its_limit():
    yard = Yard({"s": 1})
    yard.running("current", time_limit_s=9 * HOUR, expected_s=HOUR)
    yard.move_to(2 * HOUR)
    yard.queued("next")
    assert yard.plan().estimates["next"].at == 9 * HOUR


def test_an_estimate_that_cannot_be_known_says_why():
    yard = Yard({"s": 1, "offline": 2}, forecast_depth=3)
    yard.running("current", on="s", time_limit_s=HOUR)
    yard.change("offline", closed="is offline")
    for id, gpus in [("next", 1), ("after", 1), ("large", 2), ("last", 1)]:
        yard.queued(id, gpus)
    assert {id: (each.at, each.unknown) for id, each in yard.plan().estimates.items()} == {
        "next": (HOUR, None),
        "after": (None, "The work that it waits for has no time limit."),
        "large": (None, "The end of other work would not let it start."),
        "last": (None, "The work that it waits for has no time limit."),
    }


@pytest.mark.parametrize(
    "fields", [{}, {"sweep_id": "sweep", "max_running": 3}, {"server_id": "a"}, {"gpu_share": 0.5}]
)
def test_the_far_end_of_the_queue_gets_a_start_that_is_within_one_run_of_the_true_one(fields):
    yard = Yard({"a": 4, "b": 4}, forecast_depth=10)
    for number in range(60):
        yard.queued(str(number), time_limit_s=HOUR, **fields)
    estimates = yard.step().estimates
    yard.policy = replace(yard.policy, forecast_depth=0)
    list(yard.passes_until(100 * HOUR))
    assert len(estimates) > 40
    assert max(abs(each.at - yard.started_at[id]) for id, each in estimates.items()) <= HOUR


def test_the_form_offers_two_gpus_now_or_four_later():
    yard = Yard({"s": 4})
    yard.running("current", 2, time_limit_s=HOUR)
    found = offered(yard, 4)
    assert (found.asked.estimate.at, found.asked.wait.code) == (HOUR, "no-free-gpus")
    assert [(each.request.gpus, each.wait) for each in found.sooner] == [(2, None)]
    assert offered(yard, 2).sooner == ()


def test_what_could_never_fit_is_offered_the_nearest_that_could():
    yard = Yard({"a": 4, "b": 8}, user_quotas={"member1": 2000, "student-01": 250})

    def cut(gpus, **fields):
        return nearest(yard.fleet(), Request("new", "app:1", gpus, **fields), yard.context().policy)

    assert cut(16).gpus == 8
    assert cut(1, cpus=100).cpus == 64
    assert cut(1, gpu_models=("H100",)).gpu_models == ("A100",)
    assert cut(4, owner="member1").gpus == 2
    assert cut(1, owner="student-01").gpu_share == 0.25
    assert (cut(4, servers=3).gpus, cut(4, servers=3).servers) == (4, 2)
    assert cut(1, folders=frozenset({"data"})) is None
