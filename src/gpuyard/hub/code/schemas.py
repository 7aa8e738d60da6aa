from typing import Annotated

from pydantic import Field, StringConstraints

from gpuyard.hub.api.fields import Answer, Body, satisfying
from gpuyard.protocol.results import CODE_ID, MAX_CODE_TAR_BYTES

CodeId = Annotated[
    str, StringConstraints(max_length=64), satisfying(CODE_ID, "must be a SHA-256, in 64 lower-case hexadecimal digits")
]


class NewCode(Body):
    id: CodeId = Field(description="The SHA-256 of an uncompressed tar, in which each folder precedes its contents.")
    size_bytes: int = Field(ge=1, le=MAX_CODE_TAR_BYTES, strict=True)


class CodeOffer(Answer):
    id: str
    upload_url: str | None = Field(description="A ticket for a WebSocket that takes the tar; null where it is stored.")
