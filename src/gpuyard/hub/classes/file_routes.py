import asyncio
import shutil
from functools import partial
from typing import Annotated

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.gateway.classes.messages import COLLECTIONS_PATH, HANDOUTS_PATH
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.classes import files, seats, tables, views
from gpuyard.hub.classes.schemas import Collection, Handout, NewCollection, NewHandout
from gpuyard.hub.gateway.tickets import Ticket, give_ticket
from gpuyard.hub.log.act import Act
from gpuyard.hub.store.base import now

router = api_router("classes")
Watching = Annotated[Call, taking(Action.WATCH_CLASS)]
HandingOut = Annotated[Call, taking(Action.HAND_OUT)]
Collecting = Annotated[Call, taking(Action.COLLECT)]


def _still_teaches(class_id: str, db: Session, actor: Actor) -> None:
    seats.find_taught(db, Act(Action.WATCH_CLASS, actor), class_id)


async def _delete_stored(call: Call, stored_id: str) -> None:
    await asyncio.to_thread(shutil.rmtree, files.store_of(call.hub) / stored_id, ignore_errors=True)


@router.get("/classes/{id}/handouts")
async def list_handouts(id: Id, paging: Paged, call: Watching) -> Page[Handout]:
    def listing(db: Session) -> Page[Handout]:
        view = views.handout_viewer(db, seats.find_taught(db, call.act, id))
        query = select(tables.Handout).where(tables.Handout.class_id == id)
        return paging.of_rows(db, query, tables.Handout.number, view, descending=True)

    return await call.read(listing)


@router.post("/classes/{id}/handouts")
async def hand_out(id: Id, body: NewHandout, call: HandingOut) -> Ticket:
    """A ticket for a WebSocket that takes the files. Once all are there, they go to each student's class folder."""
    upload = await call.change(lambda db: files.begin_handout(db, call.act, call.hub, id, body.name))
    return await give_ticket(call, upload, partial(_still_teaches, id), path=HANDOUTS_PATH)


@router.delete("/classes/{id}/handouts/{handout_id}", status_code=204)
async def withdraw_handout(id: Id, handout_id: Id, call: HandingOut) -> None:
    """Those who have it keep it."""
    await call.change(lambda db: files.withdraw_handout(db, call.act, id, handout_id))
    await _delete_stored(call, handout_id)


@router.get("/classes/{id}/collections")
async def list_collections(id: Id, paging: Paged, call: Watching) -> Page[Collection]:
    def listing(db: Session) -> Page[Collection]:
        class_ = seats.find_taught(db, call.act, id)
        rows = db.scalars(select(tables.Collection).where(tables.Collection.class_id == class_.id)).all()
        return paging.of_values(rows, lambda row: f"{row.due_at}{row.id}", files.collection_view)

    return await call.read(listing)


@router.post("/classes/{id}/collections", status_code=201)
async def add_collection(id: Id, body: NewCollection, call: Collecting) -> Collection:
    """At its deadline, each student's class folder is copied to the hub."""
    return await call.create(
        Collection, lambda db: files.collection_view(files.add_collection(db, call.act, id, body, now()))
    )


@router.post("/classes/{id}/collections/{collection_id}/download")
async def download_collection(
    id: Id, collection_id: Id, call: Annotated[Call, taking(Action.DOWNLOAD_COLLECTION)]
) -> Ticket:
    """A ticket for a GET of the zip."""
    download = await call.change(lambda db: files.download_of(db, call.act, call.hub, id, collection_id))
    return await give_ticket(call, download, partial(_still_teaches, id), path=COLLECTIONS_PATH)


@router.delete("/classes/{id}/collections/{collection_id}", status_code=204)
async def delete_collection(id: Id, collection_id: Id, call: Collecting) -> None:
    await call.change(lambda db: files.delete_collection(db, call.act, id, collection_id))
    await _delete_stored(call, collection_id)
