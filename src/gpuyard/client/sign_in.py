"""Sign-in codes, two-step sign-in, and LDAP and OIDC. Their other settings are in `hub.settings`."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from gpuyard.client.connection import Connection, Record
from gpuyard.client.lookup import find
from gpuyard.client.users import User, Users


class SignInCode(Record, frozen=True, kw_only=True):
    username: str
    full_name: str | None = None
    code: str  # the hub never shows it again
    expires_at: datetime


class NoCode(Record, frozen=True, kw_only=True):
    username: str
    reason: str


class CodeSheet(Record, frozen=True, kw_only=True):
    codes: tuple[SignInCode, ...]
    skipped: tuple[NoCode, ...] = ()
    url: str  # where they sign in


class TotpSecret(Record, frozen=True, kw_only=True):
    secret: str
    uri: str  # for a QR code


class LdapUser(Record, frozen=True, kw_only=True):
    full_name: str | None = None
    email: str | None = None
    groups: tuple[str, ...] = ()
    role: str | None = None  # that their groups give
    projects: tuple[str, ...] = ()


class SignInMethods(Record, frozen=True, kw_only=True):
    ldap: bool
    oidc: str | None = None  # its label, where it is on


class SignInSetup(Record, frozen=True, kw_only=True):
    secrets: tuple[str, ...]  # the sections that have one
    redirect_uri: str  # to register with the OIDC provider


class SignIn:
    """Wherever a user is asked for, their username, their id or a `User` will do."""

    def __init__(self, connection: Connection, users: Users) -> None:
        self._connection, self._users = connection, users

    def codes(self, users: Iterable[User | str], *, reset: bool = False) -> CodeSheet:
        """With `reset`, also for those who have a password."""
        known = self._users.list()
        found = [u if isinstance(u, User) else find("user", u, known, lambda each: [each.username]) for u in users]
        return self._connection.create(CodeSheet, "/sign-in-codes", {"user_ids": [u.id for u in found], "reset": reset})

    def release(self, user: User | str) -> None:
        """Forget how they sign in. The account goes to the next sign-in with a code, LDAP or OIDC."""
        self._connection.request("DELETE", f"/users/{self._users.get(user).id}/sign-in")

    def totp_secret(self) -> TotpSecret:
        """A fresh one, for an authenticator app and then for `turn_totp_on`."""
        return self._connection.get(TotpSecret, "/me/totp/secret")

    def turn_totp_on(self, secret: str, otp: str, password: str) -> list[str]:
        """Answers the recovery codes."""
        answer = self._connection.request("PUT", "/me/totp", {"secret": secret, "otp": otp, "password": password})
        return list(self._connection.json(answer)["recovery_codes"])

    def turn_totp_off(self, otp: str, password: str) -> None:
        self._connection.request("POST", "/me/totp/off", {"otp": otp, "password": password})

    def remove_totp(self, user: User | str) -> None:
        """An admin's, for someone else's lost phone."""
        self._connection.request("DELETE", f"/users/{self._users.get(user).id}/totp")

    def methods(self) -> SignInMethods:
        """What the hub takes besides passwords. It needs no token."""
        return self._connection.parse(SignInMethods, self._connection.request("GET", "/sign-in", anonymous=True))

    def setup(self) -> SignInSetup:
        return self._connection.get(SignInSetup, "/sign-in/setup")

    def set_secret(self, section: str, secret: str) -> None:
        """The bind password of `ldap`, or the client secret of `oidc`. Set the address first."""
        self._connection.request("PUT", "/sign-in/secret", {"section": section, "password": secret})

    def test_ldap(
        self, username: str | None = None, *, changes: Mapping[str, object] | None = None, secret: str | None = None
    ) -> LdapUser | None:
        """Raises HubError unless the saved settings work, with `changes` and `secret` laid over them unsaved."""
        body = self._trial("ldap", changes, secret) | {"username": username or ""}
        answer = self._connection.request("POST", "/sign-in/ldap/test", body)
        user = self._connection.json(answer)["user"]
        return self._connection.convert(LdapUser, user) if user else None

    def test_oidc(self, *, changes: Mapping[str, object] | None = None, secret: str | None = None) -> None:
        self._connection.request("POST", "/sign-in/oidc/test", self._trial("oidc", changes, secret))

    def _trial(self, section: str, changes: Mapping[str, object] | None, secret: str | None) -> dict[str, object]:
        if not changes:
            return {"password": secret}
        return {
            "settings": self._connection.get(Record, f"/settings/{section}").raw | dict(changes),
            "password": secret,
        }
