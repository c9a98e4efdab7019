"""Turn the largest delays that a run observed into the costs that the analysis adds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rtcbench.agent import traits
from rtcbench.analysis.runs import load_run
from rtcbench.analysis.series import Series, Source
from rtcbench.errors import InputError, RunError
from rtcbench.plan.core import TICK_PERIOD_NS, Costs
from rtcbench.runfolder.model import InstanceRecord, ScenarioRecord
from rtcbench.units import format_duration

_REAL_TIME = tuple(name for name, each in traits.POLICIES.items() if each.linux and each.real_time)
_LONGEST_DELAY_NS = 60 * 10**9


@dataclass(frozen=True)
class Overheads:
    """Costs, and the evidence for them. `worst` names the instance with the longest wake-up."""

    costs: Costs
    folder: Path
    label: str
    policies: tuple[str, ...]
    jobs: int
    worst: str
    warnings: tuple[str, ...]


def measured(folder: Path) -> Overheads:
    """The costs that the run in `folder` shows."""
    source = load_run(folder)
    _require_valid(source)
    usable = _usable(source)
    wakeups = [series for series in usable if series.metric == "wakeup"]
    if not wakeups:
        raise InputError(
            f"{folder} has no untraced real-time task of rt-monitor's that was alone on its core. Any other "
            "wake-up includes tracing, waiting for neighbours, or a program's own way to sleep. "
            "Give --overheads a run with an untraced scenario of one FIFO or DEADLINE instance, such as "
            "the preset containers."
        )
    worst = max(wakeups, key=_longest_ns)
    name, wakeup_ns = _name(worst), _longest_ns(worst)
    if not 0 < wakeup_ns <= _LONGEST_DELAY_NS:
        raise InputError(f"{folder}: the longest wake-up, {wakeup_ns:,} ns in {name}, is no use as a cost")
    # A job shorter than the tick's period holds at most one tick, so its spread shows what one can cost.
    ticks_ns = {worst: wakeup_ns} | {
        series: _longest_ns(series) - (series.distribution.min_ns or 0)
        for series in usable
        if series.metric == "exec" and _longest_ns(series) < TICK_PERIOD_NS
    }
    tick = max(ticks_ns, key=ticks_ns.__getitem__)
    # A wake-up is a timer interrupt and a switch to the thread. Going back to sleep is never timed; it
    # sets a timer and switches away, so it is taken to cost no more than a wake-up.
    costs = Costs(jitter_ns=wakeup_ns, timer_ns=wakeup_ns, switch_ns=wakeup_ns, tick_ns=ticks_ns[tick])
    return Overheads(
        costs,
        folder,
        source.label,
        policies=tuple(sorted({series.record.task.policy for series in wakeups if series.record})),
        jobs=sum(series.distribution.count for series in wakeups),
        worst=name,
        warnings=(*_cautions(source, usable, [*dict.fromkeys((worst, tick))]), *_warnings(source)),
    )


def _require_valid(source: Source) -> None:
    if not source.valid:
        reasons = [f"{series.scenario}: {series.reason}" for series in source.series if not series.valid]
        reason = (source.run and source.run.failure) or next(iter(reasons), "it has no scenario")
        raise RunError(f"{source.path} is invalid or incomplete, so it gives no overheads ({reason})")


def _usable(source: Source) -> dict[Series, ScenarioRecord]:
    alone = {
        (scenario.name, scenario.cell, scenario.repetition, instance.name): scenario
        for scenario in (source.run.scenarios if source.run else ())
        for instance in scenario.instances
        if instance.task.policy in _REAL_TIME
        and _alone(instance, scenario)
        # The kernel's events leave out the timer's interrupt, and a program may sleep in any way.
        and not instance.program
        and not scenario.trace
    }
    return {
        series: scenario
        for series in source.series
        if (scenario := alone.get((series.scenario, series.cell, series.repetition, series.instance)))
        and series.distribution.count
    }


def _name(series: Series) -> str:
    return "/".join(filter(None, (series.scenario, series.cell, series.instance)))


def _system(series: Series, scenario: ScenarioRecord) -> str:
    """How the system under an instance differs from the run's usual one."""
    boot, record = scenario.boot, series.record
    differences = (
        boot.kernel and f"the {boot.kernel} kernel",
        boot.profile and f"the {boot.profile} profile",
        boot.hypervisor and f"hypervisor {boot.hypervisor}",
        boot.append and f"the boot arguments {' '.join(boot.append)}",
        scenario.tuning_request and f"the tuning {', '.join(scenario.tuning_request.settings)}",
        record and traits.mode(record.mode).guest and f"a {record.mode} guest",
        record and traits.backend(record.task.backend).out_of_band and f"the {record.task.backend} back end",
    )
    return " and ".join(each for each in differences if isinstance(each, str)) or "the run's usual system"


def _cautions(source: Source, usable: dict[Series, ScenarioRecord], used: list[Series]) -> Iterator[str]:
    scenarios = source.run.scenarios if source.run else ()
    if traced := dict.fromkeys(scenario.name for scenario in scenarios if scenario.trace):
        yield f"Left out, since tracing slows every wake-up: {', '.join(traced)}."
    if len(used) > 1:
        yield f"The tick's cost is the spread of execution times in {_name(used[1])}."
    systems = {series: _system(series, each) for series, each in usable.items() if series.metric == "wakeup"}
    for system, series in {_system(series, usable[series]): series for series in used[::-1]}.items():
        if others := [each for each in systems if systems[each] != system]:
            other = max(others, key=_longest_ns)
            yield (
                f"The run measured more than one system. {_name(series)} had {system}; the longest wake-up "
                f"on another was {format_duration(max(_longest_ns(other), 0))}, in {_name(other)}. "
                "Use a run of only the system that you will ship."
            )


def _alone(instance: InstanceRecord, scenario: ScenarioRecord) -> bool:
    cpu = instance.task.cpu
    return all(
        other is instance or (cpu is not None and other.task.cpu not in (cpu, None))
        for other in scenario.instances
    )


def _longest_ns(series: Series) -> int:
    return series.distribution.max_ns or 0


def _warnings(source: Source) -> tuple[str, ...]:
    if not (source.run and source.run.environment.emulated):
        return ()
    if source.clock == "host":
        return ("Under the host clock these maxima are the host's noise, and say nothing about a board.",)
    return ("The virtual clock counts instructions, so these costs do not predict a board's.",)
