"""Any two results side by side: the ratio of each figure, and all that is known to differ between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rtcbench.analysis import explain, intervals, validity
from rtcbench.analysis.intervals import Estimate, Statistic
from rtcbench.analysis.load import load
from rtcbench.analysis.series import METRICS, Metric, Pool, Source
from rtcbench.errors import InputError
from rtcbench.runfolder.record import Mark

PERCENTS = {"p50": 50, "mean": None, "p99": 99, "p99.9": 99.9}
MAXIMUM = "max"
CONFIG = "config."
_ASKED = "scenario."


@dataclass(frozen=True)
class Part:
    """A source, or the scenarios of it that were `picked`."""

    source: Source
    pools: list[Pool]
    picked: str = ""

    @property
    def name(self) -> str:
        return f"{self.source.path.absolute().name}{':' * bool(self.picked)}{self.picked}"


@dataclass(frozen=True)
class Figure:
    """`ratio` is B over A, and None unless both are positive. A maximum has no interval."""

    metric: Metric
    statistic: str
    a_ns: float
    b_ns: float
    ratio: Estimate | None


@dataclass(frozen=True)
class Pair:
    a: Pool
    b: Pool
    figures: list[Figure]
    functions: list[explain.Change]

    @property
    def name(self) -> str:
        return self.b.name if self.a.name == self.b.name else f"{self.b.name} against {self.a.name}"


@dataclass(frozen=True)
class Comparison:
    """`differences` has the two values of each key, with None for one that is absent."""

    a: Part
    b: Part
    pairs: list[Pair]
    differences: list[tuple[str, Any, Any]]
    warnings: list[str]

    @property
    def valid(self) -> bool:
        return all(pool.valid for part in (self.a, self.b) for pool in part.pools)


def pick(given: str) -> Part:
    """A path, or RUN:SCENARIO[/CELL]."""
    cuts = [len(given), *(n for n, each in enumerate(given) if each == ":")]
    cut = next((n for n in cuts if Path(given[:n]).exists()), len(given))
    source, picked = load(Path(given[:cut])), given[cut + 1 :]
    pools = [
        each for each in source.pools if picked in ("", each.scenario, (each.whole or each).name, each.name)
    ]
    if not pools:
        names = [each.name for each in source.scenarios]
        raise InputError(
            f"{given[:cut]} has no {picked}. It has: {', '.join(names[:20])}{', ...' * (len(names) > 20)}"
        )
    return Part(source, pools, picked)


def compare(a: Part, b: Part) -> Comparison:
    """Scenarios are paired by name. A side that has only one is set against each of the other's."""
    matched = [*_matched(a, b)]
    sound = [(one, other) for one, other in matched if one.valid and other.valid]
    pairs = [
        Pair(
            one,
            other,
            [*_figures(one, other, a.source.path.resolve() == b.source.path.resolve())],
            explain.changes(explain.stored(a.source, one), explain.stored(b.source, other)),
        )
        for one, other in sound
    ]
    pairs = [each for each in pairs if each.figures]
    differences = {(key, repr(x), repr(y)): (key, x, y) for p in pairs for key, x, y in _differences(a, b, p)}
    found = [*differences.values()]
    return Comparison(a, b, pairs, found, [*_warnings(a, b, pairs, found)])


def _matched(a: Part, b: Part) -> Iterator[tuple[Pool, Pool]]:
    def place(pool: Pool) -> tuple[str, str | None]:
        return pool.scenario, pool.cell if pool.parameters else None  # repetitions alone also give a cell

    alone = any(len({*map(place, part.pools)}) == 1 for part in (a, b))
    named = {*map(place, a.pools)} & {*map(place, b.pools)}
    by_place: dict[object, list[Pool]] = {}
    any_with_any = alone and (a.picked or b.picked or not named)
    for pool in a.pools:
        by_place.setdefault(None if any_with_any else place(pool), []).append(pool)
    for other in b.pools:
        rivals = by_place.get(None if any_with_any else place(other), [])
        alike = [one for one in rivals if one.task == other.task]
        # Instances that the user has not named are called after their mode.
        yield from ((one, other) for one in alike or rivals if alike or one.part == other.part)


def _figures(a: Pool, b: Pool, one_run: bool) -> Iterator[Figure]:
    for metric in (each for each in METRICS if a.of(each) and b.of(each)):
        for name, percent in PERCENTS.items():
            old, new = (intervals.estimate(pool, Statistic(metric, percent)) for pool in (a, b))
            if old and new:
                # Only within one run do repetitions of the same number share a boot.
                sides = (
                    (new, old) if one_run else (replace(new, repetitions={}), replace(old, repetitions={}))
                )
                yield Figure(metric, name, old.value, new.value, intervals.ratio(*sides))
        old_ns, new_ns = (pool.distribution(metric).max_ns for pool in (a, b))
        if old_ns is not None and new_ns is not None:
            yield Figure(metric, MAXIMUM, old_ns, new_ns, intervals.ratio(Estimate(new_ns), Estimate(old_ns)))


def _differences(a: Part, b: Part, pair: Pair) -> Iterator[tuple[str, Any, Any]]:
    if a.source.run and b.source.run:
        ours, theirs = _facts(a.source, pair.a), _facts(b.source, pair.b)
        # One side's options say nothing if the other's are unknown.
        configs = [
            run.kernel_configs.get(facts.pop("kernel_config", ""))
            for run, facts in ((a.source.run, ours), (b.source.run, theirs))
        ]
        if configs[0] and configs[1] and configs[0] != configs[1]:
            ours, theirs = ours | _options(configs[0]), theirs | _options(configs[1])
        yield from ((k, ours.get(k), theirs.get(k)) for k in ours | theirs if ours.get(k) != theirs.get(k))


def _options(config: str) -> dict[str, str]:
    lines = (line.partition("=") for line in config.splitlines())
    return {f"{CONFIG}{name}": value for name, _, value in lines}


def _facts(source: Source, pool: Pool) -> dict[str, Any]:
    """All that is recorded of the system under a scenario, and of what it was asked to do, by dotted keys."""
    assert source.run
    record = pool.records[0]
    system = source.run.environment.model_dump()
    for key, value in record.system.items():
        (system if key in system else system["tuning"])[key] = value
    system["profile"] = record.boot.profile or system["profile"]
    system["tuning"] |= {each.name: each.value or "on" for each in record.tuning if each.in_force}
    # Of an argument that is given twice, the kernel takes the later.
    words = (word.partition("=") for word in (system["cmdline"] or "").split())
    system["cmdline"] = {name: name + equals + value for name, equals, value in words}
    asked = record.set_up(Mark.LABEL)
    for key in ("parameters", "boot", "tuning_request"):  # what came of them is above
        del asked[key]
    return dict(_flat(system | {"rtcbench": source.run.rtcbench, _ASKED[:-1]: asked}))


def _flat(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The members of a list of records share their keys, which keeps 256 alike instances to one line."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flat(each, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        members = [dict(_flat(each, path)) for each in value]
        yield f"{path}.number", len(value)
        for key in dict.fromkeys(key for each in members for key in each):
            kinds = list({repr(each.get(key)): each.get(key) for each in members}.values())
            yield key, kinds[0] if len(kinds) == 1 else kinds
    elif value not in (None, []):
        yield path, value


def _warnings(a: Part, b: Part, pairs: list[Pair], differences: list[tuple[str, Any, Any]]) -> Iterator[str]:
    sources = list({part.source.path.resolve(): part.source for part in (a, b)}.values())
    if caution := validity.incomparable(sources):
        yield caution
    work = (f"{_ASKED}instances.task.", f"{_ASKED}instances.program.command", f"{_ASKED}trace")
    if unlike := dict.fromkeys(key.removeprefix(_ASKED) for key, *_ in differences if key.startswith(work)):
        yield f"The two did not do the same, so a ratio is not the system's alone: {', '.join(unlike)}."
    paired = {pool for pair in pairs for pool in (pair.a, pair.b)}
    for letter, part in (("A", a), ("B", b)):
        if invalid := [each.name for each in part.pools if not each.valid]:
            yield f"Invalid in {letter}, and so not compared: {', '.join(invalid)}."
        if lone := [each.name for each in part.pools if each.valid and each not in paired]:
            yield f"Only in {letter}, or with no figure in common: {', '.join(lone)}."
    if any(source.clock != "virtual" for source in sources) and any(len(each.records) < 2 for each in paired):
        yield "With one repetition, an interval leaves out the variation from boot to boot."
    for source in sources:
        yield from (*source.warnings, *validity.changed_files(source))
