"""Take what the agent brought back into the run folder, believing none of it unchecked."""

import contextlib
import hashlib
import json
import re
import zlib
from pathlib import Path

from pydantic import ValidationError

from rtcbench.agent.job import KERNEL_CONFIG, Evidence, Findings, Result, config_name
from rtcbench.runfolder.model import (
    NOT_RUN,
    USUAL_BOOT,
    AggressorRecord,
    Environment,
    ScenarioRecord,
)
from rtcbench.runfolder.outcome import EventOutcome, InstanceOutcome, LoadOutcome, ScenarioOutcome
from rtcbench.runfolder.record import Mark
from rtcbench.runfolder.spec import InstanceSpec
from rtcbench.runner import around, tallies

_MOST_FAULT_WARNINGS = 20
_MOST_CONFIG_BYTES = 4 << 20


def scenario_path(scenario: ScenarioRecord) -> Path:
    """Where a scenario's CSVs go, from the top of the run folder."""
    return Path(scenario.name, *([scenario.cell, str(scenario.repetition)] if scenario.cell else []))


def read_result(source: Path) -> Result | None:
    """What the agent saved of a scenario, or None if it never got that far."""
    try:
        result: Result = json.loads((source / "result.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return result


def kernel_configs(outbox: Path) -> dict[str, str]:
    """Those that a boot has sent, for the run's record. A damaged one has a name that no scenario gives."""
    found = {}
    for packed in map(Path.read_bytes, outbox.glob(f"*/{KERNEL_CONFIG}")):
        with contextlib.suppress(zlib.error):
            text = zlib.decompressobj(wbits=31).decompress(packed, _MOST_CONFIG_BYTES).decode("latin-1")
            found[config_name(packed)] = "\n".join(re.findall(r"(?m)^CONFIG_(\w+=[ -~]*)$", text))
    return found


def visits(outbox: Path, key: str) -> list[str]:
    """A warning if a remote target noted a login of ours while this scenario was being measured."""
    notes = outbox / "disturbed"
    lines = notes.read_text(errors="replace").splitlines() if notes.exists() else []
    if any('"stage": "measuring ' in line and f'"folder": "{key}"' in line for line in lines):
        return ["rtcbench had to log in to the target again during this measurement"]
    return []


def of_the_run(scenario: ScenarioRecord, found: Findings) -> dict[str, object]:
    """The agent's findings, without those that hold only for a scenario with a boot of its own kind."""
    own = [] if scenario.boot == USUAL_BOOT else Environment.marked(Mark.BOOT)
    return {key: value for key, value in found.items() if key not in own}


def merged(known: Environment, found: dict[str, object]) -> Environment:
    """The environment with the agent's findings. A target reached by SSH or a serial line can be QEMU too."""
    update = {key: value for key, value in found.items() if value is not None}
    return known.model_copy(update=update | {"emulated": known.emulated or "QEMU" in str(found["board"])})


def invalidated(scenario: ScenarioRecord, reason: str) -> ScenarioRecord:
    """The scenario with a new reason, and a record of any attempt before this one."""
    return scenario.model_copy(
        update={"verdict": "invalid", "reason": reason, "earlier_attempts": _attempts(scenario)}
    )


def adopt(
    scenario: ScenarioRecord,
    result: Result,
    source: Path,
    run_folder: Path,
    startup_host_s: float | None = None,
) -> ScenarioRecord:
    """Move a scenario's CSVs into place, and give it its outcome. One that cannot be recorded is invalid."""
    try:
        return _adopted(scenario, result, source, run_folder, startup_host_s)
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{part}: " for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ")
        return invalidated(scenario, f"the agent's result cannot be recorded: {where}{cause}")


def _adopted(
    scenario: ScenarioRecord, result: Result, source: Path, run_folder: Path, startup_host_s: float | None
) -> ScenarioRecord:
    relative = scenario_path(scenario)
    (run_folder / relative).mkdir(parents=True, exist_ok=True)
    instances = [
        each.with_outcome(_outcome(each, result, source, run_folder, relative)) for each in scenario.instances
    ]
    reason = result["reason"] or next(filter(None, (_fault(each, each, result) for each in instances)), None)
    groups = scenario.aggressors
    if groups and not reason:
        until_ns = max(tallies.last_release_ns(run_folder / str(each.csv)) for each in instances)
        groups, reason = _aggressors(groups, result, source, until_ns)
    attachments, damage = _attachments(result, source, run_folder, relative)
    reason = reason or damage
    faults = [
        f"{i.name} took {i.granted.page_faults} page faults"
        for i in instances
        if i.granted and i.granted.page_faults
    ]
    figures = {key: value for key, value in result.items() if key not in Evidence.__annotations__}
    judged = {
        "verdict": "invalid" if reason else "valid",
        "reason": reason,
        "earlier_attempts": _attempts(scenario),
        "warnings": result["warnings"] + faults[:_MOST_FAULT_WARNINGS],
        "attachments": attachments,
        "system": scenario.system | _system(scenario, result),
        "startup_host_s": startup_host_s,
    }
    loads = [
        each.with_outcome(LoadOutcome.model_validate(result["loads"].get(each.name, {})))
        for each in scenario.loads
    ]
    events = [
        each.with_outcome(EventOutcome.model_validate(result.get("events", {}).get(each.name, {})))
        for each in scenario.events
    ]
    events = events if reason else around.with_effects(events, instances, run_folder)
    outcome = ScenarioOutcome.model_validate(figures | judged)
    return scenario.with_outcome(outcome, instances=instances, aggressors=groups, loads=loads, events=events)


def _system(scenario: ScenarioRecord, result: Result) -> dict[str, object]:
    """What `of_the_run` leaves out, with each setting of the tuning as an entry of its own."""
    if scenario.boot == USUAL_BOOT:
        return {}
    found = result["environment"]
    of_the_boot = {key: found.get(key) for key in Environment.marked(Mark.BOOT) if key != "tuning"}
    return {key: value for key, value in of_the_boot.items() if value is not None} | found["tuning"]


def _aggressors(
    groups: list[AggressorRecord], result: Result, source: Path, until_ns: int
) -> tuple[list[AggressorRecord], str | None]:
    """Their samples are checked like any others, and then counted and dropped."""
    for member in (member for group in groups for member in group.members()):
        if fault := _fault(member, _outcome(member, result, source, source, Path()), result):
            return groups, fault
    counted = [tallies.tally(group, source, until_ns) for group in groups]
    return [group for group, _ in counted], next(filter(None, (fault for _, fault in counted)), None)


def _attachments(
    result: Result, source: Path, run_folder: Path, relative: Path
) -> tuple[list[str], str | None]:
    kept, damage = [], None
    arrived = {path.name: path for path in source.glob("files/*") if path.is_file()}
    for name, sha256 in result.get("attachments", {}).items():
        if name in arrived and _sha256(arrived[name]) == sha256:
            (run_folder / relative / "files").mkdir(exist_ok=True)
            arrived[name].replace(run_folder / relative / "files" / name)
            kept.append(str(relative / "files" / name))
        else:
            damage = f"{name} was lost or damaged on its way from the target"
    return kept, damage


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _attempts(scenario: ScenarioRecord) -> list[str]:
    return scenario.earlier_attempts + (
        [scenario.reason] if scenario.reason and scenario.reason != NOT_RUN else []
    )


def _outcome(
    instance: InstanceSpec, result: Result, source: Path, run_folder: Path, relative: Path
) -> InstanceOutcome:
    name, account = f"{instance.name}.csv", result["files"].get(instance.name)
    found: dict[str, object] = {"granted": result["granted"].get(instance.name)}
    found["stages"] = result.get("stages", {}).get(instance.name, [])
    if account and account["rows"] and (source / name).is_file():
        sha256 = _sha256((source / name).replace(run_folder / relative / name))
        found |= {"csv": str(relative / name), "sha256": sha256, "samples": account["rows"]}
    return InstanceOutcome.model_validate(found)


def _fault(instance: InstanceSpec, outcome: InstanceOutcome, result: Result) -> str | None:
    """Where what happened falls short of what was asked."""
    task, granted = instance.task, outcome.granted
    if not (outcome.csv and (granted or instance.through)):
        return f"{instance.name} left no samples"
    if outcome.sha256 != result["files"][instance.name]["sha256"]:
        return f"{outcome.csv} was damaged on its way from the target"
    if outcome.samples != (expected := task.iterations or result["samples"][instance.name]):
        return f"{instance.name} has {outcome.samples} of its {expected} samples"
    if not granted:
        return None
    locked = granted.memory_locked if instance.program else task.lock_memory  # a program decides that
    asked = (task.policy, task.priority, granted.cpus if task.cpu is None else [task.cpu], locked)
    if (got := (granted.policy, granted.priority, granted.cpus, granted.memory_locked)) != asked:
        cure = ". The program chose that itself, so give its task the same" * bool(instance.program)
        return (
            f"{instance.name} asked for policy, priority, CPUs and memory lock {asked}, but got {got}{cure}"
        )
    return None
