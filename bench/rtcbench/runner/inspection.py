"""Run a program that nobody has described, and write the experiment and task set that it appears to be."""

import json
import os
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from rtcbench import durable
from rtcbench.agent import traits
from rtcbench.agent.program.survey import FILE, Surveyed
from rtcbench.errors import InputError, RunError
from rtcbench.experiment.members import MAX_THREADS, safe_names, thread_label
from rtcbench.image.executable import ELF
from rtcbench.runner.folder import InvalidRunError
from rtcbench.runner.request import Options, Say, run_experiment
from rtcbench.units import format_duration

_LEAST_GAPS, _ABOVE_ALL = 3, 99
_REGULAR_SHARE, _TOLERANCE = 0.8, 0.2


@dataclass(frozen=True)
class Thread:
    """`key` picks it in an experiment. `waker` begins most of its jobs: a thread's number, or words."""

    key: str | int
    seen: Surveyed
    period_ns: int | None
    waker: str | None

    @property
    def label(self) -> str:
        return self.seen["name"] if self.key == self.seen["name"] else f"{self.key} ({self.seen['name']})"


@dataclass(frozen=True)
class Inspection:
    label: str
    threads: list[Thread]
    doubts: list[str]
    files: list[Path]


def inspect(
    program: Path,
    keys: dict[str, Any],
    mode: str,
    task: dict[str, Any],
    out: Path,
    options: Options,
    say: Say,
) -> Inspection:
    """`keys` are the program's further ones, with paths from the present folder. No file is overwritten."""
    (name,) = safe_names([program.name.partition(".")[0]])
    files = [out / f"{name}.yaml", out / f"{name}-tasks.yaml"]
    if taken := [each for each in files if each.exists()]:
        raise InputError(f"{taken[0]} exists, and is not overwritten. Give another folder with --out")
    keys = {_kind(program): str(program), **keys}
    instance = {"name": name, "mode": mode}
    surveyed = instance | {"program": _seen_from(None, keys) | {"measure": "survey"}}
    label, seen, one_core = _survey(_experiment(name, task, [surveyed]), options, say)
    found = threads(seen)
    periodic = [each for each in found if each.period_ns][:MAX_THREADS]
    doubts = [*_doubts(found, periodic, one_core)]
    if not periodic:
        return Inspection(label, found, doubts, [])
    listed = {each.key: _task(each, task["cpu"]) for each in periodic}
    written = _experiment(name, task, [instance | {"program": _seen_from(out, keys) | {"threads": listed}}])
    if chains := [*_chains(name, periodic)]:
        written["scenarios"][0]["chains"] = chains
    out.mkdir(parents=True, exist_ok=True)
    remarks = "".join(
        f"# {' '.join(line.split())}\n" for line in (f"From rtcbench inspect ({label}).", *doubts)
    )
    for path, content in zip(files, (written, _task_set(periodic, task["cpu"])), strict=True):
        durable.replace(
            path, (remarks + yaml.safe_dump(content, sort_keys=False, default_flow_style=None)).encode()
        )
    return Inspection(label, found, doubts, files)


def threads(seen: Sequence[Surveyed]) -> list[Thread]:
    names = [each["name"] for each in seen]
    labels = [thread_label("", name).lower() for name in names]
    return [
        Thread(
            each["name"] if labels.count(label) == 1 and not each["name"].isdigit() else each["number"],
            each,
            period_ns(each["gaps_ns"]),
            next((who for who, count in each["wakers"].items() if 2 * count > len(each["ran_ns"])), None),
        )
        for each, label in zip(seen, labels, strict=True)
    ]


def period_ns(gaps_ns: Sequence[int]) -> int | None:
    """The roundest period that the gaps between releases allow, or None if they are not regular."""
    if len(gaps_ns) < _LEAST_GAPS or not (usual_ns := statistics.median_low(gaps_ns)):
        return None
    if sum(abs(gap - usual_ns) <= _TOLERANCE * usual_ns for gap in gaps_ns) < _REGULAR_SHARE * len(gaps_ns):
        return None
    # Jitter cancels in the sum, but for that of the first and last release. A gap may span several periods.
    periods = sum(round(gap / usual_ns) for gap in gaps_ns)
    mean_ns = sum(gaps_ns) / periods
    jitter_ns = max(abs(gap - round(gap / usual_ns) * mean_ns) for gap in gaps_ns)
    error_ns = max(2 * jitter_ns / periods, mean_ns / 100_000)
    steps_ns = (10**power for power in range(9, -1, -1))
    rounded = (round(mean_ns / step_ns) * step_ns for step_ns in steps_ns)
    return next((each for each in rounded if abs(each - mean_ns) <= error_ns), round(mean_ns))


def _kind(program: Path) -> str:
    if not program.is_file():
        raise InputError(
            f"{program} is not a file. Give a static executable, an image's archive or a Quadlet unit"
        )
    with program.open("rb") as file:
        head = file.read(len(ELF))
    return "unit" if program.suffix == ".container" else "file" if head.startswith((ELF, b"#!")) else "image"


def _seen_from(folder: Path | None, keys: dict[str, Any]) -> dict[str, Any]:
    """The keys for an experiment in `folder`, or a temporary one. An absolute volume is the target's."""

    def moved(path: str) -> str:
        return os.path.relpath(Path(path).resolve(), (folder or Path(tempfile.gettempdir(), "any")).resolve())

    found = {
        key: moved(value) if key in ("file", "image", "unit") else value
        for key, value in keys.items()
        if value
    }
    if volumes := found.get("volumes"):
        found["volumes"] = [
            f"./{moved(source)}:{rest}" if source.startswith(".") or source.find("/") > 0 else each
            for each in volumes
            for source, _, rest in [each.partition(":")]
        ]
    return found


def _experiment(name: str, task: dict[str, Any], instances: list[dict[str, Any]]) -> dict[str, Any]:
    return {"name": name, "task": dict(task), "scenarios": [{"name": name, "instances": instances}]}


def _survey(experiment: dict[str, Any], options: Options, say: Say) -> tuple[str, list[Surveyed], bool]:
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "inspect.yaml")).write_text(yaml.safe_dump(experiment), "utf-8")
        try:
            run = run_experiment(path, replace(options, out=Path(scratch, "run"), report=False), say)
        except InvalidRunError as error:
            raise RunError(str(error.finished.record.scenarios[0].reason)) from error
        except InputError as error:
            raise InputError(str(error).replace(f"{path}: ", "").replace(f"{scratch}/", "")) from error
        (found,) = (each for each in run.record.scenarios[0].attachments if each.endswith(FILE))
        return (
            run.record.label,
            json.loads((run.folder / found).read_bytes()),
            run.record.environment.clock == "virtual",
        )


def _cpu(thread: Thread, usual: int) -> int:
    cpus = thread.seen["granted"]["cpus"]
    return usual if usual in cpus else cpus[0]


def _task(thread: Thread, usual_cpu: int) -> dict[str, Any]:
    granted = thread.seen["granted"]
    policy = granted["policy"] if granted["policy"] in traits.POLICIES else "other"
    task: dict[str, Any] = {"period": format_duration(thread.period_ns or 0), "policy": policy}
    if traits.policy(policy).priority:
        task["priority"] = granted["priority"]
    if traits.policy(policy).reservation:
        task |= {
            "budget": format_duration(granted["budget_ns"] or 0),
            "deadline": format_duration(granted["deadline_ns"]),
        }
    return task | {"cpu": _cpu(thread, usual_cpu)}


def _chains(instance: str, periodic: list[Thread]) -> Iterator[dict[str, Any]]:
    """From each thread that wakes no other, back to the one that no thread wakes."""
    by_number = {str(each.seen["number"]): each for each in periodic}
    wakers = {each.waker for each in periodic}
    ends = (each for number, each in by_number.items() if number not in wakers and each.waker in by_number)
    for count, last in enumerate(ends, start=1):
        path = [last]
        while (before := by_number.get(path[0].waker or "")) and before not in path:
            path.insert(0, before)
        yield {
            "name": f"{instance[:50]}-chain{count}",
            "through": [thread_label(instance, each.key) for each in path],
        }


def _reserved(thread: Thread) -> bool:
    return traits.policy(thread.seen["granted"]["policy"]).reservation


def _task_set(periodic: list[Thread], usual_cpu: int) -> dict[str, Any]:
    policy, tasks = "deadline" if all(map(_reserved, periodic)) else "fifo", []
    for each in periodic:
        granted, period = each.seen["granted"], format_duration(each.period_ns or 0)
        budget = format_duration(-(-max(each.seen["ran_ns"]) // 1000) * 1000)
        task = {"name": str(each.key), "period": period, "budget": budget, "cpu": _cpu(each, usual_cpu)}
        if _reserved(each):
            task["deadline"] = format_duration(min(granted["deadline_ns"], each.period_ns or 0))
        if priority := _ABOVE_ALL if _reserved(each) and policy == "fifo" else granted["priority"]:
            task["priority"] = priority
        tasks.append(task)
    return {"policy": policy, "cpus": sorted({_cpu(each, usual_cpu) for each in periodic}), "tasks": tasks}


def _doubts(found: list[Thread], periodic: list[Thread], one_core: bool) -> Iterator[str]:
    for each in (each for each in found if each not in periodic):
        if len(each.seen["gaps_ns"]) >= _LEAST_GAPS:
            cause = "its releases are irregular, or it sleeps within its jobs"
        elif not (each.seen["ran_ns"] or each.seen["busy_ns"]):
            cause = "it never woke, like a main thread that waits. If it is only slow, raise --duration"
        elif each.seen["ran_ns"]:
            cause = f"it woke {len(each.seen['ran_ns'])} times. If it is slow, raise --duration"
        else:
            cause = "it ran but never slept. Measure it through rtcbench.h"
        yield f"Thread {each.label} shows no period, and is left out: {cause}."
    if not periodic:
        return
    if ordinary := [t.label for t in periodic if not traits.policy(t.seen["granted"]["policy"]).real_time]:
        yield f"No real-time policy, although `plan` assumes one: {', '.join(ordinary)}."
    if numbered := [each.label for each in periodic if isinstance(each.key, int)]:
        yield f"Picked by number, so they must always start in this order: {', '.join(numbered)}."
    if len(set(map(_reserved, periodic))) > 1:
        yield f"`plan` takes one policy, so the task set has its SCHED_DEADLINE threads at FIFO {_ABOVE_ALL}."
    if one_core:
        yield "Only one CPU was online. To see which ones the program would choose, try --clock host."
    yield "Deadlines, blocking and data that is passed without a wake-up cannot be seen. Add them yourself."
    yield "A budget is the longest that a job ran here, with tracing on. It is not a bound."
