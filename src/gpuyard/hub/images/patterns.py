"""Patterns of image names. The host and the path are matched apart, or a `*` in the one could reach into the other."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from gpuyard.protocol.images import canonical, is_host, is_image_name, locate, split_tag


class _Parts(NamedTuple):
    host: str
    path: str
    version: str  # a tag, or `@` and a digest


def _parts(name: str) -> _Parts:
    name, at, digest = name.partition("@")
    repository, tag = split_tag(name)
    return _Parts(*locate(repository), at + digest or tag or "*")


@lru_cache(maxsize=4096)
def _pattern(text: str) -> _Parts:
    if text == "*":
        return _Parts("*", "*", "*")
    # A word alone is a registry where it looks like a host: `nvcr.io` does, and `ubuntu:24.04` does not.
    if re.fullmatch(r"([^/:@]*\.[^/:@]*|localhost)(:[0-9]+)?", text):
        text += "/*"
    parts = _parts(text)
    first, _, rest = text.partition("/")
    whole_registry = is_host(first) and split_tag(rest)[0] == "*"
    return parts._replace(host=parts.host.replace("[", "[[]"), path="*" if whole_registry else parts.path)


def checked(text: str) -> str:
    text = re.sub(r"/$", "/*", re.sub(r"^https?://", "", text))
    if not (is_image_name(text.replace("*", "0")) or is_image_name(f"{text.replace('*', '0')}/image")):
        raise ValueError("must be a registry or an image in lower case, such as nvcr.io, pytorch/* or ubuntu:24.04")
    return text


def matches(pattern: str, image: str) -> bool:
    """Docker ignores a tag that stands beside a digest, so a pattern that names a tag admits no digest."""
    wanted, found = _pattern(pattern), _parts(canonical(image))
    if found.version.startswith("@") and wanted.version not in ("*", found.version):
        return False
    return all(map(fnmatchcase, found, wanted))
