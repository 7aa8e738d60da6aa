"""Users' tokens, and the join tokens that let servers in."""

from datetime import datetime
from urllib.parse import quote

from gpuyard.client.connection import Connection, Record
from gpuyard.client.lookup import find, may_be_id


class Token(Record, frozen=True, kw_only=True):
    id: str
    name: str | None = None  # None: a sign-in, and no personal token
    created_at: datetime | None = None
    expires_at: datetime | None = None


class NewToken(Token, frozen=True, kw_only=True):
    token: str  # the hub never shows it again


class JoinToken(Record, frozen=True, kw_only=True):
    id: str
    uses_left: int
    created_at: datetime | None = None
    expires_at: datetime | None = None


class NewJoinToken(JoinToken, frozen=True, kw_only=True):
    token: str  # the hub never shows it again
    install_command: str  # for a bare server
    agent_command: str  # where gpuyard is installed
    hub_url: str
    loopback_only: bool = False  # other machines cannot reach this hub
    url_given: bool = False  # hub_url is the hub's --url


class Tokens:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(
        self,
        username: str,
        password: str,
        *,
        expires_in_s: int | None = None,
        otp: str | None = None,
        new_password: str | None = None,
        name: str | None = None,
    ) -> NewToken:
        """`otp` is for two-step sign-in. Where `password` is a sign-in code, `new_password` takes its place."""
        body = {"username": username, "password": password, "expires_in_s": expires_in_s}
        body |= {"otp": otp, "new_password": new_password, "name": name}
        return self._connection.parse(NewToken, self._connection.request("POST", "/tokens", body, anonymous=True))

    def create_personal(self, name: str, *, expires_in_s: int | None = None) -> NewToken:
        """For this client's own user. A personal token cannot make another."""
        return self._connection.create(NewToken, "/me/tokens", {"name": name, "expires_in_s": expires_in_s})

    def revoke(self, token: Token | str | None = None) -> None:
        """By its name or id. With none, this client's own token: it signs out."""
        # An admin can revoke anyone's by its id, and those are not listed.
        if isinstance(token, str) and not may_be_id(token):
            token = find("token", token, self.list(), lambda each: [each.name] if each.name else [])
        self._connection.request("DELETE", f"/tokens/{'current' if token is None else _segment(token)}")

    def list(self) -> list[Token]:
        """The user's own."""
        return list(self._connection.pages(Token, "/tokens"))


class JoinTokens:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, *, uses: int = 1, expires_in_s: int | None = None) -> NewJoinToken:
        return self._connection.create(NewJoinToken, "/join-tokens", {"uses": uses, "expires_in_s": expires_in_s})

    def revoke(self, token: JoinToken | str) -> None:
        """By its id. Servers that have joined with it stay."""
        self._connection.request("DELETE", f"/join-tokens/{_segment(token)}")

    def list(self) -> list[JoinToken]:
        return list(self._connection.pages(JoinToken, "/join-tokens"))


def _segment(token: Token | JoinToken | str) -> str:
    return quote(token, safe="") if isinstance(token, str) else token.id
