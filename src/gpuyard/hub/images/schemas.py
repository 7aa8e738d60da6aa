from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gpuyard.hub.api.fields import Answer, Body, Name
from gpuyard.hub.images.pulls import AT_ONCE
from gpuyard.hub.images.tables import Outcome
from gpuyard.hub.workloads.schemas import ImageName
from gpuyard.protocol.images import MAX_NAME_LENGTH


class Image(Answer):
    """One tag of an image. An image with no tag has a null repository and tag."""

    id: str
    repository: str | None
    tag: str | None
    size_bytes: int | None
    created_at: datetime | None
    in_use: bool


class Prune(Body):
    dry_run: bool = True
    only: list[Annotated[str, StringConstraints(max_length=MAX_NAME_LENGTH)]] | None = Field(
        default=None, max_length=10_000, description="The `removed` of a dry run: nothing else is deleted."
    )


class SparedImage(Answer):
    name: str
    reason_code: str
    reason: str


class Pruned(Answer):
    removed: list[str]
    reclaimed_bytes: int
    spared: list[SparedImage]


class ImageUse(Answer):
    size_bytes: int | None
    last_used_at: datetime | None = Field(description="Null where it has not been used since its server joined.")
    running: bool = Field(description="A container runs on it now.")
    container_count: int = Field(description="Running or not, whoever made them.")
    users: list[str] = Field(description="Of the containers that you may see.")
    unnamed_count: int = Field(description="The other containers.")


class FleetImage(ImageUse):
    name: str = Field(description="`repository:tag`; for an image with no tag, its digest or its id.")
    server_count: int
    version_count: int = Field(description="Above 1 where the name stands for different images on different servers.")
    cuda: str | None = Field(description="The CUDA version that it needs of a driver.")
    pinned: bool
    allowed: bool


class ImageCopy(ImageUse):
    server_id: str
    server_name: str
    online: bool
    image_id: str
    created_at: datetime | None
    driver_too_old: bool


class CatalogueImage(Answer):
    name: str
    family: str
    purpose: str
    cuda: str | None
    allowed: bool
    server_count: int = Field(description="The servers that hold it.")
    too_old_count: int = Field(description="The servers whose driver is too old for it.")


class ImagePin(Body):
    image: ImageName
    pinned: bool = True


ServerIds = Annotated[list[Name] | None, Field(min_length=1, max_length=10_000, description="All, unless given.")]


class ImageDeletion(Body):
    image: ImageName
    server_ids: ServerIds = None


class DeletedCopy(Answer):
    server_id: str
    server_name: str
    deleted: bool
    reclaimed_bytes: int = 0
    reason: str | None = Field(default=None, description="Why it stays.")
    reason_code: str | None = None


class DeletedImage(Answer):
    servers: list[DeletedCopy]


class NewImagePull(Body):
    image: ImageName
    server_ids: ServerIds = None
    at_once: int = Field(default=AT_ONCE, ge=1, le=100, description="How many servers pull at the same time.")


class ImagePull(Answer):
    id: str
    image: str
    user: str
    created_at: datetime
    state: Literal["pulling"] | Outcome
    server_count: int
    succeeded_count: int
    failed_count: int
    reason: str | None = Field(description="Of one of the failures.")


class ServerPull(Answer):
    server_id: str
    server_name: str
    state: Literal["waiting", "pulling"] | Outcome
    done_bytes: int | None
    total_bytes: int | None
    reason: str | None
    reason_code: str | None


class ImagePullDetails(ImagePull):
    servers: list[ServerPull]
