"""Budgets of CPU time that keep neighbours apart: rt-admitd's reservations, and cgroup v1's groups."""

import contextlib
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rtcbench.agent.job import GroupBudgets, ScenarioError
from rtcbench.agent.processes import Family

_CGROUPS = Path("/sys/fs/cgroup")
_KEPT = Path("/run/rt-admit/kept")
_LIMIT_S = 300

_NEEDS = "group_budgets needs the image of kas/group-budgets.yml, but"


def rt_tenant(*arguments: str) -> None:
    try:
        done = subprocess.run(["rt-tenant", *arguments], capture_output=True, text=True, timeout=_LIMIT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ScenarioError(f"tenants need rt-tenant on the target: {error}") from None
    if done.returncode:
        raise ScenarioError(f"`rt-tenant {' '.join(arguments)}` failed: {' '.join(done.stderr.split())}")


@contextlib.contextmanager
def cores(cpus: list[int]) -> Iterator[None]:
    """Put them under rt-admitd. A target that reserves cores has tenants of its own, and is left as it is."""
    if any(_CGROUPS.glob("rt-admit-cpu*")):
        managed = sorted(int(core["cpu"]) for core in _listed("core"))
        if not set(cpus) <= set(managed):
            raise ScenarioError(
                f"the scenario reserves time on CPUs {cpus}, but this target's rt-admitd has {managed}. "
                "Change them with `rt-tenant cpus`"
            )
        yield
        return
    try:
        rt_tenant("cpus", ",".join(map(str, cpus)))
        yield
    finally:
        rt_tenant("cpus", "none")


@contextlib.contextmanager
def kept(name: str, uid: int, cpu: int, share_ppm: int) -> Iterator[None]:
    """Have rt-admitd keep a share for the user, also while none of its programs holds it."""
    _KEPT.mkdir(mode=0o700, parents=True, exist_ok=True)
    (draft := _KEPT / f".rtcbench-{name}").write_text(f"{uid} {cpu} {share_ppm}\n")
    file = draft.rename(_KEPT / f"rtcbench-{name}")
    try:
        yield
    finally:
        file.unlink()


def reservation_of(pid: int) -> dict[str, str] | None:
    """The entry in rt-admitd's books."""
    return next((entry for entry in _listed("reservation") if entry["pid"] == str(pid)), None)


def limit_hits(uid: int) -> dict[str, int]:
    """How many forks a tenant's limit has refused, and how many processes its memory limit has killed."""
    hits = {"processes": 0, "memory": 0}
    for cgroup in (_CGROUPS / f"user.slice/user-{uid}.slice", *_CGROUPS.glob(f"rt-admit-cpu*/uid-{uid}")):
        memory = _counters(cgroup / "memory.events")
        hits["processes"] += _counters(cgroup / "pids.events")["max"]
        # oom_kill alone also counts the victims of a machine that has run out as a whole.
        hits["memory"] += min(memory["oom"], memory["oom_kill"])
    return hits


def _counters(path: Path) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, path.read_text().splitlines())}


def _listed(kind: str) -> list[dict[str, str]]:
    listing = subprocess.run(["rt-admit", "--list"], capture_output=True, text=True, errors="replace")
    rows = (line.split() for line in listing.stdout.splitlines() if line.startswith(f"{kind} "))
    # The last word is the tenant's own choice, and must not replace an earlier one.
    return [dict(word.partition("=")[::2] for word in reversed(row[1:])) for row in rows]


def controller(mounts: Path = Path("/proc/mounts")) -> Path:
    """The top of cgroup v1's cpu hierarchy, on a kernel that has real-time budgets."""
    for _, place, kind, options, *_ in map(str.split, mounts.read_text().splitlines()):
        if kind == "cgroup" and "cpu" in options.split(","):
            if not Path(place, "cpu.rt_runtime_us").exists():
                raise ScenarioError(f"{_NEEDS} this kernel lacks CONFIG_RT_GROUP_SCHED")
            return Path(place)
    raise ScenarioError(f"{_NEEDS} this target does not have the cpu controller on cgroup v1")


class Groups:
    """All begin in a group for setting up, with the agent and Podman, and are sorted out before the start.

    Outside any group, a program that spins would starve the kernel's interrupt threads, and the set-up hang.
    Beside Podman it can run up a debt, while that holds a kernel lock, so the debt must end with that group.
    """

    def __init__(self, top: Path, budgets: GroupBudgets) -> None:
        self._top = top
        self._budgets = budgets

    def fill(self, pids: Mapping[str, int], loads: Iterable[int]) -> None:
        measured = self._budgets["measured"]
        roles = {pid: "instances" if name in measured else "neighbours" for name, pid in pids.items()}
        for leader, role in (roles | dict.fromkeys(loads, "neighbours")).items():
            self.move(leader, role)
        _remove(self._top / "rtcbench-setup")
        for role, runtime_us in self._budgets["runtimes_us"].items():
            self.allow(role, runtime_us)

    def move(self, leader: int, role: str) -> None:
        for pid in Family(leader).scan():
            with contextlib.suppress(ProcessLookupError):
                (self._top / f"rtcbench-{role}/cgroup.procs").write_text(str(pid))

    def allow(self, role: str, runtime_us: int) -> None:
        for name, value in (("period", self._budgets["period_us"]), ("runtime", runtime_us)):
            try:
                (self._top / f"rtcbench-{role}/cpu.rt_{name}_us").write_text(str(value))
            except OSError as error:
                raise ScenarioError(
                    f"the kernel refused cpu.rt_{name}_us={value} for the {role} ({error.strerror}). "
                    "All groups together must fit within kernel.sched_rt_runtime_us"
                ) from None


@contextlib.contextmanager
def applied(budgets: GroupBudgets) -> Iterator[Groups]:
    """Give the instances one real-time budget on each core, and their neighbours another."""
    groups, period_us = Groups(top := controller(), budgets), budgets["period_us"]
    at_first = dict.fromkeys(budgets["runtimes_us"], period_us // 5) | {"setup": period_us // 2}
    with contextlib.ExitStack() as stack:
        for role in at_first:
            _remove(top / f"rtcbench-{role}")
        for role, runtime_us in at_first.items():
            (group := top / f"rtcbench-{role}").mkdir()
            stack.callback(_remove, group)
            groups.allow(role, runtime_us)
        groups.move(os.getpid(), "setup")
        yield groups


def _remove(group: Path) -> None:
    if not group.exists():
        return
    for pid in (group / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            (group.parent / "cgroup.procs").write_text(pid)
    # A removed group would keep its budget until the kernel got round to freeing it.
    with contextlib.suppress(OSError):
        (group / "cpu.rt_runtime_us").write_text("0")
    group.rmdir()
