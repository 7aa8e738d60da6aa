from sqlalchemy import Select, or_
from sqlalchemy.orm import Session

from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.errors import Conflict, NotFound
from gpuyard.hub.folders.paths import LISTED, require_no_nesting
from gpuyard.hub.folders.schemas import NewFolder
from gpuyard.hub.folders.tables import Folder
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects.rules import projects_of, require_project

MAX_FOLDERS_OF_A_PROJECT = 16  # each is in every order, and all of a server's orders travel in one message


def visible_to(actor: Actor) -> Select[Folder]:
    own = or_(Folder.project_id.is_(None), Folder.project_id.in_(projects_of(actor.user_id)))
    return LISTED if actor.may(Action.OVERSEE) else LISTED.where(own)


def find(db: Session, act: Act, folder_id: str) -> Folder:
    folder = db.scalar(LISTED.where(Folder.id == folder_id))
    if folder is None:
        raise NotFound("no-such-folder", "There is no shared folder with that id.")
    act.about("folder", folder.id, folder.name)
    return folder


def save(db: Session, act: Act, folder: Folder, new: NewFolder) -> Folder:
    act.about("folder", folder.id, new.name)
    project = require_project(db, act.actor, new.project_id) if new.project_id else None
    others = [other for other in db.scalars(LISTED) if other is not folder]
    for other in others:
        if other.name == new.name and (project is None or other.project in (None, project)):
            whose = other.project.name if other.project else "Everyone"
            raise Conflict("name-taken", f"{whose} has a shared folder named {new.name} already.")
    if sum(other.project is project for other in others) >= MAX_FOLDERS_OF_A_PROJECT:
        detail = (
            f"A project, or everyone, can have {MAX_FOLDERS_OF_A_PROJECT} shared folders; share their parent instead."
        )
        raise Conflict("too-many-folders", detail)
    folder.name, folder.path, folder.read_only, folder.project = new.name, new.path, new.read_only, project
    db.add(folder)
    db.flush()
    require_no_nesting(db, folder.path)
    act.about("folder", folder.id, folder.name)
    act.detail = (
        f"{folder.path}, {'read-only' if new.read_only else 'writable'}, for {project.name if project else 'everyone'}."
    )
    return folder
