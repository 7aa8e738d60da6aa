"""Makes PostgreSQL's columns hold and compare what SQLite's do, so that no table or migration need think of either.

Integers have 64 bits, text sorts by its bytes in any locale, and JSON is text, which can be compared.
"""

import re
from collections.abc import Callable
from typing import Any

from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.types.string import TextLoader
from sqlalchemy import JSON, URL, Column, Integer
from sqlalchemy.dialects.postgresql.base import PGDDLCompiler, PGTypeCompiler
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold NUL. It becomes what an agent's does."""
    return text.replace("\0", "\ufffd")


# Without these two, JSON is sent as text, and an integer in the size that it needs, with no cast to 32 bits.
_COLUMN_TYPES = {kind: own for kind, own in PGDialect_psycopg.colspecs.items() if not issubclass(kind, JSON | Integer)}


class _Text(Dumper):
    def dump(self, obj: str) -> bytes:
        return storable(obj).encode()


class _Sum(Loader):
    """The sum of integers would be a Decimal."""

    def load(self, data: Buffer) -> int | float:
        digits = bytes(data)
        return float(digits) if b"." in digits else int(digits)


class _Types(PGTypeCompiler):
    def visit_integer(self, type_: object, **kw: Any) -> str:
        return "BIGINT"

    def visit_JSON(self, type_: object, **kw: Any) -> str:  # noqa: N802
        return "TEXT"


class _Columns(PGDDLCompiler):
    def get_column_specification(self, column: Column[Any], **kwargs: Any) -> str:
        words: str = super().get_column_specification(column, **kwargs)  # type: ignore[no-untyped-call]
        return re.sub(r" VARCHAR(\(\d+\))?", r'\g<0> COLLATE "C"', words).replace(" SERIAL", " BIGSERIAL")


class Dialect(PGDialect_psycopg):
    supports_statement_cache = True
    supports_native_json_serialization = supports_native_json_deserialization = False
    colspecs = _COLUMN_TYPES
    type_compiler_cls = _Types
    ddl_compiler = _Columns

    def create_connect_args(self, url: URL) -> Any:
        args, options = super().create_connect_args(url)  # type: ignore[no-untyped-call]
        options["context"].register_dumper(str, _Text)
        options["context"].register_loader("numeric", _Sum)
        options["context"].register_loader("json", TextLoader)  # SQLAlchemy decodes it, also in its own queries
        return args, options

    def on_connect(self) -> Callable[[Any], None]:
        usual = super().on_connect()  # type: ignore[no-untyped-call]

        def prepare(connection: Any) -> None:
            usual(connection)
            connection.execute("SET jit = off")  # compiling a query takes longer than any of the hub's runs
            connection.commit()

        return prepare
