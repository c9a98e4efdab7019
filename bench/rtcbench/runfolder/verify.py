"""Hold a run folder to its record, and the record to its experiment. Each difference is one sentence."""

import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from rtcbench.runfolder import shards
from rtcbench.runfolder.model import InstanceRecord, RunRecord, ScenarioRecord
from rtcbench.runfolder.store import RUN_FILE

_TRACE_INDEX, _TRACE = "trace.json", "trace.dat"
_BLOCK_BYTES = 1 << 20
_MOST_LISTED = 20


@dataclass(frozen=True)
class Verification:
    """What differs in one run. Of the `unchecked` files the record cannot vouch for the content."""

    folders: list[Path]
    differences: list[str]
    unchecked: list[str]


def check(parts: Sequence[shards.Part]) -> Verification:
    """One run, given as its folder or as those of its shards."""
    folders, runs = [folder for folder, _ in parts], [run for _, run in parts]
    unchecked = [name for run in runs for name in without_checksum(run)]
    if len(parts) == 1:
        return Verification(folders, differences(*parts[0]), unchecked)
    found = [f"{at}: {each}" for at, run in parts for each in (*file_differences(at, run), *unfinished(run))]
    found += [f"shard {missing} is missing"] if (missing := shards.absent(runs)) else gaps(shards.join(parts))
    return Verification(folders, found, unchecked)


def differences(folder: Path, run: RunRecord) -> list[str]:
    """All that keeps the folder from being the whole run, as it was recorded. It reads every file."""
    return [*file_differences(folder, run), *gaps(run), *unfinished(run)]


def file_differences(folder: Path, run: RunRecord) -> list[str]:
    """The files that are missing or changed, and the CSVs that the record does not list."""
    changed = [each for scenario in run.scenarios for each in scenario_differences(folder, scenario)]
    listed = {folder.absolute() / name for scenario in run.scenarios for name in shards.files(scenario)}
    unlisted = sorted(path for path in _csvs(folder) if path.absolute() not in listed)
    return changed + [f"{path.relative_to(folder)} is not listed in {RUN_FILE}" for path in unlisted]


def scenario_differences(folder: Path, scenario: ScenarioRecord) -> list[str]:
    """The scenario's CSVs, traces and other attachments that are not as recorded, each by its path."""
    found = [_csv_difference(folder, instance) for instance in scenario.instances if instance.csv]
    found += [_attachment_difference(folder, name) for name in scenario.attachments]
    if scenario.valid:
        found += map(shortfall, scenario.instances)
    return [*filter(None, found)]


def shortfall(instance: InstanceRecord) -> str | None:
    """How the record itself falls short of what the instance was asked for, if it does."""
    if instance.csv is None:
        return f"{instance.name} left no samples"
    if instance.samples < (asked := instance.task.iterations or 0):
        return f"{instance.csv} has too few samples: {instance.samples:,} of the {asked:,} asked for"
    return None


def gaps(run: RunRecord) -> list[str]:
    """The shards, scenarios, cells and repetitions of the experiment that the record lacks."""
    if not run.scenarios:
        return [f"{RUN_FILE} lists no scenario"]
    if missing := shards.absent([run]):
        return [f"it is only shard {run.shard}, and shard {missing} is missing"]
    try:
        found = [*_absent(run)]
    except (AttributeError, KeyError, TypeError):
        return [f"the experiment in {RUN_FILE} is damaged, so nothing says what the run should hold"]
    places = {scenario.position for scenario in run.scenarios}
    if not found and (skipped := max(places) + 1 - len(places)):
        found.append(f"{skipped} of the experiment's scenarios, cells and repetitions are not in {RUN_FILE}")
    return found


def unfinished(run: RunRecord) -> list[str]:
    """Why the run ended early, and the scenarios that are invalid or were never run."""
    invalid = [f"{_title(each)} is invalid: {each.reason}" for each in run.scenarios if not each.valid]
    return [f"the run ended early: {run.failure}", *invalid] if run.failure else invalid


def without_checksum(run: RunRecord) -> list[str]:
    """The files whose content the record cannot vouch for."""
    csvs = [each.csv for one in run.scenarios for each in one.instances if each.csv and not each.sha256]
    return csvs + [name for one in run.scenarios for name in one.attachments if Path(name).name != _TRACE]


def _csv_difference(folder: Path, instance: InstanceRecord) -> str | None:
    try:
        sha256, lines = _account(folder / str(instance.csv))
    except OSError as error:
        return _unreadable(str(instance.csv), error)
    if (rows := max(lines - 1, 0)) != instance.samples:
        return f"{instance.csv} has {rows:,} rows where {RUN_FILE} lists {instance.samples:,}"
    if instance.sha256 not in (None, sha256):
        return f"{instance.csv} is not the recorded file: its SHA-256 differs"
    return None


def _attachment_difference(folder: Path, name: str) -> str | None:
    path = folder / name
    try:
        sha256, _ = _account(path)
    except OSError as error:
        return _unreadable(name, error)
    if path.name not in (_TRACE, _TRACE_INDEX):
        return None
    try:
        recorded = json.loads(path.with_name(_TRACE_INDEX).read_bytes()).get("sha256")
    except (OSError, ValueError, AttributeError, RecursionError):
        return f"{name} is damaged" if path.name == _TRACE_INDEX else None
    if path.name == _TRACE and sha256 != recorded:
        return f"{name} is not the recorded file: its SHA-256 differs"
    return None


def _account(path: Path) -> tuple[str, int]:
    """The file's SHA-256, and its number of lines."""
    if path.exists() and not path.is_file():  # to open a pipe would wait for ever
        raise OSError(0, "it is not a plain file")
    hasher, lines, block = hashlib.sha256(), 0, b"\n"
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            hasher.update(block)
            lines += block.count(b"\n")
    return hasher.hexdigest(), lines + (not block.endswith(b"\n"))


def _unreadable(name: str, error: OSError) -> str:
    gone = isinstance(error, FileNotFoundError)
    return f"{name} is missing" if gone else f"{name} cannot be read: {error.strerror}"


def _csvs(folder: Path) -> Iterator[Path]:
    """Hidden folders hold what waits for `--resume`, which is not yet part of the run."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if name.lower().endswith(".csv"))


def _absent(run: RunRecord) -> Iterator[str]:
    """It reads the stored experiment as plain data, which needs no target and holds for every release."""
    cells: dict[str, dict[str | None, set[int]]] = {}
    for scenario in run.scenarios:
        cells.setdefault(scenario.name, {}).setdefault(scenario.cell, set()).add(scenario.repetition)
    pruned = Counter(cell.scenario for cell in run.pruned)
    for asked in run.experiment.get("scenarios", ()):
        if (name := asked["name"]) not in cells:
            yield f"the experiment has scenario {name}, and {RUN_FILE} does not"
            continue
        axes = (run.experiment.get("sweep") or {}) | (asked.get("sweep") or {})
        if (held := len(cells[name]) + pruned[name]) < (swept := math.prod(map(len, axes.values()))):
            yield f"{RUN_FILE} has {held} of the {swept} cells of {name}"
        members = sum(group.get("count", 1) for group in asked.get("instances", ()))
        fewest = min(len(each.instances) + len(each.services) for each in run.scenarios if each.name == name)
        if fewest < members and "instances" not in repr(axes):  # an axis may set the count
            yield f"{RUN_FILE} has {fewest} of the {members} instances of {name}"
        times = asked.get("repetitions") or run.experiment.get("repetitions", 1)
        for cell, present in cells[name].items():
            if lacking := ", ".join(
                islice((str(n) for n in range(1, times + 1) if n not in present), _MOST_LISTED)
            ):
                yield f"{RUN_FILE} lacks repetition {lacking} of {f'{name}/{cell}' if cell else name}"


def _title(scenario: ScenarioRecord) -> str:
    return f"{scenario.name}/{scenario.cell}/{scenario.repetition}" if scenario.cell else scenario.name
