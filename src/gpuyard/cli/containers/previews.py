"""Words for what would become of a request."""

from collections.abc import Iterator

from gpuyard.cli.tasks.tasks_text import clock, offer_text, outlook
from gpuyard.client import Preview
from gpuyard.errors import GpuyardError


class NeverFits(GpuyardError):
    """No server, or no quota, could ever take the request."""


def require_possible(preview: Preview) -> Preview:
    if not preview.possible:
        nearest = f" The nearest that could: {offer_text(preview.nearest, preview)}." if preview.nearest else ""
        raise NeverFits(f"{preview.reason}{nearest}")
    return preview


def prospects(preview: Preview, subject: str, will: bool) -> Iterator[str]:
    if preview.starts_now:
        yield f"{subject} {'starts' if will else 'would start'} now, with {preview.label}."
        if preview.must_leave_at:
            yield f"A booking takes its GPUs at {clock(preview.must_leave_at)}; it is then preempted."
    else:
        yield f"{subject} {'waits' if will else 'would wait'} for {preview.label}. {outlook(preview)}"
        for offer in preview.sooner:
            yield f"Sooner: {offer_text(offer, preview)}."
