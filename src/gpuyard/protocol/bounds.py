"""How much an agent may say: a limit for every text, list, figure and time, also in a field that is added later.

The limits are not part of the types, as those also read the agent's journal and the sampler's output, where a long
sentence must not make the whole unreadable. The agent trims what it sends, and the hub refuses what was not trimmed.
"""

import operator
from datetime import UTC, datetime
from functools import cache, reduce
from typing import Annotated, Any, cast

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec import inspect as types

from gpuyard.protocol.link import MAX_MESSAGE_BYTES, FromAgent, Report

# A value of three bytes, `{},`, takes seventy once it is read. A log of a MiB may hold any number of commas.
MAX_VALUES = 300_000
_COUNTED_FROM_BYTES = 3 * 2**19
MAX_NUMBER = 2**53
FIRST_YEAR, LAST_YEAR = 1900, 2999
_IN_THOSE_YEARS = "^(19|2)"

# By the name of the field, unless its type has a limit of its own.
MAX_LENGTH = 1024
MAX_LENGTHS = {"text": 2**20} | dict.fromkeys(("detail", "command", "path", "paths", "allowed_paths"), 4096)
MAX_LENGTHS |= {"uuid": 128, "tags": 512, "digests": 512}  # the hub indexes them, and PostgreSQL takes 2,704 bytes
MAX_ITEMS = 64
MAX_COUNTS = {
    "warnings": 16,
    "xids": 16,
    "suspects": 16,
    "processes": 128,
    **dict.fromkeys(("interfaces", "drills", "tags", "digests", "allowed_paths"), 1000),
    **dict.fromkeys(("workloads", "containers", "images", "paths", ""), 10_000),  # the last: a reply by workload id
    **dict.fromkeys(("removed", "spared"), 50_000),
}
_SMALL_BYTES = 32_000
_REPORTS = msgspec.json.Decoder(Report)


def is_too_large(data: bytes) -> bool:
    return len(data) > MAX_MESSAGE_BYTES or (len(data) > _COUNTED_FROM_BYTES and data.count(b",") > MAX_VALUES)


def decode(data: str | bytes | Raw, shape: Any) -> Any:
    """Whatever is wrong with it is a DecodeError. NUL, which ends a text in C and in some databases, becomes U+FFFD."""
    try:
        data = data.encode() if isinstance(data, str) else bytes(data)
        if shape is FromAgent and (report := small_report(data)):
            return report
        if is_too_large(data):
            raise msgspec.DecodeError(f"It is over {MAX_MESSAGE_BYTES // 2**20} MiB or {MAX_VALUES:,} values")
        if b"\\u0000" in data:
            # JSON holds no bare NUL, so that can stand in for an escaped backslash, which escapes nothing itself.
            data = data.replace(b"\\\\", b"\0").replace(b"\\u0000", b"\\ufffd").replace(b"\0", b"\\\\")
        _checker(shape).decode(data)
        return _reader(shape).decode(data)
    except RecursionError as error:
        raise msgspec.DecodeError("It is nested too deeply") from error
    except UnicodeDecodeError as error:
        raise msgspec.DecodeError("It is not UTF-8") from error
    except msgspec.DecodeError as error:
        raise msgspec.DecodeError(str(error)[:MAX_LENGTH]) from error  # it can quote a value


def small_report(data: bytes) -> Report | None:
    """Thousands come each second, and so small a one can do harm only by what is stored of it: see `check`."""
    if len(data) > _SMALL_BYTES or not data.startswith(b'{"type":"report"') or b"\\" in data:
        return None
    try:
        return _REPORTS.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def check(report: Report) -> None:
    """Before any of it is stored. Raises DecodeError."""
    _checker(Report).decode(msgspec.json.encode(report))


def encode(value: Struct) -> bytes:
    """Trimmed to the limits of its fields. It can still be too large as a whole."""
    try:
        data = msgspec.json.encode(value)
        _checker(type(value)).decode(data)
    except (msgspec.ValidationError, UnicodeEncodeError):
        return msgspec.json.encode(_trimmed(value, types.type_info(type(value)), ""))
    return data


@cache
def _reader(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


@cache
def _checker(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(_twin(types.type_info(shape), ""))


def _most(kind: types.StrType | types.VarTupleType | types.DictType, name: str) -> int:
    is_text = isinstance(kind, types.StrType)
    return kind.max_length or (MAX_LENGTHS.get(name, MAX_LENGTH) if is_text else MAX_COUNTS.get(name, MAX_ITEMS))


_twins: dict[type, type] = {}


def _twin(kind: types.Type, name: str) -> Any:
    """A type that has only the limits, so that msgspec checks them: a walk in Python takes thirty times as long."""
    annotated, many, mapping = cast(tuple[Any, Any, Any], (Annotated, tuple, dict))  # they take types as values
    match kind:
        case types.StructType():
            if kind.cls not in _twins:
                fields = [(each.name, _twin(each.type, each.name), None) for each in kind.fields]
                _twins[kind.cls] = msgspec.defstruct(kind.cls.__name__, fields, tag=kind.tag, gc=False)
            return _twins[kind.cls]
        case types.UnionType():
            return reduce(operator.or_, (_twin(each, name) for each in kind.types))
        case types.StrType():
            return annotated[str, Meta(max_length=_most(kind, name))]
        case types.VarTupleType():
            return annotated[many[_twin(kind.item_type, name), ...], Meta(max_length=_most(kind, name))]
        case types.DictType():
            pairs = mapping[_twin(kind.key_type, name), _twin(kind.value_type, name)]
            return annotated[pairs, Meta(max_length=_most(kind, name))]
        case types.IntType(le=None):
            return Annotated[int, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
        case types.IntType():
            return annotated[int, Meta(ge=kind.ge, le=kind.le)]
        case types.FloatType():
            return Annotated[float, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
        case types.DateTimeType():
            return Annotated[str, Meta(pattern=_IN_THOSE_YEARS, max_length=64)]
        case types.LiteralType():
            return str
        case types.BoolType():
            return bool
        case types.NoneType():
            return type(None)
    assert isinstance(kind, types.RawType | types.TupleType), kind  # read later, or of a fixed size
    return Raw


def _trimmed(value: Any, kind: types.Type, name: str, *, optional: bool = False) -> Any:
    """A figure or a time that cannot be true becomes unknown, where the field allows that."""
    match kind:
        case _ if value is None:
            return None
        case types.StructType():
            fields = {each.name: _trimmed(getattr(value, each.name), each.type, each.name) for each in kind.fields}
            return msgspec.structs.replace(value, **fields)
        case types.UnionType():
            present = next(each for each in kind.types if not isinstance(each, types.NoneType))
            return _trimmed(value, present, name, optional=True)
        case types.StrType():
            return value[: _most(kind, name)].encode(errors="replace").decode()
        case types.VarTupleType():
            return tuple(_trimmed(each, kind.item_type, name) for each in value[: _most(kind, name)])
        case types.DictType():
            pairs = list(value.items())[: _most(kind, name)]
            return {_trimmed(key, kind.key_type, name): _trimmed(each, kind.value_type, name) for key, each in pairs}
        case types.IntType() | types.FloatType():
            low, high = -MAX_NUMBER if kind.ge is None else kind.ge, kind.le or MAX_NUMBER
            return value if low <= value <= high else None if optional else min(max(value, low), high)
        case types.DateTimeType() if not FIRST_YEAR <= value.year <= LAST_YEAR:
            return None if optional else datetime(min(max(value.year, FIRST_YEAR), LAST_YEAR), 1, 1, tzinfo=UTC)
    return value
