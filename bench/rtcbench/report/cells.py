"""What is plotted of a sweep's cells: their measures across its axes, and each one's series step by step."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from statistics import fmean
from typing import Any

import numpy as np

from rtcbench.analysis import intervals, steps
from rtcbench.analysis.distribution import Values
from rtcbench.analysis.series import METRIC_NAMES, Metric
from rtcbench.errors import InputError
from rtcbench.report import sweeps
from rtcbench.report.chart import BLUE, ORANGE, Axis, Chart, Line, named, us
from rtcbench.report.distributions import Peaks
from rtcbench.report.sweeps import Measure, asked, counters
from rtcbench.report.view import STATISTICS, Group, View, points_each, time_title, too_few

SWEEP_CAPTION = "The menu has each scenario, both orientations of its axes, and each value of its other axes."
STEPS_CAPTION = (
    "A late job makes its task skip the releases that have passed. Those steps are never executed."
)
FOOTPRINT_CAPTION = (
    "The proportional set size counts each page once, however many monitors share it, and leaves out Podman "
    "and the kernel. The fall in MemAvailable includes both, and is uncertain by a few MiB."
)
_INTERVALS = "Vertical lines are 95% confidence intervals over the repetitions."
_MOVES = (
    "Counts the jobs that ended on another CPU than the one before, so it is a lower bound. "
    "The counter named migrations counts them all."
)
_FEW_POINTS = 200
_TOGETHER = "Over the releases at which every instance ran."

DRIFT_CAPTION = (
    "Drift is a job's start, less the first job's and a period for each job since: a skipped release adds a "
    f"period. {sweeps.OUTERMOST}"
)
PERIOD_CAPTION = "The time from one job's start to the next one's, less the period."
PREEMPTION_CAPTION = (
    "Execution time less CPU time. The two are read a moment apart, so an undisturbed job gives a small "
    "constant, which can be negative."
)
MINIMUM_CAPTION = "The least of each step over the repetitions, which leaves the work and removes most noise."


def draw_time(statistic: str, view: View, metric: Metric) -> Iterator[Chart]:
    """That statistic of each cell. With repetitions, a mean has its 95% confidence interval."""

    def interval(group: Group) -> list[float] | None:
        if statistic != "mean" or len(group.pool.records) < 2:
            return None
        found = intervals.estimate(group.pool, intervals.Statistic(metric))
        return [round(end) / 1000 for end in found.interval] if found and found.interval else None

    def notes(groups: Sequence[Group]) -> list[str]:
        if statistic == "p99":
            return too_few(99, (group.sample(metric) for group in groups))
        return [_INTERVALS] if statistic == "mean" and any(len(g.pool.records) > 1 for g in groups) else []

    def value(group: Group) -> float | None:
        return us(STATISTICS[statistic](group.sample(metric).whole))

    title = f"{METRIC_NAMES[metric]}, {statistic}"
    return sweeps.draw(view, Measure(title, time_title(metric), value, notes=notes, interval=interval))


def draw_steps(view: View) -> Iterator[Chart]:
    """The share of releases that were executed, for aggressors and for instances."""

    def share(role: int, group: Group) -> float | None:
        total = view.once(_totals, group)[role]
        return 100 * total["jobs"] / total["releases"] if total["releases"] else None

    unit = "Releases that were executed (%)"
    return sweeps.draw(
        view,
        Measure("Executed steps of the aggressors", unit, partial(share, 1), "aggressors", from_zero=True),
        Measure("Executed steps of the instances", unit, partial(share, 0), "instances", from_zero=True),
    )


def draw_migrations(view: View) -> Iterator[Chart]:
    """Jobs of an unpinned task that ended on another CPU than the one before."""

    def measure(who: str, roles: int, applies: Callable[[Sequence[Group]], bool]) -> Measure:
        def value(group: Group) -> float | None:
            total = sum(view.once(_totals, group)[:roles], Counter[str]())
            return total["moves"] / total["processes"] if total["processes"] else None

        unit = "Mean for one process in one run"
        return Measure(f"Migrations of {who}", unit, value, who, lambda _: [_MOVES], applies, from_zero=True)

    return sweeps.draw(
        view,
        measure("the instances", 1, lambda groups: _unpinned(groups, "instances")),
        measure("all processes", 2, lambda groups: _unpinned(groups, "aggressors")),
    )


def draw_migration_scatter(view: View) -> Iterator[Chart]:
    """Every process's migrations in every repetition, one cell at a time."""
    for group in view.once(sweeps.outermost, view):
        records = group.pool.records
        if not (group.pool.parameters and len(records) > 1 and _unpinned([group], "instances", "aggressors")):
            continue
        found = _progress(group)
        marks = []
        for role, name, colour in ((1, "aggressors", ORANGE), (0, "instances", BLUE)):
            points = {(place, each.moves) for place, roles in enumerate(found) for each in roles[role]}
            if points:
                across, along = zip(*sorted(points), strict=True)
                marks.append(
                    Line(name, across, along, colour, None, "circle", thin=len(points) > _FEW_POINTS)
                )
        if marks:
            repetitions = named([str(record.repetition) for record in records], "Repetition")
            axes = repetitions, Axis("Migrations of one process", from_zero=True)
            title, label = "Migrations by repetition", view.label([group])
            yield Chart(title, label, *axes, marks, group.name, [_MOVES])


def draw_counters(view: View) -> Iterator[Chart]:
    """Each counter's mean for one job."""

    def value(name: str, group: Group) -> float | None:
        means = [each.get(name) for each in counters(group)]
        return None if None in means else fmean(each or 0 for each in means)

    names = dict.fromkeys(name for group in view.groups if group.pool.parameters for name in asked(group))
    unit = "Mean for one job"
    return sweeps.draw(
        view, *(Measure(f"Counter {name}", unit, partial(value, name), name) for name in names)
    )


def draw_makespan(view: View) -> Iterator[Chart]:
    """From the first start to the last end, of instances that are released together."""

    def value(group: Group) -> float | None:
        found = view.once(_together, group)
        return None if found is None else us(found[0])

    unit = "Mean from the first start to the last end (µs)"
    return sweeps.draw(view, Measure("Makespan", unit, value, "", lambda _: [_TOGETHER], _several))


def draw_overlap(view: View) -> Iterator[Chart]:
    """The share of the makespan in which all were under way. It is zero if they ran one after another."""

    def value(group: Group) -> float | None:
        found = view.once(_together, group)
        return 100 * found[1] / found[0] if found and found[0] else None

    unit = "Share of the makespan (%)"
    notes = [f"{_TOGETHER} A preempted job is still under way, so on a shared CPU this is not parallelism."]
    title = "Overlap: all instances under way at once"
    return sweeps.draw(view, Measure(title, unit, value, "", lambda _: notes, _several, from_zero=True))


def draw_footprint(view: View) -> Iterator[Chart]:
    """The memory, executables and image of several instances. Most need the key `files`."""

    def measure(what: str, total_kib: Callable[[list[dict[str, Any]]], float | None]) -> Measure:
        def value(group: Group) -> float | None:
            totals = []
            for record in group.pool.records:
                found = [getattr(each.granted, "footprint", None) for each in record.instances]
                if None in found or (total := total_kib([each or {} for each in found])) is None:
                    return None
                totals.append(total)
            return round(fmean(totals))

        return Measure(
            f"Footprint: {what}", "KiB for all instances", value, what, applies=_several, from_zero=True
        )

    def programs_kib(found: list[dict[str, Any]]) -> float | None:
        distinct = {each["program_frame"]: each["program_bytes"] / 1024 for each in found}
        return None if None in distinct else float(sum(distinct.values()))

    def fall_kib(group: Group) -> float | None:
        falls = [(each.memory_per_instance_kib, len(each.monitors)) for each in group.pool.records]
        known = [fall * count for fall, count in falls if fall is not None]
        return round(fmean(known)) if known else None

    fall = "fall in MemAvailable"
    return sweeps.draw(
        view,
        measure("proportional set size", lambda found: float(sum(each["pss_kib"] for each in found))),
        measure("distinct executables", programs_kib),
        measure("container image", lambda found: max(each["image_bytes"] or 0 for each in found) / 1024),
        Measure(f"Footprint: {fall}", "KiB for all processes", fall_kib, fall, applies=_several),
    )


def _unpinned(groups: Sequence[Group], *roles: str) -> bool:
    records = [group.pool.records[0] for group in groups]
    return any(each.task.cpu is None for one in records for role in roles for each in getattr(one, role))


def _several(groups: Sequence[Group]) -> bool:
    return any(group.size > 1 for group in groups)


def _progress(group: Group) -> list[tuple[list[steps.Progress], list[steps.Progress]]]:
    """Empty for CSVs without the columns that only these plots read, which are valid all the same."""
    try:
        return [steps.progress(group.source.path, record) for record in group.pool.records]
    except InputError:
        return []


def _totals(group: Group) -> list[Counter[str]]:
    """Of the instances, and of the aggressors. A sweep's million processes are too many to keep."""
    totals = [Counter[str](), Counter[str]()]
    for roles in _progress(group):
        for total, processes in zip(totals, roles, strict=True):
            for each in processes:
                total.update(vars(each), processes=1)
    return totals


def _together(group: Group) -> tuple[float, float] | None:
    """The mean makespan and the mean overlap."""
    try:
        found = [each for one in group.pool.records if (each := steps.together(group.source.path, one))]
    except InputError:
        return None
    if len(found) < len(group.pool.records):
        return None
    makespans, overlaps = [each.makespan_ns for each in found], [each.overlap_ns for each in found]
    return float(np.concatenate(makespans).mean()), float(np.concatenate(overlaps).mean())


def draw_drift(view: View) -> Iterator[Chart]:
    """A job's start, less the first job's and a period for each job since."""
    return _step_charts(view, "Wake-up drift", "Drift (µs)", _drift)


def draw_period_error(view: View) -> Iterator[Chart]:
    """The time from one job's start to the next one's, less the period."""
    return _step_charts(
        view, "Period error", "Period error (µs)", lambda each: np.diff(_drift(each)), first=1
    )


def draw_preemption(view: View) -> Iterator[Chart]:
    """Execution time less the counter `cpu_ns`."""

    def waited(group: Group) -> Values | None:
        return np.subtract(*_columns(group, "exec_ns", "cpu_ns")) if "cpu_ns" in asked(group) else None

    return _step_charts(view, "Preemption indicator", "Time off the CPU (µs)", waited)


def draw_step_counters(view: View) -> Iterator[Chart]:
    """Each counter, step by step."""
    for name in dict.fromkeys(name for group in _chosen(view) for name in asked(group)):

        def counts(group: Group, name: str = name) -> Values | None:
            return _columns(group, name)[0] if name in asked(group) else None

        yield from _step_charts(view, f"Counter {name}", name, counts, choice=f"{name}; ", divisor=1)


def draw_minimum(view: View) -> Iterator[Chart]:
    """Each step's least execution time over all repetitions."""

    def least(group: Group) -> Values | None:
        if len(group.pool.records) < 2:
            return None
        each = (
            steps.columns(group.source.path, one.instances[0], ["exec_ns"])[0] for one in group.pool.records
        )
        return reduce(lambda one, other: np.minimum(one[: len(other)], other[: len(one)]), each)

    return _step_charts(view, "Least execution time", "Execution time (µs)", least, pooled=True)


def _drift(group: Group) -> Values:
    return steps.drift_ns(group.source.path, group.pool.records[0].instances[0])


def _columns(group: Group, *names: str) -> list[Values]:
    return steps.columns(group.source.path, group.pool.records[0].instances[0], names)


def _chosen(view: View) -> list[Group]:
    return [each for each in view.once(sweeps.outermost, view) if each.pool.parameters or asked(each)]


def _step_charts(
    view: View,
    title: str,
    unit: str,
    series: Callable[[Group], Values | None],
    *,
    choice: str = "",
    first: int = 0,
    divisor: int = 1000,
    pooled: bool = False,
) -> Iterator[Chart]:
    groups = _chosen(view)
    stretches = points_each(len(groups))
    for group in groups:
        values = None
        # Such as the column of a counter that the target lacks.
        with contextlib.suppress(InputError):
            values = series(group)
        if values is None or not len(values):
            continue
        kept = _extremes(values, stretches)
        yield Chart(
            f"{title}, step by step",
            view.label([group]),
            Axis("Step"),
            Axis(unit),
            [Line("", (kept + first).tolist(), (values[kept] / divisor).tolist(), BLUE, thin=True)],
            choice + group.name,
            list(_step_notes(group, pooled, thinned=len(kept) < len(values))),
            subject=group.name,
        )


def _extremes(values: Values, stretches: int) -> Values:
    """The places of the highest and the lowest of each stretch, in order."""
    highest, lowest = (Peaks(len(values), -(-len(values) // stretches)) for _ in range(2))
    highest.add(0, values)
    lowest.add(0, -values)
    return np.union1d(highest.jobs, lowest.jobs)


def _step_notes(group: Group, pooled: bool, thinned: bool) -> Iterable[str]:
    record = group.pool.records[0]
    instance = record.instances[0]
    runs = f"over {len(group.pool.records)} repetitions" if pooled else f"in repetition {record.repetition}"
    cut = f" Only its first {steps.MOST_STEPS:,} steps." * (instance.samples > steps.MOST_STEPS)
    thin = " Thinned to the highest and the lowest of each stretch of steps." * thinned
    return [f"Instance {instance.name}, {runs}.{cut}{thin}"]
