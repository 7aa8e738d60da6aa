"""OpenID Connect's code flow, with PKCE. The browser keeps the flow, sealed, so the hub needs no cookie."""

import asyncio
import base64
import hashlib
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote_plus, urlsplit

import httpx
import msgspec
from cachetools import TTLCache
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet, import_key
from joserfc.jws import JWSRegistry

from gpuyard.hub.directories.accounts import Person
from gpuyard.hub.directories.settings import OidcSettings, is_private_way
from gpuyard.hub.directories.trust import tls_context
from gpuyard.hub.errors import Conflict, Forbidden, Unauthenticated, Unavailable
from gpuyard.hub.state import Hub
from gpuyard.shared.loopback import is_loopback

T = TypeVar("T")
TIMEOUT_S = 15
FLOW_LIFE_S = 900
CLOCK_SLACK_S = 120
MAX_ANSWER_BYTES = 1024 * 1024
# None that takes a shared secret: with HS256, a public key would sign as well as check.
ALGORITHMS = [*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA", "Ed25519"]
_CLIENT_REFUSED = ("invalid_client", "unauthorized_client")


class Discovery(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


class Flow(msgspec.Struct):
    state: str
    nonce: str
    verifier: str
    redirect_uri: str
    issuer: str
    started_at: float


class _Keys(msgspec.Struct):
    keys: tuple[dict[str, Any], ...] = ()


class _Grant(msgspec.Struct):
    id_token: str | None = None
    access_token: str | None = None
    error: str = "no ID token"


class Oidc:
    def __init__(self, hub: Hub) -> None:
        self._vault = hub.vault
        self._discovered: TTLCache[tuple[str, str], Discovery] = TTLCache(4, 60, time.monotonic)

    async def start(self, settings: OidcSettings, redirect_uri: str) -> tuple[str, str]:
        """Where to send the browser, and the flow that it must bring back."""
        async with _client(settings) as http:
            provider = await self._discover(http, settings)
        state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
        query = {
            "response_type": "code",
            "client_id": settings.client_id,
            "redirect_uri": redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", *settings.scopes.replace(",", " ").split()])),
            "state": state,
            "nonce": nonce,
            "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        flow = msgspec.json.encode(Flow(state, nonce, verifier, redirect_uri, settings.issuer, time.time()))
        return str(httpx.URL(provider.authorization_endpoint).copy_merge_params(query)), self._vault.seal(flow.decode())

    async def finish(self, settings: OidcSettings, secret: str | None, sealed: str, state: str, code: str) -> Person:
        stale = Unauthenticated("stale-sign-in", "That sign-in was not begun in this tab, or is too old; start again.")
        try:
            flow = msgspec.json.decode(self._vault.unseal(sealed), type=Flow)
        except (Conflict, ValueError, msgspec.DecodeError) as error:
            raise stale from error
        if (flow.state, flow.issuer) != (state, settings.issuer) or flow.started_at + FLOW_LIFE_S < time.time():
            raise stale
        async with _client(settings) as http:
            provider = await self._discover(http, settings)
            grant = await _swap(http, provider, settings, secret, code, flow.redirect_uri, flow.verifier)
            if grant.id_token is None:
                raise Unauthenticated("oidc-refused", f"The provider refused the sign-in ({grant.error[:60]}).")
            claims = checked_claims(grant.id_token, await _keys(http, provider), provider, settings, flow.nonce)
            whole = _claim(claims, settings.username_claim) and _claim(claims, settings.groups_claim) is not None
            if not whole and provider.userinfo_endpoint and grant.access_token:
                try:
                    claims = await _with_userinfo(http, provider.userinfo_endpoint, grant.access_token, claims)
                except (Unavailable, httpx.HTTPError):
                    if settings.groups or not _claim(claims, settings.username_claim):
                        raise
        return person_of(claims, settings)

    async def test(self, settings: OidcSettings, secret: str | None, redirect_uri: str) -> None:
        """A provider checks the client before the code, so a made-up code shows whether it knows the secret."""
        self._discovered.clear()
        async with _client(settings) as http:
            provider = await self._discover(http, settings)
            await _keys(http, provider)
            grant = await _swap(http, provider, settings, secret, "test", redirect_uri, secrets.token_urlsafe(32))
        if grant.error in _CLIENT_REFUSED:
            raise Unavailable("oidc-failed", f"The provider refuses the client {settings.client_id} or its secret.")

    async def _discover(self, http: httpx.AsyncClient, settings: OidcSettings) -> Discovery:
        if known := self._discovered.get((settings.issuer, settings.ca)):
            return known
        issuer = settings.issuer.rstrip("/")
        found = await _ask(http, Discovery, "GET", f"{issuer}/.well-known/openid-configuration")
        if found.issuer.rstrip("/") != issuer:
            raise Unavailable("oidc-failed", f"The provider calls itself {found.issuer[:200]}; set that as the issuer.")
        endpoints = found.authorization_endpoint, found.token_endpoint, found.jwks_uri, found.userinfo_endpoint
        if not all(is_private_way(url) for url in endpoints if url is not None):
            raise Unavailable("oidc-failed", "The provider names an address that is not https.")
        self._discovered[settings.issuer, settings.ca] = found
        return found


@asynccontextmanager
async def _client(settings: OidcSettings) -> AsyncIterator[httpx.AsyncClient]:
    far = not is_loopback(urlsplit(settings.issuer).hostname or "")  # a proxy cannot reach this machine's loopback
    http = httpx.AsyncClient(verify=tls_context(settings.ca), trust_env=far, timeout=None)
    try:
        async with asyncio.timeout(TIMEOUT_S), http:
            yield http
    except TimeoutError as error:
        raise Unavailable("oidc-failed", f"{settings.issuer} did not answer within {TIMEOUT_S} s.") from error
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        cause = error if isinstance(error, httpx.ConnectError) else type(error).__name__  # another may quote a token
        raise Unavailable("oidc-failed", f"{settings.issuer} cannot be reached ({cause}).") from error


async def _ask(http: httpx.AsyncClient, shape: type[T], method: str, url: str, **request: Any) -> T:
    async with http.stream(method, url, **request) as answer:
        content = bytearray()
        async for chunk in answer.aiter_bytes():
            content += chunk
            if len(content) > MAX_ANSWER_BYTES:
                raise Unavailable("oidc-failed", f"The answer of {url} is over 1 MiB.")
    odd = Unavailable("oidc-failed", f"{url} does not answer as an OIDC provider (status {answer.status_code}).")
    if method == "GET" and not answer.is_success:
        raise odd
    try:
        return msgspec.json.decode(content, type=shape)
    except msgspec.DecodeError as error:
        raise odd from error


async def _swap(
    http: httpx.AsyncClient,
    provider: Discovery,
    settings: OidcSettings,
    secret: str | None,
    code: str,
    redirect_uri: str,
    verifier: str,
) -> _Grant:
    form = {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri, "code_verifier": verifier}
    methods = provider.token_endpoint_auth_methods_supported
    if secret and "client_secret_basic" in methods:
        basic = quote_plus(settings.client_id), quote_plus(secret)
        grant = await _ask(http, _Grant, "POST", provider.token_endpoint, data=form, auth=basic)
        # A provider lists all its methods, and may hold each client to the one that it was registered with.
        if grant.error not in _CLIENT_REFUSED or "client_secret_post" not in methods:
            return grant
    form |= {"client_id": settings.client_id} | ({"client_secret": secret} if secret else {})
    return await _ask(http, _Grant, "POST", provider.token_endpoint, data=form)


async def _with_userinfo(http: httpx.AsyncClient, url: str, token: str, claims: dict[str, Any]) -> dict[str, Any]:
    more = await _ask(http, dict[str, Any], "GET", url, headers={"Authorization": f"Bearer {token}"})
    if more.get("sub") != claims["sub"]:
        raise Unauthenticated("bad-id-token", "The provider describes someone else than it signed in.")
    return more | claims


async def _keys(http: httpx.AsyncClient, provider: Discovery) -> KeySet:
    """Fetched for each sign-in, so that a key which the provider has replaced never counts."""
    keys = []
    for listed in (await _ask(http, _Keys, "GET", provider.jwks_uri)).keys:
        with suppress(JoseError, KeyError, TypeError, ValueError):  # such as of an unknown curve; the rest still count
            keys.append(import_key(listed))
    if not keys:
        raise Unavailable("oidc-failed", f"{provider.jwks_uri} holds no keys that can be used.")
    return KeySet(keys)


def checked_claims(token: str, keys: KeySet, provider: Discovery, settings: OidcSettings, nonce: str) -> dict[str, Any]:
    needed: Any = {name: {"essential": True} for name in ("sub", "exp", "iat")}
    for name, value in {"iss": provider.issuer, "aud": settings.client_id, "nonce": nonce}.items():
        needed[name] = {"essential": True, "value": value}
    try:
        registry = JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)
        # joserfc's own limits leave no room for a certificate in the header, or for thousands of groups.
        registry.max_header_length = registry.max_payload_length = MAX_ANSWER_BYTES
        claims = jwt.decode(token, keys, registry=registry).claims
        for_others_too = isinstance(audience := claims.get("aud"), list) and len(audience) > 1
        needed["azp"] = {"essential": for_others_too, "value": settings.client_id}
        jwt.JWTClaimsRegistry(leeway=CLOCK_SLACK_S, **needed).validate(claims)
    except (JoseError, ValueError) as error:
        cause = f"{error.error} {getattr(error, 'claim', '')}".strip() if isinstance(error, JoseError) else "malformed"
        advice = "; ask an admin to check the hub's clock" if cause.endswith((" exp", " iat", " nbf")) else ""
        raise Unauthenticated("bad-id-token", f"The provider's ID token is not valid ({cause}){advice}.") from error
    return claims


def person_of(claims: dict[str, Any], settings: OidcSettings) -> Person:
    def text(name: str) -> str | None:
        return value if isinstance(value := _claim(claims, name), str) else None

    username, unverified = text(settings.username_claim), claims.get("email_verified") in (False, "false")
    if not username:
        raise Forbidden("bad-username", f"The provider sent no {settings.username_claim}; ask an admin to check OIDC.")
    if unverified and settings.username_claim == "email":
        raise Forbidden("bad-username", "The provider has not verified your email address yet.")
    if settings.groups and settings.groups_claim in (claims.get("_claim_names") or ()):
        raise Forbidden("too-many-groups", "The provider left out your groups, as you have too many; ask an admin.")
    groups = _claim(claims, settings.groups_claim) or []
    names = [str(group) for group in (groups if isinstance(groups, list | dict) else [groups])]
    return Person(
        f"{claims['iss']} {claims['sub']}", username, text("name"), None if unverified else text("email"), names
    )


def _claim(claims: Any, name: str) -> Any:
    """A name can itself hold dots, as Auth0's URLs do."""
    if not isinstance(claims, dict):
        return None
    outer, dot, inner = name.partition(".")
    return claims[name] if name in claims else _claim(claims.get(outer), inner) if dot else None
