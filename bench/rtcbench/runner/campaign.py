"""Run the scenarios that are not yet valid, and keep run.json up to date however that ends."""

import contextlib
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from rtcbench import durable
from rtcbench.agent import traits
from rtcbench.errors import RtcbenchError, RunError
from rtcbench.experiment import job, programs, sizing
from rtcbench.runfolder import shards
from rtcbench.runfolder.model import RunRecord, ScenarioRecord
from rtcbench.runfolder.store import write_run
from rtcbench.runner import results, tallies
from rtcbench.runner.progress import Progress
from rtcbench.targets.base import Delivery, Facts, Target
from rtcbench.targets.console import Console, printable

_WORK = ".delivery"
_CONTAINERS_PER_BOOT = 40  # under emulation, removing this many takes as long as booting again
_SCENARIOS_PER_BOOT = 200  # bounds the job's size, and what waits on the target uncollected


def pending_boots(scenarios: list[ScenarioRecord], facts: Facts) -> list[dict[str, ScenarioRecord]]:
    """What each boot has to run, keyed by position in the run. Every repetition has a boot of its own."""
    boots: list[dict[str, ScenarioRecord]] = []
    last = None
    pending = [(index, scenario) for index, scenario in enumerate(scenarios) if not scenario.valid]
    for index, scenario in sorted(pending, key=lambda item: item[1].turn):
        if not last or not _can_follow(last, scenario, facts) or len(boots[-1]) == _SCENARIOS_PER_BOOT:
            boots.append({})
        boots[-1][str(index)] = last = scenario
    return boots


def _can_follow(last: ScenarioRecord, scenario: ScenarioRecord, facts: Facts) -> bool:
    # Guests leave memory and the scheduler changed for whatever follows, so each such scenario has its boot.
    if scenario.vm or (last.repetition, last.boot) != (scenario.repetition, scenario.boot):
        return False
    # Putting the limit back does not put the fair server back into the kernel's count of DEADLINE bandwidth.
    if facts.reboots and _unthrottled(last) and not _unthrottled(scenario):
        return False
    containers = sum(count for each, count in last.groups if not traits.mode(each.mode).plain)
    return not facts.disposable or containers < _CONTAINERS_PER_BOOT


def _unthrottled(scenario: ScenarioRecord) -> bool:
    return bool(scenario.tuning_request and "no-throttling" in scenario.tuning_request.settings)


def _explainer(delivery: Delivery, folder: Path) -> Callable[[ScenarioRecord], ScenarioRecord]:
    if not all(path.exists() for path in delivery.recording):
        return lambda scenario: scenario
    from rtcbench.analysis.explain import Recording  # NumPy is slow to import.
    from rtcbench.runner import explaining

    return partial(explaining.explained, recording=Recording(*delivery.recording), folder=folder)


class Campaign:
    """`run` is always what run.json says."""

    def __init__(self, folder: Path, run: RunRecord, target: Target, progress: Progress) -> None:
        self.folder = folder
        self.run = run
        self._target = target
        self._progress = progress

    def execute(self, hold_cpu_latency: bool) -> None:
        """Raises RunError if a boot could not finish. A scenario that is merely invalid raises nothing."""
        if (self.folder / _WORK).exists():
            self._progress.say("collecting what the last attempt left on the target")
            self._keep(Delivery(self.folder / _WORK), None)
        self._save(failure=None)
        boots = pending_boots(self.run.scenarios, self._target.facts)
        self._progress.expect(boots)
        for scenarios in boots:
            self._boot(scenarios, hold_cpu_latency)

    def _boot(self, scenarios: dict[str, ScenarioRecord], hold_cpu_latency: bool) -> None:
        first = next(iter(scenarios.values()))
        output_bytes = sizing.output_bytes(scenarios.values())
        explain = bool(self.run.experiment.get("explain"))
        delivery = Delivery(self.folder / _WORK, first.turn + 1, output_bytes, first.boot, explain)
        console = Console(self.folder / "console.log", self._progress.on_event)
        self._progress.begin_boot(first.repetition)
        failure: RunError | None = None
        try:
            job.write_bundle(delivery.inbox, job.make_job(scenarios, self._target.facts, hold_cpu_latency))
            programs.send(scenarios.values(), delivery.inbox)
            self._target.execute(delivery, console)
        except KeyboardInterrupt:
            failure = console.failure("interrupted")
        except RunError as error:
            failure = error
        except OSError as error:
            failure = console.failure(str(error))
        self._keep(delivery, failure)

    def _keep(self, delivery: Delivery, failure: RunError | None) -> None:
        try:
            with _uninterrupted():
                self._collect(delivery, str(failure).splitlines()[0] if failure else None)
        except (RtcbenchError, OSError) as error:
            cause = (
                f"while collecting the results: {error}\nThey are kept for --resume to collect. "
                f"To give them up and measure again, first remove {delivery.folder}"
            )
            raise RunError(f"{failure}\nThen, {cause}" if failure else cause) from error
        if failure:
            raise failure

    def _collect(self, delivery: Delivery, failure: str | None) -> None:
        """The delivery's folder is the original, and goes only once run.json and its files are on disk."""
        if delivery.outbox.exists():
            shutil.rmtree(delivery.outbox)
        self._target.collect(delivery)
        scenarios, environment = list(self.run.scenarios), self.run.environment
        arrived = {path.name for path in delivery.outbox.iterdir()} if delivery.outbox.exists() else set()
        explained = _explainer(delivery, self.folder)
        for key, scenario in self._pending(arrived | {self._progress.current or ""}):
            source = delivery.outbox / key
            if result := printable(results.read_result(source)):
                found = results.of_the_run(scenario, result["environment"])
                if changed := environment.changes(found):
                    result["reason"] = f"the target changed during the run: {'; '.join(changed)}"
                else:
                    environment = results.merged(environment, found)
                result["warnings"] += results.visits(delivery.outbox, key)
                scenario = results.adopt(
                    scenario, result, source, self.folder, self._progress.startup_s.get(key)
                )
                scenario = explained(scenario) if scenario.valid else scenario
                files = [self.folder / name for name in shards.files(scenario)]
                durable.flush(
                    *files, *{up for file in files for up in file.parents if self.folder in up.parents}
                )
                scenarios[int(key)] = tallies.totalled(scenario, own_boot=self._target.facts.reboots)
            elif failure and key == self._progress.current:
                scenarios[int(key)] = results.invalidated(scenario, failure)
        configs = self.run.kernel_configs | results.kernel_configs(delivery.outbox)
        self._save(scenarios=scenarios, environment=environment, failure=failure, kernel_configs=configs)
        shutil.rmtree(delivery.folder)

    def _pending(self, keys: set[str]) -> list[tuple[str, ScenarioRecord]]:
        """The scenarios of these keys that are not yet valid, in the order in which they ran."""
        found = ((str(index), each) for index, each in enumerate(self.run.scenarios) if not each.valid)
        return sorted((item for item in found if item[0] in keys), key=lambda item: item[1].turn)

    def _save(self, **update: object) -> None:
        run = self.run.model_copy(update=update)
        write_run(self.folder, run)
        self.run = run


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """An impatient second Ctrl-C must not cost the finished scenarios."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Ctrl-C never reaches this thread
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
