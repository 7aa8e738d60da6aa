from datetime import timedelta

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.alerts.tables import Channel
from gpuyard.hub.api.fields import Name
from gpuyard.hub.errors import Invalid
from gpuyard.hub.log.act import Act
from gpuyard.hub.settings.section import Section

FRESH = timedelta(hours=1)  # an older notice is not mailed
MAIL_SERVICE = "E-Mail"


class MailSettings(Section):
    name = "mail"

    channel: Name | None = Field(
        default=None, description="The alert channel whose mail server sends people's notices."
    )

    def save(self, db: Session, act: Act) -> "MailSettings":
        if self.channel and self.find_channel(db) is None:
            raise Invalid("no-such-channel", f"There is no alert channel for mail named {self.channel}; add it first.")
        return super().save(db, act)

    def find_channel(self, db: Session) -> Channel | None:
        return db.scalar(select(Channel).where(Channel.name == self.channel, Channel.service == MAIL_SERVICE))
