"""Runs on the target, beside the agent's package: print the facts as JSON. It judges and changes nothing."""

import contextlib
import json
import os
import pwd
import shutil
import string
import subprocess
import sys
import time
import tomllib
import zlib
from pathlib import Path
from typing import Any

from rtcbench.agent import procfs
from rtcbench.agent.environment import archive_path, monitor_path, read
from rtcbench.agent.job import ScenarioError
from rtcbench.agent.modes.container import bench_user
from rtcbench.agent.settings.machine import parse_cpus
from rtcbench.agent.trace import owners

CDI_FILE = "/var/run/cdi/rtcontainers-evl.json"
CPU = "/sys/devices/system/cpu"
_FILES = (
    *("/proc/cmdline", "/proc/filesystems", "/proc/key-users", "/proc/loadavg", "/proc/meminfo"),
    *("/proc/self/limits", "/proc/sys/fs/file-nr", "/proc/sys/fs/inotify/max_user_*", "/proc/sys/user/max_*"),
    *("/proc/sys/kernel/keys/*", "/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"),
    *("/proc/sys/kernel/sched_rt_*", "/proc/sys/kernel/seccomp/actions_avail"),
    *(
        "/proc/sys/vm/compact_unevictable_allowed",
        "/sys/fs/cgroup/cgroup.controllers",
        "/sys/kernel/realtime",
    ),
    *(f"{CPU}/cpufreq/policy*/scaling_{name}" for name in ("governor", "min_freq", "max_freq")),
    *(f"{CPU}/cpu[0-9]*/cpuidle/state*/{name}" for name in ("name", "latency", "disable")),
    *("/sys/class/evl/control/abi", "/sys/class/evl/control/cpus", CDI_FILE),
    *("/etc/subuid", "/etc/subgid", "/var/lib/systemd/linger/*"),
    *(f"{CPU}/isolated", f"{CPU}/nohz_full", f"{CPU}/cpu[0-9]*/topology/thread_siblings_list"),
    *(f"{CPU}/cpu[0-9]*/cache/index*/{name}" for name in ("level", "shared_cpu_list")),
    *("/proc/irq/default_smp_affinity", "/sys/devices/virtual/workqueue/cpumask"),
    *("/proc/sys/kernel/watchdog", "/proc/sys/kernel/watchdog_cpumask"),
)
_EVL_NODES = ("control", "clock/monotonic", "clock/monotonic_raw", "clock/realtime", "*/clone")
_OPTION_PREFIXES = (
    *("EVL", "PREEMPT", "RT_", "CGROUP", "OVERLAY_FS", "HIGH_RES", "POSIX_M", "BPF_SYS", "KEYS"),
    *("HZ=", "NO_HZ_FULL", "RCU_NOCB_CPU"),
)
_FAIR_SERVER = "/sys/kernel/debug/sched/fair_server"
_LIMIT_S = 120
_SYSTEMD_WAIT_S = 90
_DEFAULT_CPU = 1  # a task's, in an experiment


def main() -> None:
    """The zipapp's entry point. Its arguments are the seconds to watch for, and the real-time CPUs."""
    os.environ |= {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin", "LC_ALL": "C"}
    system = os.uname()
    facts = {
        "kernel": f"{system.release} {system.version}",
        "uid": os.getuid(),
        "config": _kernel_config(system.release),
        "namespaces": sorted(path.name for path in Path("/proc/self/ns").glob("*")),
        "files": _files(*_FILES) | _fair_server(),
        "programs": {name: _version(name) for name in ("podman", "crun", "stress-ng")},
        "monitor": _run(str(monitor_path()), "--version"),
        "archive": _run("tar", "-tf", str(archive_path())),
        "mappers": {name: _mapper(name) for name in ("newuidmap", "newgidmap")},
        "logind": Path("/run/systemd/users").is_dir(),
        "evl_nodes": _evl_nodes(),
        "evl_attach": _try_evl(),
        "containers_conf": _containers_conf("/usr/share/containers") | _containers_conf("/etc/containers"),
        "storage": _storage(pwd.getpwuid(0)) if os.getuid() == 0 else None,
        "user": None,
    }
    with contextlib.suppress(ScenarioError):
        facts["user"] = _user(bench_user())
    if sys.argv[1:]:
        facts["watch"] = watch("".join(sys.argv[2:]), float(sys.argv[1]))
    print(json.dumps(facts))


def _files(*patterns: str) -> dict[str, str]:
    found = {}
    for pattern in patterns:
        with contextlib.suppress(OSError):
            for path in sorted(Path("/").glob(pattern[1:])) if "*" in pattern else [Path(pattern)]:
                found[str(path)] = read(path.name, path.parent)
    return {path: text for path, text in found.items() if text is not None}


def _run(*command: str, cwd: str = ".", limit: int | None = 4000) -> dict[str, Any]:
    """A command's status and output. The status is None if it did not run to its end."""
    try:
        result = subprocess.run(
            command, cwd=cwd, input="", capture_output=True, text=True, errors="replace", timeout=_LIMIT_S
        )
    except subprocess.TimeoutExpired:
        return {"status": None, "output": f"{command[0]} did not end within {_LIMIT_S} s"}
    except OSError as error:
        return {"status": None, "output": f"{command[0]}: {error.strerror}"}
    output = result.stderr + result.stdout if result.returncode else result.stdout
    return {"status": result.returncode, "output": output.strip()[:limit]}


def _fair_server() -> dict[str, str]:
    """Its files are in debugfs. That is mounted where only this one command sees it."""
    script = f"mount -t debugfs debugfs /sys/kernel/debug; grep -H . {_FAIR_SERVER}/cpu*/*"
    lines = _run("unshare", "--mount", "sh", "-c", script, limit=None)["output"].splitlines()
    return dict(line.split(":", 1) for line in lines if line.startswith(_FAIR_SERVER))


def _version(program: str) -> dict[str, Any] | None:
    # Any other question would make Podman set up its storage.
    return _run(program, "--version") if shutil.which(program) else None


def _kernel_config(release: str) -> dict[str, str] | None:
    """The options that are set, of those that the checks ask about."""
    for path in (Path("/proc/config.gz"), Path(f"/boot/config-{release}")):
        with contextlib.suppress(OSError, zlib.error):
            content = zlib.decompress(path.read_bytes(), 31) if path.suffix == ".gz" else path.read_bytes()
            wanted = tuple(f"CONFIG_{prefix}" for prefix in _OPTION_PREFIXES)
            lines = [
                line for line in content.decode(errors="replace").splitlines() if line.startswith(wanted)
            ]
            return dict(line.removeprefix("CONFIG_").split("=", 1) for line in lines) or None
    return None


def _mapper(name: str) -> dict[str, Any] | None:
    if not (path := shutil.which(name)):
        return None
    status, capabilities = Path(path).stat(), 0
    with contextlib.suppress(OSError):
        capabilities = int.from_bytes(os.getxattr(path, "security.capability")[4:8], "little")
    return {
        "path": path,
        "setuid_root": status.st_uid == 0 and bool(status.st_mode & 0o4000),
        "capabilities": capabilities,
        "nosuid": bool(os.statvfs(path).f_flag & os.ST_NOSUID),
    }


def _containers_conf(folder: str) -> dict[str, str]:
    """One folder's files in the order that Podman reads them, without the comments that fill them."""
    files = _files(f"{folder}/containers.conf", f"{folder}/containers.conf.d/*.conf")
    return {
        path: "\n".join("" if line.lstrip().startswith("#") else line for line in text.splitlines())
        for path, text in files.items()
    }


def _evl_nodes() -> list[str]:
    paths = (path for pattern in _EVL_NODES for path in Path("/dev/evl").glob(pattern))
    return sorted(str(path) for path in paths if path.is_char_device())


def _try_evl() -> dict[str, Any] | None:
    """Only libevl knows which ABIs it accepts, so let it attach for one job."""
    if not (cpus := read("sys/class/evl/control/cpus")):
        return None
    cpu = cpus.replace("-", ",").split(",")[0]
    return _run(str(monitor_path()), "--backend=evl", f"--cpu={cpu}", "--priority=1", "--iterations=1")


def _run_as(user: pwd.struct_passwd, script: str, *arguments: str) -> dict[str, Any]:
    # runuser opens a PAM session, as it does for the agent's Podman.
    become = ["runuser", "-u", user.pw_name, "--", "env", f"XDG_RUNTIME_DIR=/run/user/{user.pw_uid}"]
    return _run(*become * (user.pw_uid != os.getuid()), "sh", "-c", script, "sh", *arguments, cwd="/")


def _storage(user: pwd.struct_passwd) -> dict[str, Any] | None:
    """The state of a user's images and containers, if Podman has ever kept any."""
    folder = _storage_folder(user)
    lists = [path for kind in ("layers", "images", "containers") for path in folder.glob(f"*-{kind}/*.json")]
    if not lists:
        return None
    broken = [path for path in (*lists, *folder.glob("overlay/*/link")) if _is_broken(path)]
    # Without --max, a layer that no image has used for a day counts as damage.
    check = None if broken else _run_as(user, "podman system check --max 1000000h")
    return {
        "folder": str(folder),
        "broken": [str(path.relative_to(folder)) for path in broken],
        "check": check,
    }


def _storage_folder(user: pwd.struct_passwd) -> Path:
    """Podman cannot be asked, since it would first open the storage."""

    def setting(key: str, *folders: str) -> str | None:
        with contextlib.suppress(StopIteration, tomllib.TOMLDecodeError, KeyError, TypeError):
            first = next(iter(_files(*(f"{folder}/containers/storage.conf" for folder in folders)).values()))
            return str(tomllib.loads(first)["storage"][key])
        return None

    if user.pw_uid == 0:
        return Path(setting("graphroot", "/etc", "/usr/share") or "/var/lib/containers/storage")
    given = setting("graphroot", f"{user.pw_dir}/.config") or setting(
        "rootless_storage_path", "/etc", "/usr/share"
    )
    template = string.Template(given or "$HOME/.local/share/containers/storage")
    return Path(template.safe_substitute(HOME=user.pw_dir, UID=user.pw_uid, USER=user.pw_name))


def _is_broken(path: Path) -> bool:
    """Of one of Podman's JSON lists, or a file with a layer's short name."""
    try:
        content = path.read_bytes()
        if path.suffix != ".json":
            return not content.strip().isalnum()
        json.loads(content)
    except (PermissionError, FileNotFoundError):
        return False
    except (OSError, ValueError):
        return True
    return False


def _user(user: pwd.struct_passwd) -> dict[str, Any]:
    # Ownership and modes can mislead, so each node is opened.
    try_nodes = 'for node; do (: <>"$node") 2>/dev/null || echo "$node"; done'
    return {
        "name": user.pw_name,
        "uid": user.pw_uid,
        "limits": _run_as(user, "cat /proc/self/limits"),
        "unshare": _run_as(user, "unshare --user --map-root-user --mount true"),
        "closed_nodes": _run_as(user, try_nodes, *nodes) if (nodes := _evl_nodes()) else None,
        "containers_conf": _containers_conf(f"{user.pw_dir}/.config/containers"),
        "systemd": _user_systemd(user),
        "storage": _storage(user),
    }


def _user_systemd(user: pwd.struct_passwd) -> dict[str, Any] | None:
    """The user's systemd instance, if it runs. Just after boot, one that lingers may be yet to start."""
    if not Path("/run/systemd/users").is_dir():
        return None
    lingers = Path("/var/lib/systemd/linger", user.pw_name).exists()
    deadline = time.monotonic() + _SYSTEMD_WAIT_S
    while True:
        shown = _run("systemctl", "show", "-pActiveState,MainPID,ControlGroup", f"user@{user.pw_uid}.service")
        unit = dict(line.partition("=")[::2] for line in shown["output"].splitlines())
        if unit.get("ActiveState") == "active":
            break
        coming = unit.get("ActiveState") == "activating" or (
            lingers and _run("systemctl", "is-system-running")["output"] == "starting"
        )
        if not coming or time.monotonic() > deadline:
            return None
        time.sleep(1)
    cgroup = Path("/sys/fs/cgroup" + unit["ControlGroup"])
    return {
        "limits": read(f"proc/{unit['MainPID']}/limits") or "",
        "controllers": (read("cgroup.controllers", cgroup) or "").split(),
        "pids_max": {
            path.name: text for path in (cgroup, *cgroup.parents) if (text := read("pids.max", path))
        },
    }


def watch(cpus_text: str, seconds: float) -> dict[str, Any]:
    """What may use each CPU, and what did for a few seconds.

    Without `cpus_text`, the real-time CPUs are those that the kernel isolates, or else CPU 1.
    """
    online = parse_cpus(read("sys/devices/system/cpu/online") or "")
    isolated = parse_cpus(read("sys/devices/system/cpu/isolated") or "")
    cpus = parse_cpus(cpus_text) or isolated or {min(_DEFAULT_CPU, max(online, default=0))}
    if others := os.sched_getaffinity(0) - cpus:
        os.sched_setaffinity(0, others)
    ran_before = {tid: _ran_ns(folder) for tid, folder in _tasks().items()}
    before, began_s = _counters(), time.monotonic()
    time.sleep(seconds)
    after, watched_s = _counters(), time.monotonic() - began_s
    threads = []
    for tid, folder in _tasks().items():
        with contextlib.suppress(OSError):
            threads.append(_thread(tid, folder, ran_before.get(tid, 0)))
    return {
        "cpus": sorted(cpus),
        "online": sorted(online),
        "seconds": watched_s,
        "before": before,
        "after": after,
        "irqs": {path.parent.name: _irq(path) for path in Path("/proc/irq").glob("*/smp_affinity_list")},
        "threads": threads,
    }


def _counters() -> dict[str, str]:
    return {name: read(f"proc/{name}") or "" for name in ("interrupts", "softirqs")}


def _irq(affinity: Path) -> dict[str, Any]:
    # Since Linux 6.12 the file is read-only where a write would be refused, so none need be tried.
    return {
        "allowed": sorted(parse_cpus(read(affinity.name, affinity.parent) or "")),
        "effective": sorted(parse_cpus(read("effective_affinity_list", affinity.parent) or "")),
        "movable": bool(affinity.stat().st_mode & 0o200),
    }


def _tasks() -> dict[int, Path]:
    found: dict[int, Path] = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found |= {int(folder.name): folder for folder in (process / "task").iterdir()}
    found.pop(os.getpid(), None)
    return found


def _ran_ns(folder: Path) -> int | None:
    with contextlib.suppress(OSError):
        return procfs.ran_ns(str(folder))
    return None


def _thread(tid: int, folder: Path, ran_before_ns: int | None) -> dict[str, Any]:
    stat = (folder / "stat").read_bytes().rpartition(b")")[2].split()
    status = procfs.fields(str(folder / "status"))
    flags, ran_ns = int(stat[6]), _ran_ns(folder)
    kernel = bool(flags & 0x00200000)
    return {
        "tid": tid,
        "name": status["Name"],
        "kernel": kernel,
        "bound": bool(flags & 0x04000000),
        "last_cpu": int(stat[36]),
        "priority": int(stat[37]),
        "policy": int(stat[38]),
        "allowed": sorted(parse_cpus(status["Cpus_allowed_list"])),
        "ran_ns": None if ran_ns is None else ran_ns - (ran_before_ns or 0),
        "container": None if kernel else owners.describe(tid, lambda _: None).get("container"),
    }
