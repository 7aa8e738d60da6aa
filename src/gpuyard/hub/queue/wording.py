from gpuyard.hub.workloads.tables import Wish
from gpuyard.scheduler.model import Request
from gpuyard.shared.quantities import span_text


def label_of(size: Request | Wish, asked: Wish | None = None) -> str:
    """Such as "2 GPUs". Given what was asked for, it names the models, CPUs, memory and time only where they differ."""
    if size.mig_profile:
        label = f"a {size.mig_profile} MIG instance"
    elif size.gpu_share:
        label = f"{size.gpu_share:.0%} of a GPU"
    elif size.gpu_memory_mib:
        label = f"{_gib(size.gpu_memory_mib)} of a GPU"
    else:
        label = {0: "no GPU", 1: "1 GPU"}.get(size.gpus, f"{size.gpus} GPUs")
    if size.gpu_models != (asked.gpu_models if asked else ()):
        label += f" ({' or '.join(size.gpu_models) or 'any model'})"
    host = []
    if asked and size.cpus and size.cpus != asked.cpus:
        host.append("1 CPU" if size.cpus == 1 else f"{size.cpus:g} CPUs")
    if asked and size.memory_mib and size.memory_mib != asked.memory_mib:
        host.append(f"{_gib(size.memory_mib)} of memory")
    label += f" with {' and '.join(host)}" if host else ""
    if asked and size.time_limit_s and size.time_limit_s != asked.time_limit_s:
        label += f" for {span_text(size.time_limit_s)}"
    if size.servers > 1:
        return f"{label} on each of {size.servers} servers"
    return f"{label} on one server" if asked and asked.servers > 1 else label


def _gib(mib: int) -> str:
    """Rounded down, so that asking for it fits."""
    return f"{mib * 10 // 1024 / 10:g} GiB" if mib >= 1024 else f"{mib} MiB"
