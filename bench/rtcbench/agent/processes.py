"""Processes and threads: found, scheduled and read back from outside any container."""

import contextlib
import os
import signal
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rtcbench.agent import cores, procfs, traits
from rtcbench.agent.job import Granted

_TICK_NS = 10**9 // os.sysconf("SC_CLK_TCK")
# Positions in /proc/PID/stat, counted from the state.
_STATE, _PARENT, _SESSION, _REAPED_TICKS, _BIRTH_TICKS = 0, 1, 3, slice(13, 15), 19
_MINOR_FAULTS, _MAJOR_FAULTS = 7, 9

_POLICY_NAMES = {3: "batch", 5: "idle"} | {each.number: name for name, each in traits.POLICIES.items()}
_PR_SET_PDEATHSIG = 1
_SCHED_SETATTR = {"aarch64": 274, "x86_64": 314}  # sched_getattr is the next
_ATTRIBUTES = struct.Struct("IIQiIQQQ")
_RESET_ON_FORK = 1


def _stat(task: int | str) -> list[bytes]:
    with open(f"/proc/{task}/stat", "rb", buffering=0) as file:  # noqa: PTH123
        return file.read(2048).rpartition(b")")[2].split()


def children() -> dict[int, list[int]]:
    """Each process's own."""
    found: dict[int, list[int]] = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            found.setdefault(int(_stat(path.name)[_PARENT]), []).append(int(path.name))
    return found


class Family:
    """A process and all that it has started: its session and descendants, as the last `scan` found them."""

    def __init__(self, leader: int) -> None:
        self.leader = leader
        self.members = [leader]

    def scan(self) -> list[int]:
        others: dict[int, list[int]] = {}
        found: list[int] = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208
            with contextlib.suppress(OSError, IndexError):
                stat = _stat(pid)
                own = self.leader in (pid, int(stat[_SESSION]))
                (found if own else others.setdefault(int(stat[_PARENT]), [])).append(pid)
        for pid in found:
            found += others.pop(pid, [])
        self.members = found
        return found

    def threads(self) -> list[int]:
        found: list[int] = []
        for pid in self.members:
            with contextlib.suppress(OSError):
                found += (int(task.name) for task in Path(f"/proc/{pid}/task").iterdir())
        return found

    def states(self) -> set[str]:
        """The letters that `ps` would show."""
        found = set()
        for thread in self.threads():
            with contextlib.suppress(OSError, IndexError):
                found.add(_stat(thread)[_STATE].decode())
        return found

    def leader_is_stopped(self) -> bool:
        try:
            return _stat(self.leader)[_STATE] == b"T"
        except OSError:
            return False

    def ages_s(self) -> list[float]:
        """How long ago each member was forked, the oldest first."""
        now_ns, ages = time.clock_gettime_ns(time.CLOCK_BOOTTIME), []
        for pid in self.members:
            with contextlib.suppress(OSError, IndexError):
                ages.append((now_ns - int(_stat(pid)[_BIRTH_TICKS]) * _TICK_NS) / 1e9)
        return sorted(ages, reverse=True)

    def cpu_ns(self) -> int:
        """The CPU time of the members, and of the children that they have reaped."""
        total_ns = 0
        for pid in self.members:
            with contextlib.suppress(OSError):
                # The id that clock_getcpuclockid(3) would give. /proc has this time only in whole ticks.
                own_ns = time.clock_gettime_ns(~pid << 3 | 2)
                total_ns += own_ns + sum(map(int, _stat(pid)[_REAPED_TICKS])) * _TICK_NS
        return total_ns

    def send(self, number: signal.Signals) -> None:
        for pid in self.members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def halt(self, number: signal.Signals) -> None:
        """Send SIGSTOP or SIGKILL to all, also to those that are forked meanwhile."""
        reached: set[int] = set()
        while not reached.issuperset(self.scan()):
            self.send(number)
            reached.update(self.members)


class Thread(NamedTuple):
    """`number` is what the user calls it, `inner` the ID that it sees for itself, and `tid` the target's."""

    number: int
    inner: int
    tid: int
    name: str


def thread(tid: int) -> Thread:
    status = procfs.fields(f"/proc/{tid}/status")
    inner = int(status["NSpid"].split()[-1])
    return Thread(inner, inner, tid, status["Name"])


def threads(pid: int) -> list[Thread]:
    """Every thread of the process and of all that it has started, oldest first."""
    (family := Family(pid)).scan()
    found = []
    for tid in sorted(family.threads(), key=lambda tid: (tid < pid, tid)):
        with contextlib.suppress(OSError):
            found.append(thread(tid))
    return found


def schedule(tid: int, policy: str, priority: int, cpu: int, reservation: tuple[int, int, int]) -> list[str]:
    """Pin the thread, and give it the policy unless it has taken a real-time one. Says what that changed.

    `reservation` is budget, deadline and period, for the policy deadline.
    """
    present, wanted, changes = policy_name(tid), traits.policy(policy), []
    if not traits.policy(present).reservation:
        changes += [f"pinned to CPU {cpu}"] * (os.sched_getaffinity(tid) != {cpu})
        os.sched_setaffinity(tid, [cpu])
    if present == "other" and wanted.real_time:
        # A DEADLINE thread cannot fork without the flag. With it, a thread could not choose another policy.
        flags, times = (_RESET_ON_FORK, reservation) if wanted.reservation else (0, (0, 0, 0))
        _call(0, tid, _ATTRIBUTES.pack(_ATTRIBUTES.size, wanted.number, flags, 0, priority, *times), 0)
        changes.append(f"given the policy {policy} {priority or ''}".strip())
    return changes


def granted(tid: int) -> Granted:
    """What the kernel says that the thread has, in the words of a monitor's `ready`."""
    import ctypes  # slow to import, and a load in a container needs none of it

    buffer = ctypes.create_string_buffer(_ATTRIBUTES.size)
    _call(1, tid, buffer, _ATTRIBUTES.size, 0)
    *_, budget_ns, deadline_ns, period_ns = _ATTRIBUTES.unpack(buffer.raw)
    found: Granted = {"thread": procfs.fields(f"/proc/{tid}/status")["Name"], **_scheduling(tid)}
    if traits.policy(found["policy"]).reservation:
        found |= {"budget_ns": budget_ns, "deadline_ns": deadline_ns, "period_ns": period_ns}
    return found


def standing(pid: int) -> Granted:
    """What the kernel says that a process has, and where it is."""
    return {**procfs.confinement(pid), **_scheduling(pid), "host_uid": procfs.owner(pid)}


def policy_name(pid: int) -> str:
    number = os.sched_getscheduler(pid) & ~os.SCHED_RESET_ON_FORK
    return _POLICY_NAMES.get(number, str(number))


def _scheduling(tid: int) -> Granted:
    return {
        "policy": policy_name(tid),
        "priority": os.sched_getparam(tid).sched_priority,
        "cpus": sorted(os.sched_getaffinity(tid)),
        "memory_locked": procfs.fields(f"/proc/{tid}/status").get("VmLck", "0 kB") != "0 kB",
    }


def cpu_ns(tid: int) -> int:
    if (found := procfs.ran_ns(f"/proc/{tid}/task/{tid}")) is None:
        raise ProcessLookupError(f"thread {tid} has ended, or the kernel does not say how long threads ran")
    return found


def page_faults(tid: int) -> int:
    stat = _stat(f"{tid}/task/{tid}")
    return int(stat[_MINOR_FAULTS]) + int(stat[_MAJOR_FAULTS])


def entering(cgroup: Path | None, cpus: set[int] | None = None) -> Callable[[], None]:
    """For Popen's `preexec_fn`: the child takes its place, and is killed if the agent dies."""
    import ctypes

    prctl = ctypes.CDLL(None).prctl

    def enter() -> None:
        if cgroup:
            cores.join(cgroup)
        if cpus:
            os.sched_setaffinity(0, cpus)
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    return enter


def _call(getting: int, *arguments: object) -> None:
    import ctypes

    if (number := _SCHED_SETATTR.get(machine := os.uname().machine)) is None:
        raise OSError(f"rtcbench does not know sched_setattr's number on {machine}")
    if ctypes.CDLL(None, use_errno=True).syscall(number + getting, *arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
