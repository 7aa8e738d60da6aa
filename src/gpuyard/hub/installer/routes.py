"""Open to anyone: both files hold only gpuyard's own code, and nothing about this hub."""

import hashlib
from importlib.resources import files

from fastapi import APIRouter, Response

from gpuyard.hub.installer.wheel import WHEEL_NAME, agent_wheel

router = APIRouter(include_in_schema=False)
NO_CACHE = {"Cache-Control": "no-store"}  # a proxy must not pair an old script with a new wheel


@router.get("/install.sh")
def install_script() -> Response:
    script = files("gpuyard.hub.installer").joinpath("install.sh").read_text(encoding="utf-8")
    script = script.replace("@WHEEL_NAME@", WHEEL_NAME)
    script = script.replace("@WHEEL_SHA256@", hashlib.sha256(agent_wheel()).hexdigest())
    return Response(script, media_type="text/plain", headers=NO_CACHE)


@router.get("/install.whl")
def install_wheel() -> Response:
    named = {"Content-Disposition": f'attachment; filename="{WHEEL_NAME}"'}  # pip refuses any other name
    return Response(agent_wheel(), media_type="application/zip", headers=NO_CACHE | named)
