"""What cannot go together, in a task or in a scenario, and why. It is checked before anything boots."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from rtcbench.agent import traits
from rtcbench.agent.descriptors import CPU_TIME
from rtcbench.experiment import sizing, workloads
from rtcbench.experiment.members import Instances, Task
from rtcbench.experiment.model import Vm
from rtcbench.runfolder.spec import InstanceSpec, LoadSpec, ScenarioSpec, TaskRecord, runtime_of
from rtcbench.targets.base import Facts
from rtcbench.units import format_duration

# The other keys of a task say what rt-monitor is to do, which a program decides for itself.
PROGRAM_KEYS = {"period", "deadline", "offset", "iterations", "duration", "budget"}
PROGRAM_KEYS |= {"warmup", "policy", "priority", "cpu", "backend"}

_SHORTEST_PERIOD_NS = 10_000
_LEAST_BUDGET_NS, _PERIODS_NS = 50_000, range(100_000, 10**9 + 1)  # rt-admit's own limits
_MOST_GUESTS = 32
_GUEST_SAMPLE_BYTES = 100  # in the monitor's buffer, and again in its CSV
_RATELIMITS_NS = range(100_000, 30_000_001, 1000)  # with another, Xen would quietly take its default

Faults = Iterator[tuple[str, str]]  # each key that cannot be honoured, with the reason


def task_conflicts(mode: str, task: TaskRecord, facts: Facts) -> Faults:
    """Those of one task, in that mode and on that target."""
    yield from _contradictions(task)
    yield from _workload_conflicts(mode, task)
    yield from _backend_conflicts(task, facts)
    yield from _mode_conflicts(mode, task)
    if task.counters and traits.backend(task.backend).out_of_band:
        yield (
            "counters",
            f"reading one is a Linux system call, which would take the {task.backend} back end in-band",
        )
    if task.edge and task.sleep == "relative":
        yield "sleep", "a task that edges release does not sleep"
    yield from _share_conflicts(task)
    if reason := missing_cpu(task.cpu, facts):
        yield "cpu", reason


def missing_cpu(cpu: int | None, facts: Facts) -> str | None:
    """Why the target cannot pin to `cpu`, if it cannot."""
    if cpu is None or facts.cpus is None or cpu in facts.cpus:
        return None
    return f"target {facts.name} has no CPU {cpu}; it has {', '.join(map(str, sorted(facts.cpus)))}"


def _contradictions(task: TaskRecord) -> Faults:
    period = format_duration(task.period_ns)
    if task.period_ns < _SHORTEST_PERIOD_NS:
        yield "period", f"{period} is below the limit of {format_duration(_SHORTEST_PERIOD_NS)}"
    elif task.deadline_ns <= 0:
        yield "deadline", "must be above zero"
    elif task.deadline_ns > task.period_ns and traits.policy(task.policy).reservation:
        yield "deadline", f"under the policy {task.policy}, Linux takes at most the period, {period}"
    if task.duration_ns is not None and task.duration_ns < task.period_ns:
        yield "duration", f"is shorter than the period, {period}"
    if task.workload != "empty" and task.size == 0:
        yield "size", f"the workload {task.workload} needs a size above zero"
    if traits.policy(task.policy).reservation and not 0 < (task.budget_ns or 0) <= task.deadline_ns:
        yield "budget", f"the policy {task.policy} needs a budget above zero and at most the deadline"


def _workload_conflicts(mode: str, task: TaskRecord) -> Faults:
    name, workload = task.workload, workloads.WORKLOADS[task.workload]
    if task.size > workload.largest_size:
        yield "size", f"the workload {name} takes a size of at most {workload.largest_size:,}"
    if traits.backend(task.backend).out_of_band and "SYSTEM_CALLS" in workload.needs:
        yield "workload", f"{name} makes Linux system calls, which would take an EVL thread in-band"
    if workload.has_files and not traits.mode(mode).files:
        yield "workload", f"{name} keeps a file on the target, which mode {mode.rstrip(':')} cannot reach"


def _backend_conflicts(task: TaskRecord, facts: Facts) -> Faults:
    name, backend = task.backend, traits.backend(task.backend)
    if facts.backends is not None and name not in facts.backends:
        yield "backend", f"this target has no {name}. EVL needs the Yocto image: --image <deploy folder>"
    if task.policy not in backend.policies:
        yield "policy", f"the {name} back end offers {', '.join(backend.policies)}, not {task.policy}"
    if backend.needs_pinning and task.cpu is None:
        yield "cpu", f"the {name} back end pins every thread, so it needs a CPU"
    if backend.needs_locked_memory and not task.lock_memory:
        yield "lock_memory", f"the {name} back end always locks memory"


def _mode_conflicts(name: str, task: TaskRecord) -> Faults:
    mode = traits.mode(name)
    if mode.unprivileged and traits.policy(task.policy).reservation:
        yield "policy", "Linux refuses SCHED_DEADLINE to an unprivileged process; use mode bare or rootful"
    if mode.guest and (event := next((each for each in task.counters if each != CPU_TIME), None)):
        yield "counters", f"{event} is opened outside the monitor, which a guest hides; only {CPU_TIME} works"
    if mode.guest and task.edge:
        yield "edge", f"a {name} guest is given no GPIO chip"


def _share_conflicts(task: TaskRecord) -> Faults:
    policy = traits.policy(task.policy)
    if policy.quota and not sizing.quota_percent(task):
        step = f"{task.period_ns / 100_000:g}us"
        yield "budget", f"the policy quota needs a budget of 1% to 100% of the period, in steps of {step}"
    if not policy.windows:
        return
    if task.partition is None or task.partition not in (window.partition for window in task.windows):
        yield "partition", "the policy tp needs windows, and a partition that one of them names"
    elif 10**9 % (frame_ns := sum(window.length_ns for window in task.windows)):
        yield "windows", f"they add up to {format_duration(frame_ns)}, which does not divide a second"


def program_conflicts(group: Instances, own: Task, task: TaskRecord) -> Iterator[str]:
    """Why a thread of a user's program cannot be measured with this task. `own` is its entry in `threads`."""
    assert group.program
    program, mode = group.program, traits.mode(group.mode)
    if program.unit and not mode.container:
        yield f"a unit starts a container. In mode {group.mode}, give its image or file in its place"
    if program.unit and group.count > 1:
        yield "a unit names its container, so its count must be 1"
    if foreign := sorted((group.task.model_fields_set | own.model_fields_set) - PROGRAM_KEYS):
        yield f"task.{foreign[0]} is for rt-monitor, and means nothing to a program"
    if group.cpus and "cpu" in own.model_fields_set:
        yield "give the thread a cpu, or the instance cpus, not both"
    if traits.backend(task.backend).out_of_band and program.measure != "header":
        yield "Linux does not see an EVL thread's jobs: without `measure: header`, the backend must be posix"
    if traits.backend(task.backend).out_of_band and not traits.policy(task.policy).linux:
        yield f"only rt-monitor sets up the policy {task.policy}"
    if task.cpu is None:
        yield "its thread is pinned, so it needs a task.cpu"


def chain_conflict(
    names: Sequence[str], stages: Sequence[InstanceSpec], known: Collection[str], threads: Collection[str]
) -> str | None:
    """Why a chain cannot go through `names`, of which those that are `known` are `stages`."""
    if unknown := [name for name in names if name not in known]:
        return (
            f"{unknown[0]} is not a measured thread of a program. Those are: {', '.join(threads) or 'none'}"
        )
    if len({each.name for each in stages}) < len(stages):
        return "it passes through one thread twice"
    if len({each.process for each in stages}) > 1 and not all(
        traits.mode(s.mode).shares_clock for s in stages
    ):
        return "its stages need one kernel and one clock, and each guest has its own"
    return None


def _programs_conflicts(scenario: ScenarioSpec, full_profile: bool) -> Iterator[str]:
    """Among the threads of one program, and among programs."""
    if not scenario.instances and scenario.services[0].task.measured_by != "survey":
        yield "it measures nothing: every instance has `threads: {}`"
    processes: dict[str, list[InstanceSpec]] = {}
    for each in (each for each in scenario.running if each.program):
        processes.setdefault(each.process, []).append(each)
    pods: dict[str, set[object]] = {}
    units: Counter[str] = Counter()
    for name, (first, *others) in processes.items():
        assert first.program
        reserves = any(traits.policy(each.task.policy).reservation for each in (first, *others))
        if reserves and any(each.task.cpu != first.task.cpu for each in others):
            yield f"{name}: a pinned SCHED_DEADLINE thread confines its whole program to that CPU"
        keys = (each.program and each.program.thread for each in (first, *others) if each.part_of)
        if first.tenant and first.task.budget_ns and any(isinstance(key, int) for key in keys):
            yield f"{name}: rt-admit finds threads by their names, so give `threads` no IDs"
        if (program := first.program).pod and traits.mode(first.mode).container:
            pods.setdefault(program.pod, set()).add(
                (first.mode, first.tenant, program.shm_mib, program.network, runtime_of(first))
            )
        units.update([*program.units][:1])
    for pod in (pod for pod, kinds in pods.items() if len(kinds) > 1):
        yield f"the members of the pod {pod} need the same mode, tenant, network, runtime and shm_mib"
    yield from (f"two instances have a unit named {name}" for name, count in units.items() if count > 1)
    if units and not full_profile:
        yield "a unit needs the systemd that deploys it: give the experiment `profile: full`"


def scenario_conflicts(scenario: ScenarioSpec, profile: str, facts: Facts) -> Iterator[str]:
    """Why members that have no fault of their own cannot run together."""
    monitors = [*scenario.running, *scenario.aggressors]
    yield from _programs_conflicts(
        scenario, facts.name != "qemu" or (scenario.boot.profile or profile) == "full"
    )
    yield from _confinement_conflicts(scenario, profile, quick_image=facts.name == "qemu")
    if scenario.group_budgets:
        debians = facts.name == "qemu" and not (facts.own_kernel or scenario.boot.image)
        yield from (f"group_budgets: {reason}" for reason in _budget_conflicts(scenario, debians))
    yield from filter(None, map(files_conflict, monitors))
    own = (each.task for each in monitors if not each.tenant)
    partitions = {task.cpu for task in own if traits.policy(task.policy).reservation} - {None}
    if any(
        traits.mode(each.mode).unprivileged and _placing(each).cpu in partitions for each in scenario.members
    ):
        yield "a pinned SCHED_DEADLINE task makes its CPU a partition, which no rootless container can join"
    yield from _rivalries([each.task for each in scenario.monitors])
    cpus = [_placing(each).cpu for each in scenario.members]
    if facts.clock == "virtual" and (reason := virtual_clock_conflict(cpus)):
        yield reason


def files_conflict(instance: InstanceSpec) -> str | None:
    """Why the key `files` cannot be honoured, if it cannot."""
    if instance.files and (instance.program or not traits.mode(instance.mode).files):
        modes = ", ".join(traits.modes_with("files"))
        return f"files: {instance.files} goes only with rt-monitor, in mode {modes}"
    return None


def virtual_clock_conflict(cpus: Sequence[int | None]) -> str | None:
    """Why the virtual clock would distort a scenario whose members are on these CPUs, if it would."""
    if len(cpus) > 1 and None in cpus:
        fault = "an unpinned instance or load can run on a second core"
    elif len(set(cpus)) > 1:
        fault = f"it has work on CPUs {', '.join(sorted(map(str, set(cpus))))}"
    else:
        return None
    return (
        f"{fault}. Under the virtual clock QEMU runs the cores in turn, so a busy core stops time for the "
        "others and adds milliseconds that no board would. Keep all work on one core, or use --clock host"
    )


def _placing(member: InstanceSpec | LoadSpec) -> TaskRecord | LoadSpec:
    """What has the member's CPU, policy and priority."""
    return member if isinstance(member, LoadSpec) else member.task


def _rivalries(tasks: Sequence[TaskRecord]) -> Iterator[str]:
    """Over what a machine or a CPU has only one of."""
    quotas = [task for task in tasks if traits.policy(task.policy).quota]
    if len({task.period_ns for task in quotas}) > 1:
        yield "EVL has one quota period, so all tasks under the policy quota need the same period"
    for cpu in dict.fromkeys(task.cpu for task in tasks):
        if (percent := sum(sizing.quota_percent(task) or 0 for task in quotas if task.cpu == cpu)) > 100:
            yield f"the quotas on CPU {cpu} add up to {percent}%"
        if len({tuple(task.windows) for task in tasks if task.windows and task.cpu == cpu}) > 1:
            yield f"a CPU has one schedule, so all tasks on CPU {cpu} need the same windows"
    edges = [task.edge for task in tasks if task.edge]
    if len({(edge.chip, line) for edge in edges for line in (edge.input, edge.output)}) < 2 * len(edges):
        yield "a GPIO line serves one instance, so give each its own edge.input and edge.output"


def _confinement_conflicts(scenario: ScenarioSpec, profile: str, quick_image: bool) -> Iterator[str]:
    """Whether a reservation fits is for rt-admitd to say."""
    if scenario.tenants and quick_image and (scenario.boot.profile or profile) != "full":
        yield "tenants need systemd's user sessions: give the experiment `profile: full`"
    reserved = sizing.reserved_cpus(scenario)
    for member in scenario.members:
        if member.tenant:
            yield from (f"{member.name}: {reason}" for reason in _tenant_conflicts(member, scenario))
        unpinned = any(member is each for each in scenario.services)
        if (cpu := _placing(member).cpu) in reserved and not (sizing.reservation(member) or unpinned):
            yield (
                f"{member.name}: tenants have reservations on CPU {cpu}, "
                "and nothing runs on such a CPU without a tenant's reservation of its own"
            )


def _tenant_conflicts(member: InstanceSpec | LoadSpec, scenario: ScenarioSpec) -> Iterator[str]:
    if member.tenant not in {tenant.name for tenant in scenario.tenants}:
        yield f"the experiment's `tenants` has none named {member.tenant}"
    if not traits.mode(member.mode).tenants:
        yield f"a tenant's mode is {' or '.join(traits.modes_with('tenants'))}, not {member.mode}"
    if runtime_of(member):
        yield "a tenant's containers have the target's own runtime"
    if isinstance(member, InstanceSpec) and member.files:
        yield "the files that instances share or copy are closed to tenants, so it cannot have `files`"
    if _placing(member).priority:
        remedy = "a reservation" if isinstance(member, LoadSpec) else "the policy deadline or other"
        yield f"a tenant has no real-time priority, so no policy {_placing(member).policy}. Give it {remedy}"
    if terms := sizing.reservation(member):
        period_ns, deadline_ns, budget_ns, cpu = terms
        if cpu is None:
            yield "a reservation is on one CPU, so it cannot be unpinned"
        if period_ns not in _PERIODS_NS or not _LEAST_BUDGET_NS <= budget_ns <= period_ns:
            yield (
                f"rt-admit takes a period of 100us to 1s and a budget of 50us to the period, "
                f"not {format_duration(budget_ns)} every {format_duration(period_ns)}"
            )
        elif not budget_ns <= deadline_ns <= period_ns:
            yield "a reservation's deadline lies between its budget and its period"


def _budget_conflicts(scenario: ScenarioSpec, debians_kernel: bool) -> Iterator[str]:
    if debians_kernel:
        yield (
            "they need CONFIG_RT_GROUP_SCHED and cgroup v1, and the quick image has neither. "
            "Build an image with kas/group-budgets.yml, or a kernel with kernel-check.sh group-budgets"
        )
    if apart := [each.name for each in scenario.members if each.tenant or traits.mode(each.mode).guest]:
        yield f"they are for processes and trusted containers, and {apart[0]} is a tenant's or a guest"
    if any(each.do in ("start", "restart", "update") for each in scenario.events):
        yield "a program that an event starts would be outside its group"
    for monitor, _ in scenario.groups:
        if (
            not traits.policy(monitor.task.policy).priority
            or traits.backend(monitor.task.backend).out_of_band
        ):
            yield f"they limit only Linux's policies fifo and rr, and so not {monitor.name}"


def guest_conflicts(scenario: ScenarioSpec, vm: Vm) -> Iterator[str]:
    """Why the scenario cannot have its guests, or its `vm` as the user wrote it."""
    if not (hypervisor := scenario.boot.hypervisor):
        if vm.model_fields_set:
            modes = " or ".join(traits.modes_with("guest"))
            yield f"vm: it describes guests, and no instance or load has the mode {modes}"
        return
    yield from _hypervisor_conflicts(scenario, hypervisor, vm)
    for key in ("aggressors", "trace", "group_budgets"):
        if getattr(scenario, key):
            yield f"{key}: it needs one kernel and one clock for all, and each guest has its own"
    for instance in scenario.running:
        if traits.mode(instance.mode).guest:
            yield from (f"{instance.name}: {reason}" for reason in _in_guest_conflicts(instance, vm))
    for load in scenario.loads:
        if traits.mode(load.mode).guest and traits.policy(load.policy).real_time:
            yield f"{load.name}: a load has its guest to itself, so it takes no policy"


def _hypervisor_conflicts(scenario: ScenarioSpec, hypervisor: str, vm: Vm) -> Iterator[str]:
    modes = [each.mode for each in scenario.monitors] + [each.mode for each in scenario.loads]
    host = next((mode for mode in modes if traits.mode(mode).hosts_linux), None)
    if host and (other := next((mode for mode in modes if mode != host), None)):
        yield f"mode {other} cannot join mode {host}, where Linux is itself a guest. Give all the mode {host}"
    if traits.mode(hypervisor).hosts_linux and scenario.tuning_request:
        yield "tuning: under Xen it would reach only dom0. Give the guests' kernels arguments with vm.append"
    owners = {key: name for name, mode in traits.MODES.items() for key in mode.vm_keys}
    for key, value in vm.model_dump(exclude_defaults=True).items():
        if owners.get(key, hypervisor) != hypervisor:
            yield f"vm.{key}: {value} goes with mode {owners[key]}, not {hypervisor}"
    if vm.ratelimit and vm.ratelimit not in _RATELIMITS_NS:
        yield "vm.ratelimit: Xen takes 0us, or whole microseconds from 100us to 30ms"
    if (count := sum(traits.mode(mode).guest for mode in modes)) > _MOST_GUESTS:
        yield f"it has {count} guests, and the limit is {_MOST_GUESTS}"


def _in_guest_conflicts(instance: InstanceSpec, vm: Vm) -> Iterator[str]:
    task, program = instance.task, instance.program
    wanted = {
        "a program other than a `file` with `measure: header`": program
        and not (program.executable and task.measured_by == "header"),
        "a program its volumes or environment": program and (program.volumes or program.environment),
        "a program a reservation": program and traits.policy(task.policy).reservation,
        "counters": task.counters,
        "GPIO edges": task.edge,
        f"the policy {task.policy}": not traits.policy(task.policy).linux,
    }
    yield from (f"mode {instance.mode} does not offer {what}" for what, given in wanted.items() if given)
    # A guest has no disk, and the other half is its kernel's.
    sample_bytes = _GUEST_SAMPLE_BYTES * (4 if program else 1)  # it has spare logs, each with room to spare
    needed_mib = (sizing.samples(task) * sample_bytes + workloads.memory_bytes(task)) >> 20
    if needed_mib > vm.memory_mib // 2:
        yield f"its samples and workload need {needed_mib} MiB. Set vm.memory_mib to {2 * needed_mib} or more"
