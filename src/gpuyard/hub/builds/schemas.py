import re
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from gpuyard.hub.api.fields import Answer, Body, Name, satisfying
from gpuyard.hub.builds.tables import BuildState, Origin, Visibility
from gpuyard.hub.images.schemas import ImageUse
from gpuyard.protocol.builds import MAX_CONTEXT_BYTES, MAX_DOCKERFILE_LENGTH

_SHORT_NAME = re.compile(r"(?:gpuyard\.local/[^/]+/)?[a-z0-9]+(?:(?:[._]|-+)[a-z0-9]+)*(?::\w[\w.-]{0,63})?", re.ASCII)


def _short_name(name: str) -> str:
    if not _SHORT_NAME.fullmatch(name):
        raise ValueError("must hold only a-z, 0-9 and . _ -, and may end in a tag, such as thesis or thesis:v2")
    return name


ShortName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=160), AfterValidator(_short_name)]
ArgName = Annotated[
    str,
    StringConstraints(max_length=100),
    satisfying(r"[A-Za-z_][A-Za-z0-9_]*", "must hold only letters, digits and _"),
]


class Saving(Body):
    name: ShortName = Field(description="Such as `thesis:v2`. An image of yours with this name is replaced.")


class Building(Saving):
    dockerfile: Annotated[str, StringConstraints(max_length=MAX_DOCKERFILE_LENGTH)]
    args: dict[ArgName, Annotated[str, StringConstraints(max_length=2000)]] = Field(
        default={}, max_length=50, description="Values for ARG. They stay readable in the image."
    )
    use_cache: bool = True
    server_id: Name | None = None
    context_bytes: int | None = Field(
        default=None,
        ge=0,
        le=MAX_CONTEXT_BYTES,
        description="With it, the build waits for a tar archive: see POST /own-images/{id}/context.",
    )


class Sharing(Body):
    visibility: Visibility
    project_id: Name | None = Field(default=None, description="Needed with `project`.")


class Holder(Answer):
    id: str
    name: str
    online: bool


class OwnImageView(Answer):
    """`state`, `reason`, `origin` and `started_at` are of the latest try. An earlier one works until it is `ready`."""

    id: str
    name: str
    owner: str
    visibility: Visibility
    project_id: str | None
    project_name: str | None
    state: BuildState
    reason: str | None
    reason_code: str | None
    origin: Origin
    started_at: datetime
    usable: bool
    image_id: str | None
    size_bytes: int | None
    made_at: datetime | None
    servers: list[Holder]
    in_registry: bool
    registry_problem: str | None


class ListedOwnImage(OwnImageView, ImageUse):
    """Its use is that of the version which new containers get."""


class BuildLog(Answer):
    text: str
    cursor: int
    state: BuildState
    reason: str | None


class BuildSource(Answer):
    dockerfile: str | None
    container_name: str | None
