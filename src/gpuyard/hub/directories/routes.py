"""Signing in through OIDC, and setting up OIDC and LDAP. Their libraries are loaded at their first use."""

import asyncio
from typing import Annotated, Literal

from pydantic import Field, StringConstraints
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Answer, Body, Line
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth.entry import ldap_threads, let_in_from_outside
from gpuyard.hub.auth.rights import Action, Role
from gpuyard.hub.auth.schemas import NewToken, Typed
from gpuyard.hub.auth.tables import ProviderSecret
from gpuyard.hub.directories.accounts import role_from, rules_for
from gpuyard.hub.directories.settings import LdapSettings, OidcSettings, Provider, set_secret
from gpuyard.hub.errors import NotFound

router = api_router("sign-in")
Anyone = Annotated[Call, taking(Action.SIGN_IN)]
Testing = Annotated[Call, taking(Action.TEST_SIGN_IN)]
Opaque = Annotated[str, StringConstraints(max_length=8192)]
RETURN_PATH = "/sign-in/oidc"


class SignInMethods(Answer):
    ldap: bool
    oidc: str | None = Field(description="The button's label, where OIDC is on.")


class OidcStart(Answer):
    url: str
    flow: str = Field(description="Keep it in this tab, and send it back with the provider's answer.")


class OidcReturn(Body):
    flow: Opaque
    state: Opaque
    code: Opaque


class ProviderSetup(Answer):
    secrets: list[str] = Field(description="The sections that have one.")
    redirect_uri: str = Field(description="To register with the OIDC provider.")


class NewSecret(Body):
    section: Literal["ldap", "oidc"]
    password: Typed = Field(description="LDAP's bind password, or OIDC's client secret. Empty: forget it.")


class LdapTrial(Body):
    settings: LdapSettings | None = Field(default=None, description="By default, the saved ones.")
    password: Typed | None = Field(default=None, description="By default the saved one, if the address is the same.")
    username: Line | None = Field(default=None, description="Someone to look up.")


class OidcTrial(Body):
    settings: OidcSettings | None = None
    password: Typed | None = None


class FoundUser(Answer):
    full_name: str | None
    email: str | None
    groups: list[str]
    role: Role | None = Field(description="What their groups give.")
    projects: list[str]


class LdapOutcome(Answer):
    user: FoundUser | None


def _redirect_uri(call: Call) -> str:
    return (call.hub.address.options.url or str(call.request.base_url)).rstrip("/") + RETURN_PATH


def _oidc_in_use(db: Session) -> OidcSettings:
    settings = OidcSettings.read(db)
    if not settings.enabled:
        raise NotFound("oidc-off", "This hub does not sign in through OIDC.")
    return settings


@router.get("/sign-in")
async def list_sign_in_methods(call: Anyone) -> SignInMethods:
    ldap, oidc = await call.read(lambda db: (LdapSettings.read(db), OidcSettings.read(db)))
    return SignInMethods(ldap=ldap.enabled, oidc=oidc.label if oidc.enabled else None)


@router.get("/sign-in/oidc")
async def start_oidc(call: Anyone) -> OidcStart:
    settings = await call.read(_oidc_in_use)
    from gpuyard.hub.directories.oidc import Oidc

    url, flow = await call.hub.service(Oidc).start(settings, _redirect_uri(call))
    return OidcStart(url=url, flow=flow)


@router.post("/sign-in/oidc", status_code=201)
async def finish_oidc(body: OidcReturn, call: Anyone) -> NewToken:
    settings = await call.read(_oidc_in_use)
    from gpuyard.hub.directories.oidc import Oidc

    secret = await call.read(lambda db: settings.secret(db, call.hub.vault))
    person = await call.hub.service(Oidc).finish(settings, secret, body.flow, body.state, body.code)
    return await let_in_from_outside(call, settings, person)


@router.get("/sign-in/setup")
async def get_provider_setup(call: Annotated[Call, taking(Action.VIEW_SETTINGS)]) -> ProviderSetup:
    sections = await call.read(lambda db: list(db.scalars(select(ProviderSecret.section))))
    return ProviderSetup(secrets=sections, redirect_uri=_redirect_uri(call))


@router.put("/sign-in/secret", status_code=204)
async def set_provider_secret(body: NewSecret, call: Annotated[Call, taking(Action.CHANGE_SETTINGS)]) -> None:
    """It is never shown again, and is forgotten when the section's address changes."""
    await call.change(lambda db: set_secret(db, call.act, call.hub.vault, body.section, body.password))


async def _begin_trial(call: Call, settings: Provider, where: str, given: str | None) -> str | None:
    """Answers the secret to use."""
    call.act.about("settings", settings.name, settings.name)
    settings.check()
    call.act.detail = where
    await call.hub.store.write(call.act.announce)
    return given or await call.read(lambda db: settings.secret(db, call.hub.vault))


@router.post("/sign-in/ldap/test")
async def test_ldap(body: LdapTrial, call: Testing) -> LdapOutcome:
    """Connect, bind and search, with settings that need not be saved yet."""
    settings = body.settings or await call.read(LdapSettings.read)
    secret = await _begin_trial(call, settings, settings.url, body.password)
    from gpuyard.hub.directories.ldap import look_up

    name = body.username and settings.without_domain(body.username)
    person = await asyncio.wrap_future(ldap_threads.submit(look_up, settings, secret, name))
    if person is None:
        if name:
            raise NotFound("no-such-user", f"The server answers, but nobody has {settings.username_attribute}={name}.")
        return LdapOutcome(user=None)
    rules = rules_for(settings, person)
    given = {"role": role_from(rules), "projects": sorted({rule.project for rule in rules if rule.project})}
    return LdapOutcome(user=FoundUser.model_validate(vars(person) | given))


@router.post("/sign-in/oidc/test", status_code=204)
async def test_oidc(body: OidcTrial, call: Testing) -> None:
    """Fetch the provider's description and keys, and see whether it refuses the client."""
    settings = body.settings or await call.read(OidcSettings.read)
    secret = await _begin_trial(call, settings, settings.issuer, body.password)
    from gpuyard.hub.directories.oidc import Oidc

    await call.hub.service(Oidc).test(settings, secret, _redirect_uri(call))
