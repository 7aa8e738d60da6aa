"""Each GPU's mode, its instances, and what could still be cut from it."""

from gpuyard.gpu.health import reset_command
from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.mig.rules import why_busy
from gpuyard.hub.mig.schemas import GpuMig, MigInstance, MigOffer
from gpuyard.hub.workloads.views import work_of


def mig_of(server: LiveServer) -> list[GpuMig]:
    server.require_agent("its cluster sets its MIG mode")
    return [
        _view(server, gpu, gpu.uuid, ordinal)
        for ordinal, gpu in enumerate(server.gpus, 1)
        if gpu.uuid and gpu.mig_enabled is not None
    ]


def _view(server: LiveServer, gpu: GpuReading, uuid: str, ordinal: int) -> GpuMig:
    slices = server.slices(gpu)
    return GpuMig(
        gpu_uuid=uuid,
        ordinal=ordinal,
        enabled=bool(gpu.mig_enabled),
        pending=gpu.mig_pending,
        reset_command=None if gpu.mig_pending in (None, gpu.mig_enabled) else reset_command(gpu),
        slice_count=slices.size or None,
        instances=_instances(server, gpu),
        offers=[
            MigOffer(
                profile=profile.name,
                memory_mib=profile.memory_mib,
                slice_count=profile.slice_count,
                free_starts=[placement.slice_start for placement in slices.placements(profile.name)],
                count=slices.count(profile.name),
            )
            for profile in sorted(slices.profiles, key=lambda profile: (profile.compute_slices, profile.memory_mib))
        ],
        busy=why_busy(server, gpu),
    )


def _instances(server: LiveServer, gpu: GpuReading) -> list[MigInstance]:
    """Those that exist, and those that are allocated but not yet made."""
    instances = [MigInstance.model_validate(instance) for instance in server.mig_instances(gpu)]
    for holding in server.record.holdings:
        if (place := holding.mig) and gpu.uuid in holding.gpu_uuids:
            instance = next((each for each in instances if each.slice_start == place.slice_start), None)
            if instance is None:
                instance = MigInstance(
                    uuid=None, profile=place.profile, slice_start=place.slice_start, slice_count=place.slice_count
                )
                instances.append(instance)
            instance.work = work_of(holding)
    return sorted(instances, key=lambda instance: instance.slice_start or 0)
