"""What each event did to each instance: the longest gap between its releases, and the deadlines lost."""

import bisect
import csv
import itertools
from pathlib import Path

from rtcbench.runfolder.model import EventRecord, InstanceRecord
from rtcbench.runfolder.outcome import Around

_AFTER_NS = 100_000_000  # for the work that an event leaves to the kernel


def with_effects(
    events: list[EventRecord], instances: list[InstanceRecord], folder: Path
) -> list[EventRecord]:
    """An event's stretch lasts from its beginning until a little after its end, or until the next begins."""
    opens = [each.began_ns or 0 for each in events]
    closes = [
        min((each.ended_ns or 0) + _AFTER_NS, following)
        for each, following in zip(events, [*opens[1:], 1 << 63], strict=False)
    ]
    found = {each.name: _effects(each, folder, opens, closes) for each in instances if events}
    return [
        event.model_copy(update={"around": {name: some[n] for name, some in found.items() if n in some}})
        for n, event in enumerate(events)
    ]


def _effects(
    instance: InstanceRecord, folder: Path, opens: list[int], closes: list[int]
) -> dict[int, Around]:
    """A job counts for each stretch that the time until the next release reaches into."""
    sums: dict[int, list[int]] = {}
    with (folder / str(instance.csv)).open() as file:
        rows = ([int(cell) for cell in row[:6]] for row in itertools.islice(csv.reader(file), 1, None))
        for job, (row, after) in enumerate(itertools.pairwise(itertools.chain(rows, [[]]))):
            _, release_ns, wakeup_ns, _, _, missed = row
            gap_ns = after[1] - release_ns if after else (missed + 1) * instance.task.period_ns
            for n in range(bisect.bisect(closes, release_ns), bisect.bisect_left(opens, release_ns + gap_ns)):
                own = sums.setdefault(n, [job, 0, 0, wakeup_ns])
                own[1:] = max(own[1], gap_ns), own[2] + missed, max(own[3], wakeup_ns)
    return {n: Around(job=a, gap_ns=b, missed=c, wakeup_ns=d) for n, (a, b, c, d) in sums.items()}
