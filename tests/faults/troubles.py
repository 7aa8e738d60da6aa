"""The faults. They overlap, and each mends itself in the end."""

import asyncio
from collections import Counter
from contextlib import suppress

from gpuyard.sim.drills import FULL_DISK

FAULTS = {
    "kill-hub": 2,
    "kill-gateway": 1,
    "kill-agent": 6,
    "freeze": 2,
    "cut": 3,
    "reset": 3,
    "delay": 3,
    "repeat": 3,
    "restart-docker": 2,
    "reboot": 1,
    "fill-disk": 2,
    "jump-clock": 3,
}
# A death comes at one of these, and the second figure is how many of that kind it may let pass.
_HUB_MOMENTS = (("commit", 3), ("commit", 1), ("before-commit", 3), ("send", 5), ("step", 300))
_GATEWAY_MOMENTS = (("file", 6), ("send", 4), ("step", 20))
_DOCKER_MOMENTS = tuple((when + call, 1) for call in ("create", "start", "stop", "remove") for when in ("", "before-"))
_AGENT_MOMENTS = (*_DOCKER_MOMENTS, ("start", 1), ("commit", 1), *[("file", 30)] * 4, ("send", 5), ("step", 200))
_DOOM_S = 8
_JUMPS_S = (2, 90, 3600, 10 * 3600)


class Troubles:
    """Each fault answers whether it found something to strike, and only then is it counted."""

    def __init__(self, yard, chance, watch):
        self._yard, self._loop, self._chance, self._watch = yard, yard.loop, chance, watch
        self.counts = Counter()
        self._luck = [chance.choice((1, 1, 6)) for _ in yard.servers]  # so that faults also pile up on one server

    async def strike(self, kinds, count):
        """Returns once that many have struck and all are over."""
        weights = [FAULTS[kind] * self._chance.choice((0.3, 1, 2)) for kind in kinds]  # each run has its own weather
        pause_s, begun = self._chance.choice((0.3, 0.5, 0.9)), []
        async with asyncio.TaskGroup() as under_way:
            while sum(not each.done() or each.result() for each in begun) < count:
                await asyncio.sleep(self._chance.expovariate(1 / pause_s))
                begun.append(under_way.create_task(self._one(self._chance.choices(kinds, weights)[0])))
                await asyncio.sleep(0)
        for service in (self._yard.hub, *self._yard.servers):
            service.machine.jumps.append((self._loop.true_s(), 0))
            service.machine.repeats = 0

    async def _one(self, kind):
        struck = await getattr(self, "_" + kind.replace("-", "_"))() is not False
        self.counts[kind] += struck
        return struck

    def _server(self):
        return self._chance.choices(self._yard.servers, self._luck)[0]

    def _service(self):
        return self._yard.hub if self._chance.random() < 0.15 else self._server()

    async def _lasting(self, what):
        """Mostly short, and now and then longer than the hub and the agents wait for each other."""
        lasts_s = self._chance.choice((0.3, 1, 1, 2, 4, 6, 16)) * (0.5 + self._chance.random())
        self._watch.note(f"FAULT {what} for {lasts_s:.1f} s")
        await asyncio.sleep(lasts_s)

    async def _kill(self, process, moments):
        if not (process and process.alive) or process.doom:
            return False
        moment, most = self._chance.choice(moments)
        process.doom = moment, self._chance.randint(1, most)
        with suppress(TimeoutError):
            async with asyncio.timeout(_DOOM_S):
                await asyncio.shield(process.ended)
        self._watch.note(f"FAULT {process.name} is killed{'' if process.alive else f' at a {moment}'}")
        process.kill()
        return True

    async def _kill_hub(self):
        return await self._kill(self._yard.hub.process, _HUB_MOMENTS)

    async def _kill_gateway(self):
        return await self._kill(self._loop.gateway, _GATEWAY_MOMENTS)

    async def _kill_agent(self):
        return await self._kill(self._server().process, _AGENT_MOMENTS)

    async def _freeze(self):
        process = self._service().process
        if process.parked is not None:
            return False
        process.freeze()
        await self._lasting(f"{process.name} is frozen")
        return process.thaw()

    async def _cut(self):
        machine, (inward, outward) = self._service().machine, self._chance.choice(((1, 1), (1, 1), (1, 0), (0, 1)))
        machine.cut_in, machine.cut_out = machine.cut_in + inward, machine.cut_out + outward
        await self._lasting(f"{machine.name} cannot {'hear' * inward}{' or ' * inward * outward}{'send' * outward}")
        machine.cut_in, machine.cut_out = machine.cut_in - inward, machine.cut_out - outward
        self._loop.mended()

    async def _reset(self):
        """Sometimes the other end is not told."""
        ends = [end for end in self._loop.ends if not end.closed and end.process.machine != end.peer.process.machine]
        if not ends:
            return False
        end = self._chance.choice(ends)
        self._watch.note(f"FAULT a connection from {end.process.name} to {end.peer.process.name} is reset")
        for each in (end, end.peer)[: self._chance.randint(1, 2)]:
            each.reset()
        return True

    async def _delay(self):
        machine = self._service().machine
        machine.delay_s = self._chance.choice((0.2, 1, 4, 12))
        await self._lasting(f"{machine.name}'s messages take up to {machine.delay_s} s")
        machine.delay_s = 0

    async def _repeat(self):
        machine = self._server().machine
        self._watch.note(f"FAULT the next messages to and from {machine.name} are repeated")
        machine.repeats = 12

    async def _restart_docker(self):
        server, live = self._server(), self._chance.random() < 0.6
        if server.daemon.life is None:
            return False
        server.daemon.go_down(keep_containers=live)
        await self._lasting(f"Docker on {server.name} is down, {'with' if live else 'without'} live restore,")
        return server.daemon.come_up()

    async def _reboot(self):
        """With no warning, as in a power cut. The agent can be back before Docker is."""
        service = self._service()
        if not service.machine.is_on or (service is not self._yard.hub and service.daemon.life is None):
            return False
        if service is self._yard.hub:
            service.machine.is_on = False
            for process in filter(None, (service.process, self._loop.gateway)):
                process.kill()
            await self._lasting("the hub's machine is off")
            service.machine.is_on = True
            return self._loop.mended()
        service.switch_off()
        await self._lasting(f"{service.name} is off")
        service.switch_on()
        self._loop.mended()
        await asyncio.sleep(2 * self._chance.random())
        return service.daemon.come_up()

    async def _fill_disk(self):
        """The doctor does not always see it, as with a quota or with no inodes left."""
        service = self._service()
        machine, seen = service.machine, service is not self._yard.hub and self._chance.random() < 0.5
        if machine.is_full:
            return False
        machine.is_full = machine.was_full = True
        if seen:
            service.disk.drills.append(FULL_DISK)
        await self._lasting(f"{machine.name}'s disk is full")
        machine.is_full = False
        if seen:
            service.disk.drills.remove(FULL_DISK)
        return True

    async def _jump_clock(self):
        machine = self._chance.choice((self._yard.hub, *self._yard.servers)).machine
        ahead_s = self._chance.choice(_JUMPS_S) * self._chance.choice((-1, 1))
        self._watch.note(f"FAULT {machine.name}'s clock is {ahead_s:+} s off")
        machine.jumps.append((self._loop.true_s(), ahead_s))
