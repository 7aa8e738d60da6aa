from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuyard.hub.api.fields import Answer, Body, Name
from gpuyard.hub.tasks.schemas import NewTask
from gpuyard.hub.workloads.schemas import ImageName, Work


class Draft(NewTask):
    """The body of POST /tasks or of POST /containers. It needs no image yet."""

    image: ImageName = Field(default_factory=str)
    template_id: Name | None = None
    wait: bool = False


class Wanted(Body):
    """Which part of the queue and of the timeline."""

    owner: Name | None = Field(default=None, description="Only this user's waiting work.")
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=100, ge=0, le=1000)
    server: str = Field(default="", max_length=200, description="Part of a server's name or of a GPU model.")
    server_offset: int = Field(default=0, ge=0, le=10**9)
    server_limit: int = Field(default=25, ge=0, le=200)


class AskedSize(Answer):
    """Fields of a request."""

    gpus: int
    servers: int
    gpu_models: list[str]
    gpu_share: float | None
    gpu_memory_mib: int | None
    mig_profile: str | None
    cpus: float | None
    memory_mib: int | None
    time_limit_s: int | None


class Outlook(Answer):
    reason: str | None
    reason_code: str | None
    estimated_start: datetime | None
    no_estimate_reason: str | None = Field(description="Why there is no estimated_start.")


class Offer(Outlook):
    size: AskedSize = Field(description="To take the offer, put these into the request.")
    label: str = Field(examples=["2 GPUs"])
    starts_now: bool
    must_leave_at: datetime | None = Field(description="Where it starts now: when someone's booking will stop it.")


class Preview(Offer):
    possible: bool = Field(description="False where it could never start as it is, and would be refused.")
    sooner: list[Offer] = Field(
        description="Smaller or shorter requests, each of which starts sooner than the one before."
    )
    nearest: Offer | None = Field(description="Where it is not possible: the nearest request that is.")


class QueuedWork(Work):
    mine: bool = Field(description="You can open it.")


class Waiter(QueuedWork, Outlook):
    position: int = Field(description="In the order of turns, from 1.")
    project_name: str | None
    sweep_id: str | None
    size: AskedSize
    label: str = Field(examples=["2 GPUs"])
    priority: int
    urgent: bool
    preemptible: bool
    time_limit_s: int | None
    since: datetime


class Standing(Answer):
    id: str
    name: str
    gpus: float = Field(description="Held now. A share or a MIG instance counts as its part of a GPU.")
    quota_gpus: float | None
    waiting: int
    recent_gpus: float | None = Field(description="A fading mean of what a user held. The least goes first.")


class Span(QueuedWork):
    """Work on a GPU. Shares and MIG instances overlap."""

    forecast: bool = Field(description="It waits, and is likely to run here.")
    start: datetime
    end: datetime | None = Field(description="When it is likely to end; null where that cannot be known.")
    share: float = Field(description="Its part of the GPU.")
    preemptible: bool


class BookedSpan(Answer):
    """While it lasts, the GPU is for its holder's work alone."""

    booking_id: str
    name: str
    holder: str = Field(description="A username, or a project's name.")
    start: datetime
    end: datetime


class GpuLine(Answer):
    uuid: str
    model: str | None
    state: Literal["free", "held", "allocated", "shared", "mig", "outside", "cordoned", "unavailable"] = Field(
        description="`held`: nothing runs on it, but it is kept for a request that waits."
    )
    spans: list[Span]
    bookings: list[BookedSpan] = Field(description="Those of the next seven days.")


class ServerLines(Answer):
    id: str
    name: str
    closed: str | None = Field(description="Why it takes no work, worded to follow its name.")
    gpus: list[GpuLine]


class Queue(Answer):
    at: datetime
    waiting: list[Waiter] = Field(description="Tasks that wait for a start time or another task are not here yet.")
    waiting_count: int = Field(description="Of all that the filter matches.")
    users: list[Standing] = Field(description="You, and those who hold, wait or lately held, the most first.")
    projects: list[Standing] = Field(description="Those with work or a quota.")
    timeline: list[ServerLines]
    server_count: int = Field(description="Of all that the filter matches.")
