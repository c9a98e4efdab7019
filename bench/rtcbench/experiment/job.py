"""Turn scenarios into what a target is given: job.json, the agent, programs' images and a script to start."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import cast

from rtcbench.agent import job, traits
from rtcbench.agent.descriptors import CPU_TIME
from rtcbench.experiment import events, programs, sizing, workloads
from rtcbench.resources import PACKAGE
from rtcbench.runfolder.record import Mark
from rtcbench.runfolder.spec import (
    InstanceSpec,
    LoadSpec,
    ProgramRecord,
    ScenarioSpec,
    TaskRecord,
    runtime_of,
)
from rtcbench.targets.base import Facts

# How long a held load runs before the warm-up. Busy virtual time is slow, and a host can stall an emulator.
HEAD_START_S = {"virtual": 0.1, "host": 1.0}
_GUEST_BOOT_LIMIT_S = {"virtual": 30, "host": 300}
# The buffers of a whole scenario. Under the virtual clock a disk write would fall on the measured core,
# so there they are large enough that few runs need one.
_BUFFERS_SAMPLES = {"host": 32768, "virtual": 10_000_000}
_SAMPLE_BYTES, _COUNT_BYTES = 40, 8
_MONITOR_BYTES = 6 << 20  # with libevl's mappings, and below the 8 MiB that most systems allow


def title(scenario: ScenarioSpec) -> str:
    """The scenario as messages name it."""
    cell = f", cell {scenario.cell}" if scenario.parameters else ""
    return f"scenario {scenario.name}{cell}" + (
        f", repetition {scenario.repetition}" if scenario.cell else ""
    )


def make_job(scenarios: Mapping[str, ScenarioSpec], facts: Facts, hold_cpu_latency: bool) -> job.Job:
    """The job for the scenarios, each keyed by the folder that its results are to come back in."""
    first = next(iter(scenarios.values()))
    boot, vm = first.boot, first.vm
    return {
        "kernel": boot.kernel,
        "append": list(boot.append),
        "hold_cpu_latency": hold_cpu_latency if boot.hold_cpu_latency is None else boot.hold_cpu_latency,
        "vm": cast(job.Vm, vm.set_up() | {"boot_limit_s": _GUEST_BOOT_LIMIT_S[facts.clock]}) if vm else None,
        "one_core": facts.clock == "virtual",
        "disposable": facts.disposable,
        "scenarios": [_scenario(folder, scenario, facts) for folder, scenario in scenarios.items()],
    }


def write_bundle(inbox: Path, content: job.Job) -> None:
    """Fill a delivery's inbox. Equal jobs give equal bytes, which the virtual clock's repeatability needs."""
    inbox.mkdir(parents=True)
    (inbox / "job.json").write_text(json.dumps(content))
    (inbox / "start").write_text("exec python3 -I -S agent.pyz\n")
    write_zipapp(inbox / "agent.pyz", "rtcbench.agent.main")


def write_zipapp(path: Path, module: str) -> None:
    """Pack the agent's package, to begin at the function `main` of `module`."""
    sources = [PACKAGE / "__init__.py", *sorted((PACKAGE / "agent").rglob("*.py"))]
    members = {str(source.relative_to(PACKAGE.parent)): source.read_text("utf-8") for source in sources}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in {"__main__.py": f"from {module} import main\nmain()\n", **members}.items():
            archive.writestr(zipfile.ZipInfo(name), text)


def monitor_arguments(task: TaskRecord, buffer_samples: int) -> list[str]:
    """Every field of the task as the option of its name, which rt-monitor refuses unless it knows it."""
    return [*_options(task, buffer_samples), *["--no-lock"] * (not task.lock_memory)]


def _options(task: TaskRecord, buffer_samples: int) -> Iterator[str]:
    # The fields that the monitor takes in another form, or not at all.
    special = {
        "priority": task.priority or None,
        "size": task.size if task.workload != "empty" else None,
        "buffer": buffer_samples,
        "counters": task.counters,
        "edge_in": task.edge and task.edge.input,
        "edge_out": task.edge and task.edge.output,
        "windows": [
            f"{'idle' if w.partition is None else w.partition}:{w.length_ns}ns" for w in task.windows
        ],
        "partition": task.partition,
        "queue": task.deadline_ns > task.period_ns,
        **dict.fromkeys(("edge", "lock_memory", "measured_by")),
    }
    if traits.policy(task.policy).quota:
        special |= {"budget_ns": None, "quota": sizing.quota_percent(task)}
    plain = {name: value for name, value in task.set_up().items() if name not in special}
    durations_first = sorted(plain.items(), key=lambda item: not item[0].endswith("_ns"))
    for name, value in (*durations_first, *special.items()):
        option, unit = f"--{name.removesuffix('_ns').replace('_', '-')}", "ns" * name.endswith("_ns")
        if value is True:
            yield option
        elif isinstance(value, list) and value:
            yield f"{option}={','.join(f'{each}{unit}' for each in value)}"
        elif value is not False and value not in (None, []):
            yield f"{option}={value}{unit}"


def _scenario(folder: str, scenario: ScenarioSpec, facts: Facts) -> job.Scenario:
    limit_s = sizing.measuring_limit_s(scenario)
    virtual = facts.clock == "virtual"
    monitors, request = scenario.monitors, scenario.tuning_request
    room_samples = _BUFFERS_SAMPLES[facts.clock] // len(monitors)
    quotas = (each.task for each in monitors if traits.policy(each.task.policy).quota)
    told: job.Scenario = {
        "folder": folder,
        "title": title(scenario),
        "instances": [_instance(instance, room_samples) for instance in monitors],
        "loads": [_load(load) for load in scenario.loads],
        "head_start_s": HEAD_START_S[facts.clock],
        "tenants": tenant_options(scenario),
        "reserved_cpus": sizing.reserved_cpus(scenario),
        "group_budgets": budgets_for_job(scenario),
        "tuning": cast(job.Tuning, request.set_up()) if request else None,
        "lead_ns": max(i.task.warmup * i.task.period_ns for i in monitors),
        "nominal_s": sizing.nominal_s(scenario),
        "limit_s": limit_s,
        "quota_period_ns": next((task.period_ns for task in quotas), None),
        "host_limit_s": 120 + (20 * sizing.measuring_host_s(scenario, facts) if virtual else limit_s),
    }
    if trace := scenario.trace:
        names = [instance.name for instance in scenario.running]
        told["trace"] = {"metric": trace.metric, "keep": trace.keep, "instances": names}
        for instance in told["instances"][: len(names)]:
            instance["arguments"].append(f"--spike-{trace.metric}={trace.threshold_ns}ns")
        if any(each.program for each in scenario.instances):
            told["trace"]["threshold_ns"] = trace.threshold_ns
    _add_reservations(scenario, told)
    if scenario.events:
        _add_events(scenario, told)
    if spool_bytes := sizing.trace_spool_bytes(scenario):
        told["spool_bytes"] = spool_bytes
    if chains := [each for each in scenario.instances if each.through]:
        told["chains"] = [
            {"name": c.name, "through": c.through, "deadline_ns": c.task.deadline_ns} for c in chains
        ]
    return told


def _instance(instance: InstanceSpec, room_samples: int) -> job.Instance:
    task = instance.task
    # Two seconds' worth at least, to ride out a slow disk.
    buffer_samples = min(sizing.samples(task), max(room_samples, 2 * 10**9 // task.period_ns))
    buffer_bytes = buffer_samples * (_SAMPLE_BYTES + _COUNT_BYTES * len(task.counters))
    told: job.Instance = {
        "name": instance.name,
        "mode": agent_mode(instance),
        "arguments": monitor_arguments(task, buffer_samples),
        "backend": task.backend,
        "policy": task.policy,
        "priority": task.priority,
        "cpu": task.cpu,
        "descriptors": descriptors(task),
        "sharing": sharing(instance),
        "memlock_bytes": _MONITOR_BYTES + workloads.memory_bytes(task) + buffer_bytes
        if task.lock_memory
        else 0,
    }
    if instance.program:
        told["program"] = programs.told(instance.program, instance.mode, instance.process, task.measured_by)
        told["memlock_bytes"] = _MONITOR_BYTES * task.lock_memory
        told["watch"] = {
            "instance": instance.process,
            "method": task.measured_by or "kernel",
            "thread": instance.program.thread,
            "period_ns": task.period_ns,
            "deadline_ns": task.deadline_ns,
            "offset_ns": task.offset_ns,
            "duration_ns": task.duration_ns or 0,
            "budget_ns": task.budget_ns,
        }
    return told


def _add_reservations(scenario: ScenarioSpec, told: job.Scenario) -> None:
    """One rt-admit asks for all the threads of a program that has `threads`."""
    of_threads: dict[str, list[str]] = {}
    for each in scenario.monitors:
        if each.part_of and each.program and (terms := sizing.reservation(each)):
            times = f"{terms.budget_ns}ns/{terms.period_ns}ns/{terms.deadline_ns}ns"
            options = of_threads.setdefault(each.part_of, [f"--cpu={terms.cpu}"])
            options.append(f"--thread={each.program.thread}={times}")
    for each, instance in zip(scenario.monitors, told["instances"], strict=True):
        if reservation := of_threads.get(each.process) or request(each):
            instance["reservation"] = reservation


def _add_events(scenario: ScenarioSpec, told: job.Scenario) -> None:
    told["window_ns"], told["events"] = sizing.window_ns(scenario.running), []
    threads_of: dict[str | None, list[InstanceSpec]] = {}
    for each in scenario.running:
        threads_of.setdefault(each.process, []).append(each)
    own = {name: [each for each in scenario.events if each.instance == name] for name in threads_of}

    def told_of(program: ProgramRecord, first: InstanceSpec) -> job.Program:
        found = programs.told(program, first.mode, first.process, first.task.measured_by)
        doings = {each.do: each.command for each in own[first.process]}
        if traits.mode(first.mode).container and not program.units:
            found["turn"] = not program.handover and bool(doings.keys() & {"restart", "update"})
            found["health"] = doings.get("healthcheck", [])
        return found

    for event in scenario.events:
        program = event.program and told_of(event.program, threads_of[event.instance][0])
        told["events"].append(cast(job.Event, event.set_up(Mark.CONFINEMENT) | {"program": program}))
    for each, instance in zip(scenario.running, told["instances"], strict=False):
        if each.program and own[each.process]:
            terms = filter(None, map(sizing.reservation, threads_of[each.process]))
            instance["program"] = told_of(each.program, each)
            instance["lives"] = {
                "most": events.lives(own[each.process]),
                "dormant": events.is_dormant(each, own[each.process]),
                "kept_ppm": sum(one.share_ppm for one in terms) * (1 + each.program.handover),
            }


def _load(load: LoadSpec) -> job.Load:
    as_the_agent_takes_it = {
        "mode": agent_mode(load),
        "program": load.program and programs.told(load.program, load.mode),
        # A plain command may be keeping time from its own start, so it is not stopped without need.
        "held": bool(load.stressor or load.priority or load.tenant),
        "reservation": request(load),
    }
    told = load.set_up() | as_the_agent_takes_it
    del told["tenant"]
    return cast(job.Load, told)


def agent_mode(member: InstanceSpec | LoadSpec) -> str:
    if (runtime := runtime_of(member)) and traits.mode(member.mode).container:
        return member.mode + traits.BY_RUNTIME + runtime
    return traits.TENANT + member.tenant if member.tenant else member.mode


def request(member: InstanceSpec | LoadSpec) -> list[str] | None:
    """rt-admit's options, if it is to have a reservation."""
    if not (terms := sizing.reservation(member)):
        return None
    period, deadline, budget, cpu = terms
    return [f"--period={period}ns", f"--deadline={deadline}ns", f"--budget={budget}ns", f"--cpu={cpu}"]


def descriptors(task: TaskRecord) -> job.Descriptors | None:
    """What the agent has to open for the monitor, if anything."""
    events = [name for name in task.counters if name != CPU_TIME]
    chip = task.edge.chip if task.edge else None
    return {"events": events, "gpio_chip": chip} if events or chip else None


def sharing(instance: InstanceSpec) -> job.Sharing | None:
    """What the agent must provide. Copies of a lock's file would be as many locks, so that stays common."""
    workload = workloads.WORKLOADS[instance.task.workload]
    own = instance.files == "copied" and "COMMON_FILES" not in workload.needs
    folder = ("own" if own else "common") if workload.has_files else None
    return {"files": instance.files, "folder": folder} if instance.files or folder else None


def tenant_options(scenario: ScenarioSpec) -> dict[str, list[str]]:
    """The options of `rt-tenant add` for each."""
    return {
        each.name: [
            f"--allowance={each.allowance_percent}%",
            f"--memory={each.memory_mib}M",
            f"--processes={each.processes}",
            *([f"--background={each.background_percent}%"] if each.background_percent else []),
            *([f"--pause={each.pause_ns // 1000}us"] if each.pause_ns else []),
            *["--inheritance=yes"] * each.inheritance,
        ]
        for each in scenario.tenants
    }


def budgets_for_job(scenario: ScenarioSpec) -> job.GroupBudgets | None:
    if not (budgets := scenario.group_budgets):
        return None
    return {
        "period_us": budgets.period_ns // 1000,
        "runtimes_us": {
            "instances": budgets.instances_ns // 1000,
            "neighbours": budgets.neighbours_ns // 1000,
        },
        "measured": [instance.name for instance in scenario.running],
    }
