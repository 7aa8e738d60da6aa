from typing import Annotated

from pydantic import Field, StringConstraints

from gpuyard.hub.api.fields import Answer, Body, Name, satisfying

MAX_SHARES = 1000
KEEP_PREFIX = "Whether the app answers under its base path, as Jupyter does, and not under /."


class PortChange(Body):
    """What is left out stays as it is."""

    keep_prefix: bool | None = Field(default=None, description=KEEP_PREFIX)
    users: list[Name] | None = Field(default=None, max_length=MAX_SHARES, description="All usernames to share it with.")
    project_ids: list[Name] | None = Field(default=None, max_length=MAX_SHARES)


class PageRequest(Body):
    path: Annotated[
        str, StringConstraints(max_length=8000), satisfying(r"[!-~]*", "must be percent-encoded, as in a URL")
    ] = Field(default="", description="Where to begin, below the base path, with its query.")


class NamedProject(Answer):
    id: str
    name: str


class Port(Answer):
    port: int
    name: str | None = Field(description="The template's, where this is the port of its app.")
    base_path: str
    keep_prefix: bool = Field(description=KEEP_PREFIX)
    users: list[str]
    projects: list[NamedProject]
    link: str = Field(description="It asks whoever follows it to sign in, so it is no secret.")


class SharedPort(Answer):
    container_id: str
    container_name: str
    owner: str
    running: bool
    port: int
    name: str | None
    link: str
