"""Clearing images. The engine's prune has no dry run and knows nothing of waiting work, so each is chosen here."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from gpuyard.agent.edges import Container, Engine, EngineRefused, Image
from gpuyard.protocol.calls import ClearedImages, ClearImages, SparedImage
from gpuyard.protocol.images import canonical

_REASONS = {
    "in-use": "A container uses it.",
    "pinned": "An admin has pinned it.",
    "needed": "Waiting work needs it.",
    "saved": "gpuyard saved or built it here, so it may exist nowhere else.",
}
_PARENT_REASON = "An image that stays is built on it."


async def clear_images(engine: Engine, request: ClearImages, ordered: Iterable[str]) -> ClearedImages:
    images = {image.facts.id: image for image in await engine.images()}
    wanted = {"pinned": request.pinned, "needed": (*request.needed, *ordered)}
    kept = _kept(images, await engine.containers(), {code: set(map(canonical, each)) for code, each in wanted.items()})
    spared = [
        SparedImage(name=name, reason_code=code, reason=reason)
        for image_id, (code, reason) in kept.items()
        for name in _listed_names(images[image_id])
    ]
    # Children first: the engine keeps a parent for as long as it has one.
    doomed = sorted(
        (image for image in images.values() if image.facts.id not in kept),
        key=lambda image: -len(list(_lineage(images, image.facts.id))),
    )
    chosen = [
        (image, name)
        for image in doomed
        for name in _listed_names(image)
        if request.only is None or name in request.only
    ]
    freed = _freed(images, {name for _, name in chosen})
    reclaimed_bytes = await engine.reclaimable_bytes(freed) if freed else 0
    if request.dry_run:
        return ClearedImages(removed=tuple(n for _, n in chosen), reclaimed_bytes=reclaimed_bytes, spared=tuple(spared))

    removed = []
    for image, name in chosen:
        try:
            await _remove(engine, image, name)
            removed.append(name)
        except EngineRefused as error:
            spared.append(SparedImage(name=name, reason_code="refused", reason=str(error)))
    if left := freed.intersection(image.facts.id for image in await engine.images()):
        reclaimed_bytes = max(0, reclaimed_bytes - await engine.reclaimable_bytes(left))
    return ClearedImages(removed=tuple(removed), reclaimed_bytes=reclaimed_bytes, spared=tuple(spared))


async def _remove(engine: Engine, image: Image, name: str) -> None:
    if not image.facts.tags:
        # An id is refused while digests from several repositories name the image.
        with suppress(EngineRefused):
            for digest in image.facts.digests:
                await engine.remove_image(digest)
    await engine.remove_image(name)


def _kept(
    images: dict[str, Image], containers: list[Container], wanted: dict[str, set[str]]
) -> dict[str, tuple[str, str]]:
    in_use = {container.image_id for container in containers}
    kept = {}
    for image_id, image in images.items():
        names = {canonical(name) for name in (*image.facts.tags, *image.facts.digests)}
        codes = ["in-use"] if image_id in in_use else []
        codes += [code for code, each in wanted.items() if names & each or any(_names_id(n, image_id) for n in each)]
        codes += ["saved"] if image.facts.saved else []
        if codes:
            kept[image_id] = codes[0], _REASONS[codes[0]]
    for image_id, (code, _) in list(kept.items()):
        for ancestor_id in _lineage(images, image_id):
            kept.setdefault(ancestor_id, (code, _PARENT_REASON))
    return kept


def _names_id(name: str, image_id: str) -> bool:
    digits = name.removeprefix("sha256:").removesuffix(":latest")
    return len(digits) >= 12 and image_id.startswith(f"sha256:{digits}")


def _lineage(images: dict[str, Image], image_id: str | None) -> Iterator[str]:
    while image_id in images:
        yield image_id
        image_id = images[image_id].parent_id


def _freed(images: dict[str, Image], names: set[str]) -> set[str]:
    staying = (image_id for image_id, image in images.items() if not names.issuperset(_listed_names(image)))
    return set(images).difference(*(_lineage(images, image_id) for image_id in staying))


def _listed_names(image: Image) -> tuple[str, ...]:
    return image.facts.tags or (image.facts.id,)
