"""The settings of LDAP and OIDC, and their secrets."""

import re
import ssl
from importlib.util import find_spec
from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, model_validator
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.api.fields import Body, Line, Name, satisfying
from gpuyard.hub.auth.rights import Role
from gpuyard.hub.auth.tables import ProviderSecret
from gpuyard.hub.errors import Invalid
from gpuyard.hub.extras import install_line
from gpuyard.hub.log.act import Act
from gpuyard.hub.projects.tables import Project
from gpuyard.hub.settings.section import Section
from gpuyard.hub.store.vault import Vault
from gpuyard.shared.loopback import is_loopback

MAX_GROUP_RULES = 500


def _certificates(pem: str) -> str:
    if "PRIVATE KEY" in pem:
        raise ValueError("holds a private key; give only the certificate")
    try:
        if pem:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, TypeError, ValueError) as error:
        raise ValueError("must be PEM text, which starts with -----BEGIN CERTIFICATE-----") from error
    return pem


def _address(url: str) -> str:
    try:
        parts = urlsplit(url)
        if url and (not (parts.hostname or "").encode("idna") or parts.port == 0):
            raise ValueError(url)
    except ValueError as error:
        raise ValueError("must name a host, and a port up to 65535 if any") from error
    return url


def is_private_way(url: str) -> bool:
    return url.startswith("https://") or (url.startswith("http://") and is_loopback(urlsplit(url).hostname or ""))


def _issuer(url: str) -> str:
    if url and (not is_private_way(url) or re.search(r"[?#@\s]", url)):
        raise ValueError("must look like https://login.example.org/realms/campus")
    return url.removesuffix("/.well-known/openid-configuration")


Pem = Annotated[str, StringConstraints(strip_whitespace=True, max_length=65536), AfterValidator(_certificates)]
Dn = Annotated[Line, satisfying(r"(?:[\w.-]+ *=.+)?", "must look like ou=people,dc=example,dc=org")]
Attribute = Annotated[Line, satisfying("[A-Za-z][A-Za-z0-9-]*", "must be the name of an attribute")]
LdapUrl = Annotated[
    Line,
    satisfying(r"(?:ldaps?://[\w.:\[\]-]+/?)?", "must look like ldaps://ldap.example.org"),
    AfterValidator(_address),
]


class GroupRule(Body):
    group: Annotated[Line, StringConstraints(min_length=1)]
    role: Role | None = None
    project: Name | None = Field(default=None, description="Its name.")
    manages: bool = Field(default=False, description="Whether they manage that project, if their role allows it.")

    @model_validator(mode="after")
    def _gives_something(self) -> Self:
        if not (self.project or (self.role and not self.manages)):
            raise ValueError("must give a project to manage" if self.manages else "must give a role or a project")
        return self


class Provider(Section):
    title: ClassVar[str]
    needs: ClassVar[tuple[str, ...]]
    address: ClassVar[tuple[str, ...]]  # the fields that decide who gets to see the secret
    account: ClassVar[str]  # the field that names whose secret it is

    enabled: bool = Field(default=False, description="Whether people can sign in this way.")
    ca: Pem = Field(default="", description="The CA of the server's certificate, as PEM. Empty: the system's CAs.")
    domain: Annotated[Line, satisfying(r"[\w.-]*", "must look like example.org")] = Field(
        default="", description="With example.org here, name@example.org is the user `name`, as on a roster."
    )
    default_role: Role | None = Field(
        default=None,
        description="The role of a newcomer whose groups give none. Null: they need a roster or a group.",
    )
    groups: list[GroupRule] = Field(
        default=[], max_length=MAX_GROUP_RULES, description="What each group gives: a role, a project or both."
    )

    def check(self) -> None:
        """Whether it can be used."""
        if missing := next((field for field in self.needs if not getattr(self, field)), None):
            raise Invalid("invalid", f"{self.title} needs its {missing}.")

    def save(self, db: Session, act: Act) -> Self:
        if self.enabled:
            self.check()
        before, known = self.read(db), projects_by_name(db)
        for rule in self.groups:  # an older rule may stay, or deleting a project would lock these settings
            if rule.project and rule.project.casefold() not in known and rule not in before.groups:
                raise Invalid("no-such-project", f"There is no project named {rule.project}; add it first.")
        if not self.goes_where(before) and (secret := db.get(ProviderSecret, self.name)):
            db.delete(secret)
        return super().save(db, act)

    def goes_where(self, other: Self) -> bool:
        return all(getattr(self, field) == getattr(other, field) for field in self.address)

    def secret(self, db: Session, vault: Vault) -> str | None:
        """None where these settings would send it elsewhere than the saved ones."""
        row = db.get(ProviderSecret, self.name)
        return vault.unseal(row.sealed) if row and self.goes_where(self.read(db)) else None

    def missing_secrets(self, db: Session) -> list[str]:
        is_missing = getattr(self, self.account) and db.get(ProviderSecret, self.name) is None
        return [f"The secret for {self.title}."] if is_missing else []

    def without_domain(self, name: str) -> str:
        return name.strip().lower().removesuffix(f"@{self.domain.lower()}")

    def group_key(self, group: str) -> str:
        """Two spellings of one group give the same."""
        return group


class LdapSettings(Provider):
    name = "ldap"
    title = "LDAP"
    needs = ("url", "user_base")
    address = ("url", "start_tls", "ca", "bind_dn")
    account = "bind_dn"

    url: LdapUrl = Field(default="", description="The server, as ldaps://HOST or ldap://HOST, with a port if needed.")
    start_tls: bool = Field(default=True, description="Encrypt ldap:// with StartTLS. Off, passwords go in the clear.")
    bind_dn: Line = Field(default="", description="The account that looks people up. Empty: look them up anonymously.")
    user_base: Dn = Field(default="", description="People are looked for at and below this entry.")
    username_attribute: Attribute = Field(default="uid", description="Active Directory has sAMAccountName.")
    user_filter: Annotated[Line, satisfying(r"(?:\(.+\))?", "must look like (objectClass=person)")] = Field(
        default="", description="Only people who also match this filter can sign in."
    )
    group_base: Dn = Field(default="", description="A group right below this entry can go by its cn alone.")
    group_filter: Annotated[
        Line, satisfying(r"(?:\(.*\{(?:dn|username)\}.*\))?", "must look like (member={dn}) or (memberUid={username})")
    ] = Field(default="", description="Finds someone's groups below group_base. Empty: read their memberOf.")

    def check(self) -> None:
        if find_spec("ldap3") is None:
            raise Invalid("ldap-missing", f"LDAP needs the extra `ldap`; on the hub, run `{install_line('ldap3')}`.")
        super().check()
        if self.group_filter and not self.group_base:
            raise Invalid("invalid", "The group_filter needs a group_base to search below.")
        if not self.group_base and (short := next((rule.group for rule in self.groups if "=" not in rule.group), None)):
            raise Invalid("invalid", f"Give the whole DN of the group {short}, or set the group_base.")
        from gpuyard.hub.directories.ldap import check_filters

        check_filters(self)

    def group_key(self, group: str) -> str:
        # Not by the cn alone: whoever may add a group anywhere in the directory could then name one `gpu-admins`.
        cn = re.sub(r'(?<!\\)([,+"<>;])', r"\\\1", group)
        whole = group if "=" in group else f"cn={cn},{self.group_base}"
        # Active Directory writes a comma in a name as `\,`, and OpenLDAP as `\2C`.
        whole = re.sub(r"\\([^0-9A-Fa-f])", lambda escape: f"\\{ord(escape[1]):02x}", whole)
        return re.sub(r" *([,=]) *", r"\1", whole).lower()


class OidcSettings(Provider):
    name = "oidc"
    title = "OIDC"
    needs = ("issuer", "client_id")
    address = ("issuer", "ca", "client_id")
    account = "client_id"

    issuer: Annotated[Line, AfterValidator(_issuer), AfterValidator(_address)] = Field(
        default="", description="The provider's address, without /.well-known/openid-configuration."
    )
    client_id: Line = Field(default="", description="The name under which gpuyard is registered with the provider.")
    label: Name = Field(default="single sign-on", description="The button reads `Sign in with` and this.")
    scopes: Line = Field(default="profile email", description="Asked for besides openid. Some providers need `groups`.")
    username_claim: Name = Field(
        default="preferred_username", description="Gives the username. Choose one that people cannot edit themselves."
    )
    groups_claim: Name = Field(default="groups", description="Lists their groups. Dots reach inside a claim.")


def projects_by_name(db: Session) -> dict[str, Project]:
    present = db.scalars(select(Project).where(Project.deleted_at.is_(None)))
    return {project.name.casefold(): project for project in present}


def set_secret(db: Session, act: Act, vault: Vault, section: str, secret: str) -> None:
    act.about("settings", section, section)
    act.detail = f"The secret is {'set' if secret else 'cleared'}."
    if secret:
        db.merge(ProviderSecret(section=section, sealed=vault.seal(secret)))
    elif row := db.get(ProviderSecret, section):
        db.delete(row)
