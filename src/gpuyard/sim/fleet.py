"""Many simulated servers in one process, each under its own real agent."""

import asyncio
import contextlib
import logging
import math
import os
import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpuyard.agent.homes.roots import SHARED_MARKER
from gpuyard.agent.link.dialler import AgentRefused
from gpuyard.agent.settings import Settings
from gpuyard.errors import GpuyardError
from gpuyard.protocol.link import Welcome
from gpuyard.sim.blueprint import Blueprint
from gpuyard.sim.confinement import Room
from gpuyard.sim.server import SimServer

REBOOT_S = 4.0
_JOINS_AT_ONCE = 16

logger = logging.getLogger("gpuyard.sim")


class UnusableFolder(GpuyardError):
    def __init__(self, folder: Path, error: OSError) -> None:
        super().__init__(f"The simulator cannot use {folder} ({error.strerror}); choose another folder with --data.")


class Fleet:
    """`settings.data` holds the fleet's id and a folder for each server.

    A server that is switched off comes back after `off_s`, or else with the simulator's next start.
    """

    def __init__(self, blueprints: Sequence[Blueprint], settings: Settings, off_s: float = math.inf) -> None:
        self._off_s = off_s
        self._blueprints = blueprints
        self.settings = settings
        self._room = Room(settings.data)
        self._agents: dict[str, asyncio.Task[None]] = {}
        self._joins = asyncio.Semaphore(_JOINS_AT_ONCE)
        self._unsettled = {blueprint.name for blueprint in blueprints}
        self.server_ids: dict[str, str] = {}  # by blueprint name, of those that the hub has welcomed
        self.ready = asyncio.Event()

    async def run(self) -> None:
        """Until it is cancelled, or a server cannot join."""
        try:
            fleet_id = id_of_fleet(self.settings.data)
            async with asyncio.TaskGroup() as group:
                for blueprint in self._blueprints:
                    await self._joins.acquire()
                    self._agents[blueprint.name] = group.create_task(self._serve(blueprint, fleet_id))
        except OSError as error:
            raise UnusableFolder(self.settings.data, error) from error
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def unplug(self, name: str) -> None:
        self._agents[name].cancel()

    async def _serve(self, blueprint: Blueprint, fleet_id: str) -> None:
        def on_online(welcome: Welcome) -> None:
            self.server_ids[blueprint.name] = welcome.server_id
            self._settle(blueprint.name)

        folder = self.settings.data / f"server-{blueprint.number}"
        settings = replace(self.settings, data=folder / "agent", name=blueprint.name)
        try:
            while True:
                server = SimServer(blueprint, fleet_id, folder, room=self._room)
                await server.run(settings, on_online)
                await asyncio.sleep(REBOOT_S if server.will_reboot else self._off_s)
        except OSError as error:
            raise UnusableFolder(folder, error) from error
        except AgentRefused as refusal:
            del self._agents[blueprint.name]
            if not self._agents and self._unsettled <= {blueprint.name}:  # no server is left
                raise
            logger.warning("%s: %s", blueprint.name, refusal)
            self._settle(blueprint.name)

    def _settle(self, name: str) -> None:
        if name in self._unsettled:
            self._unsettled.remove(name)
            self._joins.release()
            if not self._unsettled:
                self.ready.set()


def with_disks(settings: Settings, shared_homes: bool) -> Settings:
    """Homes and shared folders are real folders, within the simulator's own."""
    data = Path(os.path.realpath(settings.data))  # no file request passes through a link
    shared, homes = data / "shared", data / "homes"
    try:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        shared.mkdir(exist_ok=True)
        if shared_homes:
            homes.mkdir(exist_ok=True)
            (homes / SHARED_MARKER).write_text("simulated-nfs")
    except OSError as error:
        raise UnusableFolder(settings.data, error) from error
    return replace(settings, data=data, allowed_paths=(shared,), shared_homes=homes if shared_homes else None)


def id_of_fleet(folder: Path) -> str:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / "fleet-id"
    with contextlib.suppress(FileExistsError), path.open("x") as file:
        file.write(secrets.token_hex(16))
    return path.read_text()
