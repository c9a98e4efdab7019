"""The plots. Each is a function that yields the charts that the data allows, and a line in PLOTS.

The function's docstring says what it shows, for docs/catalogue.md.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rtcbench.analysis.series import JOB_METRICS, METRICS, Metric
from rtcbench.errors import InputError
from rtcbench.report import cells, distributions, hypervisors, instances, results, sweeps, timeline, tuning
from rtcbench.report.chart import Chart
from rtcbench.report.hypervisors import COSTS
from rtcbench.report.view import View


@dataclass(frozen=True)
class PerMetric:
    """Marks a function that is called once for each metric. Most need a run, which has no noise."""

    draw: Callable[[View, Metric], Iterable[Chart]]
    metrics: tuple[Metric, ...] = JOB_METRICS


@dataclass(frozen=True)
class Plot:
    """`caption` says how to read it, and `half` that two fit side by side."""

    name: str
    section: str
    draw: PerMetric | Callable[[View], Iterable[Chart]]
    caption: str = ""
    half: bool = False


@dataclass(frozen=True)
class Figure:
    """A plot's charts of one metric, of which the page shows one at a time."""

    plot: Plot
    metric: Metric | None
    charts: list[Chart]

    @property
    def name(self) -> str:
        return f"{self.plot.name}-{self.metric}" if self.metric else self.plot.name


def _across(statistic: str) -> PerMetric:
    return PerMetric(partial(instances.draw_across, statistic))


PLOTS = (
    Plot("trade", "Hypervisors", PerMetric(hypervisors.draw_trade), hypervisors.TRADE_CAPTION),
    *(
        Plot(f"cost-{n}", "Hypervisors", partial(hypervisors.draw_cost, c), half=True)
        for n, c in COSTS.items()
    ),
    Plot("exits", "Hypervisors", hypervisors.draw_exits, hypervisors.EXITS_CAPTION),
    Plot("overhead", "Overhead", PerMetric(results.draw_overhead), results.OVERHEAD_CAPTION),
    Plot("tuning-maxima", "Tuning", PerMetric(tuning.draw_maxima), tuning.MAXIMA_CAPTION),
    Plot("tuning-distribution", "Tuning", PerMetric(tuning.draw_distributions), tuning.DISTRIBUTION_CAPTION),
    Plot("timeline", "Spikes", timeline.draw, timeline.CAPTION),
    Plot("sweep-mean", "Sweeps", PerMetric(partial(cells.draw_time, "mean")), cells.SWEEP_CAPTION),
    Plot("sweep-p99", "Sweeps", PerMetric(partial(cells.draw_time, "p99"))),
    Plot("sweep-counters", "Sweeps", cells.draw_counters),
    Plot("sweep-steps", "Sweeps", cells.draw_steps, cells.STEPS_CAPTION),
    Plot("sweep-migrations", "Sweeps", cells.draw_migrations),
    Plot("sweep-migration-scatter", "Sweeps", cells.draw_migration_scatter, sweeps.OUTERMOST),
    Plot("sweep-makespan", "Sweeps", cells.draw_makespan),
    Plot("sweep-overlap", "Sweeps", cells.draw_overlap),
    Plot("sweep-footprint", "Sweeps", cells.draw_footprint, cells.FOOTPRINT_CAPTION),
    Plot("step-minimum", "Step by step", cells.draw_minimum, cells.MINIMUM_CAPTION),
    Plot("step-counters", "Step by step", cells.draw_step_counters),
    Plot("step-preemption", "Step by step", cells.draw_preemption, cells.PREEMPTION_CAPTION),
    Plot("step-drift", "Step by step", cells.draw_drift, cells.DRIFT_CAPTION),
    Plot("step-period", "Step by step", cells.draw_period_error, cells.PERIOD_CAPTION),
    Plot(
        "histogram",
        "Distributions",
        PerMetric(distributions.draw_histogram, METRICS),
        distributions.HISTOGRAM_CAPTION,
    ),
    Plot("box", "Distributions", PerMetric(distributions.draw_box, METRICS)),
    Plot("ccdf", "Distributions", PerMetric(distributions.draw_ccdf, METRICS), distributions.CCDF_CAPTION),
    Plot(
        "timeseries",
        "Distributions",
        PerMetric(distributions.draw_timeseries, METRICS),
        distributions.TIMESERIES_CAPTION,
    ),
    Plot("tails", "Distributions", PerMetric(distributions.draw_tails, METRICS), distributions.TAILS_CAPTION),
    Plot("heatmap", "Fairness", PerMetric(instances.draw_heatmap, METRICS), instances.HEATMAP_CAPTION),
    Plot("lorenz", "Fairness", PerMetric(instances.draw_lorenz, METRICS), instances.LORENZ_CAPTION),
    Plot("means-box", "Fairness", PerMetric(instances.draw_boxes, METRICS)),
    Plot("means-histogram", "Fairness", PerMetric(instances.draw_histograms, METRICS)),
    Plot("trend", "Across N", PerMetric(instances.draw_trend), instances.TREND_CAPTION),
    Plot("across-mean", "Across N", _across("mean"), half=True),
    Plot("across-p95", "Across N", _across("p95"), half=True),
    Plot("across-p99", "Across N", _across("p99"), half=True),
    Plot("across-sd", "Across N", _across("SD"), half=True),
    Plot("startup", "Across N", instances.draw_startup, instances.STARTUP_CAPTION),
    Plot("memory", "Across N", instances.draw_memory, instances.MEMORY_CAPTION),
    Plot("missed", "Across N", instances.draw_missed),
)


def draw(view: View, plots: Iterable[Plot] = PLOTS) -> Iterator[Figure]:
    """Each plot that has something to show."""
    for plot in plots:
        if isinstance(plot.draw, PerMetric):
            metrics = (metric for metric in view.metrics if metric in plot.draw.metrics)
            found = [Figure(plot, metric, list(plot.draw.draw(view, metric))) for metric in metrics]
        else:
            found = [Figure(plot, None, list(plot.draw(view)))]
        yield from (figure for figure in found if figure.charts)


def file_names(figure: Figure) -> dict[str, Chart]:
    # Users' scripts take up overhead.svg.
    return named_for_files("overhead" if figure.name == "overhead-wakeup" else figure.name, figure.charts)


def named_for_files(stem: str, charts: Iterable[Chart]) -> dict[str, Chart]:
    """A distinct name for each chart, without a suffix, that is safe on any file system and in any shell."""
    named: dict[str, Chart] = {}
    for number, chart in enumerate(charts, 1):
        name = "-".join([stem, *re.findall("[a-z0-9]+", chart.choice.lower()[:60])])
        named[f"{name}_{number}" if name in named else name] = chart
    return named


def chosen(names: Sequence[str] | None) -> list[Plot]:
    """The plots of these names, or all of them."""
    known = {each.name: each for each in PLOTS}
    for name in names or ():
        if name not in known:
            raise InputError(f"there is no plot {name!r}. The plots are: {', '.join(known)}.")
    return [known[name] for name in dict.fromkeys(names or known)]
