"""The variables that keep a framework to its part of a shared GPU."""

from gpuyard.protocol.workloads import GpuShare

_CONTEXT_MIB = 512  # what CUDA itself takes for each process, outside any framework's pool
_MIB = 1024 * 1024

# PyTorch takes only what it uses. Its own cap is left alone, as versions that lack it refuse to start with it.
NAMES = (
    "GPUYARD_GPU_SHARE",
    "GPUYARD_GPU_MEMORY_MIB",
    "TF_FORCE_GPU_ALLOW_GROWTH",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "CUPY_GPU_MEMORY_LIMIT",
)


def share_variables(share: GpuShare) -> dict[str, str]:
    fraction = share.thousandths / 1000
    values = {
        "GPUYARD_GPU_SHARE": f"{fraction:g}",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    if share.memory_mib:
        pool_mib = max(share.memory_mib - _CONTEXT_MIB, share.memory_mib / 2)
        fraction *= pool_mib / share.memory_mib
        values |= {"GPUYARD_GPU_MEMORY_MIB": str(share.memory_mib), "CUPY_GPU_MEMORY_LIMIT": str(int(pool_mib * _MIB))}
    return values | {"XLA_PYTHON_CLIENT_MEM_FRACTION": f"{fraction:.4f}"}
