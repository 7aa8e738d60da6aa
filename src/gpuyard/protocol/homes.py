"""Calls and errands about homes.

A move: MeasureHome, then SendHome joined to ReceiveHome, then the hub commits, then EndMove at the target and last at
the source. From the errand until EndMove, neither agent lets anything use its copy, even after a restart.
"""

from msgspec import Struct

from gpuyard.protocol.mounts import HomePlace
from gpuyard.protocol.workloads import Owner


class HomeOf(Struct, frozen=True, kw_only=True):
    owner: Owner
    place: HomePlace


class MakeHome(Struct, frozen=True, kw_only=True, tag="make-home"):
    """The answer is null."""

    home: HomeOf


class MeasureHome(Struct, frozen=True, kw_only=True, tag="measure-home"):
    """The answer is the bytes that it takes on disk."""

    home: HomeOf
    gently: bool = True


class MeasureContainers(Struct, frozen=True, kw_only=True, tag="measure-containers"):
    """The answer is the bytes that each has written, by workload id."""


class EndMove(Struct, frozen=True, kw_only=True, tag="end-move"):
    """It can be repeated. The answer is null."""

    move_id: str
    username: str
    moved: bool | None  # None: the hub has no record of the move, so nothing may be deleted


class KeepDeeds(Struct, frozen=True, kw_only=True, tag="keep-deeds"):
    """The hub's word that these homes are here, which the agent keeps for a restored hub. The answer is null."""

    deeds: dict[str, str]  # by username


class SendHome(Struct, frozen=True, kw_only=True, tag="send-home"):
    """A tar stream, EndOfData, and then a Checksum."""

    move_id: str
    home: HomeOf


class ReceiveHome(Struct, frozen=True, kw_only=True, tag="receive-home"):
    """Done means that the copy is on disk, and has the source's checksum."""

    move_id: str
    home: HomeOf
    size_bytes: int


class Checksum(Struct, frozen=True, tag="checksum"):
    value: str


HomeRequest = MakeHome | MeasureHome | MeasureContainers | EndMove | KeepDeeds
