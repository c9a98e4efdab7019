"""What a scenario will need: samples, disk, time, and its share of each core."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from rtcbench.agent import traits
from rtcbench.agent.trace import KEPT_BYTES
from rtcbench.experiment.workloads import WORKLOADS
from rtcbench.runfolder.spec import InstanceSpec, LoadSpec, ScenarioSpec, TaskRecord
from rtcbench.targets.base import Facts
from rtcbench.units import format_duration

_ROW_BYTES = 56
_COUNTER_BYTES = 12
_INSTANCE_BYTES = 16 << 10
_TRACE_BYTES = KEPT_BYTES + (4 << 20)  # with its index
_PROGRAM_JOB_BYTES = 192  # as the header and the kernel's events give it, and in a second CSV
_LEAST_SPOOL_BYTES, _SURVEY_BYTES = 1 << 20, 128 << 20
_AROUND_WINDOW_NS = 4 * 10**9
_JOB_OVERHEAD_NS = 10_000
# Host seconds in QEMU, from runs on a 2.4 GHz x86-64 core. Progress corrects the estimate as it goes.
_BOOT_S = {"fast": 15.0, "full": 60.0}
_CONTAINER_S = 1.0
_GUEST_S = 20.0
_PROCESS_S = 0.05
_INSTRUCTIONS_PER_S = 4e8
_JOB_S = 1e-4


class Terms(NamedTuple):
    """A reservation, as rt-admit takes it."""

    period_ns: int
    deadline_ns: int
    budget_ns: int
    cpu: int | None

    @property
    def share_ppm(self) -> int:
        """As rt-admitd counts it."""
        return max(10_000, -(-self.budget_ns * 10**6 // self.deadline_ns))


def samples(task: TaskRecord) -> int:
    """The most rows that the task can write."""
    return task.iterations or -(-(task.duration_ns or 0) // task.period_ns)


def span_ns(instances: Iterable[InstanceSpec]) -> int:
    """How long the instances run. One that counts its jobs gets a quarter more, for skipped releases."""
    tasks = (instance.task for instance in instances)
    return max(t.offset_ns + (t.duration_ns or samples(t) * t.period_ns * 5 // 4) for t in tasks)


def window_ns(instances: Iterable[InstanceSpec]) -> int:
    """From the shared start until the last of those that are measured has made its last release."""
    tasks = [each.task for each in instances]
    tasks = [each for each in tasks if each.measured_by != "none"] or tasks
    return max(t.offset_ns + (t.duration_ns or samples(t) * t.period_ns) for t in tasks)


def kept_bytes(scenarios: Iterable[ScenarioSpec]) -> int:
    """Disk space enough for the scenarios in a run folder."""
    return sum(
        _TRACE_BYTES * bool(s.trace) + sum(_csv_bytes(i.task, len(i.through)) for i in s.instances)
        for s in scenarios
    )


def output_bytes(scenarios: Collection[ScenarioSpec]) -> int:
    """The same on the target, which also has the aggressors' samples, and programs' raw ones."""
    groups = (group for scenario in scenarios for group in scenario.aggressors)
    spools = (2 * trace_spool_bytes(each) + _job_spool_bytes(each) for each in scenarios)
    return kept_bytes(scenarios) + sum(g.count * _csv_bytes(g.task) for g in groups) + max(spools, default=0)


def _job_spool_bytes(scenario: ScenarioSpec) -> int:
    """Every thread is recorded for as long as the longest window lasts."""
    tasks = [each.task for each in scenario.running if each.program]
    length_ns = round(nominal_s(scenario) * 1e9) + _AROUND_WINDOW_NS if tasks else 0
    return sum(_PROGRAM_JOB_BYTES * length_ns // task.period_ns for task in tasks)


def trace_spool_bytes(scenario: ScenarioSpec) -> int:
    """The most disk that the kernel's events of its programs may take, or 0 if none are kept."""
    tasks = [each.task for each in scenario.running if each.program]
    if any(task.measured_by == "survey" for task in tasks):
        return _SURVEY_BYTES
    if not (traced := [task for task in tasks if scenario.trace or task.measured_by in ("kernel", "both")]):
        return 0
    length_ns = _AROUND_WINDOW_NS + max(
        t.offset_ns + (samples(t) + t.warmup + 3) * t.period_ns for t in tasks
    )
    # A job's three events take 176 bytes, and each preemption 136. `trace` has the interrupts too.
    needed = sum(512 * length_ns // task.period_ns + 256 * length_ns // 10**6 for task in traced)
    needed += (1 << 20) * len(scenario.events)
    return _LEAST_SPOOL_BYTES + needed * (8 if scenario.trace else 1)


def infeasible(scenario: ScenarioSpec, facts: Facts) -> str | None:
    """Why a cell of a sweep is not worth starting. A core that is merely overloaded gives a result."""
    reserved: Counter[int | None] = Counter()
    for monitor, count in scenario.groups:
        task = monitor.task
        if task.sleep == "absolute" and _job_ns(task) - _JOB_OVERHEAD_NS > task.period_ns:
            needed = format_duration(_job_ns(task))
            return f"one job of {monitor.name} needs about {needed}, more than its period"
        if traits.policy(task.policy).reservation:
            reserved[task.cpu] += count * 100_000 * (task.budget_ns or 0) // task.period_ns
    for cpu, used in reserved.items():
        cores = 1 if cpu is not None else len(facts.cpus or ())
        if cores and used > 90_000 * cores:
            where = "all CPUs" if cpu is None else f"CPU {cpu}"
            return f"its budgets are {used / 1000 / cores:.1f}% of {where}, and Linux admits 90%"
    return None


def overload_warnings(scenario: ScenarioSpec) -> list[str]:
    """A warning for each core that is asked for more than Linux gives real-time work."""
    share: Counter[int] = Counter()
    for task, count in ((monitor.task, count) for monitor, count in scenario.groups):
        if task.cpu is not None:
            cycle_ns = task.period_ns + (_job_ns(task) if task.sleep == "relative" else 0)
            share[task.cpu] += count * 100_000 * _job_ns(task) // cycle_ns  # thousandths of a percent
    return [
        f"{scenario.name} overloads CPU {cpu}: its jobs need about {used / 1000:.0f}% of it, and "
        "90% is the most that fits. Its times will show queueing. `rtcbench plan` says what would fit."
        for cpu, used in sorted(share.items())
        if used > 90_000
    ]


def nominal_s(scenario: ScenarioSpec) -> float:
    """How long the measurement takes on the target's own clock."""
    tasks = [monitor.task for monitor, _ in scenario.groups]
    longest_ns = max(task.offset_ns + (samples(task) + task.warmup) * task.period_ns for task in tasks)
    return max(longest_ns / 1e9, _work_s(scenario))


def measuring_limit_s(scenario: ScenarioSpec) -> float:
    """When to give up, on the target's clock. An emulated core can be twenty times slower than a real one."""
    tasks = [instance.task for instance in scenario.monitors]
    timed = all(task.duration_ns for task in tasks)
    # A task that has to share its core with a load may get a turn only every few ticks.
    waits_s = 0.02 * len(scenario.loads) * max(map(samples, tasks))
    return 60 + 1.5 * nominal_s(scenario) + (0 if timed else 20 * _work_s(scenario) + waits_s)


def measuring_host_s(scenario: ScenarioSpec, facts: Facts) -> float:
    """An estimate of the measurement's length on the host's clock. Idle virtual time costs nothing."""
    if facts.clock != "virtual":
        return nominal_s(scenario) + 1
    busy_s = nominal_s(scenario) + 2 if scenario.loads else _work_s(scenario)
    if any(each.program for each in scenario.running):  # nobody knows how busy it is
        busy_s = max(busy_s, nominal_s(scenario) / 4)
    busy_s += 2 * len(scenario.events)
    return busy_s * 1e9 / _INSTRUCTIONS_PER_S + _JOB_S * sum(n * samples(i.task) for i, n in scenario.groups)


def scenario_host_s(scenario: ScenarioSpec, facts: Facts) -> float:
    """An estimate of the whole scenario's length on the host's clock."""
    containers = sum(count for monitor, count in scenario.groups if not traits.mode(monitor.mode).plain)
    modes = [each.mode for each in scenario.instances] + [each.mode for each in scenario.loads]
    start_s = (
        1
        + _GUEST_S * sum(traits.mode(mode).guest for mode in modes)
        + _PROCESS_S * sum(count for _, count in scenario.groups)
        + (containers + 5 * bool(containers)) * _CONTAINER_S
    )
    return measuring_host_s(scenario, facts) + start_s / (1 if facts.emulated else 10)


def boot_host_s(profile: str, facts: Facts) -> float:
    """An estimate of the time from power-on to the first scenario."""
    return _BOOT_S[profile] if facts.reboots else 1


def quota_percent(task: TaskRecord) -> int | None:
    """The budget as EVL takes it, if it is a whole percentage of the period."""
    percent, rest = divmod(100 * (task.budget_ns or 0), task.period_ns or 1)
    return percent if not rest and 0 < percent <= 100 else None


def reservation(member: InstanceSpec | LoadSpec) -> Terms | None:
    """What it asks of rt-admit, if anything."""
    if isinstance(member, LoadSpec):
        if not (asked := member.reservation):
            return None
        return Terms(asked.period_ns, asked.deadline_ns or asked.period_ns, asked.budget_ns, member.cpu)
    task = member.task
    if member.tenant and task.budget_ns:
        return Terms(task.period_ns, task.deadline_ns, task.budget_ns, task.cpu)
    return None


def reserved_cpus(scenario: ScenarioSpec) -> list[int]:
    """The CPUs on which tenants ask for time."""
    asked = filter(None, map(reservation, scenario.members))
    return sorted({terms.cpu for terms in asked if terms.cpu is not None})


def _job_ns(task: TaskRecord) -> int:
    return task.size * WORKLOADS[task.workload].ns_per_unit + _JOB_OVERHEAD_NS


def _work_s(scenario: ScenarioSpec) -> float:
    def busy_ns(task: TaskRecord) -> int:
        whole_ns = (samples(task) + task.warmup) * _job_ns(task)
        return min(whole_ns, task.duration_ns + _job_ns(task)) if task.duration_ns else whole_ns

    return sum(count * busy_ns(monitor.task) for monitor, count in scenario.groups) / 1e9


def _csv_bytes(task: TaskRecord, stages: int = 0) -> int:
    return samples(task) * (_ROW_BYTES + _COUNTER_BYTES * (len(task.counters) + stages)) + _INSTANCE_BYTES
