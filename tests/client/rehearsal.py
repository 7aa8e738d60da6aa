"""Calls every method of the client with made-up arguments and answers, and notes the requests. Nothing is sent."""

import functools
import inspect
import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from types import UnionType
from typing import BinaryIO, Literal, Union, Unpack, get_args, get_origin, get_type_hints, is_typeddict
from unittest import mock

import httpx
import msgspec

from gpuyard.client import Client, Settings, Template
from gpuyard.client.connection import Connection

ID, DAY = "0123456789abcdef", date(2030, 1, 7)
NUMBER, NAME = 7, "a-name"
NAMES = dict.fromkeys(["name", "username", "address", "image"], NAME)


class Enough(BaseException):
    """The method goes round in a wait, or has come to a step that needs a real hub."""


def is_record(kind):
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def sample(kind, folder=None, by_name=False):
    """With a `folder` it is an argument, and otherwise a part of an answer."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        if any(get_origin(part) is os.PathLike for part in parts):
            return folder
        if by_name and str in parts and is_record(parts[0]):
            has_name = NAMES.keys() & parts[0].__struct_fields__
            return NUMBER if int in parts else NAME if has_name else ID  # a GPU goes by its ordinal
        return sample(bytes if bytes in parts else parts[0], folder, by_name)
    if origin is Literal:
        return parts[0]
    if origin is Callable:
        return lambda *_: None
    if origin in (dict, Mapping):
        return {ID: sample(parts[1], folder)}
    if origin is tuple and ... not in parts:
        return tuple(sample(part, folder) for part in parts)
    if origin:
        return [sample(parts[0], folder, by_name)]
    if is_record(kind):
        return kind(**{field.name: NAMES.get(field.name) or sample(field.type) for field in fields(kind)})
    if is_typeddict(kind):
        return {name: sample(each, folder, by_name) for name, each in get_type_hints(kind).items()}
    moment = datetime(2030, 1, 7, tzinfo=UTC)
    simple = {bool: bool(folder), int: NUMBER, float: NUMBER, bytes: b"a", date: DAY, datetime: moment}
    return io.BytesIO() if kind is BinaryIO else simple.get(kind, ID)


fields = functools.cache(msgspec.structs.fields)


def arguments(method, folder, every, by_name):
    given = {}
    for name, each in inspect.signature(method).parameters.items():
        if get_origin(each.annotation) is Unpack:
            given |= sample(get_args(each.annotation)[0], folder, by_name) if every else {}
        elif each.kind is each.VAR_KEYWORD:
            given |= {field.name: ID for field in fields(Template) if field.name not in ("id", *given)}
        elif every or each.default is each.empty:
            special = {"dockerfile": folder / "Dockerfile", "key": f"{ID}.{NAME}" if each.annotation is str else None}
            given[name] = special.get(name) or sample(each.annotation, folder, by_name)
    return given


class Stage(Connection):
    def request(self, method, path, body=None, *, query=None, file=None, **_):
        sent = {name: value for name, value in {**(body or {}), **(query or {})}.items() if value is not None}
        path = re.sub(f"/(current|{ID}|{DAY}|{NUMBER})(?=/|$)", "/{}", path.removeprefix(self.settings.url))
        self.made.append((method, path, sent | ({"file": file} if file else {})))
        if len(self.made) > 25:
            raise Enough
        return httpx.Response(200, json={}, headers={"X-Log-Cursor": ID})

    def items(self, path, page_size=None, /, **filters):
        self.request("GET", path, query={"limit": 1, "cursor": 1, **filters})
        return iter([{}])

    def convert(self, kind, raw):
        record = sample(kind)
        record.__dict__["raw"] = msgspec.to_builtins(record) or {ID: ID}
        return record

    def ticket(self, path, body=None):
        self.request("POST", path, body)
        raise Enough


def rehearse(folder: Path, by_name: bool) -> dict[str, list[tuple[str, str, dict]]]:
    (folder / "Dockerfile").write_text("FROM scratch")
    with mock.patch("gpuyard.client.client.Connection", Stage):
        client = Client.from_settings(Settings(url="http://127.0.0.1:8470"))
    parts = {f"{name}.": part for name, part in vars(client).items() if not name.startswith("_")} | {"": client}
    calls = {}
    with client, mock.patch("time.sleep"), mock.patch("gpuyard.client.code_files.upload"):
        for prefix, part in parts.items():
            for name, member in vars(type(part)).items():
                if name.startswith("_") or not inspect.isfunction(member):
                    continue
                method, calls[prefix + name] = getattr(part, name), []
                for every in (True, False):
                    client._connection.made = []
                    with suppress(Enough, Exception):  # a made-up answer need not make sense
                        if isinstance(result := method(**arguments(method, folder, every, by_name)), Iterator):
                            list(result)
                    calls[prefix + name] += client._connection.made
    return calls
