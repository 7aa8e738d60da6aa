from datetime import datetime
from typing import Annotated

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Body, Name

MAX_MEMBERS = 5000
Usernames = Annotated[list[Name], Field(max_length=MAX_MEMBERS)]


class NewProject(Body):
    name: Name
    members: Usernames = Field(default=[])


class ProjectChange(Body):
    name: Name | None = None
    members: Usernames | None = Field(default=None, description="All of them: whoever is left out is removed.")


class Project(Answer):
    id: str
    name: str
    members: list[str]
    created_at: datetime
