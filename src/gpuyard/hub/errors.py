"""The kinds of refusal. One handler turns each into a problem document, and the CLI prints the same sentence."""

from gpuyard.errors import GpuyardError
from gpuyard.protocol.facts import Problem


class Refusal(GpuyardError):
    status: int

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code  # scripts match on this, so the sentence is free to improve

    @property
    def problem(self) -> Problem:
        return Problem(code=self.code, detail=str(self))


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class TooOften(Refusal):
    status = 429


class TooFast(TooOften):
    """Nothing was done, so the same request can be sent again."""

    def __init__(self, detail: str, retry_after_s: int) -> None:
        super().__init__("too-many-requests", detail)
        self.retry_after_s = retry_after_s


class Unavailable(Refusal):
    """A server that the hub depends on has failed it."""

    status = 424


class StoreTrouble(GpuyardError):
    """It passes. So it is no `Refusal`, which chores take for a lasting verdict on the work itself."""

    status: int
    code: str


class DiskFull(StoreTrouble):
    status, code = 507, "hub-disk-full"

    def __init__(self) -> None:
        super().__init__("The hub's disk is full, so nothing was changed; ask an admin to make room, and try again.")


class DatabaseAway(StoreTrouble):
    status, code = 503, "database-away"
    detail = "The hub cannot reach its database, or is no longer the active hub; try again in a moment."

    def __init__(self) -> None:
        super().__init__(self.detail)


class OutcomeUnknown(DatabaseAway):
    code = "outcome-unknown"
    detail = (
        "The hub lost its database just as it stored this change, and cannot tell whether it was made; "
        "look before you repeat it, or repeat it with the same Idempotency-Key."
    )


class CannotStart(GpuyardError):
    """The hub itself cannot start."""
