"""HTTP to the hub: retries, paging, typed answers, and every failure as one of the client's errors."""

import ssl
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, BinaryIO, TypeVar

import httpx
import msgspec

from gpuyard import __version__
from gpuyard.client.errors import BadSettings, HubError, NotFound, Unreachable, UntrustedCertificate
from gpuyard.client.settings import Settings
from gpuyard.client.trust import tls_context
from gpuyard.protocol.join import STANDBY_HEADER

PAGE_SIZE = 1000
TAKEOVER_WAIT_S = 20
_CONNECT_TIMEOUT_S = 5.0
_RETRY_PAUSES_S = (0.1, 0.5)
_LONGEST_PAUSE_S = 15
_PROXY_STATUSES = (502, 503, 504)


class Record(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """An answer of the hub. States are plain strings and unknown fields are allowed, so a newer hub breaks nothing."""

    @property
    def raw(self) -> dict[str, Any]:
        """The JSON as the hub sent it, with any fields that this version does not know."""
        raw: dict[str, Any] = self.__dict__.get("raw") or msgspec.to_builtins(self)  # one inside another has none
        return raw


class _Problem(msgspec.Struct):
    code: str
    detail: str


class _Page(Record, frozen=True):
    items: list[Any]
    next: str | None


class _Ticket(Record, frozen=True):
    url: str


NULL = object()  # in a body, for a field whose null means something
Filter = str | int | list[str] | None
OnProgress = Callable[[int, int | None], None]  # the bytes that are done, and their total where it is known
R = TypeVar("R", bound=Record)
_Outcome = httpx.Response | httpx.TransportError


class Connection:
    def __init__(self, settings: Settings, timeout_s: float) -> None:
        self.settings = settings
        self.timeout_s = timeout_s
        self._http = httpx.Client(
            base_url=f"{settings.url}/api/v1",
            headers={"User-Agent": f"gpuyard/{__version__}"},
            verify=tls_context(settings),
            trust_env=not settings.loopback,  # a proxy cannot reach this machine's loopback, and would see the token
        )

    def close(self) -> None:
        self._http.close()

    def get(self, kind: type[R], /, path: str, **query: Filter) -> R:
        return self.parse(kind, self.request("GET", path, query=query))

    def create(self, kind: type[R], path: str, body: Mapping[str, object], idempotency_key: str | None = None) -> R:
        return self.parse(kind, self.request("POST", path, body, idempotency_key=idempotency_key or uuid.uuid4().hex))

    def ticket(self, path: str, body: Mapping[str, object] | None = None) -> str:
        """An address at the gateway, which works once."""
        return self.parse(_Ticket, self.request("POST", path, body)).url

    def pages(self, kind: type[R], /, path: str, page_size: int = PAGE_SIZE, **filters: Filter) -> Iterator[R]:
        return (self.convert(kind, item) for item in self.items(path, page_size, **filters))

    def items(self, path: str, page_size: int = PAGE_SIZE, /, **filters: Filter) -> Iterator[Any]:
        cursor = None
        while True:
            query = {"limit": min(page_size, PAGE_SIZE), "cursor": cursor, **filters}
            page = self.parse(_Page, self.request("GET", path, query=query))
            yield from page.items
            if (cursor := page.next) is None:
                return

    def download(
        self, path: str, query: Mapping[str, Filter], file: BinaryIO, on_progress: OnProgress | None = None
    ) -> None:
        with closing(self.request("GET", path, query=query, stream=True)) as answer:
            try:
                done_bytes = 0
                for piece in answer.iter_bytes():
                    file.write(piece)
                    if on_progress:
                        on_progress(done_bytes := done_bytes + len(piece), None)
            except httpx.RequestError as error:
                raise Unreachable(f"The download from {self.settings.url} broke off; try it again.") from error

    def parse(self, kind: type[R], answer: httpx.Response) -> R:
        return self.convert(kind, self.json(answer))

    def json(self, answer: httpx.Response) -> Any:
        try:
            return msgspec.json.decode(answer.content)
        except msgspec.DecodeError as error:
            raise self._not_a_hub("its answer is not JSON") from error

    def convert(self, kind: type[R], raw: object) -> R:
        try:
            record = msgspec.convert(raw, kind)
        except msgspec.ValidationError as error:
            raise self._not_a_hub(str(error)) from error
        record.__dict__["raw"] = raw
        return record

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, object] | None = None,
        *,
        query: Mapping[str, Filter] | None = None,
        idempotency_key: str | None = None,
        anonymous: bool = False,
        timeout_s: float = 0,
        file: bytes | None = None,
        stream: bool = False,
    ) -> httpx.Response:
        """A None in `body` or `query` is left out. `timeout_s` can only lengthen the client's own."""
        body = body and {name: None if value is NULL else value for name, value in body.items() if value is not None}
        if any("password" in name for name in body or ()):
            self.settings.check_safe_for_passwords()
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        if not anonymous:
            if not self.settings.token:
                raise BadSettings(
                    f"You are not signed in to {self.settings.url}; run `gpuyard login HUB_ADDRESS`, or set "
                    "GPUYARD_URL and GPUYARD_TOKEN."
                )
            headers["Authorization"] = f"Bearer {self.settings.token}"
        try:
            request = self._http.build_request(
                method,
                path,
                json=body,
                files=None if file is None else {"file": ("file", file)},
                params={name: value for name, value in (query or {}).items() if value is not None},
                headers=headers,
                timeout=httpx.Timeout(max(timeout_s, self.timeout_s), connect=_CONNECT_TIMEOUT_S),
            )
        except ValueError as error:
            raise BadSettings(f"The request holds a value that cannot be sent ({error}).") from error
        try:
            answer = self._send(request, repeatable=method == "GET" or idempotency_key is not None, stream=stream)
        except httpx.RequestError as error:
            raise self._unreachable(error) from error
        if not answer.is_success:
            raise self._refusal(answer)
        return answer

    def _send(self, request: httpx.Request, repeatable: bool, stream: bool) -> httpx.Response:
        """To each of the hub's addresses in turn, and for longer while a standby may be about to take over."""
        pauses_s, until_s = list(_RETRY_PAUSES_S), time.monotonic() + TAKEOVER_WAIT_S
        while True:
            outcomes: list[_Outcome] = []
            for url in self.settings.urls:
                outcome = self._try_at(url, request, stream)
                if not _may_repeat(outcome, repeatable):
                    return _answer_of(outcome)
                outcomes.append(outcome)
            answers = [each for each in outcomes if isinstance(each, httpx.Response)]
            if len(outcomes) > 1 and any(STANDBY_HEADER in each.headers for each in answers):
                if time.monotonic() > until_s:
                    return answers[0]
                time.sleep(_RETRY_PAUSES_S[-1])
            elif pauses_s:
                time.sleep(pauses_s.pop(0))
            else:
                return _answer_of((answers or outcomes)[0])

    def _try_at(self, url: str, request: httpx.Request, stream: bool) -> _Outcome:
        """An address that fails goes to the end of the line, for later requests too."""
        root = httpx.URL(url)
        request.url, request.headers["Host"] = request.url.copy_with(netloc=root.netloc), root.netloc.decode()
        try:
            outcome: _Outcome = self._send_once(request, stream)
        except httpx.TransportError as error:
            outcome = error
        if self.settings.other_urls and _may_repeat(outcome, repeatable=True):
            first, *others = sorted(self.settings.urls, key=url.__eq__)
            self.settings = msgspec.structs.replace(self.settings, url=first, other_urls=tuple(others))
        return outcome

    def _send_once(self, request: httpx.Request, stream: bool) -> httpx.Response:
        """A hub that finds its caller too fast has done nothing, and says when to come back."""
        waited_s = 0
        while not (answer := self._http.send(request, stream=stream)).is_success:
            answer.read()
            pause = answer.headers.get("Retry-After", "") if answer.status_code == 429 else ""
            if not pause.isdecimal() or (waited_s := waited_s + max(1, int(pause))) > _LONGEST_PAUSE_S:
                break
            time.sleep(max(1, int(pause)))
        return answer

    def _refusal(self, answer: httpx.Response) -> HubError | Unreachable:
        try:
            problem = msgspec.json.decode(answer.content, type=_Problem)
        except msgspec.DecodeError:
            return self._not_a_hub(f"it said {answer.status_code} {answer.reason_phrase}")
        return (NotFound if answer.status_code == 404 else HubError)(answer.status_code, problem.code, problem.detail)

    def _not_a_hub(self, why: str) -> Unreachable:
        return Unreachable(f"{self.settings.url} did not answer as a gpuyard hub ({why}); check the address.")

    def _unreachable(self, error: httpx.RequestError) -> Unreachable:
        url, tls_error = f"{error.request.url.scheme}://{error.request.url.netloc.decode()}", _tls_error(error)
        if isinstance(tls_error, ssl.SSLCertVerificationError):
            return UntrustedCertificate(
                f"The certificate of {url} is not trusted ({tls_error.verify_message.rstrip('.')}); run "
                f"`gpuyard login {url}` to check and pin the hub's CA, or set GPUYARD_CA_FILE."
            )
        if tls_error:
            return Unreachable(f"{url} does not speak TLS; if the hub serves plain HTTP, its address starts http://.")
        if isinstance(error, httpx.TimeoutException):
            return Unreachable(f"The hub at {url} did not answer in time; check that it runs and can be reached.")
        if isinstance(error, httpx.ConnectError | httpx.ProxyError):
            return Unreachable(f"The hub at {url} cannot be reached ({error}); check the address, and that it runs.")
        hint = "; if it speaks TLS, its address starts https://" if url.startswith("http:") else ""
        return Unreachable(f"The hub at {url} closed the connection without an answer{hint}.")


def _may_repeat(outcome: _Outcome, repeatable: bool) -> bool:
    if isinstance(outcome, httpx.Response):
        return STANDBY_HEADER in outcome.headers or (repeatable and outcome.status_code in _PROXY_STATUSES)
    never_sent = isinstance(outcome, httpx.ConnectError | httpx.ConnectTimeout)
    return not _tls_error(outcome) and (repeatable or never_sent)


def _answer_of(outcome: _Outcome) -> httpx.Response:
    if isinstance(outcome, httpx.TransportError):
        raise outcome
    return outcome


def _tls_error(error: BaseException | None) -> ssl.SSLError | None:
    """A handshake that failed. A connection that merely broke is none, so that it is tried again."""
    if not isinstance(error, httpx.ConnectError):
        return None
    while error is not None and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return None if isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError) else error
