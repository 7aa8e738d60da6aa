"""This server as the hub meets it: what it reports, and how it takes orders."""

import asyncio
from datetime import UTC, datetime

from gpuyard.agent.calls import Calls
from gpuyard.agent.link.dialler import Link
from gpuyard.agent.parts import Parts
from gpuyard.protocol.facts import ContainerFacts
from gpuyard.protocol.link import REPORT_INTERVAL_S, Call, Inventory, NetworkRules, Orders, Report, Statuses
from gpuyard.shared.race import race

_GATHER_S = 0.02  # changes come in bursts


class Server:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._calls = Calls(parts, self._report, self._tell_changes)
        self._told: dict[type, object] = {}  # over the present link

    async def converse(self, link: Link) -> None:
        """Until the link ends, which raises LinkDown or AgentRefused."""
        self._link, self._told = link, {}
        self._parts.errands.hub = link.hub
        try:
            await self._parts.gangs.notice_link(link.own_address)
            await race(self._listen(link), self._keep_reporting(), self._keep_telling())
        finally:
            link.ended = True

    async def _listen(self, link: Link) -> None:
        parts = self._parts
        while True:
            match await link.receive():
                case Orders(orders=orders, paths=paths, logins=logins, share_grace_s=share_grace_s):
                    parts.logins = logins
                    parts.desk.homes.watch(paths)
                    parts.loads.share_grace_s = share_grace_s
                    parts.reconciler.hear(orders)
                case NetworkRules() as rules if parts.networks.follow(rules):
                    parts.tasks.create_task(parts.networks.remember())
                    parts.tasks.create_task(parts.gangs.tidy())
                case Call() as call:
                    parts.tasks.create_task(self._calls.reply(link, call))

    async def _keep_reporting(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            next_at = loop.time() + REPORT_INTERVAL_S
            await self._parts.gpus.refresh()
            await self._report()
            await asyncio.sleep(next_at - loop.time())

    async def _report(self) -> None:
        gpus, load = self._parts.gpus, self._parts.edges.host.load()
        self._told[Report] = gpus.layout
        await self._link.send(Report(at=datetime.now(UTC), load=load, gpus=gpus.rows, gpu_problem=gpus.problem))

    async def _keep_telling(self) -> None:
        parts = self._parts
        while True:
            parts.changed.clear()
            await self._tell_changes()
            await asyncio.sleep(_GATHER_S)
            await parts.changed.wait()
            await parts.reconciler.settle(_GATHER_S)

    async def _tell_changes(self) -> None:
        """The statuses come after what they depend on: the hub places work as soon as it has them."""
        parts = self._parts
        await parts.doctor.known.wait()
        await parts.mig.known.wait()
        await parts.desk.homes.known.wait()
        if Report in self._told and self._told[Report] != parts.gpus.layout:
            await self._report()
        for make in (parts.doctor.checkup, self._statuses, self._inventory, lambda: parts.loads.activities):
            message = make()
            if message != self._told.get(type(message)):
                self._told[type(message)] = message
                await self._link.send(message)

    def _statuses(self) -> Statuses:
        return Statuses(workloads=self._parts.reconciler.statuses())

    def _inventory(self) -> Inventory:
        parts = self._parts
        ours = parts.reconciler.by_container()
        containers = tuple(
            ContainerFacts(
                id=container.id,
                name=container.name,
                image=entry.order.spec.image if (entry := ours.get(container.id)) else container.image,
                image_id=container.image_id,
                running=container.state == "running",
                gpu_uuids=parts.gpus.uuids(container.gpus),
                workload_id=entry.order.workload_id if entry else None,
            )
            for container in parts.engine_watch.containers
        )
        return Inventory(
            docker=parts.engine_watch.docker,
            docker_problem=parts.engine_watch.problem,
            isolation_problem=parts.networks.problem,
            containers=containers,
            images=parts.image_use.stamped(parts.engine_watch.images),
            awaited_builds=parts.workshop.arrivals.awaited(),
            storage=parts.desk.homes.storage,
            mig_profiles=parts.mig.profiles,
            gangs=parts.gangs.support,
            topology=parts.topology.neighbours,
        )
