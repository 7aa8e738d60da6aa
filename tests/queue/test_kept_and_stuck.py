"""GPUs that are held or booked, and work that can no longer start."""

from datetime import timedelta

from sqlalchemy import select

from gpuyard.hub.bookings.tables import Occurrence
from gpuyard.hub.store.base import now
from gpuyard.protocol.facts import ImageFacts
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.queue.story import minutes_to, queue, set_quota, waiting_for
from tests.tasks.story import begin, once, submit


def book(client, start, end, **fields):
    return ok(client.post("/bookings", json={"start": start.isoformat(), "end": end.isoformat(), **fields}))


def await_counts(hub, **counts):
    wait_until(lambda: counts.items() <= ok(hub.admin.get("/overview"))["gpu_counts"].items(), str(counts))


def stuck_notices(client):
    return [each["detail"] for each in ok(client.get("/notices"))["items"] if each["code"] == "cannot-start"]


def test_gpus_that_are_held_for_a_large_request_are_not_free_now(hub):
    server = hub.server(gpus=4)
    begin(hub, server, submit(hub.admin))
    head = submit(hub.admin, gpus=4)
    await_counts(hub, free=0, held=3)
    assert ok(hub.admin.get("/overview"))["models"][0]["free"] == 0
    assert [gpu["state"] for gpu in queue(hub.admin)["timeline"][0]["gpus"]].count("held") == 3
    ok(hub.admin.post(f"/tasks/{head['id']}/cancel"))
    await_counts(hub, free=3, held=0)


def test_a_task_that_has_become_impossible_says_what_could_run_and_its_owner_is_told_once(hub):
    server, member = hub.server(gpus=4), hub.user("member1")
    begin(hub, server, submit(hub.admin, gpus=4))
    task = submit(member, gpus=4)
    set_quota(hub, member, 2)
    [detail] = wait_until(lambda: stuck_notices(member))
    assert detail.endswith("The nearest that could start is 2 GPUs.")
    waiting = waiting_for(hub, task, "over-quota")
    assert detail.endswith(waiting["reason"])
    assert waiting["no_estimate_reason"] == "It cannot start as it is."

    waiting_for(hub, submit(member), "no-free-gpus")
    set_quota(hub, member, 4)
    wait_until(lambda: not stuck_notices(member))
    assert [entry["action"] for entry in hub.log()].count("task.notice") == 1


def test_the_image_of_a_task_that_could_backfill_is_pulled_meanwhile(hub):
    server, pulled = hub.server(gpus=2), []
    server.answers["pull-image"] = lambda request: pulled.append(request["name"]) or {"ended": True}
    begin(hub, server, submit(hub.admin, time_limit_s=9000))
    submit(hub.admin, gpus=2)
    short = waiting_for(hub, submit(hub.admin, time_limit_s=60, image="alpine"), "held-for-another")
    assert "its image must be there first" in short["reason"]
    [name] = wait_until(lambda: pulled)
    server.set_inventory(images=(ImageFacts(id="sha256:1", tags=(name,), size_bytes=1),))
    once(hub, short, "starting")


def test_a_booking_that_lasts_keeps_others_out_and_lets_its_holder_in(hub):
    hub.server(gpus=1)
    holder, other = hub.user("member1"), hub.user("member2")
    book(holder, now(), now() + timedelta(hours=2))
    await_counts(hub, free=0, held=1)
    waiting = waiting_for(hub, submit(other, time_limit_s=60), "booked")
    assert waiting["reason"].endswith("are booked for member1.")
    assert minutes_to(waiting["estimated_start"]) in (119, 120)
    once(hub, submit(holder, time_limit_s=3600), "starting")


def test_the_preview_and_the_timeline_know_of_a_booking_ahead(hub):
    hub.server(gpus=1)
    holder, other = hub.user("member1"), hub.user("member2")
    book(holder, now() + timedelta(hours=3), now() + timedelta(hours=4), name="demo")
    [offer] = ok(other.post("/queue/preview", json={}))["sooner"]
    assert (offer["label"], offer["starts_now"]) == ("1 GPU for 2h40m", True)
    assert minutes_to(ok(other.post("/queue/preview?kind=container", json={}))["must_leave_at"]) in (179, 180)
    hub.run()
    [gpu] = queue(other)["timeline"][0]["gpus"]
    assert [(each["name"], each["holder"], each["start"]) for each in gpu["bookings"]] == [
        ("demo", "member1", gpu["spans"][0]["end"])
    ]


def test_the_end_of_a_booking_starts_what_waited_for_it(hub):
    hub.server(gpus=1)
    other = hub.user("member2")
    book(hub.admin, now() - timedelta(minutes=30), now() + timedelta(hours=1))
    task, end = waiting_for(hub, submit(other), "booked"), now() + timedelta(seconds=1)
    hub.write(lambda db: setattr(db.scalars(select(Occurrence)).one(), "ends_at", end))
    once(hub, task, "starting")
    assert now() >= end
