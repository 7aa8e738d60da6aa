"""One workload's container: made, found again after a crash, replaced with its files kept, and removed."""

import logging
import re
import secrets
from contextlib import suppress

from msgspec.structs import replace

from gpuyard.agent.edges import Container, Engine, EngineRefused, Mount, NewContainer
from gpuyard.agent.folder import FolderError
from gpuyard.agent.workloads.journal import Journal, Made
from gpuyard.agent.workloads.logs import EARLIER_LINES, read_log
from gpuyard.agent.workloads.record import Record
from gpuyard.protocol.workloads import ContainerSpec

FLATTEN_AT_LAYERS = 100  # each move adds one, and Docker takes about 125

log = logging.getLogger("gpuyard.agent")


class Keeper:
    def __init__(self, record: Record, engine: Engine, journal: Journal, most_layers: int = FLATTEN_AT_LAYERS) -> None:
        self._record = record
        self._engine = engine
        self._journal = journal
        self._most_layers = most_layers

    async def look(self) -> Container | None:
        creating = self._record.entry.creating
        if creating and (created := await self._engine.container(creating.name)):
            await self._switch_to(Made(id=created.id, request=creating))
        made = self._record.entry.container
        return await self._engine.container(made.id) if made else None

    async def provide(
        self,
        old: Container | None,
        spec: ContainerSpec,
        network: str,
        device_nodes: tuple[str, ...],
        mounts: tuple[Mount, ...],
    ) -> None:
        """Make the container match the spec. Docker cannot change a container's GPUs, so that takes a new one."""
        entry = self._record.entry
        new = NewContainer(
            name=_name(spec),
            workload_id=entry.order.workload_id,
            image=spec.image,
            network=network,
            spec=spec,
            device_nodes=device_nodes,
            mounts=mounts,
        )
        if entry.creating and not _alike(entry.creating, new):
            await self._finish_creating()
            old, entry = await self.look(), self._record.entry
        if old and entry.container:
            if _alike(entry.container.request, new):
                return
            image = await self._save_files(entry.container, old.image_id) if old.started_at else old.image_id
            unmounted = {each.target for each in entry.container.request.mounts} - {each.target for each in mounts}
            new = replace(new, image=image, volumes_from=old.id, unmounted=tuple(sorted(unmounted)))
        # The engine may still be at work on a request whose answer was lost. The same name keeps it to one container.
        if entry.creating and _alike(entry.creating, new):
            new = replace(new, name=entry.creating.name)
        await self._record.promise(creating=new)
        await self._switch_to(Made(id=await self._engine.create(new), request=new))

    async def remove_replaced(self) -> None:
        for container_id in self._record.entry.replaced_ids:
            await self._engine.remove(container_id)
        await self._record.save(replaced_ids=())
        entry = self._record.entry
        if entry.outworn_image_ids and entry.container and entry.container.request.image in entry.saved_image_ids:
            await self._remove_images(entry.outworn_image_ids)
            await self._record.save(outworn_image_ids=())

    async def _finish_creating(self) -> None:
        """Before its name is forgotten. A request whose answer was lost could otherwise make the container later."""
        if creating := self._record.entry.creating:
            with suppress(EngineRefused):
                await self._switch_to(Made(id=await self._engine.create(creating), request=creating))

    async def remove(self) -> None:
        await self._finish_creating()
        entry = self._record.entry
        await self.remove_replaced()
        if entry.container:
            await self._engine.remove(entry.container.id)
        await self._remove_images((*entry.outworn_image_ids, *entry.saved_image_ids))

    async def _remove_images(self, image_ids: tuple[str, ...]) -> None:
        for image_id in reversed(image_ids):
            try:
                await self._engine.remove_image(image_id)
            except EngineRefused as error:
                log.warning("The saved image %s stays: %s", image_id, error)

    async def _save_files(self, old: Made, old_image_id: str) -> str:
        entry, maker = self._record.entry, self._engine.maker
        if (below := await maker.details(old_image_id)) and below.layer_count >= self._most_layers:
            try:
                flat_id = await maker.flatten(old.id, old.request.spec.owner.uid)
            except EngineRefused as error:  # it needs room for a whole copy, which a later start may have
                log.warning("The files of %s could not be flattened: %s", old.request.name, error)
            else:
                outworn = (*entry.outworn_image_ids, *entry.saved_image_ids)
                await self._record.save(saved_image_ids=(flat_id,), outworn_image_ids=outworn)
                return flat_id
        image_id = await self._engine.commit(old.id, old.request.spec)
        if image_id not in self._record.entry.saved_image_ids:
            await self._record.save(saved_image_ids=(*self._record.entry.saved_image_ids, image_id))
        return image_id

    async def _switch_to(self, made: Made) -> None:
        entry = self._record.entry
        with suppress(EngineRefused, FolderError):
            if entry.container:
                earlier = await read_log(self._engine, self._journal, entry, EARLIER_LINES, None)
                await self._journal.keep_log(entry.order.workload_id, earlier.text)
        await self._record.save(
            container=made,
            creating=None,
            replaced_ids=(*entry.replaced_ids, entry.container.id) if entry.container else entry.replaced_ids,
            status=replace(entry.status, docker_id=made.id),
        )


def _alike(one: NewContainer, other: NewContainer) -> bool:
    # A reboot can renumber the device nodes, and the old ones would then open another GPU.
    return (_settled(one.spec), one.device_nodes, one.mounts) == (
        _settled(other.spec),
        other.device_nodes,
        other.mounts,
    )


def _settled(spec: ContainerSpec) -> ContainerSpec:
    """A container keeps the image that it began with, also after its owner has saved another under that name."""
    return replace(spec, name="", image="", content_id=None, gang=None, time_limit_s=None)


def _name(spec: ContainerSpec) -> str:
    words = re.findall(r"[A-Za-z0-9]+", f"{spec.owner.username} {spec.name}")
    return "-".join(["gpuyard", *words])[:48].rstrip("-") + "-" + secrets.token_hex(6)
