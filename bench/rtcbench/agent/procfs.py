"""What the kernel says about a process, seen from outside its container."""

import contextlib
import os
import signal
from pathlib import Path

from rtcbench.agent.job import Granted

_CAPABILITY_NAMES = {14: "CAP_IPC_LOCK", 17: "CAP_SYS_RAWIO", 21: "CAP_SYS_ADMIN", 23: "CAP_SYS_NICE"}
_LIKELY_CAUSES = {
    "SIGBUS": "/dev/shm or a mapped file is too small",
    "SIGKILL": "it ran into a memory limit, or something killed it",
    "SIGSEGV": "a bad memory access, or a stack that overflowed",
    "SIGABRT": "a failed assertion, or an uncaught exception",
    "SIGILL": "it was built for another CPU",
    "SIGTRAP": "a failed check that the compiler put in, or a breakpoint",
    "SIGFPE": "a division by zero",
    "SIGSYS": "a system call that seccomp forbids",
    "SIGXCPU": "it ran into a limit on CPU time, or overran its SCHED_DEADLINE budget",
    "SIGXFSZ": "a file grew past its size limit",
    "SIGPIPE": "it wrote to a pipe or socket whose reader had gone",
    "SIGALRM": "a timer expired for which it has no handler",
    "SIGHUP": "its terminal or session closed",
    "SIGINT": "something told it to stop",
    "SIGTERM": "something told it to stop",
}


def describe_status(status: int) -> str:
    """What follows "ended with". A signal is negative, or 128 higher if a shell or Podman passed it on."""
    number = -status if status < 0 else status - 128
    if number not in signal.valid_signals():
        return f"status {status}"
    name = next((each.name for each in signal.Signals if each == number), str(number))
    # A program can also exit with such a code of its own accord, so the code stays in sight.
    notes = [f"exit code {status}"] if status > 0 else []
    notes += [f"likely cause: {_LIKELY_CAUSES[name]}"] if name in _LIKELY_CAUSES else []
    return f"signal {name}" + (f" ({'; '.join(notes)})" if notes else "")


def fields(path: str) -> dict[str, str]:
    """A file of `Key: value` lines."""
    return parsed(Path(path).read_text(errors="replace"))


def parsed(text: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in text.splitlines())
    return {key: value.strip() for key, _, value in pairs}


def available_memory_kib() -> int:
    return int(fields("/proc/meminfo")["MemAvailable"].split()[0])


def hard_limit(pid: int, name: str) -> float:
    """A limit by its name in /proc/PID/limits, such as "Max locked memory"."""
    line = next(
        line for line in Path(f"/proc/{pid}/limits").read_text().splitlines() if line.startswith(name)
    )
    return float(line.removeprefix(name).split()[1].replace("unlimited", "inf"))


def ran_ns(task: str) -> int | None:
    """The CPU time of the thread with this folder. A kernel has either file, both or neither."""
    with contextlib.suppress(FileNotFoundError):
        return int(Path(task, "schedstat").read_text().split()[0])
    with contextlib.suppress(FileNotFoundError):
        found = Path(task, "sched").read_bytes().rpartition(b"se.sum_exec_runtime")[2].split()[1]
        return int(found.replace(b".", b""))  # milliseconds, to six places
    return None


def owner(pid: int) -> int:
    """The process's effective uid."""
    return int(fields(f"/proc/{pid}/status")["Uid"].split()[1])


def confinement(pid: int) -> Granted:
    """The evidence that a process is where its mode says."""
    status = fields(f"/proc/{pid}/status")
    held = int(status["CapEff"], 16)

    def has_own(namespace: str) -> bool:
        return Path(f"/proc/{pid}/ns/{namespace}").readlink() != Path(f"/proc/self/ns/{namespace}").readlink()

    return {
        "user_namespace": has_own("user"),
        "network_namespace": has_own("net"),
        "read_only_root": bool(os.statvfs(f"/proc/{pid}/root").f_flag & os.ST_RDONLY),
        "seccomp": status.get("Seccomp") == "2",
        "capabilities": ["all"]
        if held.bit_count() > 32
        else [_CAPABILITY_NAMES.get(bit, str(bit)) for bit in range(64) if held >> bit & 1],
    }
