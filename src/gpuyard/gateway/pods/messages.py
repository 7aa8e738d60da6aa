"""What the hub and its gateway ask each other about pods."""

from typing import Any

from msgspec import Struct

from gpuyard.kube.credentials import Credentials
from gpuyard.kube.launch import MAIN

OUTPUTS_LOST = "outputs-lost"  # the code of a refusal that is final; its text follows "as"


class Namespace(Struct, frozen=True):
    credentials: Credentials
    name: str


class InPod(Struct, frozen=True, tag=True):
    """An answer to Dial: no agent dials, and the errand is for this pod."""

    namespace: Namespace
    name: str
    container: str = MAIN
    outputs: str = ""  # as in a claim


class InClaim(Struct, frozen=True, tag=True):
    """An answer to Dial: the errand is for files in a volume claim, which this pod would mount."""

    namespace: Namespace
    helper: dict[str, Any]
    outputs: str = ""  # the run's folder among those of outputs


Way = InPod | InClaim


# The hub asks.


class ReadPodLog(Struct, frozen=True, kw_only=True):
    """The answer is a LogText."""

    pod: InPod
    uid: str
    tail: int
    after: str | None


class TakePodLog(Struct, frozen=True, kw_only=True):
    """The answer comes once all that can be had of the log is on the disk, and is its size."""

    workload_id: str
    folder: str
    cap_bytes: int


# The gateway asks.


class FindPod(Struct, frozen=True):
    """The answer is an InPod, or null where the run has none any more."""

    workload_id: str


class AwaitEnd(Struct, frozen=True):
    """The answer, null, comes once the run has ended."""

    workload_id: str


class Spent(Struct, frozen=True):
    """The answer is those of these folders of outputs that the hub will not ask for again."""

    folders: tuple[str, ...]
