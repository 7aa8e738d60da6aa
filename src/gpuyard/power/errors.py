"""How talking to a BMC fails. No sentence holds its address, since every user can read it in the server's row."""

from collections.abc import Sequence

from gpuyard.errors import GpuyardError
from gpuyard.power.model import COMMAND_WORDS, Command

MAX_QUOTE_LENGTH = 200


class BmcError(GpuyardError):
    code: str


class Unreachable(BmcError):
    code = "bmc-unreachable"

    def __init__(self, advice: str = "check its address, port and cable") -> None:
        super().__init__(f"The BMC does not answer; {advice}.")


class UnknownHost(BmcError):
    code = "bmc-unknown-host"

    def __init__(self) -> None:
        super().__init__("The hub cannot find the BMC's host name; check its spelling, or use its IP address.")


class Busy(BmcError):
    code = "bmc-busy"

    def __init__(self, why: object) -> None:
        super().__init__(f"The BMC is busy ({quoted(why)}); try again in a few minutes.")


class LoginRefused(BmcError):
    code = "bmc-login-refused"


class ActionRefused(BmcError):
    code = "bmc-action-refused"

    def __init__(self, command: Command, why: object) -> None:
        super().__init__(f"The BMC refused {COMMAND_WORDS[command]}: {quoted(why)}.")


class NotOffered(BmcError):
    """Nothing was sent."""

    code = "bmc-action-not-offered"

    def __init__(self, command: Command) -> None:
        super().__init__(f"The BMC offers no way {COMMAND_WORDS[command]}, so nothing was sent.")


class BadAnswer(BmcError):
    code = "bmc-bad-answer"


class CertificateChanged(BmcError):
    code = "bmc-certificate-changed"

    def __init__(self, certificate_sha256: str) -> None:
        super().__init__(
            "The BMC's certificate has changed, so the password was not sent; "
            f"if you replaced it, trust the new one, whose SHA-256 is {certificate_sha256}."
        )
        self.certificate_sha256 = certificate_sha256


class SystemNotChosen(BmcError):
    code = "bmc-system-not-chosen"

    def __init__(self, systems: Sequence[str]) -> None:
        super().__init__(f"Choose which of the BMC's Systems is this server: {quoted(', '.join(systems))}.")
        self.systems = systems


def quoted(said: object) -> str:
    """A BMC's own words, fit to stand inside a sentence."""
    return " ".join(str(said).split())[:MAX_QUOTE_LENGTH].rstrip(".")
