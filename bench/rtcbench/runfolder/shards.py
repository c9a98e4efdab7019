"""Find and join the shards of one run."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from rtcbench.errors import InputError
from rtcbench.runfolder.model import RunRecord, ScenarioRecord
from rtcbench.runfolder.store import RUN_FILE, read_run

_MOST_LISTED = 20

Part = tuple[Path, RunRecord]


def folder_of(path: Path) -> Path:
    """A run may be named by its run.json too."""
    return path.parent if path.name == RUN_FILE and path.is_file() else path


def gather(paths: Sequence[Path]) -> list[list[Part]]:
    """The folders of each run with their records: one folder, or those of its different shards."""
    groups: dict[object, list[Part]] = {}
    for folder in dict.fromkeys(map(folder_of, paths)):
        run = read_run(folder)
        groups.setdefault((run.name, run.shard.of) if run.shard else folder, []).append((folder, run))
    runs: list[list[Part]] = []
    for parts in groups.values():
        runs += [parts] if len({str(run.shard) for _, run in parts}) > 1 else [[part] for part in parts]
    return runs


def absent(shards: Sequence[RunRecord]) -> str:
    """The other shards of their run, such as `2/3, 3/3`."""
    given = {run.shard.number: run.shard.of for run in shards if run.shard}
    of = max(given.values(), default=0)
    missing = [*islice((f"{n}/{of}" for n in range(1, of + 1) if n not in given), _MOST_LISTED)]
    return ", ".join(missing) + ", ..." * (of - len(given) > _MOST_LISTED)


def join(shards: Sequence[Part]) -> RunRecord:
    """One record of all. Raises InputError unless they are each shard of one run on one system, once."""
    (first_folder, first), seen = shards[0], dict[int, Path]()
    environment = first.environment
    for folder, run in shards:
        if not (run.shard and first.shard):
            raise InputError(f"{folder} is a whole run, not a shard")
        # As text, since the order of the axes decides which cells a shard has.
        if json.dumps(run.experiment) != json.dumps(first.experiment) or run.shard.of != first.shard.of:
            raise InputError(
                f"{first_folder} and {folder} are shards of different experiments, or different N"
            )
        if run.shard.number in seen:
            raise InputError(f"{seen[run.shard.number]} and {folder} are both shard {run.shard}")
        # The boards of a farm have different addresses.
        found = run.environment.model_dump(exclude={"target"}, exclude_none=True)
        if changed := environment.changes(found):
            raise InputError(f"{first_folder} and {folder} ran on different systems: {'; '.join(changed)}")
        learnt = {key: value for key, value in found.items() if not getattr(environment, key, None)}
        environment, seen[run.shard.number] = environment.model_copy(update=learnt), folder
    runs = [run for _, run in shards]
    if missing := absent(runs):
        raise InputError(f"shard {missing} of {first.name} is missing: give every shard")
    targets = ", ".join(sorted({run.environment.target for run in runs}))
    return first.model_copy(
        update={
            "shard": None,
            "started": min(run.started for run in runs),
            "environment": environment.model_copy(update={"target": targets}),
            "scenarios": sorted((each for run in runs for each in run.scenarios), key=lambda s: s.position),
            "kernel_configs": {name: text for run in runs for name, text in run.kernel_configs.items()},
            "failure": "; ".join(f"shard {run.shard}: {run.failure}" for run in runs if run.failure) or None,
        }
    )


def files(scenario: ScenarioRecord) -> list[str]:
    """The scenario's files, from the top of its run folder."""
    return [*(instance.csv for instance in scenario.instances if instance.csv), *scenario.attachments]


def anchored(folder: Path, run: RunRecord) -> RunRecord:
    """The record with absolute paths, to be read where it lies. It is never to be written."""

    def moved(scenario: ScenarioRecord) -> ScenarioRecord:
        instances = [
            each.model_copy(update={"csv": each.csv and str(folder.absolute() / each.csv)})
            for each in scenario.instances
        ]
        attachments = [str(folder.absolute() / name) for name in scenario.attachments]
        return scenario.model_copy(update={"instances": instances, "attachments": attachments})

    return run.model_copy(update={"scenarios": [moved(scenario) for scenario in run.scenarios]})
