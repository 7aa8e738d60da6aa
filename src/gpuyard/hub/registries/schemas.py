import re
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from gpuyard.hub.api.fields import Answer, Body, Line, Name
from gpuyard.protocol.images import is_host, is_image_name, locate

MAX_SECRET_LENGTH = 16_384  # some clouds take a whole key file as the password


def _address(text: str) -> str:
    text = re.sub(r"^https?://|(/v[12])?/*$", "", text.lower())
    if not (is_host(text.partition("/")[0]) and is_image_name(f"{text}/any/image")):
        raise ValueError("must be a registry's host, perhaps with a path, such as ghcr.io or ghcr.io/vision-lab")
    return "/".join(locate(f"{text}/any/image")).removesuffix("/any/image")


Address = Annotated[Line, AfterValidator(_address), Field(examples=["ghcr.io/vision-lab"])]
Username = Annotated[Line, StringConstraints(min_length=1)]
Secret = Annotated[str, StringConstraints(min_length=1, max_length=MAX_SECRET_LENGTH)]


class NewRegistry(Body):
    address: Address
    username: Username
    password: Secret
    project_id: Name | None = Field(default=None, description="Only its members may use images from this address.")


class RegistryChange(Body):
    """A new address forgets the password, unless one is given with it."""

    address: Address | None = None
    username: Username | None = None
    password: Secret | None = None
    project_id: Name | None = Field(default=None, description="Null opens it to everyone.")


class Registry(Answer):
    id: str
    address: str
    username: str
    has_password: bool
    project_id: str | None
    project_name: str | None
    created_at: datetime


class RegistryTest(Body):
    server_id: Name | None = Field(default=None, description="Any server that is online, unless given.")


class RegistryTested(Answer):
    server_id: str
    server_name: str
