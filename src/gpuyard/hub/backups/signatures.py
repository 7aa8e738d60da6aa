"""The hub's own word on what it gave a server. The agent keeps it, and a restored hub believes nothing new without it.

A signature names its server by the digest of its credential, since one that joins again after a restore gets a new id.
Agents keep signatures across upgrades, so what goes into one must not change. `ContainerSpec` says how to add a field.
"""

import hmac
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gpuyard.hub.store.vault import Vault
from gpuyard.protocol.workloads import Order

_EPOCH, _TICK = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


class Placed(NamedTuple):
    order: Order
    at: datetime


class Deed(NamedTuple):
    uid: int
    since: datetime


class Signatures(NamedTuple):
    """One server's."""

    vault: Vault
    credential_digest: str | None

    def of_order(self, order: Order, placed_at: datetime) -> str:
        """The command and the variables have a part of their own, as an order to remove lacks them."""
        at = _ticks(placed_at)
        whole = self._sign_order(order, at)
        return f"{at}.{whole}.{self._sign('secrets', whole, order.spec.command, order.spec.env)}"

    def placing(self, order: Order) -> Placed | None:
        """None unless the hub gave this server that order."""
        at, whole, secrets = _parts(order.signature or "")
        if not _same(whole, self._sign_order(order, at)):
            return None
        if order.want == "removed":
            order = replace(order, spec=replace(order.spec, command=None, env={}))
        elif not _same(secrets, self._sign("secrets", whole, order.spec.command, order.spec.env)):
            return None
        return Placed(order, _moment(at))

    def of_home(self, username: str, deed: Deed) -> str:
        uid, since = str(deed.uid), _ticks(deed.since)
        return f"{uid}.{since}.{self._sign('home', username, uid, since)}"

    def deed(self, username: str, signature: str) -> Deed | None:
        """None unless the hub put that home on this server."""
        uid, since, signed = _parts(signature)
        return Deed(int(uid), _moment(since)) if _same(signed, self._sign("home", username, uid, since)) else None

    def _sign_order(self, order: Order, at: str) -> str:
        spec = _set_fields(replace(order.spec, command=None, env={}))
        return self._sign("order", order.workload_id, order.attempt_id, order.project_id, at, spec)

    def _sign(self, *facts: object) -> str:
        return self.vault.sign(msgspec.json.encode([self.credential_digest, *facts], order="deterministic"))


def _set_fields(value: object) -> object:
    """Without those that have their default, so that a new field breaks no signature."""
    if isinstance(value, Struct):
        fields = ((name, getattr(value, name), default) for name, default in _defaults(type(value)))
        return {name: _set_fields(each) for name, each, default in fields if each != default}
    return list(map(_set_fields, value)) if isinstance(value, tuple) else value


@cache
def _defaults(kind: type[Struct]) -> list[tuple[str, object]]:
    return [
        (field.name, field.default_factory() if callable(field.default_factory) else field.default)
        for field in msgspec.structs.fields(kind)
    ]


def _parts(signature: str) -> list[str]:
    return f"{signature}..".split(".", 3)[:3]


def _same(given: str, signed: str) -> bool:
    return hmac.compare_digest(given.encode(), signed.encode())


def _ticks(moment: datetime) -> str:
    return str((moment - _EPOCH) // _TICK)


def _moment(ticks: str) -> datetime:
    return _EPOCH + int(ticks) * _TICK
