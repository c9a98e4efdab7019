"""The report's sections, in order."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rtcbench.present import Table
from rtcbench.report import (
    applications,
    comparison,
    environment,
    events,
    hypervisors,
    instances,
    results,
    spikes,
    study,
    sweeps,
    tuning,
)
from rtcbench.report.view import View


@dataclass(frozen=True)
class Section:
    """Its tables, then the plots that name it. With neither, it is left out or says `if_empty`."""

    title: str
    tables: Callable[[View], Iterable[Table]] = lambda _: ()
    if_empty: str = ""


SECTIONS = (
    Section("Comparison", comparison.tables),
    Section("Findings", study.finding_tables),
    Section("Hypervisors", hypervisors.tables),
    Section(
        "Overhead",
        results.overhead_tables,
        "There is no overhead to show: that needs a bare scenario and another valid one in the same run.",
    ),
    Section("Tuning", tuning.tables),
    Section("Environment", environment.tables),
    Section("Results", results.tables),
    Section("Applications", applications.tables),
    Section("Events", events.tables),
    Section("Neighbours", environment.neighbour_tables),
    Section("Spikes", spikes.tables),
    Section("Counters", results.counter_tables),
    Section("Sweeps", sweeps.tables),
    Section("Step by step"),
    Section("Distributions"),
    Section("Fairness", instances.fairness_tables),
    Section("Across N"),
    Section("Published study", study.tables),
)


def title(view: View) -> str:
    names = list(dict.fromkeys(source.name for source in view.sources))
    return ", ".join(names) if len(names) <= 3 else f"{len(view.sources)} sources"
