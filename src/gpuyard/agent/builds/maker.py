"""The part of the Engine edge that makes images and moves them."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from gpuyard.protocol.builds import FromDockerfile
from gpuyard.protocol.images import Login

OWN_LABEL = "gpuyard.own"  # the UID of whoever made the image. Each image that is built on it inherits that


@dataclass(frozen=True, kw_only=True)
class Details:
    id: str  # overlay2 hashes the image's settings for it, and the containerd store a manifest that it may have made
    content_id: str  # a hash of its files and settings, which is the same in each store
    size_bytes: int | None = None
    layer_count: int = 1
    private: bool = False  # someone's own image, a step of their build, or a container's files
    has_triggers: bool = False  # ONBUILD
    variable_names: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class NewBuild:
    tag: str
    dockerfile: str  # as `Recipe.written` gives it
    context: Path | None  # a tar archive
    network: str
    order: FromDockerfile


class Maker(Protocol):
    """Any method can raise EngineUnreachable or EngineRefused, and cancelling it ends the engine's work."""

    async def details(self, name: str) -> Details | None: ...

    async def save(self, container_id: str, uid: int, tag: str, progress: Callable[[int], None]) -> None:
        """The container's files as one layer, with the settings of the image that it came from and none of its own."""

    async def flatten(self, container_id: str, uid: int) -> str:
        """Like `Engine.commit`, but the image stands on no other."""

    async def build(self, new: NewBuild, say: Callable[[str], None]) -> None: ...

    def export(self, tag: str) -> AsyncGenerator[bytes, None]: ...

    async def load(self, chunks: AsyncIterator[bytes]) -> str:
        """What `export` gave on another server. No name in it is applied. Answers its id here."""

    async def tag(self, image_id: str, tag: str) -> None: ...

    async def push(self, tag: str, name: str, login: Login | None) -> None: ...
