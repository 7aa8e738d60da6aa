"""For the statements that run for each task, or over thousands of rows.

Building a statement costs more than running it, so build those once, with `bindparam`. One that is run on
`db.connection()` also flushes nothing first, so it does not see what the session has yet to write.
"""

from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

from sqlalchemy import ColumnElement, SQLColumnExpression, bindparam, func, select
from sqlalchemy.orm import Session

from gpuyard.hub.store.base import Document, Topic

T = TypeVar("T")
_LIST = Document(list)


def among(column: SQLColumnExpression[Any], values: Collection[object] | str) -> ColumnElement[bool]:
    """`in_` for any number of values, of which SQLite would take 32,766. A string names a parameter for a list."""
    given = bindparam(values, type_=_LIST) if isinstance(values, str) else bindparam(None, list(values), _LIST)
    return column.in_(select(func.json_each(given).table_valued("value").c.value))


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
