"""LDAP and Active Directory. Everything here blocks. Import it only after `LdapSettings.check`."""

import re
import ssl
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from gpuyard.hub.directories.accounts import Person
from gpuyard.hub.directories.settings import LdapSettings
from gpuyard.hub.directories.trust import tls_context
from gpuyard.hub.errors import Invalid, Unauthenticated, Unavailable

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from ldap3 import BASE, NONE, SUBTREE, Connection, Server, Tls
    from ldap3.core.exceptions import LDAPException
    from ldap3.operation.search import parse_filter
    from ldap3.utils.conv import escape_filter_chars

TIMEOUT_S = 5
PAGE_SIZE, MAX_PAGES = 200, 100
_PAGED_RESULTS = "1.2.840.113556.1.4.319"
_SUCCESS = 0
# Besides invalidCredentials: 389 Directory Server and FreeIPA's for a locked, a passwordless and a disabled account.
_NOT_LET_IN = (49, 19, 48, 53)
# Active Directory tells these only to whoever has the right password. A lock-out it tells to anyone, so we do not.
_STATES = {
    "530": "may not sign in at this hour",
    "531": "may sign in only at certain computers",
    "532": "has a password that has expired",
    "533": "is disabled",
    "701": "has expired",
    "773": "must be given a new password first",
}
_NEEDS_TLS = (8, 13)  # strongerAuthRequired and confidentialityRequired
_MAX_MESSAGE_LENGTH = 200
_IDS, _NAMES = ("nsUniqueId", "entryUUID", "objectGUID", "ipaUniqueID"), ("displayName", "cn")


class _CheckedTls(Tls):
    """ldap3's own accepts any certificate by default, and matches host names with code that Python has dropped."""

    def __init__(self, ca: str) -> None:
        super().__init__()
        self._context = tls_context(ca)
        self.failure: OSError | None = None  # ldap3 turns it into a tuple of strings

    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:
        try:
            connection.socket = self._context.wrap_socket(connection.socket, server_hostname=connection.server.host)
        except OSError as error:
            self.failure = error
            raise


def check_filters(settings: LdapSettings) -> None:
    for field, text in {"user_filter": settings.user_filter, "group_filter": settings.group_filter}.items():
        try:
            if text:
                parse_filter(text, None, True, True, None, False)  # type: ignore[no-untyped-call]
        except (LDAPException, ValueError) as error:
            raise Invalid("invalid", f"The {field} is no LDAP filter; check its brackets.") from error


def sign_in(settings: LdapSettings, secret: str | None, username: str, password: str) -> Person | None:
    if not password:  # a server takes that for an anonymous bind, which succeeds
        return None
    with _connected(settings, secret) as connection:
        found = _find(connection, settings, username)
        if found and _bind(connection, found[0], password):
            return found[1]
        if found and (state := _state(connection)):
            raise Unauthenticated("directory-refused", f"Your account in the directory {state}.")
        return None


def look_up(settings: LdapSettings, secret: str | None, username: str | None) -> Person | None:
    """With no username, it only checks that the bases exist."""
    with _connected(settings, secret) as connection:
        for base in filter(None, (settings.user_base, settings.group_base)):
            _search(connection, base, "(objectClass=*)", [], BASE)
        found = _find(connection, settings, username) if username else None
        return found[1] if found else None


@contextmanager
def _connected(settings: LdapSettings, secret: str | None) -> Iterator[Connection]:
    if settings.bind_dn and not secret:
        raise Unavailable("ldap-failed", f"The password of {settings.bind_dn} is not set.")
    url, tls = urlsplit(settings.url), _CheckedTls(settings.ca)
    ldaps = url.scheme == "ldaps"
    server = Server(url.hostname or "", url.port, ldaps, get_info=NONE, tls=tls, connect_timeout=TIMEOUT_S)
    # A referral would send the password on to any host.
    # ldap3's check of names refuses a DN with a space after a comma, which servers take.
    connection = Connection(server, auto_referrals=False, read_only=True, receive_timeout=TIMEOUT_S, check_names=False)
    try:
        connection.open()
        if settings.start_tls and not ldaps and not connection.start_tls(read_server_info=False):
            raise Unavailable("ldap-failed", f"{settings.url} does not offer StartTLS.")
        if secret and settings.bind_dn and not _bind(connection, settings.bind_dn, secret):
            why = f", which {state}" if (state := _state(connection)) else ""
            raise Unavailable("ldap-failed", f"{settings.url} refuses the password of {settings.bind_dn}{why}.")
        yield connection
    except (LDAPException, OSError) as error:
        if isinstance(tls.failure, ssl.SSLCertVerificationError):
            detail = f"The certificate of {settings.url} is not trusted ({tls.failure.verify_message}); give its CA."
        else:
            detail = f"{settings.url} cannot be used ({tls.failure or connection.last_error or error})."
        raise Unavailable("ldap-failed", detail) from error
    finally:
        with suppress(LDAPException, OSError):
            connection.unbind()


def _bind(connection: Connection, dn: str, password: str) -> bool:
    # As bytes, since ldap3 would normalise a text, and Active Directory compares it as it was typed.
    if connection.rebind(dn, password.encode(), "SIMPLE", read_server_info=False):
        return True
    if connection.result["result"] not in _NOT_LET_IN:
        raise Unavailable("ldap-failed", f"The server refuses to check a password ({_said(connection)}).")
    return False


def _state(connection: Connection) -> str | None:
    """Of the account whose bind has just failed."""
    code = re.search(r"AcceptSecurityContext error, data (\w+)", connection.result["message"])
    return _STATES.get(code[1]) if code else None


def _said(connection: Connection) -> str:
    """The code alone can say little: Active Directory's for a search with no account is operationsError."""
    result = connection.result
    words = " ".join(result["message"].replace("\0", "").split())[:_MAX_MESSAGE_LENGTH].rstrip(".")
    advice = "; use StartTLS or ldaps://" if result["result"] in _NEEDS_TLS else ""
    return f"{result['description']}{f': {words}' if words else ''}{advice}"


def _search(connection: Connection, base: str, query: str, attributes: list[str], scope: Any = SUBTREE) -> list[Any]:
    """In pages, since Active Directory gives no more than 1,000 entries otherwise."""
    entries, cookie = list[Any](), None
    options: dict[str, Any] = {"attributes": attributes or None, "time_limit": TIMEOUT_S, "paged_size": PAGE_SIZE}
    for _ in range(MAX_PAGES):
        connection.search(base, query, scope, paged_cookie=cookie, **options)
        if connection.result["result"] != _SUCCESS:
            raise Unavailable("ldap-failed", f"The search below {base} failed ({_said(connection)}).")
        entries += [entry for entry in connection.response or () if entry["type"] == "searchResEntry"]
        paging = (connection.result.get("controls") or {}).get(_PAGED_RESULTS)
        if not (cookie := paging and paging["value"]["cookie"]):
            return entries
    raise Unavailable("ldap-failed", f"The search below {base} finds over {PAGE_SIZE * MAX_PAGES:,} entries.")


def _find(connection: Connection, settings: LdapSettings, username: str) -> tuple[str, Person] | None:
    query = f"(&({settings.username_attribute}={escape_filter_chars(username)}){settings.user_filter})"
    entries = _search(connection, settings.user_base, query, [*_IDS, *_NAMES, "mail", "memberOf"])
    if len(entries) > 1:
        raise Unavailable("ldap-failed", f"{len(entries)} people match that name; narrow the user_base or user_filter.")
    if not entries:
        return None
    dn, attributes = entries[0]["dn"], entries[0]["raw_attributes"]

    def texts(*names: str) -> list[str]:
        return [value.decode(errors="replace") for name in names for value in attributes.get(name) or ()]

    groups = texts("memberOf")
    if settings.group_filter:
        query = settings.group_filter.replace("{username}", escape_filter_chars(username))
        query = query.replace("{dn}", escape_filter_chars(dn))
        groups = [entry["dn"] for entry in _search(connection, settings.group_base, query, [])]
    lasting_id = next((value.hex() for name in _IDS for value in attributes.get(name) or ()), dn.lower())
    return dn, Person(lasting_id, username, next(iter(texts(*_NAMES)), None), next(iter(texts("mail")), None), groups)
