"""The places whose files can be reached. In each, a relative path starts at the owner's home."""

from msgspec import Struct

from gpuyard.protocol.homes import HomeOf


class ContainerFiles(Struct, frozen=True, kw_only=True, tag="container-files"):
    workload_id: str


class HomeFiles(Struct, frozen=True, kw_only=True, tag="home-files"):
    """The home cannot be moved while this is open."""

    home: HomeOf
    class_folder: str | None = None  # all of it that can be reached; made if it is missing
