"""The summary as text: at most 100 columns wide, on a terminal or in a pipe, with no figure cut short."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rtcbench.analysis import notation
from rtcbench.analysis.distribution import TAIL_SAMPLES, Distribution
from rtcbench.analysis.overhead import overheads
from rtcbench.analysis.series import JOB_METRICS, Metric, Pool, Source
from rtcbench.analysis.validity import standing
from rtcbench.present import Row, Table
from rtcbench.present.text import blocks, lines, paragraph
from rtcbench.report import applications, events, results, spikes, tuning
from rtcbench.report.verdict import scenario_warnings
from rtcbench.report.view import leading_metrics

_PERCENTS = (50, 99, 99.9)


def source_text(source: Source) -> str:
    """The whole summary of one source."""
    found = overheads(source)
    return blocks(
        [
            _heading(source),
            *(_figures(source, metric) for metric in leading_metrics(source.pools) or JOB_METRICS[:1]),
            *map(lines, applications.sheets(source)),
            *map(lines, events.sheets(source)),
            _counters(source),
            lines(results.overhead_table(source, found)) if found else (),
            *map(lines, tuning.sheets(source)),
            (line for state in tuning.states(source) for line in paragraph(state)),
            (line for text, indent in spikes.paragraphs(source) for line in paragraph(text, indent)),
            _changes(source),
            _warnings(source),
        ]
    )


def _heading(source: Source) -> Iterator[str]:
    yield from paragraph(f"{source.name}: {source.label}")
    if source.run and source.run.failure:
        yield from paragraph(f"INCOMPLETE: {source.run.failure}")
    elif not source.valid:
        yield from paragraph("INVALID: this run has invalid or missing scenarios.")


def _figures(source: Source, metric: Metric) -> list[str]:
    word = "wake-up" if metric == "wakeup" else metric
    mean: Metric = "exec" if metric != "noise" and results.pools_with(source, "exec") else metric
    rows = [
        row for pool in results.pools_with(source, metric) for row in _pool_rows(source, pool, metric, mean)
    ]
    heads = ["scenario", "samples", "missed", *(f"{word}\np{percent} µs" for percent in _PERCENTS)]
    heads += ["observed\nmax µs", f"{word if mean == metric else mean}\nmean µs"]
    cells = [cell for row in rows for cell in row.cells[1:]]
    step_ns = max((series.distribution.resolution_ns for series in source.series), default=1)
    legend = {
        f"{notation.TOO_FEW} Too few samples: fewer than {TAIL_SAMPLES} lie above this percentile.": any(
            cell.endswith(notation.TOO_FEW) for cell in cells
        ),
        f"{notation.AT_LEAST} At least: the histogram does not hold the value itself.": any(
            cell.startswith(notation.AT_LEAST) for cell in cells
        ),
        f"The source rounds down to steps of {step_ns / 1000:g} µs.": step_ns > 1,
        results.NOISE: metric == "noise",
        f"The maximum is the longest {word} observed, not a bound.": bool(cells),
    }
    return lines(Table(heads=heads, rows=rows, notes=[note for note, applies in legend.items() if applies]))


def _pool_rows(source: Source, pool: Pool, metric: Metric, mean: Metric) -> Iterator[Row]:
    found = standing(pool)
    if found.has_figures:
        instances = len(pool.of(metric)) // len(found.valid)
        about = ", ".join(filter(None, (f"×{instances}" * (instances > 1), found.runs)))
        mean_ns = pool.distribution(mean).mean_ns
        yield _row(pool.name + f" ({about})" * bool(about), pool.distribution(metric), pool.missed, mean_ns)
    yield from (Row([pool.name], " ".join(f"INVALID{fault}".split())) for fault in found.faults)
    means_ns = {each.instance: each.distribution.mean_ns for each in results.threads(source, pool, mean)}
    for each in results.threads(source, pool, metric):
        yield _row(f"  {each.instance}", each.distribution, each.missed, means_ns.get(each.instance))


def _row(name: str, distribution: Distribution, missed: int | None, mean_ns: float | None) -> Row:
    # The space keeps the digits of a column in line, whether or not a mark follows them.
    percentiles = (notation.percentile(distribution.percentile(percent)) for percent in _PERCENTS)
    cells = [
        name,
        notation.count(distribution.count or None),
        notation.count(missed),
        *(cell if cell.endswith(notation.TOO_FEW) else cell + " " for cell in percentiles),
        notation.microseconds(distribution.max_ns),
        notation.microseconds(mean_ns),
    ]
    return Row(cells)


def _counters(source: Source) -> list[str]:
    """The scenario and the counter share a column, so that a long pair can take a line of its own."""

    def joined(cells: Sequence[str]) -> list[str]:
        return [": ".join(cells[:2]), *cells[2:]]

    table = results.counter_table(source)
    rows = [Row(joined(row.cells)) for row in table.rows]
    return lines(replace(table, heads=joined(table.heads), rows=rows, words=1)) if rows else []


def _changes(source: Source) -> Iterator[str]:
    for name, changes in applications.changes(source).items():
        yield from paragraph(f"{name} differs from its deployed unit:")
        yield from (line for change in changes for line in paragraph(change, "  "))


def _warnings(source: Source) -> Iterator[str]:
    for warning, names in scenario_warnings(source).items():
        yield from paragraph(f"Warning ({', '.join(names)}): {warning}")
    for warning in source.warnings:
        yield from paragraph(f"Warning: {warning}")
