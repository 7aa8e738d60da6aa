"""What the client raises. Each is a GpuyardError whose text is one sentence."""

from gpuyard.errors import GpuyardError


class HubError(GpuyardError):
    """The hub's problem document. Match on `code`, which is stable; `detail` is for people."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
        self.detail = detail


class NotFound(HubError):
    """Nothing that this user may see has that name or id."""


class AmbiguousName(GpuyardError):
    """Several things have that name. The text lists their ids."""


class Unreachable(GpuyardError):
    """No answer came, or the answer was not a gpuyard hub's."""


class UntrustedCertificate(Unreachable):
    """The hub's certificate is not signed by an authority that this client trusts."""


class BadSettings(GpuyardError):
    """The address, the token, the CA file or the saved sign-in is missing or cannot be used."""


class ContainerFailed(GpuyardError):
    """A container that was waited for will not run."""


class BuildFailed(GpuyardError):
    """A save or a build that was waited for made no image."""


class WaitTimedOut(GpuyardError, TimeoutError):
    """A wait reached its `timeout_s`. The work goes on."""
