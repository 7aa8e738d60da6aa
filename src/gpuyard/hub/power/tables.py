from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from sqlalchemy import ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column

from gpuyard.hub.power.status import Method, OperationState, PowerAction
from gpuyard.hub.store.base import Table, Topic, new_id, now
from gpuyard.power.model import BmcProtocol

# What ends the settling. The first three are the BMC's word, the next two the agent's, and either shows a reboot.
Sign = Literal["on", "off", "off-then-on", "online", "offline", "rebooted"]


def _topics(server_id: str) -> Iterable[Topic]:
    return [Topic("power"), Topic("power", server_id)]


class BmcSetting(Table):
    __tablename__ = "bmcs"

    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"), primary_key=True)
    revision: Mapped[str]  # new at each save, which ends the session that used the last one
    protocol: Mapped[BmcProtocol] = mapped_column(String)
    host: Mapped[str]
    port: Mapped[int]
    username: Mapped[str]
    sealed_password: Mapped[str]
    system: Mapped[str | None]
    certificate_sha256: Mapped[str | None]

    def switches_the_same_as(self, other: "BmcSetting") -> bool:
        return self.host == other.host and (self.port, self.system) == (other.port, other.system)

    def topics(self) -> Iterable[Topic]:
        return _topics(self.server_id)


class WakeSetting(Table):
    __tablename__ = "wake_on_lan"

    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"), primary_key=True)
    mac_address: Mapped[str]
    address: Mapped[str]
    port: Mapped[int]

    def topics(self) -> Iterable[Topic]:
        return _topics(self.server_id)


class Operation(Table):
    __tablename__ = "power_operations"

    number: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"), index=True)
    server_name: Mapped[str]
    actor: Mapped[str]
    action: Mapped[PowerAction] = mapped_column(String)
    force: Mapped[bool]
    method: Mapped[Method] = mapped_column(String)
    state: Mapped[OperationState] = mapped_column(String)
    detail: Mapped[str]
    reason_code: Mapped[str | None]
    awaited: Mapped[Sign | None] = mapped_column(String)
    booted_at: Mapped[datetime | None]  # the boot that it is to end
    deadline_at: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]

    def topics(self) -> Iterable[Topic]:
        return _topics(self.server_id)


class Sleep(Table):
    """The hub switched a server off for being idle. While it has not ended, the hub may also wake that server."""

    __tablename__ = "server_sleeps"

    number: Mapped[int] = mapped_column(primary_key=True)
    server_id: Mapped[str] = mapped_column(ForeignKey("servers.id"), index=True)
    server_name: Mapped[str]
    idle_watts: Mapped[float | None]  # the mean of its GPUs' sum, while it was idle
    asked_at: Mapped[datetime]
    slept_at: Mapped[datetime | None]  # None until the power is seen to be off
    woke_at: Mapped[datetime | None]  # the power came on, which ends the saving
    wake_failed_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None] = mapped_column(index=True)

    def topics(self) -> Iterable[Topic]:
        return _topics(self.server_id)
