"""A copy between two sessions, either way. It can be run again with new sessions, and then goes on.

The source may be hostile, so nothing is ever written through a symlink below the target: each folder is seen to be a
real one before anything goes into it, a file replaces a link of its name, and links come last.
"""

import asyncio
import errno
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from functools import partial

from gpuyard.client.files.plan import End, Item, PathError, Tree, plan, work_off
from gpuyard.client.files.records import CopyProgress, FileError
from gpuyard.client.files.transfer import Transfer
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.disk import draft_of
from gpuyard.protocol.tunnel import CHUNK_BYTES, TunnelError


class Copy:
    _source: End
    _target: End

    def __init__(
        self,
        sources: list[bytes],
        target: bytes,
        leave_out: Callable[[str], bool] | None,
        on_progress: Callable[[CopyProgress], None] | None,
    ) -> None:
        self.progress = CopyProgress()
        self.reached = (0, 0)  # the most files and bytes that were ever done
        self._paths, self._target_path, self._leave_out = sources, target, leave_out
        self._on_progress = on_progress or (lambda _: None)
        self._trees: deque[Tree] | None = None
        self._problems: list[str] = []
        self._one_large_file = asyncio.Lock()  # it fills the network by itself

    def interrupted(self, why: str) -> None:
        self.progress.interruption = why
        self._on_progress(self.progress)

    async def run(self, source: End, target: End) -> None:
        """Like cp, it copies all that it can before it complains of the rest."""
        self._source, self._target = source, target
        if self._trees is None:
            self._trees = deque(await plan(source, self._paths, target, self._target_path, self._leave_out))
            for tree in self._trees:
                self.progress.total_bytes += sum(item.facts.size_bytes for item in tree.files)
                self.progress.total_files += len(tree.files) + len(tree.links)
                self.progress.skipped += map(source.name, tree.skipped)
                self._problems += tree.problems
            self._on_progress(self.progress)
        while self._trees:
            await self._copy_tree(self._trees[0])
            self._trees.popleft()
        if self._problems:
            others = len(self._problems) - 1
            raise FileError(self._problems[0] + (f" Nor could {others:,} more be copied." if others else ""))

    async def _copy_tree(self, tree: Tree) -> None:
        if tree.draft and tree.whole and await self._target.session.look(tree.draft) is None:
            return  # the cut took only the news of its renaming
        # A folder that was there keeps its mode, which for a home is what keeps others out.
        levels = tree.levels if tree.draft else tree.levels[1:]
        for level in levels:
            await work_off(deque(level), partial(self._make_folder, tree))
        await work_off(tree.files, partial(self._try, self._copy_file, tree))
        await work_off(tree.links, partial(self._try, self._copy_link, tree))
        for level in reversed(levels):
            await work_off(deque(level), partial(self._settle_folder, tree))
        tree.whole = True
        if tree.draft:
            with self._target.blamed(tree.target, "written"):
                await self._target.session.ask(frames.Rename(tree.draft, tree.target))

    async def _try(self, copy: Callable[[Tree, Item], Awaitable[None]], tree: Tree, item: Item) -> None:
        try:
            await copy(tree, item)
        except PathError as error:
            if error.number == errno.EBUSY:
                raise TunnelError("draft-busy", str(error)) from error
            if error.number in (errno.ENOSPC, errno.EDQUOT):
                raise FileError(f"{error} Free some space and run the same copy again, and it goes on.") from error
            self._problems.append(str(error))
        else:
            self.progress.done_files += 1
            self._advance(0, reused=False)

    def _advance(self, size_bytes: int, reused: bool) -> None:
        self.progress.done_bytes += size_bytes
        self.progress.reused_bytes += size_bytes * reused
        self.progress.interruption = None
        self.reached = max(self.reached, (self.progress.done_files, self.progress.done_bytes))
        self._on_progress(self.progress)

    async def _make_folder(self, tree: Tree, item: Item) -> None:
        path, session = tree.written_at(item), self._target.session
        with self._target.blamed(tree.target_of(item), "made"):
            try:
                await session.ask(frames.MakeFolder(path, item.facts.mode & 0o777 | 0o700))
            except FileExistsError as error:
                if not (there := await session.facts(frames.Stat(path, follow=False))).is_folder:
                    raise OSError(errno.EEXIST, "A file or a link has that name") from error
                with suppress(PermissionError):
                    await session.ask(frames.SetStat(path, mode=there.mode | 0o700))

    async def _settle_folder(self, tree: Tree, item: Item) -> None:
        path, session, at_ns = tree.written_at(item), self._target.session, item.facts.modified_ns
        with suppress(OSError):  # it may be someone else's, and the files are in it all the same
            inherited = (await session.facts(frames.Stat(path))).mode & 0o2000  # a group's folder passes this on
            await session.ask(frames.SetStat(path, mode=item.facts.mode & 0o777 | inherited, times_ns=(at_ns, at_ns)))

    async def _copy_file(self, tree: Tree, item: Item) -> None:
        transfer = Transfer(self._source, self._target, tree, item, self._advance)
        async with self._one_large_file if item.facts.size_bytes > CHUNK_BYTES else nullcontext():
            try:
                await transfer.run()
            except BaseException:
                self.progress.done_bytes -= transfer.done_bytes
                self.progress.reused_bytes -= transfer.reused_bytes
                raise
        self.progress.total_bytes += transfer.done_bytes - item.facts.size_bytes

    async def _copy_link(self, tree: Tree, item: Item) -> None:
        path, session = tree.written_at(item), self._target.session
        with self._target.blamed(tree.target_of(item), "written"):
            await session.send(frames.Remove(draft := draft_of(path)))
            await session.ask(frames.Link(draft, item.link or b""))
            try:
                await session.ask(frames.Rename(draft, path, replace=True))
            except OSError:
                await session.send(frames.Remove(draft))
                raise
