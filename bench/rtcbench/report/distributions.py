"""The plots of each scenario's samples: how they are distributed, and how they fell over the run."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rtcbench.analysis import notation
from rtcbench.analysis.distribution import Distribution, Values
from rtcbench.analysis.series import METRIC_NAMES, Metric
from rtcbench.analysis.spread import tail_ratio
from rtcbench.report import events, sweeps
from rtcbench.report.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Axis,
    Bars,
    Box,
    Chart,
    Line,
    Symbol,
    named,
    scale,
    us,
)
from rtcbench.report.view import (
    MAXIMUM,
    Sample,
    View,
    exact,
    lots,
    note,
    overlays,
    points_each,
    time_title,
    too_few,
    unlike,
)

HISTOGRAM_CAPTION = "Click a name in the legend to hide it, or double-click to see it alone. Drag to zoom."
_BINS = 100

_BOX_KEY = "Boxes: the quartiles and the median. Whiskers: the minimum and p99."
_BOX_PERCENTS = (25, 50, 75, 99)

CCDF_CAPTION = (
    "Read across from 1% for p99, and from 0.1% for p99.9. A cross marks each observed maximum: "
    "a longer run could find a higher one."
)

TIMESERIES_CAPTION = (
    "Each point is a real sample at its own job: the most extreme of its stretch of the run, "
    "over all instances and repetitions. Nothing is averaged, so no spike is smoothed away."
)
_NOTHING = np.iinfo(np.int64).min

TAILS_CAPTION = "A ratio of 1 means that the slow jobs take no longer than the typical one."
_BARS = ((95, -0.18, BLUE), (99, 0.18, ORANGE))


def draw_histogram(view: View, metric: Metric) -> Iterator[Chart]:
    """The share of samples in each bin, on a logarithmic scale."""
    binned = [each for each in view.samples(metric) if first_known(each.whole) < len(each.whole.values_ns)]
    for choice, samples in overlays(binned):
        low = min(int(each.whole.values_ns[first_known(each.whole)]) for each in samples)
        high = max(int(each.whole.values_ns[-1]) + each.whole.resolution_ns for each in samples)
        x = scale(time_title(metric), (low, high))
        edges_ns = (np.geomspace if x.log else np.linspace)(low, high, min(_BINS, view.points) + 1)
        yield Chart(
            f"{METRIC_NAMES[metric]}, histogram",
            view.label(samples),
            x,
            Axis("Share of samples in the bin", log=True, percent=True),
            [_outline(sample, edges_ns) for sample in samples],
            choice,
            unlike(samples) + histogram_notes(samples),
        )


def _outline(sample: Sample, shared_edges_ns: NDArray[np.floating]) -> Line:
    whole, group = sample.whole, sample.group
    first, step = first_known(whole), whole.resolution_ns
    # A bin that fell between two of the source's own steps would show a gap that is not there.
    inner = np.round(shared_edges_ns[1:-1] / step) * step
    edges = np.unique(np.r_[np.round(shared_edges_ns[[0, -1]]), inner.clip(*shared_edges_ns[[0, -1]])])
    counts = np.histogram(whole.values_ns[first:], edges, weights=whole.counts[first:])[0]
    filled = np.flatnonzero(counts)
    counts, edges_us = counts[filled[0] : filled[-1] + 1], (edges[filled[0] : filled[-1] + 2] / 1000).tolist()
    hints = [
        f"{count:,} from {edges_us[place]:g} to {edges_us[place + 1]:g} µs" if count else ""
        for place, count in enumerate(counts.tolist())
    ]
    return Line(
        group.name,
        [edges_us[0], *edges_us],
        [0, *(counts / whole.count).tolist(), 0],
        group.colour,
        group.dash,
        step="until",
        hints=["", *hints, ""],
    )


def draw_box(view: View, metric: Metric) -> Iterator[Chart]:
    """Quartiles, whiskers to the minimum and p99, and marks for the mean, p99.9 and the maximum."""
    for choice, samples in overlays(view.samples(metric)):
        wholes = [sample.whole for sample in samples]
        boxes = [_box(place, sample) for place, sample in enumerate(samples)]
        minima = [None if box else whole.min_ns for box, whole in zip(boxes, wholes, strict=True)]
        points = [
            _points("minimum", minima, GREY, "x"),
            _points("mean", [whole.mean_ns for whole in wholes], GREY, "circle"),
            _points("p99.9", [exact(99.9, whole) for whole in wholes], INK, "diamond"),
            _points(MAXIMUM, [whole.max_ns for whole in wholes], RED, "x"),
        ]
        drawn = list(filter(None, boxes))
        values = [*(value for line in points for value in line.x), *(box.values[0] for box in drawn)]
        boxless = (sample for sample, box in zip(samples, boxes, strict=True) if not box)
        yield Chart(
            f"{METRIC_NAMES[metric]}, box plot",
            view.label(samples),
            scale(time_title(metric), values),
            named(sample.group.name for sample in samples),
            [*drawn, *(line for line in points if line.x)],
            choice,
            [
                *unlike(samples),
                _BOX_KEY,
                *note("No box, since the file does not give these percentiles exactly", boxless),
                *too_few(99.9, samples),
            ],
            rows=True,
        )


def _box(place: int, sample: Sample) -> Box | None:
    whole = sample.whole
    found = [exact(0, whole) if whole.min_ns is None else whole.min_ns]
    found += [exact(percent, whole) for percent in _BOX_PERCENTS]
    known = [value for value in found if value is not None]
    if len(known) < len(found):
        return None
    parts = (
        f"p{each} {notation.microseconds(value)}"
        for each, value in zip(_BOX_PERCENTS, known[1:], strict=True)
    )
    # A histogram rounds its values down, which can put a quartile below the exact minimum.
    values = [min(known) / 1000, *(value / 1000 for value in known[1:])]
    return Box(place, values, sample.group.colour, f"{', '.join(parts)} µs")


def _points(name: str, values_ns: Sequence[float | None], colour: str, symbol: Symbol) -> Line:
    known = {place: value for place, value in enumerate(values_ns) if value is not None}
    hints = [f"{notation.microseconds(value)} µs" for value in known.values()]
    return Line(name, list(map(us, known.values())), list(known), colour, None, symbol, hints=hints)


def draw_ccdf(view: View, metric: Metric) -> Iterator[Chart]:
    """The share of samples at or above each value, overflows included."""
    for choice, samples in overlays([each for each in view.samples(metric) if each.whole.has_percentiles]):
        lines = [line for sample in samples for line in _curve(sample, view.points)]
        yield Chart(
            f"{METRIC_NAMES[metric]}, tail (CCDF)",
            view.label(samples),
            scale(time_title(metric), (value for line in lines for value in line.x)),
            Axis("Share of samples at or above", log=True, percent=True),
            lines,
            choice,
            unlike(samples) + histogram_notes(samples),
        )


def _curve(sample: Sample, points: int) -> Iterator[Line]:
    whole, group = sample.whole, sample.group
    first = first_known(whole)
    values, reached = whole.values_ns[first:], (whole.count - np.cumsum(whole.counts) + whole.counts)[first:]
    if whole.overflow:
        values, reached = np.r_[values, whole.overflow_from_ns], np.r_[reached, whole.overflow]
    kept = _corners(values, reached, points)
    x, y = (values[kept] / 1000).tolist(), (reached[kept] / whole.count).tolist()
    yield Line(group.name, x, y, group.colour, group.dash, step="since")
    if whole.max_ns is not None:
        last = 1 / whole.count if whole.overflow or whole.max_ns / 1000 > x[-1] else y[-1]
        hint = f"{group.name}: observed maximum {notation.microseconds(whole.max_ns)} µs"
        yield Line("", [whole.max_ns / 1000], [last], group.colour, None, "x", hints=[hint])


def _corners(values: Values, reached: Values, points: int) -> Values:
    """Both sides of each place where the curve has moved on, down the logarithmic axis or across."""
    if len(values) <= points:
        return np.arange(len(values))
    down = np.searchsorted(-reached, -np.geomspace(reached[-1], reached[0], points // 3))
    spacing = np.geomspace if values[0] > 0 else np.linspace
    across = np.searchsorted(values, spacing(values[0], values[-1], points // 6))
    places = np.r_[0, down, across, len(values) - 1]
    return np.unique(np.r_[places, places - 1].clip(0, len(values) - 1))


class Peaks:
    """The highest value in each stretch of `width` jobs, and the job at which it fell."""

    def __init__(self, jobs: int, width: int) -> None:
        self._width = width
        self.values = np.full(-(-jobs // width), _NOTHING)
        self.jobs = np.zeros_like(self.values)

    def add(self, first_job: int, chunk: Values) -> None:
        first, lead = divmod(first_job, self._width)
        padded = np.full(-(-(lead + len(chunk)) // self._width) * self._width, _NOTHING)
        padded[lead : lead + len(chunk)] = chunk
        stretches = padded.reshape(-1, self._width)[: max(0, len(self.values) - first)]
        highest = stretches.max(axis=1)
        higher = np.flatnonzero(highest > self.values[first : first + len(highest)])
        self.values[first + higher] = highest[higher]
        self.jobs[first + higher] = (first + higher) * self._width + stretches.argmax(axis=1)[higher]


def draw_timeseries(view: View, metric: Metric) -> Iterator[Chart]:
    """The highest and the lowest sample in each of up to 600 stretches of the run."""
    ordered = [
        group.sample(metric)
        for group in view.once(sweeps.outermost, view)
        if (every := group.pool.of(metric)) and all(one.samples for one in every)
    ]
    left_out = [sweeps.OUTERMOST] * (len(view.once(sweeps.outermost, view)) < len(view.groups))
    lines = {sample: _extremes(sample, points_each(len(ordered))) for sample in ordered}

    def chart(choice: str, samples: Sequence[Sample], shown: Sequence[Line], kept: str) -> Chart:
        thinned = any(sample.whole.count > len(lines[sample][0].x) for sample in samples)
        return Chart(
            f"{METRIC_NAMES[metric]} over the run",
            view.label(samples),
            Axis("Job"),
            scale(time_title(metric), (value for line in shown for value in line.y)),
            shown,
            choice,
            unlike(samples) + [f"Thinned to the {kept} sample of each stretch of jobs."] * thinned + left_out,
        )

    for choice, samples in overlays(ordered if len(ordered) > 1 else []):
        yield chart(choice, samples, [lines[each][0] for each in samples], "highest")
    for sample in ordered:
        heights = [value for line in lines[sample] for value in line.y if value is not None] or [0]
        marks = events.marks(sample.group.pool, min(heights), max(heights))
        yield chart(sample.group.name, [sample], [*lines[sample], *marks], "highest and the lowest")


def _extremes(sample: Sample, points: int) -> list[Line]:
    """The line of the highest samples, and that of the lowest if it differs."""
    group = sample.group
    every = group.pool.of(sample.metric)
    jobs = max(series.distribution.count for series in every)
    highest, lowest = (Peaks(jobs, -(-jobs // points)) for _ in range(2))
    for series in every:
        job = 0
        for chunk in series.samples() if series.samples else ():
            highest.add(job, chunk)
            lowest.add(job, -chunk)
            job += len(chunk)
    lines = [
        Line(
            group.name,
            highest.jobs.tolist(),
            (highest.values / 1000).tolist(),
            group.colour,
            None,
            "circle" if group.dash == "solid" else "x",
            thin=True,
        ),
        Line(
            "lowest", lowest.jobs.tolist(), (-lowest.values / 1000).tolist(), GREY, None, "circle", thin=True
        ),
    ]
    return lines if sample.whole.count > len(highest.jobs) else lines[:1]


def draw_tails(view: View, metric: Metric) -> Iterator[Chart]:
    """p95 and p99 over the median."""
    for choice, samples in lots([each for each in view.samples(metric) if tail_ratio(each.whole, 95)]):
        bars, unknown = [], []
        for percent, shift, colour in _BARS:
            found = [tail_ratio(sample.whole, percent) for sample in samples]
            ratios = {place + shift: ratio for place, ratio in enumerate(found) if ratio}
            hints = [f"{ratio:.3f}×" for ratio in ratios.values()]
            bars.append(
                Bars(f"p{percent} / median", list(ratios), list(ratios.values()), 0.34, colour, hints)
            )
            unknown += [sample for sample, ratio in zip(samples, found, strict=True) if not ratio]
        yield Chart(
            f"{METRIC_NAMES[metric]}, tail ratios",
            view.label(samples),
            Axis("Percentile over median", from_zero=True),
            named(sample.group.name for sample in samples),
            bars,
            choice,
            unlike(samples)
            + note("p99 lies beyond the end of the histogram", unknown)
            + too_few(99, samples),
            rows=True,
        )


def histogram_notes(samples: Sequence[Sample]) -> list[str]:
    """What an imported histogram cannot say."""
    return [
        *note(
            "Has samples beyond the end of its histogram, whose values are unknown",
            (sample for sample in samples if sample.whole.overflow),
        ),
        *note(
            "Drawn at the lower edges of wide buckets, so the values are at least these",
            (sample for sample in samples if sample.whole.wide_buckets),
        ),
        *note(
            "The lowest values are left out, since the tool counts early wake-ups as late ones",
            (sample for sample in samples if sample.whole.folded_to_ns is not None),
        ),
    ]


def first_known(distribution: Distribution) -> int:
    """The place of the first bin that holds only what it says."""
    folded = distribution.folded_to_ns
    return 0 if folded is None else int(distribution.values_ns.searchsorted(folded, "right"))
