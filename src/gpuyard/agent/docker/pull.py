"""Pulling an image, and saying plainly why that failed."""

import asyncio
import re
from base64 import urlsafe_b64encode
from collections.abc import Callable

import msgspec

from gpuyard.agent.docker.api import Api, DockerSaidNo, lines
from gpuyard.agent.edges import EngineRefused
from gpuyard.protocol.images import DOCKER_HUB, Login, canonical
from gpuyard.protocol.workloads import PullProgress

STALL_S = 600.0

_DENIED = r"unauthorized|denied|forbidden|no basic auth|authorization failed|authentication required"
_UNREACHABLE = r"dial tcp|no such host|timeout|deadline exceeded|connection re|x509|tls:|https client|\beof\b"
_CAUSES = [
    (r"no space left", "disk-full", "The server's disk is too full for the image {name}; clear some images."),
    (r"no match(ing manifest)? for", "wrong-platform", "The image {name} is not made for this server's processor."),
    (r"too ?many ?requests|rate limit", "registry-busy", "The registry of {name} limits pulls; try again later."),
    (r"repository does not exist", "image-not-found", "The image {name} does not exist, or it is private."),
    (
        r"manifest unknown|name unknown|not found",
        "image-not-found",
        "The image {name} does not exist; check its name and tag.",
    ),
    (
        _DENIED,
        "registry-denied",
        "The registry gives out {name} only with a password; an admin can store one in Settings, under Registries.",
    ),
    (
        _UNREACHABLE,
        "registry-unreachable",
        "This server cannot reach the registry of {name} ({message}).",
    ),
]


class _Amount(msgspec.Struct):
    current: int = 0
    total: int = 0


class _Error(msgspec.Struct):
    message: str = ""


class _Step(msgspec.Struct, rename="camel"):
    id: str = ""
    status: str = ""
    progress_detail: _Amount | None = None
    error_detail: _Error | None = None


class Puller:
    """A pull ends for silence only, and only if all are silent: Docker lets layers queue behind other pulls'."""

    def __init__(self, api: Api, stall_s: float = STALL_S) -> None:
        self._api = api
        self._stall_s = stall_s
        self._deadlines: set[asyncio.Timeout] = set()

    async def pull(self, name: str, progress: Callable[[PullProgress], None], login: Login | None) -> None:
        deadline = asyncio.timeout(self._stall_s)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                await self._follow(name, progress, login)
        except DockerSaidNo as error:
            raise explain(name, error.message, login) from error
        except TimeoutError as error:
            detail = f"The pull of {name} made no progress for {self._stall_s / 60:g} minutes."
            raise EngineRefused("pull-stalled", detail) from error
        finally:
            self._deadlines.discard(deadline)

    async def _follow(self, name: str, progress: Callable[[PullProgress], None], login: Login | None) -> None:
        layers: dict[str, _Amount] = {}
        last_lines: dict[str, bytes] = {}
        query = {"fromImage": canonical(name)}  # with no tag, Docker would pull every tag
        headers = auth_header(login) if login else None
        async with self._api.open("POST", "images/create", query, timeout_s=None, headers=headers) as stream:
            async for line in lines(stream):
                step = msgspec.json.decode(line, type=_Step)
                if step.error_detail:
                    raise DockerSaidNo(200, step.error_detail.message)
                if last_lines.get(step.id) == line:  # the containerd store repeats a stalled layer's, ten a second
                    continue
                last_lines[step.id] = line
                for deadline in self._deadlines:
                    if not deadline.expired():
                        deadline.reschedule(asyncio.get_running_loop().time() + self._stall_s)
                if step.status == "Downloading" and step.progress_detail:
                    layers[step.id] = step.progress_detail
                elif step.status == "Download complete" and (layer := layers.get(step.id)):
                    layer.current = max(layer.current, layer.total)
                if layers:
                    done = sum(layer.current for layer in layers.values())
                    total = sum(max(layer.current, layer.total) for layer in layers.values())
                    progress(PullProgress(done_bytes=done, total_bytes=total or None))


def auth_header(login: Login | None) -> dict[str, str]:
    return {"X-Registry-Auth": urlsafe_b64encode(msgspec.json.encode(_auth(login) if login else {})).decode()}


def _auth(login: Login) -> dict[str, str]:
    """As the Engine API takes it, which knows Docker Hub by its old address."""
    address = "https://index.docker.io/v1/" if login.address == DOCKER_HUB else login.address
    return {"username": login.username, "password": login.password, "serveraddress": address}


async def try_login(api: Api, login: Login) -> None:
    try:
        await api.tell("POST", "auth", body=_auth(login))
    except DockerSaidNo as error:
        words = error.message.replace(login.address, "").lower()
        if error.status == 401 or re.search(_DENIED, words):
            raise _wrong_login(login) from error
        if re.search(_UNREACHABLE, words):
            detail = f"The server cannot reach {login.address} ({error.message.rpartition(': ')[2]})."
            raise EngineRefused("registry-unreachable", detail) from error
        raise


def explain(name: str, message: str, login: Login | None = None) -> EngineRefused:
    words = message.replace(name, "").lower()
    for pattern, code, sentence in _CAUSES:
        if re.search(pattern, words):
            if login and pattern == _DENIED:
                return _wrong_login(login, name)
            return EngineRefused(code, sentence.format(name=name, message=message.rpartition(": ")[2]))
    return EngineRefused("pull-failed", f"The image {name} could not be pulled: {message}.")


def _wrong_login(login: Login, image: str | None = None) -> EngineRefused:
    whose = f"the stored password of {login.username}{f' for {image}' if image else ''}"
    return EngineRefused("registry-login-refused", f"{login.address} refuses {whose}; an admin can change it.")
