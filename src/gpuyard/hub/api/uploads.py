"""A file that is sent as the multipart field `file`."""

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from gpuyard.hub.errors import Invalid
from gpuyard.protocol.uploads import MAX_FILE_MIB, TOO_LARGE

_FILE = {"type": "string", "format": "binary", "maxLength": MAX_FILE_MIB * 2**20}
_FORM = {"type": "object", "required": ["file"], "properties": {"file": _FILE}, "additionalProperties": False}
TAKES_A_FILE = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}
_HOW = "Send the file as the multipart field `file`, as `curl -F file=@NAME` does."


async def uploaded(request: Request) -> bytes:
    """Not a parameter of the route: the framework would take in the whole file before it asks who sends it."""
    most_bytes = MAX_FILE_MIB * 2**20 + 4096  # the form's own lines
    request.state.arrival.expect_file(most_bytes, TOO_LARGE)
    try:
        async with request.form(max_files=1, max_fields=1) as form:
            if (file := form.get("file")) is None or isinstance(file, str):
                raise Invalid("no-file", _HOW)
            return await file.read()
    except ClientDisconnect as error:
        raise Invalid("no-file", "The connection closed before the whole file had arrived.") from error
    except HTTPException as error:
        raise Invalid("no-file", f"{_HOW} Options go in the query.") from error
