"""One simulated server: its edges, wired to the same jobs, and its power."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpuyard.agent.edges import Edges
from gpuyard.agent.run import run_agent
from gpuyard.agent.settings import Settings
from gpuyard.protocol.drills import CUT_NETWORK_S
from gpuyard.protocol.link import Welcome
from gpuyard.shared.race import race
from gpuyard.sim.blueprint import Blueprint, Identity
from gpuyard.sim.confinement import Room
from gpuyard.sim.disk import Disk, Run, StoredContainer
from gpuyard.sim.drills import SimDrills
from gpuyard.sim.engine import SimEngine
from gpuyard.sim.files import SimFiles
from gpuyard.sim.gpus import SimGpus
from gpuyard.sim.host import SimHost
from gpuyard.sim.images import preinstalled, published
from gpuyard.sim.mig import MigState
from gpuyard.sim.network import Cable
from gpuyard.sim.overlay import SimOverlay
from gpuyard.sim.programs import Job, Program, fraction

_DAY_S = 86_400


class SimServer:
    """From one boot to the next. Make it inside the event loop: containers that were running go on running."""

    def __init__(
        self,
        blueprint: Blueprint,
        fleet_id: str,
        folder: Path,
        clock: Callable[[], float] = time.time,
        cut_network_s: float = CUT_NETWORK_S,
        room: Room | None = None,
    ) -> None:
        identity = Identity(fleet_id, blueprint.number)
        uuids = identity.gpu_uuids(blueprint)
        path = folder / "engine.json"
        if path.exists():
            disk = Disk.load(path)
            if disk.is_off:
                disk.boot(blueprint.machine.board, clock())
                disk.save(path)
        else:
            folder.mkdir(parents=True, exist_ok=True)
            disk = _new_disk(blueprint, identity, booted_s=int(clock() - _DAY_S * (2 + 60 * fraction(blueprint.name))))
            disk.save(path)
        self._disk, self._save, self._clock = disk, partial(disk.save, path), clock
        self._asked_to_shut_down = asyncio.Event()
        self.will_reboot = False
        files = SimFiles(room or Room(folder), folder, disk)
        engine = SimEngine(blueprint, disk, self._save, clock, files)
        on_host = [
            Job(
                program=Program.of(f"{blueprint.name}/{job.gpus}", None, job.command),
                gpu_uuids=tuple(uuids[index] for index in job.gpus),
                user=job.user,
                started_s=disk.booted_s + _DAY_S,
            )
            for job in blueprint.outside
            if job.image is None and not disk.has_rebooted
        ]

        def jobs() -> list[Job]:
            return on_host + engine.jobs()

        cable = Cable()
        self._drills = SimDrills(disk, self._save, uuids, cable, cut_network_s)
        self.edges = Edges(
            gpus=SimGpus(blueprint, uuids, disk, self._save, self._drills, jobs, clock),
            engine=engine,
            host=SimHost(blueprint, identity.hex("machine")[:32], disk, engine.stored, self._shut_down, jobs, clock),
            connector=cable.connector,
            drills=self._drills,
            files=files,
            overlay=SimOverlay(blueprint),
        )

    async def run(self, settings: Settings, on_online: Callable[[Welcome], None] | None = None) -> None:
        """Run its agent, until the hub has it shut down."""
        try:
            await race(run_agent(settings, self.edges, on_online), self._until_shut_down())
        finally:
            self._drills.mend_network()
        self._disk.switch_off(self._clock())
        self._save()

    def _shut_down(self, reboot: bool) -> None:
        self.will_reboot = reboot
        self._asked_to_shut_down.set()

    async def _until_shut_down(self) -> None:
        await self._asked_to_shut_down.wait()


def _new_disk(blueprint: Blueprint, identity: Identity, booted_s: float) -> Disk:
    uuids = identity.gpu_uuids(blueprint)
    containers = [
        StoredContainer(
            id=identity.hex(f"container/{place}"),
            name=f"{job.command[0]}-{place}",
            image=job.image,
            image_id=published(job.image).id,
            user=job.user,
            program=Program.of(f"{blueprint.name}/{job.gpus}", job.image, job.command),
            gpu_uuids=tuple(uuids[index] for index in job.gpus),
            runs=[Run(booted_s + _DAY_S)],
        )
        for place, job in enumerate(blueprint.outside, 1)
        if job.image
    ]
    return Disk(
        booted_s=booted_s,
        containers={container.id: container for container in containers},
        images={image.id: image for image in preinstalled(blueprint)},
        mig={uuids[index]: MigState(enabled=True, pending=True) for index in blueprint.mig_gpus},
    )
