"""Each scenario's figures: its times, what they cost against bare, and what its jobs used."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from rtcbench.analysis import counters, notation, spread
from rtcbench.analysis.distribution import TAIL_SAMPLES, Distribution
from rtcbench.analysis.intervals import Statistic
from rtcbench.analysis.overhead import HEADLINE, Cost, Overhead
from rtcbench.analysis.series import JOB_METRICS, METRIC_NAMES, Metric, Pool, Series, Source
from rtcbench.analysis.validity import standing
from rtcbench.present import Row, Table
from rtcbench.report.chart import DISTINCT, GREY, Chart, Line, named, scale
from rtcbench.report.verdict import qualified, reason
from rtcbench.report.view import COMPARED, View, lots

NOISE = "Noise is how long a spinning thread was kept off its CPU. It is not a wake-up latency."
_PERCENTS = (50, 95, 99, 99.9)
_HEADS = ("Samples", "Missed", "Min", "Mean", "SD", "CV", *(f"p{each}" for each in _PERCENTS), "Observed max")

UNEQUAL = "+ Not as many instances as bare, so this includes their effect on one another."
_LIKE_CELL = "A cell is compared with the bare cell that is alike in all but its mode."
_ONE_BOOT = "With one repetition, an interval leaves out the variation from boot to boot."
_NO_INTERVAL = "A figure has no interval where it rests on too few samples."
_UNAVAILABLE = "A counter that the target lacks is unavailable, which is not zero."
_MOST_UNCOMPARED = 5

OVERHEAD_CAPTION = "Where an interval crosses the dotted line, this run cannot tell the scenario from bare."
_SPACING = 0.26


def tables(view: View) -> Iterator[Table]:
    for metric in view.metrics:
        for source in view.sources:
            if any(pool.of(metric) for pool in source.pools):
                rows = list(_rows(source, metric))
                title = f"{METRIC_NAMES[metric]} (µs)"
                heads = ["Scenario", *_HEADS]
                yield Table(
                    title, view.label([source]), heads, rows, _notes(source, metric, rows), metric=metric
                )


def _rows(source: Source, metric: Metric) -> Iterator[Row]:
    for pool in pools_with(source, metric):
        if standing(pool).has_figures and pool.of(metric):
            yield _row(qualified(pool), pool.distribution(metric), pool.missed)
        if not pool.valid:
            yield Row([pool.name], f"Invalid: {reason(pool)}", alarm=True)
        for each in threads(source, pool, metric):
            yield _row(f"↳ {each.instance}", each.distribution, each.missed)


def pools_with(source: Source, metric: Metric) -> list[Pool]:
    """The scenarios that belong in a metric's table, valid or not."""
    return [pool for pool in source.pools if any(each.metric == metric for each in pool.series)]


def threads(source: Source, pool: Pool, metric: Metric) -> list[Series]:
    """The series that get rows of their own: the users of other tools know their results by thread."""
    series = pool.of(metric)
    return series if not source.run and (len(series) > 1 or not pool.valid) else []


def _row(name: str, whole: Distribution, missed: int | None) -> Row:
    variation = spread.variation(whole)
    cells = [
        name,
        notation.count(whole.count or None),
        notation.count(missed),
        *map(notation.microseconds, (whole.min_ns, whole.mean_ns, whole.stddev_ns)),
        notation.UNKNOWN if variation is None else f"{variation:.3f}",
        *(notation.percentile(whole.percentile(percent)) for percent in _PERCENTS),
        notation.microseconds(whole.max_ns),
    ]
    return Row(cells, alarm=bool(missed))


def _notes(source: Source, metric: Metric, rows: list[Row]) -> list[str]:
    figures = "".join(cell for row in rows for cell in row.cells[1:])
    marks = {
        notation.TOO_FEW: f"marks too few samples: fewer than {TAIL_SAMPLES} lie above that percentile.",
        notation.AT_LEAST: "means at least: the histogram does not hold the value itself.",
    }
    notes = [f"{mark} {meaning}" for mark, meaning in marks.items() if mark in figures]
    if (step_ns := max(series.distribution.resolution_ns for series in source.series)) > 1:
        notes.append(f"The source rounds down to steps of {step_ns / 1000:g} µs.")
    notes += [NOISE] * (metric == "noise")
    return [*notes, "CV is SD over mean. The maximum is the longest that was observed, not a bound."]


def overhead_table(source: Source, found: Sequence[Overhead]) -> Table:
    """The ratios alone, as the summary gives them."""
    bares = {each.bare.name for each in found if each.bare}
    rows = [_overhead_row(each, HEADLINE, len(bares) > 1, notation.cost, "not compared") for each in found]
    title = f"Overhead against {min(bares) if len(bares) == 1 else 'bare'}, with 95% confidence intervals"
    heads = ["scenario", *(statistic.name for statistic in HEADLINE)]
    return Table(title, source.label, heads, rows, _overhead_cautions(found))


def overhead_tables(view: View) -> Iterator[Table]:
    for metric in JOB_METRICS:
        yield from (_costs(view, source, metric) for source in view.sources if view.overheads(source))


def _compared(metric: Metric) -> list[Statistic]:
    return [each for each in COMPARED if each.metric == metric]


def _costs(view: View, source: Source, metric: Metric) -> Table:
    """The ratios with their differences. A sweep's many cells that have no bare one share a row."""
    found, shown = view.overheads(source), _compared(metric)
    several = len({each.bare for each in found if each.bare}) > 1
    lone = Counter(each.pool.scenario for each in found if not each.bare)
    crowded = {name: count for name, count in lone.items() if count > _MOST_UNCOMPARED}
    rows = [
        _overhead_row(each, shown, several and not each.like_cell, _cost_cell, "Not compared")
        for each in found
        if each.bare or each.pool.scenario not in crowded
    ]
    rows += [
        Row([name], f"Not compared: {count:,} cells, for which no bare cell is both alike and valid")
        for name, count in crowded.items()
    ]
    like_cell = any(each.like_cell for each in found if each.bare)
    costs = (cost for each in found for cost in each.costs if cost.statistic in shown)
    no_interval = any(not cost.difference_ns.interval for cost in costs)
    return Table(
        "Ratio to bare [95% confidence interval], and the difference",
        view.label([source]),
        ["Scenario", *(statistic.name for statistic in shown)],
        rows,
        [*[_LIKE_CELL] * like_cell, *_overhead_cautions(found), *[_NO_INTERVAL] * no_interval],
        metric=metric,
    )


def _overhead_cautions(found: Sequence[Overhead]) -> list[str]:
    unequal = any(each.caveat for each in found if each.bare)
    one_boot = any(len(each.pool.records) == 1 for each in found if each.bare)
    return [UNEQUAL] * unequal + [_ONE_BOOT] * one_boot


def _overhead_row(
    overhead: Overhead,
    shown: Sequence[Statistic],
    name_bare: bool,
    spell: Callable[[Cost], str],
    refusal: str,
) -> Row:
    if not overhead.bare:
        return Row([overhead.pool.name], f"{refusal}: {overhead.reason}")
    name = overhead.pool.name + f" vs {overhead.bare.name}" * name_bare + " +" * bool(overhead.caveat)
    cells = {cost.statistic: spell(cost) for cost in overhead.costs}
    return Row([name, *(cells.get(statistic, notation.UNKNOWN) for statistic in shown)])


def _cost_cell(cost: Cost) -> str:
    sides = f"{notation.microseconds(cost.value_ns)} vs {notation.microseconds(cost.bare_ns)}"
    return f"{notation.cost(cost)}\n{cost.difference_ns.value / 1000:+.3f} µs ({sides})"


def draw_overhead(view: View, metric: Metric) -> Iterator[Chart]:
    """Ratios to bare of p50, p99 and the mean, with 95% confidence intervals."""
    shown = _compared(metric)
    compared = [
        (source, each)
        for source in view.sources
        for each in view.overheads(source)
        if any(cost.ratio for cost in each.costs if cost.statistic in shown)
    ]
    for choice, rows in lots(compared):
        lines = [Line("", [1, 1], [-0.5, len(rows) - 0.5], GREY, "dot", hints=["bare"] * 2, thin=True)]
        lines += [
            line for place in range(len(shown)) for line in _marks([each for _, each in rows], shown, place)
        ]
        yield Chart(
            "Overhead against bare, with 95% confidence intervals",
            view.label(source for source, _ in rows),
            scale("Ratio to bare", (value for line in lines for value in line.x)),
            named(view.prefix(source) + each.pool.name + " +" * bool(each.caveat) for source, each in rows),
            lines,
            choice,
            [UNEQUAL] if any(each.caveat for _, each in rows) else [],
            rows=True,
        )


def _marks(rows: list[Overhead], shown: Sequence[Statistic], place: int) -> list[Line]:
    statistic, colour = shown[place], DISTINCT[place]
    ratios, heights, hints, intervals = [], [], [], []
    for row, each in enumerate(rows):
        for cost in each.costs:
            if cost.statistic == statistic and cost.ratio:
                ratios.append(cost.ratio.value)
                heights.append(row + (place - (len(shown) - 1) / 2) * _SPACING)
                hints.append(notation.cost(cost))
                if ends := cost.ratio.interval:
                    intervals.append(
                        Line("", ends, heights[-1:] * 2, colour, symbol="tick", hints=hints[-1:] * 2)
                    )
    return (
        [Line(statistic.name, ratios, heights, colour, None, "circle", hints=hints), *intervals]
        if ratios
        else []
    )


def counter_table(source: Source) -> Table:
    """It has no rows unless the run asked for counters."""
    rows = [Row([scenario, name, *figures]) for scenario, name, figures in counters.rows(source)]
    heads = ["scenario", "counter", *counters.HEADS]
    return Table("Counters", source.label, heads, rows, [counters.NOTE], words=2)


def counter_tables(view: View) -> Iterator[Table]:
    for source in view.sources:
        if (table := counter_table(source)).rows:
            yield replace(view.for_page(table, source), notes=[*table.notes, _UNAVAILABLE])
