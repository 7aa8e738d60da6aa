"""The errors that a hub on a thread logs. Its chores and links catch their own, so no request would show them."""

import logging
import traceback


class Complaints(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self._new = []

    def emit(self, record):
        trace = "".join(traceback.format_exception(record.exc_info[1]))[-1500:] if record.exc_info else ""
        self._new.append(f"{record.getMessage()[:300]}\n{trace}")

    def take(self):
        return [self._new.pop(0) for _ in range(len(self._new))]

    def __enter__(self):
        logging.getLogger().addHandler(self)
        return self

    def __exit__(self, *_):
        logging.getLogger().removeHandler(self)
