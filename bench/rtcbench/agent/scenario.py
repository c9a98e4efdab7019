"""Run one scenario: start its monitors, release them together, and account for every sample."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from rtcbench.agent import cores, environment, procfs, trace, traits
from rtcbench.agent.barrier import Barrier, Message, Peer
from rtcbench.agent.environment import archive_path, monitor_path
from rtcbench.agent.job import Granted, Inside, Instance, Result, Scenario, ScenarioError, stage
from rtcbench.agent.loads import Loads
from rtcbench.agent.modes import Mode

if TYPE_CHECKING:
    from rtcbench.agent.events import Events
    from rtcbench.agent.program import Programs
    from rtcbench.agent.settings.budgets import Groups

STEP_LIMIT_S = 400  # above every time limit of the agent's own, which can name a cause
_SECOND_NS = 10**9
_SETTLE_NS = 3 * _SECOND_NS // 2  # for the work that the kernel put off while containers started
_TEMPERATURE_EVERY_S = 60

_Tracing = Callable[..., contextlib.AbstractContextManager[None]]

_CONNECT_TRIES = 30


def shared_start_ns(now_ns: int, lead_ns: int) -> int:
    """A whole second of the monotonic clock, which has the same phase against the tick at any HZ."""
    return -(-(now_ns + _SETTLE_NS + lead_ns) // _SECOND_NS) * _SECOND_NS


class ScenarioRun:
    """`result` fills as the scenario goes."""

    def __init__(self, scenario: Scenario, folder: Path, mode_of: Callable[[str], Mode]) -> None:
        self.result: Result = {"granted": {}, "samples": {}, "loads": {}, "warnings": []}
        self._scenario = scenario
        self._folder = folder
        self._mode_of = mode_of
        self._monitors = Monitors(folder, mode_of, self.result)
        self._programs: Programs | None = None
        self._cgroups: dict[int | None, Path] = {}
        self._loads = Loads(scenario, self.result["loads"])

    def run(self, clean_up: bool) -> None:
        """Raises ScenarioError or OSError for an invalid scenario."""
        self._stage("preparing")
        modes = [self._mode_of(name) for name in _modes(self._scenario)]
        with contextlib.ExitStack() as stack:
            # Outside the confinement, since its end needs every CPU.
            if quota_period_ns := self._scenario["quota_period_ns"]:
                from rtcbench.agent import evl_quota

                stack.enter_context(evl_quota.period(quota_period_ns, warn=self.result["warnings"].append))
            groups = self._confine(stack)
            self._provide(stack)
            for mode in modes if clean_up else ():
                stack.callback(mode.clear)
            barrier = stack.enter_context(
                contextlib.closing(Barrier(self._folder, max(mode.gid for mode in modes)))
            )
            stack.callback(self._monitors.let_go)
            watch = self._tracing(stack)
            if shares := any(each["sharing"] for each in self._scenario["instances"]):
                from rtcbench.agent import sharing

                stack.enter_context(sharing.provided(self._scenario["instances"], self._mode_of))
            self._start_all(barrier)
            events = self._events(stack)
            if shares:
                sharing.inspect(self._scenario["instances"], barrier.peers, self.result)
            with contextlib.ExitStack() as measuring:
                measuring.enter_context(self._loads.running(self._cgroups, self._mode_of))
                threads = self._programs.threads if self._programs else []
                pids = {peer.name: peer.pid for peer in barrier.peers}
                if groups:
                    groups.fill(pids | {each.name: each.running.pid for each in threads}, self._loads.leaders)
                needs_podman = any(each["instance"] for each in self._scenario.get("events", ()))
                for mode in () if needs_podman else modes:
                    measuring.enter_context(mode.quiet())
                measuring.enter_context(environment.kernel_warnings(self.result["warnings"]))
                pids |= {each.name: each.tid for each in threads}
                with watch(pids, self.result["warnings"], self._programs and self._programs.spikes):
                    self._measure(barrier, events)
                    self._stage("saving", self._saving_limit_s())
            self._monitors.collect()
            if self._programs:
                self._programs.collect()
            self.result["agent_peak_kib"] = int(procfs.fields("/proc/self/status")["VmHWM"].split()[0])

    def _saving_limit_s(self) -> float:
        limit_s = STEP_LIMIT_S + 10 * len(self._scenario["instances"])
        return limit_s + self._scenario["host_limit_s"] * bool(self._programs)

    def _provide(self, stack: contextlib.ExitStack) -> None:
        members = (*self._scenario["instances"], *self._scenario["loads"])
        if programs := [program for each in members if (program := each.get("program"))]:
            from rtcbench.agent.program import volumes

            stack.enter_context(volumes.provided(programs, self._folder / "files", self.result["warnings"]))

    def _stage(self, doing: str, limit_s: float = STEP_LIMIT_S, **details: object) -> None:
        stage(f"{doing} {self._scenario['title']}", limit_s, folder=self._scenario["folder"], **details)

    def _start_all(self, barrier: Barrier) -> None:
        instances = self._scenario["instances"]
        free_kib, began_s = procfs.available_memory_kib(), time.monotonic()
        self._free_kib = free_kib
        for done, instance in enumerate(instances):
            self._stage("starting", started=done)
            if "program" not in instance:
                self._monitors.start(instance, barrier, self._cgroups.get(instance["cpu"]))
        if any("program" in each for each in instances):
            from rtcbench.agent.program import Programs

            self._programs = Programs(self._scenario, self._folder, self._mode_of, self.result)
            barrier.others.append(self._programs)
            self._programs.launch(self._cgroups)
        self.result["startup_s"] = time.monotonic() - began_s
        self.result["memory_per_instance_kib"] = (free_kib - procfs.available_memory_kib()) / len(instances)
        self._stage("settling", started=len(instances))

    def _confine(self, stack: contextlib.ExitStack) -> "Groups | None":
        for cpu in cores.reserved_cpus(self._scenario):
            self._cgroups[cpu] = stack.enter_context(cores.partition(cpu))
        if cpus := self._scenario["reserved_cpus"]:
            from rtcbench.agent.settings import budgets

            stack.enter_context(budgets.cores(cpus))
        if wanted := self._scenario["group_budgets"]:
            from rtcbench.agent.settings import budgets

            return stack.enter_context(budgets.applied(wanted))
        return None

    def _tracing(self, stack: contextlib.ExitStack) -> _Tracing:
        """Call this before the monitors start, and measure inside what it returns."""
        trace.remove_leftovers()
        if "trace" not in self._scenario:
            return lambda *_: contextlib.nullcontext()
        from rtcbench.agent.trace.recorder import Recorder

        return Recorder(self._scenario, self._folder, self._mode_of, stack).watching

    def _events(self, stack: contextlib.ExitStack) -> "Events | None":
        if "events" not in self._scenario:
            return None
        from rtcbench.agent.events import Events

        action = self._programs.lifecycle() if self._programs else None
        return stack.enter_context(contextlib.closing(Events(self._scenario, self.result, action)))

    def _measure(self, barrier: Barrier, events: "Events | None") -> None:
        # A host that loses its link stays away for quiet_s, since a login would disturb the measurement.
        self._stage("measuring", self._scenario["host_limit_s"], quiet_s=self._scenario["nominal_s"] + 5)
        has_sensors = self._note_temperatures()
        start_ns = shared_start_ns(time.monotonic_ns(), self._scenario["lead_ns"])
        for peer in barrier.parties:
            peer.send(f"start {start_ns}")
        self.result["opened_ns"] = start_ns
        if events:
            events.begin(start_ns)
        self._loads.release(start_ns)
        self.result.update(figures(self._scenario, self._free_kib))
        if quota_period_ns := self._scenario["quota_period_ns"]:
            from rtcbench.agent import evl_quota

            evl_quota.align(quota_period_ns, start_ns, self.result["warnings"].append)
        limit_s = self._scenario["limit_s"]
        nap_s = _TEMPERATURE_EVERY_S if has_sensors else 86400
        while (left_s := start_ns / 1e9 + limit_s - time.monotonic()) > 0:
            finished = self._loads.wait(barrier, min(left_s, nap_s))
            self._note_temperatures()
            if finished:
                self.result["load_average"] = os.getloadavg()[0]
                if events:
                    events.finish()
                return
        raise ScenarioError(f"the monitors had not finished after {limit_s:.0f} s: one is stopped or starved")

    def _note_temperatures(self) -> bool:
        readings = environment.temperatures_c()
        for sensor, celsius in readings.items():
            self.result.setdefault("temperatures_c", {}).setdefault(sensor, []).append(celsius)
        return bool(readings)


class Monitors:
    """A scenario's monitors, each brought to the barrier. What they report goes into `result`."""

    def __init__(self, folder: Path, mode_of: Callable[[str], Mode], result: Result) -> None:
        self._folder = folder
        self._mode_of = mode_of
        self._result = result
        self._started: list[tuple[Mode, Peer]] = []

    def _launch(self, instance: Instance, mode: Mode, barrier: Barrier, cgroup: Path | None) -> Peer:
        name = instance["name"]
        # A container has no capability with which to create a file in our folder.
        (self._folder / f"{name}.csv").touch()
        os.chown(self._folder / f"{name}.csv", mode.uid, mode.gid)
        mode.start(instance, self._folder, cgroup)
        for _ in range(_CONNECT_TRIES):
            if peer := mode.connect(name, barrier):
                return peer
            if ending := mode.ending(name):
                raise ScenarioError(f"{name} ended before it reached the barrier, with {ending}")
        raise ScenarioError(f"{name} started, but did not reach the barrier")

    def start(self, instance: Instance, barrier: Barrier, cgroup: Path | None) -> None:
        """Returns once it waits at the barrier, and has said what it was granted."""
        name, mode = instance["name"], self._mode_of(instance["mode"])
        peer = self._launch(instance, mode, barrier, cgroup)
        self._started.append((mode, peer))
        if wanted := instance["descriptors"]:
            from rtcbench.agent import descriptors

            descriptors.hand_over(peer, wanted)
        granted = self._result["granted"][name] = self._known(peer.receive())
        granted.update({"host_uid": peer.uid, **procfs.confinement(peer.pid)})
        if objection := mode.objection(granted):
            raise ScenarioError(f"{name} should be {instance['mode']}, but {objection}")

    def _known(self, ready: Message) -> Granted:
        """The target's monitor may be of a later release, and say more than can be recorded."""
        said = {key: value for key, value in ready.items() if key not in ("event", "name")}
        for part, kind in ((said, Granted), (said.get("inside", {}), Inside)):
            for key in sorted(part.keys() - kind.__annotations__.keys()):
                del part[key]
                warning = f"rt-monitor reports {key}, which this rtcbench does not know and has left out"
                self._result["warnings"] += [warning] * (warning not in self._result["warnings"])
        return cast(Granted, said)

    def collect(self) -> None:
        """Have each one write its samples and end."""
        peers = [peer for _, peer in self._started]
        self.let_go()
        for peer in peers:
            peer.send("finish")
            report = peer.receive()
            self._result["samples"][peer.name] = report["samples"]
            counts: Message = {
                key: report[key] for key in ("page_faults", "inband_switches", "counters") if key in report
            }
            self._result["granted"][peer.name].update(self._known(counts))

    def let_go(self) -> None:
        while self._started:
            mode, peer = self._started.pop()
            mode.let_go(peer.pid)


def _modes(scenario: Scenario) -> list[str]:
    names = [each["mode"] for each in (*scenario["instances"], *scenario["loads"])]
    programs = (
        each["program"]
        for each in scenario["instances"]
        if "program" in each and traits.mode(each["mode"]).plain
    )
    return [*dict.fromkeys(names + [traits.UNPACKS for each in programs if "executable" not in each])]


def figures(scenario: Scenario, free_before_kib: int) -> Result:
    """What the scenario takes from the target. The footprint is the first instance's, if it is a monitor."""
    first = scenario["instances"][0]
    mode = traits.mode(first["mode"])
    shipped = monitor_path() if mode.plain else archive_path()
    known = not mode.guest and not first.get("program")
    return {
        "memory_used_kib": free_before_kib - procfs.available_memory_kib(),
        "footprint_bytes": shipped.stat().st_size if known else None,
    }
