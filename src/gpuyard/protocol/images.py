"""Image names, read the way Docker reads them."""

import re

from msgspec import Struct

MAX_NAME_LENGTH = 512
DOCKER_HUB = "docker.io"
# How the pull of an image that is in no registry fails. That depends on its name, and on the server's network.
NOT_PULLED = ("image-not-found", "registry-denied", "registry-unreachable", "pull-failed")
_DOCKER_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")

_HOST = r"(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_NAME = re.compile(rf"(?:{_HOST}/)?{_PART}(?:/{_PART})*(?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?", re.ASCII)


def is_image_name(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and _NAME.fullmatch(name) is not None


def split_tag(name: str) -> tuple[str, str | None]:
    """The repository and the tag of a name with no digest. The colon in `host:5000/app` starts no tag."""
    repository, colon, tag = name.rpartition(":")
    return (repository, tag) if colon and "/" not in tag else (name, None)


def canonical(name: str) -> str:
    """The spelling in the engine's own lists: `docker.io/library/ubuntu` is `ubuntu:latest`."""
    name, _, digest = name.partition("@")
    repository, tag = split_tag(name)
    repository = re.sub(r"^(?:(?:index\.)?docker\.io/)?(?:library/(?=[^/]+$))?", "", repository)
    return f"{repository}@{digest}" if digest else f"{repository}:{tag or 'latest'}"


def locate(name: str) -> tuple[str, str]:
    """The registry's host, and the rest: `ubuntu:24.04` is at `docker.io`, as `library/ubuntu:24.04`."""
    host, slash, path = name.partition("/")
    if not (slash and is_host(host)):
        host, path = DOCKER_HUB, name
    host = DOCKER_HUB if host.lower() in _DOCKER_HUB_ALIASES else host.lower()
    return host, f"library/{path}" if host == DOCKER_HUB and "/" not in path else path


def is_host(first_part: str) -> bool:
    return "." in first_part or ":" in first_part or first_part == "localhost" or first_part != first_part.lower()


def may_be_id(name: str) -> bool:
    """Where no image has this name, Docker takes it for the beginning of an image's id, however short."""
    return re.fullmatch(r"(sha256:)?[0-9a-f]+", name) is not None


class Login(Struct, frozen=True, kw_only=True):
    """For a registry. An agent holds it in memory only."""

    address: str  # the host, with its port
    username: str
    password: str

    def __repr__(self) -> str:
        return f"Login({self.username!r} at {self.address!r})"
