"""What other programs depend on, as plain data that can be stored and compared."""

import inspect
import pkgutil
import re
from enum import Enum
from importlib import import_module
from typing import Unpack, get_args, get_origin

import click
import msgspec

import gpuyard.protocol
from gpuyard.cli.main import main
from gpuyard.client import Client
from gpuyard.client.connection import Record
from gpuyard.hub.app import create_app
from gpuyard.protocol import calls, link

PLAIN = (str, int, float, bool)


def today():
    surfaces = {"openapi": create_app().openapi(), "protocol": protocol(), "cli": commands(main), "python": python()}
    return msgspec.json.decode(msgspec.json.encode(surfaces))


def protocol():
    """Answers and errands travel as raw JSON, so each message is listed by itself too."""
    modules = [
        import_module(each.name) for each in pkgutil.walk_packages(gpuyard.protocol.__path__, "gpuyard.protocol.")
    ]
    messages = {
        f"{module.__name__.removeprefix('gpuyard.protocol.')}.{name}": _describable(kind)
        for module in modules
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, msgspec.Struct) and kind.__module__ == module.__name__
        if not name.startswith("_")
    }
    messages |= {"to agents": link.FromHub, "calls to agents": calls.Request}
    schemas, components = msgspec.json.schema_components(messages.values(), ref_template="#/components/schemas/{name}")
    return {"messages": dict(zip(messages, schemas, strict=True)), "components": {"schemas": components}}


def _describable(kind):
    """msgspec makes no schema of a default that is raw JSON."""
    fields = msgspec.structs.fields(kind)
    if not any(isinstance(each.default, msgspec.Raw) for each in fields):
        return kind
    plain = [(each.name, each.type) if each.required else (each.name, each.type, None) for each in fields]
    return msgspec.defstruct(kind.__name__, plain, kw_only=True, tag=kind.__struct_config__.tag)


def commands(command, path="gpuyard"):
    found = {path: {"arguments": [], "flags": {}}}
    for param in command.params:
        facts = {
            "required": param.required,
            "many": param.multiple or param.nargs == -1,
            "choices": sorted(map(str, getattr(param.type, "choices", ()))),
            "default": param.default if isinstance(param.default, PLAIN) and param.default is not False else None,
        }
        if isinstance(param, click.Argument):
            found[path]["arguments"].append(facts)
        else:
            found[path]["flags"] |= dict.fromkeys(param.opts + param.secondary_opts, facts | {"switch": param.is_flag})
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= commands(command.get_command(context, name), f"{path} {name}")
    return found


def python():
    found = {}
    for module in map(import_module, ("gpuyard.client", "gpuyard.gpu")):
        for name in module.__all__:
            found |= names_of(f"{module.__name__}.{name}", getattr(module, name))
    with Client("http://127.0.0.1:8470", "never sent") as client:
        for name, part in vars(client).items():
            if not name.startswith("_"):
                path = f"gpuyard.client.Client.{name}"
                found |= {path: None} | (_members(path, type(part)) if _is_ours(type(part)) else {})
    return found


def names_of(path, thing):
    """Each with its parameters, or None where it is not called."""
    if not isinstance(thing, type):
        return {path: _parameters(thing) if inspect.isfunction(thing) else None}
    is_made_by_callers = not issubclass(thing, Record | BaseException | dict | Enum)
    bases = {f"{path} is a {base.__name__}": None for base in thing.__mro__[1:] if issubclass(base, BaseException)}
    return {path: _parameters(thing) if is_made_by_callers else None} | bases | _members(path, thing)


def _members(path, kind):
    own = [base for base in kind.__mro__ if base is kind or _is_ours(base)]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    public = sorted(name for name in names if not name.startswith("_") or name in ("__enter__", "__iter__"))
    members = {name: getattr(kind, name, None) for name in public}
    return {f"{path}.{name}": _parameters(each) if inspect.isroutine(each) else None for name, each in members.items()}


def _is_ours(kind):
    return kind.__module__.startswith("gpuyard")


def _parameters(function):
    def default(parameter):
        if parameter.default is parameter.empty:
            return None
        return repr(parameter.default) if isinstance(parameter.default, (*PLAIN, type(None))) else "..."

    found = []
    for each in inspect.signature(function).parameters.values():
        if get_origin(each.annotation) is Unpack:
            found += [[name, "KEYWORD_ONLY", "None"] for name in get_args(each.annotation)[0].__annotations__]
        else:
            found.append([each.name, each.kind.name, default(each)])
    return found


def metrics(text):
    """By name: its type, and then its labels."""
    found = {name: {kind} for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", text, re.M)}
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.M):
        found.setdefault(name, set()).update(f"{label}=" for label in re.findall(r'(\w+)="(?:[^"\\]|\\.)*"', labels))
    for name in found.keys() - set(re.findall(r"^\w+", text, re.M)):
        found[name].add("unsampled")
    return {name: sorted(facts) for name, facts in found.items()}
