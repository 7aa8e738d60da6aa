"""Images that were built by hand on some servers, and are in no registry."""

from dataclasses import replace as changed

import pytest
from msgspec.structs import replace

from gpuyard.agent.workloads.record import first_status
from gpuyard.hub.power.sleepers import Sleeper, name_sleepers
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.link import Statuses
from tests.hub.harness import ok
from tests.images.local import ONLY_ON, await_reason, give_image
from tests.scheduler.yard import Yard
from tests.tasks.story import once, submit


def fail_pull(server, work):
    problem = Problem(code="image-not-found", detail="It does not exist.")
    status = server.statuses[work["id"]] = replace(first_status(server.order(work)), phase="failed", problem=problem)
    server.send(Statuses(workloads=tuple(server.statuses.values())))
    return status


@pytest.mark.on_both_databases
def test_one_failed_pull_keeps_a_whole_sweep_to_the_server_that_has_the_image_also_after_a_restart(hub):
    give_image(hub, holder := hub.server("holder", gpus=1))
    other = hub.server("other", gpus=1)
    submit(hub.admin, "/sweeps", image="mine", home=False, command=["{n}"], grid={"n": ["1", "2", "3"]})
    first, second, third = sorted(ok(hub.admin.get("/tasks"))["items"], key=lambda task: task["name"])
    running = holder.order(once(hub, first, "starting")["runs"][0])
    fail_pull(other, once(hub, second, "starting")["runs"][0])
    for task in (second, third):
        await_reason(hub, f"/tasks/{task['id']}", f"{ONLY_ON} No server has a free GPU now")

    for server in (holder, other):
        server.close()
    hub.stop()
    hub.start()
    other.connect()
    hub.await_status(other, "online")
    await_reason(hub, f"/tasks/{third['id']}", f"{ONLY_ON} holder is offline")
    holder.connect()
    for task, attempt in ((third, 1), (second, 2)):
        holder.tell(running, "exited", exit_code=0)
        running = holder.order(once(hub, task, "starting", attempt)["runs"][-1])

    later = once(hub, submit(hub.admin, image="mine"), "starting")  # it may have been pushed since
    assert later["runs"][0]["server_name"] == "other"


def test_a_container_waits_for_the_image_unless_it_names_its_server_or_nobody_else_has_it(hub):
    holder, other = hub.server("holder", gpus=1), hub.server("other", gpus=1)
    busy = hub.run(server_id=holder.id, home=False)
    fail_pull(other, unknown := hub.run(image="mine", home=False))
    assert hub.await_state(unknown, "failed")["reason_code"] == "image-not-found"
    give_image(hub, holder)
    fail_pull(other, named := hub.run(image="mine", home=False, server_id=other.id))
    assert hub.await_state(named, "failed")["reason_code"] == "image-not-found"

    refusal = fail_pull(other, container := hub.run(image="mine", home=False))
    await_reason(hub, f"/containers/{container['id']}", ONLY_ON)
    holder.tell(holder.order(busy), "exited", exit_code=0)
    assert holder.order(container).attempt_id != refusal.attempt_id
    fail_pull(holder, container)  # it lists the image, so it would be chosen for ever
    assert hub.await_state(container, "failed")["server_name"] == "holder"


def test_the_reason_counts_the_servers_that_have_it_and_one_that_is_not_known_is_woken():
    yard = Yard({"a": 1, "b": 1, "free": 1})
    for name in "ab":
        yard.change(name, images=frozenset({"app:1"}))
        yard.running(f"on-{name}", on=name)
    yard.queued("waits", local_image="app:1")
    yard.queued("gone", local_image="gone:1")
    yard.queued("at-home", local_image="app:1", home_server_id="free")
    waits = yard.plan().waits
    assert "only 2 servers can run it. No server has a free GPU now (2 allocated)" in waits["waits"].reason
    assert (waits["gone"].code, waits["gone"].never) == ("image-elsewhere", True)
    assert "and is not on free. The owner's home ties it to free." in waits["at-home"].reason
    del yard.work["on-a"], yard.queue["waits"]
    assert yard.plan().waits["at-home"].elsewhere_server_id == "a"

    yard.change("free", closed="is asleep", images_unknown=True)
    result, asleep = yard.plan(), Sleeper(changed(yard.servers["free"], closed=None), False, is_known=False)
    name_sleepers(result, [asleep], yard.fleet(), [yard.queue["gone"]], yard.context())
    assert result.waits["gone"].server_ids == ("free",)


def test_work_with_a_shared_home_is_not_given_up_while_the_server_with_its_image_is_away():
    yard = Yard({"away": 1, "here": 1})
    yard.change("away", closed="is offline", images_unknown=True)  # nor is its shared disk known
    yard.change("here", home_root="nfs")
    yard.queued("waits", local_image="app:1", home_root="nfs")
    assert not yard.plan().waits["waits"].never
