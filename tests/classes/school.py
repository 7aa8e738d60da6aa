"""A class on scripted servers, at whatever time a test says it is."""

import asyncio
import functools
from datetime import UTC, datetime, timedelta

import msgspec

from gpuyard.hub.classes import clock
from gpuyard.protocol import link
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.mounts import NO_CLASS_FOLDER, Storage
from gpuyard.protocol.workloads import WorkloadStatus
from tests.hub.harness import ok
from tests.hub.puppet import Puppet
from tests.lab import wait_until

HOUR = timedelta(hours=1)
USE = {"samples": [{"at": "2030-01-01T09:00:00Z", "load": {"cpus": 0.5, "gpu_memory_mib": 1200}}]}


class Obedient(Puppet):
    """Simulated, with homes on its own disk. It does as it is ordered, unless `breaks` names the owner."""

    def __init__(self, url, name, gpus, storage):
        super().__init__(url, name, gpus)
        self.host = msgspec.structs.replace(self.host, simulated=True)
        self.inventory = msgspec.structs.replace(self.inventory, storage=storage)
        self.answers |= {"read-load": lambda _: USE, "pull-image": self._pull}
        self.answers |= {"measure-containers": lambda _: {}, "measure-home": lambda _: 0}
        self.answers["open-tunnel"] = lambda _: Problem(code=NO_CLASS_FOLDER, detail="A puppet has no files.")
        self.breaks, self.attempts, self.pulled, self.pull_problem = set(), set(), [], None

    def _pull(self, request):
        self.pulled.append(request["name"])
        return {"ended": True, "problem": self.pull_problem}

    def _take(self, message):
        super()._take(message)
        if isinstance(message, link.Orders):
            self.attempts |= {order.attempt_id for order in message.orders}
            self.statuses |= {order.workload_id: self._status(order) for order in message.orders}
            self.send(link.Statuses(workloads=tuple(self.statuses.values())))

    def _status(self, order):
        broken = order.want == "running" and order.spec.owner.username in self.breaks
        return WorkloadStatus(
            workload_id=order.workload_id,
            generation=order.generation,
            attempt_id=order.attempt_id,
            phase="exited" if broken else {"running": "running", "stopped": "exited"}.get(order.want, "removed"),
            exit_code=1 if broken else None,
            gpu_uuids=order.spec.gpu_uuids,
            share=order.spec.share,
            docker_id=f"docker-{order.workload_id}",
            started_at=datetime(2025, 1, 1, tzinfo=UTC),
        )


def add_server(hub, name, gpus, storage=None):
    hub._opened.append(server := Obedient(hub.url, name, gpus, storage or Storage()))
    server.join(ok(hub.admin.post("/join-tokens"))["token"]).raise_for_status()
    server.connect()
    hub.await_status(server, "online")
    return server


def lesson(starts_in, hours=2, **more):
    start = datetime.now(UTC) + starts_in
    return {"start": start.isoformat(), "end": (start + hours * HOUR).isoformat(), **more}


def roster(*usernames):
    return {"file": ("roster.csv", "\n".join(["Username", *usernames]).encode())}


class Room:
    def __init__(self, hub, teacher, class_):
        self.hub, self.teacher, self.class_, self.path = hub, teacher, class_, f"/classes/{class_['id']}"

    @classmethod
    def set_up(cls, hub, usernames, per_gpu, *lessons, name="Deep learning", teacher=None, template_id=None):
        teacher = teacher or hub.user("teacher1", "manager")
        template_id = template_id or next(t["id"] for t in ok(teacher.get("/templates"))["items"] if t["kind"])
        body = {"name": name, "template_id": template_id, "students_per_gpu": per_gpu, "lessons": lessons}
        room = cls(hub, teacher, ok(teacher.post("/classes", json=body | {"expected_students": len(usernames)})))
        room.enrol(*usernames)
        return room

    def enrol(self, *usernames):
        ok(
            self.teacher.post(
                "/users/import", params={"project_id": self.class_["project_id"]}, files=roster(*usernames)
            )
        )

    @functools.cache  # noqa: B019
    def student(self, username):
        user = next(each for each in ok(self.hub.admin.get("/users"))["items"] if each["username"] == username)
        ok(self.hub.admin.patch(f"/users/{user['id']}", json={"password": "a long enough password"}))
        return self.hub.sign_in(username, "a long enough password")

    def board(self):
        return {each["username"]: each for each in ok(self.teacher.get(f"{self.path}/students"))["items"]}

    def notebook(self, username):
        return self.board()[username]["notebook"]

    def await_states(self, state, *usernames, timeout_s=30):
        def arrived():
            notebooks = {name: each["notebook"] for name, each in self.board().items() if name in (usernames or [name])}
            return {notebook["state"] for notebook in notebooks.values()} == {state} and notebooks

        return wait_until(arrived, f"the notebooks to be {state}", timeout_s)

    def tell(self, verb, *usernames, **more):
        return self.teacher.post(f"{self.path}/{verb}", json={"usernames": usernames or None, **more})

    def findings(self):
        return {each["code"]: each for each in ok(self.teacher.get(f"{self.path}/readiness"))["findings"]}

    def tick(self, ahead):
        """One look of the class's clock, so much later."""
        looked = clock.tick(self.hub.inside, datetime.now(UTC) + ahead)
        asyncio.run_coroutine_threadsafe(looked, self.hub._loop).result(30)


def notices(client):
    return [each["detail"] for each in ok(client.get("/notices"))["items"]]
