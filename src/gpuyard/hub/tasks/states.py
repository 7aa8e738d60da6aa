"""The life of a task. It follows from its runs, in `life.py`."""

from typing import Literal

# `held`: it waits for a time or for other tasks, and is not yet in the queue. The API calls that `queued` too.
State = Literal["held", "queued", "starting", "running", "cancelling", "succeeded", "failed", "cancelled"]
ENDED: frozenset[State] = frozenset({"succeeded", "failed", "cancelled"})
UNENDED: frozenset[State] = frozenset({"held", "queued", "starting", "running", "cancelling"})
CANCELLED = "cancelled"  # the reason code where its owner did it


def shown(state: State) -> State:
    return "queued" if state == "held" else state
