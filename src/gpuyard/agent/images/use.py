"""When each image was last used. Docker keeps no such record, and an image's own date is that of its build."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpuyard.agent import folder
from gpuyard.agent.edges import Container
from gpuyard.protocol.facts import ImageFacts
from gpuyard.protocol.images import canonical, may_be_id

_WRITE_DELAY_S = 5.0
_RUNNING_STEP = timedelta(hours=1)  # each change sends the hub a whole inventory


class _Use(Struct, frozen=True):
    at: datetime
    seen: bool = True  # otherwise the image was here before the agent, and `at` is when the agent came


class ImageUse:
    """Opening one blocks."""

    def __init__(self, data: Path) -> None:
        self._file = data / "image-use.json"
        self._uses: dict[str, _Use] | None = None  # None until this engine has been looked at once
        with suppress(folder.FolderError):  # starting afresh only makes the clean-up wait longer
            self._uses = folder.read(self._file, dict[str, _Use])
        self._changed = asyncio.Event()

    def observe(
        self,
        images: Sequence[ImageFacts],
        containers: Iterable[Container],
        named: Mapping[str, datetime],
        running: Iterable[str],
    ) -> None:
        """`named` holds further uses, since a container can come and go between two listings.

        `running` names the images of running workloads, whose containers may run on a saved copy on top of those.
        """
        now = datetime.now(UTC)
        arrived = _Use(now, seen=self._uses is not None)
        uses = {image.id: (self._uses or {}).get(image.id, arrived) for image in images}

        def note(image_id: str, at: datetime, step: timedelta = timedelta()) -> None:
            if (use := uses.get(image_id)) and (not use.seen or at > use.at + step):
                uses[image_id] = _Use(min(at, now))

        ids = {name: image.id for image in images for name in (*image.tags, *image.digests)}
        for name, at in named.items():
            note(ids.get(canonical(name)) or _whole_id(name, uses), at)
        for name in running:
            note(ids.get(canonical(name), ""), now, _RUNNING_STEP)
        for container in containers:
            if container.state == "running":
                note(container.image_id, now, _RUNNING_STEP)
            elif container.ended_at:
                note(container.image_id, container.ended_at)
        if uses != self._uses:
            self._uses = uses
            self._changed.set()

    def idle_since(self, image_id: str) -> datetime:
        use = (self._uses or {}).get(image_id)
        return use.at if use else datetime.now(UTC)

    def stamped(self, images: Iterable[ImageFacts]) -> tuple[ImageFacts, ...]:
        uses = self._uses or {}
        return tuple(
            replace(image, last_used_at=use.at) if (use := uses.get(image.id)) and use.seen else image
            for image in images
        )

    async def run(self) -> None:
        while True:
            await self._changed.wait()
            await asyncio.sleep(_WRITE_DELAY_S)
            self._changed.clear()
            try:
                await asyncio.to_thread(folder.write, self._file, self._uses)
            except folder.FolderError:
                self._changed.set()


def _whole_id(name: str, ids: Iterable[str]) -> str:
    start = f"sha256:{name.removeprefix('sha256:')}"
    return next((image_id for image_id in ids if may_be_id(name) and image_id.startswith(start)), "")
