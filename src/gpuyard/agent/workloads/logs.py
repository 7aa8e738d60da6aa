"""A workload's log, across the containers that it has had."""

from gpuyard.agent.edges import Engine
from gpuyard.agent.workloads.journal import Entry, Journal
from gpuyard.protocol.calls import MAX_LOG_BYTES, LogText

EARLIER_LINES = 10_000


async def read_log(engine: Engine, journal: Journal, entry: Entry, tail: int, after: str | None) -> LogText:
    if entry.container is None:
        return LogText(text="", cursor=after)
    mark = entry.container.id[:12]
    # A cursor into a replaced container means the start of this one.
    inner = after.removeprefix(mark) if after and after.startswith(mark) else None
    latest = await engine.read_log(entry.container.id, tail, inner or None)
    text = latest.text
    if after is None and (earlier := await journal.earlier_log(entry.order.workload_id)):
        whole = (earlier + text).encode()[-MAX_LOG_BYTES:].decode(errors="ignore")
        text = "\n".join(whole.split("\n")[-tail - whole.endswith("\n") :]) if tail > 0 else ""
    return LogText(text=text, cursor=mark + (latest.cursor or ""))
