"""Threads' jobs as the kernel's events show them, for a program that says nothing itself."""

import contextlib
import heapq
import os
import struct
import subprocess
from collections.abc import Collection, Iterator

from rtcbench.agent.job import ScenarioError
from rtcbench.agent.program.jobs import Job, Stored
from rtcbench.agent.trace import LOCK_EVENTS, TRACEFS
from rtcbench.agent.trace.pages import Format
from rtcbench.agent.trace.spool import Spool

WOKEN, SWITCHED_IN, PREEMPTED, ASLEEP, LOCKING, LOCKED = range(6)
Event = tuple[int, int, int, int]  # its time, one of the kinds above, its thread, and who woke that

_FOLDER = TRACEFS / "instances/rtcbench-programs"
_EVENTS = {"sched/sched_waking": "0", "sched/sched_switch": "0"}  # a filter of 0 lets all through
_INTERRUPTIBLE = 1
_IN_INTERRUPT = 0x08
_LARGEST_BUFFER_BYTES = 16 << 20
_STORED = struct.Struct("qqqqqq")


class Cutter:
    """A job lasts from the wake-up that ends one interruptible sleep to the next that is not for a lock."""

    def __init__(self, measured: Collection[int] = ()) -> None:
        self._measured = measured
        self._asleep = self._locking = False
        self._woken: tuple[int, int] | None = None
        self._begun: tuple[int, int, int] | None = None
        self._since_ns = self._ran_ns = 0

    def take(self, time_ns: int, kind: int, waker: int = 0) -> Job | None:
        """The job that this event of the thread's ends, if it ends one."""
        if kind == WOKEN:
            # Another CPU can begin to wake the thread before its own has switched it out.
            self._woken = time_ns, waker
        elif kind == SWITCHED_IN:
            if self._asleep:
                if self._woken is None:
                    raise ScenarioError("ran with no wake-up in the trace, so events were lost")
                self._begun, self._ran_ns = (*self._woken, time_ns), 0
            self._asleep, self._woken, self._since_ns = False, None, time_ns
        elif kind in (LOCKING, LOCKED):
            self._locking = kind == LOCKING
        else:
            self._ran_ns += time_ns - self._since_ns
            if kind == ASLEEP and not self._locking:
                return self._end(time_ns)
        return None

    def _end(self, time_ns: int) -> Job | None:
        if self._asleep:
            raise ScenarioError("fell asleep twice in the trace, so events were lost")
        self._asleep = True
        if not self._begun:
            return None
        release_ns, waker, start_ns = self._begun
        cause_ns = release_ns if waker in self._measured else 0
        return Job(release_ns, start_ns, time_ns, cause_ns, waker, self._ran_ns)


class Trace:
    """The threads' events, in a tracefs instance of our own, which leaves any other tracing alone.

    With `offspring`, it also has those of the threads that they start.
    """

    def __init__(
        self, tids: Collection[int], most_bytes: int, stack: contextlib.ExitStack, offspring: bool = False
    ) -> None:
        self._stack = stack
        try:
            if not _FOLDER.parent.exists():
                subprocess.run(["mount", "-t", "tracefs", "tracefs", TRACEFS], capture_output=True)
            _FOLDER.mkdir()
            stack.callback(_FOLDER.rmdir)
            self.sees_locks = all((_FOLDER / "events" / each).is_dir() for each in LOCK_EVENTS)
            events = _EVENTS | (LOCK_EVENTS if self.sees_locks else {})
            settings: dict[str, object] = {
                "tracing_on": 0,
                "trace_clock": "mono",
                "options/overwrite": 0,
                "options/event-fork": int(offspring),
                "buffer_size_kb": min(most_bytes, _LARGEST_BUFFER_BYTES) >> 10,
                "set_event_pid": " ".join(map(str, tids)),
            }
            for event, condition in events.items():
                settings |= {f"events/{event}/filter": condition, f"events/{event}/enable": 1}
            for file, value in settings.items():
                (_FOLDER / file).write_text(str(value))
            self._formats = [Format((_FOLDER / "events" / each / "format").read_text()) for each in events]
            self.spool = Spool(_FOLDER, most_bytes, stack)
        except OSError as error:
            raise ScenarioError(
                f"cannot be traced: {error}. That needs root, and a kernel with trace events "
                "(kas/tracing.yml). `measure: header` needs neither"
            ) from None

    def add(self, tid: int) -> None:
        # Truncating would empty the list, and appending seek to an end that it does not have.
        with os.fdopen(os.open(_FOLDER / "set_event_pid", os.O_WRONLY), "wb", buffering=0) as file:
            file.write(b"%d" % tid)

    def record(self, wanted: bool) -> None:
        (_FOLDER / "tracing_on").write_text(str(int(wanted)))

    def jobs(self, tids: Collection[int], measured: Collection[int]) -> dict[int, Stored]:
        """Those of each of `tids`. A wake-up by one of `measured` is a job's cause."""
        self.spool.drain()
        if (lost := self.spool.lost_events()) or self.spool.full:
            raise ScenarioError(
                f"lost {f'{lost:,} ' if lost else ''}trace events: it sleeps or is preempted far more often "
                "than once in task.period. Correct the period, or use `measure: header`"
            )
        stored = {tid: self._stack.enter_context(contextlib.closing(Stored(_STORED))) for tid in tids}
        cutters = {tid: Cutter(measured) for tid in tids}
        for time_ns, kind, tid, waker in heapq.merge(*map(self._events, self.spool.cpus)):
            if tid in cutters and (job := cutters[tid].take(time_ns, kind, waker)):
                stored[tid].write(_STORED.pack(*job[:-1]))
        return stored

    def _events(self, cpu: int) -> Iterator[Event]:
        """From the buffer's pages, since the kernel's own text has only microseconds."""
        waking, switch, *locks = self._formats
        kinds = {each.type_id: kind for each, kind in zip(locks, (LOCKING, LOCKED), strict=False)}
        for page in self.spool.pages(cpu):
            for time_ns, type_id, flags, pid, data in page.entries():
                if type_id == switch.type_id:
                    asleep = switch.read(data, "prev_state") == _INTERRUPTIBLE
                    yield time_ns, ASLEEP if asleep else PREEMPTED, pid, 0
                    yield time_ns, SWITCHED_IN, switch.read(data, "next_pid"), 0
                elif type_id == waking.type_id:
                    yield time_ns, WOKEN, waking.read(data, "pid"), 0 if flags & _IN_INTERRUPT else pid
                elif type_id in kinds:
                    yield time_ns, kinds[type_id], pid, 0
