"""The lists in the settings file. Each goes through the same rules as its page."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, get_args

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from gpuyard.hub.alerts import channels
from gpuyard.hub.alerts.schemas import Kinds
from gpuyard.hub.alerts.tables import Channel
from gpuyard.hub.api.fields import Body, Name
from gpuyard.hub.auth.rights import SYSTEM, Action
from gpuyard.hub.classes.tables import Class
from gpuyard.hub.errors import Invalid
from gpuyard.hub.folders import rules as folders
from gpuyard.hub.folders.paths import LISTED, HostPath
from gpuyard.hub.folders.schemas import FolderName, NewFolder
from gpuyard.hub.folders.tables import Folder
from gpuyard.hub.health.troubles import Kind
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects import rules as projects
from gpuyard.hub.projects.schemas import NewProject, ProjectChange
from gpuyard.hub.registries import rules as registries
from gpuyard.hub.registries.schemas import Address, NewRegistry, RegistryChange, Username
from gpuyard.hub.registries.tables import Registry
from gpuyard.hub.settings.newcomers import Newcomers
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.templates import rules as templates
from gpuyard.hub.templates.schemas import NewTemplate
from gpuyard.hub.templates.tables import Template
from gpuyard.hub.users import rules as users
from gpuyard.hub.users.schemas import NewUser, Profile, UserChange
from gpuyard.hub.users.tables import User

Values = dict[str, Any]


class Listing(ABC):
    name: ClassVar[str]
    shape: ClassVar[type[BaseModel]]
    keys: ClassVar[tuple[str, ...]] = ("name",)  # the fields by which an entry is known
    action: ClassVar[Action]

    def __init__(self, db: Session, vault: Vault) -> None:
        self.db, self.vault = db, vault

    @abstractmethod
    def entries(self) -> dict[str, Values]:
        """By id, as the file has them."""

    @abstractmethod
    def save(self, act: Act, id: str | None, values: Values, changed: Values) -> None: ...

    def add_quickly(self, act: Act, values: Values) -> bool:
        """Whether it could add the entry with no query of its own, and has logged that."""
        return False

    def may_be_pruned(self, id: str) -> bool:
        return True

    def delete(self, act: Act, id: str) -> None:
        raise NotImplementedError

    def missing_secrets(self) -> list[str]:
        return []

    def rank(self, given: Values) -> int:
        """Entries are applied by this, and then in the file's order."""
        return 0

    def _fields(self, row: object, **others: object) -> Values:
        return {name: others[name] if name in others else getattr(row, name) for name in self.shape.model_fields}

    def _with_project_id(self, values: Values) -> Values:
        name = values["project"]
        found = [each.id for each in self.db.scalars(projects.visible_to(SYSTEM)) if each.name == name]
        if name and not found:
            raise Invalid("no-such-project", f"There is no project named {name}.")
        others = {key: value for key, value in values.items() if key != "project"}
        return others | {"project_id": found[0] if found else None}


class UserEntry(Profile):
    disabled: bool = False


class Users(Listing):
    name, shape, keys, action = "users", UserEntry, ("username",), Action.CHANGE_USER
    _newcomers: Newcomers | None = None

    def add_quickly(self, act: Act, values: Values) -> bool:
        self._newcomers = self._newcomers or Newcomers(self.db)
        return self._newcomers.add(act, values)

    def entries(self) -> dict[str, Values]:
        found = self.db.scalars(select(User).order_by(User.username))
        return {user.id: self._fields(user, groups=list(user.groups or ())) for user in found}

    def save(self, act: Act, id: str | None, values: Values, changed: Values) -> None:
        self._newcomers = None  # what it knows is about to change
        if id is None:
            act.action = Action.CREATE_USER
            users.add_user(self.db, act, NewUser.model_construct(**values), None).disabled = values["disabled"]
            return
        cleared: Values = {"full_name": "", "email": "", "student_id": "", "home_path": "", "groups": []}
        cleared["gid"] = values["uid"] or self.db.get_one(User, id).uid
        change = {name: cleared.get(name) if value is None else value for name, value in changed.items()}
        users.change_user(self.db, act, id, UserChange(**change), None)

    def may_be_pruned(self, id: str) -> bool:
        return False

    def rank(self, given: Values) -> int:
        """The next free UID could be one that the file names later, and a hub must never be without an admin."""
        return 2 * (given.get("uid") is None) + (given.get("role") != "admin")

    def missing_secrets(self) -> list[str]:
        count = self.db.scalar(
            select(func.count()).where(User.password_hash.is_(None), User.source.is_(None), ~User.disabled)
        )
        return [f"Users with no password, who need a sign-in code, LDAP or OIDC: {count:,}."] if count else []


class Projects(Listing):
    name, shape, action = "projects", NewProject, Action.MANAGE_PROJECTS

    def entries(self) -> dict[str, Values]:
        found = {}
        for project in sorted(self.db.scalars(projects.visible_to(SYSTEM)), key=lambda each: each.name):
            managers = projects.managers_of(project)
            members = {member.user.username for member in project.members} - managers
            found[project.id] = self._fields(project, members=sorted(members), managers=sorted(managers))
        return found

    def save(self, act: Act, id: str | None, values: Values, changed: Values) -> None:
        if id:
            projects.change(self.db, act, id, ProjectChange(**values))
        else:
            projects.create(self.db, act, NewProject(**values))

    def may_be_pruned(self, id: str) -> bool:
        """Teachers add classes without the file, and one goes with all that was collected in it."""
        return self.db.scalar(select(Class.id).where(Class.project_id == id)) is None

    def delete(self, act: Act, id: str) -> None:
        projects.delete(self.db, act, id)


class Templates(Listing):
    name, shape, action = "templates", NewTemplate, Action.MANAGE_TEMPLATES

    def entries(self) -> dict[str, Values]:
        found = self.db.scalars(select(Template).order_by(Template.number))
        return {row.id: NewTemplate(**row.values).model_dump(mode="json") for row in found}

    def save(self, act: Act, id: str | None, values: Values, changed: Values) -> None:
        if id:
            templates.replace(self.db, act, id, NewTemplate(**values))
        else:
            templates.create(self.db, act, NewTemplate(**values))

    def delete(self, act: Act, id: str) -> None:
        templates.delete(self.db, act, id)


class FolderEntry(Body):
    name: FolderName
    project: Name | None = None
    path: HostPath
    read_only: bool = True


class Folders(Listing):
    name, shape, keys, action = "folders", FolderEntry, ("name", "project"), Action.MANAGE_FOLDERS

    def entries(self) -> dict[str, Values]:
        found = self.db.scalars(LISTED.order_by(Folder.name, Folder.path))
        return {row.id: self._fields(row, project=row.project and row.project.name) for row in found}

    def save(self, act: Act, id: str | None, values: Values, changed: Values) -> None:
        new = NewFolder(**self._with_project_id(values))
        folders.save(self.db, act, folders.find(self.db, act, id) if id else Folder(), new)

    def delete(self, act: Act, id: str) -> None:
        self.db.delete(folders.find(self.db, act, id))


class RegistryEntry(Body):
    address: Address
    username: Username
    project: Name | None = None


class Registries(Listing):
    name, shape, keys, action = "registries", RegistryEntry, ("address",), Action.SET_UP_REGISTRIES

    def entries(self) -> dict[str, Values]:
        found = self.db.scalars(select(Registry).order_by(Registry.address))
        return {row.id: self._fields(row, project=row.project and row.project.name) for row in found}

    def save(self, act: Act, id: str | None, values: Values, changed: Values) -> None:
        fields = self._with_project_id(values) if "project" in changed else {"username": values["username"]}
        if id:
            registries.change(self.db, act, self.vault, id, RegistryChange(**fields))
        else:
            new = NewRegistry.model_construct(**fields, password="")
            registries.create(self.db, act, self.vault, new).sealed_password = None

    def delete(self, act: Act, id: str) -> None:
        self.db.delete(registries.find(self.db, act, id))

    def missing_secrets(self) -> list[str]:
        lacking = self.db.scalars(select(Registry.address).where(Registry.sealed_password.is_(None)))
        return [f"The password of the registry {address}." for address in sorted(lacking)]


class ChannelEntry(Body):
    name: Name
    service: Name = Field(description="It follows from the URL, once that is typed.")
    kinds: Kinds = Field(default=list(get_args(Kind)))


class Channels(Listing):
    name, shape, action = "alert_channels", ChannelEntry, Action.SET_UP_ALERTS

    def entries(self) -> dict[str, Values]:
        return {row.id: self._fields(row) for row in self.db.scalars(select(Channel).order_by(Channel.name))}

    def save(self, act: Act, id: str | None, values: Values, changed: Values) -> None:
        if id:
            channels.change_channel(self.db, act, id, None, None, values["kinds"])
        else:
            nowhere = channels.Destination(values["service"], channels.NO_URL)
            channels.add_channel(self.db, act, values["name"], nowhere, values["kinds"]).last_error = channels.TYPE_URL

    def delete(self, act: Act, id: str) -> None:
        channels.delete_channel(self.db, act, id)

    def missing_secrets(self) -> list[str]:
        lacking = self.db.scalars(select(Channel.name).where(Channel.sealed_url == channels.NO_URL))
        return [f"The URL of the alert channel {name}." for name in sorted(lacking)]


# In the order in which they are applied: each can name those before it.
LISTS: tuple[type[Listing], ...] = (Users, Projects, Templates, Folders, Registries, Channels)
