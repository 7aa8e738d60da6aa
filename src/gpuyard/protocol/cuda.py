"""What an image needs of the NVIDIA driver, read as NVIDIA's container hook reads it."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from gpuyard.gpu.reading import Figure, GpuReading

TOO_OLD = "driver-too-old"
_MAX_BRANCHES = 64
_VERSION = r"([0-9]{1,4})(?:\.([0-9]{1,4}))?"


class CudaNeed(Struct, frozen=True, kw_only=True):
    version: tuple[Figure, Figure]
    # Older drivers that will do all the same, as `Driver.branch` spells them.
    branches: Annotated[tuple[str, ...], Meta(max_length=_MAX_BRANCHES)] = ()

    @property
    def text(self) -> str:
        return "{}.{}".format(*self.version)


class Driver(NamedTuple):
    version: str | None = None
    cuda: tuple[int, int] | None = None
    branch: str | None = None  # `535`, or `geforce-535`: images make fewer exceptions for those boards

    @classmethod
    def of(cls, gpus: Iterable[GpuReading]) -> "Driver":
        for gpu in gpus:
            if gpu.cuda:
                branch = gpu.driver and _branch(gpu.name or "", gpu.driver.partition(".")[0])
                return cls(gpu.driver, _version(gpu.cuda), branch)
        return cls()

    def meets(self, need: CudaNeed) -> bool:
        """A driver that cannot be read is given the benefit of the doubt."""
        return self.cuda is None or self.cuda >= need.version or self.branch in need.branches


def need_of(env: Mapping[str, str]) -> CudaNeed | None:
    """From an image's variables. In NVIDIA_REQUIRE_CUDA a space means `or`, and a comma `and`."""
    if env.get("NVIDIA_DISABLE_REQUIRE", "").lower() in ("1", "t", "true"):
        return None
    if not (required := env.get("NVIDIA_REQUIRE_CUDA")):
        version = _version(env.get("CUDA_VERSION", ""))
        return version and CudaNeed(version=version)
    versions, branches = [], set()
    for choice in required.split():
        if cuda := re.search(rf"\bcuda>?={_VERSION}", choice):
            versions.append((int(cuda[1]), int(cuda[2] or 0)))
        elif driver := re.search(r"\bdriver>=([0-9]{1,4})", choice):
            brand = re.search(r"\bbrand=(\w+)", choice)
            branches |= {_branch(name, driver[1]) for name in ([brand[1]] if brand else ["", "geforce"])}
    return CudaNeed(version=min(versions), branches=tuple(sorted(branches)[:_MAX_BRANCHES])) if versions else None


def _version(text: str) -> tuple[int, int] | None:
    match = re.match(_VERSION, text)
    return (int(match[1]), int(match[2] or 0)) if match else None


def _branch(board: str, number: str) -> str:
    return f"geforce-{number}" if re.search("geforce|titan", board, re.IGNORECASE) else number
