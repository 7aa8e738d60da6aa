"""One student's class folder, from their home to the hub's disk. No link is followed."""

import posixpath
from collections import deque
from contextlib import aclosing

from gpuyard.gateway.classes.bundles import Writer, writing
from gpuyard.gateway.classes.messages import Collect, Collected
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.frames import Facts
from gpuyard.protocol.files.session import Session

_MOST_NAMED = 200
_SEEN_FOR_EACH_FILE = 4  # folders, links and what is over the limit are looked at too, but not without end
_CACHES = (b".ipynb_checkpoints", b"__pycache__")  # with the first, each notebook would be in the zip twice
_TRIES = 3
_NS = 10**9


class _Taking:
    def __init__(self, session: Session, order: Collect, bundle: Writer) -> None:
        self._session, self._order, self._bundle = session, order, bundle
        self.left_out_count = 0

    async def run(self) -> None:
        # The smallest first, so that a checkpoint never crowds out the notebook.
        for path, _ in sorted(await self._files(), key=lambda file: file[1].size_bytes):
            for tries_left in reversed(range(_TRIES)):
                try:
                    await self._take(path)
                    break
                except OSError as error:  # as when it is saved at this moment
                    if not tries_left:
                        self._leave_out(path, f"{error.strerror}.")

    async def _files(self) -> list[tuple[bytes, Facts]]:
        """The shallowest first, so that a virtual environment is what the limit cuts."""
        files: list[tuple[bytes, Facts]] = []
        folders, most, seen = deque([b""]), self._order.most_files, 0
        too_many = f"Only {most:,} files are collected from each student."
        while folders:
            folder = folders.popleft()
            try:
                async with aclosing(self._session.entries(folder or b".")) as entries:
                    async for entry in entries:
                        path, seen = posixpath.join(folder, entry.name), seen + 1
                        if seen > most * _SEEN_FOR_EACH_FILE:
                            self._leave_out(b"(the rest)", too_many)
                            return files
                        if path.startswith(b"."):  # it is a $HOME, where programs keep caches and tokens
                            continue
                        if entry.name in _CACHES:
                            continue
                        if entry.facts.is_folder:
                            folders.append(path)
                        elif not entry.facts.is_file:
                            self._leave_out(path, "It is a link." if entry.facts.is_link else "It is not a plain file.")
                        elif len(files) >= most:
                            self._leave_out(path, too_many)
                        elif not entry.name.endswith(frames.DRAFT_SUFFIX):
                            files.append((path, entry.facts))
            except OSError as error:
                self._leave_out(folder or b".", f"{error.strerror}.")
        return files

    async def _take(self, path: bytes) -> None:
        async with self._session.handle() as handle:
            facts = await self._session.facts(frames.Open(handle, path))
            if self._bundle.size_bytes + facts.size_bytes > self._order.most_bytes:
                self._leave_out(path, f"Only {self._order.most_bytes / 1e6:,g} MB are collected from each student.")
                return
            chunks = self._session.chunks(handle, 0, facts.size_bytes)
            await self._bundle.add(path, chunks, bool(facts.mode & 0o100), facts.modified_ns // _NS)

    def _leave_out(self, path: bytes, why: str) -> None:
        self.left_out_count += 1
        if self.left_out_count <= _MOST_NAMED:
            self._bundle.index.left_out.append((path, why))


async def collect(session: Session, order: Collect) -> Collected:
    async with writing(order.bundle) as bundle:
        await (taking := _Taking(session, order, bundle)).run()
    return Collected(
        file_count=len(bundle.index.files),
        size_bytes=bundle.size_bytes,
        left_out_count=taking.left_out_count,
        late_count=sum(file.modified_s > order.due_at.timestamp() for file in bundle.index.files),
    )
