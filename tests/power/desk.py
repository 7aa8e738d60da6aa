"""An admin's requests about power, and a scripted server that can be shut down."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace
from sqlalchemy import select

from gpuyard.hub.power.tables import Operation
from gpuyard.protocol.link import Hello
from tests.hub.harness import ok
from tests.hub.puppet import Puppet
from tests.lab import wait_until


class Machine(Puppet):
    """`calls` holds each ShutDown and Wake that it got. It goes down only when the test closes it."""

    def __init__(self, hub, name, allows_power, interfaces):
        super().__init__(hub.url, name)
        self.hub, self.calls = hub, []
        self._abilities = {"allows_power": allows_power, "interfaces": interfaces}
        self.answers = {"shut-down": self.calls.append, "wake": self.calls.append}

    def send(self, message):
        super().send(replace(message, **self._abilities) if isinstance(message, Hello) else message)

    def boot(self):
        self.host = replace(self.host, booted_at=(self.host.booted_at or datetime.now(UTC)) + timedelta(minutes=5))
        self.reconnect()

    def reconnect(self):
        self.connect()
        self.hub.await_status(self, "online")

    def halt(self):
        self.close()
        self.hub.await_status(self, "offline")


def machine(hub, name="gpu-01", allows_power=False, interfaces=(), bmc=None):
    server = Machine(hub, name, allows_power, interfaces)
    server.join(ok(hub.admin.post("/join-tokens"))["token"]).raise_for_status()
    server.boot()
    if bmc:
        ok(put_bmc(hub, server, bmc))
    return server


def put_bmc(hub, server, body, **changes):
    return hub.admin.put(f"/servers/{server.id}/bmc", json=body | changes)


def try_bmc(hub, server, body=None, **changes):
    return ok(hub.admin.post(f"/servers/{server.id}/bmc/test", json=body and body | changes))


def ask(hub, server, action, **options):
    return hub.admin.post(f"/servers/{server.id}/power", json={"action": action, **options})


def current(hub, operation):
    return ok(hub.admin.get(f"/power-operations/{operation['id']}"))


def reaches(hub, operation, state):
    def arrived():
        now = current(hub, operation)
        assert now["state"] == state or not now["ended_at"], now
        return now["state"] == state and now

    return wait_until(arrived, f"the operation to be {state}", timeout_s=60)


def done(hub, server, action, **options):
    return reaches(hub, ok(ask(hub, server, action, **options)), "succeeded")


def power(hub, server, **expected):
    """Its row's power status, once that has these values."""

    def arrived():
        status = hub.row(server)["power"]
        return status if expected.items() <= status.items() else None

    return wait_until(arrived, f"a power status with {expected}", timeout_s=40)


def rewrite(hub, operation, **fields):
    def change(db):
        row = db.scalar(select(Operation).where(Operation.id == operation["id"]))
        for name, value in fields.items():
            setattr(row, name, value)

    hub.write(change)
