"""Where alerts are sent. A channel's URL holds its password, so it is sealed, and never shown or logged."""

from typing import NamedTuple

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.alerts.tables import Alert, Channel, Delivery
from gpuyard.hub.errors import Conflict, NotFound
from gpuyard.hub.health.troubles import Kind
from gpuyard.hub.log.act import Act, Target, record_event
from gpuyard.hub.store.base import now
from gpuyard.hub.store.vault import Vault

MAX_CHANNELS = 50
NO_URL = ""  # of a channel that came from a settings file
TYPE_URL = "It has no URL yet, since a settings file holds none; edit the channel, and type it."


class Destination(NamedTuple):
    service: str
    sealed_url: str


def add_channel(db: Session, act: Act, name: str, destination: Destination, kinds: list[Kind]) -> Channel:
    if db.execute(select(func.count(Channel.id))).scalar_one() >= MAX_CHANNELS:
        raise Conflict("too-many-channels", f"A hub has at most {MAX_CHANNELS} channels; delete one first.")
    _require_free(db, name)
    channel = Channel(name=name, kinds=list(dict.fromkeys(kinds)), **destination._asdict())
    db.add(channel)
    db.flush()
    act.about("channel", channel.id, name)
    act.detail = f"Added, through {channel.service}."
    return channel


def change_channel(
    db: Session, act: Act, id: str, name: str | None, destination: Destination | None, kinds: list[Kind] | None
) -> Channel:
    channel, changes = find_channel(db, act, id), []
    if name and name != channel.name:
        _require_free(db, name)
        channel.name = name
        changes.append(f"Renamed to {name}.")
    if destination:
        channel.service, channel.sealed_url = destination
        channel.last_sent_at = channel.last_error = channel.last_error_at = None
        changes.append(f"Given a new URL, for {channel.service}.")
    if kinds and set(kinds) != set(channel.kinds):
        channel.kinds = list(dict.fromkeys(kinds))
        unwanted = select(Alert.id).where(Alert.kind.not_in(kinds))
        db.execute(delete(Delivery).where(Delivery.channel_id == id, Delivery.alert_id.in_(unwanted)))
        changes.append(f"It gets {', '.join(channel.kinds)}.")
    act.detail = " ".join(changes) or None
    return channel


def delete_channel(db: Session, act: Act, id: str) -> None:
    db.delete(find_channel(db, act, id))
    act.detail = "Deleted."


def find_channel(db: Session, act: Act, id: str) -> Channel:
    channel = db.get(Channel, id)
    if channel is None:
        raise NotFound("no-such-channel", "There is no channel with that id.")
    act.about("channel", channel.id, channel.name)
    return channel


def url_of(vault: Vault, channel: Channel) -> str:
    if channel.sealed_url == NO_URL:
        raise Conflict("no-url", TYPE_URL)
    return vault.unseal(channel.sealed_url)


def note_success(db: Session, tried: Channel) -> None:
    if channel := _unchanged(db, tried):
        channel.last_sent_at, channel.last_error, channel.last_error_at = now(), None, None


def note_failure(db: Session, tried: Channel, why: str) -> None:
    if channel := _unchanged(db, tried):
        if channel.last_error is None:  # and not again for each retry
            record_event(db, "alert.send", Target("channel", channel.id, channel.name), why, "failed")
        channel.last_error, channel.last_error_at = why, now()


def _unchanged(db: Session, tried: Channel) -> Channel | None:
    """It may have been deleted, or given another URL, while the message was on its way."""
    return db.scalar(select(Channel).where(Channel.id == tried.id, Channel.sealed_url == tried.sealed_url))


def _require_free(db: Session, name: str) -> None:
    if db.scalar(select(Channel.id).where(Channel.name == name)):
        raise Conflict("channel-name-taken", f"Another channel is already named {name}.")
