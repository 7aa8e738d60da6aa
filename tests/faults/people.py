"""A random mix of work, by people who ask again until they have an answer, and who note what was accepted."""

import asyncio
import json
from dataclasses import dataclass, field

import aiohttp

from gpuyard.sim.blueprint import PYTORCH
from tests.faults.docker import command
from tests.faults.yard import URL

WORK = {"container": 5, "task": 6, "sweep": 1, "gang": 1.5, "outsider": 1}
_SIZES = ({"gpus": 1},) * 4 + ({"gpus": 2}, {"gpu_share": 0.5}, {"gpu_share": 0.3}, {"mig_profile": "2g.10gb"})
_IMAGES = (PYTORCH,) * 6 + ("ubuntu:22.04",)  # the second has to be pulled
TIME_LIMIT_S = 1800  # no work here runs so long
_GOING_ON = "select 1 from tasks where ? in (id, sweep_id) and state in ('held', 'queued', 'starting', 'running')"


class Api:
    def __init__(self, session, token=None):
        self._session, self._headers = session, {"Authorization": f"Bearer {token}"} if token else {}

    async def ask(self, method, path, body=None, key=None):
        """The status and the body, and whether an earlier try may have got through."""
        headers, tries = self._headers | ({"Idempotency-Key": key} if key else {}), 0
        sent = []

        async def count(request, send):
            """aiohttp repeats a DELETE by itself when its connection is reset."""
            sent.append(request)
            return await send(request)

        options = {"json": body, "headers": headers, "middlewares": [count]}
        while tries := tries + 1:
            try:
                async with self._session.request(method, f"{URL}/api/v1{path}", **options) as answer:
                    text = await answer.text()
                if answer.status < 500 and answer.status != 429:
                    return (
                        answer.status,
                        json.loads(text) if "json" in answer.content_type and text else text,
                        len(sent) > 1,
                    )
            except (aiohttp.ClientError, TimeoutError):
                pass
            await asyncio.sleep(min(tries / 2, 3))
        return None

    async def must(self, method, path, body=None):
        status, answer, _ = await self.ask(method, path, body)
        assert status < 300, f"{method} {path}: {answer}"
        return answer

    async def listed(self, things):
        return (await self.must("GET", f"/{things}?limit=500"))["items"]


def open_session():
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=12))


@dataclass
class Wish:
    """Of something that the hub has accepted."""

    id: str
    name: str
    api: Api  # its owner's
    last: str = "start"  # the last request about it that was accepted: also stop, delete, cancel; None where unsure
    sent_s: float = 0  # when that request was first sent


@dataclass
class People:
    yard: object
    apis: list
    chance: object
    watch: object
    containers: list = field(default_factory=list)
    tasks: list = field(default_factory=list)
    sweeps: list = field(default_factory=list)
    accepted: int = 0

    async def work(self, kinds, until):
        weights, number = [WORK[kind] for kind in kinds], 0
        async with asyncio.TaskGroup() as stories:
            while not until.is_set():
                kind, number = self.chance.choices(kinds, weights)[0], number + 1
                stories.create_task(getattr(self, f"_{kind}")(self.chance.choice(self.apis), f"{kind}-{number}"))
                await self._pause(7)

    async def _pause(self, longest_s):
        await asyncio.sleep(longest_s * self.chance.random() ** 2)

    async def _ask(self, api, name, method, path, body=None, key=None):
        status, answer, repeated = await api.ask(method, path, body, key)
        assert status < 300 or status in (404, 409), f"A run would prove nothing of {method} {path}: {answer}"
        self.accepted += status < 300
        self.watch.note(f"{name}: {method} {path} {body or ''}: {status} {answer['code'] if status >= 400 else ''}")
        return status, answer, repeated

    async def _create(self, api, name, things, **body):
        """Now and then it is sent twice at once, as by a proxy."""
        body = {"name": name, "image": self.chance.choice(_IMAGES), "home": False, **body}
        if self.chance.random() < 0.3:
            body["time_limit_s"] = TIME_LIMIT_S
        copies = [self._ask(api, name, "POST", f"/{things}", body, name) for _ in range(self.chance.choice((1, 1, 2)))]
        made = [answer["id"] for status, answer, _ in await asyncio.gather(*copies) if status == 201]
        if len(set(made)) > 1:
            self.watch.broken("request-doubled", f"{name} was made twice.")
        if made:
            getattr(self, things).append(wish := Wish(made[0], name, api))
            return wish
        return None

    async def _container(self, api, name):
        chance = self.chance
        program = command(chance.choice((0.2, 3)), chance.choice((0, 1))) if chance.random() < 0.3 else None
        size = chance.choice(_SIZES)
        wish = await self._create(api, name, "containers", command=program, wait=chance.random() < 0.7, **size)
        if wish is None:
            return
        for step in ["stop", "start"] * chance.randint(0, 2) + chance.choice([["delete"]] * 4 + [["stop"], []]):
            await self._pause(14)
            self.watch.asked.add((wish.id, step))
            sent_s = self.yard.loop.true_s()
            if step == "delete":
                status, _, repeated = await self._ask(api, name, "DELETE", f"/containers/{wish.id}")
                status = 204 if repeated and status == 404 else status
            else:
                body = {"wait": True} if step == "start" else None
                status, _, repeated = await self._ask(api, name, "POST", f"/containers/{wish.id}/{step}", body)
            if status == 404:
                self.watch.broken("request-lost", f"{name} was accepted, and is gone.")
            if status < 300 or repeated:
                wish.last, wish.sent_s = step if status < 300 else None, sent_s

    def _program(self):
        return command(self.chance.choice((0.05, 0.5, 2, 5, 9)), self.chance.choice((0, 0, 0, 3)))

    async def _task(self, api, name, **size):
        chance, size = self.chance, size or self.chance.choice(_SIZES)
        after = [each.id for each in self.tasks if each.api is api][-1:] if chance.random() < 0.1 else []
        retries = chance.choice((0, 1, 2))
        wish = await self._create(api, name, "tasks", command=self._program(), retries=retries, after=after, **size)
        await self._perhaps_cancel(api, "tasks", wish)

    async def _gang(self, api, name):
        await self._task(api, name, gpus=1, servers=2)

    async def _sweep(self, api, name):
        wish = await self._create(api, name, "sweeps", command=self._program(), grid={"rate": [1, 2, 3]}, max_running=2)
        await self._perhaps_cancel(api, "sweeps", wish)

    async def _perhaps_cancel(self, api, things, wish):
        if wish and self.chance.random() < 0.25:
            await self._pause(10)
            status, _, repeated = await self._ask(api, wish.name, "POST", f"/{things}/{wish.id}/cancel")
            if status < 300 or repeated:
                wish.last = "cancel" if status < 300 else None
            if status < 300 and self.watch.rows(_GOING_ON, wish.id):
                self.watch.broken("request-lost", f"{wish.name} was cancelled, and goes on.")

    async def _outsider(self, _, name):
        server = self.chance.choice(self.yard.servers)
        uuid = self.chance.choice(server.uuids[:-1])
        self.watch.note(f"{name}: by hand on {server.name}")
        if self.chance.random() < 0.5:
            job = server.add_process(uuid)
            await self._pause(30)
            server.processes[:] = [each for each in server.processes if each is not job]
        else:
            container = server.add_container(uuid)
            await self._pause(30)
            if container.running:
                server.daemon._end(container, 0, server.daemon._clock())
