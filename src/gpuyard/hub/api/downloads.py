"""Files that are sent as they are made."""

from collections.abc import AsyncIterator, Sequence

from fastapi.responses import StreamingResponse

from gpuyard.shared.csv_text import BOM, csv_text


def download(file_name: str, media_type: str, parts: AsyncIterator[str]) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return StreamingResponse(parts, media_type=media_type, headers=headers)


def csv_download(file_name: str, header: Sequence[str], parts: AsyncIterator[str]) -> StreamingResponse:
    async def whole() -> AsyncIterator[str]:
        yield BOM + csv_text([header])
        async for part in parts:
            yield part

    return download(file_name, "text/csv; charset=utf-8", whole())
