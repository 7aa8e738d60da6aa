"""Images that people save or build: their names, and how they are made and carried."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from gpuyard.gpu.reading import Figure
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.images import Login
from gpuyard.protocol.workloads import Owner

# Both endings are reserved, so no public registry can ever have either name.
TYPED_PREFIX = "gpuyard.local/"  # then OWNER/NAME:TAG, which only the hub knows
TAG_PREFIX = "gpuyard.invalid/own:"  # then a build's id: the one tag on servers, so a build never replaces another
MAX_CONTEXT_BYTES = 2_000_000_000
MAX_DOCKERFILE_LENGTH = 100_000
MAX_LOG_LENGTH = 300_000

BuildId = Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
ImageId = Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]
_OWN_NAME = re.compile(r"gpuyard\.(?:local|invalid)(?::\d+)?/", re.IGNORECASE)


def is_own_name(name: str) -> bool:
    return _OWN_NAME.match(name) is not None


def tag_of(build_id: str) -> str:
    return TAG_PREFIX + build_id


def build_id_of(tag: str) -> str | None:
    return tag.removeprefix(TAG_PREFIX) if tag.startswith(TAG_PREFIX) else None


class Tail(Struct, frozen=True, kw_only=True):
    """The end of a log."""

    text: str = ""
    end: int = 0  # the length of all that was ever written

    def plus(self, more: str) -> "Tail":
        return Tail(text=(self.text + more)[-MAX_LOG_LENGTH:], end=self.end + len(more))

    def after(self, cursor: int) -> "Tail":
        return Tail(text=self.text[max(0, cursor - self.end + len(self.text)) :], end=self.end)


class Base(Struct, frozen=True, kw_only=True):
    """An image that the hub lets a build use."""

    name: str  # as the server knows it
    login: Login | None = None
    content_id: ImageId | None = None  # of an own image


class FromContainer(Struct, frozen=True, kw_only=True, tag="container"):
    workload_id: str


class FromDockerfile(Struct, frozen=True, kw_only=True, tag="dockerfile"):
    text: str
    args: dict[str, str] = {}
    bases: dict[str, Base] = {}  # by their names in the Dockerfile
    has_context: bool = False  # it comes by TakeContext
    use_cache: bool = True
    cpus: Annotated[float, Meta(gt=0)]
    memory_mib: Annotated[int, Meta(gt=0)]


class Outcome(Struct, frozen=True, kw_only=True):
    image_id: ImageId | None = None  # Docker's, on this server
    content_id: ImageId | None = None  # the same in each of Docker's image stores; the hub then names the image by it
    size_bytes: Figure | None = None
    problem: Problem | None = None  # set where `image_id` is None


class BuildNews(Struct, frozen=True, kw_only=True):
    log: Tail
    outcome: Outcome | None = None


# Calls. Unless it says otherwise, the answer is null.


class BeginBuild(Struct, frozen=True, kw_only=True, tag="begin-build"):
    """It goes on by itself, also while the link is down."""

    build_id: BuildId
    owner: Owner
    source: FromContainer | FromDockerfile
    time_limit_s: float


class FollowBuild(Struct, frozen=True, kw_only=True, tag="follow-build"):
    """The answer, BuildNews, waits a few seconds for something new."""

    build_id: BuildId
    after: int


class CancelBuild(Struct, frozen=True, kw_only=True, tag="cancel-build"):
    build_id: BuildId


class DropBuild(Struct, frozen=True, kw_only=True, tag="drop-build"):
    """Remove its image, unless a container uses it."""

    build_id: BuildId


class PushBuild(Struct, frozen=True, kw_only=True, tag="push-build"):
    build_id: BuildId
    repository: str  # the tag there is the build's id
    login: Login | None = None


class PullBuild(Struct, frozen=True, kw_only=True, tag="pull-build"):
    build_id: BuildId
    content_id: ImageId
    repository: str
    login: Login | None = None


class BuildHeldUp(Struct, frozen=True, kw_only=True, tag="build-held-up"):
    """Why an image that the server awaits has not come."""

    build_id: BuildId
    problem: Problem
    final: bool


BuildCall = BeginBuild | FollowBuild | CancelBuild | DropBuild | PushBuild | PullBuild | BuildHeldUp


# Errands.


class TakeContext(Struct, frozen=True, kw_only=True, tag="take-context"):
    """The client sends a tar archive and EndOfData. The agent answers Done."""

    build_id: BuildId


class SendBuild(Struct, frozen=True, kw_only=True, tag="send-build"):
    build_id: BuildId


class ReceiveBuild(Struct, frozen=True, kw_only=True, tag="receive-build"):
    build_id: BuildId
    content_id: ImageId
    size_bytes: Figure | None = None
