"""Reads a kubeconfig by allow-list. Client libraries obey all of it, and so run programs and read files."""

import base64
import re
import ssl
from typing import Any
from urllib.parse import urlsplit

import msgspec
import yaml
from msgspec import Struct

from gpuyard.errors import GpuyardError
from gpuyard.kube.credentials import Credentials

MAX_KUBECONFIG_LENGTH = 100_000
MAX_DEPTH = 20

_FIELDS = {
    "cluster": {"server", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name"},
    "user": {"token", "client-certificate-data", "client-key-data"},
}
_IGNORED = {"extensions", "disable-compression"}
_HIDDEN = ("DATA+OMITTED", "REDACTED")  # as `kubectl config view` prints secrets
_MAKE_ONE = "`gpuyard manifest kubeconfig` makes one"
_RUNS = "would run a program on the hub; use a service account's token instead. See `gpuyard manifest --help`"
_READS = "would read a file on the hub; `kubectl config view --minify --flatten` puts certificates inline"
_WHY_NOT = {
    "exec": _RUNS,
    "auth-provider": _RUNS,
    "tokenFile": "would read a file on the hub; give the token itself, as `token`",
    "certificate-authority": _READS,
    "client-certificate": _READS,
    "client-key": _READS,
}


class KubeconfigRefused(GpuyardError):
    """Its sentence never quotes a value, which could be a secret."""


class _Entry(Struct):
    name: str
    cluster: dict[str, Any] | None = None
    user: dict[str, Any] | None = None
    context: dict[str, Any] | None = None


class _File(Struct, rename="kebab"):
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None
    current_context: str | None = None


def credentials_of(kubeconfig: str) -> Credentials:
    file = _parse(kubeconfig)
    for kind, entries in (("cluster", file.clusters), ("user", file.users)):
        for field in (field for entry in entries or () for field in getattr(entry, kind) or ()):
            if field not in _FIELDS[kind] | _IGNORED:
                why = _WHY_NOT.get(field) or f"is not accepted; a {kind} can have {', '.join(sorted(_FIELDS[kind]))}"
                raise KubeconfigRefused(f"The kubeconfig's `{field[:40]}` {why}.")
    if not file.contexts:
        raise KubeconfigRefused(f"That is no whole kubeconfig, as it has no `contexts`; {_MAKE_ONE}.")
    if not file.current_context and len(file.contexts) > 1:
        raise KubeconfigRefused("The kubeconfig has several contexts; name one as its `current-context`.")
    context = _named("context", file.contexts, file.current_context or file.contexts[0].name)
    cluster = _named("cluster", file.clusters, context.get("cluster"))
    user = _named("user", file.users, context.get("user"))
    if any(value in _HIDDEN for value in (*cluster.values(), *user.values())):
        raise KubeconfigRefused("The kubeconfig has its secrets left out; add --raw to `kubectl config view`.")
    credentials = Credentials(
        server=_address(_text(cluster, "server") or ""),
        ca_pem=_pem(cluster, "certificate-authority-data"),
        token=_text(user, "token"),
        cert_pem=_pem(user, "client-certificate-data"),
        key_pem=_pem(user, "client-key-data"),
        tls_server_name=_text(cluster, "tls-server-name"),
        insecure=cluster.get("insecure-skip-tls-verify") is True,
    )
    if not (credentials.token or credentials.cert_pem) or bool(credentials.cert_pem) != bool(credentials.key_pem):
        raise KubeconfigRefused("The kubeconfig's user needs a token, or client-certificate-data and client-key-data.")
    try:
        credentials.ssl_context()
    except (ssl.SSLError, ValueError) as error:
        raise KubeconfigRefused("The kubeconfig's certificates or its key cannot be read as PEM.") from error
    return credentials


def _parse(kubeconfig: str) -> _File:
    try:
        depth = documents = 0
        for event in yaml.parse(kubeconfig, yaml.CSafeLoader):
            if isinstance(event, yaml.AliasEvent):  # it can stand for a tree of any size, and a merge copies it
                raise KubeconfigRefused("The kubeconfig has a YAML alias; write the value out.")
            if (documents := documents + isinstance(event, yaml.DocumentStartEvent)) > 1:
                raise KubeconfigRefused(f"That has several YAML documents, so it is no kubeconfig; {_MAKE_ONE}.")
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise KubeconfigRefused(f"The kubeconfig is nested more than {MAX_DEPTH} deep.")
        return msgspec.convert(yaml.load(kubeconfig, yaml.CSafeLoader), _File)
    except msgspec.ValidationError as error:
        raise KubeconfigRefused(f"That is no kubeconfig; give the file's text, not its path. {error}.") from error
    except (yaml.YAMLError, OverflowError, ValueError, LookupError, AttributeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" in line {mark.line + 1}" if mark else ""
        advice = "give the file as it was written, with no tab, broken line or other text"
        raise KubeconfigRefused(f"The kubeconfig is not valid YAML{where}; {advice}.") from None


def _named(kind: str, entries: list[_Entry] | None, name: object) -> dict[str, Any]:
    found: dict[str, Any] | None = next((getattr(each, kind) for each in entries or () if each.name == name), None)
    if found is None:
        raise KubeconfigRefused(f"The kubeconfig lacks the {kind} that its current-context leads to.")
    return found


def _text(fields: dict[str, Any], name: str) -> str | None:
    value = fields.get(name)
    if value and not (isinstance(value, str) and re.fullmatch(r"[!-~]+", value.strip())):
        raise KubeconfigRefused(f"The kubeconfig's `{name}` must be one word of ASCII.")
    return value.strip() if value else None


def _pem(fields: dict[str, Any], name: str) -> str | None:
    try:
        return base64.b64decode(fields.get(name) or "").decode("ascii") or None
    except (ValueError, TypeError) as error:
        raise KubeconfigRefused(f"The kubeconfig's `{name}` must be a PEM file in base64.") from error


def _address(text: str) -> str:
    try:
        url = urlsplit(text)
        if url.scheme == "https" and url.hostname and url.port != 0 and not re.search("[@?#]", text):
            return text.rstrip("/")
    except ValueError:
        pass
    raise KubeconfigRefused("The kubeconfig's `server` must be an https:// address, with no password or query in it.")
