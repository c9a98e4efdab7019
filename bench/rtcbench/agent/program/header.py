"""The files that bench/target/include/rtcbench.h writes its jobs to: one ring for each thread.

They must be in memory, since a page of a disk's file faults again each time it has been written back.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from rtcbench.agent.job import PROGRAMS, ScenarioError
from rtcbench.agent.program.jobs import BLOCK_JOBS, Job, Stored

HEAD = struct.Struct("QIIQ32s")
RING_JOBS = 1 << 16
SPARE_LOGS = 24  # for threads that call rtcbench_open and are not measured
MOST_NUMBERS = 63

_RECORDING_OFFSET = 8


class Layout(NamedTuple):
    """One release of the header. The first had one log, which it filled once."""

    magic: int
    job: struct.Struct
    most_jobs: int
    wraps: bool


RING = Layout(0x32626F6A63747200, struct.Struct("qqqq"), RING_JOBS, wraps=True)
FIRST_RELEASE = Layout(0x31626F6A63747200, struct.Struct("qqq"), 501_000, wraps=False)
FIRST_RELEASE_FILE = "jobs"


def room_for(expected_jobs: int) -> int:
    return 2 * expected_jobs + 1000


def folder_of(instance: str) -> Path:
    """It is open to whichever user the image names, and hidden from all others by its parent."""
    return Path(PROGRAMS, "logs", instance, "logs")


def environment(folder: Path | str) -> dict[str, str]:
    """How the header finds its logs."""
    return {"RTCBENCH_LOGS": str(folder), "RTCBENCH_JOBS": f"{folder}/{FIRST_RELEASE_FILE}"}


def make_folder(folder: Path, owner: int) -> None:
    folder.mkdir(parents=True)
    folder.parent.chmod(0o700)
    os.chown(folder.parent, owner, -1)


def make_logs(folder: Path, owner: int, threads: int, expected_jobs: int) -> list["Log"]:
    """In the order in which threads claim them. One that nobody claims takes no memory."""
    make_folder(folder, owner)
    logs = [Log(folder / f"{number:02}", RING, expected_jobs) for number in range(threads + SPARE_LOGS)]
    return [*logs, Log(folder / FIRST_RELEASE_FILE, FIRST_RELEASE, expected_jobs)]


def thread_of(head: bytes) -> int | None:
    """The thread that has claimed a log, by the ID that it sees for itself."""
    tid = HEAD.unpack(head)[4].rstrip(b"\0").rpartition(b"/task/")[2]
    return int(tid) if tid.isdigit() else None


def checked(entries: Iterable[Job]) -> Iterator[Job]:
    """The jobs among a log's entries, each with its stamps, unless their times show a misuse."""
    last_ns, stamps = 0, list[int]()
    for job in entries:
        if not job.end_ns:
            stamps.append(job.cause_ns)
            continue
        if not 0 < job.release_ns <= job.start_ns <= job.end_ns:
            raise ScenarioError(
                "has a job that starts before its release, or has none. Call rtcbench_begin after the sleep, "
                "with the time that was slept until, on CLOCK_MONOTONIC"
            )
        if not job.follows_an_event:
            if job.release_ns <= last_ns:
                raise ScenarioError("has a job whose release is no later than that of the job before it")
            last_ns = job.release_ns
        yield job._replace(stamps=tuple(sorted(stamps))) if job.cause_ns else job
        stamps = []


class AnyLog(Protocol):
    """One thread's. `drain` puts its jobs in safety, and is needed only if they outnumber `capacity`."""

    capacity: int
    number: int  # in its thread's stamps

    def thread(self) -> int | None: ...

    def record(self, wanted: bool) -> None: ...

    def drain(self) -> object: ...

    def __iter__(self) -> Iterator[Job]: ...


class Log:
    """One on the target, which is drained to its disk."""

    def __init__(self, path: Path, layout: Layout, expected_jobs: int) -> None:
        self._path, self._layout, self._most_jobs = path, layout, room_for(expected_jobs)
        self.capacity = min(self._most_jobs, layout.most_jobs)
        self._stored: Stored | None = None
        self._taken, self.number = 0, 1
        with path.open("xb") as file:
            file.write(HEAD.pack(layout.magic, 0, 0, 0, b""))
            file.truncate(HEAD.size + self.capacity * layout.job.size)
        path.chmod(0o666)  # for whichever user the image names

    def thread(self) -> int | None:
        return thread_of(self._read(HEAD.size, 0))

    def record(self, wanted: bool) -> None:
        with self._path.open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), struct.pack("I", wanted * self.number), _RECORDING_OFFSET)

    def drain(self) -> Stored:
        self._stored = self._stored or Stored(self._layout.job)
        count, oldest, size = self._count(), self._taken, self._layout.job.size
        if count > (room := self._most_jobs if self._layout.wraps else self.capacity):
            cause = "task.period is far longer than its real period"
            if room < self._most_jobs:
                cause = "it was built with an earlier rtcbench.h. Build it again, or measure for less time"
            raise ScenarioError(f"made {count:,} jobs and stamps, and there was room for {room:,}: {cause}")
        while self._taken < count:
            place = self._taken % self.capacity
            jobs = min(count - self._taken, self.capacity - place, BLOCK_JOBS)
            self._stored.write(self._read(jobs * size, HEAD.size + place * size))
            self._taken += jobs
        # The job that is being written is not counted yet.
        if self._layout.wraps and self._count() - oldest >= self.capacity:
            raise ScenarioError(
                f"overwrote jobs in its ring of {self.capacity:,} before they were saved: task.period is "
                "longer than its real period, or the agent was starved"
            )
        return self._stored

    def __iter__(self) -> Iterator[Job]:
        return checked(self.drain())

    def close(self) -> None:
        if self._stored:
            self._stored.close()

    def _count(self) -> int:
        magic, _, _, count, _ = HEAD.unpack(self._read(HEAD.size, 0))
        if magic != self._layout.magic:
            raise ScenarioError("has overwritten the memory that holds its jobs")
        return int(count)

    def _read(self, size: int, offset: int) -> bytes:
        with self._path.open("rb", buffering=0) as file:
            return os.pread(file.fileno(), size, offset).ljust(size, b"\0")
