"""Make one scenario's spec from what the user wrote, with every default filled in, and find its faults."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from rtcbench.agent import traits
from rtcbench.agent.settings.catalogue import PREEMPT_RT, SETTINGS
from rtcbench.errors import InputError
from rtcbench.experiment import conflicts, programs, sizing
from rtcbench.experiment.events import occurrences
from rtcbench.experiment.members import Instances, Load, Task, thread_label
from rtcbench.experiment.model import Experiment, Scenario
from rtcbench.experiment.tuning import boot_arguments, name_of
from rtcbench.image.spec import load_spec
from rtcbench.runfolder.record import Spec
from rtcbench.runfolder.spec import (
    AggressorSpec,
    Boot,
    EventSpec,
    GroupBudgetsRecord,
    InstanceSpec,
    LoadSpec,
    ProgramRecord,
    ReservationRecord,
    ScenarioSpec,
    TaskRecord,
    TenantRecord,
    TraceRecord,
    TuningRequest,
    VmRecord,
)
from rtcbench.targets.base import Facts
from rtcbench.userfile import UserModel

_DEFAULT_ITERATIONS = 5000
_UNMEASURED = ("none", "survey")
_UNITS = ("_ns", "_percent")

Kind = TypeVar("Kind", bound=Spec)


def resolve(
    experiment: Experiment, scenario: Scenario, facts: Facts, cell: str | None, parameters: dict[str, Any]
) -> tuple[ScenarioSpec, list[str]]:
    """The scenario as one cell, and every reason why it cannot run, each with its key."""
    members = _Members(experiment, scenario, facts)
    running = [*members.instances()]
    instances = [each for each in running if each.task.measured_by not in _UNMEASURED]
    # A service is pinned nowhere, and stands in no scenario's way.
    beside = {"policy": "other", "priority": 0, "budget_ns": None, "cpu": (instances or running)[0].task.cpu}
    services = [
        s.model_copy(update={"task": s.task.model_copy(update=beside)})
        for s in running
        if s.task.measured_by in _UNMEASURED
    ]
    aggressors, loads = [*members.aggressors(sizing.span_ns(running))], [*members.loads()]
    everyone: list[InstanceSpec | LoadSpec] = [*running, *aggressors, *loads]
    hypervisor = next((each.mode for each in everyone if traits.mode(each.mode).guest), None)
    tenants = {each.tenant for each in everyone}
    trace = scenario.trace if "trace" in scenario.model_fields_set else experiment.trace
    boot, vm, tuning_request = _system(scenario, instances, hypervisor, facts)
    boot = boot.model_copy(update=_of_the_image(experiment, scenario, facts))
    spec = ScenarioSpec(
        name=scenario.name,
        cell=cell,
        parameters=parameters,
        boot=boot,
        vm=vm,
        tuning_request=tuning_request,
        instances=[*instances, *members.chains(instances)],
        services=services,
        aggressors=aggressors,
        loads=loads,
        events=members.events(running),
        tenants=[recorded(TenantRecord, each) for each in experiment.tenants if each.name in tenants],
        group_budgets=scenario.group_budgets and recorded(GroupBudgetsRecord, scenario.group_budgets),
        trace=trace and recorded(TraceRecord, trace),
    )
    reasons = [*conflicts.guest_conflicts(spec, scenario.vm)]
    if not (members.faults or reasons):
        reasons = [*conflicts.scenario_conflicts(spec, experiment.profile, facts)]
    return spec, members.faults + [f"{members.where}: {reason}" for reason in reasons]


def recorded(kind: type[Kind], written: UserModel, **decided: object) -> Kind:
    """Every key of `written` in the field of its name, unless `decided` has that. None can be left out."""
    fields = kind.model_fields

    def held(name: str, value: Any) -> Any:
        if isinstance(value, UserModel):
            return recorded(get_args(fields[name].annotation)[0], value)
        return [held(name, each) for each in value] if isinstance(value, tuple) else value

    given = {
        next((key + unit for unit in _UNITS if key + unit in fields), key): value for key, value in written
    }
    return kind(**{name: held(name, value) for name, value in given.items()} | decided)


class _Members:
    """Spells out what runs in a scenario. `faults` fills as it does."""

    def __init__(self, experiment: Experiment, scenario: Scenario, facts: Facts) -> None:
        self.where = f"scenarios.{scenario.name}"
        self.faults: list[str] = []
        self._experiment, self._scenario, self._facts = experiment, scenario, facts

    def instances(self) -> Iterator[InstanceSpec]:
        groups = zip(self._scenario.instances, self._scenario.instance_names(), strict=True)
        for index, (group, names) in enumerate(groups):
            at = f"{self.where}.instances[{index}]"
            threads = [*self._threads(group, at)]
            for (n, name), (thread, task, program) in itertools.product(enumerate(names), threads):
                cpus = group.cpus or (task.cpu,)
                if program and program.units:
                    changes = programs.changes(program, name, task.measured_by)
                    program = program.model_copy(update={"changes": changes})
                yield InstanceSpec(
                    name=thread_label(name, thread) if thread else name,
                    part_of=name if thread else None,
                    task=task.shifted(n * group.spread, group.count, cpu=cpus[n % len(cpus)]),
                    program=program,
                    **_alike(group),
                )
            self._check_cpus(group.cpus or (), at)

    def chains(self, instances: list[InstanceSpec]) -> Iterator[InstanceSpec]:
        """Each has the task of its first stage, with its own deadline."""
        threads = {each.name: each for each in instances if each.program}
        known = threads | {
            f"{t.process}.{t.program.thread}": t for t in threads.values() if t.program and t.program.thread
        }
        processes = Counter(each.process for each in threads.values())
        known |= {each.process: each for each in threads.values() if processes[each.process] == 1}
        for chain in self._scenario.chains:
            stages = [known[name] for name in chain.through if name in known]
            if fault := conflicts.chain_conflict(chain.through, stages, known, threads):
                self.faults.append(f"{self.where}.chains.{chain.name}.through: {fault}")
                continue
            task = stages[0].task.model_copy(
                update={"deadline_ns": chain.deadline or stages[0].task.period_ns}
            )
            yield InstanceSpec(
                name=chain.name, mode=stages[0].mode, task=task, through=[s.name for s in stages]
            )

    def aggressors(self, span_ns: int) -> Iterator[AggressorSpec]:
        """They outlast the instances, which run for `span_ns`."""
        groups = zip(self._scenario.aggressors, self._scenario.aggressor_names(), strict=True)
        for index, (group, name) in enumerate(groups):
            task = self._task(group, f"{self.where}.aggressors[{index}]")
            task = task.model_copy(update={"iterations": None, "duration_ns": span_ns + task.period_ns})
            yield AggressorSpec(name=name, task=task, count=group.count, spread=group.spread, **_alike(group))

    def loads(self) -> Iterator[LoadSpec]:
        for index, (load, cpus) in enumerate(
            zip(self._scenario.loads, self._scenario.load_cpus(), strict=True)
        ):
            self._check_cpus(cpus, f"{self.where}.loads")
            try:
                program = (
                    programs.checked(load.program, self._experiment.folder, self._facts)
                    if load.program
                    else None
                )
            except InputError as error:
                self.faults.append(f"{self.where}.loads[{index}].program: {error}")
            else:
                yield from _copies(load, index + 1, cpus, program)

    def events(self, running: list[InstanceSpec]) -> list[EventSpec]:
        groups = zip(self._scenario.instances, self._scenario.instance_names(), strict=True)
        written = {name: group.program for group, names in groups for name in names}
        try:
            return occurrences(self._scenario.events, written, running, self._experiment.folder, self._facts)
        except InputError as error:
            self.faults.append(f"{self.where}.{error}")
            return []

    def _task(self, group: Instances, at: str, own: dict[str, Task] | None = None) -> TaskRecord:
        """That of each monitor of a group, but for its place in the period and its turn of the CPUs."""
        # From the general to the particular, by their keys in the file.
        levels = {
            "task": self._experiment.task,
            f"{self.where}.task": self._scenario.task,
            f"{at}.task": group.task,
            **(own or {}),
        }
        task = _merged([*levels.values()], group)
        for key, reason in conflicts.task_conflicts(
            traits.TENANT if group.tenant else group.mode, task, self._facts
        ):
            giver = next(
                (name for name, level in reversed(levels.items()) if key in level.model_fields_set), "task"
            )
            self.faults.append(f"{giver}.{key}: {reason}")
        return task

    def _threads(
        self, group: Instances, at: str
    ) -> Iterator[tuple[int | str | None, TaskRecord, ProgramRecord | None]]:
        """What is measured of each member of a group, by its key in `threads`. Raises InputError."""
        if not (wanted := group.program):
            yield None, self._task(group, at), None
            return
        try:
            program = programs.checked(wanted, self._experiment.folder, self._facts)
            threads: list[tuple[int | str | None, Task]] = [*(wanted.threads or {}).items()]
            threads = threads or [(None, Task())]
            tasks = [
                self._task(group, at, {f"{at}.program.threads.{thread}": own}) for thread, own in threads
            ]
            for (thread, own), task in zip(threads, tasks, strict=True):
                if reason := next(conflicts.program_conflicts(group, own, task), None):
                    raise InputError(f"threads.{thread}: " * bool(thread) + reason)
                kept = {
                    name: value for name, value in task if name.removesuffix("_ns") in conflicts.PROGRAM_KEYS
                }
                # A program sets its own pace, so only a length of time can be asked of it.
                # Its threads share one window, in which the fastest makes that many jobs.
                period_ns = task.period_ns if own.iterations else min(each.period_ns for each in tasks)
                kept["duration_ns"] = (
                    task.duration_ns
                    or max(1, (task.iterations or 0) * period_ns // task.period_ns) * task.period_ns
                )
                kept |= {
                    "iterations": None,
                    "measured_by": "none" if wanted.threads == {} else wanted.measure,
                }
                yield (
                    thread,
                    TaskRecord(**kept),
                    program.model_copy(update={"thread": thread or wanted.thread}),
                )
        except InputError as error:
            raise InputError(f"{at}.program: {error}") from error

    def _check_cpus(self, cpus: tuple[int | None, ...], at: str) -> None:
        self.faults += [
            f"{at}.cpus: {why}" for cpu in cpus if (why := conflicts.missing_cpu(cpu, self._facts))
        ]


def _alike(group: Instances) -> dict[str, Any]:
    return {"mode": group.mode, "tenant": group.tenant, "files": group.files, "runtime": group.runtime}


def _merged(levels: list[Task], group: Instances) -> TaskRecord:
    """The last word on each key. One that the policy has no use for is not recorded."""
    given: dict[str, Any] = {}
    for level in levels:
        if level.iterations is not None or level.duration is not None:
            given |= {"iterations": None, "duration": None}
        given |= {key: getattr(level, key) for key in level.model_fields_set}
    given |= {key: given[key] // group.count for key in group.split if given.get(key)}
    task = Task.model_construct(**given)
    policy = traits.policy(task.policy)
    return recorded(
        TaskRecord,
        task,
        deadline_ns=task.period if task.deadline is None else task.deadline,
        iterations=(task.iterations or _DEFAULT_ITERATIONS) if task.duration is None else None,
        cpu=group.cpus[0] if group.cpus else task.cpu,
        priority=task.priority if policy.priority else 0,
        budget_ns=task.budget if policy.budget else None,
        **({} if policy.windows else {"windows": [], "partition": None}),
    )


def _copies(
    load: Load, number: int, cpus: tuple[int | None, ...], program: ProgramRecord | None
) -> Iterator[LoadSpec]:
    # With no limit of its own, stress-ng stops after a day.
    stressing = ("stress-ng", f"--{load.stressor}", "1", "--timeout", "0", *load.options)
    seen: Counter[int | None] = Counter()
    for cpu in cpus:
        seen[cpu] += 1
        place = ("unpinned" if cpu is None else f"cpu{cpu}") + (f"-{seen[cpu]}" if seen[cpu] > 1 else "")
        yield LoadSpec(
            name=f"load{number}-{load.stressor or ('program' if program else 'command')}-{place}",
            command=list(program.command if program else load.command or stressing),
            program=program,
            mode=load.mode or ("rootless" if load.tenant or program else "bare"),
            cpu=cpu,
            priority=load.priority or 0,
            reservation=load.reservation and recorded(ReservationRecord, load.reservation),
            **load.model_dump(include={"stressor", "policy", "tenant", "expect"}),
        )


def _system(
    scenario: Scenario, instances: list[InstanceSpec], hypervisor: str | None, facts: Facts
) -> tuple[Boot, VmRecord | None, TuningRequest | None]:
    """The scenario's boot and its guests, with what its settings add to either."""
    cpus = sorted({each.task.cpu for each in instances if each.task.cpu is not None})
    arguments = _tuned_arguments(scenario, cpus, facts)
    to_rt = PREEMPT_RT in scenario.tuning and scenario.kernel == "stock"
    of_guests = _tuned_guests(scenario, instances)
    vm = recorded(VmRecord, scenario.vm, **dict(of_guests.values())) if hypervisor else None
    boot = Boot(
        kernel="rt" if to_rt else scenario.kernel,
        append=(*scenario.append, *arguments),
        profile=scenario.profile,
        hypervisor=hypervisor,
        xen_append=tuple(_xen_arguments(vm)) if vm else (),
        hold_cpu_latency=scenario.hold_cpu_latency,
    )
    added = [*arguments, *[PREEMPT_RT] * to_rt, *of_guests]
    request = TuningRequest(settings=list(scenario.tuning), cpus=cpus, added=added)
    return boot, vm, request if scenario.tuning else None


def _of_the_image(experiment: Experiment, scenario: Scenario, facts: Facts) -> dict[str, object]:
    """The fields of its boot that choose another quick image."""
    runtimes = {group.runtime for group in (*scenario.instances, *scenario.aggressors)}
    found: dict[str, object] = {"packages": ("runc",) * (facts.disposable and "runc" in runtimes)}
    if not scenario.image:
        return found
    try:
        if not facts.disposable:
            raise InputError(f"it changes the quick image, and target {facts.name} runs what is installed")
        path = (experiment.folder / scenario.image).absolute()
        if load_spec(str(path)).kernel and scenario.kernel:
            raise InputError(f"{path} has a kernel of its own, so give the scenario no `kernel`")
    except InputError as error:
        raise InputError(f"scenarios.{scenario.name}.image: {error}") from error
    return found | {"image": str(path)}


def _xen_arguments(vm: VmRecord) -> Iterator[str]:
    if vm.scheduler:
        yield f"sched={vm.scheduler}"
    if vm.ratelimit_ns is not None:
        yield f"sched_ratelimit_us={vm.ratelimit_ns // 1000}"


def _tuned_arguments(scenario: Scenario, cpus: list[int], facts: Facts) -> list[str]:
    if not facts.disposable:  # only such a target is booted by rtcbench itself
        return []
    # The virtual clock takes the other cores offline, which a kernel that relies on them refuses.
    alone = facts.clock == "virtual" or frozenset(cpus) == facts.cpus
    possible = (each for each in scenario.tuning if not (alone and SETTINGS[name_of(each)].isolates))
    # Sorted, so that cells which differ only in the order share a boot.
    return sorted(boot_arguments(possible, cpus))


def _tuned_guests(scenario: Scenario, instances: list[InstanceSpec]) -> dict[str, tuple[str, str | int]]:
    """The settings that give the instances' guests a key of `vm`, each with that key and its value."""
    taken = {key for each in instances for key in traits.mode(each.mode).vm_keys}
    keys = {
        name: vm for name in map(name_of, scenario.tuning) if (vm := SETTINGS[name].vm) and vm[0] in taken
    }
    for name, (key, _) in keys.items():
        if key in scenario.vm.model_fields_set:
            raise InputError(f"scenarios.{scenario.name}: {name} sets vm.{key}, so give only one of the two")
    return keys
