"""Files in a running container, or in your home."""

from gpuyard.client.files.files import Files
from gpuyard.client.files.records import CopyProgress, File, FileError

__all__ = ["CopyProgress", "File", "FileError", "Files"]
