import json
from datetime import UTC, datetime

from click.testing import CliRunner
from icalendar import Calendar

from gpuyard.cli.main import main
from tests.bookings.story import DAY, HOUR, SOON, ask, body, book, gpus_of, until, weeks
from tests.hub.harness import ok, refused
from tests.tasks.command import token_of
from tests.tasks.story import begin, submit


def test_a_clash_in_any_week_is_refused_with_the_nearest_slot_that_can_be_booked(hub):
    hub.server(gpus=2)
    book(hub.admin, SOON + 14 * DAY, name="exam", gpus=2)
    book(hub.admin, SOON + 7 * DAY + 2 * HOUR, hours=3, gpus=2)  # this spoils the slot just after the exam
    wanted = body(SOON + HOUR / 2, hours=1, weekly_until=until(4))
    detail = refused(hub.admin.post("/bookings", json=wanted), 409, "booking-clash")
    assert "clashes with exam of admin" in detail
    assert f"The nearest free slot is {SOON:%a %Y-%m-%d} 08:00 to 09:00 (UTC), weekly." in detail
    nearest = ok(hub.admin.post("/bookings/preview", json=wanted))["nearest"]
    booked = ok(hub.admin.post("/bookings", json=nearest))
    assert len(booked["occurrences"]) == 4
    assert len({frozenset(gpus_of(each)) for each in booked["occurrences"]}) == 1
    assert "has 2 GPUs in service" in refused(ask(hub.admin, gpus=3), 422, "never-fits")
    assert "already passed" in refused(ask(hub.admin, SOON - 5 * DAY), 422, "bad-times")


def test_a_skipped_week_is_free_for_others_and_stays_skipped_through_a_change(hub):
    hub.server(gpus=2)
    booking = book(hub.admin, weekly_until=until(3))
    path, second = f"/bookings/{booking['id']}", SOON + 7 * DAY
    ok(hub.admin.patch(f"{path}/occurrences/{second.date()}", json={"skipped": True}))
    other = book(hub.admin, second, gpus=2)
    changed = ok(hub.admin.patch(path, json={"gpus": 2, "end": (SOON + 3 * HOUR).isoformat()}))["occurrences"]
    assert [(each["state"], each["gpus"]) for each in changed] == [("booked", 2), ("skipped", 1), ("booked", 2)]
    assert [each["id"] for each in changed] == [each["id"] for each in booking["occurrences"]]
    refused(hub.admin.patch(f"{path}/occurrences/{second.date()}", json={"skipped": False}), 409, "booking-clash")
    ok(hub.admin.delete(f"/bookings/{other['id']}"))
    ok(hub.admin.patch(f"{path}/occurrences/{second.date()}", json={"skipped": False}))
    assert [each["state"] for each in weeks(hub, booking)] == ["booked"] * 3
    assert len(ok(hub.admin.patch(path, json={"weekly_until": None}))["occurrences"]) == 1


def test_bookings_stay_within_the_quota_of_their_person_or_project(hub):
    hub.server(gpus=8)
    teacher, member = hub.user("teacher1", "manager"), hub.user("member1")
    project = ok(teacher.post("/projects", json={"name": "vision", "members": ["member1"]}))
    ok(hub.admin.patch(f"/projects/{project['id']}", json={"quota_gpus": 6}))
    ok(hub.admin.patch("/settings/queue", json={"user_quota_gpus": 2}))
    refused(ask(member, gpus=3), 422, "over-quota")
    book(member, gpus=2)
    assert "nearest free slot" in refused(ask(member, SOON + HOUR), 409, "over-quota")
    refused(ask(teacher, gpus=7, project_id=project["id"]), 422, "over-quota")
    lesson = book(teacher, gpus=6, project_id=project["id"])  # beyond what a member could

    assert [each["holder"] for each in ok(member.get("/bookings"))["items"]] == ["vision", "member1"]
    refused(member.delete(f"/bookings/{lesson['id']}"), 403, "not-its-maker")
    stranger = hub.user("member2")
    refused(stranger.delete(f"/bookings/{lesson['id']}"), 404, "no-such-booking")
    refused(ask(stranger, project_id=project["id"]), 422, "no-such-project")
    refused(ask(stranger, user="member1"), 403, "forbidden")
    assert [(o["yours"], o["may_change"]) for o in ok(stranger.get("/calendar"))["items"]] == [(False, False)] * 2


def test_a_project_lifts_no_members_quota_and_keeps_what_its_former_manager_booked(hub):
    hub.server(gpus=8)
    teacher, member = hub.user("teacher1", "manager"), hub.user("member1")
    project_id = ok(teacher.post("/projects", json={"name": "vision", "members": ["member1"]}))["id"]
    ok(hub.admin.patch("/settings/queue", json={"user_quota_gpus": 2}))
    assert "quota of member1" in refused(ask(member, gpus=3, project_id=project_id), 422, "over-quota")
    book(member, gpus=2, project_id=project_id)
    refused(ask(member), 409, "over-quota")

    ok(hub.admin.patch(f"/projects/{project_id}", json={"quota_gpus": 8}))
    lesson = book(teacher, gpus=4, project_id=project_id)
    ok(hub.admin.patch(f"/projects/{project_id}", json={"members": ["member1"], "managers": []}))
    refused(teacher.delete(f"/bookings/{lesson['id']}"), 403, "not-its-maker")


def test_a_member_cannot_book_without_bound(hub):
    hub.server(gpus=4)
    member = hub.user("member1")
    assert "2 GPUs at one time" in refused(ask(member, gpus=3), 422, "booking-limit")
    assert "120 days ahead" in refused(ask(member, weekly_until=until(30)), 422, "booking-limit")
    whole_allowance = book(member, hours=24, gpus=2, weekly_until=until(3))
    assert "would make 49" in refused(ask(member, SOON + 3 * DAY, hours=0.1), 409, "booking-limit")
    assert "members together" in refused(ask(hub.user("member2")), 409, "booking-clash")
    ok(member.delete(f"/bookings/{whole_allowance['id']}"))
    book(member, SOON + 3 * DAY)
    given = book(hub.admin, user="member1")
    refused(member.patch(f"/bookings/{given['id']}", json={"gpus": 4}), 403, "not-its-maker")
    ok(hub.admin.patch("/settings/bookings", json={"members_may_book": False}))
    refused(ask(member, SOON + 4 * DAY), 403, "booking-off")


def test_at_short_notice_a_member_gets_only_gpus_that_nobody_uses_or_waits_for(hub):
    server, member, soon = hub.server(gpus=2), hub.user("member1"), datetime.now(UTC) + HOUR
    theirs = hub.running(server)
    booking = book(member, soon)
    assert gpus_of(booking["occurrences"][0]).isdisjoint(theirs["gpu_uuids"])
    hub.run(gpus=2, wait=True)
    ok(member.patch(f"/bookings/{booking['id']}", json={"weekly_until": until(2, soon)}))  # this week stays its own
    ok(member.delete(f"/bookings/{booking['id']}"))
    assert "nobody uses or waits for" in refused(ask(member, soon), 409, "short-notice")
    nearest = ok(member.post("/bookings/preview", json=body(soon)))["nearest"]
    assert 10.9 * HOUR < datetime.fromisoformat(nearest["start"]) - soon < 11.2 * HOUR
    later = ok(member.post("/bookings", json=nearest))
    refused(member.patch(f"/bookings/{later['id']}", json=body(soon)), 409, "short-notice")


def test_a_booking_avoids_running_work_and_says_what_it_will_do_about_the_rest(hub):
    server, member = hub.server(gpus=3), hub.user("member1")
    container = hub.running(server, member)
    task_gpus = begin(hub, server, submit(member)).spec.gpu_uuids
    two = book(hub.admin, gpus=2)
    assert gpus_of(two["occurrences"][0]) == {gpu.uuid for gpu in server.gpus} - set(task_gpus)
    assert set(container["gpu_uuids"]) < gpus_of(two["occurrences"][0])
    assert "then stopped with their files kept" in two["notes"][0]
    assert "a booking never stops a task" in book(hub.admin)["notes"][0]


def test_the_feed_has_a_persons_own_weeks_and_ends_when_it_is_renewed(hub):
    hub.server(gpus=4)
    member, anonymous = hub.user("member1"), hub.client()
    name = "深度学习; lab, " + "long " * 15 + "END:VEVENT"
    booking = book(member, name=name, weekly_until=until(3))
    ok(member.patch(f"/bookings/{booking['id']}/occurrences/{SOON.date()}", json={"skipped": True}))
    book(hub.admin, name="not theirs")
    url = ok(member.put("/me/calendar-feed"))["url"]
    answer = anonymous.get(url)
    assert answer.headers["Content-Type"] == "text/calendar; charset=utf-8"
    events = Calendar.from_ical(answer.content).walk("VEVENT")
    assert [event.decoded("dtstart") for event in events] == [SOON + 7 * DAY, SOON + 14 * DAY]
    assert (events[0]["summary"], events[0]["location"]) == (f"{name} (1 GPU)", "gpu-01")

    token = url.partition("token=")[2]
    assert hub.client(token).get("/bookings").status_code == 401
    new_url = ok(member.put("/me/calendar-feed"))["url"]
    refused(anonymous.get(url), 401, "bad-feed-token")
    assert anonymous.get(new_url).is_success
    ok(hub.admin.patch(f"/users/{booking['user_id']}", json={"disabled": True}))
    refused(anonymous.get(new_url), 401, "bad-feed-token")
    assert token not in json.dumps(hub.log())


def test_the_command_line_books_changes_skips_and_cancels(hub):
    hub.server(gpus=2)
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token_of(hub.admin)}

    def gpuyard(*args):
        done = CliRunner().invoke(main, ["bookings", *args], env=env, catch_exceptions=False)
        return done.stdout if done.exit_code == 0 else done.stderr

    assert "such as 22:00, tomorrow 9:00" in gpuyard("add", "a", "--start", "noonish", "--end", "14:00")
    assert "such as 22:00, tomorrow 9:00" in gpuyard("add", "a", "--start", "now", "--end", "noonish")
    assert "would be booked" in gpuyard("add", "a", "--start", "Now", "--end", "tomorrow 9:00", "--dry-run")
    soon = ["--start", "tomorrow 23:00", "--end", "23:30", "--time-zone", "Asia/Tokyo"]
    assert " 23:00 to 23:30 (Asia/Tokyo)" in gpuyard("add", "brief", *soon)
    gpuyard("cancel", "brief", "--yes")

    day = SOON.date()
    when = ["--start", f"{day} 22:00", "--end", "1am", "--time-zone", "Asia/Tokyo", "--gpus", "2"]
    made = gpuyard("add", "lab", *when, "--weekly-until", until(2))
    assert f"lab has 2 GPUs of gpu-01 on {day:%a} {day} 22:00 to {day + DAY:%a %d} 01:00 (Asia/Tokyo)" in made
    assert "The nearest free slot is" in gpuyard("add", "other", *when)
    assert f"{day} 20:00 to 23:00" in gpuyard("change", "lab", "--start", f"{day} 20:00")
    assert f"{day} 20:00 to 22:00" in gpuyard("change", "lab", "--start", f"{day} 12:00+01:00", "--end", "14:00")
    assert gpuyard("skip", "lab", str(day)) == f"lab skips {day}.\n"
    assert [each["state"] for each in json.loads(gpuyard("calendar", "--days", "14", "--json"))] == [
        "skipped",
        "booked",
    ]
    assert f"{until(2)} 20:00" in gpuyard()
    assert "calendar.ics?token=" in gpuyard("feed")
    gpuyard("cancel", "lab", "--yes")
    assert json.loads(gpuyard("--json")) == []


def test_a_managers_own_quota_bounds_their_bookings_for_all_projects_that_have_none(hub):
    hub.server(gpus=8)
    ok(hub.admin.patch("/settings/queue", json={"user_quota_gpus": 2}))
    manager = hub.user("manager1", "manager")
    first, second = (ok(manager.post("/projects", json={"name": name}))["id"] for name in ("vision", "speech"))
    assert "give vision a quota of its own" in refused(ask(manager, gpus=3, project_id=first), 422, "over-quota")
    book(manager, gpus=2, project_id=first)
    assert "manager1 would exceed" in refused(ask(manager, project_id=second), 409, "over-quota")
    ok(hub.admin.patch(f"/projects/{second}", json={"quota_gpus": 3}))
    book(manager, gpus=3, project_id=second)
    book(hub.admin, gpus=3, project_id=first)
