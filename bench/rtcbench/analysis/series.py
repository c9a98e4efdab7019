"""What analysis works on: sources, their series, and the series of one scenario pooled."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rtcbench.analysis.distribution import Distribution, Stream, pool

if TYPE_CHECKING:
    from rtcbench.runfolder.model import Clock, InstanceRecord, RunRecord, ScenarioRecord

# Noise is how long a spinning thread was kept off its CPU. No task woke, so it is never a wake-up latency.
Metric = Literal["wakeup", "exec", "response", "noise"]
METRIC_NAMES: dict[Metric, str] = {
    "wakeup": "Wake-up latency",
    "exec": "Execution time",
    "response": "Response time",
    "noise": "Noise gap",
}
METRICS: tuple[Metric, ...] = tuple(METRIC_NAMES)
# What is known of every job in a run folder. Only other tools' files hold noise.
JOB_METRICS: tuple[Metric, ...] = ("wakeup", "exec", "response")


@dataclass(frozen=True, eq=False, slots=True)
class Series:
    """One metric of one instance, or of one thread of another tool.

    An invalid series has a `reason` and no figures: its distribution is empty. `missed` is None where the
    source does not count deadlines, and `samples` where it does not keep its samples in order.
    """

    scenario: str
    instance: str
    metric: Metric
    distribution: Distribution = field(default_factory=Distribution)
    missed: int | None = None
    reason: str | None = None
    samples: Stream | None = None
    cell: str | None = None
    repetition: int = 1
    record: "InstanceRecord | None" = None

    @property
    def valid(self) -> bool:
        return self.reason is None


@dataclass(frozen=True, eq=False)
class Pool:
    """One scenario in one cell of a sweep, with all its repetitions.

    Unlike tasks are never pooled. Where a scenario has such, the pool and its records hold only the instances
    of one `task`, which is the `part`-th of the `whole`.

    Its figures come from the valid repetitions alone, so check `valid` before trusting them as the whole.
    """

    scenario: str
    cell: str | None
    series: tuple[Series, ...]
    records: "tuple[ScenarioRecord, ...]" = ()
    task: str | None = None
    part: int = 0
    whole: "Pool | None" = None
    _pooled: dict[Metric, Distribution] = field(default_factory=dict, init=False, repr=False)

    @property
    def name(self) -> str:
        return (f"{self.scenario}/{self.cell}" if self.cell else self.scenario) + f": {self.task}" * bool(
            self.task
        )

    def by_task(self) -> "list[Pool]":
        """Itself, or a pool for each of its unlike tasks."""
        kinds: dict[str, list[str]] = {}
        for each in (
            self.records[0].instances if any(series.valid for series in self.series) and self.records else ()
        ):
            kinds.setdefault(each.kind, []).append(each.name)
        if len(kinds) < 2:
            return [self]
        return [self._only(names, part) for part, names in enumerate(kinds.values())]

    def _only(self, names: list[str], part: int) -> "Pool":
        series = tuple(each for each in self.series if each.instance in names)
        records = tuple(
            record.model_copy(update={"instances": [each for each in record.instances if each.name in names]})
            for record in self.records
        )
        task = " and ".join(names) if len(names) <= 2 else f"{names[0]} to {names[-1]}"
        return Pool(self.scenario, self.cell, series, records, task, part, self)

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that the sweep gave this cell."""
        return self.records[0].parameters if self.records else {}

    @property
    def valid(self) -> bool:
        return not self.reasons

    @property
    def reasons(self) -> dict[int, str]:
        """Why each invalid repetition is invalid, by its number."""
        return {series.repetition: series.reason for series in self.series if series.reason is not None}

    @property
    def missed(self) -> int | None:
        """The deadlines lost, or None where they were not counted."""
        counts = [series.missed for series in self.of(self.series[0].metric)] if self.series else []
        return sum(filter(None, counts)) if counts and None not in counts else None

    def of(self, metric: Metric) -> list[Series]:
        """The valid series of one metric."""
        return [series for series in self.series if series.metric == metric and series.valid]

    def distribution(self, metric: Metric) -> Distribution:
        """All valid samples of one metric. It is empty if there are none."""
        if metric not in self._pooled:
            self._pooled[metric] = pool(series.distribution for series in self.of(metric))
        return self._pooled[metric]

    def by_repetition(self, metric: Metric) -> dict[int, Distribution]:
        """Each valid repetition with its instances pooled."""
        groups: dict[int, list[Distribution]] = {}
        for series in self.of(metric):
            groups.setdefault(series.repetition, []).append(series.distribution)
        return {repetition: pool(group) for repetition, group in groups.items()}

    def by_instance(self, metric: Metric) -> dict[str, Distribution]:
        """Each instance with its valid repetitions pooled."""
        groups: dict[str, list[Distribution]] = {}
        for series in self.of(metric):
            groups.setdefault(series.instance, []).append(series.distribution)
        if len(groups) == 1:
            return dict.fromkeys(groups, self.distribution(metric))
        return {instance: pool(group) for instance, group in groups.items()}


@dataclass(frozen=True, eq=False)
class Source:
    """A run folder, or a file in the format `kind`. `label` must stand beside each of its figures."""

    path: Path
    kind: str
    label: str
    series: tuple[Series, ...]
    run: "RunRecord | None" = None
    warnings: tuple[str, ...] = ()
    digest: bytes = b""
    """Of the lines that another tool wrote, without any title that was put beside them."""

    @property
    def name(self) -> str:
        return self.run.name if self.run else self.path.name

    @property
    def clock(self) -> "Clock | None":
        """None for a lone file, which does not record it."""
        return self.run.environment.clock if self.run else None

    @property
    def valid(self) -> bool:
        """Whether the run finished, and every scenario is valid and has all its samples."""
        finished = not self.run or (self.run.valid and not self.run.failure)
        return finished and bool(self.series) and all(series.valid for series in self.series)

    @cached_property
    def pools(self) -> list[Pool]:
        """What has a row of figures: each scenario, or each of its tasks if they are unlike."""
        return [each for scenario in self.scenarios for each in scenario.by_task()]

    @cached_property
    def scenarios(self) -> list[Pool]:
        """Each one whole, in the source's order."""
        groups: dict[tuple[str, str | None], list[Series]] = {}
        for series in self.series:
            groups.setdefault((series.scenario, series.cell), []).append(series)
        records: dict[tuple[str, str | None], list[ScenarioRecord]] = {}
        for record in self.run.scenarios if self.run else ():
            records.setdefault((record.name, record.cell), []).append(record)
        return [Pool(*key, tuple(group), tuple(records.get(key, ()))) for key, group in groups.items()]
