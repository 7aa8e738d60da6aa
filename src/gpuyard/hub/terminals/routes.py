from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy.orm import Session

from gpuyard.gateway.messages import job
from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Body, Id, satisfying
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.gateway.tickets import Ticket, give_ticket
from gpuyard.hub.store.base import Topic
from gpuyard.hub.terminals.rules import require_still_in
from gpuyard.hub.workloads.rules import find_running
from gpuyard.protocol.exec import DEFAULT_TERM, MAX_CELLS, MAX_COMMAND_BYTES, TERM_PATTERN, Exec, Size

router = api_router("containers")
MAX_WORDS = 20_000
Word = Annotated[str, Field(max_length=MAX_COMMAND_BYTES)]


def _runnable(words: list[str]) -> list[str]:
    if any("\0" in word for word in words):
        raise ValueError("must not hold a NUL character")
    try:
        size_bytes = len(" ".join(words).encode())
    except UnicodeEncodeError as error:
        raise ValueError("must be UTF-8 text") from error
    if size_bytes > MAX_COMMAND_BYTES:
        raise ValueError(f"must have at most {MAX_COMMAND_BYTES:,} bytes; send a longer script as input")
    return words


class Terminal(Body):
    rows: int = Field(default=24, ge=1, le=MAX_CELLS)
    columns: int = Field(default=80, ge=1, le=MAX_CELLS)
    term: Annotated[str, Field(max_length=64), satisfying(TERM_PATTERN, "must be a terminal's name, such as xterm")] = (
        DEFAULT_TERM
    )


class NewExec(Body):
    command: Annotated[list[Word], Field(max_length=MAX_WORDS), AfterValidator(_runnable)] | None = Field(
        default=None, description="Else a shell."
    )
    terminal: Terminal | None = Field(default=None, description="Else pipes, with standard error apart.")


@router.post("/containers/{id}/exec", status_code=201)
async def exec_in_container(id: Id, body: NewExec, call: Annotated[Call, taking(Action.ENTER_CONTAINER)]) -> Ticket:
    """The program starts when a WebSocket is opened at `url`, and is hung up when that closes."""

    def enter(db: Session) -> str:
        _, server_id = find_running(db, call.act, id)
        # Without its arguments, which can hold secrets.
        call.act.detail = f"Ran {body.command[0][:100]}." if body.command else "Opened a shell."
        return server_id

    server_id, terminal = await call.change(enter), body.terminal
    errand = Exec(
        workload_id=id,
        command=tuple(body.command or ()) or None,
        terminal=Size(terminal.rows, terminal.columns) if terminal else None,
        term=terminal.term if terminal else DEFAULT_TERM,
    )
    work = job(server_id, errand)
    return await give_ticket(call, work, lambda db, actor: require_still_in(db, actor, id), [Topic("workload", id)])
