"""From what the user asked for to a finished run folder. Nothing here prints or exits."""

import contextlib
import datetime
import importlib.metadata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rtcbench.errors import InputError, RunError, own_errors
from rtcbench.experiment.expand import Expansion, expand, parse_shard, share
from rtcbench.experiment.load import load_experiment
from rtcbench.experiment.model import Experiment
from rtcbench.runfolder.model import USUAL_BOOT, About, Clock, Environment, RunRecord, ScenarioRecord, Shard
from rtcbench.runner import folder as run_folder
from rtcbench.runner.campaign import Campaign, pending_boots
from rtcbench.runner.folder import Finished, InvalidRunError
from rtcbench.runner.progress import Progress, cautions
from rtcbench.runner.progress import plan as plan_lines
from rtcbench.targets.base import Target
from rtcbench.targets.choose import choose_target

Say = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `rtcbench run`. `overrides` is --set, and `report` says whether to write report.html."""

    target: str = "qemu"
    image: str = "quick"
    clock: Clock | None = None
    overrides: Sequence[str] = ()
    only: Sequence[str] = ()
    out: Path | None = None
    resume: bool = False
    shard: str | None = None
    report: bool = True
    label: str | None = None
    commit: str | None = None


_DEFAULTS = Options()


def run_experiment(
    experiment: str | Path, options: Options = _DEFAULTS, progress: Say = lambda _: None
) -> Finished:
    """Run an experiment file or a preset, and give `progress` a line at each step.

    Raises InputError for what cannot be begun, RunError for a run that ended early, Ctrl-C included, and
    InvalidRunError for one that ended with an invalid scenario. What had finished is kept in every case.
    """
    with own_errors(), contextlib.ExitStack() as held:
        asked = _Request(experiment, options)
        if asked.resumed and asked.resumed.is_dir():
            held.enter_context(run_folder.claimed(asked.resumed))
        stored, _ = asked.check(progress, every_caution=False)
        try:
            run = new_run(asked.experiment, asked.expansion, asked.shard, asked.target, progress)
        except KeyboardInterrupt:
            raise RunError("while preparing the target: interrupted") from None
        run = run.model_copy(update={"about": About(label=options.label, commit=options.commit)})
        folder = asked.resumed or options.out or run_folder.new_default(run.name)
        if not asked.resumed:
            held.enter_context(run_folder.claimed(folder))
            run_folder.check_unused(folder)
        run = _execute(asked, folder, resumed_run(folder, stored, run) if stored else run, progress)
        finished = run_folder.finish(folder, run, options.report)
    if not run.valid:
        raise InvalidRunError(finished, _state(run, folder))
    return finished


def preview_experiment(
    experiment: str | Path, options: Options = _DEFAULTS, progress: Say = lambda _: None
) -> list[str]:
    """Check all that can be checked without the target, and return the lines of the plan."""
    with own_errors():
        asked = _Request(experiment, options)
        _, boots = asked.check(progress, every_caution=True)
    return [*plan_lines(boots, asked.target.facts, asked.experiment.profile)]


class _Request:
    """An experiment, expanded for its target. `resumed` is the folder to go on in."""

    def __init__(self, experiment: str | Path, options: Options) -> None:
        self.experiment = load_experiment(str(experiment), options.overrides, options.only)
        self.target = choose_target(options.target, options.image, options.clock, self.experiment.profile)
        if reason := self.target.facts.cannot_measure:
            raise InputError(f"--image: {reason}")
        if (only := self.target.facts.profile) and only != self.experiment.profile:
            if "profile" in self.experiment.model_fields_set:
                raise InputError(f"--image: a card boots as a board does. Add --set profile={only}")
            self.experiment = self.experiment.model_copy(update={"profile": only})
        if self.experiment.explain:
            self.target.require_explain()
        self.expansion = expand(self.experiment, self.target.facts)
        count = len(self.expansion.scenarios)
        self.shard = parse_shard(options.shard, count) if options.shard is not None else None
        self.resumed = (options.out or run_folder.LATEST.resolve()) if options.resume else None
        self._out = options.out

    def check(
        self, say: Say, every_caution: bool
    ) -> tuple[RunRecord | None, list[dict[str, ScenarioRecord]]]:
        """The run so far, and the boots that are left, if the folder can take them."""
        stored = run_folder.reopened(self.resumed) if self.resumed else None
        if self._out and not self.resumed:
            run_folder.check_unused(self._out)
        scenarios = stored.scenarios if stored else share(self.expansion.scenarios, self.shard)
        missing = [scenario for scenario in scenarios if not scenario.valid]
        boots = pending_boots(missing, self.target.facts)
        run_folder.check_space(boots, self.target.facts, self.resumed or self._out or run_folder.RESULTS)
        for line in cautions(missing, self.expansion.pruned, every=every_caution):
            say(line)
        return stored, boots


def _execute(asked: _Request, folder: Path, run: RunRecord, say: Say) -> RunRecord:
    campaign = Campaign(
        folder, run, asked.target, Progress(asked.target.facts, asked.experiment.profile, say)
    )
    try:
        campaign.execute(asked.experiment.hold_cpu_latency)
    except (RunError, InputError, OSError, KeyboardInterrupt) as error:
        raise RunError(f"{str(error) or 'interrupted'}\n{_state(campaign.run, folder)}") from error
    if (latency := campaign.run.environment.tuning.get("cpu_dma_latency", "")).startswith("not held:"):
        say(f"warning: idle states were left as they are: the latency request was {latency}")
    return campaign.run


def _state(run: RunRecord, folder: Path) -> str:
    valid = sum(scenario.valid for scenario in run.scenarios)
    return (
        f"{valid} of {len(run.scenarios)} scenarios are valid and kept. "
        f"For the others, repeat the command with: --resume --out {folder}"
    )


def new_run(
    experiment: Experiment,
    plan: Expansion,
    shard: Shard | None,
    target: Target,
    announce: Say,
) -> RunRecord:
    """Prepare the target, and return a run in which nothing has run yet."""
    facts, prepared, scenarios = target.facts, target.prepare(announce), share(plan.scenarios, shard)
    boots = dict.fromkeys(scenario.boot for scenario in scenarios if scenario.boot != USUAL_BOOT)
    systems = {boot: target.prepare_boot(boot, announce) for boot in boots}
    backends = sorted({instance.task.backend for scenario in scenarios for instance in scenario.running})
    known = {
        "target": facts.name,
        "clock": facts.clock,
        "emulated": facts.emulated,
        "backend": ", ".join(backends),
    }
    return RunRecord(
        rtcbench=importlib.metadata.version("rtcbench"),
        name=experiment.name,
        started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        experiment=experiment.model_dump(mode="json", exclude_unset=True),
        environment=Environment(**known | prepared),
        scenarios=[each.model_copy(update={"system": systems.get(each.boot, {})}) for each in scenarios],
        pruned=plan.pruned,
        shard=shard,
    )


def resumed_run(folder: Path, run: RunRecord, wanted: RunRecord) -> RunRecord:
    """The run in `folder`, if it is the one that `wanted` would have begun."""
    if run.experiment != wanted.experiment:
        keys = sorted({*run.experiment, *wanted.experiment})
        differing = [key for key in keys if run.experiment.get(key) != wanted.experiment.get(key)]
        raise InputError(
            f"--resume: the experiment in {folder} differs in {', '.join(differing)}. "
            "Give the same file, --set and --only as the first time."
        )
    if run.shard != wanted.shard:
        hint = f"Add --shard {run.shard}" if run.shard else "Leave out --shard"
        raise InputError(
            f"--resume: {folder} holds {f'shard {run.shard}' if run.shard else 'a whole run'}. {hint}."
        )
    images = {each.boot: each.system.get("image_digest") for each in wanted.scenarios}
    changed = (
        run.environment.changes(wanted.environment.model_dump())
        or [
            f"the image of {each.name} has changed"
            for each in run.scenarios
            if each.system.get("image_digest") != images.get(each.boot)
        ][:1]
    )
    if changed:
        raise InputError(f"--resume: {folder} was begun on another system: {'; '.join(changed)}")
    return run
