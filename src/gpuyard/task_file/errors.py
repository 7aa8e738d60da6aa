from gpuyard.errors import GpuyardError


class TaskFileError(GpuyardError):
    """A task file cannot be used. The text names the file and, where one is at fault, the line."""


class LineFault(Exception):
    """Within the reader, which adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def shortened(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:60]}…"
