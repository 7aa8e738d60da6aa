"""Gives an admin a new password, straight in the database. It takes no lock, so the hub may run meanwhile."""

import getpass
import os
from contextlib import closing
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from gpuyard.errors import GpuyardError
from gpuyard.hub.auth import totp
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.auth.rules import revoke_all
from gpuyard.hub.auth.secrets import hash_password
from gpuyard.hub.log.act import Act
from gpuyard.hub.ssh.rules import delete_keys_of
from gpuyard.hub.store.engines import cause_of, is_postgres, shown
from gpuyard.hub.store.folder import database_url
from gpuyard.hub.store.store import Store
from gpuyard.hub.users.tables import User

CONSOLE = Actor("(console)", role="admin")


class CannotRecover(GpuyardError):
    pass


async def recover_admin(data: Path, database: str | None, username: str | None, password: str) -> str:
    """Answers whose password it set."""
    url = database_url(data, database)
    if not is_postgres(url) and not os.access(url.database or "", os.R_OK | os.W_OK):
        raise CannotRecover(
            f"{url.database} is missing or not yours; give the hub's folder with --data. "
            "For the service, use sudo and --data /var/lib/gpuyard."
        )
    password_hash, act = await hash_password(password), Act(Action.RESET_SIGN_IN, CONSOLE)
    try:
        with closing(Store(url)) as store:
            return await store.write(lambda db: act.carry_out(db, lambda db: _reset(db, act, username, password_hash)))
    except DatabaseError as error:
        detail = f"Cannot use {shown(url)} ({cause_of(error)}); after an upgrade, start the hub once first."
        raise CannotRecover(detail) from error


def _reset(db: Session, act: Act, username: str | None, password_hash: str) -> str:
    admins = db.scalars(select(User).where(User.role == "admin").order_by(User.disabled, User.created_at)).all()
    user = next((admin for admin in admins if username is None or admin.username == username.strip().lower()), None)
    if user is None:
        raise CannotRecover(f"There is no such admin; the admins are: {', '.join(each.username for each in admins)}.")
    act.target = user.target
    act.detail = f"Password recovered on the hub's machine by {os.environ.get('SUDO_USER') or getpass.getuser()}."
    user.password_hash, user.disabled = password_hash, False
    totp.turn_off(user)
    revoke_all(db, user.id)
    delete_keys_of(db, user.id)
    return user.username
