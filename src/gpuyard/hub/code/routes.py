from typing import Annotated

from sqlalchemy.orm import Session

from gpuyard.gateway.results.messages import UPLOADS_PATH, CodeUpload
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.code import rules
from gpuyard.hub.code.schemas import CodeOffer, NewCode
from gpuyard.hub.gateway.tickets import give_ticket
from gpuyard.hub.results.storage import code_file

router = api_router("tasks")


@router.post("/code")
async def offer_code(body: NewCode, call: Annotated[Call, taking(Action.SEND_CODE)]) -> CodeOffer:
    """Once it is stored, your tasks can name it as `code_id`."""
    owner_id = call.actor.user_id
    assert owner_id is not None
    file = str(code_file(call.hub, owner_id, body.id))
    upload = CodeUpload(owner_id=owner_id, code_id=body.id, size_bytes=body.size_bytes, file=file)

    def is_needed(db: Session) -> bool:
        call.act.about("code", body.id, body.id[:12], owner_id)
        rules.require_room(db, upload)
        return not rules.is_stored(db, call.hub, upload.owner_id, body.id)

    if not await call.change(is_needed):
        return CodeOffer(id=body.id, upload_url=None)
    ticket = await give_ticket(call, upload, lambda _, actor: actor.require(Action.SEND_CODE), path=UPLOADS_PATH)
    return CodeOffer(id=body.id, upload_url=ticket.url)
