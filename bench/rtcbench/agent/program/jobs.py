"""A thread's jobs: kept on disk, cut to the window, and written as a CSV. None of it holds them in memory."""

import heapq
import itertools
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rtcbench.agent.job import ScenarioError, Watch

COLUMNS = "iteration,release_ns,wakeup_ns,exec_ns,cpu,missed"
STAMP_TIME_BITS = 57
BLOCK_JOBS = 4096


class Job(NamedTuple):
    """`cause_ns` is the release if another measured thread gave that.

    Only the kernel's events give the thread that woke it, and how long it really ran. Only the header gives
    the `stamps` that it consumed, and only of a thread that ever says.
    """

    release_ns: int
    start_ns: int
    end_ns: int
    cause_ns: int = 0
    waker: int | None = None
    ran_ns: int = 0
    stamps: tuple[int, ...] | None = None

    @property
    def follows_an_event(self) -> bool:
        """Whether another thread released it, and so no clock."""
        return self.release_ns in (self.cause_ns, self.start_ns)


class Stored:
    """Jobs in a file that has no name, and is on the job's disk. `layout` has the first fields of each."""

    def __init__(self, layout: struct.Struct) -> None:
        self._layout = layout
        self._file = tempfile.TemporaryFile(dir=".")  # noqa: SIM115 - it lasts until `close`
        self.write = self._file.write

    def __iter__(self) -> Iterator[Job]:
        """Several can be under way at once."""
        for offset in itertools.count(0, size := BLOCK_JOBS * self._layout.size):
            self._file.seek(offset)
            if not (block := self._file.read(size)):
                return
            yield from itertools.starmap(Job, self._layout.iter_unpack(block))

    def close(self) -> None:
        self._file.close()


class Joined:
    """The jobs of several starts of one thread. If the last was stopped, `end_ns` closes its account."""

    def __init__(self, parts: list[Iterable[Job]], end_ns: int | None) -> None:
        self._parts = [*parts, [Job(end_ns, end_ns + 1, end_ns + 1)]] if end_ns else parts

    def __iter__(self) -> Iterator[Job]:
        return heapq.merge(*self._parts, key=lambda job: job.release_ns)


class Written(NamedTuple):
    """How many rows a CSV got, how many of those had no known release, and its first and last jobs."""

    rows: int
    unreleased: int
    first: Job
    last: Job


def grace_ns(watch: Watch) -> int:
    """How long after the window a further job is awaited. It shows how the last one in the window fared."""
    return 10**9 + max(3 * watch["period_ns"], watch["deadline_ns"])


def within(jobs: Iterable[Job], start_ns: int, watch: Watch) -> Iterator[Job]:
    """The jobs released in the window that opens at `start_ns`, followed by the first one after it."""
    before, count = None, 0
    for job in jobs:
        if job.release_ns < start_ns:
            before = job
            continue
        if not before:
            break
        over = job.release_ns >= start_ns + watch["duration_ns"]
        # Releases skipped at the opening are on the account of the job before it.
        if not count and (over or _skipped(before, job, start_ns, watch)):
            yield before
        yield job
        if over:
            return
        count += 1
    if not before:
        raise ScenarioError(
            "had finished no job when the measurement began. If it is slow to start, raise task.warmup. "
            + ("Is this the right `thread`?" if watch["method"] == "kernel" else "It must call rtcbench_end")
        )
    raise ScenarioError(
        f"made {count:,} jobs, but none in the {grace_ns(watch) / 1e9:.1f} s after the "
        "measurement: it hangs, is starved or no longer sleeps"
    )


def alongside(jobs: Iterable[Job], others: Written) -> Iterator[Job]:
    """Those of `jobs` that ran while the other method's did, followed by the next one.

    The two methods give a job different releases, so the window's edge could part them.
    """
    for job in jobs:
        if job.end_ns >= others.first.start_ns:
            yield job
            if job.start_ns > others.last.end_ns:
                return


def with_misses(jobs: Iterable[Job], start_ns: int, watch: Watch) -> Iterator[tuple[Job, int]]:
    """Every job but the last, with the deadlines that were lost at it."""
    for job, following in itertools.pairwise(jobs):
        late = job.release_ns >= start_ns and job.end_ns - job.release_ns > watch["deadline_ns"]
        yield job, late + _skipped(job, following, start_ns, watch)


def _skipped(job: Job, following: Job, start_ns: int, watch: Watch) -> int:
    """How many releases between the two had no job, and fell in the window that opens at `start_ns`."""
    period_ns = watch["period_ns"]
    # The slack allows for releases that are only known from a wake-up. Input may come almost a period late.
    slack_ns = period_ns // (20 if following.follows_an_event else 4)
    periods = (following.release_ns - job.release_ns + slack_ns) // period_ns
    if periods < 2:
        return 0
    # The kernel shows the first wake-up, so a later one is its sender's fault. The header cannot tell.
    if following.follows_an_event and following.waker is not None:
        periods = min(periods, 1 + (job.end_ns - job.release_ns) // period_ns)
    opens, closes = (
        -((job.release_ns - at) // period_ns) for at in (start_ns, start_ns + watch["duration_ns"])
    )
    return len(range(max(1, opens), min(periods, closes)))


def write(
    path: Path, rows: Iterable[tuple[Job, int]], cpu: int, seen: Callable[[Job], None] | None = None
) -> Written | None:
    """Write a CSV of format 1, and show each job to `seen`. None if there was no row."""
    first, count, unreleased = None, 0, 0
    with path.open("w") as file:
        file.write(f"{COLUMNS}\n")
        for job, missed in rows:
            release_ns, start_ns, end_ns = job[:3]
            file.write(f"{count},{release_ns},{start_ns - release_ns},{end_ns - start_ns},{cpu},{missed}\n")
            first, count = first or job, count + 1
            unreleased += release_ns == start_ns
            if seen:
                seen(job)
    return first and Written(count, unreleased, first, job)


def odd_pace(count: int, watch: Watch) -> str | None:
    """What to warn of, if the count is not what the task's period leads one to expect."""
    expected = watch["duration_ns"] / watch["period_ns"]
    if abs(count - expected) <= 1 + expected / 20:
        return None
    cause = "it skips releases" if count < expected else "it sleeps within its jobs"
    return f"made {count:,} jobs where task.period gives {expected:,.0f}: that is not its period, or {cause}"
