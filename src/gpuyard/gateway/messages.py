"""What the hub and its gateway ask each other. Both are the same version, so these are free to change."""

from msgspec import Raw, Struct

from gpuyard.gateway.line import raw
from gpuyard.protocol.facts import Problem

DOWNLOADS_PATH = "/downloads"


class Setup(Struct, frozen=True, kw_only=True):
    """The gateway's one argument."""

    line_fd: int
    folder: str
    host: str
    first_port: int
    last_port: int
    tls_cert: str | None
    tls_key: str | None


class Job(Struct, frozen=True):
    """An errand at one server. As the purpose of a ticket, it joins the ticket's holder to that tunnel."""

    server_id: str
    errand: Raw
    workload_id: str | None = None  # for whose sake, where the errand does not say


class Download(Struct, frozen=True):
    """The purpose of a ticket for a browser's own download."""

    job: Job
    path: bytes


def job(server_id: str, errand: Struct, workload_id: str | None = None) -> Job:
    return Job(server_id, raw(errand), workload_id)


# The hub asks.


class MainPort(Struct, frozen=True):
    """The answer is the port on which tunnels and tickets are taken."""


class Revoke(Struct, frozen=True):
    ticket: str
    problem: Problem


class Bridge(Struct, frozen=True, kw_only=True):
    """Join two servers' tunnels. The answer is the result in the target's Done."""

    id: str
    source: Job
    target: Job


# The gateway asks.


class Redeem(Struct, frozen=True):
    """The answer is Redeemed, if the ticket's purpose is of this kind. A ticket works once."""

    ticket: str
    kind: str


class Redeemed(Struct, frozen=True):
    user_id: str
    purpose: Raw


class Release(Struct, frozen=True):
    ticket: str


class Dial(Struct, frozen=True):
    """Have the server's agent dial for this job. The answer is null or, in a pool, the Way to take instead."""

    job: Job
    secret: str


class Carried(Struct, frozen=True):
    bridge_id: str
    total_bytes: int
