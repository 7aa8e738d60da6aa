"""Docker's images, and how much space they really take."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct, field
from msgspec.structs import replace

from gpuyard.agent.builds.maker import OWN_LABEL
from gpuyard.agent.docker.api import Api, DockerSaidNo, image_path
from gpuyard.agent.docker.request import SAVED_LABEL
from gpuyard.agent.edges import Image
from gpuyard.protocol.builds import build_id_of
from gpuyard.protocol.cuda import CudaNeed, need_of
from gpuyard.protocol.facts import ImageFacts

Layers = tuple[str, ...]  # from the bottom up: Docker shares a layer only where all below it are shared too

_LATEST_S = 253402300799  # the year 9999; an image states its own date


class Summary(Struct, rename="pascal"):
    id: str
    created: int = 0
    size: int = -1
    parent_id: str = ""
    repo_tags: list[str] | None = None
    repo_digests: list[str] | None = None
    labels: dict[str, str] | None = None

    def image(self) -> Image:
        labels = self.labels or {}
        facts = ImageFacts(
            id=self.id,
            tags=tuple(tag for tag in self.repo_tags or () if not tag.startswith("<none>") and "@" not in tag),
            digests=tuple(digest for digest in self.repo_digests or () if not digest.startswith("<none>")),
            size_bytes=self.size if self.size >= 0 else None,
            created_at=datetime.fromtimestamp(self.created, UTC) if 0 < self.created < _LATEST_S else None,
            saved=bool(labels.get(SAVED_LABEL)) or any(map(build_id_of, self.repo_tags or ())),
            own=bool(labels.get(OWN_LABEL)),
        )
        return Image(facts=facts, parent_id=self.parent_id or None)


class _RootFs(Struct, rename="pascal"):
    layers: Layers = ()


class _Details(Struct):
    root_fs: _RootFs = field(name="RootFS")


class _Config(Struct, rename="pascal"):
    env: list[str] | None = None


class _Naming(Struct, rename="pascal"):
    config: _Config | None = None


class _Step(Struct, rename="pascal"):
    size: int


async def cuda_need(api: Api, name: str) -> CudaNeed | None:
    config = (await api.ask(_Naming, "GET", f"{image_path(name)}/json")).config
    return need_of(dict(variable.partition("=")[::2] for variable in (config and config.env) or ()))


async def with_needs(api: Api, images: list[Image], known: dict[str, CudaNeed | None]) -> list[Image]:
    """An image never changes, so each is asked once and kept in `known`."""
    ids = {image.facts.id for image in images}
    for image_id in ids - known.keys():
        with suppress(DockerSaidNo):  # removed meanwhile
            known[image_id] = await cuda_need(api, image_id)
    for image_id in known.keys() - ids:
        del known[image_id]
    return [replace(image, facts=replace(image.facts, cuda=known.get(image.facts.id))) for image in images]


async def list_images(api: Api) -> list[Image]:
    """Without the untagged steps of a build, which go with the image on top. Its parent is then the next below."""
    # The containerd store can fail this while an image is removed. Docker then shows as faulty until the next try.
    shown = await api.ask(list[Summary], "GET", "images/json")
    ids = {summary.id for summary in shown}
    if any(summary.parent_id and summary.parent_id not in ids for summary in shown):
        parents = {step.id: step.parent_id for step in await api.ask(list[Summary], "GET", "images/json", {"all": "1"})}
        for summary in shown:
            while summary.parent_id and summary.parent_id not in ids:
                summary.parent_id = parents.get(summary.parent_id, "")
    return sorted((summary.image() for summary in shown), key=lambda image: image.facts.id)


async def reclaimable_bytes(api: Api, image_ids: Collection[str]) -> int:
    kept: set[Layers] = set()
    doomed: dict[Layers, int] = {}
    for summary in await api.ask(list[Summary], "GET", "images/json"):
        try:
            layers = (await api.ask(_Details, "GET", f"images/{summary.id}/json")).root_fs.layers
            stacks = [layers[: height + 1] for height in range(len(layers))]
            if summary.id not in image_ids:
                kept.update(stacks)
                continue
            history = await api.ask(list[_Step], "GET", f"images/{summary.id}/history")
        except DockerSaidNo:
            continue  # removed meanwhile
        sizes = layer_sizes(layers, [step.size for step in reversed(history)])
        for stack, size in zip(stacks, sizes, strict=True):
            doomed[stack] = min(size, doomed.get(stack, size))
    return sum(size for stack, size in doomed.items() if stack not in kept)


def layer_sizes(layers: Layers, step_sizes: list[int]) -> list[int]:
    """The history gives 0 both for a step with no layer and for a layer with no bytes, such as a WORKDIR's.

    Where that leaves a choice, a size goes to the lowest layer that it can be. The sum is then right, and the space
    that a removal frees is never overstated.
    """
    sizes = [size for size in step_sizes if size > 0][: len(layers)]
    return sizes + [0] * (len(layers) - len(sizes))
