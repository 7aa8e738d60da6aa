"""The web UI, and the few files that are served beside the API with no token."""

import functools
import gzip
import os
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.staticfiles import PathLike, StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from gpuyard.hub.api.call import hub_of
from gpuyard.hub.errors import DatabaseAway, NotFound
from gpuyard.protocol.join import CA_PATH

router = APIRouter()
BUILT_UI = Path(__file__).with_name("static")


@router.get("/healthz", tags=["hub"])
async def healthz(request: Request) -> dict[str, str]:
    if not hub_of(request).store.leads:
        raise DatabaseAway
    return {"status": "ok"}


@router.get(CA_PATH, include_in_schema=False)
async def certificate_authority(request: Request) -> Response:
    authority = hub_of(request).authority
    if authority is None:
        raise NotFound("no-own-ca", "This hub has no certificate authority of its own.")
    return Response(authority.pem, media_type="application/x-pem-file")


class _CompressedFiles(StaticFiles):
    """GZipMiddleware would compress a megabyte of script again for each browser."""

    def file_response(
        self, full_path: PathLike, stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        plain = super().file_response(full_path, stat_result, scope, status_code)
        if plain.status_code != 200 or "gzip" not in Headers(scope=scope).get("Accept-Encoding", ""):
            return plain
        headers = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
        return Response(_compressed(Path(full_path), stat_result.st_mtime_ns), 200, headers, plain.media_type)


@functools.lru_cache(1000)
def _compressed(file: Path, _modified_ns: int) -> bytes:
    return gzip.compress(file.read_bytes(), 6)


class Pages:
    """Answers what no route does. The UI has its own router, so each of its addresses gets the same page."""

    def __init__(self, no_route: ASGIApp) -> None:
        self._no_route = no_route
        self._files = _CompressedFiles(directory=BUILT_UI, check_dir=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith("/api/"):
            return await self._no_route(scope, receive, send)
        if not BUILT_UI.is_dir():
            raise HTTPException(503, "The web UI has not been built; start gpuyard with scripts/run.")
        is_page = "text/html" in Request(scope).headers.get("Accept", "") or scope["path"] == "/"
        return await self._files({**scope, "path": "/index.html"} if is_page else scope, receive, send)
