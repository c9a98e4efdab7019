"""The worst jobs from release to end: as charts, and in the Trace Event Format that Perfetto opens."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rtcbench.analysis import notation
from rtcbench.analysis.spikes.traced import Spike, holder, job, traced
from rtcbench.errors import InputError
from rtcbench.report.chart import DISTINCT, Axis, Chart, Line, named
from rtcbench.report.view import View

FILE = "timeline.json"
CAPTION = f"Who had the CPU, or kept the job waiting. Perfetto opens every traced job from {FILE}."
_MOST_CHARTS = 5
_MOST_SLICES = 400


def draw(view: View) -> Iterator[Chart]:
    """The five worst traced jobs, from release to end."""
    for source in view.sources:
        for found in traced(source):
            for spike in [each for each in found.spikes if each.timeline][:_MOST_CHARTS]:
                rows = list(dict.fromkeys(holder(each.holder) for each in spike.timeline))
                yield Chart(
                    "One late job",
                    f"{view.label([source])}, traced",
                    Axis("Time since its release (µs)", from_zero=True),
                    named(rows),
                    [_row(spike, name, place) for place, name in enumerate(rows)],
                    f"{view.prefix(source)}{found.pool.name}: {job(found, spike)}",
                    [f"Its cause: {holder(spike.cause.holder)}."],
                    rows=True,
                )


def _row(spike: Spike, name: str, place: int) -> Line:
    own = [each for each in spike.timeline if holder(each.holder) == name]
    longest = sorted(
        sorted(own, key=lambda each: -each.time_ns)[:_MOST_SLICES], key=lambda each: each.start_ns
    )
    times: list[float | None] = []
    for each in longest:
        since_ns = each.start_ns - spike.release_ns
        times += [since_ns / 1000, (since_ns + each.time_ns) / 1000, None]
    hints = [f"{notation.microseconds(each.time_ns)} µs {each.detail}" for each in longest for _ in range(3)]
    heights = [None if each is None else place for each in times]
    return Line("", times, heights, DISTINCT[place % len(DISTINCT)], symbol="tick", hints=hints)


def has_any(view: View) -> bool:
    return any(found.spikes for source in view.sources for found in traced(source))


def wrote(path: Path) -> bool:
    """Whether the file is one of `render`'s, which may be replaced."""
    with path.open("rb") as file:
        return file.read(100).startswith(b'{"traceEvents": [{"ph": "M"')


def render(view: View) -> str:
    """A process for each scenario, and in it a track for each job, the worst first."""
    if not has_any(view):
        raise InputError("a timeline needs a run with `trace`, and a job above its threshold")
    events: list[dict[str, Any]] = []
    scenarios = ((source, found) for source in view.sources for found in traced(source))
    for pid, (source, found) in enumerate(scenarios, start=1):
        title = f"{view.prefix(source)}{found.pool.name} ({source.label}, traced)"
        events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": title}})
        for spike in found.spikes:
            track = {"pid": pid, "tid": 1_000_000 + len(events)}
            events.append({"ph": "M", "name": "thread_name", **track, "args": {"name": job(found, spike)}})
            whole = (
                job(found, spike),
                spike.release_ns,
                spike.size_ns,
                {"cause": holder(spike.cause.holder)},
            )
            parts = ((holder(s.holder), s.start_ns, s.time_ns, {"detail": s.detail}) for s in spike.timeline)
            events += [
                {"ph": "X", "name": name, **track, "ts": at_ns / 1000, "dur": time_ns / 1000, "args": args}
                for name, at_ns, time_ns, args in (whole, *parts)
            ]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns"})
