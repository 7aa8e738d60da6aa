"""What an agent says of the work on its server, indexed by GPU."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.live.alike import shared_names
from gpuyard.protocol.link import Inventory, Statuses
from gpuyard.protocol.workloads import ENDED, MigPlacement, WorkloadStatus
from gpuyard.scheduler.model import WHOLE


@dataclass(frozen=True, slots=True)
class OwnWork:
    """The workloads in the agent's journal. The ledger can lack some, as after it was restored from a backup."""

    statuses: dict[str, WorkloadStatus] = field(default_factory=dict)
    held: dict[str | None, set[MigPlacement | None]] = field(default_factory=dict)  # None stands for the whole GPU
    thousandths: Counter[str | None] = field(default_factory=Counter)  # held of each GPU that is not in MIG mode
    running_on: frozenset[str | None] = frozenset()
    container_ids: frozenset[str | None] = frozenset()
    ended_mig_uuids: frozenset[str | None] = frozenset()

    def followed_by(self, message: Statuses, gpus: Sequence[GpuReading]) -> "OwnWork":
        """The latest reading, `gpus`, can still list the processes and the MIG instance of work that has just gone."""
        active = [status for status in message.workloads if status.phase not in ENDED]
        held: dict[str | None, set[MigPlacement | None]] = {}
        thousandths: Counter[str | None] = Counter()
        for status in active:
            for uuid in status.gpu_uuids:
                held.setdefault(uuid, set()).add(status.mig)
                thousandths[uuid] += status.share.thousandths if status.share else WHOLE
        lingering = self.container_ids & {process.container_id for gpu in gpus for process in gpu.processes or ()}
        own_migs = self.ended_mig_uuids | {status.mig_uuid for status in self.statuses.values() if status.mig_uuid}
        read_migs = {instance.uuid for gpu in gpus for instance in gpu.mig_instances}
        return OwnWork(
            statuses={status.workload_id: status for status in message.workloads},
            held=held,
            thousandths=thousandths,
            running_on=frozenset(uuid for status in active if status.phase == "running" for uuid in status.gpu_uuids),
            container_ids=lingering | {status.docker_id for status in message.workloads if status.docker_id},
            ended_mig_uuids=(own_migs & read_migs) - {status.mig_uuid for status in active},
        )


@dataclass(frozen=True, slots=True)
class EngineContents:
    """Everything on the engine, whoever put it there."""

    image_names: frozenset[str] = frozenset()
    containers_by_gpu: dict[str | None, tuple[str, ...]] = field(default_factory=dict)  # the running ones

    @classmethod
    def of(cls, inventory: Inventory) -> "EngineContents":
        by_gpu: dict[str | None, set[str]] = {}
        for container in inventory.containers:
            for uuid in container.gpu_uuids if container.running else ():
                by_gpu.setdefault(uuid, set()).add(container.id)
        names = frozenset(name for image in inventory.images for name in (*image.tags, *image.digests))
        return cls(shared_names(names), {uuid: tuple(ids) for uuid, ids in by_gpu.items()})
