"""A file that goes to the hub itself, such as a roster."""

MAX_FILE_MIB = 10
TOO_LARGE = f"The file is over the limit of {MAX_FILE_MIB} MiB."
