"""What a server's row says of its power."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict

from gpuyard.hub.api.fields import Answer
from gpuyard.power.model import PowerState

PowerAction = Literal["on", "off", "reboot"]
Method = Literal["ipmi", "redfish", "agent", "wake-on-lan"]
OperationState = Literal["draining", "preparing", "sending", "settling", "succeeded", "failed", "cancelled"]
UNDER_WAY: tuple[OperationState, ...] = ("draining", "preparing", "sending", "settling")


class PowerProgress(Answer):
    model_config = ConfigDict(frozen=True)

    id: str
    action: PowerAction
    force: bool
    state: OperationState
    detail: str
    created_at: datetime


class PowerStatus(Answer):
    model_config = ConfigDict(frozen=True)

    state: PowerState | None = None  # the BMC's word where there is one; None: unknown
    bmc_problem: str | None = None
    possible: tuple[PowerAction, ...] = ()  # those for which there is a method now
    operation: PowerProgress | None = None  # under way, or failed a short while ago
    closed: str | None = None  # why it takes no work, worded to follow its name
    asleep: bool = False  # switched off for being idle, and woken when work needs it
    waking: bool = False  # it is still `asleep`
    wake_failed: bool = False  # it is no longer `asleep`
    down_on_purpose: bool = False  # being offline is no trouble
