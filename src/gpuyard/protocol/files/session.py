"""The asking end. A request that fails raises OSError, and a tunnel that fails raises TunnelError."""

import asyncio
import errno
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count

import msgspec

from gpuyard.protocol.files import frames
from gpuyard.protocol.files.frames import Entry, Facts, Reply, Request
from gpuyard.protocol.tunnel import CHUNK_BYTES, Tunnel, TunnelCut, TunnelError

WINDOW = 16  # chunks on their way at once
_REPLY = msgspec.json.Decoder(Reply)
_NUMBERS = {name: number for number, name in errno.errorcode.items()}


class Pending:
    """A reply to come. Nobody need wait for it."""

    def __init__(self) -> None:
        self._came = asyncio.Event()
        self._outcome: tuple[Reply, bytes] | TunnelError

    def settle(self, outcome: tuple[Reply, bytes] | TunnelError) -> None:
        self._outcome = outcome
        self._came.set()

    async def reply(self) -> Reply:
        return (await self._wait())[0]

    async def data(self) -> bytes:
        return (await self._wait())[1]

    async def facts(self) -> Facts:
        if (facts := (await self.reply()).facts) is None:
            raise _nonsense()
        return facts

    async def _wait(self) -> tuple[Reply, bytes]:
        await self._came.wait()
        if isinstance(self._outcome, TunnelError):
            raise TunnelError(self._outcome.code, str(self._outcome))
        if (reply := self._outcome[0]).error:
            raise OSError(_NUMBERS.get(reply.error, errno.EIO), reply.cause)
        return self._outcome


class Session(ABC):
    def __init__(self, window: int = WINDOW) -> None:
        self.new_handle = count(1).__next__
        self._window = window

    @abstractmethod
    async def send(self, request: Request, data: bytes = b"") -> Pending: ...

    async def ask(self, request: Request) -> Reply:
        return await (await self.send(request)).reply()

    async def facts(self, request: frames.Stat | frames.Open | frames.OpenDraft) -> Facts:
        return await (await self.send(request)).facts()

    async def look(self, path: bytes, follow: bool = True) -> Facts | None:
        """None where nothing is there."""
        with suppress(FileNotFoundError):
            return await self.facts(frames.Stat(path, follow))
        return None

    @asynccontextmanager
    async def handle(self) -> AsyncIterator[int]:
        """A number for something that is closed at the end, if it is open then."""
        handle = self.new_handle()
        try:
            yield handle
        except Exception:  # not after a cancellation: the session then ends, and the network may be stalled
            await self.send(frames.Close(handle))
            raise
        await self.send(frames.Close(handle))

    async def entries(self, folder: bytes) -> AsyncGenerator[Entry, None]:
        """Each name is checked to be a single step, so it can be joined to a path."""
        async with self.handle() as handle:
            opened = await self.send(frames.OpenFolder(handle, folder))
            first = await self.send(frames.ReadFolder(handle))
            await opened.reply()
            reply = await first.reply()
            while True:
                for entry in reply.entries:
                    if entry.name in (b"", b".", b"..") or b"/" in entry.name or b"\0" in entry.name:
                        raise _nonsense()
                    yield entry
                if not reply.more:
                    break
                reply = await self.ask(frames.ReadFolder(handle))

    async def chunks(self, handle: int, start: int, end: int) -> AsyncIterator[bytes]:
        """Exactly that part of an open file."""
        asked: deque[tuple[int, Pending]] = deque()
        while start < end or asked:
            while start < end and len(asked) < self._window:
                size_bytes = min(CHUNK_BYTES, end - start)
                asked.append((size_bytes, await self.send(frames.Read(handle, start, size_bytes))))
                start += size_bytes
            size_bytes, pending = asked.popleft()
            if len(data := await pending.data()) != size_bytes:
                raise OSError(errno.EIO, "It got shorter while it was read")
            yield data


class TunnelSession(Session):
    """Many tasks can share it. With `patience_s`, so long a silence counts as a cut."""

    def __init__(self, tunnel: Tunnel, patience_s: float | None = None, window: int = WINDOW) -> None:
        super().__init__(window)
        self._tunnel = tunnel
        self._patience_s = patience_s
        self._awaited: deque[Pending] = deque()
        self._sending = asyncio.Lock()
        self._ended: TunnelError | None = None

    async def __aenter__(self) -> Session:
        self._listening = asyncio.create_task(self._listen())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._listening.cancel()
        await asyncio.wait([self._listening])

    async def send(self, request: Request, data: bytes = b"") -> Pending:
        pending = Pending()
        async with self._sending:
            if self._ended:
                pending.settle(self._ended)
                return pending
            self._awaited.append(pending)
            with suppress(TunnelCut, TimeoutError):  # the listener learns the reason, and passes it on
                async with asyncio.timeout(self._patience_s):
                    await self._tunnel.send(frames.pack(request, data))
        return pending

    async def _listen(self) -> None:
        why: TunnelError = TunnelCut()
        try:
            while True:
                async with asyncio.timeout(self._patience_s):
                    frame = await self._tunnel.receive()
                if not (isinstance(frame, bytes) and self._awaited):
                    raise _nonsense()
                head, data = frames.unpack(frame)
                reply = _REPLY.decode(head)
                self._awaited.popleft().settle((reply, data))
        except TunnelError as error:
            why = error
        except msgspec.DecodeError:
            why = _nonsense()
        except TimeoutError:
            pass
        finally:
            self._ended = why
            while self._awaited:
                self._awaited.popleft().settle(why)


def _nonsense() -> TunnelError:
    return TunnelError("bad-frame", "The server's answer about a file makes no sense; tell an admin.")
