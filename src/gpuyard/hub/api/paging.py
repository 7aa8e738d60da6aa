"""Lists, a page at a time. A cursor is the last item's key, so a page costs the same wherever it lies."""

import base64
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from fastapi import Depends, Query
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from gpuyard.hub.api.fields import Answer
from gpuyard.hub.errors import Invalid

Item = TypeVar("Item")
Row = TypeVar("Row")

_KEYS = {str: str, int: Annotated[int, msgspec.Meta(ge=0, lt=2**63 - 1)]}


class Page(Answer, Generic[Item]):
    items: list[Item]
    next: str | None


class Paging:
    def __init__(self, limit: int, cursor: str | None) -> None:
        self._limit = limit
        self._cursor = cursor

    def of_rows(
        self,
        db: Session,
        query: Select[Row],
        key: InstrumentedAttribute[Any],
        view: Callable[[Row], Item],
        *,
        descending: bool = False,
    ) -> Page[Item]:
        if self._cursor:
            last = self._last_key(key.type.python_type)
            query = query.where(key < last if descending else key > last)
        rows = db.scalars(query.order_by(key.desc() if descending else key).limit(self._limit + 1))
        return self.of_found(list(rows), lambda row: getattr(row, key.key), view)

    def of_values(self, values: Iterable[Row], key: Callable[[Row], str], view: Callable[[Row], Item]) -> Page[Item]:
        if self._cursor:
            last = self._last_key(str)
            values = [value for value in values if key(value) > last]
        return self.of_found(sorted(values, key=key), key, view)

    def wanted(self) -> tuple[int | None, int]:
        """For `of_found`, newest first: the key that the rows lie below, and how many to find."""
        return self._last_key(int) if self._cursor else None, self._limit + 1

    def of_found(self, rows: Sequence[Row], key: Callable[[Row], object], view: Callable[[Row], Item]) -> Page[Item]:
        shown, cursor = rows[: self._limit], None
        if len(rows) > self._limit:
            cursor = base64.urlsafe_b64encode(msgspec.json.encode(key(shown[-1]))).decode()
        return Page(items=[view(row) for row in shown], next=cursor)

    def _last_key(self, kind: type) -> Any:
        try:
            return msgspec.json.decode(base64.urlsafe_b64decode(self._cursor or ""), type=_KEYS[kind])
        except (ValueError, msgspec.DecodeError) as error:
            raise Invalid("bad-cursor", "The cursor is not the `next` of an earlier page of this list.") from error


async def _paging(
    limit: Annotated[int, Query(ge=1, le=1000)] = 100, cursor: Annotated[str | None, Query(max_length=4096)] = None
) -> Paging:
    return Paging(limit, cursor)


Paged = Annotated[Paging, Depends(_paging)]
