"""What the hubs of one test process need not each do again: migrations, and compiling their queries."""

import functools
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, Engine, event
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite
from sqlalchemy.util import LRUCache

_COMPILED = LRUCache(5000)


class Dialect(SQLiteDialect_pysqlite):
    """SQLAlchemy keys a compiled query by its engine's dialect, so these all count as one."""

    supports_statement_cache = True

    def __eq__(self, other):
        return isinstance(other, Dialect)

    def __hash__(self):
        return 0


registry.register("sqlite", __name__, "Dialect")
event.listen(Engine, "engine_connect", lambda connection: connection.execution_options(compiled_cache=_COMPILED))


def with_tables(data):
    """The data folder `data`. If it has no database, it gets an empty one that is spared every migration."""
    database = data / "gpuyard.db"
    if not database.exists():
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        database.touch(mode=0o600)
        database.write_bytes(_migrated())
    return data


@functools.cache
def _migrated():
    from gpuyard.hub.store.migrate import migrate
    from gpuyard.hub.store.store import Store

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "gpuyard.db")
        with closing(Store(URL.create("sqlite", database=str(file)))) as store:
            migrate(store.engine)
        return file.read_bytes()
