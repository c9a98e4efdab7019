"""Divide one spike among those who held its CPU. Time that the trace does not account for is nobody's.

The events become stretches, which say what each CPU ran, and waits, which say what the late task needed.
"""

import bisect
import collections
import heapq
import itertools
import math
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rtcbench.agent.trace import LEAD_NS
from rtcbench.analysis.spikes.tracefile import Event, Kept, Task, TraceFile

IDLE = 0
_IN_INTERRUPT = 0x08
# Kernels with lazy preemption disagree on which of these two bits is which.
_NEED_RESCHED = 0x06
_SLEEPING = 0xFF
_CALLBACKS_OF_A_HANG = 3  # it goes through the timers that many times before it gives up
_SOFTIRQS = ("HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU")
_ENTRIES = ("irq_handler_entry", "hrtimer_expire_entry")

Kind = Literal[
    "task", "lock", "late timer", "interrupt", "throttling", "fair server", "itself", "several", "unexplained"
]

_FIRST_FAIR_PRIORITY = 100
_RENEWS_BUDGETS = "sched_rt_period_timer"


@dataclass(eq=False)
class Tenure:
    """One task's time on a CPU, from one switch to the next. A lower priority number is more urgent.

    `preferred_ns` is the last time at which the scheduler showed that it wanted this task there: it had
    just chosen it, or had no switch pending.
    """

    pid: int
    comm: str = ""
    priorities: list[int] = field(default_factory=list)
    preferred_ns: int = -1
    start_ns: int = 0
    successor: "Tenure | None" = None


@dataclass(eq=False)
class Interrupt:
    """One run of a handler. A timer's has no `number` on x86, where it is not traced as an interrupt."""

    number: int | None
    name: str
    start_ns: int
    callbacks: list[str] = field(default_factory=list)
    woken: set[int] = field(default_factory=set)


class Stretch(NamedTuple):
    """The time between two events. `tenure` is None where they do not show what ran."""

    start_ns: int
    end_ns: int
    tenure: Tenure | None
    interrupt: Interrupt | None = None
    softirq: str = ""
    function: str = ""
    paused_by: Interrupt | None = None


class Wait(NamedTuple):
    """A time in which the task stayed on one CPU, either asleep or runnable."""

    start_ns: int
    end_ns: int
    cpu: int
    runnable: bool


class _Cpu:
    """Follows one CPU through its events."""

    def __init__(self, pid: int, symbols: Mapping[int, str]) -> None:
        self.tenure = Tenure(pid)
        self.interrupt: Interrupt | None = None
        self._symbols = symbols
        # Under PREEMPT_RT a softirq can be preempted, so each task has its own, beside the interrupt's.
        self._softirqs: dict[int, str] = {}
        self._functions: dict[int | Interrupt, str] = collections.defaultdict(str)

    def stretch(self, start_ns: int, end_ns: int) -> Stretch:
        pid = self.tenure.pid
        function = self._functions[self.interrupt or pid]
        return Stretch(start_ns, end_ns, self.tenure, self.interrupt, self._softirqs.get(pid, ""), function)

    def follow(self, event: Event) -> None:
        if event.name == "sched_switch":
            self.tenure.comm = event.get("prev_comm")
            self.tenure.priorities.append(event.get("prev_prio"))
            priority = event.get("next_prio")
            following = Tenure(event.get("next_pid"), event.get("next_comm"), [priority], event.time_ns)
            following.start_ns = event.time_ns
            self.tenure.successor = following
            self.tenure = following
            self.interrupt = None
            return
        if not event.flags & _NEED_RESCHED:
            self.tenure.preferred_ns = event.time_ns
        if event.name.startswith("softirq_"):
            names = dict(enumerate(_SOFTIRQS))
            entering = event.name == "softirq_entry"
            self._softirqs[event.pid] = names.get(event.get("vec"), "unknown") if entering else ""
        elif event.name == "irq_handler_entry":
            self.interrupt = Interrupt(event.get("irq"), event.get("name"), event.time_ns)
        elif event.name == "irq_handler_exit":
            self.interrupt = None
        elif event.name == "sched_wakeup" and self.interrupt:
            self.interrupt.woken.add(event.get("pid"))
        else:
            self._follow_functions(event)

    def _follow_functions(self, event: Event) -> None:
        if event.name == "hrtimer_expire_entry" and event.flags & _IN_INTERRUPT:
            self.interrupt = self.interrupt or Interrupt(None, "timer", event.time_ns)
            self.interrupt.callbacks.append(self._symbols.get(event.get("function"), ""))
        context = self.interrupt or event.pid
        if event.name in ("hrtimer_expire_entry", "workqueue_execute_start"):
            self._functions[context] = self._symbols.get(event.get("function"), "")
        elif event.name == "ipi_entry" and self.interrupt:
            self._functions[context] = self._symbols.get(event.get("reason"), "")
        elif event.name in ("hrtimer_expire_exit", "workqueue_execute_end"):
            self._functions[context] = ""
            if self.interrupt and self.interrupt.number is None:
                self.interrupt = None


def stretches(events: Sequence[Event], symbols: Mapping[int, str], until_ns: int) -> list[Stretch]:
    """All of one CPU's time from zero to `until_ns`, given events with none missing between them."""
    if not events:
        return [Stretch(0, until_ns, None)]
    cpu, found, since_ns = _Cpu(events[0].pid, symbols), [], 0
    midway = True  # the events can begin inside a handler, which they then do not name
    for event in events:
        midway &= bool(event.flags & _IN_INTERRUPT) and event.name not in _ENTRIES
        if event.pid != cpu.tenure.pid:
            found.append(Stretch(since_ns, event.time_ns, None))
            cpu.tenure = Tenure(event.pid)
        else:
            found.append(
                Stretch(since_ns, event.time_ns, None) if midway else cpu.stretch(since_ns, event.time_ns)
            )
        cpu.follow(event)
        since_ns = event.time_ns
    return _with_pauses([*found, cpu.stretch(since_ns, until_ns)])


def _with_pauses(found: list[Stretch]) -> list[Stretch]:
    """A timer interrupt that cannot catch up makes the kernel hold every timer back for as long again."""
    timed = [
        (n, each.interrupt) for n, each in enumerate(found) if each.interrupt and each.interrupt.callbacks
    ]
    for (last, earlier), (first, later) in itertools.pairwise(timed):
        took_ns, gap_ns = found[last].end_ns - earlier.start_ns, later.start_ns - found[last].end_ns
        if len(earlier.callbacks) >= _CALLBACKS_OF_A_HANG and math.isclose(gap_ns, took_ns, rel_tol=0.1):
            found[last + 1 : first] = (each._replace(paused_by=earlier) for each in found[last + 1 : first])
    return found


def waits(events: Iterable[Event], pid: int, until_ns: int, sees_every_wakeup: bool) -> Iterator[Wait]:
    """All of a task's time from zero to `until_ns`, given the events of every CPU in order."""
    since_ns, cpu, runnable = 0, None, None
    for event in events:
        if not (move := _move(event, pid)):
            continue
        from_cpu, to_cpu, was_runnable, is_runnable = move
        if runnable is None:
            runnable = was_runnable and sees_every_wakeup
        # One that sleeps is about to need the CPU on which it is woken.
        yield Wait(
            since_ns, event.time_ns, to_cpu if not runnable else from_cpu if cpu is None else cpu, runnable
        )
        since_ns, cpu, runnable = event.time_ns, to_cpu, runnable if is_runnable is None else is_runnable
    if cpu is not None:
        yield Wait(since_ns, until_ns, cpu, bool(runnable))


def _move(event: Event, pid: int) -> tuple[int, int, bool, bool | None] | None:
    """The task's CPU before and after, whether it must have been runnable before, and whether it is after."""
    if event.name == "sched_switch" and event.get("next_pid") == pid:
        return event.cpu, event.cpu, True, True
    if event.name == "sched_switch" and event.pid == pid:
        return event.cpu, event.cpu, True, not event.get("prev_state") & _SLEEPING
    if event.name == "sched_wakeup" and event.get("pid") == pid:
        return event.get("target_cpu"), event.get("target_cpu"), False, True
    if event.name == "sched_migrate_task" and event.get("pid") == pid:
        return event.get("orig_cpu"), event.get("dest_cpu"), False, None
    return None


@dataclass(frozen=True)
class Holder:
    """Equal from spike to spike, so it has no pid. `task` says whose a task is."""

    kind: Kind
    name: str = ""
    task: Task | None = None


THROTTLING, ITSELF, UNEXPLAINED = Holder("throttling"), Holder("itself"), Holder("unexplained")
SEVERAL, FAIR_SERVER = Holder("several"), Holder("fair server")
_OWN_WORK = "it ran for longer than it usually does"
_OWN_WAKEUP = "the time went in its own wake-up"


class Share(NamedTuple):
    """`detail` is what the holder did for most of that time."""

    holder: Holder
    time_ns: int
    detail: str = ""
    start_ns: int = 0  # in a timeline


class Job(NamedTuple):
    """The late job. `usual_ns` is how much of its own running, up to `over_ns`, is no delay."""

    release_ns: int
    start_ns: int
    over_ns: int
    usual_ns: int = 0


def has_fair_server(kernel: str) -> bool:
    """Whether a release, such as 6.12.9-rt, runs starved ordinary tasks ahead of the real-time ones."""
    return [int(number) for number in re.findall(r"\d+", kernel)[:2]] >= [6, 12]


def shares(
    trace: TraceFile, kept: Kept, job: Job, interrupts: Mapping[int, str], evl: bool, kernel: str = ""
) -> list[Share]:
    """Who had how much of the delay, the largest first."""
    return totals(timeline(trace, kept, job, interrupts, evl, kernel), job)


def timeline(
    trace: TraceFile, kept: Kept, job: Job, interrupts: Mapping[int, str], evl: bool, kernel: str = ""
) -> list[Share]:
    """Who had each part of the job's time, in order. Under EVL the parts have no start."""
    spike, found = _Spike(trace, kept, job, interrupts, kernel), list[Share]()
    for share in spike.out_of_band() if evl else spike.in_band():
        if (
            found
            and (last := found[-1])._replace(time_ns=share.time_ns, start_ns=last.start_ns + last.time_ns)
            == share
        ):
            found[-1] = last._replace(time_ns=last.time_ns + share.time_ns)
        else:
            found.append(share)
    return found


def totals(parts: Iterable[Share], job: Job) -> list[Share]:
    """Each holder's, less the job's usual work."""
    sums_ns: collections.Counter[Holder] = collections.Counter()
    details: dict[Holder, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    usual_ns = job.usual_ns
    for holder, time_ns, detail, _ in parts:
        excused_ns = min(usual_ns, time_ns) if detail == _OWN_WORK else 0
        usual_ns -= excused_ns
        if time_ns > excused_ns:
            sums_ns[holder] += time_ns - excused_ns
            details[holder][detail] += (time_ns - excused_ns) * bool(detail)
    found = [Share(holder, ns, details[holder].most_common(1)[0][0]) for holder, ns in sums_ns.most_common()]
    return found or [Share(UNEXPLAINED, job.over_ns - job.release_ns, "the trace has no event of this job")]


def cause(found: list[Share]) -> Share:
    """Whoever had at least half of the delay. Several may have had half between them."""
    total_ns = sum(share.time_ns for share in found)
    if 2 * found[0].time_ns >= total_ns:
        return found[0]
    return Share(SEVERAL, sum(share.time_ns for share in found if share.holder != UNEXPLAINED))


class _Spike:
    def __init__(
        self, trace: TraceFile, kept: Kept, job: Job, interrupts: Mapping[int, str], kernel: str
    ) -> None:
        self._kept, self._job, self._interrupts, self._symbols = kept, job, interrupts, trace.symbols
        from_ns = job.release_ns - LEAD_NS
        self._by_cpu = {
            cpu: trace.events(cpu, from_ns, job.over_ns) for cpu in trace.cpus if cpu not in kept.overrun_cpus
        }
        merged = heapq.merge(*self._by_cpu.values(), key=lambda event: event.time_ns)
        self._events = [event for event in merged if event.time_ns >= from_ns]
        self._boosted = {event.get("pid") for event in self._events if event.name == "sched_pi_setprio"}
        timers = (event.get("function") for event in self._events if event.name == "hrtimer_expire_entry")
        # Such a kernel throttles FIFO and RR tasks only by group budgets, and then a timer renews those.
        self._only_fair_server = has_fair_server(kernel) and _RENEWS_BUDGETS not in map(
            self._symbols.get, timers
        )

    def in_band(self) -> Iterator[Share]:
        job, kept = self._job, self._kept
        spells = [*waits(self._events, kept.pid, job.over_ns, not kept.overrun_cpus)]
        by_cpu = {
            cpu: stretches(self._by_cpu.get(cpu, []), self._symbols, job.over_ns)
            for cpu in {wait.cpu for wait in spells}
        }
        tenures = {each.tenure for some in by_cpu.values() for each in some if each.tenure}
        own = [priority for tenure in tenures if tenure.pid == kept.pid for priority in tenure.priorities]
        if not own:
            if kept.overrun_cpus:
                yield Share(UNEXPLAINED, job.over_ns - job.release_ns, "the trace's buffer overran")
            return
        for wait in spells:
            some = by_cpu[wait.cpu]
            from_ns, lock = max(wait.start_ns, job.release_ns), self._lock(wait)
            first = bisect.bisect(some, from_ns, key=lambda each: each.end_ns)
            for stretch in some[first : bisect.bisect(some, wait.end_ns, key=lambda each: each.start_ns)]:
                start_ns, end_ns = max(stretch.start_ns, from_ns), min(stretch.end_ns, wait.end_ns)
                for begun, since_ns, until_ns in (
                    (False, start_ns, min(end_ns, job.start_ns)),
                    (True, max(start_ns, job.start_ns), end_ns),
                ):
                    if until_ns > since_ns:
                        holder, detail = (begun and lock) or self._holder(stretch, wait, max(own), begun)
                        yield Share(holder, until_ns - since_ns, detail, since_ns)

    def _lock(self, wait: Wait) -> tuple[Holder, str] | None:
        """If the task slept on a lock, whoever woke it had just let go of that."""
        pid = self._kept.pid
        calls = (each for each in self._events if each.pid == pid and each.name.endswith("_futex"))
        before = [each.name for each in calls if each.time_ns <= wait.start_ns]
        if wait.runnable or before[-1:] != ["sys_enter_futex"]:
            return None
        wakings = (each for each in self._events if each.name == "sched_waking" and each.get("pid") == pid)
        waking = next((each for each in wakings if wait.start_ns <= each.time_ns <= wait.end_ns), None)
        if not waking or waking.flags & _IN_INTERRUPT:
            return Holder("lock", "unknown"), "the wait timed out, or the trace does not show its end"
        switches = (each for each in self._events if each.name == "sched_switch")
        names = (
            s.get(f"{side}_comm")
            for s in switches
            for side in ("prev", "next")
            if s.get(f"{side}_pid") == waking.pid
        )
        return Holder(
            "lock", next(names, str(waking.pid)), self._kept.tasks.get(waking.pid)
        ), f"pid {waking.pid}"

    def out_of_band(self) -> Iterator[Share]:
        """Linux's tasks and interrupts cannot delay an EVL thread, so only EVL's own switches count."""
        job, pid = self._job, self._kept.pid
        switches = [event for event in self._events if event.name == "evl_switch_context"]
        cpus = {event.cpu for event in switches if event.get("next_pid") == pid}
        since_ns, named_ns = job.release_ns, 0
        for event in (each for each in switches if each.cpu in cpus and each.time_ns > job.release_ns):
            if event.get("prev_pid") not in (IDLE, pid):
                named_ns += event.time_ns - since_ns
                yield self._out_of_band_task(event, event.time_ns - since_ns)
            since_ns = event.time_ns
        rest_ns = job.over_ns - job.release_ns - named_ns - job.usual_ns
        yield Share(UNEXPLAINED, rest_ns, "no other EVL thread had the CPU")

    def _out_of_band_task(self, switch: Event, time_ns: int) -> Share:
        pid = switch.get("prev_pid")
        holder = Holder("task", switch.get("prev_name"), self._kept.tasks.get(pid))
        return Share(holder, time_ns, f"pid {pid}, EVL priority {switch.get('prev_prio')}")

    def _holder(self, stretch: Stretch, wait: Wait, priority: int, begun: bool) -> tuple[Holder, str]:
        tenure, pid = stretch.tenure, self._kept.pid
        if interrupt := stretch.interrupt:
            if pid in interrupt.woken and len(interrupt.callbacks) <= 1:
                return UNEXPLAINED, _OWN_WAKEUP
            return self._handler(interrupt), stretch.function
        if stretch.paused_by and not (wait.runnable or begun):
            busiest = statistics.mode(stretch.paused_by.callbacks) or "its timers"
            return self._handler(stretch.paused_by), f"{busiest}, until the kernel paused all timers"
        if not tenure or not (tenure.priorities or tenure.pid == IDLE):
            return UNEXPLAINED, "the trace does not show what ran"
        if tenure.pid == pid and not stretch.softirq:
            return (ITSELF, _OWN_WORK) if begun else (UNEXPLAINED, _OWN_WAKEUP)
        if begun and not wait.runnable:
            return ITSELF, "it slept in the middle of the job"
        if tenure.pid == pid or self._outranks(tenure, priority, wait):
            return self._runner(stretch, tenure)
        return self._lesser(stretch, tenure, wait, priority)

    def _handler(self, interrupt: Interrupt) -> Holder:
        number = "" if interrupt.number is None else f"{interrupt.number} "
        return Holder("interrupt", number + self._interrupts.get(interrupt.number or -1, interrupt.name))

    def _outranks(self, tenure: Tenure, priority: int, wait: Wait) -> bool:
        """Whether the scheduler's own rules let it run first. Ordinary tasks take turns."""
        if tenure.pid == IDLE:
            return False
        if tenure.pid in self._boosted or tenure.comm.startswith("migration/"):
            return wait.runnable
        if min(tenure.priorities) < _FIRST_FAIR_PRIORITY:
            return min(tenure.priorities) <= priority
        return wait.runnable and priority >= _FIRST_FAIR_PRIORITY

    def _lesser(self, stretch: Stretch, tenure: Tenure, wait: Wait, priority: int) -> tuple[Holder, str]:
        """The CPU was idle, or ran a task that should have given way."""
        idle = tenure.pid == IDLE
        # A switch that is pending need not be for our task's sake. The next choice shows whether it was.
        after = tenure.successor
        passed_over = after and after.start_ns < wait.end_ns and not self._outranks(after, priority, wait)
        if wait.runnable and (passed_over or tenure.preferred_ns >= wait.start_ns):
            if idle:
                return THROTTLING, "the CPU was left idle"
            served = self._only_fair_server and 0 <= priority < _FIRST_FAIR_PRIORITY <= min(tenure.priorities)
            return FAIR_SERVER if served else THROTTLING, f"{tenure.comm} ran instead"
        if stretch.softirq and wait.runnable:
            return self._runner(stretch, tenure)
        if not wait.runnable and (idle or self._kept.overrun_cpus):  # then its wake-up may be missing
            return UNEXPLAINED, "its timer fired late"
        if not wait.runnable:
            holder = Holder("late timer", tenure.comm, self._kept.tasks.get(tenure.pid))
            return holder, f"pid {tenure.pid} had interrupts off, unless firmware or a host took the core"
        if idle:
            return UNEXPLAINED, "the CPU was slow to leave idle"
        holder, _ = self._runner(stretch, tenure)
        return holder, f"pid {tenure.pid}, of lower priority but slow to be preempted"

    def _runner(self, stretch: Stretch, tenure: Tenure) -> tuple[Holder, str]:
        task = self._kept.tasks.get(tenure.pid)
        threaded = re.match(r"irq/(\d+)-", tenure.comm)
        if threaded and not (task and task.container) and int(threaded[1]) in self._interrupts:
            name = f"{threaded[1]} {self._interrupts[int(threaded[1])]}"
            return Holder("interrupt", name), f"its thread, {_policy(tenure)}"
        if stretch.softirq:
            return Holder("interrupt", f"softirq {stretch.softirq}"), stretch.function
        detail = f"pid {tenure.pid}, {_policy(tenure)}" + f", in {stretch.function}" * bool(stretch.function)
        return Holder("task", tenure.comm, task), detail


def _policy(tenure: Tenure) -> str:
    priority = min(tenure.priorities)
    if priority < 0:
        return "SCHED_DEADLINE"
    return f"priority {99 - priority}" if priority < _FIRST_FAIR_PRIORITY else f"nice {priority - 120}"
