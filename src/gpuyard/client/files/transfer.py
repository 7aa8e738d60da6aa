"""One file of a copy: into a draft, which takes the file's name only when it is whole."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from gpuyard.client.files.plan import End, Item, Tree
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.frames import Facts
from gpuyard.protocol.files.session import WINDOW, Pending
from gpuyard.protocol.tunnel import CHUNK_BYTES

_COMPARED_BYTES = 16 * 2**20


class Transfer:
    def __init__(self, source: End, target: End, tree: Tree, item: Item, advance: Callable[[int, bool], None]) -> None:
        self.done_bytes = self.reused_bytes = 0
        self._source, self._target, self._advance = source, target, advance
        self._from, self._to, self._named = tree.source_of(item), tree.written_at(item), tree.target_of(item)

    async def run(self) -> None:
        async with self._source.session.handle() as original, self._target.session.handle() as draft:
            with self._source.blamed(self._from, "read"):
                facts = await self._source.session.facts(frames.Open(original, self._from))
            with self._target.blamed(self._named, "written"):
                if not await self._is_there(original, facts):
                    await self._resume(original, draft, facts)
                    await self._send(original, draft, facts)

    async def _is_there(self, original: int, facts: Facts) -> bool:
        """As after a cut in the middle of a folder. A small file is sent sooner than it is compared."""
        session = self._target.session
        there = await session.look(self._to, follow=False) if facts.size_bytes > CHUNK_BYTES else None
        if there is None or not there.is_file or _outline(there) != _outline(facts):
            return False
        async with session.handle() as copy:
            with suppress(PermissionError):
                await session.ask(frames.Open(copy, self._to))
                await self._compare(original, copy, facts.size_bytes)
        if self.done_bytes < facts.size_bytes:
            self._count(-self.done_bytes, reused=True)
        return self.done_bytes > 0

    async def _resume(self, original: int, draft: int, facts: Facts) -> None:
        left = await self._target.session.facts(frames.OpenDraft(draft, self._to))
        await self._compare(original, draft, min(left.size_bytes, facts.size_bytes))
        if left.size_bytes > self.done_bytes:
            await self._target.session.ask(frames.SetStat(draft, size_bytes=self.done_bytes))

    async def _compare(self, original: int, copy: int, end: int) -> None:
        """Counts as done what the two have in common from the start."""
        while size_bytes := min(_COMPARED_BYTES, end - self.done_bytes):
            found = await self._target.session.send(frames.Checksum(copy, self.done_bytes, size_bytes))
            with self._source.blamed(self._from, "read"):
                wanted = await self._source.session.ask(frames.Checksum(original, self.done_bytes, size_bytes))
            if (await found.reply()).crc32 != wanted.crc32:
                return
            self._count(size_bytes, reused=True)

    async def _send(self, original: int, draft: int, facts: Facts) -> None:
        session, offset = self._target.session, self.done_bytes
        chunks = self._source.session.chunks(original, offset, facts.size_bytes)
        written: deque[tuple[Pending, int]] = deque()

        async def confirm_all_but(most: int) -> None:
            while len(written) > most:
                pending, size_bytes = written.popleft()
                await pending.reply()
                self._count(size_bytes)

        while True:
            with self._source.blamed(self._from, "read"):
                if not (chunk := await anext(chunks, b"")):
                    break
            written.append((await session.send(frames.Write(draft, offset), chunk), len(chunk)))
            offset += len(chunk)
            await confirm_all_but(WINDOW)
        finished = await session.send(frames.Finish(draft, facts.size_bytes, facts.modified_ns, facts.mode))
        await confirm_all_but(0)
        await finished.reply()

    def _count(self, size_bytes: int, reused: bool = False) -> None:
        self.done_bytes += size_bytes
        self.reused_bytes += size_bytes * reused
        self._advance(size_bytes, reused)


def _outline(facts: Facts) -> tuple[int, int, int]:
    return facts.size_bytes, facts.modified_ns // 10**9, facts.mode & 0o777
