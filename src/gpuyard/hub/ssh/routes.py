import asyncio
from typing import Annotated
from urllib.parse import urlsplit

from sqlalchemy import select

from gpuyard.gateway.ssh.messages import Listen, Listening
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.paging import Page, Paged
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.gateway.process import GatewayProcess
from gpuyard.hub.gateway.tickets import gateway_url
from gpuyard.hub.ssh import rules, tables
from gpuyard.hub.ssh.keys import read_public_key
from gpuyard.hub.ssh.schemas import NewSshKey, SshAddress, SshKey

router = api_router("ssh")


@router.get("/ssh")
async def get_ssh_address(call: Annotated[Call, taking(Action.ENTER_CONTAINER)]) -> SshAddress:
    """Where SSH clients connect. The port and the host key stay the same through restarts."""
    listening = await call.hub.service(GatewayProcess).ask(Listen(), Listening)
    return SshAddress(
        host=urlsplit(await gateway_url(call)).hostname or "",
        port=listening.port,
        host_key=listening.host_key,
        host_key_fingerprint=listening.fingerprint,
        logins=await call.read(lambda db: rules.logins(db, call.actor.user_id)),
    )


@router.get("/ssh-keys")
async def list_ssh_keys(
    paging: Paged, call: Annotated[Call, taking(Action.VIEW_SELF)], everyone: bool = False
) -> Page[SshKey]:
    """Your own. An admin can ask for everyone's."""
    query = select(tables.SshKey)
    if everyone:
        call.actor.require(Action.OVERSEE)
    else:
        query = query.where(tables.SshKey.user_id == call.actor.user_id)
    return await call.read(lambda db: paging.of_rows(db, query, tables.SshKey.id, SshKey.model_validate))


@router.post("/ssh-keys", status_code=201)
async def add_ssh_key(body: NewSshKey, call: Annotated[Call, taking(Action.ADD_SSH_KEY)]) -> SshKey:
    key = await asyncio.to_thread(read_public_key, body.public_key)
    return await call.create(SshKey, lambda db: SshKey.model_validate(rules.add_key(db, call.act, key, body.name)))


@router.delete("/ssh-keys/{id}", status_code=204)
async def delete_ssh_key(id: Id, call: Annotated[Call, taking(Action.DELETE_SSH_KEY)]) -> None:
    """Closes the connections that were made with it."""
    await call.change(lambda db: rules.delete_key(db, call.act, id))
