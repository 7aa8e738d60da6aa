"""An import adds and updates. It removes nobody, from the hub or from a project."""

from typing import get_args

from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import Invalid
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects.rules import enrol, find_managed
from gpuyard.hub.rosters.matching import DETAILS, Match, Plan, plan_import
from gpuyard.hub.rosters.reading import NO_USERNAMES, Roster
from gpuyard.hub.rosters.schemas import Outcome, RosterImported, RosterUser
from gpuyard.hub.store.base import new_id
from gpuyard.hub.users.accounts import free_uids
from gpuyard.hub.users.tables import User


def preview_roster(db: Session, act: Act, roster: Roster, project_id: str | None = None) -> RosterImported:
    if project_id:
        find_managed(db, act, project_id)
    return _answer(roster, plan_import(db, act.actor, roster), {})


def import_roster(db: Session, act: Act, roster: Roster, project_id: str | None = None) -> RosterImported:
    project = find_managed(db, act, project_id) if project_id else None
    if unusable := next((each for each in roster.problems if each.code == NO_USERNAMES), None):
        raise Invalid(unusable.code, unusable.detail)
    plan, uids, users = plan_import(db, act.actor, roster), free_uids(db), {}
    for username, match in plan.matches.items():
        # Not through `add_user`, whose queries for each person would hold up every other write for many seconds.
        user = users[username] = match.user or User(
            id=new_id(), username=username, uid=next(uids), added_by_id=act.actor.user_id, added_for_id=project_id
        )
        values = match.changes if match.user else _values(match)
        for name, value in values.items():
            setattr(user, name, value)
        if values:
            db.add(user)
            each = Act(Action.CHANGE_USER if match.user else Action.CREATE_USER, act.actor, act.address)
            each.target = user.target
            each.record(db, "ok", f"From a roster; {'; '.join(f'{k}: {v}' for k, v in values.items() if v)}.")
    answer = _answer(roster, plan, users)
    left_out = sum(each.left_out for each in plan.problems)
    act.detail = f"{len(answer.created)} created, {len(answer.updated)} updated, {left_out} left out."
    if project:
        act.detail += f" {len(enrol(project, users.values()))} joined the project."
    return answer


def _values(match: Match) -> dict[str, str | None]:
    """As they are after the import."""
    if match.user:
        return {name: getattr(match.user, name) for name in (*DETAILS, "role")} | match.changes
    return {name: getattr(match.entry, name) for name in DETAILS} | {"role": match.entry.role or "member"}


def _answer(roster: Roster, plan: Plan, stored: dict[str, User]) -> RosterImported:
    people = []
    for username, match in plan.matches.items():
        outcome = "created" if match.user is None else "updated" if match.changes else "unchanged"
        user = stored.get(username, match.user)
        fields = {"row": match.entry.row, "username": username, "outcome": outcome, "user_id": user and user.id}
        people.append(RosterUser.model_validate(_values(match) | fields))
    lists = {kind: [each.username for each in people if each.outcome == kind] for kind in get_args(Outcome)}
    rest = {"problems": plan.problems, "skipped": plan.skipped, "users": people}
    return RosterImported.model_validate(dict(roster.layout) | lists | rest)
