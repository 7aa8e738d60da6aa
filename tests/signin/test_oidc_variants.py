"""What the specifications let a provider do, and oidc-provider-mock does not."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import ECKey

from gpuyard.hub.directories.oidc import Oidc
from gpuyard.hub.directories.settings import OidcSettings
from gpuyard.hub.errors import Unauthenticated, Unavailable
from gpuyard.hub.store.vault import Vault


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        status, document = self.server.answer(self.path, form)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    do_GET = do_POST = answer  # noqa: N815


class Provider(ThreadingHTTPServer):
    """It takes the secret only in the form, lists a key that nobody knows, and has no working userinfo."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer, self.key = f"http://127.0.0.1:{self.server_port}", ECKey.generate_key("P-256", {"kid": "1"})
        self.oidc, self.claims = Oidc(SimpleNamespace(vault=Vault(folder))), {}

    def answer(self, path, form):
        if path == "/token":
            if form.get("client_secret") != ["secret"]:
                return 401, {"error": "invalid_client"}
            header = {"alg": "ES256", "kid": self.key.kid, "x5c": ["A" * 2000]}
            return 200, {"id_token": jwt.encode(header, self.claims, self.key), "access_token": "a"}
        if path == "/keys":
            return 200, {"keys": [{"kty": "EC", "crv": "new", "x": "AA", "y": "AA"}, self.key.as_dict(private=False)]}
        paths = {"authorization_endpoint": "a", "token_endpoint": "token", "jwks_uri": "keys", "userinfo_endpoint": "u"}
        found = {name: f"{self.issuer}/{path}" for name, path in paths.items()} | {"issuer": self.issuer}
        found["token_endpoint_auth_methods_supported"] = ["client_secret_basic", "client_secret_post"]
        return (401, {}) if path == "/u" else (200, found)

    async def sign_in(self, rules=(), **claims):
        settings = OidcSettings(issuer=self.issuer, client_id="hub", groups=rules)
        url, flow = await self.oidc.start(settings, "https://hub.example/sign-in/oidc")
        asked = httpx.URL(url).params
        self.claims = {"iss": self.issuer, "aud": "hub", "sub": "1", "preferred_username": "member1"}
        self.claims |= {"nonce": asked["nonce"], "iat": time.time(), "exp": time.time() + 600, **claims}
        return await self.oidc.finish(settings, "secret", flow, asked["state"], "code")


@pytest.fixture
def provider(tmp_path):
    with Provider(tmp_path) as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        yield provider
        provider.shutdown()


async def test_an_unusual_provider_signs_people_in_even_just_after_it_has_changed_its_key(provider):
    assert (await provider.sign_in()).username == "member1"
    provider.key, groups = ECKey.generate_key("P-256", {"kid": "2"}), [f"{n:060}" for n in range(2000)]
    assert (await provider.sign_in(groups=groups)).groups == groups


async def test_groups_that_could_not_be_read_do_not_count_as_none(provider):
    rules = [{"group": "gpu", "role": "member"}]
    with pytest.raises(Unavailable, match="status 401"):
        await provider.sign_in(rules)


async def test_a_token_for_others_too_must_have_been_issued_to_the_hub(provider):
    assert await provider.sign_in(aud=["hub", "other"], azp="hub")
    with pytest.raises(Unauthenticated, match="azp"):
        await provider.sign_in(aud=["hub", "other"])


async def test_a_clock_may_be_a_minute_off_and_one_that_is_far_off_is_named(provider):
    assert await provider.sign_in(iat=time.time() + 60)
    for claims in ({"iat": time.time() + 3600}, {"exp": time.time() - 3600}):
        with pytest.raises(Unauthenticated, match="the hub's clock"):
            await provider.sign_in(**claims)
