"""Applies the settings file, in one transaction. What it reports is the difference between before and after."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model
from sqlalchemy.orm import Session

from gpuyard.hub.api.fields import Answer
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.errors import Invalid
from gpuyard.hub.log.act import Act
from gpuyard.hub.settings.document import Part
from gpuyard.hub.settings.lists import LISTS, Listing, Values
from gpuyard.hub.settings.section import Section
from gpuyard.hub.store.vault import Vault

Key = tuple[str | None, ...]
Snapshot = dict[tuple[str, str], Values]  # by the part of the file, and the name there
_BLANK: tuple[object, ...] = (None, "", [], {})
# Every other write waits while the file is applied.
MAX_NEW_USERS = 5000
MAX_CHANGES = 500
MEMBERS_A_CHANGE = 50


class FieldChange(Answer):
    name: str
    old: Any
    new: Any


class SettingsChange(Answer):
    part: str = Field(description="`settings`, or the name of a list.")
    name: str
    action: Literal["add", "change", "delete"]
    fields: list[FieldChange]


class SettingsApplied(Answer):
    changes: list[SettingsChange]
    secrets: list[str] = Field(description="Those that the hub lacks afterwards, which must be typed again.")


class _Effort:
    def __init__(self) -> None:
        self._new_users = self._changes = 0

    def count(self, new_users: int = 0, changes: int = 0) -> None:
        self._new_users += new_users
        self._changes += changes
        if self._new_users > MAX_NEW_USERS or self._changes > MAX_CHANGES:
            most = f"add {MAX_NEW_USERS:,} users and make {MAX_CHANGES} other changes"
            raise Invalid("too-many-changes", f"One file can {most}; apply it in parts.")


def apply(
    db: Session, act: Act, vault: Vault, sections: Sequence[type[Section]], document: Part, *, prune: bool
) -> SettingsApplied:
    listings = [kind(db, vault) for kind in LISTS]
    parts = document.fields(["settings", *(listing.name for listing in listings)])
    before = _snapshot(db, sections, listings)
    entries = {listing: _by_key(listing, parts[listing.name]) for listing in listings if listing.name in parts}
    effort = _Effort()
    for listing in reversed(entries) if prune else ():
        _prune(act, listing, entries[listing], parts[listing.name], effort)
    for listing, listed in entries.items():
        _apply_list(act, listing, listed, effort)
    given = parts["settings"].fields([section.name for section in sections]) if "settings" in parts else {}
    for section in sections:
        if section.name in given:
            _apply_section(db, act, section, given[section.name])
    changes = list(_differences(before, _snapshot(db, sections, listings)))
    act.about("settings", None, "file")
    act.detail = f"Changes: {len(changes):,}."
    secrets = [secret for listing in listings for secret in listing.missing_secrets()]
    secrets += [secret for section in sections for secret in section.read(db).missing_secrets(db)]
    return SettingsApplied(changes=changes, secrets=secrets)


def _step(db: Session, whole: Act, action: Action, rule: Callable[[Act], object]) -> None:
    """Each has a log entry of its own, so that it shows in its object's history."""
    act = Act(action, whole.actor, whole.address)
    act.carry_out(db, lambda _: rule(act))
    db.flush()


def _apply_section(db: Session, act: Act, section: type[Section], part: Part) -> None:
    given = {name: field.value for name, field in part.fields(section.model_fields).items()}
    with part.blamed():
        old = section.read(db)
        new = section.model_validate(old.model_dump() | given, strict=False)
        if new.model_dump() != old.model_dump():
            _step(db, act, Action.CHANGE_SETTINGS, partial(new.save, db))


@cache
def _key_shape(kind: type[Listing]) -> type[BaseModel]:
    fields: dict[str, Any] = {key: (field.annotation, field) for key, field in kind.shape.model_fields.items()}
    return create_model("Key", **{key: fields[key] for key in kind.keys})


def _key(listing: Listing, values: Values) -> Key:
    return tuple(values[key] for key in listing.keys)


def _by_key(listing: Listing, part: Part) -> dict[Key, Part]:
    found: dict[Key, Part] = {}
    for item in part.items():
        item.fields(listing.shape.model_fields)
        values = item.value or {}
        with item.blamed():
            key = _key(listing, _key_shape(type(listing)).model_validate(values).model_dump())
        if key in found:
            raise item.mistake(f"The entry {_named(key)} was given already, on line {found[key].line}.")
        found[key] = item
    return found


def _prune(act: Act, listing: Listing, listed: dict[Key, Part], part: Part, effort: _Effort) -> None:
    for id, values in listing.entries().items():
        if _key(listing, values) not in listed and listing.may_be_pruned(id):
            with part.blamed():
                effort.count(changes=1)
                _step(listing.db, act, listing.action, partial(listing.delete, id=id))


def _apply_list(act: Act, listing: Listing, listed: dict[Key, Part], effort: _Effort) -> None:
    present = {_key(listing, values): (id, values) for id, values in listing.entries().items()}
    for key, item in sorted(listed.items(), key=lambda each: listing.rank(each[1].value)):
        id, old = present.get(key, (None, {}))
        with item.blamed():
            values = listing.shape.model_validate(old | item.value, strict=False).model_dump(mode="json")
            if id is None and listing.add_quickly(act, values):
                effort.count(new_users=1)
            elif changed := {name: value for name, value in values.items() if id is None or value != old[name]}:
                effort.count(changes=1 + len(changed.get("members", ())) // MEMBERS_A_CHANGE)
                _step(listing.db, act, listing.action, partial(listing.save, id=id, values=values, changed=changed))


def _named(key: Key) -> str:
    return " of ".join(filter(None, key))


def _snapshot(db: Session, sections: Sequence[type[Section]], listings: Sequence[Listing]) -> Snapshot:
    found = {("settings", section.name): section.read(db).model_dump(mode="json") for section in sections}
    for listing in listings:
        found |= {(listing.name, _named(_key(listing, values))): values for values in listing.entries().values()}
    return found


def _differences(before: Snapshot, after: Snapshot) -> Iterator[SettingsChange]:
    for part, name in after | before:
        old, new = before.get((part, name)), after.get((part, name))
        if new is None:
            yield SettingsChange(part=part, name=name, action="delete", fields=[])
        elif old is None:
            given = [FieldChange(name=key, old=None, new=value) for key, value in new.items() if value not in _BLANK]
            yield SettingsChange(part=part, name=name, action="add", fields=[f for f in given if f.new != name])
        elif fields := [FieldChange(name=key, old=old[key], new=new[key]) for key in new if new[key] != old[key]]:
            yield SettingsChange(part=part, name=name, action="change", fields=fields)
