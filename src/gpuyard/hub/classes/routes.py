from fastapi import APIRouter

from gpuyard.hub.classes import tables  # noqa: F401

router = APIRouter(tags=["classes"])
