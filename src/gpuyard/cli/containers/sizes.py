"""The flags that say how much a workload asks for, and the words for it."""

import shlex
from collections.abc import Mapping
from typing import Any, Protocol

import click

from gpuyard.cli.flags import together
from gpuyard.cli.options import hub
from gpuyard.cli.output import Cell, counted, print_table, size
from gpuyard.shared.quantities import memory_mib, memory_text, share, span_text, time_limit_s


def _mig_profile(ctx: click.Context, param: click.Parameter, profile: str | None) -> str | None:
    if profile != "list" or ctx.resilient_parsing:
        return profile
    rows: list[list[Cell]] = [[free.profile, free.count] for free in hub().overview().free_mig if free.count]
    print_table(["PROFILE", ">FREE"], rows, empty="No MIG profile is free now.")
    raise click.exceptions.Exit(0)


size_flags = together(
    click.option("--gpus", type=click.IntRange(0), metavar="N", help="How many GPUs; 0 for none."),
    click.option("--gpu-share", type=share, metavar="PART", help="A part of one GPU, such as 1/4."),
    click.option(
        "--gpu-memory", "gpu_memory_mib", type=memory_mib, metavar="SIZE", help="The same by size, such as 8G."
    ),
    click.option(
        "--mig-profile",
        callback=_mig_profile,
        is_eager=True,
        metavar="PROFILE",
        help="A MIG instance, such as 1g.10gb; `list` shows those that are free.",
    ),
    click.option(
        "--gpu-model", "gpu_models", multiple=True, metavar="MODEL", help="Only this model; repeat for several."
    ),
    click.option("--cpus", type=float, metavar="N", help="By default a fair part of the server's."),
    click.option(
        "--memory", "memory_mib", type=memory_mib, metavar="SIZE", help="Such as 16G; by default a fair part."
    ),
    click.option(
        "--time-limit", "time_limit_s", type=time_limit_s, metavar="TIME", help="Stop it after 90m, 1:30:00 or 2d."
    ),
)
_NAMES = ("gpus", "gpu_share", "gpu_memory_mib", "mig_profile", "gpu_models", "cpus", "memory_mib", "time_limit_s")


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Those of the size flags that were typed, under the client's names for them."""
    return {name: flags[name] for name in _NAMES if flags[name] not in (None, ())}


class Asking(Protocol):
    @property
    def gpus(self) -> int: ...
    @property
    def gpu_share(self) -> float | None: ...
    @property
    def gpu_memory_mib(self) -> int | None: ...
    @property
    def mig_profile(self) -> str | None: ...


def part_asked(work: Asking) -> str | None:
    """Short enough for a table. None for whole GPUs."""
    if work.gpu_memory_mib:
        return size(work.gpu_memory_mib * 2**20)
    return f"{work.gpu_share:.3g}" if work.gpu_share else work.mig_profile


def gpus_asked(work: Asking) -> str:
    if work.mig_profile:
        return f"a {work.mig_profile} instance"
    return f"{part} of a GPU" if (part := part_asked(work)) else counted(work.gpus, "GPU")


def flag_of(option: str) -> str:
    """From the client's name for it."""
    other = {"gpu_models": "gpu_model", "start_at": "at"}
    return "--" + other.get(option, option.removesuffix("_mib").removesuffix("_s")).replace("_", "-")


def as_flags(options: Mapping[str, Any]) -> str:
    """What to type for these, and what to leave out."""
    typed, dropped = [], []
    for option, value in options.items():
        if value in (None, ()):
            dropped.append(f"without {flag_of(option)}")
            continue
        spell = memory_text if option.endswith("_mib") else span_text if option.endswith("_s") else "{:g}".format
        for each in value if isinstance(value, tuple) else [value]:
            typed.append(f"{flag_of(option)} {shlex.quote(each) if isinstance(each, str) else spell(each)}")
    return ", ".join(filter(None, [" ".join(typed), *dropped]))
