from collections import Counter
from dataclasses import replace

import pytest

from gpuyard.scheduler.model import Hold, Request
from gpuyard.scheduler.offers import offers
from tests.scheduler.yard import HOUR, Yard, codes, servers_of

DAY = 24 * HOUR


def gpus_of(server, count):
    return [f"{server}/{number}" for number in range(count)]


def weekly(yard, uuids, start, **holder):
    for week in range(8):
        yard.book(uuids, start + week * 7 * DAY, start + week * 7 * DAY + 2 * HOUR, **holder)


def test_booked_gpus_go_to_the_bookings_people_alone_and_their_work_goes_there_first():
    yard = Yard({"s": 4})
    yard.book(["s/2", "s/3"], 0, HOUR, owner="holder")
    yard.usage = {"holder": 99_000}
    for number in range(3):
        yard.queued(f"other-{number}", owner="other", urgency=1)
    yard.queued("theirs", owner="holder")
    result = yard.plan()
    assert {id: start.gpu_uuids[0] for id, start in result.starts.items()} == {
        "theirs": "s/2",
        "other-0": "s/0",
        "other-1": "s/1",
    }
    assert result.waits["other-2"].reason == "The free GPUs on s are booked for holder."
    assert (result.estimates["other-2"].at, result.moments) == (HOUR, [HOUR])


def test_a_holder_can_add_free_gpus_to_the_booked_ones():
    yard = Yard({"s": 4})
    yard.book(["s/0", "s/1"], 0, HOUR, owner="holder")
    yard.queued("theirs", 4, owner="holder")
    assert list(yard.plan().starts) == ["theirs"]


def test_forty_students_start_at_once_on_eight_gpus_whatever_their_homes_and_quotas():
    yard = Yard({"a": 8, "b": 8}, user_quotas={f"student-{number}": 0 for number in range(40)})
    yard.book(gpus_of("a", 4) + gpus_of("b", 4), 0, 2 * HOUR, project="class")
    yard.queued("research", 8, owner="member1", urgency=1)
    for number, home in enumerate([None] * 10 + ["a"] * 20 + ["b"] * 10):
        student = f"student-{number}"
        yard.queued(student, gpu_share=0.2, container=True, owner=student, project="class", home_server_id=home)
    result = yard.step()
    assert codes(result) == {"research": "no-free-gpus"}
    assert yard.held() == Counter(dict.fromkeys(gpus_of("a", 4) + gpus_of("b", 4), 1000))


def test_before_a_booking_a_task_starts_only_if_it_ends_in_time_or_can_be_preempted():
    yard = Yard({"s": 8}, start_and_stop_s=15)
    yard.book(gpus_of("s", 8), 2 * HOUR, 4 * HOUR, project="class")
    yard.queued("endless")
    yard.queued("just-too-long", time_limit_s=2 * HOUR)
    yard.queued("short", time_limit_s=HOUR)
    yard.queued("preemptible", preemptible=True)
    result = yard.plan()
    assert {id: start.leaves_at for id, start in result.starts.items()} == {"short": None, "preemptible": 2 * HOUR}
    assert codes(result) == {"endless": "booked", "just-too-long": "booked"}
    assert [each.at for each in result.estimates.values()] == [4 * HOUR, 4 * HOUR]


def test_a_container_avoids_booked_gpus_and_is_let_in_where_nothing_else_fits_unless_time_is_short():
    yard = Yard({"s": 3})
    weekly(yard, ["s/0", "s/1"], 2 * HOUR, project="class")
    for id in ("first", "second"):
        yard.queued(id, container=True)
    starts = yard.step().starts
    assert [(each.gpu_uuids, each.leaves_at) for each in starts.values()] == [(("s/2",), None), (("s/0",), 2 * HOUR)]
    yard.move_to(1.5 * HOUR)
    yard.queued("late", container=True)
    result = yard.plan()
    assert (codes(result), result.estimates["late"].at) == ({"late": "booked"}, 4 * HOUR)


def test_a_task_that_fits_between_no_two_bookings_says_so_and_is_offered_a_time_limit():
    yard = Yard({"s": 1})
    weekly(yard, ["s/0"], 3 * HOUR, project="class")
    found = offers(yard.fleet(), [], Request("new", "app:1", 1), yard.context())
    assert found.asked.estimate.unknown.startswith("No gap between bookings")
    assert [(each.request.time_limit_s, each.wait) for each in found.sooner] == [(3 * HOUR - 300, None)]


def test_a_holders_task_does_not_run_into_the_next_booking():
    yard = Yard({"s": 2})
    yard.book(gpus_of("s", 2), 0, HOUR, owner="holder")
    yard.book(gpus_of("s", 2), HOUR, 2 * HOUR, owner="next")
    yard.queued("task", owner="holder", time_limit_s=2 * HOUR)
    yard.queued("notebook", owner="holder", container=True)
    result = yard.plan()
    assert (codes(result), result.starts["notebook"].leaves_at) == ({"task": "booked"}, HOUR)


def test_a_holder_is_told_that_their_work_starts_with_the_booking_however_long_the_queue():
    yard = Yard({"s": 1})
    yard.book(["s/0"], 2 * HOUR, 3 * HOUR, owner="holder")
    yard.running("notebook", container=True)
    yard.usage = {"holder": 99_000}
    for number in range(5):
        yard.queued(f"other-{number}", time_limit_s=HOUR)
    yard.queued("theirs", owner="holder", time_limit_s=HOUR)
    estimates = yard.plan().estimates
    list(yard.passes_until(DAY))
    assert {id: each.at for id, each in estimates.items()} == {id: yard.started_at[id] for id in estimates}
    assert yard.started_at["theirs"] == 2 * HOUR


def test_a_holder_is_promised_the_booked_gpu_that_is_being_cleared():
    yard = Yard({"s": 1}, user_quotas={"other": 0})
    yard.running("borrower", owner="other", preemptible=True)
    yard.book(["s/0"], 0, HOUR, owner="holder")
    yard.queued("theirs", owner="holder")
    result = yard.plan()
    assert (codes(result), list(result.preemptions)) == ({"theirs": "room-coming"}, ["borrower"])


def test_large_work_holds_its_server_from_the_end_of_a_booking_and_the_time_before_is_used():
    yard = Yard({"s": 4, "small": 1})
    yard.running("elsewhere", on="small")
    yard.book(["s/0", "s/1"], 5 * HOUR, 6 * HOUR, project="class")
    yard.queued("large", 4, time_limit_s=10 * HOUR)
    yard.queued("long", time_limit_s=7 * HOUR)
    yard.queued("short", time_limit_s=6 * HOUR)
    yard.queued("notebook", container=True)
    result = yard.step()
    assert (result.holds, servers_of(result)) == ({"large": Hold(("s",), 6 * HOUR)}, {"short": "s", "notebook": "s"})
    list(yard.passes_until(DAY))
    assert yard.started_at["large"] == 6 * HOUR


@pytest.mark.parametrize(
    ("whose", "contested", "starts"), [("other", True, True), ("class", False, True), ("class", True, False)]
)
def test_a_task_that_waits_for_a_far_bookings_end_keeps_no_container_off_the_idle_gpu(whose, contested, starts):
    """But for its holder's under a member's booking, who could then cancel that and stay."""
    yard = Yard({"s": 1})
    yard.book(["s/0"], 48 * HOUR, 50 * HOUR, project="class")
    yard.bookings[0] = replace(yard.bookings[0], contested=contested)
    yard.queued("endless", owner="member1")
    yard.queued("notebook", owner="student-01", project=whose, container=True)
    yard.queued("an-hour", owner="student-02", project=whose, container=True, time_limit_s=HOUR)
    result = yard.plan()
    assert (result.holds["endless"], list(result.starts)) == (
        Hold(("s",), 50 * HOUR),
        ["notebook" if starts else "an-hour"],
    )


def test_while_others_wait_a_members_booking_starts_no_task_that_is_longer_than_itself():
    yard = Yard({"s": 4})
    yard.book(gpus_of("s", 4), 0, HOUR, owner="holder")
    yard.queued("endless", owner="holder")
    yard.queued("long", owner="holder", time_limit_s=HOUR + 1)
    yard.queued("as-long", owner="holder", time_limit_s=HOUR)
    yard.queued("preemptible", owner="holder", preemptible=True)
    assert codes(yard.plan()) == {}
    yard.bookings[0] = replace(yard.bookings[0], contested=True)
    result = yard.plan()
    assert codes(result) == dict.fromkeys(["endless", "long"], "longer-than-booking")
    assert "at most 60 min" in result.waits["long"].reason


def test_a_gang_is_forecast_for_when_no_member_meets_a_booking():
    yard = Yard({"a": 1, "b": 1})
    yard.book(["a/0"], HOUR, 2 * HOUR, owner="holder")
    yard.book(["b/0"], 3 * HOUR, 4 * HOUR, owner="holder")
    yard.queued("gang", servers=2, time_limit_s=2 * HOUR)
    assert yard.plan().estimates["gang"].at == 4 * HOUR
    list(yard.passes_until(DAY))
    assert yard.started_at["gang"] == 4 * HOUR
