"""Where a feature's routes go."""

from fastapi import APIRouter
from fastapi.routing import APIRoute

from gpuyard.hub.api.problems import ProblemDocument


def api_router(*tags: str) -> APIRouter:
    """Its routes are complete as they are made. `include_router` would analyse each again, at twice the start-up."""
    refusal = {"model": ProblemDocument, "description": "Refused"}
    return APIRouter(prefix="/api/v1", tags=list(tags), responses={"4XX": refusal}, generate_unique_id_function=_name)


def _name(route: APIRoute) -> str:
    return route.name
