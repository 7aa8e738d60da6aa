"""The errand that reaches a container's port."""

from typing import Annotated

from msgspec import Meta, Struct


class Connect(Struct, frozen=True, kw_only=True, tag="connect"):
    """A TCP connection to a container's own loopback. Each way ends with EndOfData."""

    workload_id: str
    port: Annotated[int, Meta(ge=1, le=65535)]
