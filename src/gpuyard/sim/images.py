"""The images of simulated engines, and the registry that has every image but those named `does-not-exist`."""

import asyncio
import hashlib
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from gpuyard.agent.edges import EngineRefused
from gpuyard.protocol.builds import is_own_name
from gpuyard.protocol.cuda import CudaNeed, need_of
from gpuyard.protocol.facts import ImageFacts
from gpuyard.protocol.images import canonical
from gpuyard.protocol.workloads import PullProgress
from gpuyard.sim.blueprint import CUDA, NOTEBOOK, PYTORCH, VLLM, Blueprint
from gpuyard.sim.programs import fraction

_PULL_STEPS = 15
_PULL_STEP_S = 0.2
_NEWEST = datetime(2025, 10, 1, tzinfo=UTC)
_SIZES_MB = {PYTORCH: 7_690, VLLM: 25_600, NOTEBOOK: 9_840, CUDA: 3_410, "ubuntu:24.04": 78}
_LEFTOVERS = (
    ("tensorflow/tensorflow:2.16.1-gpu",),
    ("nvcr.io/nvidia/pytorch:24.05-py3",),
    ("registry.example:5000/vision-lab/detector:v3", "registry.example:5000/vision-lab/detector:latest"),
    ("ubuntu:24.04", "ubuntu:latest"),
)


def is_published(name: str) -> bool:
    return "does-not-exist" not in name and not is_own_name(name)


def published(name: str, *aliases: str) -> ImageFacts:
    """The same name gives the same image on every server."""
    name = canonical(name)
    return ImageFacts(
        id=f"sha256:{hashlib.sha256(name.encode()).hexdigest()}",
        tags=() if "@" in name else (name, *aliases),
        digests=(name,) if "@" in name else (),
        size_bytes=_SIZES_MB.get(name, 900 + int(9_000 * fraction(name))) * 1_000_000,
        created_at=_NEWEST - timedelta(hours=int(9_000 * fraction(name))),
        cuda=_need(name),
    )


def _need(name: str) -> CudaNeed | None:
    """NVIDIA's own images state the version in their tag, and make exceptions for long-lived data-centre drivers."""
    if not (match := re.search(r"nvidia/cuda:([0-9]+)\.[0-9]+", name)):
        return None
    exceptions = {"11": " brand=tesla,driver>=470", "12": " brand=tesla,driver>=535"}.get(match[1], "")
    return need_of({"NVIDIA_REQUIRE_CUDA": f"cuda>={match[0].partition(':')[2]}{exceptions}"})


def past_uses(blueprint: Blueprint) -> dict[str, datetime]:
    now = datetime.now(UTC)
    return {
        image.id: now
        - timedelta(days=(3 if image.tags[:1] == (PYTORCH,) else 90) * fraction(image.id + blueprint.name))
        for image in preinstalled(blueprint)
    }


def preinstalled(blueprint: Blueprint) -> list[ImageFacts]:
    names = {PYTORCH, NOTEBOOK, CUDA, *(job.image for job in blueprint.outside if job.image)}
    images = [published(name) for name in sorted(names)]
    if blueprint.idle:
        return images
    images += [published(*tags) for place, tags in enumerate(_LEFTOVERS) if (place + blueprint.number) % 3]
    old = published(f"old-build:{blueprint.number}")
    return [*images, ImageFacts(id=old.id, size_bytes=old.size_bytes, created_at=old.created_at)]


async def download(name: str, progress: Callable[[PullProgress], None]) -> ImageFacts:
    await asyncio.sleep(_PULL_STEP_S)
    if not is_published(name):
        raise EngineRefused("image-not-found", f"The image {name} does not exist; check its name and tag.")
    image = published(name)
    packed_bytes = (image.size_bytes or 0) // 2
    for step in range(1, _PULL_STEPS + 1):
        progress(PullProgress(done_bytes=packed_bytes * step // _PULL_STEPS, total_bytes=packed_bytes))
        await asyncio.sleep(_PULL_STEP_S)
    return image
