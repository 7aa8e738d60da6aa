from datetime import timedelta

import pytest
from sqlalchemy import select

from gpuyard.hub.store.base import now
from gpuyard.hub.workloads.tables import Attempt
from gpuyard.protocol.link import Activities
from gpuyard.protocol.load import Activity
from tests.hub.harness import ok
from tests.lab import wait_until


class Story:
    def __init__(self, hub, **fields):
        self.hub, self.server, self.owner = hub, hub.server(), hub.user("member1")
        self.container = hub.running(self.server, self.owner, **fields)
        self.path = f"/containers/{self.container['id']}"

    def idle_for(self, minutes):
        """Returns once the hub has taken it: it answers an agent's messages in order."""
        order = self.server.order(self.container)
        idle = Activity(workload_id=order.workload_id, attempt_id=order.attempt_id, idle_s=minutes * 60)
        self.server.send(Activities(workloads=(idle,) if minutes else ()))
        self.server.set_gpu(0, gpu_percent=(mark := (self.server.gpus[0].gpu_percent or 0) + 1))
        wait_until(lambda: self.hub.row(self.server)["gpus"][0]["gpu_percent"] == mark)
        return ok(self.owner.get(self.path))

    def pass_beyond(self, moment):
        self.hub.write(lambda db: setattr(db.scalars(select(Attempt)).one(), moment, now() - timedelta(seconds=1)))

    def notices(self):
        return [notice["code"] for notice in ok(self.owner.get("/notices"))["items"]]


@pytest.fixture
def policy(hub):
    ok(hub.admin.patch("/settings/idle", json={"reclaim": True, "after_minutes": 60}))


def test_the_owner_is_warned_can_extend_and_only_then_is_it_stopped(hub, policy):
    story = Story(hub)
    assert story.idle_for(59)["idle_stop_at"] is None
    assert story.idle_for(600)["idle_stop_at"]
    assert (story.idle_for(601)["state"], story.notices()) == ("running", ["idle-warning"])

    ok(story.owner.post(f"{story.path}/keep"))
    assert (story.idle_for(602)["idle_stop_at"], story.notices()) == (None, [])
    story.pass_beyond("kept_until")
    assert story.idle_for(1100)["state"] == "running"
    story.pass_beyond("idle_stop_at")
    assert story.idle_for(1140)["state"] == "stopping"
    story.server.tell(story.server.order(story.container, "stopped"), "exited", exit_code=143)
    assert (
        hub.await_state(story.container, "stopped")["reason"] == "It was stopped after 19 h idle; its files are kept."
    )
    assert story.notices() == ["idle"]


def test_work_that_resumes_after_the_warning_is_not_stopped(hub, policy):
    story = Story(hub)
    story.idle_for(60)
    story.pass_beyond("idle_stop_at")
    assert (story.idle_for(0)["state"], story.notices()) == ("running", [])


def test_a_container_with_no_gpu_is_left_alone(hub, policy):
    assert Story(hub, gpus=0).idle_for(9999)["idle_stop_at"] is None


def test_a_new_hub_reclaims_nothing(hub):
    assert Story(hub).idle_for(9999)["idle_stop_at"] is None
