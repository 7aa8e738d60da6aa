"""The host paths that admins have named."""

from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints
from sqlalchemy import CompoundSelect, select, union
from sqlalchemy.orm import Session

from gpuyard.hub.errors import Conflict
from gpuyard.hub.folders.tables import Folder
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.users.tables import User

LISTED = select(Folder).where(~Folder.project.has(Project.deleted_at.is_not(None)))
_PATHS: CompoundSelect[Any] = union(select(Folder.path), select(User.home_path).where(User.home_path.is_not(None)))


def _plain(path: str) -> str:
    parts = PurePosixPath(path).parts
    if path and (len(parts) < 2 or parts[0] != "/" or ".." in parts or not path.isprintable()):
        raise ValueError("must be the full path of a folder on the servers, such as /data/imagenet")
    return path and str(PurePosixPath(path))


PathOrNone = Annotated[str, StringConstraints(strip_whitespace=True, max_length=255), AfterValidator(_plain)]
HostPath = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=255), AfterValidator(_plain)
]


def paths_to_look_for(db: Session) -> tuple[str, ...]:
    return tuple(sorted(db.scalars(_PATHS)))


def require_no_nesting(db: Session, path: str) -> None:
    """Call it after the change. Whoever can write in the outer folder could swap the inner one for a symlink."""
    listed = [(folder.path, not folder.read_only) for folder in db.scalars(LISTED)]
    listed += [(home, True) for home in db.scalars(select(User.home_path)) if home]
    for own in (each for each in listed if each[0] == path):
        for other in listed:
            for (outer, writable), (inner, _) in ((own, other), (other, own)):
                if writable and inner.startswith(f"{outer}/"):
                    detail = f"{inner} lies inside {outer}, which containers can change; choose folders side by side."
                    raise Conflict("folder-nested", detail)
