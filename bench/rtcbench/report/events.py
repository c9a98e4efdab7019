"""A scenario's events: when each ran, how it ended, and what it did to each instance."""

from collections.abc import Iterator

from rtcbench.analysis import notation
from rtcbench.analysis.series import Pool, Source
from rtcbench.present import Row, Table
from rtcbench.report.chart import INK, Line
from rtcbench.report.view import View
from rtcbench.runfolder.model import EventRecord

_NOTE = (
    "The gap is the longest time between two releases around the event: the period, if none was lost. "
    "Of several instances, the worst is shown."
)
_MOST_ROWS = 200
_MOST_MARKS = 100


def sheets(source: Source) -> Iterator[Table]:
    found = [*_all(source)]
    if rows := [_row(*each) for each in found[:_MOST_ROWS]]:
        heads = ["event", "at s", "took ms", "gap ms", "missed", "longest\nwake-up µs"]
        more = [f"run.json has {len(found) - len(rows):,} more."] * (len(found) > len(rows))
        failures = [
            f"{place}: {event.name} failed: {' '.join(event.output.split())[-200:]}"
            for place, event, _ in found[:_MOST_ROWS]
            if event.status
        ]
        yield Table("Events", source.label, heads, rows, [_NOTE, *more, *failures])


def tables(view: View) -> Iterator[Table]:
    return (view.for_page(table, source) for source in view.sources for table in sheets(source))


def marks(pool: Pool, low: float, high: float) -> list[Line]:
    """For a plot along the jobs of the pool: an upright line where each event began, in its first run."""
    events = [each for record in pool.records[:1] if record.valid for each in record.events[:_MOST_MARKS]]
    x: list[float | None] = []
    hints: list[str] = []
    for event in events:
        if around := event.around.get(pool.records[0].instances[0].name):
            x += [around.job, around.job, None]
            hints += [f"{_title(event)}: gap {around.gap_ns / 1e6:g} ms, {around.missed} missed"] * 3
    return [Line("events", x, [low, high, None] * (len(x) // 3), INK, "dot", hints=hints, thin=True)] * bool(
        x
    )


def _all(source: Source) -> Iterator[tuple[str, EventRecord, int]]:
    for pool in source.scenarios:
        for record in (each for each in pool.records if each.valid and each.repetition not in pool.reasons):
            place = pool.name + f" #{record.repetition}" * (len(pool.records) > 1)
            yield from ((place, each, record.opened_ns or 0) for each in record.events)


def _title(event: EventRecord) -> str:
    return f"{event.name}, {event.do} {event.instance or event.command[0]}"


def _row(place: str, event: EventRecord, opened_ns: int) -> Row:
    began_ns, effects = event.began_ns or 0, event.around.values()
    missed = sum(each.missed for each in effects)
    cells = [
        f"{place}: {_title(event)}" + " (failed)" * bool(event.status),
        f"{(began_ns - opened_ns) / 1e9:.3f}",
        f"{((event.ended_ns or 0) - began_ns) / 1e6:,.0f}",
        f"{max(each.gap_ns for each in effects) / 1e6:,.3f}" if effects else "-",
        notation.count(missed if effects else None),
        notation.microseconds(max((each.wakeup_ns for each in effects), default=None)),
    ]
    return Row(cells, alarm=bool(missed))
