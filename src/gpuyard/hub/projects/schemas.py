from datetime import datetime
from typing import Annotated

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Body, Name
from gpuyard.hub.quotas.settings import GpuQuota

MAX_MEMBERS = 5000
Usernames = Annotated[list[Name], Field(max_length=MAX_MEMBERS)]


class NewProject(Body):
    name: Name
    members: Usernames = Field(default=[])
    managers: Usernames = Field(default=[], description="They are members too. A manager who adds it is one.")
    quota_gpus: GpuQuota | None = Field(default=None, description="The most GPUs that its work holds at once.")


class ProjectChange(Body):
    name: Name | None = None
    members: Usernames | None = Field(default=None, description="Whoever is left out is removed, but for managers.")
    managers: Usernames | None = Field(default=None, description="Whoever is left out no longer manages it.")
    quota_gpus: GpuQuota | None = Field(default=None, description="Null: no quota. Left out: as it is.")


class Project(Answer):
    id: str
    name: str
    members: list[str]
    managers: list[str] = Field(description="Those of its members who run it.")
    quota_gpus: float | None
    created_at: datetime
