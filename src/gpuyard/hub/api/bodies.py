"""A request's body, checked as it arrives. The framework would parse all of it before it asks who sends it."""

import re
from itertools import accumulate

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope

from gpuyard.hub.api.allowances import Stay
from gpuyard.hub.auth.rules import authenticate
from gpuyard.hub.errors import Invalid, TooLarge

MAX_BODY_BYTES = 1024 * 1024
MAX_JSON_DEPTH = 32
MAX_JSON_VALUES = 50_000
# Past either, a body is large: it needs a token, and waits for its turn.
SMALL_BODY_BYTES, SMALL_BODY_VALUES = 32 * 1024, 500

_TEXT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)  # with a closing quote required, an open one is quadratic
_NO_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


class Arrival:
    """`receive` raises Refusal."""

    def __init__(self, scope: Scope, receive: Receive, stay: Stay) -> None:
        self._scope, self._receive, self._stay = scope, receive, stay
        self._most_bytes = MAX_BODY_BYTES
        self._too_large = f"The request's body is over the limit of {MAX_BODY_BYTES // 1024} KiB."
        self._json: list[bytes] | None = []
        self._size_bytes = 0
        self._has_turn = False

    def expect_file(self, most_bytes: int, too_large: str) -> None:
        self._most_bytes, self._too_large, self._json = most_bytes, too_large, None

    async def receive(self) -> Message:
        if not self._size_bytes:
            await self._admit(int(Headers(scope=self._scope).get("Content-Length", 0)))
        message = await self._receive()
        if body := message.get("body"):
            self._size_bytes += len(body)
            await self._admit(self._size_bytes)
            if self._json is not None:
                self._json.append(body)
        if self._json and not message.get("more_body"):
            whole, self._json = b"".join(self._json), None
            if _values_in(whole) > SMALL_BODY_VALUES:
                await self._take_turn()
        return message

    async def _admit(self, size_bytes: int) -> None:
        if size_bytes > self._most_bytes:
            if self._stay.user_id is None:
                self._require_token()  # a stranger's limit is the lower one
            raise TooLarge("too-large", self._too_large)
        if size_bytes > SMALL_BODY_BYTES:
            await self._take_turn()

    async def _take_turn(self) -> None:
        if self._has_turn:
            return
        if self._stay.user_id is None:
            token = self._require_token()
            self._stay.begin_request(await self._scope["hub"].store.read(lambda db: authenticate(db, token)))
        await self._stay.take_turn()
        self._has_turn = True

    def _require_token(self) -> str:
        if token := Headers(scope=self._scope).get("Authorization", "").partition(" ")[2].strip():
            return token
        most = f"{SMALL_BODY_BYTES // 1024} KiB and {SMALL_BODY_VALUES} values"
        raise TooLarge("too-large", f"With no token, a request's body can have {most}.")


def _values_in(json: bytes) -> int:
    """Without parsing it. Raises Refusal."""
    bare = _TEXT.sub(b"", json)
    count = bare.count(b",") + bare.count(b"[") + bare.count(b"{")
    brackets = bare.translate(None, _NO_BRACKETS)[: 2 * MAX_JSON_VALUES]
    if any(depth > MAX_JSON_DEPTH for depth in accumulate(1 if each in b"[{" else -1 for each in brackets)):
        raise Invalid("too-deep", f"The request's body is nested more than {MAX_JSON_DEPTH} deep.")
    if count > MAX_JSON_VALUES:
        raise TooLarge("too-large", f"The request's body has more than {MAX_JSON_VALUES:,} values.")
    return count
