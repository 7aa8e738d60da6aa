"""What an agent can tell a hub that was restored from a backup, and has never heard of its newest work."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from gpuyard.gpu.reading import Figure
from gpuyard.protocol.workloads import WorkloadStatus

PAGE_LENGTH = 200
MAX_HOMES = 20_000


class Recall(Struct, frozen=True, kw_only=True, tag="recall"):
    """The answer is Recalled. The removed workloads come first, so that the hub frees their GPUs for the rest."""

    removed_within_s: Figure
    after: str | None = None  # the `next` of the page before


class Recollection(Struct, frozen=True, kw_only=True):
    order: Raw  # the last Order that it got; read apart, as a trimmed command or variable would be a wrong one
    status: WorkloadStatus
    stopped: bool = False  # it was told to stop before it had ended


class Recalled(Struct, frozen=True, kw_only=True):
    workloads: Annotated[tuple[Recollection, ...], Meta(max_length=PAGE_LENGTH)]
    next: Annotated[str, Meta(max_length=200)] | None = None
    # On the last page: those of the homes on the server's own disk, by username. See KeepDeeds.
    deeds: Annotated[dict[str, str], Meta(max_length=MAX_HOMES)] = {}
