"""The database and the data folder."""

from sqlalchemy.dialects import registry

registry.register("postgresql.psycopg", "gpuyard.hub.store.postgres", "Dialect")  # imported only where it is used
