"""The life of a container, as a table."""

from enum import Enum, auto
from typing import Literal

State = Literal["queued", "starting", "running", "stopping", "stopped", "failed"]


class Event(Enum):
    START = auto()  # these two are people's requests
    STOP = auto()
    PLACED = auto()
    STARTED = auto()
    FINISHED = auto()
    BROKE = auto()
    ADOPTED = auto()  # its agent has a run that the hub did not know of


_ENDINGS: dict[Event, State] = {Event.STOP: "stopping", Event.FINISHED: "stopped", Event.BROKE: "failed"}
NEXT: dict[State, dict[Event, State]] = {
    "queued": {Event.PLACED: "starting", Event.ADOPTED: "starting", Event.STOP: "stopped", Event.BROKE: "failed"},
    "starting": {Event.STARTED: "running", **_ENDINGS},  # a short command may end unseen
    "running": _ENDINGS,
    # A stopped program's exit code is no failure. And the stop was not meant for a later run than the hub knows.
    "stopping": {Event.FINISHED: "stopped", Event.BROKE: "stopped", Event.ADOPTED: "starting"},
    "stopped": {Event.START: "queued", Event.ADOPTED: "starting"},
    "failed": {Event.START: "queued", Event.ADOPTED: "starting"},
}
UP: frozenset[State] = frozenset({"starting", "running"})
WANTED: frozenset[State] = UP | {"queued"}
HOLDING: frozenset[State] = UP | {"stopping"}
DOWN: frozenset[State] = frozenset({"stopped", "failed"})
# Reason codes.
FINISHED, DRAINED, IDLE, PREEMPTED = "finished", "drained", "idle", "preempted"
MEMBER_LOST = "member-lost"
