import re
from contextlib import closing
from datetime import UTC, datetime

from gpuyard.hub.log.index import PART, Index, Term
from gpuyard.hub.log.tables import LogEntry
from gpuyard.hub.log.words import USER, tag


def test_a_prefix_is_read_only_in_the_parts_that_meet_the_rest_of_the_search(tmp_path):
    same = {"at": datetime(2026, 3, 1, tzinfo=UTC), "actor": "someone", "action": "task.submit", "outcome": "ok"}
    entries = [
        LogEntry(id=part * PART + n, target=f"run-1{n}", owner_id="quiet" if part == 1 and n % 2 else "busy", **same)
        for part in range(4)
        for n in range(1, 6)
    ]
    statements = []
    with closing(Index(tmp_path)) as index:
        index.add(entries)
        index._db.set_trace_callback(statements.append)
        found = index.find([[Term("run-1", is_prefix=True)], [Term(tag(USER, "quiet"))]], range(4 * PART), 50)

    assert found == [PART + 5, PART + 3, PART + 1]
    assert set(re.findall(r'words_(\d+)\(.*"run-1"\*', "\n".join(statements))) == {"1"}
