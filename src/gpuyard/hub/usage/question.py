"""What a report is asked for, checked, with all that it needs from the hub's database."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.classes.tables import Class
from gpuyard.hub.errors import Invalid
from gpuyard.hub.projects.rules import managed_by
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.usage.periods import period_at
from gpuyard.hub.usage.schemas import UsageWanted
from gpuyard.hub.usage.settings import Prices
from gpuyard.hub.usage.tally import Account
from gpuyard.hub.users.tables import User

MAX_DAYS = 366
YEARS = range(2000, 3000)
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Question:
    asked: UsageWanted
    since: date
    until: date
    user_id: str | None
    reader_id: str | None  # None for an admin
    managed: frozenset[str]
    classes: frozenset[str]  # their projects' ids
    names: dict[str, str]  # of users, projects and servers, deleted ones too
    prices: Prices

    @property
    def is_about_everyone(self) -> bool:
        return not (self.reader_id or self.user_id or self.asked.project_id or self.asked.by == "class")

    def covers(self, account: Account) -> bool:
        return (
            (self.reader_id in (None, account.user_id) or account.project_id in self.managed)
            and self.user_id in (None, account.user_id)
            and (not self.asked.project_id or account.project_id == self.asked.project_id)
            and (self.asked.by != "class" or account.project_id in self.classes)
        )

    def days(self) -> Iterator[date]:
        return (self.since + timedelta(number) for number in range((self.until - self.since).days + 1))

    def span_s(self, first: date, last: date) -> tuple[int, int]:
        zone = ZoneInfo(self.asked.time_zone)
        since, until = (datetime.combine(day, time(), zone) for day in (first, last + _DAY))
        return period_at(since.timestamp()).start, period_at(until.timestamp()).start


def question_of(db: Session, actor: Actor, asked: UsageWanted, now: datetime) -> Question:
    until = asked.until or now.astimezone(ZoneInfo(asked.time_zone)).date()
    since = asked.since or until.replace(day=1)
    if since.year not in YEARS or until.year not in YEARS:
        raise Invalid("invalid", f"The days must lie in the years {YEARS[0]} to {YEARS[-1]}.")
    if since > until:
        raise Invalid("invalid", f"The first day, {since}, is after the last, {until}.")
    if (until - since).days >= MAX_DAYS:
        raise Invalid("invalid", f"A report covers at most {MAX_DAYS} days; ask for one year at a time.")
    user_id = db.scalar(select(User.id).where(User.username == asked.user.lower())) if asked.user else None
    if asked.user and not user_id:
        raise Invalid("no-such-user", "There is no user with that name.")
    named = select(User.id, User.username).union_all(select(Project.id, Project.name), select(Server.id, Server.name))
    return Question(
        asked=asked,
        since=since,
        until=until,
        user_id=user_id,
        reader_id=None if actor.may(Action.OVERSEE) else actor.user_id,
        managed=frozenset(db.scalars(managed_by(actor))),
        classes=frozenset(db.scalars(select(Class.project_id))),
        names=dict(db.execute(named).all()),
        prices=Prices.read(db),
    )
