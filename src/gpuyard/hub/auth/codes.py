"""Sign-in codes, with which someone chooses a password. A code is the account, so few may issue one."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import SYSTEM, Action, Actor
from gpuyard.hub.auth.rules import revoke_all
from gpuyard.hub.auth.schemas import Codes, IssuedCode, NoCode
from gpuyard.hub.auth.secrets import code_digest, paper_code
from gpuyard.hub.auth.settings import SignInSettings
from gpuyard.hub.auth.tables import SignInCode
from gpuyard.hub.classes.tables import Class
from gpuyard.hub.errors import NotFound, Unauthenticated
from gpuyard.hub.log.act import Act
from gpuyard.hub.notices.rules import tell_user
from gpuyard.hub.projects.rules import managed_by, projects_of
from gpuyard.hub.projects.tables import Member
from gpuyard.hub.ssh.rules import delete_keys_of
from gpuyard.hub.store.base import now
from gpuyard.hub.users.accounts import has_rights_on_servers
from gpuyard.hub.users.rules import in_care_of
from gpuyard.hub.users.tables import User
from gpuyard.protocol.facts import Problem


def issue_codes(db: Session, act: Act, user_ids: Iterable[str], reset: bool = False) -> Codes:
    """Each replaces that user's earlier code. A password stays good until the code is used."""
    act.actor.require(Action.ISSUE_CODES)
    wanted = set(user_ids)
    users = db.scalars(select(User).where(User.id.in_(wanted)).order_by(User.username)).all()
    if len(users) < len(wanted):
        raise NotFound("no-such-user", "There is no user with one of those ids.")
    if len(users) == 1 and act.target.kind is None:
        act.target = users[0].target
    answer, until = Codes(codes=[], skipped=[]), now() + timedelta(days=SignInSettings.read(db).code_days)
    for user in users:
        needless = "They have a password already." if user.password_hash and not reset else None
        if reason := needless or _obstacle(db, act.actor, user):
            answer.skipped.append(NoCode(user_id=user.id, username=user.username, reason=reason))
            continue
        code = paper_code()
        db.merge(SignInCode(user_id=user.id, digest=code_digest(code), issuer_id=act.actor.user_id, expires_at=until))
        answer.codes.append(
            IssuedCode(user_id=user.id, username=user.username, full_name=user.full_name, code=code, expires_at=until)
        )
    said: dict[str, Sequence[IssuedCode | NoCode]] = {"Sign-in codes for": answer.codes, "None for": answer.skipped}
    lists = [f"{words} {', '.join(each.username for each in some)}." for words, some in said.items() if some]
    act.detail = " ".join(filter(None, [act.detail, *lists]))
    return answer


def _obstacle(db: Session, actor: Actor, user: User) -> str | None:
    if user.disabled:
        return "Their account is disabled."
    if user.source:
        return f"They sign in through {user.source.upper()}."
    if user.id == actor.user_id:
        return "It is your own account."
    if actor.may(Action.CHANGE_USER):
        return None
    if user.role not in ("viewer", "member"):
        return f"They have the role {user.role}; ask an admin."
    managed = set(db.scalars(managed_by(actor)))
    if not (actor.may(Action.ISSUE_CODES) and in_care_of(actor, user, managed)):
        return "Someone else made their account; ask whoever did, or an admin."
    if has_rights_on_servers(user):
        return "An admin has given them rights on the servers; ask an admin."
    theirs = projects_of(user.id)
    if not user.password_hash:  # a new student is often on several rosters, and needs a first code from someone
        theirs = theirs.where(Member.project_id.not_in(select(Class.project_id)))
    if set(db.scalars(theirs)) - managed:
        return "They also work in a project that you do not manage; ask an admin."
    return None


def matching_code(db: Session, user: User, typed: str) -> SignInCode | None:
    code = db.get(SignInCode, user.id)
    if code is None or code.digest != code_digest(typed):
        return None
    # Judged again, or a manager could keep a code until its student has become an admin.
    issuer = _issuer(db, code)
    if code.expires_at < now() or issuer is None or _obstacle(db, issuer, user):
        raise Unauthenticated("code-expired", "That sign-in code is no longer good; ask for a new one.")
    return code


def redeem(db: Session, act: Act, user: User, typed: str, password_hash: str) -> None:
    code = matching_code(db, user, typed)
    if code is None or (issuer := _issuer(db, code)) is None:
        raise Unauthenticated("code-expired", "That sign-in code was used or replaced just now.")
    act.detail = f"Chose a password with a sign-in code from {issuer.name}."
    if user.password_hash:
        delete_keys_of(db, user.id)  # an intruder's would outlast the reset
        news = f"Your password was reset with a sign-in code from {issuer.name}. Your tokens and SSH keys are gone."
        tell_user(db, user.id, Problem(code="password-reset", detail=news))
    user.password_hash = password_hash
    revoke_all(db, user.id)


def _issuer(db: Session, code: SignInCode) -> Actor | None:
    if code.issuer_id is None:
        return SYSTEM
    user = db.get(User, code.issuer_id)
    return user.actor if user and not user.disabled else None
