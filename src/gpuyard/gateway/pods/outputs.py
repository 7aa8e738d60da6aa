"""A run's outputs, from the folder that it had in its owner's volume claim or in its pod."""

import asyncio
import re
import stat
from collections import deque
from collections.abc import Iterator

from msgspec.structs import replace

from gpuyard.gateway.pods.messages import OUTPUTS_LOST
from gpuyard.gateway.pods.programs import Container
from gpuyard.gateway.pods.shell import MAX_LIST_BYTES, Answer, Shell, quoted, shell_in
from gpuyard.protocol.outputs import Plain, choose
from gpuyard.protocol.results import OUTPUTS_INSIDE, Omitted, OutputFile, SendOutputs
from gpuyard.protocol.tunnel import CHUNK_BYTES, Ready, Tunnel, TunnelError

_PIECE_BYTES = 4 * CHUNK_BYTES
_AHEAD = 8
_FOUND = re.compile(rb"([0-9a-f]{1,8}) (\d{1,18}) (-?\d{1,18}) \./(.*?)//\n", re.DOTALL)  # no path holds two slashes


async def send_outputs(errand: SendOutputs, tunnel: Tunnel, helper: Container) -> None:
    folder = f"{OUTPUTS_INSIDE}/{errand.workload_id}"
    word = quoted(folder.encode())
    listing = f"find . ! -type d -exec stat -c '%f %s %Y %n//' {{}} + | head -c {MAX_LIST_BYTES}"
    async with shell_in(helper) as shell:
        await tunnel.tell(Ready())
        try:
            if await shell.run(f"[ -d {word} ] || echo gone"):
                raise TunnelError(OUTPUTS_LOST, "their folder is not in the owner's volume claim")
            listed = await shell.run(f"cd {word} && {{ chmod -R u+rX .; {listing}; }}", MAX_LIST_BYTES)
            files, end = await asyncio.to_thread(choose, _found(listed), errand.limit_bytes)
            await _send(shell, folder, files, tunnel)
        except OSError as error:
            raise TunnelError("outputs-unreadable", f"An output cannot be read ({error.strerror}).") from error
        if len(listed) == MAX_LIST_BYTES:
            count = end.over_limit.count if end.over_limit else 0
            end = replace(end, over_limit=Omitted(count=count + 1, example="more files than can be listed"))
        await tunnel.tell(end)


def _found(listed: bytes) -> Iterator[tuple[str, Plain | None]]:
    position = 0
    while found := _FOUND.match(listed, position):
        mode, position = int(found[1], 16), found.end()
        plain = Plain(int(found[2]), mode, int(found[3])) if mode >> 12 == stat.S_IFREG >> 12 else None
        yield found[4].decode(errors="surrogateescape"), plain


async def _send(shell: Shell, folder: str, files: list[OutputFile], tunnel: Tunnel) -> None:
    asked: deque[OutputFile | tuple[Answer, int]] = deque()

    async def pass_on_all_but(most: int) -> None:
        while len(asked) > most:
            if isinstance(first := asked.popleft(), OutputFile):
                await tunnel.tell(first)
            elif len(data := await first[0].output()) == first[1]:
                await tunnel.send(data)
            else:
                raise OSError(0, "it got shorter while it was read")

    for file in files:
        asked.append(file)
        path = quoted(f"{folder}/{file.path}".encode())
        for offset in range(0, file.size_bytes, _PIECE_BYTES):
            size_bytes = min(_PIECE_BYTES, file.size_bytes - offset)
            reading = f"dd if={path} bs={size_bytes} count=1 iflag=fullblock,skip_bytes skip={offset}"
            asked.append((await shell.send(reading, b"", size_bytes), size_bytes))
            await pass_on_all_but(_AHEAD)
    await pass_on_all_but(0)
