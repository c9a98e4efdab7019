"""Containers against hypervisors: what each gives the task, what it leaves the neighbours, and its cost."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, product

from rtcbench.analysis import notation
from rtcbench.analysis.distribution import pool
from rtcbench.analysis.series import METRIC_NAMES, Metric, Source
from rtcbench.present import Row, Table
from rtcbench.report.chart import DISTINCT, Axis, Bars, Chart, Line, Symbol, named, scale, us
from rtcbench.report.view import MAXIMUM, STATISTICS, Group, View, mean_of, too_few
from rtcbench.runfolder.model import Granted, ScenarioRecord
from rtcbench.units import format_duration

EXIT_REASONS = {
    "wfi": "Idle (WFI)",
    "wfe": "Spin wait (WFE)",
    "hypercall": "Hypercall",
    "mmio_kernel": "Device in the kernel",
    "mmio_user": "Device in QEMU",
    "other": "Interrupt or other",
}

_NOTES = (
    f"{notation.TOO_FEW} marks a percentile that rests on too few samples.",
    "Latencies pool a scenario's valid cells. The other figures are means over the cells that have them.",
    "Memory is what the instances and loads took from the board, a guest's whole share included under Xen.",
    "It is uncertain by a few MiB, so a small figure says little and can be negative.",
    "The load average is the last minute's, summed over all kernels. It says little of a shorter run.",
    "The footprint is what one instance needs stored: a program, an image, or a kernel and its files.",
)
_PLACE_HEADS = ("Scenario", "Seen from inside", "Seen from outside")

TRADE_CAPTION = (
    "Lower is better for the task, and further right is better for its neighbours. Each point is one cell. "
    "A task that skips releases leaves them more, so read the missed deadlines too."
)
EXITS_CAPTION = (
    "The measured guest's exits, as KVM counts them, from shortly before the start to the last job."
)
_SYMBOLS: tuple[Symbol, ...] = ("circle", "diamond", "x")
_STATISTICS = ("p99", MAXIMUM, "mean", "SD")


@dataclass(frozen=True)
class Cost:
    """A field of the ScenarioRecord, and how many of its units make one of `heading`'s."""

    field: str
    title: str
    heading: str
    per_unit: int = 1


COSTS = {
    "memory": Cost("memory_used_kib", "Memory in use", "Memory (MiB)", 1 << 10),
    "load": Cost("load_average", "Load average", "Load average"),
    "footprint": Cost("footprint_bytes", "Footprint of one instance", "Footprint (MiB)", 1 << 20),
    "startup": Cost("startup_s", "Start-up of the instances", "Start-up (s)"),
}


@dataclass(frozen=True)
class Contender:
    """One scenario's valid cells."""

    name: str
    colour: str
    groups: list[Group]

    @property
    def records(self) -> list[ScenarioRecord]:
        return [record for group in self.groups for record in group.pool.records]

    def cost(self, cost: Cost) -> float | None:
        mean = mean_of(self.records, lambda record: getattr(record, cost.field))
        return None if mean is None else mean / cost.per_unit

    def exits_per_job(self) -> dict[str, float]:
        """Of the instances' own guests, with the warm-up's jobs. Empty unless KVM counted them."""
        exits: Counter[str] = Counter()
        jobs = 0
        for instance in (each for record in self.records for each in record.instances):
            if instance.granted and instance.granted.guest and instance.granted.guest.exits:
                exits.update(instance.granted.guest.exits)
                jobs += instance.samples + instance.task.warmup
        return {reason: exits[reason] / jobs for reason in EXIT_REASONS} if jobs else {}


def contests(view: View) -> Iterator[tuple[Source, list[Contender]]]:
    """Each run in which some scenario has guests."""
    for source in view.sources:
        scenarios: dict[str, list[Group]] = {}
        for group in (each for each in view.groups if each.source is source):
            scenarios.setdefault(
                group.pool.scenario + f": {group.pool.task}" * bool(group.pool.task), []
            ).append(group)
        if scenarios and source.run and any(record.vm for record in source.run.scenarios):
            # A scenario of one cell keeps the colour that it has in the other plots.
            single = all(len(groups) == 1 for groups in scenarios.values())
            colours = [groups[0].colour for groups in scenarios.values()] if single else cycle(DISTINCT)
            named = zip(scenarios.items(), colours, strict=False)
            yield source, [Contender(name, colour, groups) for (name, groups), colour in named]


def stressors(contenders: Sequence[Contender]) -> list[str]:
    loads = (load for each in contenders for record in each.records for load in record.loads)
    return list(dict.fromkeys(load.stressor for load in loads if load.stressor))


def throughput(stressor: str, record: ScenarioRecord) -> float | None:
    """All of one stressor's workers together. None if there are none, or one of them gave no rate."""
    rates = [load.bogo_ops_per_s for load in record.loads if load.stressor == stressor]
    return sum(filter(None, rates)) if rates and None not in rates else None


def tables(view: View) -> Iterator[Table]:
    for source, contenders in contests(view):
        label, kinds = view.label([source]), stressors(contenders)
        heads = ["Scenario", "Cells", "Wake-up p50 (µs)", "p99", "Observed max", "Missed"]
        heads += [*(f"{kind} (ops/s)" for kind in kinds), *(cost.heading for cost in COSTS.values())]
        yield Table("Latency and its price", label, heads, [_row(x, kinds) for x in contenders], _NOTES)
        places = [(x.name, x.records[0].instances[0].granted) for x in contenders]
        rows = [Row([name, _inside(granted), _outside(granted)]) for name, granted in places if granted]
        yield Table("Where each scenario's first instance ran", label, _PLACE_HEADS, rows, words=3)


def _row(contender: Contender, kinds: list[str]) -> Row:
    wakeups = pool(group.pool.distribution("wakeup") for group in contender.groups)
    figures = [mean_of(contender.records, partial(throughput, kind)) for kind in kinds]
    figures += [contender.cost(cost) for cost in COSTS.values()]
    missed = [group.pool.missed for group in contender.groups]
    return Row(
        [
            contender.name,
            str(len(contender.groups)),
            *(notation.percentile(wakeups.percentile(percent)) for percent in (50, 99)),
            notation.microseconds(wakeups.max_ns),
            notation.count(None if None in missed else sum(filter(None, missed))),
            *(notation.UNKNOWN if figure is None else f"{figure:,.2f}" for figure in figures),
        ]
    )


def _inside(granted: Granted) -> str:
    if not (inside := granted.inside):
        return notation.UNKNOWN
    parts = [
        inside.hypervisor and f"hypervisor {inside.hypervisor}",
        inside.container and f"container {inside.container}",
        inside.machine,
        f"{inside.memory_kib >> 10:,} MiB",
        f"pid {inside.pid}",
    ]
    return ", ".join(filter(None, parts))


def _outside(granted: Granted) -> str:
    cpus = f"CPU {','.join(map(str, granted.cpus))}"
    if not (guest := granted.guest):
        return f"uid {granted.host_uid}{' in a user namespace' * granted.user_namespace}, {cpus}"
    parts = [
        guest.hypervisor,
        f"vCPU on {cpus}" + (f" at FIFO {guest.priority}" if guest.priority else ""),
        guest.scheduler and f"scheduler {guest.scheduler}",
        guest.weight and f"weight {guest.weight}",
        guest.ratelimit_ns is not None and f"rate limit {format_duration(guest.ratelimit_ns)}",
        f"{guest.backing} memory",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def draw_trade(view: View, metric: Metric) -> Iterator[Chart]:
    """Latency against each stressor's throughput."""
    for source, contenders in contests(view):
        for stressor, statistic in product(stressors(contenders), _STATISTICS):
            # Scenarios that do equally well would hide one another if they had one symbol.
            marked = zip(contenders, cycle(_SYMBOLS))
            drawn = (_points(each, symbol, stressor, statistic, metric) for each, symbol in marked)
            lines = [line for line in drawn if line.x]
            samples = [group.sample(metric) for each in contenders for group in each.groups]
            if lines:
                yield Chart(
                    f"{METRIC_NAMES[metric]} against the neighbours' throughput",
                    view.label([source]),
                    Axis(f"Bogo ops/s of all {stressor} workers", from_zero=True),
                    scale(f"{statistic} (µs)", (value for line in lines for value in line.y)),
                    lines,
                    f"{view.prefix(source)}{statistic}, {stressor} stress",
                    too_few(99, samples) if statistic == "p99" else (),
                )


def draw_cost(cost: Cost, view: View) -> Iterator[Chart]:
    """That cost of each scenario, in a run with guests."""
    for source, contenders in contests(view):
        bars = [
            Bars("", [place], [value], 0.6, each.colour, [f"{each.name}: {value:,.2f}"])
            for place, each in enumerate(contenders)
            if (value := each.cost(cost)) is not None
        ]
        if bars:
            x, y = Axis(cost.heading, from_zero=True), named(each.name for each in contenders)
            yield Chart(cost.title, view.label([source]), x, y, bars, _choice(view, source.name), rows=True)


def draw_exits(view: View) -> Iterator[Chart]:
    """A KVM guest's exits for each job."""
    for source, contenders in contests(view):
        if counted := [each for each in contenders if each.exits_per_job()]:
            yield Chart(
                "KVM's exits by reason",
                view.label([source]),
                Axis("Exits per job", from_zero=True),
                named(EXIT_REASONS.values()),
                [_exit_bars(each, counted) for each in counted],
                _choice(view, source.name),
                rows=True,
            )


def _choice(view: View, name: str) -> str:
    return name if len(view.sources) > 1 else ""


def _points(contender: Contender, symbol: Symbol, stressor: str, statistic: str, metric: Metric) -> Line:
    rates, times_us, hints = [], [], []
    for group in contender.groups:
        rate = mean_of(group.pool.records, partial(throughput, stressor))
        time_us = us(STATISTICS[statistic](group.sample(metric).whole))
        if rate is not None and time_us is not None:
            rates.append(rate)
            times_us.append(time_us)
            hints.append(f"{group.pool.cell or ''} {time_us:,.3f} µs at {rate:,.1f} ops/s".strip())
    return Line(contender.name, rates, times_us, contender.colour, dash=None, symbol=symbol, hints=hints)


def _exit_bars(contender: Contender, among: Sequence[Contender]) -> Bars:
    width, exits = 0.8 / len(among), list(contender.exits_per_job().values())
    shift = (among.index(contender) + 0.5) * width - 0.4
    places, hints = [row + shift for row in range(len(exits))], [f"{each:,.3f} per job" for each in exits]
    return Bars(contender.name, places, exits, width, contender.colour, hints)
