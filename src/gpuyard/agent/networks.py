"""A network for each owner, and for each notebook of a class, fenced off from the others and from the host."""

import asyncio
import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from ipaddress import IPv4Network
from itertools import islice
from pathlib import Path

from gpuyard.agent import folder
from gpuyard.agent.edges import EdgeError, Engine, EngineRefused, Host, IsolationError
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.link import NetworkRules
from gpuyard.protocol.workloads import ContainerSpec, Owner

# Docker's own pools hold about 30 networks. Three ranges, as a site often routes the whole of one private block.
POOLS = tuple(map(IPv4Network, ["10.213.0.0/16", "172.29.0.0/16", "192.168.192.0/19"]))
_TRIES = 8  # another agent on this engine can take a subnet between the listing and the creation


def free_subnets(taken: Iterable[IPv4Network]) -> Iterator[IPv4Network]:
    used = list(taken)
    subnets = (subnet for pool in POOLS for subnet in pool.subnets(new_prefix=24))
    return (subnet for subnet in subnets if not any(map(subnet.overlaps, used)))


def number_of(spec: ContainerSpec) -> int:
    """Of its network: its owner's UID or, for a class's notebook, a number above every UID."""
    if spec.class_folder is None:
        return spec.owner.uid
    return 2**31 | int.from_bytes(hashlib.sha256(f"{spec.owner.uid} {spec.class_folder}".encode()).digest()[:4])


class Networks:
    def __init__(
        self,
        engine: Engine,
        host: Host,
        journal_id: str,
        data: Path,
        needed: Callable[[], list[int]],
        changed: Callable[[], None],
    ) -> None:
        self._engine = engine
        self._host = host
        self._prefix = (
            f"gy{journal_id[:5]}"  # with eight digits of UID, the 15 characters that a bridge's name can have
        )
        self._rules_file = data / "network-rules.json"
        self.rules = folder.read(self._rules_file, NetworkRules) or NetworkRules()
        self._needed = needed
        self._changed = changed
        self._lock = asyncio.Lock()
        self.problem: Problem | None = None

    async def provide(self, owner: Owner) -> str:
        name = await self.provide_unfenced(owner.uid)
        await self.fence()
        return name

    async def provide_unfenced(self, number: int) -> str:
        """Nothing may start on it before `fence`."""
        name = self._name(number)
        async with self._lock:
            networks = await self._engine.networks()
            if all(network.name != name for network in networks):
                await self._create(name, [subnet for network in networks for subnet in network.subnets])
        return name

    async def fence(self) -> None:
        async with self._lock:
            await self._fence(network.name for network in await self._engine.networks())

    def follow(self, rules: NetworkRules) -> bool:
        """Answers whether they are new. Each later start has them, and `remember` brings the rest up to them."""
        changed, self.rules = rules != self.rules, rules
        return changed

    async def remember(self) -> None:
        async with self._lock:
            with suppress(folder.FolderError):
                await asyncio.to_thread(folder.write, self._rules_file, self.rules)
        await self.tidy()

    async def tidy(self) -> None:
        """Remove the networks that nobody needs, and restore the others' rules, which a firewall reload drops."""
        async with self._lock:
            with suppress(EdgeError):
                names = {network.name for network in await self._engine.networks() if self._is_ours(network.name)}
                for name in names - set(map(self._name, self._needed())):
                    with suppress(EngineRefused, IsolationError):
                        await self._engine.remove_network(name)
                        names.remove(name)
                        await self._host.unfence(name)
                await self._fence(names)

    async def _create(self, name: str, taken: list[IPv4Network]) -> None:
        for subnet in islice(free_subnets([*taken, *self._host.routes()]), _TRIES):
            try:
                return await self._engine.create_network(name, subnet)
            except EngineRefused as error:
                if error.problem.code != "subnet-taken":
                    raise
        pools = ", ".join(map(str, POOLS))
        raise EngineRefused("no-subnet", f"This server's routes and networks leave no free subnet in {pools}.")

    async def _fence(self, names: Iterable[str]) -> None:
        try:
            await self._host.fence(sorted(filter(self._is_ours, names)), self.rules)
            self.problem = None
        except IsolationError as error:
            self.problem = error.problem
        self._changed()

    def _name(self, number: int) -> str:
        return f"{self._prefix}{number:08x}"

    def _is_ours(self, name: str) -> bool:
        return name.startswith(self._prefix) and len(name) == 15
