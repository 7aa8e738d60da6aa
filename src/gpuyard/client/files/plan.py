"""What a copy has to do: where each source goes, by cp's rules, and all that is in it."""

import asyncio
import os
import posixpath
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from gpuyard.client.files.records import FileError, cause_of, shown
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.disk import draft_of
from gpuyard.protocol.files.frames import Facts
from gpuyard.protocol.files.session import Session

T = TypeVar("T")
AT_ONCE = 48
MAX_ENTRIES = 5_000_000


class PathError(FileError):
    def __init__(self, detail: str, number: int | None) -> None:
        super().__init__(detail)
        self.number = number


class End(NamedTuple):
    session: Session
    label: str  # what its paths are written with, such as `home:`

    def name(self, path: bytes) -> str:
        return self.label + shown(path)

    @contextmanager
    def blamed(self, path: bytes, done: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PathError(f"{self.name(path)} cannot be {done}: {cause_of(error)}.", error.errno) from error


class Item(NamedTuple):
    inner: bytes  # its path from the source, which is empty for the source itself
    facts: Facts
    link: bytes | None = None


@dataclass
class Tree:
    """One source. Each queue holds what is still to do."""

    source: bytes
    target: bytes
    # A new folder grows under a hidden name. Under its own, cp's rule would put a second try inside the first.
    draft: bytes | None = None
    whole: bool = False
    levels: list[list[Item]] = field(default_factory=list)  # the folders, by depth
    files: deque[Item] = field(default_factory=deque)
    links: deque[Item] = field(default_factory=deque)
    skipped: list[bytes] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def source_of(self, item: Item) -> bytes:
        return _within(self.source, item.inner)

    def target_of(self, item: Item) -> bytes:
        return _within(self.target, item.inner)

    def written_at(self, item: Item) -> bytes:
        return _within(self.draft or self.target, item.inner)


async def work_off(queue: deque[T], work: Callable[[T], Awaitable[None]]) -> None:
    """Several at once, as each mostly waits for the network. Those that were interrupted go back."""

    async def take_turns() -> None:
        while queue:
            item = queue.popleft()
            try:
                await work(item)
            except BaseException:
                queue.appendleft(item)
                raise

    try:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(min(AT_ONCE, len(queue))):
                tasks.create_task(take_turns())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def plan(
    source: End, paths: list[bytes], target: End, target_path: bytes, leave_out: Callable[[str], bool] | None
) -> list[Tree]:
    with target.blamed(target_path, "written"):
        there = await target.session.look(target_path := target_path or b".")
    into = there is not None and there.is_folder
    if not into and len(paths) > 1:
        raise FileError(f"{target.name(target_path)} is not a folder, so it cannot take several sources.")
    trees = []
    for path in paths:
        with source.blamed(path, "read"):
            facts = await source.session.facts(frames.Stat(path := path or b"."))
        if not (into or facts.is_folder) and target_path.endswith(b"/"):
            raise FileError(f"There is no folder {target.name(target_path)}.")
        name = posixpath.basename(path.rstrip(b"/"))
        contents = name in (b"", b".", b"..")
        tree = Tree(path, _within(target_path, b"" if contents else name) if into else target_path.rstrip(b"/"))
        if not facts.is_folder:
            tree.files.append(Item(b"", facts))
        else:
            if not (into and contents):
                await _find_room(tree, target)
            await _walk(tree, source, Item(b"", facts), leave_out)
        trees.append(tree)
    return trees


async def _find_room(tree: Tree, target: End) -> None:
    with target.blamed(tree.target, "written"):
        there = await target.session.look(tree.target, follow=False)
    if there is None:
        tree.draft = draft_of(tree.target, key=tree.source)
    elif not there.is_folder:
        raise FileError(f"{target.name(tree.target)} is not a folder, so a folder cannot replace it.")


async def _walk(tree: Tree, source: End, top: Item, leave_out: Callable[[str], bool] | None) -> None:
    level, count = [top], 0

    async def look_in(folder: Item) -> None:
        nonlocal count
        try:
            with source.blamed(tree.source_of(folder), "read"):
                async for entry in source.session.entries(tree.source_of(folder)):
                    if (count := count + 1) > MAX_ENTRIES:
                        raise FileError(
                            f"{source.name(tree.source)} holds over {MAX_ENTRIES:,} files; copy it in parts."
                        )
                    if not entry.name.endswith(frames.DRAFT_SUFFIX):
                        sort(Item(posixpath.join(folder.inner, entry.name), entry.facts, entry.link))
        except PathError as error:
            if folder is top:
                raise
            tree.problems.append(str(error))

    def sort(item: Item) -> None:
        if leave_out and leave_out(os.fsdecode(item.inner)):
            return
        if item.facts.is_folder:
            level.append(item)
        elif item.facts.is_file:
            tree.files.append(item)
        elif item.link is not None:
            tree.links.append(item)
        else:
            tree.skipped.append(tree.source_of(item))

    while level:
        tree.levels.append(level)
        level = []
        await work_off(deque(tree.levels[-1]), look_in)


def _within(folder: bytes, inner: bytes) -> bytes:
    return posixpath.join(folder, inner) if inner else folder
