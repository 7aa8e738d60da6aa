"""What the hub does for a booking as its time comes."""

from datetime import UTC, datetime

from sqlalchemy import update

from gpuyard.hub.bookings.keeper import Keeper
from gpuyard.hub.bookings.tables import Occurrence
from tests.bookings.story import DAY, HOUR, MINUTE, SOON, ask, book, gpus_of, look, notices, until, weeks
from tests.hub.harness import ok, refused
from tests.lab import wait_until
from tests.tasks.story import begin, once, submit


def state_of(hub, container):
    return ok(hub.admin.get(f"/containers/{container['id']}"))["state"]


def test_others_are_warned_and_stopped_or_preempted_but_a_task_and_the_holders_work_run_on(hub):
    server, member = hub.server(gpus=4), hub.user("member1")
    theirs, own = hub.running(server, member), hub.running(server)
    task, borrower = submit(member), submit(member, preemptible=True)
    begin(hub, server, task)
    order = begin(hub, server, borrower)
    booking = book(hub.admin, gpus=4, name="exam", time_zone="Asia/Tokyo")
    warning = wait_until(lambda: notices(member).get("booking-warning"), "the warning")
    assert f"{SOON:%Y-%m-%d} 17:59 (Asia/Tokyo), because admin has booked its GPU for exam" in warning

    look(hub, Keeper, SOON - 5 * MINUTE)
    assert state_of(hub, theirs) == "running"
    assert len(hub.log("container.notice")) == 2  # the reminder
    look(hub, Keeper, SOON - MINUTE / 2)
    assert server.order(theirs, "stopped")
    assert "its files are kept" in notices(member)["booked"]
    stop = server.order({"id": order.workload_id}, "stopped")
    assert stop.grace_s == 60
    server.tell(stop, "exited", exit_code=143)
    wait_until(lambda: ok(member.get(f"/tasks/{borrower['id']}"))["attempt"] == 2, "the task to be queued again")
    once(hub, task, "running")
    assert state_of(hub, own) == "running"
    assert "is still running and no other is free" in notices(hub.admin)["booking-short"]
    assert hub.log("booking.short")[0]["target_id"] == booking["id"]


def test_even_an_admins_booking_for_now_gives_the_full_warning_and_a_cancelled_one_withdraws_it(hub):
    server, member, now = hub.server(gpus=1), hub.user("member1"), datetime.now(UTC)
    theirs = hub.running(server, member)
    booking = book(hub.admin, now)
    assert "get 15 min of warning" in booking["notes"][1]
    look(hub, Keeper, datetime.now(UTC))
    look(hub, Keeper, now + 14 * MINUTE)
    assert state_of(hub, theirs) == "running"
    assert "booking-warning" in notices(member)
    ok(hub.admin.delete(f"/bookings/{booking['id']}"))
    look(hub, Keeper, now + 16 * MINUTE)
    assert (state_of(hub, theirs), notices(member)) == ("running", {})


def test_an_unused_week_lapses_and_a_used_one_does_not(hub):
    server, member = hub.server(gpus=1), hub.user("member1")
    booking = book(member, weekly_until=until(2))
    for minutes, state in ((0, "booked"), (29, "booked"), (30, "lapsed")):
        look(hub, Keeper, SOON + minutes * MINUTE)
        assert [each["state"] for each in weeks(hub, booking)] == [state, "booked"]
    assert "unused for 30 min" in notices(member)["booking-lapsed"]
    hub.running(server, member)
    for minutes, state in ((0, "booked"), (60, "booked"), (120, "over")):
        look(hub, Keeper, SOON + 7 * DAY + minutes * MINUTE)
        assert weeks(hub, booking)[1]["state"] == state


def test_the_time_in_which_the_hub_was_off_does_not_make_a_booking_lapse(hub):
    hub.server(gpus=1)
    booking = book(hub.admin, datetime.now(UTC) - HOUR, hours=3)
    hub.write(lambda db: db.execute(update(Occurrence).values(unused_since=datetime.now(UTC) - HOUR)))
    look(hub, Keeper, datetime.now(UTC))  # the hub started seconds ago
    assert weeks(hub, booking)[0]["state"] == "booked"


def test_a_container_that_passed_the_queue_by_a_members_booking_leaves_at_its_end_if_others_wait(hub):
    server, member, now = hub.server(gpus=1), hub.user("member1"), datetime.now(UTC)
    booking = book(member, now, hours=1)
    theirs = hub.running(server, member)
    hub.run(wait=True)
    ok(member.delete(f"/bookings/{booking['id']}"))  # giving it up early is no way round
    wait_until(lambda: "others are waiting" in notices(member).get("booking-warning", ""), "the warning")
    look(hub, Keeper, now + 16 * MINUTE)
    assert state_of(hub, theirs) == "stopping"


def test_a_task_that_outlasts_a_members_booking_runs_on_but_costs_them_further_bookings(hub):
    server, member = hub.server(gpus=1), hub.user("member1")
    first, second = book(member, datetime.now(UTC), hours=1), book(member)
    task = submit(member, name="endless")
    begin(hub, server, task)
    hub.run(wait=True)
    ok(member.delete(f"/bookings/{first['id']}"))
    assert "the task endless runs on" in refused(ask(member, SOON + DAY), 409, "booking-overrun")
    look(hub, Keeper, SOON - 10 * MINUTE)
    assert weeks(hub, second)[0]["state"] == "lapsed"
    once(hub, task, "running")


def test_a_members_booking_starts_no_endless_task_until_nobody_else_waits(hub):
    server, member = hub.server(gpus=1), hub.user("member1")
    book(member, datetime.now(UTC), hours=1)
    other = hub.run(wait=True)
    task = submit(member)
    wait_until(lambda: ok(member.get(f"/tasks/{task['id']}"))["reason_code"] == "longer-than-booking", "its reason")
    ok(hub.admin.delete(f"/containers/{other['id']}"))
    begin(hub, server, task)
    once(hub, task, "running")


def test_a_failed_gpu_is_replaced_near_the_time_and_a_deleted_servers_in_every_week(hub):
    first, second = hub.server(gpus=2), hub.server("gpu-02", gpus=2)
    booking = book(hub.admin, SOON + DAY, weekly_until=until(2, SOON + DAY))
    assert gpus_of(booking["occurrences"][0]) == {"GPU-gpu-01-0"}
    first.set_gpu(0, health="faulty")
    wait_until(lambda: hub.row(first)["gpus"][0]["health"] == "faulty", "the fault")
    look(hub, Keeper, SOON + HOUR)
    assert [gpus_of(each) for each in weeks(hub, booking)] == [{"GPU-gpu-01-1"}, {"GPU-gpu-01-0"}]
    assert "as a GPU of gpu-01 has failed" in notices(hub.admin)["booking-moved"]

    first.close()
    hub.await_status(first, "offline")
    ok(hub.admin.delete(f"/servers/{first.id}"))
    look(hub, Keeper, datetime.now(UTC))
    assert [gpus_of(each) for each in weeks(hub, booking)] == [{second.gpus[0].uuid}] * 2


def test_the_bookings_of_a_deleted_project_are_cancelled(hub):
    hub.server(gpus=1)
    project = ok(hub.admin.post("/projects", json={"name": "vision"}))
    book(hub.admin, project_id=project["id"])
    ok(hub.admin.delete(f"/projects/{project['id']}"))
    look(hub, Keeper, datetime.now(UTC))
    assert ok(hub.admin.get("/calendar"))["items"] == []
