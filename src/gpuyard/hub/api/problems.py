"""Turns every error into an RFC 9457 problem document, and logs the refusals."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from gpuyard.hub.api.call import hub_of
from gpuyard.hub.api.fields import Answer
from gpuyard.hub.errors import Forbidden, Invalid, Refusal, StoreTrouble, TooFast

MEDIA_TYPE = "application/problem+json"

_HTTP_CODES = {404: "not-found", 405: "method-not-allowed"}
_HTTP_DETAILS = {
    400: "The request's body cannot be read as JSON.",
    404: "Nothing is at this address; /openapi.json lists the routes.",
    405: "This address does not take that method; /openapi.json lists the routes.",
}


class ProblemDocument(Answer):
    title: str
    status: int
    code: str
    detail: str


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    document = ProblemDocument(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    challenge = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
    return JSONResponse(document.model_dump(), status, {**challenge, **(headers or {})}, MEDIA_TYPE)


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(request: Request, error: Refusal) -> JSONResponse:
        act = getattr(request.state, "act", None)
        # A look at something that is gone, or from a tab whose token has run out, attempts nothing.
        if act and (not act.only_looks or isinstance(error, Forbidden)):
            await hub_of(request).refusals.record(act, str(error))
        headers = {"Retry-After": str(error.retry_after_s)} if isinstance(error, TooFast) else None
        return problem(error.status, error.code, str(error), headers)

    @app.exception_handler(StoreTrouble)
    async def not_stored(_request: Request, error: StoreTrouble) -> JSONResponse:
        return problem(error.status, error.code, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return await refused(request, Invalid("invalid", sentence_for(error.errors()[0])))

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, Refusal):  # the framework makes a 400 of whatever stops it reading a body
            return await refused(request, error.__cause__)
        code = _HTTP_CODES.get(error.status_code, "bad-request" if error.status_code < 500 else "unavailable")
        return problem(error.status_code, code, _HTTP_DETAILS.get(error.status_code, error.detail), error.headers)

    @app.exception_handler(Exception)
    async def broken(_request: Request, _error: Exception) -> JSONResponse:
        return problem(500, "internal-error", "The hub failed at this request; its output has the cause.")


def sentence_for(error: Mapping[str, Any]) -> str:
    """Names the field and its fault. It never repeats the value, which can be huge or secret."""
    field = ".".join(str(part)[:60] for part in error["loc"][1:] if part != "[key]")
    match error["type"]:
        case "json_invalid":
            return f"The request's body is not valid JSON: {error['ctx']['error']}, at character {field}."
        case _ if not field and error["type"] != "value_error":
            return "The request's body must be a JSON object, sent as application/json."
        case "missing":
            return f"The field {field} is required."
        case "extra_forbidden":
            return f"There is no field {field}."
        case "value_error":
            return f"The {field or 'request'} {error['ctx']['error']}."
        case "string_too_short" if error["ctx"]["min_length"] == 1:
            return f"The {field} must not be empty."
    _, should, rest = error["msg"].partition(" should ")
    return f"The {field} must {rest}." if should else f"The {field} is not valid: {error['msg']}."
