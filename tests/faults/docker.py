"""The simulator's engine as a daemon: it takes its time, goes on when its caller dies, and can be restarted."""

import asyncio
from collections import defaultdict
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from gpuyard.agent.edges import EngineUnreachable
from gpuyard.protocol.results import OUTPUTS_INSIDE
from gpuyard.sim.disk import TERMINATED
from gpuyard.sim.engine import SimEngine

KILLED = 137
OUTPUT_FILE = "model.bin"
_LONGEST_S = {"create": 0.3, "start": 0.6, "remove": 0.3, "commit": 1.5, "stop": 0.2}
_OF_A_CONTAINER = ("start", "stop", "remove", "commit", "container")


def command(seconds, exit_code):
    return ["train", str(seconds), str(exit_code)]


class Daemon(SimEngine):
    """Programs run by the true time, and are dated by their machine's clock."""

    def __init__(self, loop, machine, blueprint, disk, watch):
        self._loop, self._machine, self._watch = loop, machine, watch
        self.disk = disk
        self.life = 0  # None while it is down
        self.made = {}  # by container id: what the agent asked for, and the container, also after its removal
        self.locks = defaultdict(asyncio.Lock)
        super().__init__(blueprint, disk, lambda: None, loop.true_s)

    def go_down(self, keep_containers):
        self.life = None
        for container in self.disk.containers.values():
            if container.running and not keep_containers:
                self._end(container, TERMINATED, self._clock())
        self._changed(None)

    def come_up(self):
        self.life = self._loop.time()

    async def containers(self):
        return list(map(self._dated, await super().containers()))

    async def container(self, id_or_name):
        found = await super().container(id_or_name)
        return found and self._dated(found)

    async def create(self, new):
        container_id = await super().create(new)
        self.made[container_id] = new, self.disk.containers[container_id]
        self._watch.note(f"{self._machine.name}: {new.name} is made, as {container_id:.12}")
        return container_id

    async def start(self, container_id):
        self._watch.touching(self, "start", container_id)
        if not self._existing(container_id).running:
            self._watch.starting(self, container_id)
        await super().start(container_id)

    async def stop(self, container_id, grace_s=0):
        """Some programs take their time, and some have to be killed."""
        self._watch.touching(self, "stop", container_id)
        container, life = self.disk.containers.get(container_id), self.life
        if container and container.running:
            run, takes_s = container.runs[-1], self._loop.chance.choice((0, 0, 0, 1, 3, 60))
            if grace_s:
                await asyncio.sleep(min(takes_s, grace_s))
            if run.finished_s is None and life == self.life:
                self._end(container, TERMINATED if takes_s < grace_s else KILLED, self._clock())

    async def remove(self, container_id):
        self._watch.touching(self, "remove", container_id)
        await super().remove(container_id)

    async def commit(self, container_id, spec):
        self._watch.touching(self, "commit", container_id)
        return await super().commit(container_id, spec)

    def _dated(self, container):
        def dated(moment):
            return moment and datetime.fromtimestamp(self._machine.clock_at(moment.timestamp()), UTC)

        return replace(container, started_at=dated(container.started_at), ended_at=dated(container.ended_at))

    def _schedule_ending(self, container):
        match container.program.command:
            case ("train", seconds, exit_code):
                self._endings[container.id] = self._loop.call_later(
                    float(seconds), self._finish, container, int(exit_code), context=self._loop.world.context
                )

    def _finish(self, container, exit_code):
        for mount in self.made[container.id][0].mounts:
            if mount.target == OUTPUTS_INSIDE:
                Path(mount.source, OUTPUT_FILE).write_text(container.id)
        self._end(container, exit_code, self._clock())
        self._watch.note(f"{self._machine.name}: {container.name} ends with {exit_code}")


class Socket:
    """The daemon as an agent reaches it."""

    def __init__(self, loop, daemon):
        self._loop, self._daemon = loop, daemon
        self.maker, self.image_uses = daemon.maker, daemon.image_uses

    def __getattr__(self, name):
        return partial(self._ask, name)

    async def close(self):
        pass

    def changes(self):
        return self._stream(self._daemon.changes())

    def follow_log(self, container_id, after):
        return self._stream(self._daemon.follow_log(container_id, after))

    async def _stream(self, items):
        life = self._require(self._daemon.life)
        async with aclosing(items):
            async for item in items:
                self._require(life)
                yield item
        self._require(life)

    async def _ask(self, name, *args, **named):
        daemon, caller = self._daemon, self._loop.current
        life = self._require(daemon.life)
        if name not in (*_LONGEST_S, "container", "containers"):
            return await getattr(daemon, name)(*args, **named)
        self._require(life if caller.passes(f"before-{name}") else None)
        work = self._loop.world.spawn(self._carry_out(life, name, args))
        caller.passes(name)
        answer = await asyncio.shield(work)
        await asyncio.sleep(0.005 * self._loop.chance.random())
        self._require(life)
        return answer

    async def _carry_out(self, life, name, args):
        """As in Docker, a look at a container waits for a start that is under way, but not for a stop."""
        daemon = self._daemon
        async with daemon.locks[args[0] if name in _OF_A_CONTAINER else name]:
            if name in _LONGEST_S:
                await asyncio.sleep(_LONGEST_S[name] * self._loop.chance.random())
        return await getattr(daemon, name)(*args) if life == daemon.life else None

    def _require(self, life):
        if life is None or life != self._daemon.life:
            raise EngineUnreachable("docker-unreachable", "Docker does not answer.")
        return life
