from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from gpuyard.hub.api.fields import MAX_PASSWORD_LENGTH, Answer, Body, Line, Name
from gpuyard.hub.power import typed
from gpuyard.hub.power.status import Method, OperationState, PowerAction
from gpuyard.power.model import DEFAULT_PORTS, BmcProtocol, PowerState

MAX_SERVERS = 1000
IPMI_USERNAME_BYTES, IPMI_PASSWORD_BYTES = 16, 20
Port = Annotated[int, Field(ge=1, le=65535)]


def _a_host(text: str) -> str:
    typed.host_and_port(text)
    return text


class BmcChange(Body):
    """`password` and `certificate_sha256` are kept when left out, as long as the address stays the same."""

    protocol: BmcProtocol
    host: Annotated[Line, AfterValidator(_a_host)]
    port: Port | None = None
    username: Name
    password: Annotated[str, StringConstraints(max_length=MAX_PASSWORD_LENGTH)] | None = Field(None, repr=False)
    system: Name | None = None
    certificate_sha256: Annotated[Line, AfterValidator(typed.sha256)] | None = None

    @property
    def address(self) -> tuple[BmcProtocol, str, int]:
        host, port = typed.host_and_port(self.host)
        return self.protocol, host, self.port or port or DEFAULT_PORTS[self.protocol]

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.port and typed.host_and_port(self.host)[1] not in (None, self.port):
            raise ValueError("names one port in the host and another in the port")
        if self.protocol == "ipmi":
            if self.system or self.certificate_sha256:
                raise ValueError("names a system or a certificate, which only Redfish has")
            if len(self.username.encode()) > IPMI_USERNAME_BYTES:
                raise ValueError(f"has a username over IPMI's limit of {IPMI_USERNAME_BYTES} bytes")
            if len((self.password or "").encode()) > IPMI_PASSWORD_BYTES:
                raise ValueError(f"has a password over IPMI's limit of {IPMI_PASSWORD_BYTES} bytes")
        return self


class Bmc(Answer):
    protocol: BmcProtocol
    host: str
    port: int
    username: str
    system: str | None
    certificate_sha256: str | None


class BmcTest(Answer):
    ok: bool
    code: str | None  # of the failure
    detail: str
    state: PowerState | None
    systems: list[str]  # where one must be chosen
    certificate_sha256: str | None  # the one that the BMC showed


class WakeChange(Body):
    mac_address: Annotated[Line, AfterValidator(typed.mac_address)]
    address: Annotated[Line, AfterValidator(typed.wake_address)]
    port: Port = 9


class WakeOnLan(Answer):
    mac_address: str
    address: str
    port: int


class WakeSuggestion(Answer):
    interface: str
    mac_address: str
    address: str


class PowerSetup(Answer):
    bmc: Bmc | None
    wake_on_lan: WakeOnLan | None
    wake_suggestions: list[WakeSuggestion]
    agent_allows_power: bool | None  # None: the agent has not connected since the hub started


class PowerRequest(Body):
    action: PowerAction
    force: bool = Field(False, description="Cut the power or reset, where there is a BMC, even while work runs.")
    when_drained: bool = Field(False, description="Take no new work, and go ahead once the running work has ended.")
    stop_work: bool = Field(False, description="Go ahead, gracefully, even while work runs.")

    @model_validator(mode="after")
    def _one_timing(self) -> Self:
        if self.when_drained and self.stop_work:
            raise ValueError("can have when_drained or stop_work, but not both")
        return self


class PowerMany(PowerRequest):
    server_ids: Annotated[list[Name], Field(min_length=1, max_length=MAX_SERVERS)]


class PowerOperation(Answer):
    id: str
    server_id: str
    server_name: str
    actor: str
    action: PowerAction
    force: bool
    method: Method
    state: OperationState
    detail: str
    reason_code: str | None
    created_at: datetime
    ended_at: datetime | None


class PowerRefusal(Answer):
    server_id: str
    code: str
    detail: str


class PowerStarted(Answer):
    operations: list[PowerOperation]
    refused: list[PowerRefusal]


class RunningWork(Answer):
    name: str
    owner: str | None
    outside: bool  # gpuyard did not start it


class ServerSleep(Answer):
    server_id: str
    server_name: str
    state: Literal["awake", "asleep", "waking", "wake-failed"]
    stays_on: str | None = Field(description="Why it is not switched off, worded to follow its name.")
    sleeps_at: datetime | None = Field(description="If it stays idle.")
    hours_asleep: float
    saved_kwh: float | None = Field(description="By its GPUs' idle power. Null where they report none.")


class PowerPreview(Answer):
    server_id: str
    server_name: str
    method: Method | None
    refusal: PowerRefusal | None  # whatever is chosen about its work
    can_force: bool  # it has a BMC
    work: list[RunningWork]
    other_containers: list[str]
    no_way_back: bool  # nothing could switch it on again
    runs_the_hub: bool
