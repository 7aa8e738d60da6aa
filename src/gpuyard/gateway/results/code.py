"""Code: from its owner to the hub's disk, and from there to servers."""

import asyncio
import hashlib
import posixpath
import tarfile
from contextlib import suppress
from pathlib import Path

from gpuyard.gateway.disk import draft_of, require_room, settle, storing, write_on
from gpuyard.gateway.messages import job
from gpuyard.gateway.results.messages import CodeUpload, GiveCode
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.results import MAX_CODE_BYTES, MAX_CODE_FILES, ReceiveCode
from gpuyard.protocol.tunnel import CHUNK_BYTES, Done, EndOfData, Ready, Tunnel, TunnelError

_KINDS = (tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE)
_MAX_HEAD_BYTES = 64 * 1024


async def upload(gateway: Gateway, code: CodeUpload, client: Tunnel) -> None:
    path, digest = Path(code.file), hashlib.sha256()
    with storing(), draft_of(path) as draft:
        require_room(path.parent, code.size_bytes)
        await client.tell(Ready())
        with draft.open("xb") as file:
            async for chunk in client.chunks():
                if file.tell() + len(chunk) > code.size_bytes:
                    raise _refused("is larger than was announced")
                digest.update(chunk)
                await asyncio.to_thread(write_on, file, chunk, code.size_bytes)
        if digest.hexdigest() != code.code_id:
            raise _refused("does not have the SHA-256 that was announced")
        await asyncio.to_thread(check, draft)
        await asyncio.to_thread(settle, draft, path)
    try:
        await gateway.hub.ask(code, type(None))
    except TunnelError:
        await asyncio.to_thread(path.unlink, missing_ok=True)
        raise
    await client.tell(Done())


class _Member(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_Member":
        """tarfile would read a long name or a sparse map of any size into memory."""
        member = super().frombuf(buf, encoding, errors)
        is_head = member.type in (tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
        if member.type not in _KINDS and not (is_head and member.size <= _MAX_HEAD_BYTES):
            raise _refused("may hold only files, folders and symlinks")
        return member


def check(path: Path) -> None:
    """Each name must be new, and lie in a folder that came before it. So nothing is unpacked through a link."""
    names, folders, total_bytes = set(), {""}, 0
    try:
        with tarfile.open(path, "r:", tarinfo=_Member) as archive:
            while member := archive.next():
                parent, name = posixpath.split(member.name)
                if parent not in folders or name in ("", ".", "..") or (parent, name) in names or member.issparse():
                    raise _refused(f"holds {member.name[:200]!r}, which is not a new name in one of its folders")
                names.add((parent, name))
                folders.update([member.name] * member.isdir())
                total_bytes += member.size
                if len(names) > MAX_CODE_FILES or total_bytes > MAX_CODE_BYTES:
                    raise _refused(f"has more than {MAX_CODE_FILES:,} files or {MAX_CODE_BYTES // 10**6} MB")
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise _refused("is not a whole, uncompressed tar") from error


def _refused(why: str) -> TunnelError:
    return TunnelError("bad-code", f"The code {why}; nothing was stored.")


async def give(gateway: Gateway, order: GiveCode) -> None:
    errand = ReceiveCode(code_id=order.code_id)
    async with gateway.tunnels.open(job(order.server_id, errand, order.workload_id)) as tunnel:
        # Of a file that is lost, the server gets nothing, and fails the run with that reason.
        with suppress(OSError), await asyncio.to_thread(open, order.file, "rb") as file:
            while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                await tunnel.send(chunk)
        await tunnel.tell(EndOfData())
        await tunnel.expect(Done)
