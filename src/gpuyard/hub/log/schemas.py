from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from gpuyard.hub.api.fields import Answer, Line, Moment
from gpuyard.hub.log.tables import Outcome
from gpuyard.hub.log.words import words_asked

MAX_WORDS = 6
MAX_ID = 2**62
Source = Literal["user", "system"]


class LogEntry(Answer):
    id: int
    at: datetime
    actor: str
    address: str | None
    action: str
    target: str | None
    target_kind: str | None
    target_id: str | None
    owner: str | None = Field(description="Whose the target is.")
    server_name: str | None = Field(description="Where its container or task was, unless that server is deleted.")
    server_id: str | None
    outcome: Outcome
    detail: str | None


def _few_words(search: str) -> str:
    if len(words_asked(search)) > MAX_WORDS:
        raise ValueError(f"must have at most {MAX_WORDS} words")
    return search


class Filters(BaseModel):
    """An entry meets all that are given."""

    since: Moment | None = None
    until: Moment | None = Field(default=None, description="Entries before this time.")
    user: Line | None = Field(default=None, description="A username: what they did, and what befell their work.")
    server_id: Line | None = Field(default=None, description="Entries about the server, and about the work on it.")
    action: Line | None = Field(default=None, description="Such as `task.failed`, or all of `task`.")
    source: Source | None = Field(default=None, description="`system` is what happened by itself.")
    outcome: Outcome | None = None
    about: Line | None = Field(default=None, description="The id of anything, or the name of an image.")
    search: Annotated[Line, AfterValidator(_few_words)] | None = Field(
        default=None, description="Each word begins a word of the entry."
    )
    after: int = Field(default=0, ge=0, le=MAX_ID, description="Entries with a higher id, for following the log.")
