"""One measured thread of a program: found, given its policy, read back, and written as a CSV."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rtcbench.agent import traits
from rtcbench.agent.job import Chain, Granted, Instance, Result, ScenarioError, Trace
from rtcbench.agent.program import chains, evl, header, jobs
from rtcbench.agent.program.running import Running


class Watched:
    """`sources` has its jobs by each method, the one that gives its CSV first.

    `lives` has the same thread of each start of the program, and `present` the one that runs, if any does.
    """

    def __init__(self, instance: Instance, running: Running) -> None:
        self.name, self.watch, self.running = instance["name"], instance["watch"], running
        self.sources: dict[str, Iterable[jobs.Job]] = {}
        self.log: header.AnyLog | None = None
        self.tid = self.start_ns = 0
        self.spikes: list[tuple[int, int, int, str]] = []
        self._instance, self._logs = instance, running.logs
        self._cpu = instance["cpu"] or 0
        self._out_of_band = traits.backend(instance["backend"]).out_of_band
        self._evl: Path | None = None
        self.lives = [self]
        self.present: Watched | None = self

    @property
    def measured(self) -> bool:
        return self.watch["method"] in ("kernel", "header", "both")

    @property
    def traced(self) -> bool:
        return self.watch["method"] in ("kernel", "both")

    def lack(self) -> str | None:
        """Look for the thread. None once it is found, or else what is amiss, with {} for the time waited."""
        every, wanted = self.running.threads(), self.watch["thread"]
        fitting = [each for each in every if wanted in (None, each.number, each.name)]
        listed = ", ".join(f"{each.number} {each.name}" for each in every[:20])
        if wanted and len(fitting) != 1:
            lack = (
                f"had several threads named {wanted}, so give an ID,"
                if fitting
                else f"had no thread {wanted}"
            )
            return f"{lack} within {{}}. Its threads are {listed}"
        if self._logs and self.measured:
            claims = ((log, each) for log in self._logs for each in fitting if each.inner == log.thread())
            self.log, claimer = next(claims, (None, None))
            fitting = [claimer] if claimer else []
        elif self.running.under_rt_admit and not wanted:
            # rt-admit's child has the reservation by the time that it becomes the program.
            fitting = [each for each in fitting if each.inner != 1 and each.name != "rt-admit"]
        if not fitting:
            return f"did not call rtcbench_open within {{}}. Its threads are {listed}"
        self.tid = fitting[0].tid
        if self._out_of_band and self.measured:
            self._evl = evl.attached(self.tid)
            return None if self._evl else "did not attach its thread to EVL within {}"
        return None

    def settle(self) -> Granted:
        """Give it what its task says, and return what it has."""
        changes: list[str] = []
        # A tenant has what rt-admitd gave it. Anything more would be missing from its books.
        only_gated = self.running.program.get("turn") and "reservation" not in self._instance
        if self.measured and not ((self.running.under_rt_admit and not only_gated) or self._evl):
            policy, watch = self._instance["policy"], self.watch
            reservation = (watch["budget_ns"] or 0, watch["deadline_ns"], watch["period_ns"])
            try:
                changes = self.running.schedule(
                    self.tid, policy, self._instance["priority"], self._cpu, reservation
                )
            except OSError as error:
                raise ScenarioError(
                    f"could not be given the policy {policy} on CPU {self._cpu}: {error}"
                ) from None
        granted = self._granted() | self.running.place(self.tid)
        self.at_end = granted | {"page_faults": None, "inband_switches": None}
        return granted | {"changes": changes} if changes and "units" in self.running.program else granted

    def claim_like(self, first: "Watched") -> None:
        """For one that ended before it was found: its log is the one that a thread of the same ID claimed."""
        inner = first.log and first.log.thread()
        self.log = self.log or next((log for log in self._logs if inner and log.thread() == inner), None)

    def open(self) -> None:
        """Just before its window."""
        self._before = self._counts()

    def close(self) -> None:
        """Just after its window."""
        if self.present is not self:  # counts from two processes have no difference
            if self.present:
                self.at_end = self.at_end | self.present._granted()
            return
        faults, switches = (now - then for now, then in zip(self._counts(), self._before, strict=True))
        self.at_end = self._granted() | {
            "page_faults": faults,
            "inband_switches": switches if self._evl else None,
        }

    def save(self, folder: Path, trace: Trace | None) -> tuple[int, list[str]]:
        """Write its CSV. Returns the number of rows, and what to warn of."""
        if switches := self.at_end["inband_switches"]:
            raise ScenarioError(f"left EVL's out-of-band stage {switches} times")
        for method in self.sources if len(self.lives) > 1 or not self.present else ():
            found = (each.log if method == "header" else each.sources.get(method) for each in self.lives)
            end_ns = self.start_ns + self.watch["duration_ns"]
            self.sources[method] = jobs.Joined([*filter(None, found)], None if self.present else end_ns)
        first, *second = self.sources.values()
        seen = (lambda job: self._note(job, trace)) if trace else None
        written = self._write(
            folder / f"{self.name}.csv", jobs.within(first, self.start_ns, self.watch), seen
        )
        assert written
        warnings = [None if "lives" in self._instance else jobs.odd_pace(written.rows, self.watch)]
        if len(self.lives) > 1 and self.watch["method"] == "kernel":
            warnings.append(
                "is traced only once a new start of it is found, so a gap there is an upper bound"
            )
        if written.unreleased and self.log:
            warnings.append(
                f"gave rtcbench_begin NULL and consumed no new stamp in {written.unreleased:,} jobs, "
                "whose wake-up is unknown and reads as 0"
            )
        if not self.at_end["memory_locked"]:
            warnings.append("does not lock its memory, so a page fault can delay any job")
        for traced in second:
            (folder / "files").mkdir(exist_ok=True)
            other = self._write(folder / f"files/{self.name}.kernel.csv", jobs.alongside(traced, written))
            if (count := other.rows if other else 0) != written.rows:
                warnings.append(
                    f"made {written.rows:,} jobs by the header, but {count:,} by the kernel's events"
                )
        return written.rows, [f"{self.name} {text}" for text in warnings if text]

    def stage(self, method: str | None = None) -> chains.Stage:
        source = self.sources[method] if method else next(iter(self.sources.values()))
        return chains.Stage(
            self.name, self.tid, self.log.number if self.log else -1, self._cpu, self.watch, source
        )

    def _write(
        self, path: Path, some: Iterator[jobs.Job], seen: Callable[[jobs.Job], None] | None = None
    ) -> jobs.Written | None:
        return jobs.write(path, jobs.with_misses(some, self.start_ns, self.watch), self._cpu, seen)

    def _note(self, job: jobs.Job, trace: Trace) -> None:
        over_ns = job.end_ns if trace["metric"] == "response" else job.start_ns
        if (size_ns := over_ns - job.release_ns) > trace["threshold_ns"]:
            keep = heapq.heappushpop if len(self.spikes) == trace["keep"] else heapq.heappush
            keep(self.spikes, (size_ns, job.release_ns, over_ns, self.name))

    def _granted(self) -> Granted:
        return self.running.granted(self.tid) | (evl.granted(self._evl) if self._evl else {})

    def _counts(self) -> tuple[int, int]:
        return self.running.page_faults(self.tid), evl.inband_switches(self._evl) if self._evl else 0


def save_chain(chain: Chain, threads: list[Watched], folder: Path, result: Result) -> None:
    """Write its CSV, and a second one if all its threads were measured in both ways."""
    name, start_ns = chain["name"], threads[0].start_ns
    rows, stages = chains.write(folder / f"{name}.csv", chain, [each.stage() for each in threads], start_ns)
    result["samples"][name] = rows
    result.setdefault("stages", {})[name] = stages
    if all(len(each.sources) > 1 for each in threads):
        traced = [each.stage("kernel") for each in threads]
        seen, _ = chains.write(folder / f"files/{name}.kernel.csv", chain, traced, start_ns)
        if abs(seen - rows) > 1:  # a release that is near the window's edge can fall on either side
            result["warnings"].append(
                f"{name} has {rows:,} rows by the header, but {seen:,} by the kernel's events"
            )
