import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from gpuyard.gpu.reading import GpuReading
from gpuyard.hub.history.archive import DAY_S, MINUTES, Archive, HistoryUnavailable, Tier
from gpuyard.hub.history.charts import LENGTHS_S, MAX_STEPS, chart
from gpuyard.hub.history.recorder import MAX_UNSAVED_MINUTES, RECENT_S, STEP_S, Recorder
from gpuyard.hub.history.rollups import roll_up
from gpuyard.hub.history.samples import FLEET, moment_of
from gpuyard.hub.store.folder import database_url
from gpuyard.hub.store.store import Store
from tests.lab.database import new_postgres

MIDNIGHT_S = int(datetime(2026, 1, 5, tzinfo=UTC).timestamp())


def gpu(uuid="GPU-a", index=0, **figures):
    return GpuReading(index=index, sampled_at=datetime.now(UTC), uuid=uuid, memory_total_mib=1000, **figures)


class Story:
    """A recorder, and a clock that the test turns."""

    def __init__(self, folder, engine):
        self.archive, self.now_s = Archive(folder, engine), MIDNIGHT_S
        self.recorder = Recorder(self.archive)

    def run(self, seconds, **servers):
        for _ in range(seconds // STEP_S):
            if self.recorder.sample(self.now_s, servers):
                self.recorder.save()
            self.now_s += STEP_S

    def restart(self):
        self.recorder.end_minute()
        self.recorder.save()
        self.recorder = Recorder(self.archive)

    def chart(self, span, server="one", uuid=None, until_s=None):
        return chart(self.recorder, server, uuid, span, self.now_s, until_s)

    def use(self, span, **options):
        """Seconds after midnight -> use, where it is known."""
        history = self.chart(span, **options)
        start_s = int(history.start.timestamp()) - MIDNIGHT_S
        return {start_s + n * history.step_s: use for n, use in enumerate(history.gpu_percent) if use is not None}


@pytest.fixture
def story(tmp_path, database):
    if database == "sqlite":
        yield Story(tmp_path, None)
        return
    with closing(Store(database_url(tmp_path, new_postgres()))) as store:
        yield Story(tmp_path, store.engine)


@pytest.mark.parametrize("span", LENGTHS_S)
def test_every_range_shows_a_gpu_its_server_and_the_fleet(story, span):
    one = [
        gpu(gpu_percent=100, memory_used_mib=500, temperature_c=80, power_w=300.5),
        gpu("GPU-b", gpu_percent=20, memory_used_mib=100, temperature_c=40, power_w=100),
    ]
    story.run(63, one=one, two=[gpu("GPU-c", gpu_percent=0, memory_used_mib=0, temperature_c=30, power_w=50)])

    def figures(*subject):
        history = story.chart(span, *subject)
        assert len(history.gpu_percent) <= MAX_STEPS + 1
        columns = (history.gpu_percent, history.memory_percent, history.temperature_c, history.power_w)
        return set(zip(*columns, strict=True)) - {(None,) * 4}

    assert figures("one", "GPU-a") == {(100, 50, 80, 300.5)}
    assert figures("one") == {(60, 30, 80, 400.5)}
    assert figures(FLEET) == {(40, 20, 80, 450.5)}


def test_a_gap_stays_a_gap(story):
    story.run(60, one=[gpu(gpu_percent=10)])
    story.run(120)
    story.run(63, one=[gpu(gpu_percent=30)])
    assert story.use("1h") == {0: 10, 180: 30}
    assert set(story.use("5m")) == {*range(0, 60, STEP_S), *range(180, 243, STEP_S)}


@pytest.mark.parametrize("unknown", [None, 10**30])
def test_an_unknown_or_absurd_figure_does_not_count_as_zero(story, unknown):
    story.run(30, one=[gpu(gpu_percent=80), gpu("GPU-b", gpu_percent=unknown)])
    story.run(33, one=[gpu(gpu_percent=unknown), gpu(None)])
    assert story.use("1h") == {0: 80}
    assert story.use("1h", uuid="GPU-b") == {}
    assert set(story.chart("1h").power_w) == {None}


def test_an_hour_and_a_day_weigh_each_sample_alike(story):
    story.run(3600, one=[gpu(gpu_percent=10)])
    story.run(300, one=[gpu(gpu_percent=100)])
    story.run(900, one=[gpu(gpu_percent=20)])
    story.run(60)
    assert story.use("7d") == {0: 10, 3600: 40}
    assert story.use("1y") == {0: 17.5}


def test_a_gpu_keeps_its_history_when_the_driver_numbers_it_anew(story):
    story.run(60, one=[gpu("GPU-a", 0, gpu_percent=10), gpu("GPU-b", 1, gpu_percent=90)])
    story.run(63, one=[gpu("GPU-b", 0, gpu_percent=90)])
    assert story.use("1h", uuid="GPU-a") == {0: 10}
    assert story.use("1h", uuid="GPU-b") == {0: 90, 60: 90}


@pytest.mark.on_both_databases
def test_a_restart_within_a_minute_keeps_both_halves(story):
    story.run(30, one=[gpu(gpu_percent=20)])
    story.restart()
    story.run(33, one=[gpu(gpu_percent=40)])
    assert story.use("1h") == story.use("1y") == {0: 30}


@pytest.mark.on_both_databases
def test_a_clock_that_is_set_back_changes_no_finished_minute(story):
    story.run(240, one=[gpu(gpu_percent=10)])
    story.now_s = MIDNIGHT_S
    story.run(180, one=[gpu(gpu_percent=90)])
    assert set(story.use("5m").values()) == {90}
    story.now_s = MIDNIGHT_S + 240
    story.run(63, one=[gpu(gpu_percent=50)])
    assert story.use("1h") == {0: 10, 60: 10, 120: 10, 180: 10, 240: 50}


def test_a_clock_that_leaps_ten_years_ahead_and_back_wipes_nothing(story):
    story.run(60, one=[gpu(gpu_percent=10)])
    story.now_s += 3650 * DAY_S
    story.run(180, one=[gpu(gpu_percent=90)])
    story.now_s = MIDNIGHT_S + 240
    story.run(63, one=[gpu(gpu_percent=30)])
    assert story.use("1h") == {0: 10, 240: 30}


@pytest.mark.on_both_databases
def test_memory_and_the_file_keep_only_their_newest_periods(story):
    story.run(3 * RECENT_S, one=[gpu(gpu_percent=10)])
    assert len(story.recorder.recent) == RECENT_S // STEP_S + 1
    brief, times_s = Tier(MINUTES.table, 60, kept_s=120), range(MIDNIGHT_S, MIDNIGHT_S + 3600, 60)
    story.archive.add(times_s[15], roll_up([moment_of({"one": [gpu()]})]), (brief,))
    assert list(story.archive.read(MINUTES, "one", times_s)) == [times_s[12], times_s[13], times_s[15]]


def test_an_earlier_time_is_shown_at_the_finest_step_that_is_still_kept(story):
    story.run(63, one=[gpu(gpu_percent=10)])
    for days, step_s in [(1, 60), (50, 3600), (500, DAY_S)]:
        story.now_s = MIDNIGHT_S + days * DAY_S
        assert story.chart("1h", until_s=MIDNIGHT_S + 600).step_s == step_s
        assert story.use("1h", until_s=MIDNIGHT_S + 600) == {0: 10}


@pytest.mark.on_sqlite
def test_a_damaged_file_is_left_alone_and_the_minutes_wait_until_it_is_moved(story):
    story.archive.file.write_bytes(b"not a database" * 100)
    story.run(123, one=[gpu(gpu_percent=10)])
    assert "damaged; move it away" in story.chart("5m").problem
    with pytest.raises(HistoryUnavailable, match="damaged"):
        story.chart("1h")
    assert story.archive.file.read_bytes() == b"not a database" * 100
    story.archive.file.unlink()
    story.run(60, one=[gpu(gpu_percent=10)])
    assert story.use("1h") == {0: 10, 60: 10, 120: 10}
    assert story.chart("1h").problem is None


@pytest.mark.on_sqlite
def test_minutes_that_cannot_be_saved_do_not_pile_up(story):
    story.archive.file.mkdir()
    story.run(2 * MAX_UNSAVED_MINUTES * 60, one=[gpu(gpu_percent=10)])
    story.archive.file.rmdir()
    story.recorder.save()
    assert len(story.use("6h")) == MAX_UNSAVED_MINUTES


@pytest.mark.on_sqlite
def test_the_file_of_a_newer_gpuyard_is_not_written_to(story):
    with closing(sqlite3.connect(story.archive.file)) as db:
        db.execute("PRAGMA user_version=2")
    before = story.archive.file.read_bytes()
    story.run(63, one=[gpu(gpu_percent=10)])
    assert "a newer gpuyard wrote it" in story.recorder.problem
    assert story.archive.file.read_bytes() == before
