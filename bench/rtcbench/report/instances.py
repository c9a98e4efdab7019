"""Scenarios of many instances: how evenly those fared, and what changes as their number, N, grows."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from statistics import median

import numpy as np

from rtcbench.analysis import notation
from rtcbench.analysis.distribution import Distribution, samples_needed
from rtcbench.analysis.series import METRIC_NAMES, Metric, Pool
from rtcbench.present import Row, Table
from rtcbench.report.chart import (
    BLUE,
    DISTINCT,
    GREEN,
    GREY,
    MOST_TICKS,
    ORANGE,
    RED,
    Axis,
    Bars,
    Box,
    Cells,
    Chart,
    Line,
    named,
    scale,
    ticked,
    us,
)
from rtcbench.report.view import (
    MAXIMUM,
    STATISTICS,
    Figures,
    Group,
    Sample,
    View,
    figures,
    lots,
    mean_of,
    overlays,
    time_title,
    too_few,
    unlike,
)

INSTANCE_BOXES = "Boxes: the quartiles of the instances. Whiskers: the lowest and highest."
_TASK_FIELDS = {"period_ns": "period", "workload": "workload", "size": "size", "policy": "policy"}
HEATMAP_CAPTION = (
    "Red is above the median of the same statistic, and blue below. Point at a cell for its value."
)
_SHADE_NAMES = {-1.0: "≤ half", 0.0: "median", 1.0: "≥ double"}

LORENZ_CAPTION = (
    "On the diagonal, every instance has the same mean. "
    "The further a curve sags, the more of the time falls on a few instances."
)

# Fewer means than this read better in the heat map.
_FEWEST_MEANS = 4

TREND_CAPTION = "A larger N also has more samples, which by itself tends to raise the observed maximum."
_TREND_COLOURS = {MAXIMUM: RED, "p99": ORANGE, "p95": GREEN, "mean": GREY, "p50": BLUE}

STARTUP_CAPTION = (
    "The time to start all N instances. Host time is what an emulated run keeps you waiting, "
    "so it depends on the computer that ran QEMU."
)
MEMORY_CAPTION = "The fall in the target's MemAvailable, divided by N. Fixed costs weigh most at small N."


def fairness_tables(view: View) -> Iterator[Table]:
    for metric in view.metrics:
        found = {sample: sample.fairness for sample in view.samples(metric) if sample.fairness}
        rows = []
        for sample, fairness in found.items():
            means = sample.across_instances("mean")
            ends = map(notation.microseconds, (min(means), max(means)))
            indices = (f"{each:.4f}" for each in (fairness.variation, fairness.jain, fairness.gini))
            rows.append(Row([sample.group.name, notation.count(len(means)), *ends, *indices]))
        if rows:
            yield Table(
                f"{METRIC_NAMES[metric]}, the instances' means (µs)",
                view.label(found),
                ["Scenario", "Instances", "Lowest", "Highest", "CV", "Jain's index", "Gini"],
                rows,
                ["If all means are equal, CV and Gini are 0, and Jain's index is 1."],
                metric=metric,
            )


def draw_heatmap(view: View, metric: Metric) -> Iterator[Chart]:
    """Six statistics of each instance or scenario, shaded from half to double their median."""
    title, samples = f"{METRIC_NAMES[metric]} (µs), heat map", view.samples(metric)
    for sample in sorted(samples, key=lambda each: -each.group.size):
        if sample.group.size > 1:
            notes = too_few_each("p99", [sample])
            yield _heat_map(title, view.label([sample]), sample.instance_figures, sample.group.name, notes)
    for choice, lot in lots(samples if len(samples) > 1 else []):
        rows = {sample.group.name: figures(sample.whole) for sample in lot}
        yield _heat_map(title, view.label(lot), rows, choice, unlike(lot) + too_few(99, lot))


def _heat_map(title: str, label: str, rows: dict[str, Figures], choice: str, notes: list[str]) -> Chart:
    columns = [[row[statistic] for row in rows.values()] for statistic in STATISTICS]
    shades = list(map(_shades, columns))
    texts = [list(map(notation.microseconds, column)) for column in columns]
    if len(rows) > MOST_TICKS:
        cells, x, y = Cells(shades, texts, _SHADE_NAMES, show_texts=False), named(rows), named(STATISTICS)
    else:
        cells = Cells(
            list(zip(*shades, strict=True)), list(zip(*texts, strict=True)), _SHADE_NAMES, show_texts=True
        )
        x, y = named(STATISTICS), named(rows)
    return Chart(title, label, x, y, [cells], choice, notes, rows=True)


def _shades(values: list[float | None]) -> list[float | None]:
    """A fixed scale, so that a trifling difference stays pale. A ratio to zero or less has no shade."""
    middle = median([value for value in values if value is not None] or [0])

    def shade(value: float | None) -> float | None:
        if value == middle:
            return 0
        if value is None or middle <= 0:
            return None
        return round(math.log2(min(max(value / middle, 0.5), 2)), 2)

    return list(map(shade, values))


def draw_lorenz(view: View, metric: Metric) -> Iterator[Chart]:
    """The Lorenz curve of the instances' means."""
    for choice, samples in overlays([each for each in view.samples(metric) if each.fairness]):
        lines = [Line("all equal", [0, 1], [0, 1], GREY, "dot", thin=True)]
        for sample in samples:
            assert sample.fairness
            group, shares = sample.group, sample.fairness.lorenz
            name = f"{group.name} (Gini {sample.fairness.gini:.3f})"
            lines.append(
                Line(name, np.linspace(0, 1, len(shares)).tolist(), shares, group.colour, group.dash)
            )
        yield Chart(
            f"{METRIC_NAMES[metric]}, Lorenz curve",
            view.label(samples),
            Axis("Share of the instances, fastest first", percent=True),
            Axis("Share of the sum of their means", percent=True),
            lines,
            choice,
        )


def draw_boxes(view: View, metric: Metric) -> Iterator[Chart]:
    """The means of four or more instances, as a box."""
    if not _with_means(view, metric, _FEWEST_MEANS):
        return
    for choice, samples in overlays(_with_means(view, metric, 2)):
        boxes = [box for place, each in enumerate(samples) if (box := instance_box(place, each, "mean"))]
        yield Chart(
            f"{METRIC_NAMES[metric]}, box plot of the instances' means",
            view.label(samples),
            scale("Mean of one instance (µs)", (value for box in boxes for value in box.values)),
            named(sample.group.name for sample in samples),
            boxes,
            choice,
            [*unlike(samples), INSTANCE_BOXES],
            rows=True,
        )


def draw_histograms(view: View, metric: Metric) -> Iterator[Chart]:
    """The means of four or more instances, as a histogram."""
    for sample in sorted(_with_means(view, metric, _FEWEST_MEANS), key=lambda each: -each.group.size):
        means_us = np.round(sample.across_instances("mean")) / 1000
        counts, edges = np.histogram(means_us, bins=round(2 * len(means_us) ** 0.5))
        hints = [f"{count} from {edges[at]:.3f} to {edges[at + 1]:.3f} µs" for at, count in enumerate(counts)]
        middles, width = ((edges[:-1] + edges[1:]) / 2).tolist(), 0.94 * float(edges[1] - edges[0])
        yield Chart(
            f"{METRIC_NAMES[metric]}, histogram of the instances' means",
            view.label([sample]),
            Axis("Mean of one instance (µs)"),
            Axis("Instances", from_zero=True),
            [Bars("", middles, counts.tolist(), width, sample.group.colour, hints)],
            sample.group.name,
        )


def _with_means(view: View, metric: Metric, fewest: int) -> list[Sample]:
    return [each for each in view.samples(metric) if len(each.across_instances("mean")) >= fewest]


def draw_trend(view: View, metric: Metric) -> Iterator[Chart]:
    """The mean, percentiles and maximum of all instances together, across N."""
    overlaid: dict[str, list[list[Group]]] = {}
    for family in view.families.values():
        overlaid.setdefault(family[0].family or "", []).append(family)
    for name, families in overlaid.items():
        groups = [group for family in families for group in family]
        lines = [
            _trend_line(family, metric, statistic) for family in families for statistic in _TREND_COLOURS
        ]
        yield Chart(
            f"{METRIC_NAMES[metric]} across N",
            view.label(groups),
            n_axis(groups),
            scale(time_title(metric), (value for line in lines for value in line.y)),
            lines,
            name,
            [*unlike_tasks(groups), *too_few(99, (group.sample(metric) for group in groups))],
        )


def _trend_line(family: list[Group], metric: Metric, statistic: str) -> Line:
    sizes = [group.size for group in family]
    values_ns = [STATISTICS[statistic](group.sample(metric).whole) for group in family]
    hints = [f"{notation.microseconds(each)} µs at N = {n}" for n, each in zip(sizes, values_ns, strict=True)]
    name, dash = family[0].prefix + statistic, family[0].dash
    return Line(name, sizes, list(map(us, values_ns)), _TREND_COLOURS[statistic], dash, "circle", hints=hints)


def draw_across(statistic: str, view: View, metric: Metric) -> Iterator[Chart]:
    """That statistic of every instance, as a box for each N."""
    for name, family in view.families.items():
        samples = [group.sample(metric) for group in family]
        boxes = [box for place, each in enumerate(samples) if (box := instance_box(place, each, statistic))]
        if boxes:
            yield Chart(
                f"{METRIC_NAMES[metric]}, {statistic} by instance",
                view.label(family),
                named((str(group.size) for group in family), "Instances (N)"),
                scale(f"{statistic} of one instance (µs)", (value for box in boxes for value in box.values)),
                boxes,
                name,
                [INSTANCE_BOXES, *unlike_tasks(family), *too_few_each(statistic, samples)],
            )


def recorded(field: str, pool: Pool) -> float | None:
    """A ScenarioRecord's field, averaged over the repetitions that have it."""
    return mean_of(pool.records, lambda record: getattr(record, field))


def draw_startup(view: View) -> Iterator[Chart]:
    """The time to start, across N."""
    for field, clock in (("startup_host_s", "host time"), ("startup_s", "the target's clock")):
        for chart in _across_n(view, "Start-up across N", f"Seconds ({clock})", partial(recorded, field)):
            values = (value for line in chart.marks if isinstance(line, Line) for value in line.y)
            yield replace(chart, y=scale(chart.y.title, values), choice=clock)


def draw_memory(view: View) -> Iterator[Chart]:
    """The memory of each instance, across N."""
    return _across_n(
        view, "Memory across N", "KiB per instance", partial(recorded, "memory_per_instance_kib")
    )


def draw_missed(view: View) -> Iterator[Chart]:
    """Missed deadlines, across N."""
    if any(group.pool.missed for family in view.families.values() for group in family):
        yield from _across_n(view, "Missed deadlines across N", "Missed deadlines", lambda pool: pool.missed)


def _across_n(view: View, title: str, unit: str, measure: Callable[[Pool], float | None]) -> Iterator[Chart]:
    lines, shown = [], []
    for (name, family), colour in zip(view.families.items(), cycle(DISTINCT)):
        values = {group.size: value for group in family if (value := measure(group.pool)) is not None}
        if values:
            hints = [f"{value:,.6g} at N = {size}" for size, value in values.items()]
            lines.append(
                Line(name, list(values), list(values.values()), colour, symbol="circle", hints=hints)
            )
            shown += family
    if lines:
        yield Chart(title, view.label(shown), n_axis(shown), Axis(unit, from_zero=True), lines)


def n_axis(groups: Iterable[Group]) -> Axis:
    return ticked("Instances (N)", (group.size for group in groups))


def too_few_each(statistic: str, samples: Iterable[Sample]) -> list[str]:
    """The same for a statistic that is taken of each instance."""
    if not statistic.startswith("p"):
        return []
    needed = samples_needed(statistic[1:])
    counts = [each.count for sample in samples for each in sample.instances.values()]
    if 0 < (fewest := min(counts)) < needed:
        return [f"Too few samples for an instance's {statistic}: {fewest:,} of the {needed:,} needed."]
    return []


def unlike_tasks(family: Iterable[Group]) -> list[str]:
    """A trend across N is not N's doing alone if the task changes with it."""
    tasks = [instance.task for group in family for instance in group.pool.records[0].instances]
    changed = [name for key, name in _TASK_FIELDS.items() if len({getattr(task, key) for task in tasks}) > 1]
    return [f"Besides N, these tasks differ in {', '.join(changed)}."] if changed else []


def instance_box(place: int, sample: Sample, statistic: str) -> Box | None:
    """The spread of one statistic over a scenario's instances."""
    values_ns = sample.across_instances(statistic)
    if not values_ns:
        return None
    spread = Distribution.of([round(value) for value in values_ns])
    five = [found.value_ns for percent in (0, 25, 50, 75, 100) if (found := spread.percentile(percent))]
    low, middle, high = map(notation.microseconds, five[::2])
    hint = f"{sample.group.name}: {statistic} from {low} to {high} µs, median {middle}"
    return Box(place, [value / 1000 for value in five], sample.group.colour, hint)
