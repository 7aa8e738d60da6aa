from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer


class Backup(Answer):
    name: str
    size_bytes: int
    made_at: datetime


class BackupStatus(Answer):
    folder: str = Field(description="On the hub's machine.")
    running: bool
    last_at: datetime | None
    last_problem: str | None = Field(description="Why the last one failed.")
    last_file: str | None = Field(description="Its name in the folder, if it succeeded.")
    next_at: datetime | None


class RestoreStatus(Answer):
    holding: bool = Field(description="The work that waited in the backup does not start yet, and no home is made.")
    backup_made_at: datetime | None = Field(description="Null where the hub was never restored.")
    awaited_servers: list[str] = Field(description="Those that have yet to tell what they did after the backup.")
    unknown_agents: list[str] = Field(description="The addresses of those that joined after it. Add them again.")


class LaggingAgent(Answer):
    server_id: str
    server_name: str
    status: Literal["online", "offline"]
    agent_version: str
    hub_version: str
