"""A new hub's database, migrated once for each test process."""

import functools
import tempfile
from contextlib import closing
from pathlib import Path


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
    from sqlalchemy import URL

    from gpuyard.hub.store.migrate import migrate
    from gpuyard.hub.store.store import Store

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "gpuyard.db")
        with closing(Store(URL.create("sqlite", database=str(file)))) as store:
            migrate(store.engine)
        return file.read_bytes()
