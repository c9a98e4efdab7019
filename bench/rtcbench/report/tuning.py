"""Tuning, in tables and plots: what each stage and setting bought, and what became of each setting."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import numpy as np

from rtcbench.analysis import notation, tuning
from rtcbench.analysis.distribution import NO_VALUES
from rtcbench.analysis.series import JOB_METRICS, METRIC_NAMES, Metric, Source
from rtcbench.analysis.steps import highest, per_second
from rtcbench.analysis.tuning import Cell, Step, Study
from rtcbench.present import Row, Table
from rtcbench.report.chart import DISTINCT, Axis, Chart, Line, Symbol, scale
from rtcbench.report.view import View, time_title
from rtcbench.runfolder.spec import AXIS, WITHOUT

_WORDS: dict[Metric, str] = {"wakeup": "wake-up", "exec": "execution time", "response": "response time"}
_COLUMNS = ("max µs", "change", "typical µs", "missed", "load", "verdict")
_LEGEND = (
    f"Typical: the median of the maxima of {tuning.STRETCHES} equal stretches of each repetition. Load: the "
    "change in throughput of the load that fared worst."
)
_IN_FORCE = {"applied": "Applied", "already": "Already in force"}
_VERDICTS = {
    tuning.CHANCE: "the maximum moved, but the stretches' maxima did not clearly move with it",
    tuning.TYPICAL_ONLY: "the stretches' maxima moved, but the highest did not move with them",
    tuning.NOT_APPLIED: "the target lacks it, so any change is noise",
    tuning.ALREADY: "it was in force on both sides, so any change is noise",
}

MAXIMA_CAPTION = "The highest sample of each second, over all instances and repetitions."
DISTRIBUTION_CAPTION = "Both axes are logarithmic, so that one stray sample shows beside a million."
_MOST_POINTS = 1200
_BINS = 80

Drawn = Callable[[Source, Sequence[Cell]], list[Line | None]]


def sheets(source: Source, metric: Metric = "wakeup") -> Iterator[Table]:
    """For each study, the stages and the ablation."""
    for study in tuning.studies(source, metric):
        yield _stages(study, source.label, metric)
        if study.ablated:
            yield _ablation(study, source.label, metric)


def settings(source: Source) -> list[tuple[str, str, str, str]]:
    """Each scenario, setting, state and detail. Of a study, only the last valid stage, which has the most."""
    rows = []
    shown = {pool.name: pool for pool in source.pools if AXIS not in pool.parameters}
    for study in tuning.studies(source):
        if valid := [cell.pool for cell in study.stages if cell.pool.valid]:
            shown[study.name] = valid[-1]
    for name, pool in shown.items():
        rows += [(name, str(each), each.state, each.detail) for each in tuning.settings_of(pool)]
    return rows


def states(source: Source) -> Iterator[str]:
    """The same in a few sentences, with the cause of each that was not applied."""
    names: dict[tuple[str, str, str], list[str]] = {}
    for scenario, setting, state, detail in settings(source):
        cause = "" if state in _IN_FORCE else f" ({detail})"
        names.setdefault((scenario, _IN_FORCE.get(state, "NOT applied"), cause), []).append(setting)
    for (scenario, what, cause), listed in sorted(names.items()):
        yield f"{what} in {scenario}: {', '.join(listed)}{cause}"


def _stages(study: Study, label: str, metric: Metric) -> Table:
    steps = [study.stage_step(cell) for cell in study.stages]
    rows = []
    for cell, step in zip(study.stages, steps, strict=True):
        applied = sum(each.state == "applied" for each in step.settings) if step else 0
        count = f"{applied} of {len(step.settings)}" if step else notation.UNKNOWN
        rows.append(_invalid(cell.name, cell) or Row([cell.name, count, *_figures(cell, step)]))
    title = f"Stages of {study.name}: {_WORDS[metric]}, each against the stage before"
    return Table(
        title, label, ["stage", "applied", *_COLUMNS], rows, [_LEGEND, *_explained(steps)], metric=metric
    )


def _ablation(study: Study, label: str, metric: Metric) -> Table:
    steps = [study.ablation_step(cell) for cell in study.ablated]
    rows = [Row(["(nothing)", *_figures(study.stages[-1], None)])] if any(steps) else []
    for cell, step in zip(study.ablated, steps, strict=True):
        name = cell.name.removeprefix(WITHOUT)
        rows.append(_invalid(name, cell) or Row([name, *_figures(cell, step)]))
    helped = [step for step in steps if step and step.verdict == tuning.HELPS]
    findings = [
        f"{step.settings[0].name} cuts the maximum from {notation.microseconds(step.before.max_ns)} to "
        f"{notation.microseconds(step.after.max_ns)} µs ({_percent(step.max_change)})."
        for step in sorted(helped, key=lambda step: -step.before.max_ns)
    ]
    if not findings and all(steps):
        findings = ["None of these settings is shown to cut the maximum by itself."]
    title = f"Ablation of {study.name}: {_WORDS[metric]} with all settings but one"
    title += ", and the change that adding it makes"
    return Table(title, label, ["without", *_COLUMNS], rows, [*findings, *_explained(steps)], metric=metric)


def _invalid(name: str, cell: Cell) -> Row | None:
    reason = next(iter(cell.pool.reasons.values()), None)
    return None if cell.pool.valid else Row([name], f"INVALID: {reason}", alarm=True)


def _figures(cell: Cell, step: Step | None) -> list[str]:
    return [
        notation.microseconds(cell.max_ns),
        _percent(step.max_change if step else None),
        notation.microseconds(cell.typical_ns),
        notation.count(cell.pool.missed),
        _percent(step.load_change if step else None),
        step.verdict if step else notation.UNKNOWN,
    ]


def _explained(steps: list[Step | None]) -> list[str]:
    given = {step.verdict for step in steps if step}
    return [
        f"{verdict.capitalize()}: {meaning}." for verdict, meaning in _VERDICTS.items() if verdict in given
    ]


def _percent(change: float | None) -> str:
    return notation.UNKNOWN if change is None else f"{change:+z.1%}"


def tables(view: View) -> Iterator[Table]:
    for source in view.sources:
        label = view.label([source])
        for metric in JOB_METRICS:
            yield from (view.for_page(sheet, source) for sheet in sheets(source, metric))
            for study in tuning.studies(source, metric):
                yield Table(
                    f"Stages of {study.name}: the highest {_WORDS[metric]} of each second",
                    label,
                    ["Stage", "Seconds", "Min µs", "Mean µs", "Max µs", "SD µs"],
                    [_seconds(source, cell) for cell in study.shown],
                    ["These describe one value for each second, not all samples."],
                    metric=metric,
                )
        if rows := [Row(row, alarm=row[2] == "unavailable") for row in settings(source)]:
            yield Table(
                "Settings, as read back", label, ["Scenario", "Setting", "State", "Detail"], rows, words=4
            )


def _seconds(source: Source, cell: Cell) -> Row:
    repetitions = per_second(source, cell.pool, cell.metric)
    if not len(values := np.concatenate([NO_VALUES, *(highest for _, highest in repetitions)])):
        return Row([cell.name], "Its rows are no longer in order")
    spread = float(values.std(ddof=1)) if len(values) > 1 else None
    figures = float(values.min()), float(values.mean()), float(values.max()), spread
    return Row([cell.name, notation.count(len(values)), *map(notation.microseconds, figures)])


def draw_maxima(view: View, metric: Metric) -> Iterator[Chart]:
    """Each second's maximum, for all stages and for each alone."""
    for source, choice, lines in _overlays(view, metric, _maxima):
        thinned = any(len(line.x) and (line.x[-1] or 0) >= _MOST_POINTS for line in lines)
        yield Chart(
            f"{METRIC_NAMES[metric]}, maximum of each second",
            view.label([source]),
            Axis("Time since the first release (s)"),
            scale(time_title(metric), (value for line in lines for value in line.y)),
            lines,
            choice,
            ["Thinned to the highest of each stretch of seconds."] if thinned else [],
        )


def draw_distributions(view: View, metric: Metric) -> Iterator[Chart]:
    """Each stage's distribution, on logarithmic axes."""
    for source, choice, lines in _overlays(view, metric, _distributions):
        early = any((pool.distribution(metric).min_ns or 0) <= 0 for pool in source.pools if pool.valid)
        yield Chart(
            f"{METRIC_NAMES[metric]}, log-log distribution",
            view.label([source]),
            Axis(time_title(metric), log=True),
            Axis("Samples in the bin", log=True),
            lines,
            choice,
            ["Any sample of zero or less is left out, since the axis has no place for it."] if early else [],
        )


def _overlays(view: View, metric: Metric, draw: Drawn) -> Iterator[tuple[Source, str, list[Line]]]:
    for source in view.sources:
        for study in tuning.studies(source, metric):
            name, cells = view.prefix(source) + study.name, study.shown
            lines = [line for line in draw(source, cells) if line] if cells else []
            if len(lines) > 1:
                yield source, f"{name}, all stages", lines
            yield from ((source, f"{name}, {line.name}", [line]) for line in lines)


def _maxima(source: Source, cells: Sequence[Cell]) -> list[Line | None]:
    return [_maxima_line(source, cell, colour) for cell, colour in zip(cells, cycle(DISTINCT))]


def _maxima_line(source: Source, cell: Cell, colour: str) -> Line | None:
    if not (repetitions := per_second(source, cell.pool, cell.metric)):
        return None
    seconds, values_ns = map(np.concatenate, zip(*repetitions, strict=True))
    width = int(seconds.max()) // _MOST_POINTS + 1
    seconds, values_ns = highest(seconds // width * width, values_ns)
    symbol: Symbol | None = "circle" if len(seconds) <= 60 else None
    return Line(cell.name, seconds.tolist(), (values_ns / 1000).tolist(), colour, symbol=symbol)


def _distributions(_: Source, cells: Sequence[Cell]) -> list[Line | None]:
    wholes = [cell.pool.distribution(cell.metric) for cell in cells]
    if not len(shown_ns := np.concatenate([whole.values_ns[whole.values_ns > 0] for whole in wholes])):
        return []
    edges_ns = np.geomspace(shown_ns.min(), shown_ns.max() + 1, _BINS + 1)
    middles_us = np.sqrt(edges_ns[:-1] * edges_ns[1:]) / 1000
    lines: list[Line | None] = []
    for cell, whole, colour in zip(cells, wholes, cycle(DISTINCT)):
        counts = np.histogram(whole.values_ns, edges_ns, weights=whole.counts)[0].tolist()
        heights = [count or None for count in counts]
        lines.append(Line(cell.name, middles_us.round(3).tolist(), heights, colour, symbol="circle"))
    return lines
