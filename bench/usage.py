"""Counting the usage of 3,000 full servers: its CPU time, the file's growth, and the time of a report.

Run `python bench/usage.py [--days N]`. All times are CPU time.

Made-up servers go through the product's own meter, with no hub around. No work moves between them; work that does
makes the file larger.
"""

import argparse
import random
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from sqlite3 import connect
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from gpuyard.gpu.reading import GpuProcess, GpuReading
from gpuyard.hub.live.server import LiveServer
from gpuyard.hub.live.work import OwnWork
from gpuyard.hub.usage.book import Book
from gpuyard.hub.usage.meter import STEP_S, Meter
from gpuyard.hub.usage.periods import DAY_S, periods_in
from gpuyard.hub.usage.question import Question
from gpuyard.hub.usage.report import Reporter
from gpuyard.hub.usage.schemas import UsageWanted
from gpuyard.hub.usage.settings import Prices
from gpuyard.hub.usage.tally import FIGURES

SERVERS, GPUS, PEOPLE, MINUTES = 3000, 8, 1000, 2
START = datetime(2026, 1, 1, tzinfo=UTC)


def full_server(number):
    """Four people hold two GPUs each."""
    uuids = [f"GPU-{number}-{index}" for index in range(GPUS)]
    holdings = [
        SimpleNamespace(
            owner_id=f"user-{random.randrange(PEOPLE)}",
            project_id=None,
            docker_id=f"{number}-{pair}",
            gpu_uuids=uuids[2 * pair : 2 * pair + 2],
            thousandths=1000,
        )
        for pair in range(GPUS // 2)
    ]
    server = LiveServer(SimpleNamespace(id=f"{number:016x}", holdings=holdings, lost_gpus=()))
    server.online, server.work = True, OwnWork(container_ids=frozenset(each.docker_id for each in holdings))
    server.report = SimpleNamespace(
        gpus=[
            GpuReading(
                index=index,
                uuid=uuid,
                name="NVIDIA H100" if number % 2 else "NVIDIA A100",
                sampled_at=START,
                gpu_percent=random.randrange(101),
                power_w=random.uniform(60, 700),
                processes=(GpuProcess(pid=1, type="C", container_id=f"{number}-{index // 2}"),),
            )
            for index, uuid in enumerate(uuids)
        ]
    )
    return server


def count(meter):
    servers, began_s = [full_server(number) for number in range(SERVERS)], time.process_time()
    meter.sample([], START)
    for second in range(STEP_S, 60 * MINUTES + 1, STEP_S):
        at = START + timedelta(seconds=second)
        for server in servers:
            server.heard_at = at
        meter.sample(servers, at)
    print(f"counting {SERVERS * GPUS} GPUs: {100 * (time.process_time() - began_s) / (60 * MINUTES):.1f}% of a core")


def repeat(book, days):
    """Those minutes stand for every later period."""
    start_s = int(START.timestamp())
    with closing(connect(book.file)) as db, db:
        for table, spans in (
            ("periods", periods_in(start_s + 3600, start_s + days * DAY_S)),
            ("days", [(start_s + day * DAY_S, DAY_S) for day in range(1, days)]),
        ):
            figures = ", ".join(f"{name} * :times" for name in FIGURES)
            db.executemany(
                f"INSERT INTO {table} SELECT :at_s, server, account, {figures} FROM {table} WHERE at_s = {start_s}",
                [{"at_s": at_s, "times": int(seconds) // (60 * MINUTES)} for at_s, seconds in spans],
            )
    print(f"file: {book.file.stat().st_size / days / 1e6:.0f} MB a day")


def report(meter, days):
    for reader, by in ((None, "user"), (None, "server"), ("user-1", "user"), ("user-1", "server")):
        question = Question(
            asked=UsageWanted(by=by, time_zone="Asia/Kolkata"),
            since=START.date(),
            until=START.date() + timedelta(days - 1),
            user_id=None,
            reader_id=reader,
            managed=frozenset(),
            classes=frozenset(),
            names={},
            prices=Prices(gpu_hour=1, kwh=1),
        )
        began_s = time.process_time()
        rows = Reporter(meter, question).report(None).rows
        took_s = time.process_time() - began_s
        print(f"{days} days by {by}, for {'a member' if reader else 'an admin'}: {took_s:.2f} s, {len(rows)} rows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=7)
    days = parser.parse_args().days
    random.seed(1)
    with TemporaryDirectory() as work:
        meter = Meter(Book(Path(work)))
        count(meter)
        repeat(meter.book, days)
        report(meter, days)
