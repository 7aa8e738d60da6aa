"""Which hub to call, and as whom: arguments first, then the environment, then what `gpuyard login` saved."""

import os
import tempfile
from pathlib import Path

import httpx
import msgspec
import platformdirs

from gpuyard.client.errors import BadSettings
from gpuyard.shared.loopback import is_loopback
from gpuyard.shared.ports import MAX_HUB_ADDRESSES

DEFAULT_URL = "http://127.0.0.1:8470"


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    url: str
    other_urls: tuple[str, ...] = ()  # of its standbys
    token: str | None = None
    pinned_ca: str | None = None  # the hub's own CA, as PEM
    ca_file: str | None = None
    plain_http: bool = False

    def __repr__(self) -> str:
        return f"Settings(url={self.url!r})"

    @property
    def urls(self) -> tuple[str, ...]:
        return self.url, *self.other_urls

    @property
    def loopback(self) -> bool:
        return any(is_loopback(httpx.URL(url).host) for url in self.urls)

    def check_safe_for_passwords(self) -> None:
        for url in self.urls:
            if url.startswith("http:") and not (Settings(url=url).loopback or self.plain_http):
                raise BadSettings(
                    f"{url} is not encrypted, so others could read the password; use https, or allow it with "
                    "--plain-http."
                )


def resolve(url: str | None, token: str | None, ca_file: str | os.PathLike[str] | None, plain_http: bool) -> Settings:
    url = url or os.environ.get("GPUYARD_URL")
    token = token or os.environ.get("GPUYARD_TOKEN")
    ca_file = ca_file or os.environ.get("GPUYARD_CA_FILE")
    saved = load_saved()
    url, *other_urls = _hub_urls(url) if url else saved.urls if saved else [DEFAULT_URL]
    if saved is None or not {url, *other_urls} <= set(saved.urls):  # one hub's token must never be sent to another
        saved = Settings(url=url)
    token = token.strip() if token else saved.token
    if token and not (token.isascii() and token.isprintable()):
        raise BadSettings("The token holds characters that no token has; copy it again, or run `gpuyard login`.")
    return Settings(
        url=url,
        other_urls=tuple(other_urls),
        token=token,
        pinned_ca=None if ca_file else saved.pinned_ca,
        ca_file=os.fspath(Path(ca_file).absolute()) if ca_file else saved.ca_file,
        plain_http=plain_http or saved.plain_http,
    )


def _hub_urls(text: str) -> list[str]:
    # A pasted page's address can have commas in its query.
    urls = list(dict.fromkeys(map(hub_url, text.partition("?")[0].split(","))))
    if len(urls) > MAX_HUB_ADDRESSES or len({url.partition(":")[0] for url in urls}) > 1:
        raise BadSettings(f"A hub can have up to {MAX_HUB_ADDRESSES} addresses, which are all https or all http.")
    return urls


def hub_url(text: str) -> str:
    """The hub's root, from an address as people paste it: with a page's path, or with no scheme."""
    text = text.strip()
    try:
        url = httpx.URL(text if "://" in text else f"https://{text}")
        host = url.host.encode("idna")
    except (httpx.InvalidURL, UnicodeError):
        host = b""
    if not host or url.scheme not in ("http", "https") or not 0 < (url.port or 1) < 65536:
        raise BadSettings(f"{text[:100]!r} is not a hub's address, such as https://hub.example:8470.")
    root = f"{url.scheme}://{url.netloc.decode()}"
    return root.replace("https", "http", 1) if "://" not in text and Settings(url=root).loopback else root


def saved_path() -> Path:
    return platformdirs.user_config_path("gpuyard") / "login.json"


def load_saved() -> Settings | None:
    try:
        return msgspec.json.decode(saved_path().read_bytes(), type=Settings)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise BadSettings(f"{saved_path()} cannot be read; delete it, then run `gpuyard login`.") from error


def save(settings: Settings) -> None:
    path = saved_path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:  # readable by its owner alone
            draft.write(msgspec.json.encode(settings))
        Path(draft.name).replace(path)
    except OSError as error:
        raise BadSettings(f"The sign-in cannot be saved in {path.parent} ({error.strerror}).") from error
