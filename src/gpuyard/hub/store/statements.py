"""For the statements that run for each task, or over thousands of rows.

Building a statement costs more than running it, so build those once, with `bindparam`. One that is run on
`db.connection()` also flushes nothing first, so it does not see what the session has yet to write.
"""

from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

import msgspec
from sqlalchemy import ColumnElement, Dialect, Integer, SQLColumnExpression, String, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import UserDefinedType

from gpuyard.hub.store.base import Topic

T = TypeVar("T")


class _List(UserDefinedType[Collection[object]]):
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], object]:
        return (lambda values: msgspec.json.encode(values).decode()) if dialect.name == "sqlite" else list


class _Texts(FunctionElement[Any]):
    """Each value of a list that is given as one parameter."""

    inherit_cache = True
    kind = "varchar"


class _Numbers(_Texts):
    inherit_cache = True
    kind = "bigint"


@compiles(_Texts)
def _each_of_a_list(element: _Texts, compiler: SQLCompiler, **options: Any) -> str:
    given = compiler.process(element.clauses, **options)
    if compiler.dialect.name == "postgresql":
        return f"(SELECT unnest({given}::{element.kind}[]))"
    return f"(SELECT value FROM json_each({given}))"


class NewId(FunctionElement[str]):
    """Like `new_id`, for each row of a statement."""

    inherit_cache = True
    type = String()


@compiles(NewId)
def _new_id(_element: NewId, compiler: SQLCompiler, **_options: Any) -> str:
    if compiler.dialect.name == "postgresql":
        return "left(encode(sha256(uuid_send(gen_random_uuid())), 'hex'), 16)"
    return "lower(hex(randomblob(8)))"


def among(column: SQLColumnExpression[Any], values: Collection[object] | str) -> ColumnElement[bool]:
    """`in_` for any number of values, of which SQLite would take 32,766. A string names a parameter for a list."""
    given = bindparam(values, type_=_List()) if isinstance(values, str) else bindparam(None, list(values), _List())
    each = _Numbers if isinstance(cast(ColumnElement[Any], column).type, Integer) else _Texts
    return column.bool_op("IN", precedence=5)(each(given))  # that of SQLAlchemy's own IN


def announce(db: Session, *topics: Topic) -> None:
    """For a change by a statement, which no row's `topics` tells of."""
    db.info["topics"].update(topics)


def kept_until(topic: Topic, db: Session, load: Callable[[], T]) -> T:
    """The writer loads it again only after a change to `topic`. Keep one value for a topic, and no row in it."""
    kept = db.info.get("kept")
    if kept is None or topic in db.info["topics"]:
        return load()
    if topic not in kept:
        kept[topic] = load()
    return cast(T, kept[topic])
