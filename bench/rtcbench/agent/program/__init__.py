"""Measure users' own programs. docs/applications.md says what is measured."""

import contextlib
import functools
import json
import os
import select
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from rtcbench.agent import traits
from rtcbench.agent.barrier import readable
from rtcbench.agent.job import Instance, Program, Result, Scenario, ScenarioError, Watch, stage
from rtcbench.agent.modes import Mode, excused
from rtcbench.agent.modes.container import Container
from rtcbench.agent.program import events, header, jobs
from rtcbench.agent.program.contained import Contained, Unit
from rtcbench.agent.program.lifecycle import Life, Lifecycle
from rtcbench.agent.program.plain import Plain
from rtcbench.agent.program.running import Running
from rtcbench.agent.program.survey import Survey
from rtcbench.agent.program.thread import Watched, save_chain
from rtcbench.agent.settings import budgets

_THREAD_LIMIT_S = 60
_LOOK_EVERY_S, _HURRIEDLY_S = 0.5, 0.01
_BEFORE_START_NS = 3 * 10**9  # the most that the shared start is ahead, besides the warm-up
_AHEAD_NS = 20_000_000  # the counts are read so long before a window, to keep the reading out of it


class Programs:
    """All of a scenario's, as one `Party` at the barrier. They run from `launch` until `collect`."""

    def __init__(
        self, scenario: Scenario, folder: Path, mode_of: Callable[[str], Mode], result: Result
    ) -> None:
        self.threads: list[Watched] = []
        self._scenario, self._folder, self._mode_of, self._result = scenario, folder, mode_of, result
        self._stack = contextlib.ExitStack()
        self.present: dict[str, Life] = {}
        self._members: dict[str, list[Instance]] = {}  # each program's threads, with its latest version
        self._latest: dict[str, Running] = {}
        self._running: dict[int, Running] = {}  # by a descriptor that becomes readable when it ends
        # Its events come in the order in which they happened.
        self._endings = self._stack.enter_context(select.epoll())
        self._trace: events.Trace | None = None
        self._failure: BaseException | None = None
        self._killed = self._saved = False
        self._chained = {name for chain in scenario.get("chains", ()) for name in chain["through"]}

    def launch(self, cgroups: Mapping[int | None, Path]) -> None:
        """Start them all, since one may wait for another, and only then look for their threads."""
        self._cgroups = cgroups
        for each in self._scenario["instances"]:
            if "watch" in each:
                self._members.setdefault(each["watch"]["instance"], []).append(each)
        for name, threads in self._members.items():
            stage(f"starting {name}", 600)
            with self._blamed(""):
                self._prepare_lives(threads[0])
                if not ("lives" in threads[0] and threads[0]["lives"]["dormant"]):
                    self.rely_on(life := self.begin(name, None))
                    if readable(self.fileno(), within_s=0):
                        raise ScenarioError(f"{name} has ended")
                    self.threads += [Watched(each, life.running) for each in threads]
        for thread in self.threads:
            with self._blamed(thread.name):
                self._await(thread, self.fileno(), _LOOK_EVERY_S)
                granted = self._result["granted"][thread.name] = thread.settle()
                mode = thread.running.first["mode"]
                if objection := self._mode_of(mode).objection(excused(granted, thread.running.program)):
                    raise ScenarioError(f"should be {mode}, but {objection}")
        # A guest's logs came with their numbers. Chains' threads get theirs first, so that those differ.
        logged = sorted(
            (t for t in self.threads if not t.running.quiet), key=lambda t: t.name not in self._chained
        )
        for number, log in enumerate(each.log for each in logged if each.log):
            log.number = min(number + 1, header.MOST_NUMBERS)
        self._prepare_trace()
        self._busy = self._stack.enter_context((self._folder / "busy").open("wb", buffering=0))

    def fileno(self) -> int:
        return self._endings.fileno()

    def send(self, line: str) -> None:
        start_ns = int(line.split()[1])
        agenda: list[tuple[int, Watched, Callable[[], None]]] = []
        for each in self.threads:
            each.start_ns = start_ns + each.watch["offset_ns"]
            with self._blamed(each.name):
                each.open()
            if each.running.quiet:
                continue
            agenda.append((each.start_ns - _AHEAD_NS, each, functools.partial(_open_in_time, each)))
            agenda.append((each.start_ns + each.watch["duration_ns"] + _AHEAD_NS, each, each.close))
        after_ns = max((chain["deadline_ns"] for chain in self._scenario.get("chains", ())), default=0)
        watches = [each["watch"] for threads in self._members.values() for each in threads]
        end_ns = (
            start_ns + after_ns + max(w["offset_ns"] + w["duration_ns"] + jobs.grace_ns(w) for w in watches)
        )
        offsets_ns = {running: running.clock_offset_ns() for running in self._running.values()}
        for each in self.threads:
            each.start_ns += offsets_ns[each.running]
        self._surveys = [Survey(each) for each in self._surveyed()]
        self._record(True)
        cancel = os.eventfd(0)
        self._stack.callback(os.close, cancel)
        watcher = threading.Thread(
            target=self._watch, args=(sorted(agenda, key=lambda a: a[0]), end_ns, cancel)
        )
        watcher.start()
        self._stack.callback(watcher.join)
        self._stack.callback(os.eventfd_write, cancel, 1)

    def last_words(self) -> ScenarioError:
        if not (ended := [self._running[pidfd] for pidfd, _ in self._endings.poll(0)]):
            return ScenarioError("a program ended just as an event was about to end it")
        first, *later = ended
        others = f" Then {' and '.join(each.name for each in later)} ended too." if later else ""
        return ScenarioError(
            f"{first.name} {first.last_words()}.{others} A measured program must run until it is stopped"
        )

    def spikes(self) -> list[tuple[int, int, int, str]]:
        """The worst jobs of each thread, for the trace. The programs run on, so that they can be named."""
        self._save()
        return [spike for thread in self.threads for spike in thread.spikes]

    def collect(self) -> None:
        """End the programs, and write their samples."""
        self._check()
        for survey in self._surveys:
            assert self._trace
            with self._blamed(survey.name):
                self._attachment(survey.file).write_text(json.dumps(survey.described(self._trace)))
        self._kill()
        self._save()

    def close(self) -> None:
        self._stack.close()

    def lifecycle(self) -> Lifecycle:
        """What does the events that name a program."""
        return Lifecycle(self)

    # These four are the `Keeper` that it needs.
    def begin(self, name: str, program: Program | None) -> Life:
        threads: list[Instance] = [
            each | {"program": program or each["program"]} for each in self._members[name]
        ]
        expected_jobs = max(map(self._expected_jobs, threads))
        running = _kind(threads[0])(
            threads, self._mode_of, expected_jobs, self._stack, self._latest.get(name)
        )
        self._latest[name] = running
        running.start(self._cgroups.get(threads[0]["cpu"]))
        self._stack.callback(self.keep_output, running)
        self._stack.callback(os.close, ended := running.watch_end())
        self._stack.callback(running.stop, ended)
        self._running[ended] = running
        return Life(running, ended)

    def follow(self, life: Life) -> None:
        firsts = [each for each in self.threads if each.running.name == life.running.name]
        later = [Watched(each, life.running) for each in self._members[life.running.name]]
        try:
            for first, thread in zip(firsts, later, strict=False):
                self._await(thread, life.ended, _HURRIEDLY_S)
                if thread.traced and self._trace:
                    self._trace.add(thread.tid)
                if thread.log and first.log:
                    thread.log.number = first.log.number
                    thread.log.record(True)
                thread.settle()
        except (ScenarioError, OSError) as error:
            ended = readable(life.ended, within_s=0.5)
            raise ScenarioError(f"the new version {life.running.last_words() if ended else error}") from None
        finally:
            for first, thread in zip(firsts, later, strict=False):
                thread.claim_like(first)
                first.lives.append(thread)

    def rely_on(self, life: Life) -> None:
        if (name := life.running.name) not in self.present:
            self._endings.register(life.ended, select.EPOLLIN)
        self.present[name] = life
        self._members[name] = [each | {"program": life.running.program} for each in self._members[name]]
        for first in (each for each in self.threads if each.running.name == name):
            first.present = next(each for each in first.lives if each.running is life.running)

    def release(self, name: str) -> Life:
        self._endings.unregister((life := self.present.pop(name)).ended)
        for first in (each for each in self.threads if each.running.name == name):
            first.present = None
        return life

    def _prepare_lives(self, first: Instance) -> None:
        """Load the images that it will need, and keep its share."""
        if "lives" not in first:
            return
        name, mode = first["watch"]["instance"], self._mode_of(first["mode"])
        later = (each["program"] for each in self._scenario["events"] if each["instance"] == name)
        for program in (each for each in (first["program"], *later) if each and "executable" not in each):
            loader = mode if isinstance(mode, Container) else self._mode_of(traits.UNPACKS)
            assert isinstance(loader, Container)
            loader.podman.load(program)
        if share_ppm := first["lives"]["kept_ppm"]:
            self._stack.enter_context(budgets.kept(name, mode.uid, first["cpu"] or 0, share_ppm))

    def _expected_jobs(self, instance: Instance) -> int:
        """With their stamps. It is recorded for as long as the scenario lasts."""
        watches = [each["watch"] for each in self._scenario["instances"] if "watch" in each]
        length_ns = max(each["offset_ns"] + each["duration_ns"] + jobs.grace_ns(each) for each in watches)
        length_ns = max(length_ns, round(self._scenario["nominal_s"] * 1e9))
        length_ns += max((chain["deadline_ns"] for chain in self._scenario.get("chains", ())), default=0)
        return (_BEFORE_START_NS + self._scenario["lead_ns"] + length_ns) // self._entry_ns(instance["watch"])

    def _entry_ns(self, watch: Watch) -> int:
        """How often a thread writes to its log, if it consumes all that the others make."""
        every = (each["watch"] for each in self._scenario["instances"] if "watch" in each)
        others = (each for each in every if each is not watch and each["method"] in ("header", "both"))
        return max(1, round(1 / sum(1 / each["period_ns"] for each in (watch, *others))))

    def _await(self, thread: Watched, ended: int, pause_s: float) -> None:
        deadline_s = time.monotonic() + _THREAD_LIMIT_S
        while lack := thread.lack():
            if time.monotonic() > deadline_s or readable(ended, within_s=pause_s):
                raise ScenarioError(lack.replace("{}", f"{_THREAD_LIMIT_S} s", 1))
        if thread.log:
            thread.sources["header"] = thread.log

    def _prepare_trace(self) -> None:
        surveyed = self._surveyed()
        if not (traced := [each for each in self.threads if each.traced or each in surveyed]):
            return
        tids = {each.tid for each in traced} | {t.tid for each in surveyed for t in each.running.threads()}
        with self._blamed(traced[0].name):
            self._trace = events.Trace(tids, self._scenario["spool_bytes"], self._stack, bool(surveyed))
        if not self._trace.sees_locks:
            self._result["warnings"].append(
                "the kernel lacks CONFIG_FTRACE_SYSCALLS, so a wait for a lock is taken for the end of a job"
            )

    def _record(self, wanted: bool) -> None:
        # Which logs a later start will claim is not known, and its first jobs come before it is found.
        spare = (log for t in self.threads if "lives" in t.running.first for log in t.running.logs)
        for source in (self._trace, *dict.fromkeys(spare), *(each.log for each in self.threads)):
            if source:
                source.record(wanted)

    def _watch(self, agenda: list[tuple[int, Watched, Callable[[], None]]], end_ns: int, cancel: int) -> None:
        """Do each thing at its time, and save the samples that outgrow their buffers. Otherwise, sleep."""
        poller = select.poll()
        for descriptor in (cancel, *(self._trace.spool.pipes if self._trace else ())):
            poller.register(descriptor, select.POLLIN)
        wrapping = [t for t in self.threads if t.log and t.log.capacity == header.RING_JOBS]
        nap_ns = min(
            (self._entry_ns(each.watch) * header.RING_JOBS // 4 for each in wrapping), default=end_ns
        )
        try:
            while (now_ns := time.monotonic_ns()) < end_ns or agenda:
                due_ns = min(agenda[0][0] if agenda else end_ns, now_ns + min(nap_ns, 3600 * 10**9))
                if cancel in (ready := dict(poller.poll(max(due_ns - now_ns, 0) / 1e6))):
                    return
                if ready and self._trace:
                    self._trace.spool.drain()
                for each in wrapping:
                    with self._blamed(each.name, may_ask=False):
                        for log in filter(None, (life.log for life in each.lives)):
                            log.drain()
                while agenda and agenda[0][0] <= time.monotonic_ns():
                    _, thread, action = agenda.pop(0)
                    with self._blamed(thread.name, may_ask=False):
                        action()
            self._record(False)
        except Exception as error:  # noqa: BLE001 - `_save` raises it in the main thread
            self._failure = error
        finally:
            self._busy.close()

    def _kill(self) -> None:
        for each in (each for each in self.threads if each.running.quiet):
            with self._blamed(each.name):
                each.close()
        self._killed = True
        volumes = (each for running in self._running.values() for each in running.program.get("volumes", ()))
        politely = any(each["access"] == "keep" for each in volumes)
        for running, pidfd in reversed(self.present.values()):
            if not (politely or isinstance(running, Unit)):
                self._mode_of(running.first["mode"]).let_go(running.pid)
            running.stop(pidfd, politely)

    def _check(self) -> None:
        with self._blamed(""):
            if self._failure:
                raise self._failure

    def _save(self) -> None:
        if self._saved:
            return
        self._check()
        self._saved = True
        measured = [each for each in self.threads if each.measured]
        if self._trace and (
            traced := [each for t in measured for each in t.lives if each.traced and each.tid]
        ):
            with self._blamed(" or ".join(dict.fromkeys(each.running.name for each in traced))):
                every = {each.tid for thread in measured for each in thread.lives}
                found = self._trace.jobs([each.tid for each in traced], every - {0})
            for each in traced:
                each.sources["kernel"] = found[each.tid]
        for each in measured:
            with self._blamed(each.name):
                self._result["samples"][each.name], warnings = each.save(
                    self._folder, self._scenario.get("trace")
                )
            self._result["warnings"] += warnings
            self._result["granted"][each.name].update(each.at_end)
        for chain in self._scenario.get("chains", ()):
            with self._blamed(f"the chain {chain['name']}"):
                threads = [next(t for t in measured if t.name == name) for name in chain["through"]]
                save_chain(chain, threads, self._folder, self._result)

    def _surveyed(self) -> list[Watched]:
        return [each for each in self.threads if each.watch["method"] == "survey"]

    @contextlib.contextmanager
    def _blamed(self, name: str, may_ask: bool = True) -> Iterator[None]:
        """Name the thread in a failure. If a program has ended, the first that did is the cause."""
        try:
            yield
        except (ScenarioError, FileNotFoundError, ProcessLookupError) as error:
            if may_ask and not self._killed and readable(self.fileno(), within_s=0.5):
                raise self.last_words() from None
            if not (name or isinstance(error, ScenarioError)):
                raise
            cause = error if isinstance(error, ScenarioError) else "has ended the thread that was measured"
            raise ScenarioError(f"{name} {cause}".strip()) from None

    def keep_output(self, running: Running) -> None:
        if output := running.output():
            self._attachment(f"{running.label}.log").write_bytes(output)

    def _attachment(self, name: str) -> Path:
        (self._folder / "files").mkdir(exist_ok=True)
        return self._folder / "files" / name


def _kind(instance: Instance) -> type[Running]:
    mode = traits.mode(instance["mode"])
    if mode.guest:
        from rtcbench.agent.program.guest import InGuest

        return InGuest
    return Unit if "units" in instance["program"] else Plain if mode.plain else Contained


def _open_in_time(thread: Watched) -> None:
    """A reading from inside the window would hide faults, so an agent that is late keeps its earlier one."""
    if time.monotonic_ns() < thread.start_ns - _AHEAD_NS // 2:
        thread.open()
