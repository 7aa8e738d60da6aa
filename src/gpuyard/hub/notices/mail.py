"""Mails people their notices, where the admin has named a channel for that."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.alerts import transport
from gpuyard.hub.alerts.channels import url_of
from gpuyard.hub.alerts.tables import Channel
from gpuyard.hub.alerts.wording import Message
from gpuyard.hub.errors import Refusal
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.notices.rules import note_mailed
from gpuyard.hub.notices.settings import FRESH, MailSettings
from gpuyard.hub.notices.tables import Notice
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import Topic, now
from gpuyard.hub.users.tables import User

GAP_S = 60  # after a round that sent something, so that what follows is gathered
MOST_LINES = 500


async def mail_notices(hub: Hub) -> None:
    with hub.bus.watching(Topic("notices")) as notices, hub.bus.watching(MailSettings.topic()) as settings:
        while True:
            while not (await hub.store.read(MailSettings.read)).channel:
                await settings.wait()
            channel, owed = await hub.store.read(_owed)
            for address, theirs in owed.items():
                if channel:
                    await _send(hub, channel, address, theirs)
            await (asyncio.sleep(GAP_S) if owed else notices.wait())


def _owed(db: Session) -> tuple[Channel | None, dict[str, list[Notice]]]:
    channel, owed = MailSettings.read(db).find_channel(db), defaultdict(list)
    unsent = select(User.email, Notice).join(User).where(Notice.mailed_at.is_(None), Notice.at > now() - FRESH)
    for address, notice in db.execute(unsent.where(~User.disabled).order_by(Notice.id)) if channel else ():
        if address:
            owed[address].append(notice)
    return channel, owed


async def _send(hub: Hub, channel: Channel, address: str, notices: Sequence[Notice]) -> None:
    """Once: the notice is still on the page, and a wrong address must not be tried for ever."""
    await hub.store.write(lambda db: note_mailed(db, notices))
    titles = list(dict.fromkeys(notice.title or "Your files" for notice in notices))
    subject = f"gpuyard: {titles[0]}" + (f" and {len(titles) - 1} more" if titles[1:] else "")
    lines = [f"{notice.title or 'Your files'}: {notice.detail}" for notice in notices[:MOST_LINES]]
    if more := len(notices) - len(lines):
        lines.append(f"And {more:,} more, which are in the Log.")
    message = Message(subject, "\n\n".join([*lines, hub.address.for_others()]), "info")
    try:
        await asyncio.to_thread(transport.send, url_of(hub.vault, channel), message, address)
    except Refusal as error:
        target, why = Target("channel", channel.id, channel.name), f"To {address}. {error}"
        await hub.store.write(lambda db: record_event(db, "notice.mail", target, why, "failed"))
