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
    quota_gpus: GpuQuota | None = Field(default=None, description="The most GPUs that its work holds at once.")


class ProjectChange(Body):
    name: Name | None = None
    members: Usernames | None = Field(default=None, description="All of them: whoever is left out is removed.")
    quota_gpus: GpuQuota | None = Field(default=None, description="Null: no quota. Left out: as it is.")


class Project(Answer):
    id: str
    name: str
    members: list[str]
    quota_gpus: float | None
    created_at: datetime
