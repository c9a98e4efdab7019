"""The whole gate: whether a run is valid and within its limits, and the verdict on it."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from rtcbench.analysis import explain, validity
from rtcbench.analysis.distribution import Distribution
from rtcbench.analysis.load import load_all
from rtcbench.analysis.notation import AT_LEAST
from rtcbench.analysis.series import Series, Source
from rtcbench.errors import InputError
from rtcbench.gate.checks import Check, Finding, Outcome, Verdict, worst
from rtcbench.gate.comparable import changes, listed, mixed, require_comparable
from rtcbench.gate.compare import Pair, compare, higher_maxima
from rtcbench.gate.limits import (
    FEWEST_SAMPLES,
    MISSED,
    Figure,
    LimitsFile,
    Rule,
    load_limits,
    matches,
    matching,
    time_text,
)
from rtcbench.gate.sides import Replicate, Scenario, Side

WHOLE_RUN = "(run)"
_MOST_CAUSES = 5

Results = str | PathLike[str] | Source
"""A run folder or another tool's file, by its path or already loaded."""


def gate(
    runs: Results | Sequence[Results],
    baseline: Results | Sequence[Results] = (),
    limits: str | PathLike[str] | LimitsFile | None = None,
    strict: bool = False,
) -> Verdict:
    """Hold the runs to a baseline, to limits or to both. With `strict`, every warning is a failure.

    Several runs on a side are replicates, or the shards of one. Raises InputError if there can be no verdict.
    """
    if not baseline and not limits:
        raise InputError("nothing to check: give --baseline RUN, --limits FILE or both")
    if not isinstance(limits, LimitsFile):
        limits = load_limits(Path(limits)) if limits else LimitsFile()
    if not (sources := _loaded(runs)):
        raise InputError("nothing to check: no run is given")
    return judge(sources, _loaded(baseline), limits, strict)


def _loaded(side: Results | Sequence[Results]) -> list[Source]:
    given = [side] if isinstance(side, str | PathLike | Source) else side
    paths = [Path(each) for each in given if not isinstance(each, Source)]
    return [each for each in given if isinstance(each, Source)] + load_all(paths)


def judge(
    runs: Sequence[Source], baselines: Sequence[Source], limits: LimitsFile, strict: bool = False
) -> Verdict:
    """The same, on what is loaded. Raises InputError if the sides or the limits do not fit together."""
    run, baseline = Side(runs), Side(baselines)
    require_comparable([baseline, run] if baselines else [run])
    _require_usable(baseline)
    # Runs that were cut down alike, on purpose, can still be compared. A limit is for the whole experiment.
    limited = any(rule.limits.model_fields_set or rule.instances for rule in limits.scenarios.values())
    excused = set() if limited else {gap for source in baselines for gap in validity.gaps(source)}
    checks = [*_run_failures(run, excused)]
    _require_fitting(limits, run, baseline, whole=not checks)
    pairs = []
    for name in run.scenarios | baseline.scenarios:
        checks.append(Check(name, "validity", "valid results", _validity(run.scenarios.get(name))))
        if checks[-1].outcome != Outcome.FAILED:
            scenario = run.scenarios[name]
            rules = [*matching(limits.scenarios, scenario.names)]
            checks += check_limits(scenario, rules)
            if name in baseline.scenarios:
                pairs.append(Pair(baseline.scenarios[name], scenario, rules))
    compared = [*compare(pairs, run.clock == "virtual", limits.false_alarm_rate)]
    checks += [*compared, *_nothing_compared(compared)]
    if all(check.kind == "validity" and check.outcome == Outcome.PASSED for check in checks):
        cause = "every tolerance is off" if baselines else "there is no --baseline"
        raise InputError(f"nothing to check: no limit is set, and {cause}")
    warnings = [*_warnings(run, baseline, excused), *_unchecked(checks)]
    warnings += [each for pair in pairs for each in higher_maxima(pair, run.clock == "virtual")]
    return Verdict(
        runs[0].label,
        _method(run, baseline, limits),
        (*checks, *warnings) if strict else tuple(checks),
        tuple(changes(baseline, run)) if baselines else (),
        (*_causes(pairs, compared), *_notes(run, baseline, checks)),
        () if strict else tuple(map(_warning_text, warnings)),
    )


def _warnings(run: Side, baseline: Side, excused: set[str]) -> Iterator[Check]:
    def warning(scenario: str, subject: str, text: str) -> Check:
        return Check(scenario, "warning", subject, Finding(Outcome.FAILED, text))

    failed = tuple(gap for source in run.sources for gap in validity.gaps(source) if gap not in excused)
    for source in {source.path: source for source in (*run.sources, *baseline.sources)}.values():
        yield from (warning(WHOLE_RUN, "files as recorded", each) for each in validity.changed_files(source))
        unsaid = (each for each in source.warnings if not each.endswith(failed))
        yield from (warning(WHOLE_RUN, "input", f"{source.path}: {each}") for each in unsaid)
    for name, scenario in run.scenarios.items():
        texts = (text for each in scenario.given if each.record for text in each.record.warnings)
        yield from (warning(name, "measurement", text) for text in dict.fromkeys(texts))


def _unchecked(checks: Sequence[Check]) -> Iterator[Check]:
    """A scenario that is added to an experiment must not pass for ever unseen."""
    judged = {each.scenario for each in checks if each.kind != "validity" or each.outcome > Outcome.PASSED}
    for name in (each.scenario for each in checks if each.scenario not in judged):
        yield Check(
            name, "warning", "not checked", Finding(Outcome.FAILED, "no limit or baseline applies to it")
        )


def _warning_text(check: Check) -> str:
    return f"{check.scenario}, {check.figure}: " * (check.scenario != WHOLE_RUN) + check.finding.text


def _require_usable(baseline: Side) -> None:
    for source in baseline.sources:
        for gap in validity.gaps(source) if source.run and source.run.shard else ():
            raise InputError(f"the baseline cannot be used: {source.path} is incomplete: {gap}")
    for scenario in baseline.scenarios.values():
        for replicate in scenario.invalid:
            raise InputError(
                f"the baseline cannot be used: in {replicate.origin}, {scenario.name} is invalid: "
                f"{replicate.reason}. Finish it with --resume, or record it again."
            )


def _require_fitting(limits: LimitsFile, run: Side, baseline: Side, whole: bool) -> None:
    """A limit that applies to nothing would pass for ever. A run that is not `whole` fails as it is."""
    if limits.clock and limits.clock != run.clock:
        found = f"has the {run.clock} clock" if run.clock else "does not record its clock"
        raise InputError(f"the limits are for the {limits.clock} clock, and {run.sources[0].path} {found}")
    known = baseline.scenarios | run.scenarios
    for pattern, rule in limits.scenarios.items() if whole else ():
        matched = [scenario for scenario in known.values() if matches(pattern, scenario.names)]
        if not matched:
            raise InputError(f"the limits name scenario {pattern}, but the scenarios are {', '.join(known)}")
        given = [one for each in matched for one in each.given]
        names = [*{name: None for one in given for part in one.parts for name in one.names_of(part)}]
        for instance in (instance for instance in rule.instances if not matches(instance, names)):
            raise InputError(
                f"the limits name instance {instance} of {pattern}, but its instances are {', '.join(names)}"
            )


def _run_failures(run: Side, excused: set[str]) -> Iterator[Check]:
    for source in run.sources:
        gaps = "; ".join(gap for gap in validity.gaps(source) if gap not in excused)
        if reason := (source.run and source.run.failure) or gaps:
            finding = Finding(Outcome.FAILED, f"{source.path} is incomplete: {reason}")
            yield Check(WHOLE_RUN, "validity", "finished", finding)


def _validity(scenario: Scenario | None) -> Finding:
    if not scenario:
        return Finding(Outcome.FAILED, "missing: the baseline has this scenario, and the run does not")
    for replicate in scenario.given:
        if reason := replicate.reason or next(_denied(replicate), None):
            where = f" in {replicate.origin}" if len(scenario.given) > 1 else ""
            return Finding(Outcome.FAILED, f"invalid{where}: {reason}")
    # Noise is counted in gaps, of which a quiet machine has few however long it is watched.
    instances = (series for each in scenario.replicates for series in each.instances.values())
    counts = [series.distribution.count for series in instances if series.metric != "noise"]
    if short := [count for count in counts if 0 < count < FEWEST_SAMPLES]:
        text = f"too few samples: an instance has {min(short)}, and any verdict takes {FEWEST_SAMPLES}"
        return Finding(Outcome.UNPROVEN, text)
    return Finding(Outcome.PASSED, "every instance has all its samples")


def _denied(replicate: Replicate) -> Iterator[str]:
    """The run's own verdict covers these. They cost little to check again, and a lost policy can be fast."""
    for instance in replicate.record.instances if replicate.record else ():
        task, got = instance.task, instance.granted
        if got and (got.policy, got.priority) != (task.policy, task.priority):
            asked = f"{task.policy} {task.priority}"
            yield f"{instance.name} asked for {asked}, but got {got.policy} {got.priority}"
        if got and got.inband_switches:
            yield f"{instance.name} left EVL's out-of-band stage {got.inband_switches} times"


def _nothing_compared(checks: Sequence[Check]) -> Iterator[Check]:
    timed = [check for check in checks if check.figure != MISSED]
    done = {check.scenario for check in timed if check.outcome != Outcome.SKIPPED}
    for name in dict.fromkeys(check.scenario for check in timed if check.scenario not in done):
        yield Check(name, "baseline", "every figure", Finding(Outcome.UNPROVEN, "none could be compared"))


def _method(run: Side, baseline: Side, limits: LimitsFile) -> str:
    if not baseline.sources:
        return "Held to absolute limits only."
    if run.clock == "virtual":
        return "Compared directly with the baseline, since the virtual clock repeats."
    return (
        "Compared with the baseline run by run, "
        f"with a {limits.false_alarm_rate * 100:g}% chance of a false alarm over the whole gate."
    )


def _notes(run: Side, baseline: Side, checks: Sequence[Check]) -> Iterator[str]:
    if baseline.sources and (new := [name for name in run.scenarios if name not in baseline.scenarios]):
        yield f"Not in the baseline, so not compared: {', '.join(new)}."
    if better := {check.scenario: None for check in checks if check.finding.improved}:
        yield f"Better than the baseline in {', '.join(better)}. Record a new one to keep the gain."
    for word, side in (("baseline", baseline), ("run", run)):
        if differing := mixed(side):
            yield f"The {word}'s folders differ among themselves in: {', '.join(differing)}."
        if baseline.sources and run.clock == "host" and any(map(_shares_a_boot, side.scenarios.values())):
            yield f"The {word}'s repetitions share a boot, so a boot's own level can look like a change."
        copies = {
            f"{each.origin} repeats {first.origin}": None
            for scenario in side.scenarios.values()
            for each, first in scenario.originals.items()
            if each is not first and not each.reason
        }
        if copies:
            yield f"Runs with the same samples count as one. In the {word}, {listed([*copies])}."


def _causes(pairs: Sequence[Pair], compared: Sequence[Check]) -> Iterator[str]:
    """Where a scenario that got slower has gained instructions, if both sides had `explain`."""

    def explained(scenario: Scenario) -> list[explain.Explained]:
        source, record = scenario.given[0].source, scenario.given[0].record
        pools = (pool for pool in source.scenarios if any(each is record for each in pool.records))
        return [each for pool in pools for each in explain.stored(source, pool)]

    failed = {check.scenario for check in compared if check.outcome == Outcome.FAILED}
    for pair in (each for each in pairs if each.new.name in failed):
        found = explain.changes(explained(pair.old), explained(pair.new))
        if more := [f"{name} +{b - a:,.0f}" for name, a, b in found if b > a][:_MOST_CAUSES]:
            yield f"A typical wake-up of {pair.new.name} has more instructions in: {', '.join(more)}."


def _shares_a_boot(scenario: Scenario) -> bool:
    boots = [each.record.boot_id for each in scenario.replicates if each.record and each.record.boot_id]
    return len(set(boots)) < len(boots)


class _Held(NamedTuple):
    replicate: Replicate
    instance: str
    part: Distribution
    limit_ns: int


def check_limits(scenario: Scenario, rules: Sequence[Rule]) -> Iterator[Check]:
    """One check for each figure that `rules` limit, weakest rule first. It speaks of the worst instance.

    Each run is judged on its own, so that a bad one cannot hide. Only their numbers of samples add up.
    """
    held: dict[Figure, dict[object, list[_Held]]] = {}
    misses: dict[str, list[tuple[str, Finding]]] = {}
    for replicate in scenario.given:
        for role, names in replicate.roles.items():
            for place, name in enumerate(names):
                layers = [rule.limits for rule in rules]
                layers += [
                    one for rule in rules for one in matching(rule.instances, replicate.names_of(name))
                ]
                limited = {figure: ns for layer in layers for figure, ns in layer.figures().items()}
                for figure, limit_ns in limited.items():
                    part = replicate.distribution(name, figure.metric)
                    slot = held.setdefault(figure, {}).setdefault((role, place, limit_ns), [])
                    slot.append(_Held(replicate, name, part, limit_ns))
                if most := [layer.missed for layer in layers if layer.limits_misses]:
                    finding = _missed(replicate.instances[name], most[-1])
                    misses.setdefault(name, []).append((replicate.origin, finding))
    for figure in sorted(held, key=lambda each: each.order):
        findings: dict[str, list[tuple[str, Finding]]] = {}
        for slot in held[figure].values():
            samples = sum({scenario.originals[each.replicate]: each.part.count for each in slot}.values())
            for each in slot:
                finding = _judge(figure, each.limit_ns, each.part, samples)
                findings.setdefault(each.instance, []).append((each.replicate.origin, finding))
        yield Check(scenario.name, "limit", figure.name, _worst_instance(findings))
    if misses:
        yield Check(scenario.name, "limit", MISSED, _worst_instance(misses))


def _worst_instance(findings: dict[str, list[tuple[str, Finding]]]) -> Finding:
    return worst([(name, worst(runs)) for name, runs in findings.items()])


def _judge(figure: Figure, limit_ns: int, distribution: Distribution, samples: int) -> Finding:
    limit = f"the limit of {time_text(limit_ns)}"
    if not (reading := figure.read(distribution)):
        return Finding(Outcome.UNPROVEN, f"the source does not give this figure, so it cannot meet {limit}")
    value, margin_ns = AT_LEAST * reading.at_least + time_text(reading.value_ns), reading.value_ns - limit_ns
    if margin_ns > 0:
        return Finding(Outcome.FAILED, f"{value} is above {limit}", margin_ns)
    if 0 < samples < figure.samples_needed:
        lack = f"too few samples: {samples:,} where it takes {figure.samples_needed:,}"
        return Finding(Outcome.UNPROVEN, f"{lack} to show that {value} keeps {limit}", margin_ns)
    if reading.most_ns is None or reading.most_ns > limit_ns:
        cause = "the histogram does not hold the value itself"
        if not reading.at_least:
            cause = f"the source rounds down to steps of {time_text(distribution.resolution_ns)}"
        return Finding(Outcome.UNPROVEN, f"{value} may be above {limit}: {cause}", margin_ns)
    return Finding(Outcome.PASSED, f"{value} is within {limit}", margin_ns)


def _missed(series: Series, limit: int) -> Finding:
    if series.missed is None:
        return Finding(Outcome.UNPROVEN, "the source does not count missed deadlines")
    outcome, word = (Outcome.FAILED, "above") if series.missed > limit else (Outcome.PASSED, "within")
    return Finding(outcome, f"{series.missed:,} is {word} the limit of {limit:,}", series.missed - limit)
