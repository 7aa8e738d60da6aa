"""A hub with two servers that have work: one is sound, and the other's agent talks nonsense on a real link.

The nonsense is made of the protocol's own types, with the other server's ids among them. The listings, /metrics, the
live stream, history, usage and the queue must go on working, and the sound server's work must stay as it was.
"""

import asyncio
import contextlib
import json
import random
import time
from collections import Counter

from msgspec.structs import replace
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from gpuyard.gpu.reading import Figure
from gpuyard.hub.alerts.watcher import Watcher
from gpuyard.hub.app import create_app
from gpuyard.hub.history.service import recorder_of
from gpuyard.hub.store.base import now
from gpuyard.hub.usage.meter import meter_of
from gpuyard.protocol import calls, link
from gpuyard.protocol.builds import BuildNews, tag_of
from gpuyard.protocol.load import LoadSeries
from tests.fuzz.absurd import Absurd
from tests.hub.harness import ok
from tests.hub.puppet import Puppet
from tests.lab import wait_until
from tests.tasks.story import begin, submit

MESSAGES = [link.Report] * 3 + [link.Statuses] * 3 + [link.Inventory] * 2 + [link.Checkup, link.Activities, link.Reply]
ANSWERS = {
    "read-log": calls.LogText,
    "read-load": LoadSeries,
    "clear-images": calls.ClearedImages,
    "tidy-images": calls.ClearedImages,
    "pull-image": calls.PullState,
    "run-checks": link.Checkup,
    "read-presence": calls.Presence,
    "set-mig-mode": calls.MigModeSet,
    "follow-build": BuildNews,
    "measure-home": Figure,
    "measure-containers": dict[str, Figure],
}
CODES = ["time-limit", "driver-too-old", "driver-mismatch", "finished", "preempted", "member-lost", "out-of-memory"]


class FaultyAgent(Puppet):
    """It answers with nonsense every call that `answers` lacks."""

    absurd, is_quiet = None, False

    def say(self, *messages):
        with contextlib.suppress(ConnectionClosed):
            for message in messages:
                self.socket.send(message if isinstance(message, str | bytes) else json.dumps(message, separators=",:"))

    def report(self):
        if self.is_quiet or self.absurd:  # a sign of life that changes nothing
            self.send(link.Reply(call_id=0))
        else:
            super().report()

    def _take(self, message):
        if isinstance(message, link.Call) and (kind := json.loads(bytes(message.request))["type"]) not in self.answers:
            result = self.absurd and self.absurd.of(ANSWERS.get(kind, type(None)), 0.02)
            self.say({"type": "reply", "call_id": message.call_id, "result": result})
        else:
            super()._take(message)


class Scene:
    def __init__(self, hub):
        self.hub, self.member = hub, hub.user("member1")
        self.sound = hub.server("sound", gpus=4)
        self.sound.answers |= {"measure-containers": lambda _: {}, "measure-home": lambda _: 0}
        self.faulty = FaultyAgent(hub.url, "faulty", gpus=6)
        self.faulty.join(hub.invite()["token"]).raise_for_status()
        self.reconnect()
        self.their_container = hub.running(self.sound, self.member, server_id=self.sound.id)
        self.their_task = submit(self.member, server_id=self.sound.id)
        begin(hub, self.sound, self.their_task)
        self.own_container = hub.running(self.faulty, server_id=self.faulty.id)
        self.own_task = submit(hub.admin, server_id=self.faulty.id, retries=3)
        begin(hub, self.faulty, self.own_task)
        self.before = self.of_the_sound_server()

    def close(self):
        self.faulty.close()

    def on_loop(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.hub._loop).result()

    def is_linked(self):
        """Once the hub has dealt with all that the faulty agent has sent, as the answer to a ping comes after that."""
        own = self.hub.inside.fleet.get(self.faulty.id).link
        # Twice, as one of its absurd replies can have the first ping's id.
        return bool(own) and any(not own.closed.is_set() and self.on_loop(own.answers(60)) for _ in range(2))

    def reconnect(self):
        faulty, server = self.faulty, self.hub.inside.fleet.get(self.faulty.id)
        faulty.close()
        wait_until(lambda: not (server.link or server.online), "the old link to end")
        faulty.refusal = None
        faulty.connect()
        Puppet.report(faulty)
        wait_until(lambda: server.online or faulty.refusal, "the faulty agent to be back")

    def of_the_sound_server(self):
        get = lambda path: ok(self.hub.admin.get(path))  # noqa: E731
        row, container = get(f"/servers/{self.sound.id}"), get(f"/containers/{self.their_container['id']}")
        task = get(f"/tasks/{self.their_task['id']}")
        return {
            "gpus": (row["status"], row["gpus"], row["troubles"]),
            "container": {key: container[key] for key in ("state", "reason", "server_id", "gpu_uuids")},
            "task": (task["state"], task["attempt"], [run["state"] for run in task["runs"]]),
            # An order gets its container's id some time after the start.
            "orders": {id_: replace(order, docker_id=None) for id_, order in self.sound.orders.items()},
            "notices": ok(self.member.get("/notices"))["items"],
            "home": ok(self.member.get("/homes"))["items"][0]["server_id"],
        }

    def real_values(self):
        """Those of both servers, mixed."""
        orders = [*self.faulty.orders.values(), *self.faulty.orders.values(), *self.sound.orders.values()]
        uuids = [gpu.uuid for gpu in (*self.faulty.gpus, *self.sound.gpus)]
        containers, images = [f"docker-{order.workload_id}" for order in orders], ["busybox:latest", tag_of("0" * 16)]
        return {
            **dict.fromkeys(("uuid", "gpu_uuid", "gpu_uuids", "topology", "mig_profiles"), uuids),
            **dict.fromkeys(("docker_id", "container_id", "id"), containers),
            **dict.fromkeys(("workload_id", ""), tuple(order.workload_id for order in orders)),
            **dict.fromkeys(("local_homes", "moves", "user", "owner"), ("admin", "member1")),
            **dict.fromkeys(("tags", "image", "removed"), images),
            **dict.fromkeys(("name", "profile"), ("1g.5gb", "NVIDIA A100-SXM4-40GB")),
            **dict.fromkeys(("address", "addresses", "taken"), ("192.0.2.7", "192.0.2.7/24", "0.0.0.0/0", "::")),
            "attempt_id": [order.attempt_id for order in orders],
            "check": ["disk", "driver", "power", "clock"],
            "code": CODES,
            "shared_root": ["lab-nfs"],
        }

    def sample(self):
        """What the hub's chores would do in the next seconds."""

        async def chores(hub):
            recorder, meter = hub.service(recorder_of), hub.service(meter_of)
            recorder.sample(time.time(), {each.id: each.report.gpus for each in hub.fleet.servers() if each.report})
            recorder.end_minute()
            meter.sample(hub.fleet.servers(), now())
            await Watcher(hub, now()).look(now())
            return recorder, meter

        for keeper in self.on_loop(chores(self.hub.inside)):
            keeper.save()

    def look(self, *, everywhere):
        """The answers that are the hub's own failure."""
        ids = {"servers": self.faulty.id, "containers": self.own_container["id"], "tasks": self.own_task["id"]}
        paths = ["/servers", "/overview", "/queue", "/containers", "/images", f"/servers/{self.faulty.id}/gpus"]
        paths = [f"/api/v1{path}" for path in paths] + ["/metrics"]
        for path, methods in create_app().openapi()["paths"].items() if everywhere else ():
            kind = path.removeprefix("/api/v1/").split("/")[0]
            if "get" in methods and ("{" not in path or kind in ids) and kind not in ("settings", "sign-in", "me"):
                paths.append(path.format(id=ids.get(kind), uuid=self.faulty.gpus[0].uuid))
        failures = [failure for path in paths for failure in self._failures("GET", self.hub.url + path)]
        if everywhere:
            with connect(self.hub.url.replace("http", "ws") + "/api/v1/live") as stream:
                stream.send(json.dumps({"token": self.hub.admin.headers["Authorization"].split()[1]}))
                stream.send(json.dumps({"watch": [self.faulty.id, self.sound.id]}))
                wait_until(lambda: len(json.loads(stream.recv(30))["servers"]) == 2, "both rows in the stream")
        return failures

    def _failures(self, method, path, body=None):
        answer = self.hub.admin.request(
            method, path, json=body, headers={"Connection": "close"}
        )  # as it does after a 500
        return [f"{answer.status_code} from {method} {answer.url.path}"] if answer.is_server_error else []

    def ask_of_the_faulty_server(self, chance):
        """So that the hub places work by what it has heard, and gets absurd answers."""
        server, here = f"/servers/{self.faulty.id}", {"image": "busybox", "server_id": self.faulty.id}
        size = chance.choice(
            [{}, {"gpus": 0}, {"gpus": 2}, {"gpu_share": 0.25}, {"mig_profile": "1g.5gb"}, {"cpus": 1}]
        )
        admin, own = self.hub.admin, f"/containers/{self.own_container['id']}"
        path, body = chance.choice(
            [
                *[("/containers", here | size), ("/tasks", here | size), ("/queue/preview", here | size)] * 2,
                ("/queue/preview?kind=task", {"image": "busybox", "servers": 2}),
                (f"{server}/checkup", None),
                (f"{server}/images/prune", {"dry_run": chance.random() < 0.5}),
                ("/image-pulls", {"image": "alpine", "server_ids": [self.faulty.id]}),
                ("/own-images", {"name": "built", "dockerfile": "FROM busybox", "server_id": self.faulty.id}),
                (f"/homes/{ok(admin.get('/me'))['user']['id']}/measure", None),
                (f"{own}/stop", None),
                (f"{own}/start", {}),
            ]
        )
        return self._failures("POST", path, body)

    def make_room(self):
        """The faulty server's work ends as a sound agent would tell it, so that new work can be placed there."""
        self.faulty.statuses.clear()
        for order in list(self.faulty.orders.values()):
            self.faulty.tell(order, "removed" if order.want == "removed" else "exited")

    def talk_nonsense(self, chance, count, complaints):
        """What went wrong, and how many messages the hub took and refused."""
        faults, counts, faulty = [], Counter(), self.faulty
        # Its replies come from another thread, and must not draw from the messages' numbers.
        faulty.absurd, absurd = Absurd(random.Random(chance.random()), {}), Absurd(chance, {})
        for number in range(1, count + 1):
            absurd.real = faulty.absurd.real = self.real_values()
            message = absurd.of(chance.choice(MESSAGES), chance.choice([0, 0, 0, 0, 0.05]))
            for status in message["workloads"] if message["type"] in ("statuses", "activities") else ():
                order = (faulty.orders | self.sound.orders).get(status["workload_id"])
                if chance.random() < 0.7 and order:
                    status |= {"attempt_id": order.attempt_id, "generation": order.generation}
            faulty.say(message)
            taken = self.is_linked()
            counts["taken" if taken else "refused"] += 1
            if number % 4 == 0:
                self.sample()
                faults += self.look(everywhere=number % 60 == 0) + self.ask_of_the_faulty_server(chance)
            faults += [f"{complaint}\nAfter: {json.dumps(message)[:3000]}" for complaint in complaints.take()]
            if not taken:
                self.reconnect()
            if faulty.refusal:  # it has used up its hour's allowance
                break
            if number % 25 == 0:
                self.make_room()
        return faults, counts
