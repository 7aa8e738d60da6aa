"""A hub's first start after a restore: before it serves, it withdraws whatever the backup would make it do again."""

from datetime import datetime

import msgspec
from sqlalchemy import ColumnElement, delete, false, select, text, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from gpuyard.hub.agents.tables import JoinToken
from gpuyard.hub.auth.rules import revoke_all
from gpuyard.hub.auth.tables import SignInCode, Token
from gpuyard.hub.backups import contents
from gpuyard.hub.backups.adopting import drop_unplaced_runs
from gpuyard.hub.backups.hindsight import EndedTask, Hindsight, JoinedServer, Note, SetAside, Span, read_note
from gpuyard.hub.backups.hold import awaited
from gpuyard.hub.backups.old_news import drop_successes
from gpuyard.hub.backups.tables import Restore, ToldServer
from gpuyard.hub.health.tables import Maintenance
from gpuyard.hub.homes.tables import Move
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.log.tables import LogEntry
from gpuyard.hub.power.status import UNDER_WAY
from gpuyard.hub.power.tables import Operation
from gpuyard.hub.power.transitions import move
from gpuyard.hub.schedules.rules import next_turn
from gpuyard.hub.servers.rules import add_server, remove_server
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.ssh.tables import SshKey
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now
from gpuyard.hub.store.engines import is_postgres
from gpuyard.hub.store.statements import among
from gpuyard.hub.tasks import life
from gpuyard.hub.tasks.tables import Schedule, Task
from gpuyard.hub.users.accounts import MORE_UIDS, OWN_UIDS
from gpuyard.hub.users.tables import User
from gpuyard.hub.workloads.states import UP
from gpuyard.hub.workloads.tables import Attempt, Workload
from gpuyard.protocol.facts import Problem

UIDS_SKIPPED = 5000  # a whole roster: for the users who were added after the backup, where nothing tells how many
_WITHDRAWN = "The hub was restored from a backup that was made while this was under way."
_ENDED = Problem(code="ended-before-restore", detail="It ended after the backup from which the hub was restored.")


async def take_up_restore(hub: Hub) -> None:
    file = hub.address.options.data / contents.NOTE
    if is_postgres(hub.store.engine.url):  # not in a folder, since either hub may be the first to start
        if await hub.store.read(lambda db: db.scalar(text("SELECT count(*) FROM restore_note"))):
            await hub.store.write(_take_up_row)
    elif file.exists():
        note = read_note(file)
        await hub.store.write(lambda db: _take_up(db, note))
        file.unlink()


def _take_up_row(db: Session) -> None:
    for note in db.scalars(text("DELETE FROM restore_note RETURNING note")).all():
        _take_up(db, msgspec.json.decode(note, type=Note))


def _take_up(db: Session, note: Note) -> None:
    if db.get(Restore, note.id):  # the hub was killed before it had deleted the note
        return
    hindsight, first_free_uid = note.hindsight, _first_free_uid(db, note.hindsight)
    entries = select(LogEntry.at).where(LogEntry.at <= note.made_at).order_by(LogEntry.id.desc())
    restore = Restore(id=note.id, made_at=note.made_at, restored_at=note.restored_at, strangers={})
    restore.knows_until = db.scalar(entries.limit(1)) or note.made_at
    open_runs = select(Workload.id).where(Workload.state.in_(UP), Workload.task_id.is_not(None))
    restore.open_run_ids = set(db.scalars(open_runs))
    if (earlier := db.scalar(select(Restore))) and any(awaited(db, earlier)):  # those have more to tell
        restore.knows_until = min(restore.knows_until, earlier.knows_until)
        restore.open_run_ids |= earlier.open_run_ids
    restore.knows_every_server, restore.first_free_uid = hindsight is not None, first_free_uid
    restore.set_aside = _set_aside(db, note)
    db.execute(delete(ToldServer))
    db.execute(delete(Restore))
    db.add(restore)
    record_event(db, "hub.restored", Target(), f"From the backup of {note.made_at:%Y-%m-%d %H:%M:%S %Z}.")
    _revoke(db, note)
    _withdraw_orders(db, note.restored_at)
    if hindsight:
        gone = select(Server).where(among(Server.id, hindsight.deleted_server_ids), Server.deleted_at.is_(None))
        for server in db.scalars(gone).all():
            remove_server(db, server)
        _add_servers(db, hindsight.servers)
        _end_tasks(db, hindsight.ended_tasks)
    drop_successes(db)


def _set_aside(db: Session, note: Note) -> SetAside:
    def lacking(ids: set[str], column: InstrumentedAttribute[str]) -> set[str]:
        return ids.difference(db.scalars(select(column).where(among(column, ids))))

    def still_unseen(span: Span | None) -> Span | None:
        return span and (max(span[0], note.made_at), span[1])

    if (seen := note.hindsight) is None:
        span = note.made_at, note.restored_at
        return SetAside(unseen_tokens=None if note.revoke_tokens else span, unseen_ssh_keys=span)
    cancelled_ids = lacking({task.id for task in seen.ended_tasks if task.state == "cancelled"}, Task.id)
    return SetAside(
        token_ids=set() if note.revoke_tokens else lacking(seen.token_ids, Token.id),
        ssh_key_ids=lacking(seen.ssh_key_ids, SshKey.id),
        disabled_user_ids=lacking(seen.disabled_user_ids, User.id),
        deleted_server_ids=lacking(seen.deleted_server_ids, Server.id),
        ended_tasks=[task for task in seen.ended_tasks if task.id in cancelled_ids],
        unseen_tokens=None if note.revoke_tokens else still_unseen(seen.unseen_tokens),
        unseen_ssh_keys=still_unseen(seen.unseen_ssh_keys),
    )


def _within(column: InstrumentedAttribute[datetime], span: Span | None) -> ColumnElement[bool]:
    return column.between(*span) if span else false()


def _first_free_uid(db: Session, hindsight: Hindsight | None) -> int:
    given = {*db.scalars(select(User.uid)), *(hindsight.uids if hindsight else ())}
    more = MORE_UIDS if MORE_UIDS.start in given else ()  # until then, a UID there is a site's, and may be the last
    free = max((uid + 1 for uid in given if uid in OWN_UIDS or uid in more), default=OWN_UIDS.start)
    return max(free, db.scalar(select(Restore.first_free_uid)) or 0) + (0 if hindsight else UIDS_SKIPPED)


def _revoke(db: Session, note: Note) -> None:
    """`gpuyard up` has made tokens of its own by now."""
    db.execute(delete(JoinToken).where(JoinToken.created_at < note.restored_at))
    db.execute(delete(SignInCode))
    old_tokens = delete(Token).where(Token.created_at < note.restored_at)
    if note.revoke_tokens:
        db.execute(old_tokens)
    if hindsight := note.hindsight:
        good_tokens = among(Token.id, hindsight.token_ids) | _within(Token.created_at, hindsight.unseen_tokens)
        good_keys = among(SshKey.id, hindsight.ssh_key_ids) | _within(SshKey.created_at, hindsight.unseen_ssh_keys)
        db.execute(old_tokens.where(~good_tokens))
        db.execute(delete(SshKey).where(~good_keys))
        for user in db.scalars(select(User).where(among(User.id, hindsight.disabled_user_ids))).all():
            user.disabled = True
            revoke_all(db, user.id)


def _withdraw_orders(db: Session, restored_at: datetime) -> None:
    """Each of these has most likely been carried out, and would now strike newer work."""
    for operation in db.scalars(select(Operation).where(Operation.state.in_(UNDER_WAY))).all():
        move(db, operation, "cancelled", _WITHDRAWN)
    for drain in db.scalars(select(Maintenance).where(Maintenance.state == "draining")):
        drain.state, drain.stop_at = "cordoned", None
    # The servers then hear that the hub has no record of it, and delete neither copy.
    for home_move in db.scalars(select(Move).where(Move.state.in_(("waiting", "copying")))):
        home_move.state, home_move.reason = "failed", _WITHDRAWN
        home_move.source_told = home_move.target_told = True
    db.execute(update(Attempt).where(Attempt.ended_at.is_(None)).values(idle_stop_at=None))
    for schedule in db.scalars(select(Schedule).where(Schedule.next_at <= restored_at)):
        schedule.next_at = next_turn(schedule, now())


def _add_servers(db: Session, servers: list[JoinedServer]) -> None:
    for joined in servers:
        row = db.get(Server, joined.id) or db.scalar(
            select(Server).filter_by(credential_digest=joined.credential_digest)
        )
        if row is None or row.deleted_at:
            row = row or Server(id=joined.id, credential_digest=joined.credential_digest)
            add_server(db, row, joined.name, joined.machine_id)


def _end_tasks(db: Session, ended: list[EndedTask]) -> None:
    """No server can tell of a task that was cancelled while it waited."""
    by_id = {each.id: each for each in ended}
    with life.ending_together(db):
        for task in db.scalars(select(Task).where(Task.state.in_(("held", "queued")), among(Task.id, by_id))).all():
            end = by_id[task.id]
            drop_unplaced_runs(db, task, task.attempt)
            task.attempt = max(task.attempt, end.attempt)
            life.end(db, task, end.state, None if end.state == "succeeded" else _ENDED, end.exit_code)
