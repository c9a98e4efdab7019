"""Run job.json, and save each scenario under out/ as it ends."""

import contextlib
import hashlib
import json
import os
import resource
import signal
import socket
import sys
from pathlib import Path

from rtcbench.agent import cores, environment, traits
from rtcbench.agent.job import (
    KERNEL_CONFIG,
    Account,
    Job,
    Result,
    Scenario,
    ScenarioError,
    config_name,
    stage,
)
from rtcbench.agent.modes import Mode, mode_class
from rtcbench.agent.scenario import STEP_LIMIT_S, ScenarioRun
from rtcbench.agent.settings import Settings

_OUT = Path("out")
_RESULT = "result.json"

_DOM0_FEATURE = 1 << 11
_REMEDY = "Boot the target so, and repeat the command with --resume."


class Agent:
    """Holds what lasts from one scenario to the next."""

    def __init__(self, job: Job, stack: contextlib.ExitStack) -> None:
        self._job = job
        self._stack = stack
        self._settings = Settings()
        self._modes: dict[str, Mode] = {}
        containers = any(
            not traits.mode(i["mode"]).plain for s in job["scenarios"] for i in (*s["instances"], *s["loads"])
        )
        self._environment = environment.describe(containers)
        self._config = environment.kernel_config()
        self._environment["kernel_config"] = config_name(self._config) if self._config else None
        latency = stack.enter_context(cores.held(job["hold_cpu_latency"]))
        self._environment["tuning"]["cpu_dma_latency"] = latency

    def run(self, scenario: Scenario) -> None:
        folder = _OUT / scenario["folder"]
        folder.mkdir()
        # Claimed first, so that there is room to say that the disk is full.
        draft = folder / f"{_RESULT}.new"
        draft.write_bytes(b" " * (32768 + 1024 * len(scenario["instances"])))
        if self._config and scenario is self._job["scenarios"][0]:
            (folder / KERNEL_CONFIG).write_bytes(self._config)
        run, reason = ScenarioRun(scenario, folder, self._mode), None
        try:
            check(self._job)
            if self._job["one_core"] and not _under_hypervisor(scenario):
                cores.apply(scenario)
            with self._settings.held(scenario, run.result):
                # A guest that is about to be thrown away need not remove its last containers.
                run.run(clean_up=not (self._job["disposable"] and scenario is self._job["scenarios"][-1]))
        except (ScenarioError, OSError) as error:
            reason = str(_first_of(error))
        stage(f"checksumming {scenario['title']}", scenario["host_limit_s"])
        self._environment["tuning"]["online_cpus"] = environment.read("sys/devices/system/cpu/online")
        result: Result = {
            **run.result,
            "reason": reason,
            "boot_id": environment.read("proc/sys/kernel/random/boot_id"),
            "environment": self._environment,
            "files": {path.stem: _account(path) for path in folder.glob("*.csv")},
            "attachments": {path.name: _account(path)["sha256"] for path in sorted(folder.glob("files/*"))},
        }
        with draft.open("r+") as file:
            file.write(json.dumps(result))
            file.truncate()
        os.sync()
        draft.rename(folder / _RESULT)
        os.sync()
        stage(f"finishing {scenario['title']}", STEP_LIMIT_S, finished=scenario["folder"], valid=not reason)

    def _mode(self, name: str) -> Mode:
        if name not in self._modes:
            mode = self._modes[name] = mode_class(name)(self._job)
            self._stack.callback(mode.close)
            if podman := getattr(mode, "podman", None):
                self._environment["podman"] = podman.version
        return self._modes[name]


def _first_of(error: BaseException) -> BaseException:
    """The failure that began it, when cleaning up after it failed too."""
    while error.__context__ and not error.__suppress_context__:
        error = error.__context__
    if isinstance(error, SystemExit):
        raise error
    return error


def _account(path: Path) -> Account:
    hasher, lines = hashlib.sha256(), 0
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            hasher.update(block)
            lines += block.count(b"\n")
    return {"sha256": hasher.hexdigest(), "rows": max(lines - 1, 0)}


def _keep_off_measured_cpus(job: Job) -> None:
    """Move to a core that nobody measures on. Podman follows, and so would an unpinned monitor."""
    measured = {instance["cpu"] for scenario in job["scenarios"] for instance in scenario["instances"]}
    if None not in measured and (others := [cpu for cpu in os.sched_getaffinity(0) if cpu not in measured]):
        os.sched_setaffinity(0, [min(others)])


def main() -> None:
    """The zipapp's entry point."""
    for signal_number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda number, _: sys.exit(128 + number))
    stage("reading the job", STEP_LIMIT_S)
    job: Job = json.loads(Path("job.json").read_bytes())
    os.umask(0o022)
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if not job["one_core"]:
        _keep_off_measured_cpus(job)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(socket.socket(socket.AF_UNIX)).bind("\0rtcbench-agent")
        except OSError:
            sys.exit("another rtcbench job is running on this target, and each would disturb the other")
        agent = Agent(job, stack)
        for scenario in job["scenarios"]:
            agent.run(scenario)


def check(job: Job) -> None:
    """Raise ScenarioError unless the target was booted as the job needs."""
    found = "rt" if "PREEMPT_RT" in os.uname().version else "stock"
    if job["kernel"] not in (None, found):
        raise ScenarioError(f"it needs the {job['kernel']} kernel, and this is the {found} one. {_REMEDY}")
    in_dom0 = int(environment.read("sys/hypervisor/properties/features") or "0", 16) & _DOM0_FEATURE
    if in_dom0 and not any(_under_hypervisor(each) for each in job["scenarios"]):
        raise ScenarioError(f"it needs plain Linux, and this is Xen's dom0. {_REMEDY}")
    if job["append"]:
        given = Path("/proc/cmdline").read_text().split()
        if missing := [argument for argument in job["append"] if argument not in given]:
            raise ScenarioError(f"it needs the kernel arguments {' '.join(missing)}. {_REMEDY}")


def _under_hypervisor(scenario: Scenario) -> bool:
    return traits.mode(scenario["instances"][0]["mode"]).hosts_linux
