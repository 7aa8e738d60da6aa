"""Real objects of every kind, on a hub with simulated servers, so that a generated request gets past 404."""

import base64
import itertools
import secrets
from datetime import UTC, date, datetime, timedelta

from gpuyard.hub.auth.rights import ANONYMOUS, Action
from gpuyard.hub.classes.tables import Handout
from gpuyard.hub.log.act import Act
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.pools import rules as pools
from gpuyard.hub.pools.schemas import NewPool
from gpuyard.hub.pools.vetting import Vetted
from gpuyard.hub.store.base import new_id
from gpuyard.kube.credentials import Credentials
from tests.hub.harness import PASSWORD, ok
from tests.lab import wait_until

DAY = (datetime.now(UTC) + timedelta(days=2)).date().isoformat()
WORK = {"image": "busybox", "gpus": 0, "home": False}
SLOT = {"start": f"{DAY}T09:00", "end": f"{DAY}T10:00"}
CLOSED_PORT = "127.0.0.1:9"  # of the run's own loopback


class Stock:
    """They are `owner`'s, or the admin's where `owner` may not make one. None is the run's own user or token."""

    _numbers, _hours = itertools.count(1), itertools.count()

    def __init__(self, hub, shared_folder, owner):
        self.hub, self.shared_folder, self.owner = hub, shared_folder, owner
        self.server, self.spare, self.switched = sorted(hub.servers(), key=lambda server: server["name"])
        self._kept, self._lent = {}, {}
        self.building = []

    def __getitem__(self, kind):
        """The id of the one that all routes share."""
        if kind not in self._kept:
            self._kept[kind] = self.make(kind)
        return self._kept[kind]

    def once(self, kind, make=None):
        """One for a request that uses it up. It is made anew after a request has succeeded."""
        if kind not in self._lent:
            self._lent[kind] = make() if make else self.make(kind)
        return self._lent[kind]

    def use_up(self):
        self._lent.clear()

    def end_builds(self):
        """A user may have only two under way."""
        while self.building:
            self.hub.admin.post(f"/own-images/{self.building.pop()}/cancel")

    def name(self):
        return f"made-{next(self._numbers)}"

    def call(self, method, path, /, **body):
        answer = self.owner.request(method, path, json=body)
        return ok(self.hub.admin.request(method, path, json=body) if answer.status_code in (403, 404) else answer)

    def once_it_is(self, state, path, id):
        wait_until(lambda: ok(self.hub.admin.get(f"{path}/{id}"))["state"] == state, f"{path} to be {state}", 60)
        return id

    def body_of(self, kind):
        """A sound one, with which POST /KIND makes an object."""
        name = self.name()
        key = base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0 " + secrets.token_bytes(32)).decode()
        match kind:
            case "containers" | "tasks":
                return WORK | {"server_id": self.server["id"]}
            case "classes":
                lessons = [SLOT | {"gpus": 1}]
                return {"name": name, "template_id": self["templates"], "students_per_gpu": 4, "lessons": lessons}
        return {
            "sweeps": WORK | {"grid": {"seed": [1, 2]}},
            "schedules": WORK | {"cron": "0 0 1 1 *"},
            "own-images": {"name": name, "dockerfile": "FROM busybox\nRUN true", "server_id": self.server["id"]},
            "ssh-keys": {"public_key": f"ssh-ed25519 {key}"},
            "projects": {"name": name},
            "bookings": SLOT | {"weekly_until": DAY},
            "users": {"username": name, "password": PASSWORD},
            "join-tokens": {},
            "image-pulls": {"image": f"alpine:{name}", "server_ids": [self.server["id"]]},
            "registries": {"address": f"{name}.invalid", "username": "robot", "password": PASSWORD},
            "templates": {"name": name, "image": "busybox", "port": 8888},
            "folders": {"name": name, "path": str(self.shared_folder)},
            "alert-channels": {"name": name, "url": f"json://{CLOSED_PORT}/"},
            "power-operations": {"action": "reboot", "when_drained": True, "server_ids": [self.switched["id"]]},
        }.get(kind)

    def make(self, kind):
        match kind:
            case "servers":
                return self.server["id"]
            case "containers" | "tasks":
                return self.once_it_is("running", f"/{kind}", self._post(kind))
            case "stopped container":
                self.call("POST", f"/containers/{(id := self.make('containers'))}/stop")
                return self.once_it_is("stopped", "/containers", id)
            case "ended task":
                return self.once_it_is("succeeded", "/tasks", self._post("tasks", command=["sleep", "0"]))
            case "own-images" | "awaiting image":
                self.end_builds()
                self.building.append(
                    self._post("own-images", **{} if kind == "own-images" else {"context_bytes": 1024})
                )
                return self.building[-1]
            case "person":  # the id, the name and a token
                user = self.call("POST", "/users", **self.body_of("users"))
                token = self.call("POST", "/tokens", username=user["username"], password=PASSWORD)["token"]
                return user["id"], user["username"], token
            case "tokens":
                return self.call("POST", "/me/tokens", name=self.name())["id"]
            case "homes":
                user_id, _, token = self.make("person")
                ok(
                    self.hub.admin.post(
                        "/me/home/files", json={"writing": True}, headers={"Authorization": f"Bearer {token}"}
                    )
                )
                return user_id
            case "power-operations":
                return (self.call("GET", "/power-operations")["items"] or [{"id": "none"}])[0]["id"]
            case "offline server":
                return self.hub.puppet(self.name()).id
            case "notices":
                notice = Notice(user_id=self.call("GET", "/me")["user"]["id"], code=self.name(), detail="Hello.")
                self.hub.write(lambda db: db.add(notice))
                return notice.id
            case "pools":  # its cluster never answers, so the route would not take it
                new = NewPool(name=self.name(), kind="kubernetes", kubeconfig="none", namespace=self.name())
                vetted = Vetted(Credentials(server=f"https://{CLOSED_PORT}", token="t"), "v1.33.0", False)
                act = Act(Action.SET_UP_POOLS, ANONYMOUS, None)
                return self.hub.write(lambda db: pools.create(db, act, self.hub.inside.vault, new, vetted).id)
            case "classes":
                return self._post(kind, lessons=[self._free_lesson()])
            case "lesson_id":
                path = f"/classes/{self['classes']}/lessons"
                self.call("POST", path, **self._free_lesson())
                return self.call("GET", f"{path}?limit=1000")["items"][-1]["id"]
            case "collection_id":
                return self._post(f"classes/{self['classes']}/collections", name=self.name())
            case "handout_id":
                row = Handout(id=new_id(), class_id=self["classes"], name=self.name(), file_count=0, size_bytes=0)
                self.hub.write(lambda db: db.add(row))
                return row.id
        return self._post(kind)

    def _free_lesson(self):
        """Generated requests can have booked all the GPUs at SLOT."""
        hour = f"{date.fromisoformat(DAY) + timedelta(days=1 + (number := next(self._hours)) // 24)}T{number % 24:02}"
        return {"start": f"{hour}:15", "end": f"{hour}:45", "gpus": 1}

    def _post(self, kind, **fields):
        return self.call("POST", f"/{kind}", **(self.body_of(kind) or {}) | fields)["id"]

    def meaning(self, field):
        """A real value for a field of this name, or None."""
        one = {
            "server_id": lambda: self.server["id"],
            "project_id": lambda: self["projects"],
            "template_id": lambda: self["templates"],
            "sweep_id": lambda: self["sweeps"],
            "schedule_id": lambda: self["schedules"],
            "user_id": lambda: self["person"][0],
            "gpu_uuid": lambda: self.spare["gpus"][0]["uuid"],
            "image": lambda: "busybox",
            "time_zone": lambda: "Europe/Berlin",
            "mig_profile": lambda: "1g.5gb",
            **dict.fromkeys(("user", "owner"), lambda: self["person"][1]),
        }
        if field in ("members", "managers", "students", "teachers", "usernames"):
            return [self["person"][1]]
        if field in ("after", "gpu_models"):
            return [self["tasks"] if field == "after" else "A100"]
        return one[field]() if field in one else [one[field[:-1]]()] if field[:-1] in one else None
