from datetime import datetime
from typing import Annotated, get_args

from pydantic import Field, StringConstraints

from gpuyard.hub.api.fields import Answer, Body, Name, satisfying
from gpuyard.hub.health.troubles import Kind

Url = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=4096),
    satisfying(r"[^\s\x00-\x1f]*", "must be one URL, with any space written as %20"),
    Field(description="An Apprise URL. It is never shown again."),
]
Kinds = Annotated[list[Kind], Field(min_length=1, max_length=100)]


class Alert(Answer):
    id: int
    kind: Kind
    server_id: str = Field(description="Empty where it is about the hub itself.")
    server_name: str
    gpu_uuid: str | None
    gpu_ordinal: int | None
    cause: str
    cure: str | None
    command: str | None
    started_at: datetime
    ended_at: datetime | None
    ending: str | None = Field(description="Why it ended, where it was not mended.")


class AlertSummary(Answer):
    open_count: int
    open: list[Alert] = Field(description="The newest 50.")
    ended: list[Alert] = Field(description="The last 10 to end.")


class NewAlertChannel(Body):
    name: Name
    url: Url
    kinds: Kinds = Field(default_factory=lambda: list(get_args(Kind)), description="By default, every kind.")


class AlertChannelChange(Body):
    name: Name | None = None
    url: Url | None = None
    kinds: Kinds | None = None


class AlertChannel(Answer):
    id: str
    name: str
    service: str
    kinds: list[Kind]
    last_sent_at: datetime | None
    last_error: str | None = Field(description="Null once a message has gone through.")
    last_error_at: datetime | None
