from typing import Annotated

from pydantic import Field, StringConstraints

from gpuyard.hub.api.fields import Answer, Body, Name, satisfying
from gpuyard.hub.folders.paths import HostPath
from gpuyard.protocol.mounts import FOLDER_NAME

FolderName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=64),
    satisfying(FOLDER_NAME, "must start with a letter or digit, and hold at most 64 letters, digits and . _ -"),
]


class NewFolder(Body):
    name: FolderName
    path: HostPath
    read_only: bool = True
    project_id: Name | None = Field(default=None, description="Null: for everyone's work.")


class Lack(Answer):
    server_name: str
    reason: str


class Folder(Answer):
    id: str
    name: str
    path: str | None = Field(description="On the servers. Only admins see it.")
    mounted_at: str
    read_only: bool
    project_id: str | None
    project_name: str | None
    server_count: int = Field(description="The online servers that have it.")
    lacking: list[Lack] = Field(description="Up to 20 online servers that do not. Only admins see them.")
