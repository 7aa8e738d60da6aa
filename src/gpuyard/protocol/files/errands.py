"""The places whose files can be reached. In each, a relative path starts at the owner's home."""

from msgspec import Struct


class ContainerFiles(Struct, frozen=True, kw_only=True, tag="container-files"):
    workload_id: str
