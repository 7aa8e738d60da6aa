"""The clean-up that nobody watches. It narrows down what Clear Docker Image would delete, and never adds to it."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta

from gpuyard.agent.doctor.disks import Places
from gpuyard.agent.edges import Edges
from gpuyard.agent.images.clearing import clear_images
from gpuyard.protocol.calls import ClearedImages, ClearImages, TidyImages


async def tidy_images(
    edges: Edges, request: TidyImages, idle_since: Callable[[str], datetime], ordered: Callable[[], Iterable[str]]
) -> ClearedImages:
    async def clear(*, dry_run: bool = False, only: tuple[str, ...] | None = None) -> ClearedImages:
        # Judged anew for each step, since deleting takes minutes and work goes on.
        used_after = datetime.now(UTC) - timedelta(seconds=request.unused_for_s)
        recent = [image.facts.id for image in await edges.engine.images() if idle_since(image.facts.id) > used_after]
        asked = ClearImages(dry_run=dry_run, needed=(*request.needed, *recent), pinned=request.pinned, only=only)
        return await clear_images(edges.engine, asked, ordered())

    if request.pressure is None:
        return await clear()
    from_percent, until_percent = request.pressure
    places = Places.of("", await edges.host.setup(), await edges.engine.setup())

    async def percent() -> float:
        paths = [path for path in (places.images, places.docker) if path]
        disks = await edges.host.disks(paths)
        return next((disks[path].percent for path in paths if path in disks), 0)

    removed: list[str] = []
    reclaimed_bytes = 0
    if await percent() >= from_percent:
        doomed = set((await clear(dry_run=True)).removed)
        for image in sorted(await edges.engine.images(), key=lambda image: idle_since(image.facts.id)):
            if doomed.issuperset(names := image.facts.tags or (image.facts.id,)):
                cleared = await clear(only=names)
                removed += cleared.removed
                reclaimed_bytes += cleared.reclaimed_bytes
                if await percent() < until_percent:
                    break
    return ClearedImages(removed=tuple(removed), reclaimed_bytes=reclaimed_bytes)
