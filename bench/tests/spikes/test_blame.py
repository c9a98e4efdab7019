"""Who is blamed, on invented events whose answer is known. test_in_guest.py has the real ones."""

from types import SimpleNamespace

import pytest

from rtcbench.analysis.spikes import blame, traced
from rtcbench.analysis.spikes.blame import Job
from rtcbench.analysis.spikes.tracefile import Event, Kept, Task

IN_IRQ, RESCHED = 0x08, 0x04
RELEASE_NS = 10**9
IDLE, VICTIM = (0, "swapper/1", 120), (10, "rt-monitor", 19)
HEATER, SHELL, THREAD = (20, "heater", 9), (30, "sh", 120), (40, "irq/49-mm", 0)
TASKS = {20: Task(process="thermal", container="payload", user="alice"), 30: Task(process="sh")}


def event(at_us, task, name, flags=0, cpu=1, /, **fields):
    layout = SimpleNamespace(name=name, read=lambda _, field: fields[field])
    return Event(RELEASE_NS + at_us * 1000, cpu, task[0], flags, layout, b"")


def switch(at_us, old, new, state=1, cpu=1):
    keys = ("prev_pid", "prev_comm", "prev_prio", "next_pid", "next_comm", "next_prio")
    return [
        event(at_us, old, "sched_switch", 0, cpu, prev_state=state, **dict(zip(keys, old + new, strict=True)))
    ]


def interrupt(from_us, to_us, task, number=11, flags=0, wakes=False):
    """One that wakes the victim leaves a switch pending, unless `flags` says otherwise."""
    after = flags | IN_IRQ | RESCHED * (wakes is True)
    return [
        event(from_us, task, "irq_handler_entry", flags | IN_IRQ, irq=number, name="arch_timer"),
        *[event(to_us, task, "sched_wakeup", after, pid=VICTIM[0], target_cpu=1)] * bool(wakes),
        event(to_us, task, "irq_handler_exit", after),
    ]


def overrunning(from_us, to_us):
    """A timer interrupt that has many callbacks."""
    first, last = interrupt(from_us, to_us, SHELL)
    return [first, *[event(from_us, SHELL, "hrtimer_expire_entry", IN_IRQ, function=1)] * 5, last]


def own_timer(at_us):
    first, *rest = interrupt(at_us, at_us + 2, SHELL, wakes=True)
    expiry = event(at_us, SHELL, "hrtimer_expire_entry", IN_IRQ, function=2)
    return [first, expiry, *rest, *switch(at_us + 3, SHELL, VICTIM)]


def blamed(events, overrun=(), start_us=100, usual_us=0, evl=False, kernel="6.6.0"):
    """The cause of a spike of 100 µs, as the summary words it."""
    trace = SimpleNamespace(
        cpus=range(3),
        symbols={1: "poll", 3: "sched_rt_period_timer"},
        events=lambda cpu, *_: [e for e in events if e.cpu == cpu],
    )
    kept = Kept(instance="a", pid=VICTIM[0], release_ns=RELEASE_NS, overrun_cpus=overrun, tasks=TASKS)
    job = Job(RELEASE_NS, RELEASE_NS + start_us * 1000, RELEASE_NS + 100_000, usual_us * 1000)
    shares = blame.shares(trace, kept, job, {49: "mmc0"}, evl, kernel)
    assert sum(share.time_ns for share in shares) == 100_000 - usual_us * 1000
    cause = blame.cause(shares)
    return traced.holder(cause.holder), cause.time_ns // 1000, cause.detail


def behind(task, wakes):
    return switch(-9, IDLE, task) + interrupt(1, 3, task, wakes=wakes)


PREEMPTED = behind(HEATER, "quietly") + switch(98, HEATER, VICTIM)
CASES = {
    "a task": (PREEMPTED, "task heater of thermal in container payload of user alice", 96, "priority 90"),
    "a handler": (
        behind(SHELL, True) + interrupt(4, 94, SHELL, 49, RESCHED) + switch(98, SHELL, VICTIM),
        *("interrupt 49 mmc0", 90, ""),
    ),
    "a handler's thread": (
        behind(THREAD, "quietly") + switch(98, THREAD, VICTIM),
        "interrupt 49 mmc0",
        96,
        "thread",
    ),
    "a lesser task that the scheduler keeps": (
        behind(SHELL, True) + interrupt(90, 92, SHELL) + switch(98, SHELL, VICTIM),
        *("throttling", 93, "sh ran instead"),
    ),
    "a lesser task that does not let go": (
        behind(SHELL, True) + interrupt(90, 92, SHELL, flags=RESCHED) + switch(98, SHELL, VICTIM),
        *("task sh, outside any container", 93, "slow to be preempted"),
    ),
    "a lesser task that inherited a priority": (
        [
            *behind(SHELL, "quietly"),
            event(4, HEATER, "sched_pi_setprio", 0, 2, pid=30),
            *switch(98, SHELL, VICTIM),
        ],
        *("task sh, outside any container", 95, "pid 30"),
    ),
    "a late timer beside a lesser task": (
        switch(-9, IDLE, SHELL) + interrupt(95, 97, SHELL, wakes=True) + switch(98, SHELL, VICTIM),
        *("a late timer under task sh, outside any container", 95, "interrupts off"),
    ),
    "the pause after an interrupt that could not catch up": (
        switch(-300, IDLE, SHELL) + overrunning(-105, -5) + own_timer(95),
        *("interrupt 11 arch_timer", 95, "poll, until the kernel paused"),
    ),
    "a gap of another length after such an interrupt": (
        switch(-300, IDLE, SHELL) + overrunning(-45, -5) + own_timer(95),
        *("a late timer under task sh, outside any container", 95, "interrupts off"),
    ),
    "a slow way out of idle": (
        interrupt(1, 3, IDLE, wakes=True) + switch(98, IDLE, VICTIM),
        "unexplained",
        100,
        "idle",
    ),
    "its own timer's interrupt": (
        interrupt(1, 97, IDLE, wakes=True) + switch(98, IDLE, VICTIM),
        *("unexplained", 100, "own wake-up"),
    ),
    "a task on another CPU": (
        switch(-9, IDLE, HEATER, cpu=2) + interrupt(95, 97, IDLE, wakes=True) + switch(98, IDLE, VICTIM),
        *("unexplained", 100, "fired late"),
    ),
    "a handler whose entry is missing": (
        interrupt(0, 97, HEATER, wakes=True)[1:] + switch(98, HEATER, VICTIM),
        *("unexplained", 99, "does not show"),
    ),
    "nobody with half": (
        behind(HEATER, "quietly")
        + switch(35, HEATER, THREAD)
        + switch(70, THREAD, (50, "x", 5))
        + switch(98, (50, "x", 5), VICTIM),
        *("several causes", 96, ""),
    ),
    "no events": ([], "unexplained", 100, "no event"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_late_wakeup(case):
    events, who, time_us, detail = CASES[case]
    found = blamed(events)
    assert found[:2] == (who, time_us)
    assert detail in found[2]


def test_lost_events_blame_nobody():
    assert blamed(PREEMPTED, overrun=[1]) == ("unexplained", 100, "the trace's buffer overran")
    assert blamed(PREEMPTED, overrun=[2])[0].startswith("task heater")


def test_a_wakeup_that_may_be_lost_is_no_proof_of_throttling():
    events = switch(-9, IDLE, SHELL) + switch(98, SHELL, VICTIM)
    assert blamed(events)[0] == "throttling"
    assert blamed(events, overrun=[2])[0] == "unexplained"


@pytest.mark.parametrize("kernel", ["6.12.9-rt-arm64 #1 SMP", "7.0.1"])
def test_the_fair_server_is_told_from_the_budgets_that_also_hold_a_task_back(kernel):
    def held(by, victim=VICTIM, meanwhile=()):
        events = [*behind(by, True), *interrupt(90, 92, by), *meanwhile, *switch(98, by, victim)]
        return blamed(events, kernel=kernel)[0]

    assert held(SHELL) == "the kernel's fair server"
    renewal = event(95, IDLE, "hrtimer_expire_entry", IN_IRQ, 0, function=3)
    deadline, lesser_fifo = (*VICTIM[:2], -1), (60, "logger", 90)
    others = held(SHELL, meanwhile=[renewal]), held(SHELL, deadline), held(lesser_fifo), held(IDLE)
    assert set(others) == {"throttling"}


def test_the_jobs_usual_work_is_no_part_of_a_late_response():
    started = interrupt(1, 2, IDLE, wakes=True) + switch(3, IDLE, VICTIM)
    preempted = started + switch(50, VICTIM, HEATER, state=0x100) + switch(70, HEATER, VICTIM)
    assert blamed(preempted, start_us=4, usual_us=75)[0].startswith("task heater")
    assert blamed(preempted, start_us=4, usual_us=10)[:2] == ("the task itself", 66)
    slept = (
        started + switch(10, VICTIM, SHELL) + interrupt(90, 91, SHELL, wakes=True) + switch(92, SHELL, VICTIM)
    )
    assert blamed(slept, start_us=4, usual_us=14) == (
        "the task itself",
        80,
        "it slept in the middle of the job",
    )


def test_only_evls_own_threads_are_blamed_for_an_evl_task():
    def evl_switch(at_us, old, new):
        return event(
            at_us, old, "evl_switch_context", prev_pid=old[0], prev_name=old[1], prev_prio=90, next_pid=new[0]
        )

    assert blamed([*PREEMPTED, evl_switch(99, IDLE, VICTIM)], evl=True)[0] == "unexplained"
    found = blamed([evl_switch(5, IDLE, HEATER), evl_switch(98, HEATER, VICTIM)], evl=True)
    assert (found[0].split()[1], *found[1:]) == ("heater", 93, "pid 20, EVL priority 90")
