"""Questions and one-off actions, each with its answer. Unlike an order, a call is lost with its connection."""

from typing import Literal

from msgspec import Raw, Struct

from gpuyard.protocol.builds import BuildCall
from gpuyard.protocol.drills import Drill
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.homes import HomeRequest
from gpuyard.protocol.images import Login
from gpuyard.protocol.load import ReadLoad
from gpuyard.protocol.recall import Recall
from gpuyard.protocol.workloads import PullProgress

MAX_LOG_BYTES = 1024 * 1024
TUNNEL_PATH = "/tunnel"


class ReadLog(Struct, frozen=True, kw_only=True, tag="read-log"):
    workload_id: str
    tail: int  # at most this many of the newest lines
    after: str | None = None  # the cursor of an earlier answer: only what came since


class LogText(Struct, frozen=True, kw_only=True):
    text: str  # at most MAX_LOG_BYTES
    cursor: str | None


class ClearImages(Struct, frozen=True, kw_only=True, tag="clear-images"):
    """Delete the images that no container uses, except saved ones and those that an order or `needed` names."""

    dry_run: bool
    needed: tuple[str, ...] = ()  # by waiting work, as users typed them
    pinned: tuple[str, ...] = ()
    only: tuple[str, ...] | None = None  # what a dry run showed: nothing else may go


class TidyImages(Struct, frozen=True, kw_only=True, tag="tidy-images"):
    """As ClearImages, of the images that have been unused for so long. The answer is ClearedImages."""

    unused_for_s: int
    # Percentages of the images' disk: only if it is as full as the first, and only until it is below the second.
    pressure: tuple[int, int] | None = None
    needed: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()


class PullImage(Struct, frozen=True, kw_only=True, tag="pull-image"):
    """Begin this pull unless it has begun, and answer with its PullState within a second or so."""

    pull_id: str
    name: str
    login: Login | None = None


class PullState(Struct, frozen=True, kw_only=True):
    ended: bool
    progress: PullProgress | None = None
    problem: Problem | None = None


class CancelPull(Struct, frozen=True, kw_only=True, tag="cancel-pull"):
    """The answer is null."""

    pull_id: str


class TryLogin(Struct, frozen=True, kw_only=True, tag="try-login"):
    """Have the engine sign in to a registry, and keep nothing. The answer is null."""

    login: Login


class SparedImage(Struct, frozen=True, kw_only=True):
    name: str
    reason_code: str  # in-use, pinned, needed, saved, or refused (by the engine)
    reason: str


class ClearedImages(Struct, frozen=True, kw_only=True):
    removed: tuple[str, ...]  # each `repository:tag`, or the id of an image with no tag
    reclaimed_bytes: int
    spared: tuple[SparedImage, ...] = ()


class Ping(Struct, frozen=True, kw_only=True, tag="ping"):
    """The answer is null."""


class RunChecks(Struct, frozen=True, kw_only=True, tag="run-checks"):
    """Run the doctor now. The answer is the new Checkup."""


class ShutDown(Struct, frozen=True, kw_only=True, tag="shut-down"):
    """Ask the operating system to power off or reboot, gracefully. The answer, null, is sent before it begins."""

    reboot: bool


class ReadPresence(Struct, frozen=True, kw_only=True, tag="read-presence"):
    """The answer is a Presence."""


class Presence(Struct, frozen=True, kw_only=True):
    logins: int | None  # on the host itself; None where that cannot be told
    connections: int  # through the gateway: terminals, pages, files, and images or homes on their way


class Wake(Struct, frozen=True, kw_only=True, tag="wake"):
    """Send a Wake-on-LAN packet for a neighbour. The address must lie on one of the agent's own networks."""

    mac_address: str
    address: str
    port: int


class SetMigMode(Struct, frozen=True, kw_only=True, tag="set-mig-mode"):
    """The agent remembers the mode, and sets it again after a reboot where the GPU has forgotten it."""

    gpu_uuid: str
    enabled: bool


class MigModeSet(Struct, frozen=True, kw_only=True):
    """Sent after a Report that shows the outcome."""

    outcome: Literal["done", "reset-needed", "reboot-needed"]


class SetDrill(Struct, frozen=True, kw_only=True, tag="set-drill"):
    """The answer is null."""

    drill: Drill
    active: bool


class OpenTunnel(Struct, frozen=True, kw_only=True, tag="open-tunnel"):
    """Dial TUNNEL_PATH at the gateway, with the secret as a bearer token. The answer, null, is sent once connected."""

    port: int  # on the hub's host
    url: str | None = None  # in place of that, behind a proxy
    secret: str
    errand: Raw  # one of `errands`


Request = (
    Ping
    | ReadLoad
    | ReadLog
    | Recall
    | ClearImages
    | TidyImages
    | PullImage
    | CancelPull
    | TryLogin
    | RunChecks
    | ShutDown
    | ReadPresence
    | Wake
    | SetMigMode
    | SetDrill
    | OpenTunnel
    | HomeRequest
    | BuildCall
)
