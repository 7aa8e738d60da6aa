"""What a task, a sweep and a schedule all ask for."""

import os
from collections.abc import Sequence
from datetime import datetime

from gpuyard.client.task_records import Task
from gpuyard.client.work_options import WorkOptions


class TaskOptions(WorkOptions, total=False):
    folder: str | os.PathLike[str] | None  # sent and frozen; the command runs in it
    code_id: str | None  # in place of `folder`: one that `hub.code.send` has sent
    servers: int | None
    retries: int | None
    after: Sequence[Task | str] | None
    start_at: datetime | None  # one with no time zone is by this machine's clock
