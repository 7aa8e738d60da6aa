from gpuyard.client.connection import Record


class Work(Record, frozen=True, kw_only=True):
    """A container or a task, where another answer names it."""

    kind: str  # task or container
    id: str
    name: str
    owner: str
