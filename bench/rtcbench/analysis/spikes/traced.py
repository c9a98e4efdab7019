"""The spikes of each traced scenario: counted in its samples, explained from its trace, and put in words."""

import functools
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from rtcbench.agent import traits
from rtcbench.agent.trace import INDEX_FILE, TRACE_FILE
from rtcbench.analysis import csvfile, notation
from rtcbench.analysis.series import Pool, Series, Source
from rtcbench.analysis.spikes import blame
from rtcbench.analysis.spikes.blame import FAIR_SERVER, SEVERAL, Holder, Job, Share
from rtcbench.analysis.spikes.tracefile import Index, Task, TraceFile
from rtcbench.errors import InputError
from rtcbench.runfolder.model import ScenarioRecord
from rtcbench.runfolder.spec import TraceRecord
from rtcbench.units import format_duration

METRICS = {"wakeup": "wake-up", "exec": "execution time", "response": "response time"}
HOST_CLOCK = (
    "Under the host's clock, time that the host takes from the emulator is charged to whatever the guest "
    "was running."
)
_FAIR_SERVER_CURE = (
    "The fair server runs ordinary tasks that got under 5% of a CPU ahead of every FIFO and RR task, and "
    "`no-throttling` leaves it on. Leave them 5%, keep them off this CPU, or give `tuning: [no-fair-server]`."
)


@dataclass(frozen=True)
class Spike:
    """One job above the threshold. `release_ns` is also its time in the trace."""

    instance: str
    repetition: int
    iteration: int
    release_ns: int
    size_ns: int
    shares: list[Share]
    timeline: Sequence[Share] = ()

    @property
    def cause(self) -> Share:
        return blame.cause(self.shares)


@dataclass
class Traced:
    """One scenario with all its repetitions. `count` is of all spikes; `spikes` are those with a trace."""

    pool: Pool
    trace: TraceRecord
    jobs: int = 0
    count: int = 0
    largest_untraced_ns: int = 0
    spikes: list[Spike] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def by_cause(self) -> dict[Holder, list[Spike]]:
        """The cause of the worst spike first, and the worst of each cause first."""
        groups: dict[Holder, list[Spike]] = {}
        for spike in self.spikes:
            groups.setdefault(spike.cause.holder, []).append(spike)
        return groups


@functools.lru_cache(maxsize=16)
def traced(source: Source) -> list[Traced]:
    """The traced scenarios that have a valid repetition."""
    found, kernel = [], source.run and source.run.environment.kernel
    for pool in source.scenarios:
        records = [record for record in pool.records if record.repetition not in pool.reasons]
        if records and records[0].trace:
            found.append(result := Traced(pool, records[0].trace))
            for record in records:
                _add(result, source.path, record, kernel or "")
            result.spikes.sort(key=lambda spike: -spike.size_ns)
    return found


def _add(result: Traced, folder: Path, record: ScenarioRecord, kernel: str) -> None:
    try:
        index, trace = _read(result, folder, record)
    except (OSError, ValueError, struct.error) as error:
        cause = f"{INDEX_FILE} is damaged" if isinstance(error, ValidationError) else error
        result.problems.append(f"The trace of repetition {record.repetition} cannot be read: {cause}.")
        index, trace = Index(spikes=[], interrupts={}), None
    threads = (each for each in result.pool.of("exec") if not (each.record and each.record.through))
    for series in (each for each in threads if each.repetition == record.repetition):
        kept = {each.release_ns: each for each in index.spikes if each.instance == series.instance}
        result.jobs += series.distribution.count
        evl = bool(series.record and traits.backend(series.record.task.backend).out_of_band)
        try:
            jobs = [*_kept_jobs(result, folder, series, [*kept])]
        except (InputError, KeyError) as error:  # a spreadsheet can have dropped or rounded release_ns
            result.problems.append(f"The spikes of {series.instance} cannot be counted: {error}.")
            continue
        for iteration, job in jobs if trace else ():
            assert trace
            parts = blame.timeline(trace, kept[job.release_ns], job, index.interrupts, evl, kernel)
            size_ns, shares = job.over_ns - job.release_ns, blame.totals(parts, job)
            spike = Spike(
                series.instance,
                record.repetition,
                iteration,
                job.release_ns,
                size_ns,
                shares,
                () if evl else parts,
            )
            result.spikes.append(spike)


def _read(result: Traced, folder: Path, record: ScenarioRecord) -> tuple[Index, TraceFile | None]:
    found = next((path for path in map(Path, record.attachments) if path.name == INDEX_FILE), None)
    if not found:
        raise ValueError(f"the run has no {INDEX_FILE}")
    index = Index.model_validate_json((folder / found).read_bytes())
    if not index.spikes:
        return index, None
    trace = TraceFile(folder / found.with_name(TRACE_FILE), index.sha256)
    result.files.append(str(found.with_name(TRACE_FILE)))
    return index, trace


def _kept_jobs(
    result: Traced, folder: Path, series: Series, releases_ns: Sequence[int]
) -> Iterator[tuple[int, Job]]:
    """Count the instance's spikes into `result`, and yield those that were kept, each with its number."""
    whole_job = result.trace.metric == "response"
    median = series.distribution.percentile(50)
    usual_ns = median.value_ns if median and whole_job else 0
    path = folder / str(series.record and series.record.csv)
    for chunk in csvfile.read_chunks(path, ("iteration", "release_ns", "wakeup_ns", "exec_ns")):
        sizes_ns = chunk["wakeup_ns"] + chunk["exec_ns"] * whole_job
        rows = np.flatnonzero(sizes_ns > result.trace.threshold_ns)
        kept = np.isin(chunk["release_ns"][rows], releases_ns)
        result.count += len(rows)
        result.largest_untraced_ns = int(sizes_ns[rows[~kept]].max(initial=result.largest_untraced_ns))
        for row in rows[kept]:
            release_ns = int(chunk["release_ns"][row])
            start_ns, over_ns = (release_ns + int(each[row]) for each in (chunk["wakeup_ns"], sizes_ns))
            yield int(chunk["iteration"][row]), Job(release_ns, start_ns, over_ns, usual_ns)


def holder(who: Holder) -> str:
    if (
        opening := {"task": "", "lock": "a lock held by ", "late timer": "a late timer under "}.get(who.kind)
    ) is not None:
        return f"{opening}task {who.name}{_whose(who.name, who.task)}"
    words = {
        "interrupt": f"interrupt {who.name}",
        "itself": "the task itself",
        "several": "several causes",
        "fair server": "the kernel's fair server",
    }
    return words.get(who.kind, who.kind)


def _whose(comm: str, task: Task | None) -> str:
    if not task or task.ended:
        return ", which ended before its container could be looked up" if task else ", of unknown container"
    words = f" of {task.process}" if task.process not in (None, comm) else ""
    if task.container:
        return f"{words} in container {task.container}" + f" of user {task.user}" * (
            task.user not in (None, "root")
        )
    return words + (f" (instance {task.instance})" if task.instance else "") + ", outside any container"


def held(spike: Spike) -> list[str]:
    """The cause, and each other holder of a tenth or more of the delay, with their times."""
    total_ns = sum(share.time_ns for share in spike.shares)
    shown = [share for share in spike.shares if 10 * share.time_ns >= total_ns] or spike.shares[:3]
    lines = [_share(share) for share in shown]
    return (
        [f"{holder(SEVERAL)}, among {len(spike.shares)}", *lines] if spike.cause.holder == SEVERAL else lines
    )


def _share(share: Share) -> str:
    detail = f" ({share.detail})" if share.detail else ""
    return f"{notation.microseconds(share.time_ns)} µs {holder(share.holder)}{detail}"


def job(found: Traced, spike: Spike) -> str:
    repetition = f", repetition {spike.repetition}" * (len(found.pool.records) > 1)
    return f"{spike.instance}{repetition}, job {spike.iteration}"


def trace_time(spike: Spike) -> str:
    """In seconds, as KernelShark shows it."""
    return f"{spike.release_ns // 10**9}.{spike.release_ns % 10**9 // 1000:06d}"


def headline(found: Traced) -> str:
    above = f"a {METRICS[found.trace.metric]} above {format_duration(found.trace.threshold_ns)}"
    return f"{found.count:,} of {found.jobs:,} jobs had {above}" if found.count else f"no job had {above}"


def notes(source: Source, found: Traced) -> Iterator[str]:
    yield from found.problems
    if untraced := found.count - len(found.spikes):
        largest = notation.microseconds(found.largest_untraced_ns)
        yield f"{untraced:,} of the spikes, the largest {largest} µs, have no trace and are unexplained."
    if FAIR_SERVER in found.by_cause():
        yield _FAIR_SERVER_CURE
    if found.spikes and source.run and source.run.environment.emulated and source.clock == "host":
        yield HOST_CLOCK
    if found.files:
        yield f"For KernelShark: {', '.join(found.files)}"
