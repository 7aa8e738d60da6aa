import asyncio
from typing import Annotated, Literal

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.alerts import channels, tables, transport
from gpuyard.hub.alerts.courier import Courier
from gpuyard.hub.alerts.schemas import Alert, AlertChannel, AlertChannelChange, AlertSummary, NewAlertChannel
from gpuyard.hub.alerts.wording import trial_message
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import Refusal

router = api_router("alerts")
Viewing = Annotated[Call, taking(Action.VIEW_SERVERS)]
SettingUp = Annotated[Call, taking(Action.SET_UP_ALERTS)]
_OPEN = tables.Alert.ended_at.is_(None)


@router.get("/alerts")
async def list_alerts(paging: Paged, call: Viewing, state: Literal["open", "ended"] | None = None) -> Page[Alert]:
    """Newest first."""
    query = select(tables.Alert)
    if state:
        query = query.where(_OPEN if state == "open" else ~_OPEN)
    return await call.read(lambda db: paging.of_rows(db, query, tables.Alert.id, Alert.model_validate, descending=True))


@router.get("/alerts/summary")
async def summarise_alerts(call: Viewing) -> AlertSummary:
    def summary(db: Session) -> AlertSummary:
        alert = tables.Alert
        return AlertSummary.model_validate(
            {
                "open_count": db.scalar(select(func.count(alert.id)).where(_OPEN)),
                "open": db.scalars(select(alert).where(_OPEN).order_by(alert.id.desc()).limit(50)).all(),
                "ended": db.scalars(select(alert).where(~_OPEN).order_by(alert.ended_at.desc()).limit(10)).all(),
            }
        )

    return await call.read(summary)


@router.get("/alert-channels")
async def list_alert_channels(
    paging: Paged, call: Annotated[Call, taking(Action.VIEW_ALERT_SETUP)]
) -> Page[AlertChannel]:
    """By name."""
    query = select(tables.Channel)
    return await call.read(lambda db: paging.of_rows(db, query, tables.Channel.name, AlertChannel.model_validate))


@router.post("/alert-channels", status_code=201)
async def add_alert_channel(body: NewAlertChannel, call: SettingUp) -> AlertChannel:
    """It gets the alerts that begin from now on."""
    call.act.about("channel", None, body.name)
    destination = await _destination(call, body.url)
    return await call.create(
        AlertChannel,
        lambda db: AlertChannel.model_validate(channels.add_channel(db, call.act, body.name, destination, body.kinds)),
    )


@router.patch("/alert-channels/{id}")
async def change_alert_channel(id: Id, body: AlertChannelChange, call: SettingUp) -> AlertChannel:
    await call.read(lambda db: channels.find_channel(db, call.act, id))
    destination = await _destination(call, body.url) if body.url else None
    channel = await call.change(
        lambda db: channels.change_channel(db, call.act, id, body.name, destination, body.kinds)
    )
    return AlertChannel.model_validate(channel)


@router.delete("/alert-channels/{id}", status_code=204)
async def delete_alert_channel(id: Id, call: SettingUp) -> None:
    await call.change(lambda db: channels.delete_channel(db, call.act, id))


@router.post("/alert-channels/{id}/test", status_code=204)
async def test_alert_channel(id: Id, call: Annotated[Call, taking(Action.TEST_ALERTS)]) -> None:
    """Sends a message now. 409 with the reason if it does not arrive."""
    hub = call.hub
    channel = await call.read(lambda db: channels.find_channel(db, call.act, id))
    try:
        await hub.service(Courier).send(channel, trial_message(hub.address.for_others()))
    except Refusal as error:
        why = str(error)
        await hub.store.write(lambda db: channels.note_failure(db, channel, why))
        raise
    await call.change(lambda db: channels.note_success(db, channel))


async def _destination(call: Call, url: str) -> channels.Destination:
    return channels.Destination(await asyncio.to_thread(transport.service_of, url), call.hub.vault.seal(url))
