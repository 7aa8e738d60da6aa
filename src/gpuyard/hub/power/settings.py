"""Setting up and testing a server's BMC and Wake-on-LAN."""

from sqlalchemy.orm import Session

from gpuyard.hub.errors import Invalid, NotFound
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.log.act import Act
from gpuyard.hub.power.methods import require_switchable
from gpuyard.hub.power.records import PowerRecord
from gpuyard.hub.power.rules import busy
from gpuyard.hub.power.schemas import Bmc, BmcChange, BmcTest, WakeChange, WakeOnLan
from gpuyard.hub.power.switchboard import Switchboard
from gpuyard.hub.power.tables import BmcSetting, WakeSetting
from gpuyard.hub.power.watch import login_of
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import new_id
from gpuyard.power.errors import BmcError, CertificateChanged, SystemNotChosen


def no_bmc(server: LiveServer) -> NotFound:
    return NotFound("no-bmc", f"{server.name} has no BMC set up.")


def set_bmc(db: Session, act: Act, hub: Hub, server: LiveServer, record: PowerRecord, change: BmcChange) -> Bmc:
    _begin(act, server, record)
    setting = db.merge(_changed(hub, server, record.bmc, change))
    act.detail = f"BMC: {setting.protocol} at {setting.host}, port {setting.port}, as {setting.username}."
    if change.certificate_sha256:
        act.detail += f" Its certificate's SHA-256: {change.certificate_sha256}."
    return Bmc.model_validate(setting)


def set_wake(db: Session, act: Act, server: LiveServer, record: PowerRecord, change: WakeChange) -> WakeOnLan:
    _begin(act, server, record)
    act.detail = f"Wake-on-LAN: {change.mac_address} at {change.address}, port {change.port}."
    return WakeOnLan.model_validate(db.merge(WakeSetting(server_id=server.id, **change.model_dump())))


def remove(
    db: Session, act: Act, server: LiveServer, record: PowerRecord, table: type[BmcSetting | WakeSetting]
) -> None:
    _begin(act, server, record)
    act.detail = "Removed the BMC." if table is BmcSetting else "Removed Wake-on-LAN."
    if setting := db.get(table, server.id):
        db.delete(setting)


async def try_bmc(hub: Hub, act: Act, server: LiveServer, change: BmcChange | None) -> BmcTest:
    """Log in and read the power state, with the stored setting or with one that is not saved."""
    act.about("server", server.id, server.name)
    require_switchable(server)
    board = hub.service(Switchboard)
    stored, watch = board.record(server.id).bmc, board.watch(server.id)
    setting = _changed(hub, server, stored, change) if change else stored
    if setting is None:
        raise no_bmc(server)
    login = login_of(hub, setting)
    result = BmcTest(ok=False, code=None, detail="", state=None, systems=[], certificate_sha256=None)
    if not stored or login != login_of(hub, stored):
        watch = None
    trial = board.bmcs.open(login)
    try:
        result.state = await (watch.read(fresh=True) if watch else trial.read())
        result.ok, result.detail = True, f"The BMC answers, and the server is {result.state.replace('-', ' ')}."
        if others := board.sharing(setting):
            result.detail += f" {others[0].name} has this BMC too, so one of the two is wrong."
    except BmcError as error:
        result.code, result.detail = error.code, str(error)
        result.systems = list(error.systems) if isinstance(error, SystemNotChosen) else []
        result.certificate_sha256 = error.certificate_sha256 if isinstance(error, CertificateChanged) else None
    finally:
        trial.log_out()
    result.certificate_sha256 = result.certificate_sha256 or ((watch and watch.bmc) or trial).certificate_sha256
    detail = f"{setting.protocol} at {setting.host}, port {setting.port}: {result.detail}"
    await hub.store.write(lambda db: act.record(db, "ok" if result.ok else "failed", detail))
    return result


def _begin(act: Act, server: LiveServer, record: PowerRecord) -> None:
    act.about("server", server.id, server.name)
    require_switchable(server)
    if record.under_way and record.under_way.state != "draining":
        raise busy(server, record.under_way)


def _changed(hub: Hub, server: LiveServer, stored: BmcSetting | None, change: BmcChange) -> BmcSetting:
    """The stored password belongs to its address. Otherwise any admin could have it sent to a host of their own."""
    protocol, host, port = change.address
    kept = stored if stored and (stored.protocol, stored.host, stored.port) == change.address else None
    if change.password is not None:
        sealed_password = hub.vault.seal(change.password)
    elif kept:
        sealed_password = kept.sealed_password
    else:
        why = ", since the stored one is never sent to another address" if stored else ""
        raise Invalid("bmc-password-needed", f"The BMC's password is required{why}.")
    return BmcSetting(
        server_id=server.id,
        revision=new_id(),
        protocol=protocol,
        host=host,
        port=port,
        username=change.username,
        sealed_password=sealed_password,
        system=change.system,
        certificate_sha256=change.certificate_sha256 or (kept.certificate_sha256 if kept else None),
    )
