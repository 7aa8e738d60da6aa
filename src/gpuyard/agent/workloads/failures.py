"""Says in plain words why a container's command failed."""

import re
from datetime import timedelta

from gpuyard.agent.edges import Container
from gpuyard.agent.workloads.journal import Launch
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.workloads import SWITCHED, TIME_LIMIT, ContainerSpec

LAST_LINES = 200  # torchrun prints its own summary after the error

# Under an init process the start succeeds, and the log alone tells a missing program from one that exits with 127.
_EXEC_FAILED = re.compile(r"\[FATAL tini \(\d+\)\] exec (.{1,200}) failed: (.{1,100}?)\s*\Z")
_NOT_IN_SHELL = re.compile(r": ([^\s:]{1,200}): (?:command )?not found\s*\Z")
_GPU_MEMORY = re.compile(
    r"CUDA out of memory|CUDA error: out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation"
    r"|CUBLAS_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED: Out of memory|OOM when allocating tensor"
    r"|cupy[\w.]{1,40}OutOfMemoryError"
)
_SHARED_MEMORY = re.compile(
    r"insufficient shared memory|out of shared memory|unable to write to file </torch_|unable to allocate shared memory"
    r"|failed to extend /dev/shm"
)
_TOO_NEW = re.compile(r"CUDA driver version is insufficient|NVIDIA driver on your system is too old")
_WRONG_GPU = re.compile(r"no kernel image is available for execution")


def unrunnable(container: Container, log: str) -> Problem | None:
    """The command never began."""
    if container.exit_code in (1, 126, 127) and (match := _EXEC_FAILED.search(log[-400:])):
        if container.exit_code == 127:
            return _no_program(match[1])
        return Problem(code="command-not-runnable", detail=f"{match[1]} cannot be run: {match[2]}.")
    return None


def overtime(container: Container, spec: ContainerSpec, launch: Launch, boot_id: str) -> Problem | None:
    """After a reboot only the server's clock could tell, and that may have been set ahead."""
    if spec.time_limit_s and container.started_at and container.ended_at and boot_id == launch.boot_id:
        limit = timedelta(seconds=spec.time_limit_s)
        if launch.run_s(container.started_at, container.ended_at, boot_id) >= spec.time_limit_s:
            return Problem(code=TIME_LIMIT, detail=f"It was stopped at its time limit of {limit}.")
    return None


def restart(container: Container, launch: Launch, boot_id: str) -> Problem | None:
    """Of any exit code. It was last seen running, so an error in its log is not what ended it."""
    if boot_id == launch.boot_id:
        return None
    detail = f"Its server was restarted or lost power, and its command ended with exit code {container.exit_code}."
    return Problem(code=SWITCHED, detail=detail)


def cause(container: Container, spec: ContainerSpec, log: str) -> Problem | None:
    """Of an exit code other than 0."""
    if container.out_of_memory:
        has = f", of which it had {spec.memory_mib:,} MiB" if spec.memory_mib else ""
        return Problem(code="out-of-memory", detail=f"The container ran out of memory{has}; give it more.")
    if container.exit_code == 127 and (match := _NOT_IN_SHELL.search(log[-400:])):
        return _no_program(match[1])
    if _SHARED_MEMORY.search(log):
        detail = (
            "It ran out of shared memory, which is half its memory; give it more, or use fewer data-loader workers."
        )
        return Problem(code="out-of-shared-memory", detail=detail)
    if _GPU_MEMORY.search(log):
        more = "a larger part of a GPU" if spec.share or spec.mig else "a GPU with more"
        return Problem(code="out-of-gpu-memory", detail=f"It ran out of GPU memory; use a smaller batch, or {more}.")
    if _TOO_NEW.search(log):
        return Problem(code="cuda-too-new", detail="Its CUDA is too new for this server's driver; use an older build.")
    if _WRONG_GPU.search(log):
        return Problem(
            code="gpu-unsupported", detail="It was not built for this GPU model; use another build or model."
        )
    return None


def _no_program(name: str) -> Problem:
    return Problem(code="command-not-found", detail=f"The image has no program {name}.")
