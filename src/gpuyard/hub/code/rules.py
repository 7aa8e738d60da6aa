from sqlalchemy.orm import Session

from gpuyard.gateway.results.messages import CodeUpload
from gpuyard.hub.errors import Conflict, Invalid
from gpuyard.hub.results.settings import TaskFileSettings
from gpuyard.hub.results.storage import code_file, room_bytes
from gpuyard.hub.results.tables import Code
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now


def is_stored(db: Session, hub: Hub, owner_id: str, code_id: str) -> bool:
    """Asking counts as a use."""
    if code := db.get(Code, (owner_id, code_id)):
        code.used_at = now()
    return code is not None and code_file(hub, owner_id, code_id).exists()


def require_code(db: Session, hub: Hub, owner_id: str, code_id: str | None) -> None:
    if code_id and not is_stored(db, hub, owner_id, code_id):
        raise Invalid("no-such-code", "The hub does not have that code of yours, or no longer; send the folder again.")


def require_room(db: Session, upload: CodeUpload) -> None:
    if upload.size_bytes > room_bytes(db, upload.owner_id) and not db.get(Code, (upload.owner_id, upload.code_id)):
        limit_gb = TaskFileSettings.read(db).gb_per_user
        detail = f"With this code, your task files would take more than {limit_gb:g} GB; delete some outputs first."
        raise Conflict("storage-full", detail)


async def arrived(hub: Hub, upload: CodeUpload) -> None:
    def store(db: Session) -> None:
        require_room(db, upload)
        db.merge(Code(owner_id=upload.owner_id, id=upload.code_id, size_bytes=upload.size_bytes, used_at=now()))

    await hub.store.write(store)
